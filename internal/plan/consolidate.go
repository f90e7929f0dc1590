package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// Why consolidation removes, buys or keeps a node.
const (
	ReasonConsolidation      cluster.Reason = "Consolidation"
	ReasonAwaitingNewNodes   cluster.Reason = "AwaitingNewNodes"
	ReasonNoCheaperFleet     cluster.Reason = "NoCheaperFleet"
	ReasonBelowMinimumSaving cluster.Reason = "BelowMinimumSaving"
)

// Consolidation is what --consolidate adds to a Shrinkage.
type Consolidation struct {
	// Replacements are the nodes to buy now, so that dearer ones can go. Make adds them to the Purchases.
	Replacements []Purchase
	// Partial says that a work budget or a limit on purchases was reached, so that a later plan may find more to save.
	Partial bool

	aim *aim
}

// consolidates reports whether a node is a candidate however full it is. A threshold of zero is how users say
// that only empty nodes may go.
func (c *census) consolidates(n *node, u usage, held contents) bool {
	return c.Options.Consolidate.Enabled && n.state == NodeReady && u.threshold > 0 && len(held.movable) > 0
}

// consolidator is one run of consolidation. It chooses the final fleet, which starts the timers of the nodes that
// are not in it, and then works out how much of the way there can be gone now.
type consolidator struct {
	*shrinkage

	market  *market
	leaving []*candidate
	// names holds the group of each node that is on its way and that no pending pod waits for.
	names    map[fit.NodeID]string
	arriving bool // some machine may yet become a node
	draining bool // some removal of ours has pods left to move
	settled  bool // the fleet is the one that was chosen for this very situation
	budget   int
}

// consolidate stands in for choose, and announces the victims.
func (s *shrinkage) consolidate(candidates []*candidate) {
	open := s.open
	defer func(m fit.Mark) { s.Undo(m); s.open = open }(s.Mark())
	k := s.newConsolidator()
	situation := k.situation(candidates)
	k.settled = k.reached(situation)
	candidates = k.worthwhile(candidates, situation)
	going := s.going
	s.going = maps.Clone(going)
	chosen := s.choose(slices.Clone(candidates))
	if s.going = going; s.onPaper {
		s.announceAll(chosen)
		return
	}
	for _, c := range chosen {
		c.chosen = true
		c.keep(finding(ReasonDestination, "it could go by itself, but the fleet costs less if it stays and takes the pods of others"))
	}
	s.Partial = s.capped
	candidates = slices.DeleteFunc(candidates, func(c *candidate) bool { return c.verdict.Reason == ReasonWantedByPending })
	r, final := k.final(candidates, situation)
	k.explainKept(candidates)
	k.advance(r, final)
}

// newConsolidator opens the spare nodes that are on their way.
func (s *shrinkage) newConsolidator() *consolidator {
	k := &consolidator{shrinkage: s, market: s.census.market(), names: map[fit.NodeID]string{}, budget: refitBudget}
	for _, n := range s.nodes {
		if n.state == NodeLeaving {
			c := &candidate{node: n, contents: s.inspect(n.Pods)}
			k.leaving = append(k.leaving, c)
			if stage := s.Memory.Removing[n.Name]; stage != 0 && stage != Overdue && len(c.movable)+len(c.leaving) > 0 {
				k.draining = true
			}
		}
	}
	coming := slices.Clone(s.starting)
	for id := range s.starting.All {
		k.names[id] = s.nodes[id].from.ID
	}
	for _, o := range k.market.offers {
		k.arriving = k.arriving || o.counts.Arriving+o.overdue > 0
		for range o.onTime {
			id := s.Add(o.template)
			coming.Add(id)
			k.names[id] = o.ID
		}
	}
	mark := s.Mark()
	for id := range s.serveFirst(s.open, coming) {
		coming.Delete(id)
		delete(k.names, id)
	}
	s.Undo(mark)
	s.open = union(s.open, coming)
	return k
}

