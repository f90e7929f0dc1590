package sim

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podspec"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// admit is the admission plugin Priority. A pod that states its priority keeps it.
func (s *Simulation) admit(spec *corev1.PodSpec) {
	for _, class := range all[*schedulingv1.PriorityClass](s.api, cluster.PriorityClasses) {
		named := class.Name == spec.PriorityClassName || spec.PriorityClassName == "" && class.GlobalDefault
		if named && spec.Priority == nil {
			spec.Priority = new(class.Value)
			spec.PreemptionPolicy = cmp.Or(spec.PreemptionPolicy, class.PreemptionPolicy)
		}
	}
	s.lowest = min(s.lowest, podspec.Priority(spec))
}

// choose returns the node that a pod is nominated to if it fits there, and otherwise the best.
func (s *Simulation) choose(e *fit.Engine, snapshot *cluster.Snapshot, p *cluster.Pod, among fit.Set) (fit.NodeID, bool) {
	if i, found := snapshot.NodeIndex(p.Nominated); found && e.Fits(p, fit.NodeID(i)) {
		return fit.NodeID(i), true
	}
	return e.Best(p, among, s.ties.Uint64())
}

// preempt is the scheduler's plugin DefaultPreemption, for a pod that fits no node. It deletes the victims on the node
// where the highest of their priorities is lowest and then where they are fewest, and nominates the pod to that node.
// It reports whether the pod has a node to wait for.
func (s *Simulation) preempt(e *fit.Engine, snapshot *cluster.Snapshot, p *cluster.Pod) bool {
	if p.NeverPreempts || p.Priority <= s.lowest {
		return false
	}
	ending := func(v *cluster.Pod) bool { return v.Priority < p.Priority && v.Terminating() }
	if n := snapshot.Node(p.Nominated); n != nil && fit.Admits(p.Class, n) && slices.ContainsFunc(n.Pods, ending) {
		return true
	}
	var best []*cluster.Pod
	var on fit.NodeID
	for i, n := range snapshot.Nodes {
		if !fit.Admits(p.Class, n) {
			continue
		}
		victims := s.victims(e, p, fit.NodeID(i))
		if len(victims) > 0 &&
			(best == nil || cmp.Or(cmp.Compare(victims[0].Priority, best[0].Priority), len(victims)-len(best)) < 0) {
			best, on = victims, fit.NodeID(i)
		}
	}
	nominated := ""
	if best != nil {
		nominated = snapshot.Nodes[on].Name
		e.Place(p, on) // for the rest of this pass, as a nominated pod holds its room
	}
	if nominated != p.Nominated {
		s.setNomination(s.pods[p.Key], nominated, nil)
	}
	for _, v := range best {
		if victim := s.pods[v.Key]; !victim.terminating() {
			s.tracef("pod %s is preempted by %s", v.Key, p.Key)
			if victim.owner.spec.Counted() {
				s.result.Totals.Preempted++
			}
			s.terminate(victim, nil)
		}
	}
	return best != nil
}

// victims returns the pods that must leave a node for a pod to fit, the highest priority first, or nil if that cannot
// help. It takes off all of a lower priority, and puts back those that it can, the most important first.
func (s *Simulation) victims(e *fit.Engine, p *cluster.Pod, id fit.NodeID) (victims []*cluster.Pod) {
	defer e.Undo(e.Mark())
	lower := slices.DeleteFunc(slices.Clone(e.Pods(id)), func(v *cluster.Pod) bool {
		return v.Priority >= p.Priority || v.Mirror || v.Node == ""
	})
	for _, v := range lower {
		e.Evict(v, id)
	}
	if len(lower) == 0 || !e.Fits(p, id) {
		return nil
	}
	slices.SortStableFunc(lower, func(a, b *cluster.Pod) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority),
			plan.TrueFirst(!s.pods[a.Key].terminating(), !s.pods[b.Key].terminating()), a.Created.Compare(b.Created))
	})
	for _, v := range lower {
		mark := e.Mark()
		e.Place(v, id)
		if !e.Fits(p, id) {
			e.Undo(mark)
			victims = append(victims, v)
		}
	}
	return victims
}
