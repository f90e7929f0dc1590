package deschedule

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// This file holds the moves that are made for a node's sake, and so are judged together.

// empty moves every pod off a node, or none. Where scale-down can take the node, it is left to that.
func (m *cycle) empty(r *policy.Rule, pods []policy.Placed) {
	n := m.state.Nodes[pods[0].At]
	if scalesDown(m.state, n) {
		return
	}
	for _, p := range m.sim.Pods(n.ID) {
		if r.Concerns(p.Class) && !p.Terminating() && !slices.ContainsFunc(pods, func(o policy.Placed) bool { return o.Pod == p }) {
			m.note(r, pods[0], &rejection{Finding: cluster.Findingf(policy.ReasonProtected, "%s would still be there", p.Key)})
			return
		}
	}
	mark, before := m.sim.Mark(), len(m.Moves)
	for _, p := range slices.SortedStableFunc(slices.Values(pods), func(a, b policy.Placed) int { return plan.HardestFirst(a.Pod, b.Pod) }) {
		why := m.forbidden(r, p)
		if why == nil {
			why = m.try(r, p)
		}
		if why != nil {
			m.note(r, p, why)
			m.undoMoves(r, mark, before)
			return
		}
	}
}

// relieve tries out the moves off an over-used node, and makes those that are worth it. The try knows no limit, so
// that work which takes several cycles is not taken for hopeless.
func (m *cycle) relieve(r *policy.Rule, pods []policy.Placed) {
	if !slices.ContainsFunc(pods, func(p policy.Placed) bool { return m.quota.exceeded(r, p.Pod) == nil }) {
		m.fixCase(r, pods)
		return
	}
	mark, before := m.sim.Mark(), len(m.Moves)
	m.unlimited = true
	m.fixCase(r, slices.Clone(pods))
	m.unlimited = false
	moved := slices.DeleteFunc(pods, func(p policy.Placed) bool { return !m.moved[p.Pod] })
	needless := r.Needless(moved)
	if len(needless) == 0 && !slices.ContainsFunc(moved, func(p policy.Placed) bool { return m.quota.exceeded(r, p.Pod) != nil }) {
		return
	}
	why := cluster.Findingf(plan.ReasonTooLittleGain, "it is small, and the node would stay above the target without it and its like").WithFix("raise targetThresholds")
	if m.workLeft <= 0 {
		why = outOfTime()
	}
	m.undoMoves(r, mark, before)
	for _, p := range needless {
		m.note(r, p, &rejection{Finding: why})
	}
	m.fixCase(r, slices.DeleteFunc(moved, func(p policy.Placed) bool { return slices.Contains(needless, p) }))
}

// undoMoves undoes a rule's moves since the mark, at which so many had been made.
func (m *cycle) undoMoves(r *policy.Rule, mark fit.Mark, before int) {
	for _, undone := range m.Moves[before:] {
		delete(m.moved, undone.Pod)
		m.quota.spend(r, undone.Pod, -1)
	}
	m.Moves = m.Moves[:before]
	m.sim.Undo(mark)
}