// worthwhile sets what each candidate's removal would gain, and keeps those that would gain nothing.
//
// Moving a pod must save a share of what the pod costs to run. A small pod counts as a typical one, since it is
// disturbed no less. A node under the threshold is always worth removing, as it is without consolidation.
func (k *consolidator) worthwhile(candidates []*candidate, situation uint64) []*candidate {
	var costs []float64
	for _, c := range candidates {
		for _, p := range c.movable {
			costs = append(costs, c.costOf(p))
		}
	}
	slices.Sort(costs)
	least := k.Options.Consolidate.MinSaving
	return slices.DeleteFunc(candidates, func(c *candidate) bool {
		if c.busy && (k.settled || k.tookMoved(c, situation)) {
			c.keep(finding(ReasonNoCheaperFleet, "its pods request %s, and it is in the fleet that was chosen for this very workload", c.usage))
			return true
		}
		toll := 0.0
		for _, p := range c.movable {
			toll += least * max(c.costOf(p), costs[len(costs)/2])
		}
		if c.gain = c.verdict.Price.Hourly - toll; !c.busy {
			c.gain = max(c.gain, 0) + tidiness
		}
		if c.gain <= 0 {
			c.keep(fixed(finding(ReasonBelowMinimumSaving, "its pods request %s, and its price of %s an hour is not worth moving %s for",
				c.usage, priceText(c.verdict.Price), count(len(c.movable), "pod")), "lower --consolidate-min-saving"))
		}
		return c.gain <= 0
	})
}

// costOf is a pod's part of its node's price, by the resource of which it takes most.
func (c *candidate) costOf(p *cluster.Pod) float64 {
	r, a := &p.Requests, &c.Allocatable
	return c.verdict.Price.Hourly * min(1, max(share(r.CPU, a.CPU), share(r.Memory, a.Memory), share(r.GPUs(), a.GPUs())))
}

// final chooses the fleet to end with. It holds to the one that is under way while that still works.
func (k *consolidator) final(candidates []*candidate, situation uint64) (*refit, fleet) {
	was := k.Memory.aim
	timed := func(c *candidate) bool { return c.since.Before(k.Now) }
	if k.draining && was != nil { // the fleet was chosen before the drains began
		situation = was.Situation
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return len(c.movable) > 0 && !timed(c) })
	}
	mayBuy := !k.settled && !k.Memory.removing() && (!k.arriving || len(k.names) > 0)

	r := k.newRefit(candidates, mayBuy, func(c *candidate) bool { return len(c.movable) == 0 || timed(c) })
	f := r.without(timed)
	held := false
	if was != nil {
		if aimed := r.sized(was.Sizes); r.holds(aimed) {
			f, held = aimed, true
		}
	}
	if held && situation == was.Situation && !k.draining {
		k.aim = was
		return r, f
	}
	chosen := func(c *candidate) bool { return c.chosen }
	plain := k.newRefit(candidates, mayBuy, chosen)
	if start := plain.without(chosen); !held && !r.holds(f) || plain.gain(start) > r.gain(f)+tidiness/2 {
		r, f = plain, start
	}
	if k.aim = was; k.settled || k.draining && was != nil {
		return r, f
	}
	f = r.improve(f)
	k.Partial = k.Partial || k.budget <= 0
	k.aim = &aim{Sizes: r.sizes(f), Situation: situation, Since: k.Now, Final: mayBuy && (!k.Partial || len(r.victims(f)) == 0)}
	if was != nil && was.Situation == situation {
		k.aim.Since = was.Since
	}
	return r, f
}

// explainKept says of the full nodes that they are of use, and not that something is in their way.
func (k *consolidator) explainKept(candidates []*candidate) {
	for _, c := range candidates {
		if v := c.verdict; c.busy && (v.Reason == ReasonNoPlace || v.Reason == ReasonTightFit) {
			v.Also = slices.Insert(v.Also, 0, v.Finding)
			v.Finding = finding(ReasonNoCheaperFleet, "its pods request %s, and no fleet without it was found that saves enough for the pods that would move", c.usage)
		}
	}
}

