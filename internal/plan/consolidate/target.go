package consolidate

import (
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// This file chooses the target fleet, and keeps it stable from one decision to the next. A search that began afresh
// each time would keep finding slightly different fleets, and would move the same pods again and again.

// chooseTarget chooses the fleet to end with, and stores it in the plan. It keeps the previous target for as long as
// that still works and nothing has changed.
func (c *consolidation) chooseTarget(candidates []*disrupt.Candidate, situation uint64) (*search, fleet) {
	previous := c.state.Memory.TargetFleet
	result := &c.round.Plan
	result.TargetFleet = previous
	underWay := c.underWay()
	if underWay {
		situation = previous.Situation
		candidates = slices.DeleteFunc(slices.Clone(candidates), c.tooLate)
	}
	mayAdd := !c.settled && !c.state.Memory.RemovalUnderWay() && (!c.arriving || len(c.spare) > 0)

	// One start is the previous target or, if that no longer works, the removal of the nodes whose timers run.
	s := c.newSearch(candidates, mayAdd, func(n *disrupt.Candidate) bool { return isEmpty(n) || c.timerRuns(n) })
	f := s.without(c.timerRuns)
	kept := false
	if previous != nil {
		if old := s.nearest(previous.Sizes); s.stillWorks(old) {
			f = old
			kept = true
		}
	}
	if kept && situation == previous.Situation && !c.draining {
		return s, f
	}
	// The other is the removal of the nodes that can go with no new node.
	chosen := func(n *disrupt.Candidate) bool { return n.Chosen }
	plain := c.newSearch(candidates, mayAdd, chosen)
	start := plain.without(chosen)
	if !kept && !s.stillWorks(f) || plain.gain(start) > s.gain(f)+Tidiness/2 {
		s = plain
		f = start
	}
	if c.settled || underWay {
		return s, f
	}

	f = s.improve(f, workLimit)
	result.Partial = result.Partial || c.workLeft <= 0
	// A search that was cut short goes on once nodes or useless machines have gone, and have made room under the limits.
	going := len(s.removed(f))+len(c.leaving) > 0 ||
		slices.ContainsFunc(c.state.Groups, func(g *state.Group) bool { return g.Unusable > 0 })
	more := result.Partial && going || s.freesACheaperGroup(f)
	result.TargetFleet = &plan.TargetFleet{
		Sizes:     s.sizes(f),
		Situation: situation,
		Since:     c.state.Now,
		Trend:     c.trend,
		Final:     mayAdd && !more,
	}
	if previous != nil && previous.Situation == situation {
		result.TargetFleet.Since = previous.Since
	}
	return s, f
}

// freesACheaperGroup reports whether a fleet takes a group below its maximum while a dearer node stays. New nodes come
// before old ones go, so only a later search can put a node of that group in the dearer one's place.
func (s *search) freesACheaperGroup(f fleet) bool {
	cheapestFreed, dearestKept := math.Inf(1), 0.0
	for i, p := range s.pools {
		if f[i] < 0 && p.group.Target >= p.group.Max {
			cheapestFreed = min(cheapestFreed, p.price())
		}
		if f[i] <= 0 && -f[i] < len(p.candidates) {
			dearestKept = max(dearestKept, p.price())
		}
	}
	return cheapestFreed < dearestKept
}

// underWay reports whether the drains that lead to the previous target have begun, and it is still worth keeping to.
func (c *consolidation) underWay() bool {
	return c.draining && c.state.Memory.TargetFleet != nil && !c.moving()
}

// tooLate reports whether a node has missed the target that is under way. Until those drains end, no further node with
// pods to move joins it.
func (c *consolidation) tooLate(n *disrupt.Candidate) bool {
	return c.underWay() && !isEmpty(n) && !c.timerRuns(n)
}

// cameForDrains reports whether a node was added for the target whose drains are under way. It may still be empty, and
// bin-packing could do without it. But its soft taint would send the pods elsewhere than in the drains that were simulated.
func (c *consolidation) cameForDrains(n *disrupt.Candidate) bool {
	t, added := c.state.Memory.TargetFleet, c.state.Memory.LastReplacement
	return c.draining && t != nil && !added.Before(t.Since) && !n.Node.Created.Before(added.Truncate(time.Second)) &&
		n.Node.State == plan.NodeReady && !c.timerRuns(n)
}

// situation is a hash of all that the choice of a fleet depends on and that reaching the fleet does not change: the
// pods, each group's limits and price, the nodes that must stay, and the flags, which a restart may change.
func (c *consolidation) situation(candidates []*disrupt.Candidate) (sum uint64) {
	add := func(facts ...any) {
		h := fnv.New64a()
		_, _ = fmt.Fprintln(h, facts...)
		sum += h.Sum64()
	}
	c.eachWorkloadPod(func(p *cluster.Pod) { sum += p.Hash })
	if c.moving() {
		add("moving")
	}
	mayGo := make(map[*state.Node]bool, len(candidates))
	for _, n := range candidates {
		mayGo[n.Node] = n.Free()
	}
	for _, d := range c.state.Demands {
		if d.Spare && d.Idle == nil {
			add(d.Subject, requestsOf(d.Pods))
		}
	}
	verdicts := c.round.Plan.Nodes
	for _, n := range c.state.Nodes {
		if n.State == plan.NodeReady && !mayGo[n] && verdicts[n.ID].Reason != plan.ReasonAtMinimum {
			add(n.Name, n.Unschedulable)
		}
	}
	for _, o := range c.catalog.Options {
		g := o.Group
		add(g.ID, g.Min, c.most(g), g.Definition, g.NodePrice.Hourly, c.mayUse(o))
	}
	options := c.state.Options
	add(c.state.Snapshot.Priorities, options.Consolidate, options.Limits, options.ScaleUp.Expanders)
	return sum
}

// eachWorkloadPod visits those that are pending or running.
func (c *consolidation) eachWorkloadPod(visit func(*cluster.Pod)) {
	among := func(pods []*cluster.Pod) {
		for _, p := range pods {
			if plan.IsWorkload(p) && !p.Terminating() {
				visit(p)
			}
		}
	}
	among(c.state.Snapshot.Pending)
	for _, n := range c.state.Nodes {
		among(n.Pods)
	}
}

// finalTarget returns the previous target if it was chosen for this situation by a search that nothing cut short.
func (c *consolidation) finalTarget(situation uint64) *plan.TargetFleet {
	if t := c.state.Memory.TargetFleet; t != nil && t.Final && t.Situation == situation {
		return t
	}
	return nil
}

// reached reports whether every group has the size that this situation's target gives it.
func (c *consolidation) reached(situation uint64) bool {
	target := c.finalTarget(situation)
	return target != nil &&
		!slices.ContainsFunc(c.state.Groups, func(g *state.Group) bool { return c.staying(g) != target.Sizes[g.ID] })
}

// tookMovedPods reports whether a node has taken pods on the way to this situation's target. If the target is missed,
// as when the last scale-down is cancelled, the next search must not move those pods again.
func (c *consolidation) tookMovedPods(n *disrupt.Candidate, situation uint64) bool {
	target := c.finalTarget(situation)
	return target != nil && !c.timerRuns(n) &&
		slices.ContainsFunc(n.Movable, func(p *cluster.Pod) bool { return p.Created.After(target.Since) })
}

// staying is the size that a group will have if nothing more is done.
func (c *consolidation) staying(g *state.Group) int { return g.Target - g.Unusable - c.round.Going[g] }

// timerRuns reports whether an earlier decision has already found a node unneeded.
func (c *consolidation) timerRuns(n *disrupt.Candidate) bool { return n.Since.Before(c.state.Now) }

func isEmpty(n *disrupt.Candidate) bool { return len(n.Movable) == 0 }
