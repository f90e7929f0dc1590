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

func scalesDown(c *state.Cluster, n *state.Node) bool {
	return c.EnforcesPolicy() && c.Options.ScaleDown.Enabled && n.Group != nil
}

// Underused is the Source of HighNodeUtilization: it proposes the nodes that the strategy wants emptied, whatever
// scale-down's own threshold says.
func (d *Descheduler) Underused(_ *state.Cluster, c *disrupt.Candidate) *plan.Disruption {
	n := c.Node
	if len(c.Movable) == 0 || !d.enforcer.Sees(n.ID) {
		return nil
	}
	for _, r := range d.enforcer.Rules {
		stays := func(p *cluster.Pod) bool {
			return r.Gravity(policy.Placed{Pod: p, At: n.ID}) == 0 || !r.Covers(p.Class) || r.Evictor.Protection(p) != nil ||
				!fitsDestination(d.round.Sim, r, p, n)
		}
		if r.Aim == policy.Pack && !slices.ContainsFunc(c.Movable, stays) {
			c.AboveThreshold = false // by the policy's
			return disrupt.AsUnneeded(c)
		}
	}
	return nil
}

// fitsDestination applies the evictor's nodeSelector, which a drain knows nothing of.
func fitsDestination(sim *place.Simulation, r *policy.Rule, p *cluster.Pod, from *state.Node) bool {
	if r.Evictor.Destinations == nil {
		return true
	}
	for id := range sim.Ready.All {
		if id != from.ID && r.Evictor.Destinations.Matches(sim.Node(id).Labels) && sim.Fits(plan.Placeholder(p.Class), id) {
			return true
		}
	}
	return false
}

func rulesUpTo(j *policy.Judge, aim policy.Aim) []*policy.Rule {
	return slices.DeleteFunc(slices.Clone(j.Rules), func(r *policy.Rule) bool { return r.Aim > aim })
}

// KeepNeeded keeps the candidates that the policy needs: those that alone can mend a violation, and those whose own
// removal would make one.
func (d *Descheduler) KeepNeeded(candidates []*disrupt.Candidate) []*disrupt.Candidate {
	if len(candidates) == 0 {
		return candidates
	}
	claimed := d.claims(candidates)
	return slices.DeleteFunc(candidates, func(c *disrupt.Candidate) bool {
		why := claimed[c.Node.ID]
		if why == nil && len(c.Movable) > 0 {
			mark := d.round.Sim.Mark()
			why = d.undoes(c, d.round.Sim.Ready)
			d.round.Sim.Undo(mark)
		}
		if why != nil {
			c.Keep(*why)
		}
		return why != nil
	})
}

// claims rehearses the moves without any candidate, and lets one in wherever a pod has no other destination.
func (d *Descheduler) claims(candidates []*disrupt.Candidate) map[fit.NodeID]*cluster.Finding {
	if len(rulesUpTo(d.enforcer, policy.Preference)) == 0 {
		return nil
	}
	var going fit.Set
	for _, c := range candidates {
		going.Add(c.Node.ID)
	}
	m, claimed := d.nextCycle(), map[fit.NodeID]*cluster.Finding{}
	m.without(going, d.enforcer)
	m.otherwise = func(r *policy.Rule, p policy.Placed, why rejection) *rejection {
		mark := m.sim.Mark()
		l := m.judge.Lift(p)
		var host *disrupt.Candidate
		for _, c := range slices.Backward(candidates) {
			m.workLeft--
			if claimed[c.Node.ID] == nil && m.judge.Sources.Has(c.Node.ID) && l.Lessens(r, c.Node.ID) && m.sim.Fits(l.Replacement, c.Node.ID) {
				host = c
				break
			}
		}
		m.sim.Undo(mark)
		if host == nil || !m.tryWith(r, p, host.Node.ID) {
			return &why
		}
		claimed[host.Node.ID] = new(cluster.Findingf(plan.ReasonRoomForMove, "%s is to move to it, for %s", p.Pod.Key, r.Name))
		return nil
	}
	m.fix(rulesUpTo(m.judge, policy.Preference), cycleWork/2) // about what these rules get of a cycle
	for _, move := range m.Moves {                            // or a drain would count on the same room
		from, _ := d.round.State.Snapshot.NodeIndex(move.From)
		if to, ok := d.round.State.Snapshot.NodeIndex(move.To); ok && claimed[fit.NodeID(to)] != nil && !going.Has(fit.NodeID(from)) {
			d.round.Sim.Place(plan.Placeholder(move.Pod.Class), fit.NodeID(to))
		}
	}
	return claimed
}