// advance announces the victims of the final fleet, and orders the nodes that those which are due need.
func (k *consolidator) advance(r *refit, final fleet) {
	victims := r.victims(final)
	r.assign(final)
	due := slices.DeleteFunc(slices.Clone(victims), func(c *candidate) bool { return c.hold != nil || k.wait(c.node, c.since) != nil })
	step, again := final, k.mayBuyAgain()
	if final.buys() > 0 && len(due) > 0 && (len(due) < len(victims) || !again) {
		r, step = k.part(r, final, due, again)
	}
	going, summary := r.victims(step), r.describe(step)
	var awaited *cluster.Finding
	bought := false
	switch {
	case len(due) == 0:
	case step.buys() > 0:
		awaited, bought = k.order(r, step)
	case len(k.names) > 0 && !k.Eventually:
		awaited, bought = new(finding(ReasonAwaitingNewNodes, "it goes once the %s on the way can take its pods", count(len(k.names), "node"))), true
	}
	for _, v := range victims {
		removal := k.removal(v)
		if len(v.movable) > 0 && v.state == NodeReady && (v.busy || step.buys() > 0) {
			removal.Finding = finding(ReasonConsolidation, "its pods request %s, and its %s can move: %s", v.usage, count(len(v.movable), "pod"), summary)
		}
		why := cmp.Or(v.hold, k.wait(v.node, v.since))
		if !slices.Contains(going, v) {
			why = cmp.Or(why, new(finding(ReasonAwaitingNewNodes, "its pods need new nodes, which are bought once enough nodes are due to go to pay for them")))
		} else if len(v.movable) > 0 || !bought {
			why = cmp.Or(why, awaited)
		}
		k.announce(v, removal, why)
	}
}

// mayBuyAgain lets what one purchase brought be used before the next is made.
func (k *consolidator) mayBuyAgain() bool {
	m := k.Memory
	return !k.arriving && (m.actions.Remove.After(m.replaced) || !k.before(m.replaced.Add(k.Options.Health.ProvisionTime)))
}

// part finds the best fleet that removes only nodes that are due. What it buys, they pay for by themselves.
func (k *consolidator) part(whole *refit, final fleet, due []*candidate, mayBuy bool) (*refit, fleet) {
	k.budget = max(k.budget, refitBudget/2)
	r := k.newRefit(due, mayBuy, func(c *candidate) bool { return len(c.movable) == 0 })
	f := r.sized(whole.sizes(final))
	if !r.allows(f) || !r.survives(f, 0) {
		f = r.without(func(c *candidate) bool { return len(c.movable) == 0 && c.chosen })
	}
	if f = r.improve(f); r.gain(f) <= 0 {
		clear(f)
	}
	r.assign(f)
	return r, f
}

// order buys a fleet's new nodes, unless a node has only just been removed. It says what the victims wait for, and
// whether that has been bought.
func (k *consolidator) order(r *refit, f fleet) (*cluster.Finding, bool) {
	if at := k.Memory.actions.Remove.Add(k.Options.Shrink.UnneededTime); !k.Eventually && k.before(at) {
		return new(finding(ReasonAwaitingNewNodes, "it goes once new nodes are ready, and after the last removal none is bought for that until %s", clock(at))), false
	}
	for i, p := range r.pools {
		if f[i] > 0 {
			k.Replacements = append(k.Replacements, Purchase{
				Finding: finding(ReasonConsolidation, "%s: %s", priced(f[i], p.price), r.describe(f)),
				Group:   p.ID, From: p.Target, To: p.Target + f[i], Price: p.price,
			})
		}
	}
	if k.Eventually {
		return nil, true
	}
	return new(finding(ReasonAwaitingNewNodes, "it goes once %s can take its pods", count(f.buys(), "new node"))), true
}

// describe says what a fleet changes and what that saves.
func (r *refit) describe(f fleet) string {
	var saved cluster.Price
	victims, moved := r.victims(f), 0
	for _, v := range victims {
		saved.Hourly, saved.Estimated = saved.Hourly+v.verdict.Price.Hourly, saved.Estimated || v.verdict.Price.Estimated
		moved += len(v.movable)
	}
	change := "removing " + count(len(victims), "node")
	if f.buys() > 0 {
		change = fmt.Sprintf("replacing %s with %d", count(len(victims), "node"), f.buys())
	}
	for i, p := range r.pools {
		saved.Hourly -= float64(max(0, f[i])) * p.price.Hourly
	}
	return fmt.Sprintf("%s saves %s an hour and moves %s", change, priceText(saved), count(moved, "pod"))
}
