package place

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// ToleratesDrain reports whether a pod tolerates the taint of a node that is being removed.
func ToleratesDrain(p *cluster.Pod) bool {
	return fit.Tolerates(p.Tolerations, &corev1.Taint{Key: cluster.HardTaint, Effect: corev1.TaintEffectNoSchedule})
}

// WhyAPodReturns names a pod that tolerates a drain's taint and cordon, and whose replacement the scheduler would put
// back on the node. That would fail the drain, after the other pods have been evicted for nothing.
func (s *Simulation) WhyAPodReturns(node fit.NodeID, pods []*cluster.Pod) *cluster.Finding {
	for _, p := range pods {
		if !ToleratesDrain(p) {
			continue
		}
		among := slices.Clone(s.Ready)
		among.Add(node)
		mark := s.Mark()
		s.Close(node)
		replacement := s.Evict(p, node)
		best, found := s.Best(replacement, among, 0)
		s.Place(p, node) // the old pod holds its ports and room while it ends
		returns := found && best == node && s.Fits(replacement, node)
		s.Undo(mark)
		if returns {
			return new(cluster.Findingf(plan.ReasonNoPlace,
				"%s tolerates the taint of a drain, and the scheduler would put it back", p.Key).AboutPod(p).
				WithFix("give the tolerations of %s keys", plan.Editable(s.State.Snapshot, p)))
		}
	}
	return nil
}

// WhyAPodWouldFail names a ready pod whose replacement could be scheduled on a new node that has failed its trial.
func (s *Simulation) WhyAPodWouldFail(node fit.NodeID, pods []*cluster.Pod, failed fit.Set) *cluster.Finding {
	if len(failed) == 0 || failed.Has(node) {
		return nil
	}
	defer s.Undo(s.Mark())
	for i, replacement := range s.EvictAll(pods, node) {
		if id, fits := s.First(replacement, failed); fits && pods[i].Ready {
			name := s.Node(id).Name
			return new(cluster.Findingf(plan.ReasonTrialFailed,
				"%s could be scheduled on the new node %s, and a pod did not start on the new nodes of its group",
				pods[i].Key, name).About(cluster.SubjectNode, name).
				WithFix("correct the group's image or template, and cordon the node if it cannot be removed").
				WithCommand("kubectl cordon %s", name))
		}
	}
	return nil
}