// tryWith tries a move with one more node to choose from. The node stays open if the move is made.
func (m *cycle) tryWith(r *policy.Rule, p policy.Placed, id fit.NodeID) bool {
	m.among.Add(id)
	m.judge.Targets.Add(id)
	if m.try(r, p) == nil {
		return true
	}
	m.among.Delete(id)
	m.judge.Targets.Delete(id)
	return false
}

// Uphold drains the victims one after the other, and keeps those that would undo what the policy enforces.
func (d *Descheduler) Uphold(victims []*disrupt.Candidate) []*disrupt.Candidate {
	defer d.round.Sim.Undo(d.round.Sim.Mark())
	among := slices.Clone(d.round.Sim.Ready)
	for _, v := range victims {
		among.Delete(v.Node.ID)
	}
	return slices.DeleteFunc(slices.Clone(victims), func(v *disrupt.Candidate) bool {
		mark := d.round.Sim.Mark()
		why := d.undoes(v, among)
		if why != nil {
			d.round.Sim.Undo(mark)
			v.Keep(*why)
			if v.Node.State == plan.NodeReady {
				among.Add(v.Node.ID)
			}
		}
		return why != nil
	})
}

// undoes says which rule a candidate's drain could break. A node that is not ready upholds nothing.
func (d *Descheduler) undoes(c *disrupt.Candidate, among fit.Set) *cluster.Finding {
	if c.Node.State != plan.NodeReady {
		d.round.Sim.Close(c.Node.ID)
		return nil
	}
	return breaks(d.round.Sim, d.enforcer, c.Node, c.Movable, among)
}

// breaks drains a node on the board, and says which rule that could break. A pod with no place is the rehearsal's
// business.
//
// A StatefulSet's pod has a successor only once it has ended, so the others' may overtake it. Both orders are tried, or
// the drain would be called off halfway, again and again.
func breaks(b *place.Simulation, j *policy.Judge, n *state.Node, pods []*cluster.Pod, among fit.Set) *cluster.Finding {
	overtaken := slices.SortedStableFunc(slices.Values(pods), func(p, q *cluster.Pod) int {
		return plan.TrueFirst(p.Owner.Kind != "StatefulSet", q.Owner.Kind != "StatefulSet")
	})
	if !slices.Equal(overtaken, pods) {
		mark := b.Mark()
		why := breaksInOrder(b, j, n, overtaken, among)
		b.Undo(mark)
		if why != nil {
			return why
		}
	}
	return breaksInOrder(b, j, n, pods, among)
}

func breaksInOrder(b *place.Simulation, j *policy.Judge, n *state.Node, pods []*cluster.Pod, among fit.Set) *cluster.Finding {
	b.Close(n.ID)
	j.Targets = slices.Clone(among)
	j.Targets.Delete(n.ID)
	j.Refresh()
	for _, p := range pods {
		l := j.Lift(policy.Placed{Pod: p, At: n.ID})
		likely := b.Likely(l.Replacement, j.Targets, 0)
		if len(likely) == 0 {
			return nil
		}
		for _, id := range likely {
			if r := l.Worsens(id, true); r != nil {
				return new(cluster.Findingf(plan.ReasonWouldViolate, "%s could land on %s, against %s", p.Key, b.Node(id).Name, against(r, l, id)).
					AboutPod(p).
					WithFix("take %s out of the descheduling policy, or exclude the pod from it", r.Name))
			}
		}
		l.Land(likely[0])
	}
	return nil
}
