package consolidate

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// This file works out how much of the way to the target fleet can be gone now.

// advance announces the nodes that the target removes, and adds the new nodes that are needed by those that are due.
func (c *consolidation) advance(s *search, target fleet) {
	removed := s.removed(target)
	s.assignMoves(target)
	due := slices.DeleteFunc(slices.Clone(removed), func(n *disrupt.Candidate) bool {
		return n.Hold != nil || c.round.Timers(n) != nil
	})
	step := target
	mayAdd := c.mayAddAgain()
	if target.newNodes() > 0 && len(due) > 0 && (len(due) < len(removed) || !mayAdd) {
		s, step = c.partialStep(s.sizes(target), due, mayAdd)
	}
	inStep := s.removed(step)
	summary := s.describe(step)

	var awaited *cluster.Finding // the new nodes that the step's drains wait for
	requested := false           // those have been asked for, now or earlier
	switch {
	case len(due) == 0:
	case step.newNodes() > 0:
		awaited, requested = c.addNodes(s, step)
	case len(c.spare) > 0 && !c.state.Eventually:
		awaited = awaitingNodes("it goes once the %s on the way can take its pods", text.Count(len(c.spare), "node"))
		requested = true
	}
	for _, n := range removed {
		if !isEmpty(n) && n.Node.State == plan.NodeReady && (n.AboveThreshold || step.newNodes() > 0) {
			n.Proposal.Finding = cluster.Findingf(plan.ReasonConsolidation,
				"its pods request %s, and its %s can move: %s",
				n.Utilization, text.Count(len(n.Movable), "pod"), summary)
		}
		waits := cmp.Or(n.Hold, c.round.Timers(n))
		if !slices.Contains(inStep, n) {
			waits = cmp.Or(waits, awaitingNodes(
				"its pods need new nodes, which are added once enough nodes are due to go to pay for them"))
		} else if !isEmpty(n) || !requested || len(c.round.SpareRoom) > 0 { // an empty node may hold that room
			waits = cmp.Or(waits, awaited)
		}
		c.round.Announce(n, waits)
	}
}

// mayAddAgain reports whether the nodes of the last scale-up for consolidation have arrived, and have either let a node
// be removed or had the time to.
func (c *consolidation) mayAddAgain() bool {
	if c.arriving {
		return false
	}
	m := c.state.Memory
	timeout := m.LastReplacement.Add(c.state.Options.Health.ProvisionTime)
	return m.Actions.Remove.After(m.LastReplacement) || !c.state.Before(timeout)
}

// partialStep finds the best fleet that removes only nodes that are due, starting from the target's sizes. Those nodes
// must save enough by themselves to pay for any that it adds.
func (c *consolidation) partialStep(target map[string]int, due []*disrupt.Candidate, mayAdd bool) (*search, fleet) {
	s := c.newSearch(due, mayAdd, isEmpty)
	f := s.nearest(target)
	if !s.allows(f) || !s.drainsSucceed(f, 0) {
		f = s.without(func(n *disrupt.Candidate) bool { return isEmpty(n) && n.Chosen })
	}
	f = s.improve(f, workLimit/2)
	if s.gain(f) <= 0 {
		clear(f)
	}
	s.assignMoves(f)
	return s, f
}

// addNodes puts a fleet's new nodes in the plan, unless a node has only just been removed. It says what the nodes to be
// removed wait for, and whether the new ones were requested.
func (c *consolidation) addNodes(s *search, f fleet) (awaited *cluster.Finding, requested bool) {
	earliest := c.state.Memory.Actions.Remove.Add(c.state.Options.ScaleDown.UnneededTime)
	if !c.state.Eventually && c.state.Before(earliest) {
		const message = "it goes once new nodes are ready, and after the last removal none is added for that until %s"
		return awaitingNodes(message, text.Clock(earliest)), false
	}
	if why := s.missesWindow(f); why != nil {
		return why, false
	}
	request := c.catalog.EmptyRequest()
	for i, nodes := range s.firstToAdd(f) {
		p := s.pools[i]
		for range nodes {
			request.Add(p.option)
		}
	}
	why := func(o *scaleup.Option, nodes int) cluster.Finding {
		added := plan.NodesAtPrice(nodes, o.Group.NodePrice)
		return cluster.Findingf(plan.ReasonConsolidation, "%s: %s", added, s.describe(f))
	}
	c.round.Plan.ForRunningPods = request.ScaleUps(plan.ForReplacement, why)
	if c.state.Eventually {
		return nil, true
	}
	return awaitingNodes("it goes once %s can take its pods", text.Count(f.newNodes(), "new node")), true
}

// missesWindow says that a disruption window would close before a fleet's new nodes could be used, or is nil.
func (s *search) missesWindow(f fleet) *cluster.Finding {
	for i, p := range s.pools {
		if f[i] <= 0 {
			continue
		}
		for _, n := range slices.DeleteFunc(s.removed(f), isEmpty) {
			if why := s.state.NoWindowToReplace(n.Node, p.group); why != nil {
				return why
			}
		}
	}
	return nil
}

// firstToAdd returns the part of a fleet that is in doubt. If that does not come, the other new nodes free no node, or
// only their equals, again after each back-off. In doubt are the groups that have failed lately, and the best bargains,
// on which the saving rests, if a group as cheap has.
func (s *search) firstToAdd(f fleet) fleet {
	// A price as a share of the usual one for so much capacity.
	relativePrice := func(p *pool) float64 { return p.price() / plan.PriceOf(cluster.Price{}, p.group.NewNode).Hourly }
	best := math.Inf(1)
	for i, p := range s.pools {
		if f[i] > 0 {
			best = min(best, relativePrice(p))
		}
	}
	const alike = 1.2 // spot prices differ by about this much from zone to zone
	bargain := func(p *pool) bool { return p.option != nil && relativePrice(p) <= best*alike }
	both := func(p *pool) bool { return bargain(p) && p.failedLately() }
	doubts := []func(*pool) bool{both, (*pool).failedLately}
	if slices.ContainsFunc(s.pools, both) {
		doubts = append(doubts, bargain)
	}
	for _, doubted := range doubts {
		part := make(fleet, len(f))
		for i, p := range s.pools {
			if doubted(p) {
				part[i] = max(0, f[i])
			}
		}
		if part.newNodes() > 0 {
			return part
		}
	}
	return f
}

// failedLately also counts a replacement that never came, whose back-off outlasts the group's.
func (p *pool) failedLately() bool {
	m := &p.group.Memory
	return p.group.Short() || m.ForFleet.Unused > 0 && m.Delivered.Before(m.ForFleet.Added)
}

func awaitingNodes(format string, args ...any) *cluster.Finding {
	return new(cluster.Findingf(plan.ReasonAwaitingNewNodes, format, args...))
}

// describe says what a fleet changes and what that saves.
func (s *search) describe(f fleet) string {
	var saved cluster.Price
	removed := s.removed(f)
	moved := 0
	for _, n := range removed {
		saved.Hourly += n.Verdict.Price.Hourly
		saved.Estimated = saved.Estimated || n.Verdict.Price.Estimated
		moved += len(n.Movable)
	}
	for i, p := range s.pools {
		saved.Hourly -= float64(max(0, f[i])) * p.price()
	}
	change := "removing " + text.Count(len(removed), "node")
	if f.newNodes() > 0 {
		change = fmt.Sprintf("replacing %s with %d", text.Count(len(removed), "node"), f.newNodes())
	}
	return fmt.Sprintf("%s saves %s an hour and moves %s", change, plan.PriceText(saved), text.Count(moved, "pod"))
}
