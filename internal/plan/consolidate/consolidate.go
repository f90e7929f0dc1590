// Package consolidate finds the cheapest fleet that holds the running pods, and the way there. Start with [Choose].
package consolidate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Source proposes a node however full it is. A threshold of zero is how users say that only empty nodes may go.
func Source(_ *state.Cluster, c *disrupt.Candidate) *plan.Disruption {
	if c.Node.State != plan.NodeReady || c.Utilization.Threshold <= 0 || len(c.Movable) == 0 {
		return nil
	}
	return disrupt.AsUnneeded(c)
}

// consolidation is one run of consolidation. It chooses the final fleet, which starts the timers of the nodes that
// are not in it, and then works out how much of the way there can be gone now.
type consolidation struct {
	round *disrupt.Round
	state *state.Cluster
	sim   *place.Simulation

	catalog *scaleup.Catalog
	leaving []*disrupt.Candidate
	// names holds the group of each node that is on its way and that no pending pod waits for.
	names    map[fit.NodeID]string
	arriving bool // some machine may yet become a node
	draining bool // some removal of ours has pods left to move
	settled  bool // the fleet is the one that was chosen for this very situation
	workLeft int
}

// Choose stands in for the Round's own, and announces the nodes that go.
func Choose(s *disrupt.Round, candidates []*disrupt.Candidate) {
	open := s.Sim.Ready
	defer func(m fit.Mark) { s.Sim.Undo(m); s.Sim.Ready = open }(s.Sim.Mark())
	k := newConsolidator(s)
	situation := k.situation(candidates)
	k.settled = k.reached(situation)
	candidates = k.worthwhile(candidates, situation)
	going := s.Going
	s.Going = maps.Clone(going)
	chosen := s.Choose(slices.Clone(candidates))
	s.Going = going
	if s.Estimate {
		s.AnnounceAll(chosen)
		return
	}
	for _, c := range chosen {
		c.Chosen = true
		c.Keep(cluster.Findingf(plan.ReasonDestination, "it could go by itself, but the fleet costs less if it stays and takes the pods of others"))
	}
	s.Plan.Partial = s.Plan.Capped
	candidates = slices.DeleteFunc(candidates, func(c *disrupt.Candidate) bool { return c.Verdict.Reason == plan.ReasonWantedByPending })
	r, final := k.final(candidates, situation)
	k.explainKept(candidates)
	k.advance(r, final)
}

// newConsolidator opens the spare nodes that are on their way.
func newConsolidator(s *disrupt.Round) *consolidation {
	k := &consolidation{
		round: s, state: s.State, sim: s.Sim, leaving: s.Leaving(),
		catalog: scaleup.NewCatalog(s.State), names: map[fit.NodeID]string{}, workLeft: searchWork,
	}
	for _, c := range k.leaving {
		if r := s.State.Memory.Removals[c.Node.Name]; r != nil && !r.Overdue && len(c.Movable)+len(c.Leaving) > 0 {
			k.draining = true
		}
	}
	coming := slices.Clone(s.Sim.Starting)
	for id := range s.Sim.Starting.All {
		k.names[id] = s.State.Nodes[id].From.ID
	}
	for _, o := range k.catalog.Options {
		k.arriving = k.arriving || o.Group.Counts.Arriving+o.Group.Overdue > 0
		for range o.Group.OnTime {
			id := s.Sim.Add(o.Group.NewNode)
			coming.Add(id)
			k.names[id] = o.Group.ID
		}
	}
	mark := s.Sim.Mark()
	for id := range s.Sim.ReserveForDemand(s.Sim.Ready, coming) {
		coming.Delete(id)
		delete(k.names, id)
	}
	s.Sim.Undo(mark)
	s.Sim.Ready = fit.Union(s.Sim.Ready, coming)
	return k
}

