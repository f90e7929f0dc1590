package place

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// WhyAPodReturns names a pod that tolerates a drain's taint and cordon, and whose replacement the scheduler would put
// back on the node. That would fail the drain, after the other pods have been evicted for nothing.
func (s *Simulation) WhyAPodReturns(node fit.NodeID, pods []*cluster.Pod) *cluster.Finding {
	taint := corev1.Taint{Key: cluster.HardTaint, Effect: corev1.TaintEffectNoSchedule}
	for _, p := range pods {
		if !fit.Tolerates(p.Tolerations, &taint) {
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
