package deschedule

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// This file is the policy's say in scale-down: which nodes it wants emptied, and which it needs to stay.

// Underused is the Source for HighNodeUtilization. It proposes the nodes that the strategy wants emptied, whatever
// scale-down's own threshold says.
func (d *Descheduler) Underused(_ *state.Cluster, c *disrupt.Candidate) *plan.Disruption {
	n := c.Node
	if len(c.Movable) == 0 || !d.enforcer.Sees(n.ID) {
		return nil
	}
	for _, r := range d.enforcer.Rules {
		stays := func(p *cluster.Pod) bool {
			return r.Gravity(policy.Placed{Pod: p, At: n.ID}) == 0 || !r.Covers(p.Class) ||
				r.Evictor.Protection(p) != nil || !fitsDestination(d.round.Sim, r, p, n)
		}
		if r.Aim == policy.Pack && !slices.ContainsFunc(c.Movable, stays) {
			c.AboveThreshold = false // the policy's threshold is the one that counts
			return disrupt.AsUnneeded(c)
		}
	}
	return nil
}

// fitsDestination applies the evictor's nodeSelector, which a drain knows nothing of.
func fitsDestination(sim *place.Simulation, r *policy.Rule, p *cluster.Pod, from *state.Node) bool {
	selector := r.Evictor.Destinations
	if selector == nil {
		return true
	}
	for id := range sim.Ready.All {
		if id != from.ID && selector.Matches(sim.Node(id).Labels) && sim.Fits(plan.Placeholder(p.Class), id) {
			return true
		}
	}
	return false
}

// KeepNeeded returns the candidates that the policy can do without. It keeps those that are the only destination for a
// pod that must move, and those whose own removal would cause a violation.
func (d *Descheduler) KeepNeeded(candidates []*disrupt.Candidate) []*disrupt.Candidate {
	if len(candidates) == 0 {
		return candidates
	}
	sim := d.round.Sim
	needed := d.neededForMoves(candidates)
	return slices.DeleteFunc(candidates, func(c *disrupt.Candidate) bool {
		why := needed[c.Node.ID]
		if why == nil && len(c.Movable) > 0 {
			mark := sim.Mark()
			why = d.drain(c, sim.Ready)
			sim.Undo(mark)
		}
		if why != nil {
			c.Keep(*why)
		}
		return why != nil
	})
}

// neededForMoves simulates a cycle without any of the candidates, and brings one back wherever a pod has no other
// destination. It returns why each of those is needed.
func (d *Descheduler) neededForMoves(candidates []*disrupt.Candidate) map[fit.NodeID]*cluster.Finding {
	if len(rulesUpTo(d.enforcer, policy.Preference)) == 0 {
		return nil
	}
	var going fit.Set
	for _, c := range candidates {
		going.Add(c.Node.ID)
	}
	needed := map[fit.NodeID]*cluster.Finding{}
	cy := d.nextCycle()
	cy.begin(going, d.enforcer)
	findDestination := func(r *policy.Rule, p policy.Placed) (fit.NodeID, bool) {
		defer cy.sim.Undo(cy.sim.Mark())
		lifted := cy.judge.Lift(p)
		for _, c := range slices.Backward(candidates) { // the least worth removing first
			id := c.Node.ID
			cy.workLeft--
			if needed[id] == nil && cy.judge.Sources.Has(id) && lifted.Lessens(r, id) &&
				cy.sim.Fits(lifted.Replacement, id) {
				return id, true
			}
		}
		return 0, false
	}
	cy.fallback = func(r *policy.Rule, p policy.Placed, why rejection) *rejection {
		id, found := findDestination(r, p)
		if !found || !cy.tryWith(r, p, id) {
			return &why
		}
		needed[id] = new(cluster.Findingf(plan.ReasonRoomForMove, "%s is to move to it, for %s", p.Pod.Key, r.Name))
		return nil
	}
	cy.fix(rulesUpTo(cy.judge, policy.Preference), cycleWork/2) // about what these rules get of a whole cycle

	// Reserve the room in scale-down's own simulation, or a drain would count on it too.
	snapshot := d.round.State.Snapshot
	for _, move := range cy.Moves {
		from, _ := snapshot.NodeIndex(move.From)
		to, ok := snapshot.NodeIndex(move.To)
		if ok && needed[fit.NodeID(to)] != nil && !going.Has(fit.NodeID(from)) {
			d.round.Sim.Place(plan.Placeholder(move.Pod.Class), fit.NodeID(to))
		}
	}
	return needed
}

