package deschedule

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// A restart counts on the room that its own eviction frees. This file lets the pending pods have it first.

// admitWaiting gives the room of a pod that is off its node to the pending pods that would get it before the
// replacement, and returns the first of them or nil. Those of lower priority would not, unless the replacement cannot
// preempt them. If one of the pod's own class takes the room, its owner has lost nothing.
func (cy *cycle) admitWaiting(p policy.Placed) *cluster.Pod {
	there := cy.sim.Pods(p.At)
	var ahead []*cluster.Pod
	for _, w := range cy.waitingPods() {
		cy.workLeft--
		if w.Class != p.Pod.Class && (w.Priority >= p.Pod.Priority || p.Pod.NeverPreempts) && !slices.Contains(there, w) {
			ahead = append(ahead, w)
		}
	}
	if len(ahead) == 0 {
		return nil
	}
	var node fit.Set
	node.Add(p.At)
	if placed, _ := cy.sim.ScheduleFirstFit(ahead, node); len(placed) > 0 {
		return placed[0].Pod
	}
	return nil
}

// waitingPods returns the pods in the scheduler's queue for which reserveRoom found no node.
func (cy *cycle) waitingPods() []*cluster.Pod {
	if cy.waiting != nil || len(cy.state.Snapshot.Pending) == 0 {
		return cy.waiting
	}
	reserved := map[string]bool{}
	for _, n := range cy.state.Nodes {
		for _, p := range cy.sim.Pods(n.ID) {
			if p.Node == "" {
				reserved[p.Key] = true
			}
		}
	}
	cy.waiting = slices.DeleteFunc(slices.Clone(cy.state.Snapshot.Pending), func(p *cluster.Pod) bool {
		return reserved[p.Key] || p.Gated || p.Daemon || cy.state.SchedulerDisagrees(p) || cy.sim.Unmodelled(p) != nil
	})
	return cy.waiting
}

// displacedBy is the rejection of a restart whose replacement a pending pod would leave without a node.
func displacedBy(waiting *cluster.Pod, node string) *rejection {
	why := rejectf(plan.ReasonNoPlace,
		"the pending pod %s would take its room on %s, and its replacement would stay pending", waiting.Key, node)
	why.Fix = "make room for " + waiting.Key
	return why
}
