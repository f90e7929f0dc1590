package deschedule

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// This file holds the moves that are made for the sake of a node's utilization, and so are judged together.

// emptyNode moves every pod off a node, or none. A node that scale-down can remove is left to scale-down.
func (cy *cycle) emptyNode(r *policy.Rule, pods []policy.Placed) {
	n := cy.state.Nodes[pods[0].At]
	if leftToScaleDown(cy.state, n) {
		return
	}
	for _, p := range cy.sim.Pods(n.ID) {
		same := func(listed policy.Placed) bool { return listed.Pod == p }
		if r.Concerns(p.Class) && !p.Terminating() && !slices.ContainsFunc(pods, same) {
			why := cluster.Findingf(policy.ReasonProtected, "%s would still be there", p.Key)
			cy.record(r, pods[0], &rejection{Finding: why})
			return
		}
	}
	start := cy.checkpoint()
	hardestFirst := func(a, b policy.Placed) int { return plan.HardestFirst(a.Pod, b.Pod) }
	for _, p := range slices.SortedStableFunc(slices.Values(pods), hardestFirst) {
		why := cy.forbidden(r, p)
		if why == nil {
			why = cy.try(r, p)
		}
		if why != nil {
			cy.record(r, p, why)
			cy.undoMoves(r, start)
			return
		}
	}
}

func leftToScaleDown(c *state.Cluster, n *state.Node) bool {
	return c.EnforcesPolicy() && c.Options.ScaleDown.Enabled && n.Group != nil
}

// relieveNode tries out the moves off an overutilized node, and makes those that are worth it. The try ignores the
// eviction limits, so that a node which needs several cycles is not taken for a hopeless one.
func (cy *cycle) relieveNode(r *policy.Rule, pods []policy.Placed) {
	withinQuota := func(p policy.Placed) bool { return cy.quota.exceeded(r, p.Pod) == nil }
	overQuota := func(p policy.Placed) bool { return !withinQuota(p) }
	if !slices.ContainsFunc(pods, withinQuota) {
		cy.fixCase(r, pods) // only records why each stays
		return
	}
	start := cy.checkpoint()
	cy.ignoreQuota = true
	cy.fixCase(r, slices.Clone(pods))
	cy.ignoreQuota = false
	moved := slices.DeleteFunc(pods, func(p policy.Placed) bool { return !cy.moved[p.Pod] })
	needless := r.Needless(moved)
	if len(needless) == 0 && !slices.ContainsFunc(moved, overQuota) {
		return
	}

	// Start again, within the limits and without the needless moves.
	why := cluster.Findingf(plan.ReasonTooLittleGain,
		"it is small, and the node would stay above the target without it and the other small pods").
		WithFix("raise targetThresholds")
	if cy.workLeft <= 0 {
		why = outOfWork()
	}
	cy.undoMoves(r, start)
	for _, p := range needless {
		cy.record(r, p, &rejection{Finding: why})
	}
	useful := slices.DeleteFunc(moved, func(p policy.Placed) bool { return slices.Contains(needless, p) })
	cy.fixCase(r, useful)
}

// checkpoint is a point in a cycle that undoMoves can go back to.
type checkpoint struct {
	mark  fit.Mark
	moves int
}

func (cy *cycle) checkpoint() checkpoint { return checkpoint{cy.sim.Mark(), len(cy.Moves)} }

// undoMoves takes back the moves since a checkpoint, which must all be this rule's.
func (cy *cycle) undoMoves(r *policy.Rule, since checkpoint) {
	for _, move := range cy.Moves[since.moves:] {
		delete(cy.moved, move.Pod)
		cy.quota.count(r, move.Pod, -1)
	}
	cy.Moves = cy.Moves[:since.moves]
	cy.sim.Undo(since.mark)
}
