package control

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/cordon"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

const (
	markVersion = 1
	// conflictTries is how often one effect tries to update a Node that others keep changing.
	conflictTries = 5
)

// mark is the value of cluster.RemovalAnnotation.
type mark struct {
	Version int `json:"version"`
	// Taint is the value of the hard taint that was written with the mark. Without that taint the mark is void.
	Taint string    `json:"taint"`
	Stage markStage `json:"stage"`
	// Cordon says that the cordon is ours to lift.
	Cordon bool `json:"cordon"`
	// Drained says that the stage markDeleting came after markDraining, which decides what becomes of daemon pods.
	Drained bool `json:"drained,omitempty"`
	// Cause and Batch are the Disruption's.
	Cause cluster.Reason `json:"cause,omitempty"`
	Batch int            `json:"batch,omitempty"`
}

// markStage is written before the step that it names, so it says what may have happened.
type markStage string

const (
	markTainted  markStage = "closed"
	markDraining markStage = "draining"
	markDeleting markStage = "deleting"
)

var (
	errNodeGone     = errors.New("the node is gone")
	errTaintLifted  = errors.New("someone else has taken the taint or the annotation off")
	errTaintForeign = errors.New("someone else has set the taint " + cluster.HardTaint)
)

func parseMark(text string) (mark, bool) {
	var m mark
	err := json.Unmarshal([]byte(text), &m)
	return m, err == nil && m.Version == markVersion && m.Taint != "" &&
		slices.Contains([]markStage{markTainted, markDraining, markDeleting}, m.Stage)
}

func (m mark) writeTo(n *corev1.Node) error {
	text, err := json.Marshal(m)
	metav1.SetMetaDataAnnotation(&n.ObjectMeta, cluster.RemovalAnnotation, string(text))
	return err
}

func isHardTaint(value string) func(corev1.Taint) bool {
	return func(t corev1.Taint) bool { return t.Key == cluster.HardTaint && t.Value == value }
}

// taintNode sets the taint, the cordon if the mark asks for it, and the mark together.
func taintNode(n *corev1.Node, m mark) error {
	if slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == cluster.HardTaint }) {
		return errTaintForeign
	}
	m.Version, m.Stage = markVersion, markTainted
	m.Cordon = m.Cordon && !n.Spec.Unschedulable
	n.Spec.Unschedulable = n.Spec.Unschedulable || m.Cordon
	n.Spec.Taints = append(n.Spec.Taints,
		corev1.Taint{Key: cluster.HardTaint, Value: m.Taint, Effect: corev1.TaintEffectNoSchedule})
	return m.writeTo(n)
}

// setStage fails unless the node is still tainted by the removal with this taint.
func setStage(n *corev1.Node, taint string, stage markStage) error {
	m, ok := parseMark(n.Annotations[cluster.RemovalAnnotation])
	if !ok || m.Taint != taint || !slices.ContainsFunc(n.Spec.Taints, isHardTaint(taint)) {
		return errTaintLifted
	}
	m.Stage, m.Drained = stage, stage == markDeleting && (m.Drained || m.Stage == markDraining)
	return m.writeTo(n)
}

// untaintNode takes off the mark and the hard taint with this value. It lifts the cordon if the mark of that very taint
// says that it is ours, or if the server says so of a mark whose taint has gone. With an inherited taint, which has no
// mark, it lifts a cordon that the server says an autoscaler has set.
func untaintNode(n *corev1.Node, taint string, inherited bool) {
	m, ok := parseMark(n.Annotations[cluster.RemovalAnnotation])
	if ok && m.Taint != taint && slices.ContainsFunc(n.Spec.Taints, isHardTaint(m.Taint)) {
		return // another removal has tainted it
	}
	tainted := slices.ContainsFunc(n.Spec.Taints, isHardTaint(taint))
	ours := ok && m.Cordon && (m.Taint == taint || cordon.SetWithAnnotation(n, cluster.RemovalAnnotation))
	if ours || inherited && tainted && cordon.SetByAutoscaler(n, taint) {
		n.Spec.Unschedulable = false
	}
	n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, isHardTaint(taint))
	delete(n.Annotations, cluster.RemovalAnnotation)
}

// setSoftTaint takes the taint off if since is empty.
func setSoftTaint(n *corev1.Node, since string) {
	n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == cluster.SoftTaint })
	if since != "" {
		n.Spec.Taints = append(n.Spec.Taints,
			corev1.Taint{Key: cluster.SoftTaint, Value: since, Effect: corev1.TaintEffectPreferNoSchedule})
	}
}

// editNode issues updateNode as an Effect.
func (c *Controller) editNode(name string, uid types.UID, edit func(*corev1.Node) error, then func(error)) {
	start(c, func(ctx context.Context, api API, _ provider.Provider) (*corev1.Node, error) {
		return updateNode(ctx, api, name, uid, edit)
	}, func(n *corev1.Node, err error) {
		c.sawNode(n)
		then(err)
	})
}

// sawNode lays a Node from a live call over the watch's.
func (c *Controller) sawNode(n *corev1.Node) {
	if n != nil {
		c.apply(cluster.Put{Object: n})
	}
}

// updateNode edits the live Node, and writes it if that changed anything. It returns the Node as the server has it,
// where that is known.
func updateNode(
	ctx context.Context, api API, name string, uid types.UID, edit func(*corev1.Node) error,
) (*corev1.Node, error) {
	for try := 1; ; try++ {
		live, err := api.GetNode(ctx, name)
		if apierrors.IsNotFound(err) || err == nil && live.UID != uid {
			return nil, errNodeGone
		} else if err != nil {
			return nil, err
		}
		edited := live.DeepCopy()
		if err := edit(edited); err != nil || equality.Semantic.DeepEqual(live, edited) {
			return live, err
		}
		written, err := api.UpdateNode(ctx, edited)
		if err == nil {
			return written, nil
		}
		if !apierrors.IsConflict(err) || try == conflictTries {
			return nil, err
		}
	}
}
