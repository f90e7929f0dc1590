// Package mark writes and reads what a removal leaves on its Node: the taints, the cordon and the annotation that says
// how far it has got. Taint, SetStage, Untaint and SetSoftTaint edit a Node, and Update makes an edit on the server.
package mark

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/cordon"
)

const version = 1

// Mark is the value of cluster.RemovalAnnotation.
type Mark struct {
	Version int `json:"version"`
	// Taint is the value of the hard taint that was written with the mark. Without that taint the mark is void.
	Taint string `json:"taint"`
	Stage Stage  `json:"stage"`
	// Cordon says that the cordon is ours to lift.
	Cordon bool `json:"cordon"`
	// Drained says that the stage Deleting came after Draining, which decides what becomes of daemon pods.
	Drained bool `json:"drained,omitempty"`
	// Cause and Batch are the Disruption's.
	Cause cluster.Reason `json:"cause,omitempty"`
	Batch int            `json:"batch,omitempty"`
}

// Stage is written before the step that it names, so it says what may have happened.
type Stage string

const (
	Tainted  Stage = "closed"
	Draining Stage = "draining"
	Deleting Stage = "deleting"
)

var (
	ErrTaintLifted  = errors.New("someone else has taken the taint or the annotation off")
	errTaintForeign = errors.New("someone else has set the taint " + cluster.HardTaint)
)

// Parse reads the annotation, and reports whether it could.
func Parse(text string) (Mark, bool) {
	var m Mark
	err := json.Unmarshal([]byte(text), &m)
	return m, err == nil && m.Version == version && m.Taint != "" &&
		slices.Contains([]Stage{Tainted, Draining, Deleting}, m.Stage)
}

func (m Mark) writeTo(n *corev1.Node) error {
	text, err := json.Marshal(m)
	metav1.SetMetaDataAnnotation(&n.ObjectMeta, cluster.RemovalAnnotation, string(text))
	return err
}

func isHardTaint(value string) func(corev1.Taint) bool {
	return func(t corev1.Taint) bool { return t.Key == cluster.HardTaint && t.Value == value }
}

// Taint sets the taint, the cordon if the mark asks for it, and the mark together.
func Taint(n *corev1.Node, m Mark) error {
	if slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == cluster.HardTaint }) {
		return errTaintForeign
	}
	m.Version, m.Stage = version, Tainted
	m.Cordon = m.Cordon && !n.Spec.Unschedulable
	n.Spec.Unschedulable = n.Spec.Unschedulable || m.Cordon
	n.Spec.Taints = append(n.Spec.Taints,
		corev1.Taint{Key: cluster.HardTaint, Value: m.Taint, Effect: corev1.TaintEffectNoSchedule})
	return m.writeTo(n)
}

// SetStage fails unless the node is still tainted by the removal with this taint.
func SetStage(n *corev1.Node, taint string, stage Stage) error {
	m, ok := Parse(n.Annotations[cluster.RemovalAnnotation])
	if !ok || m.Taint != taint || !slices.ContainsFunc(n.Spec.Taints, isHardTaint(taint)) {
		return ErrTaintLifted
	}
	m.Stage, m.Drained = stage, stage == Deleting && (m.Drained || m.Stage == Draining)
	return m.writeTo(n)
}

// Untaint takes off the mark and the hard taint with this value. It lifts the cordon if the mark of that very taint
// says that it is ours, or if the server says so of a mark whose taint has gone. With an inherited taint, which has no
// mark, it lifts a cordon that the server says an autoscaler has set.
func Untaint(n *corev1.Node, taint string, inherited bool) {
	m, ok := Parse(n.Annotations[cluster.RemovalAnnotation])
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

// SetSoftTaint takes the taint off if since is empty.
func SetSoftTaint(n *corev1.Node, since string) {
	n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == cluster.SoftTaint })
	if since != "" {
		n.Spec.Taints = append(n.Spec.Taints,
			corev1.Taint{Key: cluster.SoftTaint, Value: since, Effect: corev1.TaintEffectPreferNoSchedule})
	}
}

// Close sets the soft taint so that it keeps new pods off the node. A node that is closed already keeps its time.
func Close(n *corev1.Node, since string, now time.Time) {
	closed := corev1.Taint{Key: cluster.SoftTaint, Value: since, Effect: corev1.TaintEffectNoSchedule}
	for _, t := range n.Spec.Taints {
		if t.MatchTaint(&closed) {
			closed.TimeAdded = t.TimeAdded
		}
	}
	closed.TimeAdded = cmp.Or(closed.TimeAdded, new(metav1.NewTime(now.Truncate(time.Second))))
	SetSoftTaint(n, "")
	n.Spec.Taints = append(n.Spec.Taints, closed)
}

// HardTaints returns the value of each hard taint, by node.
func HardTaints(s *cluster.Snapshot) map[string]string {
	found := map[string]string{}
	for _, n := range s.Nodes {
		if t := n.Taint(cluster.HardTaint); t != nil {
			found[n.Name] = t.Value
		}
	}
	return found
}