// Uphold is the Round's Check. It simulates the drains of the chosen nodes one after the other, and returns the nodes
// whose drain causes no violation. The others stay.
func (d *Descheduler) Uphold(chosen []*disrupt.Candidate) []*disrupt.Candidate {
	sim := d.round.Sim
	defer sim.Undo(sim.Mark())
	among := slices.Clone(sim.Ready)
	for _, c := range chosen {
		among.Delete(c.Node.ID)
	}
	return slices.DeleteFunc(slices.Clone(chosen), func(c *disrupt.Candidate) bool {
		mark := sim.Mark()
		why := d.drain(c, among)
		if why != nil {
			sim.Undo(mark)
			c.Keep(*why)
			if c.Node.State == plan.NodeReady {
				among.Add(c.Node.ID)
			}
		}
		return why != nil
	})
}

// drain is drainViolation for a candidate. The policy never keeps a node that is not ready.
func (d *Descheduler) drain(c *disrupt.Candidate, among fit.Set) *cluster.Finding {
	if c.Node.State != plan.NodeReady {
		d.round.Sim.Close(c.Node.ID)
		return nil
	}
	return drainViolation(d.round.Sim, d.enforcer, c.Node, c.Movable, among)
}

// drainViolation drains a node in the simulation, and says which rule that could violate. A pod that fits nowhere is no
// concern of the policy: scale-down finds it by itself.
//
// A StatefulSet's pod is replaced only once it has ended, so other replacements may be scheduled ahead of it. Both
// orders are tried, or the drain would be cancelled halfway, again and again.
func drainViolation(
	sim *place.Simulation, j *policy.Judge, n *state.Node, pods []*cluster.Pod, among fit.Set,
) *cluster.Finding {
	statefulLast := slices.SortedStableFunc(slices.Values(pods), func(a, b *cluster.Pod) int {
		return plan.TrueFirst(a.Owner.Kind != "StatefulSet", b.Owner.Kind != "StatefulSet")
	})
	if !slices.Equal(statefulLast, pods) {
		mark := sim.Mark()
		why := violationInOrder(sim, j, n, statefulLast, among)
		sim.Undo(mark)
		if why != nil {
			return why
		}
	}
	return violationInOrder(sim, j, n, pods, among)
}

func violationInOrder(
	sim *place.Simulation, j *policy.Judge, n *state.Node, pods []*cluster.Pod, among fit.Set,
) *cluster.Finding {
	sim.Close(n.ID)
	j.Targets = slices.Clone(among)
	j.Targets.Delete(n.ID)
	j.Refresh()
	fate := policy.Removed
	if r := sim.State.Memory.Removals[n.Name]; r != nil && r.Phase > state.Chosen {
		fate = policy.Tainted
	}
	for _, p := range pods {
		lifted := j.Lift(policy.Placed{Pod: p, At: n.ID})
		likely := sim.Likely(lifted.Replacement, j.Targets, 0)
		if len(likely) == 0 {
			return nil
		}
		for _, id := range likely {
			if r := lifted.Worsens(id, fate); r != nil {
				return new(cluster.Findingf(plan.ReasonWouldViolate,
					"%s could be scheduled on %s, against %s", p.Key, sim.Node(id).Name, nameRule(r, lifted, id)).
					AboutPod(p).
					WithFix("take %s out of the descheduling policy, or exclude the pod from it", r.Name))
			}
		}
		lifted.Place(likely[0])
	}
	return nil
}
