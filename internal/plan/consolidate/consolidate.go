package consolidate

import (
	"cmp"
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

// Source proposes a node of a consolidated group however full it is. A utilization threshold of zero is how users say
// that only empty nodes may go, so then it proposes none.
func Source(s *state.Cluster, c *disrupt.Candidate) *plan.Disruption {
	if !s.Consolidates(c.Node.Group.Group) || c.Node.State != plan.NodeReady || c.Utilization.Threshold <= 0 ||
		len(c.Movable) == 0 {
		return nil
	}
	return disrupt.AsUnneeded(c)
}

// Choose takes the place of [disrupt.Round.Choose]. It announces the nodes that go, and adds to the Round's plan the
// nodes that must replace them.
func Choose(round *disrupt.Round, candidates []*disrupt.Candidate) {
	defer restorer(round.Sim)()
	c := newConsolidation(round)
	c.followTrend()
	outgrown := c.catalog.BlockOutgrown()
	situation := c.situation(candidates)
	c.settled = c.reached(situation)
	candidates = c.withoutSpotRisks(c.worthwhile(candidates, situation))
	c.chooseStart(candidates, situation)
	candidates = slices.DeleteFunc(candidates, func(n *disrupt.Candidate) bool {
		return n.Verdict.Reason == plan.ReasonWantedByPending || n.Verdict.Reason == plan.ReasonReserved
	})
	s, target := c.chooseTarget(candidates, situation)
	explainKept(candidates, cmp.Or(outgrown, c.limit))
	c.advance(s, target)
}

// chooseStart marks the nodes with whose removal the search starts: those that can go with no new node, the dearest for
// their capacity first. In a new situation it takes what plain scale-down would remove if that saves more, so that
// consolidation starts no dearer.
func (c *consolidation) chooseStart(candidates []*disrupt.Candidate, situation uint64) {
	choose := func(among []*disrupt.Candidate) (chosen []*disrupt.Candidate, saving float64) {
		going := c.round.Going
		c.round.Going = maps.Clone(going) // these nodes must not count as going yet
		chosen = c.round.Choose(among)
		c.round.Going = going
		for _, n := range chosen {
			if n.Free() {
				saving += n.Verdict.Price.Hourly + Tidiness
			}
			n.Keep(cluster.Findingf(plan.ReasonDestination, // replaced if the node is announced
				"it could go by itself, but the fleet costs less if it stays and takes the pods of others"))
		}
		return chosen, saving
	}
	var plain []*disrupt.Candidate
	plainSaving := 0.0
	if previous := c.state.Memory.TargetFleet; previous == nil || previous.Situation != situation && !c.draining {
		mark := c.sim.Mark()
		plain, plainSaving = choose(slices.DeleteFunc(slices.Clone(candidates), func(n *disrupt.Candidate) bool {
			return n.AboveThreshold
		}))
		c.sim.Undo(mark)
	}
	c.measure(candidates)
	start, saving := choose(slices.Clone(candidates))
	if plainSaving > saving+Tidiness/2 {
		start = plain
	}
	for _, n := range start {
		n.Chosen = true
	}
}

// restorer returns a function that puts a simulation back as it is now, with its set of ready nodes.
func restorer(sim *place.Simulation) func() {
	mark, ready := sim.Mark(), sim.Ready
	return func() {
		sim.Undo(mark)
		sim.Ready = ready
	}
}

// consolidation is one run of Choose.
type consolidation struct {
	round   *disrupt.Round
	state   *state.Cluster
	sim     *place.Simulation
	catalog *scaleup.Catalog

	leaving []*disrupt.Candidate // the nodes that go whatever is chosen here
	// spare holds the nodes that are on their way and that no pending pod needs, each with the ID of its group.
	spare    map[fit.NodeID]string
	arriving bool // some machine may yet become a node that running pods could move to
	draining bool // a removal of ours has pods left to move
	settled  bool // the cluster has reached the target fleet, and its situation has not changed
	workLeft int  // in pods placed
	trend    plan.Trend
	limit    *cluster.Finding // that kept the search from a fleet with room for the pods

	price   float64             // of all nodes, an hour
	movable cluster.Resources   // requested by the candidates' pods
	rooms   []cluster.Resources // that each candidate's removal takes from the others, by node
}

// newConsolidation adds the spare nodes that are on their way to the simulation's ready nodes.
func newConsolidation(round *disrupt.Round) *consolidation {
	sim := round.Sim
	c := &consolidation{
		round:   round,
		state:   round.State,
		sim:     sim,
		leaving: round.Leaving(),
		catalog: scaleup.NewCatalog(round.State),
		spare:   map[fit.NodeID]string{},
	}
	for _, n := range c.leaving {
		removal := c.state.Memory.Removals[n.Node.Name]
		if removal != nil && !removal.Overdue && len(n.Movable)+len(n.Leaving) > 0 {
			c.draining = true
		}
	}
	upcoming := slices.Clone(sim.Starting)
	for id := range sim.Starting.All {
		c.spare[id] = c.state.Nodes[id].From.ID
	}
	for _, o := range c.catalog.Options {
		c.arriving = c.arriving || o.Group.Counts.Arriving+o.Group.Overdue > 0 && c.mayTakeRunningPods(o)
		for range o.Group.OnTime {
			id := sim.Add(o.Group.NewNode)
			upcoming.Add(id)
			c.spare[id] = o.Group.ID
		}
	}
	mark := sim.Mark()
	for id := range sim.ReserveForDemand(sim.Ready, upcoming) {
		upcoming.Delete(id)
		delete(c.spare, id)
	}
	sim.Undo(mark)
	sim.Ready = fit.Union(sim.Ready, upcoming)
	return c
}

// mayTakeRunningPods is false for a group that is set apart, as one with GPUs is while none of its pods runs.
func (c *consolidation) mayTakeRunningPods(o *scaleup.Option) bool {
	fits := func(p *cluster.Pod) bool { return plan.IsWorkload(p) && o.MayFit(p.Class) }
	return slices.ContainsFunc(c.state.Nodes, func(n *state.Node) bool { return slices.ContainsFunc(n.Pods, fits) })
}

// worthwhile sets each candidate's Gain: its price less the disruption cost of moving its pods. It returns those that
// gain something, and gives the others their verdicts.
//
// A pod's disruption cost is --consolidate-min-saving times what the pod costs to run. A small pod counts as the median
// one, since it is disrupted no less. A node under the utilization threshold is always worth removing, as it is without
// consolidation.
func (c *consolidation) worthwhile(candidates []*disrupt.Candidate, situation uint64) []*disrupt.Candidate {
	var costs []float64
	for _, n := range candidates {
		for _, p := range n.Movable {
			costs = append(costs, runningCost(n, p))
		}
	}
	slices.Sort(costs)
	minSaving := c.state.Options.Consolidate.MinSaving
	return slices.DeleteFunc(candidates, func(n *disrupt.Candidate) bool {
		if c.cameForDrains(n) {
			n.Keep(cluster.Findingf(plan.ReasonDestination, "it was added for the pods of the nodes that are being drained"))
			return true
		}
		if n.AboveThreshold && (c.settled || c.tookMovedPods(n, situation) || c.tooLate(n)) {
			n.Keep(cluster.Findingf(plan.ReasonNoCheaperFleet,
				"its pods request %s, and it is in the fleet that was chosen for the current workload", n.Utilization))
			return true
		}
		disruptionCost := 0.0
		for _, p := range n.Movable {
			disruptionCost += minSaving * max(runningCost(n, p), costs[len(costs)/2])
		}
		n.Gain = n.Verdict.Price.Hourly - disruptionCost
		if !n.AboveThreshold {
			n.Gain = max(n.Gain, 0) + Tidiness
		}
		if n.Gain <= 0 {
			n.Keep(cluster.Findingf(plan.ReasonBelowMinimumSaving,
				"its pods request %s, and its price of %s an hour is not worth moving %s for",
				n.Utilization, plan.PriceText(n.Verdict.Price), text.Count(len(n.Movable), "pod")).
				WithFix("lower --consolidate-min-saving"))
		}
		return n.Gain <= 0
	})
}

// runningCost is a pod's part of its node's price.
func runningCost(n *disrupt.Candidate, p *cluster.Pod) float64 {
	return n.Verdict.Price.Hourly * plan.ShareOfNode(p, n.Node.Node)
}

// noteLimit keeps a rejection if it is by one of the cluster's limits.
func (c *consolidation) noteLimit(r *plan.Rejection) {
	if r != nil && r.Reason == plan.ReasonClusterLimit {
		c.limit = new(r.Finding)
		c.limit.Message = "new nodes must come before it goes, and " + r.Message
	}
}

// explainKept rewords the verdict on a busy node whose pods fit nowhere else. Nothing is wrong with such a node, so its
// verdict should not read like a fault. NoRoom, unless nil, says why some groups could not give them room.
func explainKept(candidates []*disrupt.Candidate, noRoom *cluster.Finding) {
	for _, n := range candidates {
		if n.Verdict.Reason == plan.ReasonNoPlace {
			n.Verdict.Also = plan.AppendFound(n.Verdict.Also, noRoom)
		}
		if v := n.Verdict; n.AboveThreshold && (v.Reason == plan.ReasonNoPlace || v.Reason == plan.ReasonTightFit) {
			v.Also = slices.Insert(v.Also, 0, v.Finding)
			v.Finding = cluster.Findingf(plan.ReasonNoCheaperFleet,
				"its pods request %s, and no fleet without it was found that saves enough for the pods that would move",
				n.Utilization)
			if noRoom != nil {
				v.Fix = noRoom.Fix
			}
		}
	}
}