// worthwhile sets what each candidate's removal would gain, and keeps those that would gain nothing.
//
// Moving a pod must save a share of what the pod costs to run. A small pod counts as a typical one, since it is
// disturbed no less. A node under the threshold is always worth removing, as it is without consolidation.
func (k *consolidation) worthwhile(candidates []*disrupt.Candidate, situation uint64) []*disrupt.Candidate {
	var costs []float64
	for _, c := range candidates {
		for _, p := range c.Movable {
			costs = append(costs, costOf(c, p))
		}
	}
	slices.Sort(costs)
	least := k.state.Options.Consolidate.MinSaving
	return slices.DeleteFunc(candidates, func(c *disrupt.Candidate) bool {
		if c.AboveThreshold && (k.settled || k.tookMoved(c, situation)) {
			c.Keep(cluster.Findingf(plan.ReasonNoCheaperFleet, "its pods request %s, and it is in the fleet that was chosen for this very workload", c.Utilization))
			return true
		}
		toll := 0.0
		for _, p := range c.Movable {
			toll += least * max(costOf(c, p), costs[len(costs)/2])
		}
		c.Gain = c.Verdict.Price.Hourly - toll
		if !c.AboveThreshold {
			c.Gain = max(c.Gain, 0) + Tidiness
		}
		if c.Gain <= 0 {
			c.Keep(cluster.Findingf(plan.ReasonBelowMinimumSaving, "its pods request %s, and its price of %s an hour is not worth moving %s for",
				c.Utilization, plan.PriceText(c.Verdict.Price), text.Count(len(c.Movable), "pod")).WithFix("lower --consolidate-min-saving"))
		}
		return c.Gain <= 0
	})
}

// costOf is a pod's part of its node's price, by the resource of which it takes most.
func costOf(c *disrupt.Candidate, p *cluster.Pod) float64 {
	r, a := &p.Requests, &c.Node.Allocatable
	return c.Verdict.Price.Hourly * min(1, max(plan.Share(r.CPU, a.CPU), plan.Share(r.Memory, a.Memory), plan.Share(r.GPUs(), a.GPUs())))
}

// final chooses the fleet to end with. It holds to the one that is under way while that still works.
func (k *consolidation) final(candidates []*disrupt.Candidate, situation uint64) (*search, fleet) {
	was := k.state.Memory.TargetFleet
	timed := func(c *disrupt.Candidate) bool { return c.Since.Before(k.state.Now) }
	if k.draining && was != nil { // the fleet was chosen before the drains began
		situation = was.Situation
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(c *disrupt.Candidate) bool { return len(c.Movable) > 0 && !timed(c) })
	}
	mayBuy := !k.settled && !k.state.Memory.RemovalUnderWay() && (!k.arriving || len(k.names) > 0)

	r := k.newSearch(candidates, mayBuy, func(c *disrupt.Candidate) bool { return len(c.Movable) == 0 || timed(c) })
	f := r.without(timed)
	held := false
	if was != nil {
		if aimed := r.sized(was.Sizes); r.holds(aimed) {
			f, held = aimed, true
		}
	}
	if held && situation == was.Situation && !k.draining {
		k.round.Plan.TargetFleet = was
		return r, f
	}
	chosen := func(c *disrupt.Candidate) bool { return c.Chosen }
	plain := k.newSearch(candidates, mayBuy, chosen)
	if start := plain.without(chosen); !held && !r.holds(f) || plain.gain(start) > r.gain(f)+Tidiness/2 {
		r, f = plain, start
	}
	k.round.Plan.TargetFleet = was
	if k.settled || k.draining && was != nil {
		return r, f
	}
	f = r.improve(f)
	k.round.Plan.Partial = k.round.Plan.Partial || k.workLeft <= 0
	k.round.Plan.TargetFleet = &plan.TargetFleet{Sizes: r.sizes(f), Situation: situation, Since: k.state.Now, Final: mayBuy && (!k.round.Plan.Partial || len(r.removed(f)) == 0)}
	if was != nil && was.Situation == situation {
		k.round.Plan.TargetFleet.Since = was.Since
	}
	return r, f
}

// explainKept says of the full nodes that they are of use, and not that something is in their way.
func (k *consolidation) explainKept(candidates []*disrupt.Candidate) {
	for _, c := range candidates {
		if v := c.Verdict; c.AboveThreshold && (v.Reason == plan.ReasonNoPlace || v.Reason == plan.ReasonTightFit) {
			v.Also = slices.Insert(v.Also, 0, v.Finding)
			v.Finding = cluster.Findingf(plan.ReasonNoCheaperFleet, "its pods request %s, and no fleet without it was found that saves enough for the pods that would move", c.Utilization)
		}
	}
}

