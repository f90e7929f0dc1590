// Package scalein has ReplicaSets scale in on the nodes that are to go next, by giving the pods there a negative
// controller.kubernetes.io/pod-deletion-cost. [Changes] says what to write, and [Change.Write] writes it.
package scalein

import (
	"context"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podstatus"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// ReasonFailed means that a pod's deletion cost could not be written.
const ReasonFailed cluster.Reason = "DeletionCostFailed"

// mostNodes is how many nodes' pods are written to after one plan.
const mostNodes = 10

// API is the calls that a Change needs.
type API interface {
	PodsOn(ctx context.Context, node string) ([]corev1.Pod, error)
	PatchPod(ctx context.Context, from, to *corev1.Pod) error
}

// Change is the writes to the pods of one node.
type Change struct {
	Node  string
	costs map[types.UID]string // an empty one takes ours off
}

// Changes returns the next writes that make the costs follow a plan. A pod gets its cost once, and the emptier its node
// is then, the lower.
func Changes(s *cluster.Snapshot, p *plan.ScaleDownPlan) (changes []Change) {
	next := sets.New(p.Surplus...)
	for _, d := range p.Disruptions {
		next.Insert(d.Node)
	}
	ranked := rankedByUsers(s)
	for _, v := range p.Nodes {
		n := s.Node(v.Node.Name)
		if n == nil || n.Taint(cluster.HardTaint) != nil {
			continue
		}
		cost := strconv.Itoa(min(-1, int(100*v.Utilization)-100))
		change := Change{Node: n.Name, costs: map[types.UID]string{}}
		for _, pod := range n.Pods {
			wanted := next.Has(n.Name) && pod.Owner.Listed == cluster.ReplicaSets && !ranked.Has(pod.Owner) &&
				!asksForSpread(pod.Class)
			switch {
			case pod.Terminating():
			case wanted && pod.DeletionCost == podstatus.NoCost:
				change.costs[pod.UID] = cost
			case !wanted && pod.DeletionCost == podstatus.OwnCost:
				change.costs[pod.UID] = ""
			}
		}
		if len(change.costs) > 0 && len(changes) < mostNodes {
			changes = append(changes, change)
		}
	}
	return changes
}

// rankedByUsers returns the owners of which some pod has a user's cost. Ours would change the order that the user gave.
func rankedByUsers(s *cluster.Snapshot) sets.Set[cluster.Owner] {
	owners := sets.New[cluster.Owner]()
	for _, n := range s.Nodes {
		for _, p := range n.Pods {
			if p.DeletionCost == podstatus.UsersCost {
				owners.Insert(p.Owner)
			}
		}
	}
	return owners
}

// asksForSpread reports whether the pods have a spread constraint or a preferred anti-affinity. A ReplicaSet takes pods
// that share a node first, which serves those, and a cost would outrank that.
func asksForSpread(c *cluster.Class) bool {
	return len(c.Spread) > 0 || c.Affinity != nil && c.Affinity.PodAntiAffinity != nil &&
		len(c.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
}

// Write reads the node's pods live, so that no cost which a user has just set is overwritten. A pod that has changed or
// gone since is left to a later plan.
func (c Change) Write(ctx context.Context, api API) error {
	pods, err := api.PodsOn(ctx, c.Node)
	if err != nil {
		return err
	}
	for _, p := range pods {
		cost, listed := c.costs[p.UID]
		if !listed || podstatus.DeletionCostOf(&p) == podstatus.UsersCost {
			continue
		}
		to := p.DeepCopy()
		for _, key := range []string{corev1.PodDeletionCost, podstatus.OwnCostAnnotation} {
			delete(to.Annotations, key)
			if cost != "" {
				metav1.SetMetaDataAnnotation(&to.ObjectMeta, key, cost)
			}
		}
		err := api.PatchPod(ctx, &p, to)
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
