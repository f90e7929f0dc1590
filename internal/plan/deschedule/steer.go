package deschedule

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// This file holds the moves that help only while some nodes have cluster.MoveTaint.

// mostAvoided is how many nodes may be tainted for one move.
const mostAvoided = 3

// simulateSteered is simulateMove, with further tries in which the scheduler's useless choices are tainted one by one.
// The first is usually the pod's own node. It also returns the nodes that need the taint.
func (cy *cycle) simulateSteered(r *policy.Rule, p policy.Placed) (likely, avoid []fit.NodeID, why *rejection) {
	likely, why = cy.simulateMove(r, p)
	if why == nil || why.useless == nil || !cy.maySteer(r, p.Pod) {
		return likely, nil, why
	}
	mark := cy.sim.Mark()
	for last := why; last != nil; likely, last = cy.simulateMove(r, p) {
		id := last.useless
		if id == nil || len(avoid) == mostAvoided || slices.Contains(avoid, *id) || !cy.sim.Ready.Has(*id) {
			cy.sim.Undo(mark)
			return nil, nil, why
		}
		avoid = append(avoid, *id)
		cy.setMoveTaint(*id, true)
	}
	for _, id := range avoid {
		cy.setMoveTaint(id, false)
	}
	return likely, avoid, nil
}

// maySteer is false where we write no soft taints. Nor are nodes evened out against a scheduler that packs them, or
// emptied against one that does not. It would undo that with every new pod.
func (cy *cycle) maySteer(r *policy.Rule, p *cluster.Pod) bool {
	o := cy.state.Options
	packs := o.Scheduler.Packs(p.Scheduler)
	undone := r.Aim == policy.Balance && packs || r.Aim == policy.Pack && !packs
	return !o.MovesOnly && !o.NoSoftTaints && !cy.state.Snapshot.NoTaints && !undone
}

func (cy *cycle) setMoveTaint(id fit.NodeID, on bool) {
	if n := cy.sim.Node(id); (n.Taint(cluster.MoveTaint) != nil) != on {
		changed := *n
		changed.Taints = WithMoveTaint(n.Taints, on)
		cy.sim.Replace(id, &changed)
	}
}

// WithMoveTaint returns a copy of a node's taints that has cluster.MoveTaint, or lacks it.
func WithMoveTaint(taints []corev1.Taint, on bool) []corev1.Taint {
	taints = slices.DeleteFunc(slices.Clone(taints), func(t corev1.Taint) bool { return t.Key == cluster.MoveTaint })
	if on {
		taints = append(taints, corev1.Taint{Key: cluster.MoveTaint, Effect: corev1.TaintEffectPreferNoSchedule})
	}
	return taints
}
