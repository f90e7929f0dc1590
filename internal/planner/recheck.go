package planner

import (
	"cmp"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/consolidate"
	"github.com/bellows-autoscaler/bellows/internal/plan/deschedule"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/replacefirst"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// A Plan may be stale by the time that it is carried out, so the controller asks these before each step.

// Recheck judges a removal in progress again, given the pods that are really on the node. Vouched are
// moves whose pods are known to have room still, so that no place is sought for them again.
func (p Planner) Recheck(in state.Input, node string, pods []*cluster.Pod, vouched ...plan.Move) disrupt.Remaining {
	c := p.cluster(in)
	if r := in.Memory.Removals[node]; r != nil && state.EndsNoPod(r.Cause, in.Snapshot.Node(node)) {
		pods = state.WithoutTerminating(pods)
	}
	left := disrupt.Recheck(c, p.Gates, node, pods, vouched)
	for i, m := range left.Moves { // a pod may have become ready since it was vouched for
		left.Moves[i].Surge = replacefirst.Surge(c, m.Pod)
	}
	if left.Blocked == nil {
		n := c.Node(node)
		left.Blocked = cmp.Or(deschedule.CheckDrain(c, n, left.Moves), consolidate.CheckDrain(c, n, left.Moves))
	}
	return left
}

// Pace says which pods of the draining nodes may be evicted next.
func (p Planner) Pace(in state.Input, d disrupt.Drains) disrupt.Turn {
	return disrupt.Pace(p.cluster(in), d)
}

// RecheckMove judges a descheduling move again. Live is its pod as the API server has it, or nil, and awaited are the
// moves whose replacement pods have yet to appear. It returns the nodes that the scheduler may choose, or why the move
// must not be made.
func (p Planner) RecheckMove(
	in state.Input, move plan.Move, live *cluster.Pod, awaited []plan.Move,
) ([]string, *cluster.Finding) {
	return deschedule.Recheck(p.cluster(in), move, live, awaited)
}

// RecheckReleased says why a pod that was released for a descheduling move may not be evicted after all, or is nil.
func (p Planner) RecheckReleased(in state.Input, move plan.Move, live *cluster.Pod) *cluster.Finding {
	return deschedule.RecheckReleased(p.cluster(in), move, live)
}

// Helped reports whether a move's strategy is content with the node that the replacement pod is on.
func (p Planner) Helped(in state.Input, move plan.Move, replacement *cluster.Pod) bool {
	return deschedule.Helped(p.cluster(in), move, replacement)
}

// Inquirer returns a function that prepares to say all that keeps any one node of a Plan. Nothing is worked out
// until it is called. It uses no Memory, so any goroutine may call it beside the controller.
func (p Planner) Inquirer(s *cluster.Snapshot, o *plan.Options, now time.Time, made *plan.Plan) func() plan.Inquiry {
	return func() plan.Inquiry {
		in := state.Input{Snapshot: s, Options: o, Now: now, Memory: new(state.Memory)}
		p.Observe(in)
		return disrupt.Inquire(p.cluster(in), made.Disruptions)
	}
}