// advance announces the victims of the final fleet, and orders the nodes that those which are due need.
func (k *consolidation) advance(r *search, final fleet) {
	victims := r.removed(final)
	r.assign(final)
	due := slices.DeleteFunc(slices.Clone(victims), func(c *disrupt.Candidate) bool {
		return c.Hold != nil || k.round.Timers(c) != nil
	})
	step, again := final, k.mayAddAgain()
	if final.newNodes() > 0 && len(due) > 0 && (len(due) < len(victims) || !again) {
		r, step = k.part(r, final, due, again)
	}
	going, summary := r.removed(step), r.describe(step)
	var awaited *cluster.Finding
	bought := false
	switch {
	case len(due) == 0:
	case step.newNodes() > 0:
		awaited, bought = k.addNodes(r, step)
	case len(k.names) > 0 && !k.state.Eventually:
		awaited = new(cluster.Findingf(plan.ReasonAwaitingNewNodes, "it goes once the %s on the way can take its pods", text.Count(len(k.names), "node")))
		bought = true
	}
	for _, v := range victims {
		if len(v.Movable) > 0 && v.Node.State == plan.NodeReady && (v.AboveThreshold || step.newNodes() > 0) {
			v.Proposal.Finding = cluster.Findingf(plan.ReasonConsolidation, "its pods request %s, and its %s can move: %s", v.Utilization, text.Count(len(v.Movable), "pod"), summary)
		}
		why := cmp.Or(v.Hold, k.round.Timers(v))
		if !slices.Contains(going, v) {
			why = cmp.Or(why, new(cluster.Findingf(plan.ReasonAwaitingNewNodes, "its pods need new nodes, which are bought once enough nodes are due to go to pay for them")))
		} else if len(v.Movable) > 0 || !bought {
			why = cmp.Or(why, awaited)
		}
		k.round.Announce(v, why)
	}
}

// mayAddAgain lets what one purchase brought be used before the next is made.
func (k *consolidation) mayAddAgain() bool {
	m := k.state.Memory
	return !k.arriving && (m.Actions.Remove.After(m.LastReplacement) || !k.state.Before(m.LastReplacement.Add(k.state.Options.Health.ProvisionTime)))
}

// part finds the best fleet that removes only nodes that are due. What it buys, they pay for by themselves.
func (k *consolidation) part(whole *search, final fleet, due []*disrupt.Candidate, mayBuy bool) (*search, fleet) {
	k.workLeft = max(k.workLeft, searchWork/2)
	r := k.newSearch(due, mayBuy, func(c *disrupt.Candidate) bool { return len(c.Movable) == 0 })
	f := r.sized(whole.sizes(final))
	if !r.allows(f) || !r.survives(f, 0) {
		f = r.without(func(c *disrupt.Candidate) bool { return len(c.Movable) == 0 && c.Chosen })
	}
	f = r.improve(f)
	if r.gain(f) <= 0 {
		clear(f)
	}
	r.assign(f)
	return r, f
}

// addNodes buys a fleet's new nodes, unless a node has only just been removed. It says what the victims wait for, and
// whether that has been bought.
func (k *consolidation) addNodes(r *search, f fleet) (*cluster.Finding, bool) {
	if at := k.state.Memory.Actions.Remove.Add(k.state.Options.ScaleDown.UnneededTime); !k.state.Eventually && k.state.Before(at) {
		return new(cluster.Findingf(plan.ReasonAwaitingNewNodes, "it goes once new nodes are ready, and after the last removal none is bought for that until %s", text.Clock(at))), false
	}
	request := k.catalog.EmptyRequest()
	for i, p := range r.pools {
		for range f[i] {
			request.Add(p.option)
		}
	}
	k.round.Plan.ForRunningPods = request.ScaleUps(plan.ForReplacement, func(o *scaleup.Option, nodes int) cluster.Finding {
		return cluster.Findingf(plan.ReasonConsolidation, "%s: %s", plan.NodesAtPrice(nodes, o.Group.NodePrice), r.describe(f))
	})
	if k.state.Eventually {
		return nil, true
	}
	return new(cluster.Findingf(plan.ReasonAwaitingNewNodes, "it goes once %s can take its pods", text.Count(f.newNodes(), "new node"))), true
}

// describe says what a fleet changes and what that saves.
func (r *search) describe(f fleet) string {
	var saved cluster.Price
	victims, moved := r.removed(f), 0
	for _, v := range victims {
		saved.Hourly = saved.Hourly + v.Verdict.Price.Hourly
		saved.Estimated = saved.Estimated || v.Verdict.Price.Estimated
		moved += len(v.Movable)
	}
	change := "removing " + text.Count(len(victims), "node")
	if f.newNodes() > 0 {
		change = fmt.Sprintf("replacing %s with %d", text.Count(len(victims), "node"), f.newNodes())
	}
	for i, p := range r.pools {
		saved.Hourly -= float64(max(0, f[i])) * p.group.NodePrice.Hourly
	}
	return fmt.Sprintf("%s saves %s an hour and moves %s", change, plan.PriceText(saved), text.Count(moved, "pod"))
}
