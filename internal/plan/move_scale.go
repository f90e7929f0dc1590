package plan

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// This file is where a policy and scaling meet: nodes are kept and removed for its sake.

// enforcing reports whether scaling must heed the policy.
func (in Input) enforcing() bool {
	return in.Policy != nil && !in.Policy.Predictive && !in.Options.MovesOnly
}

func (c *census) scalesDown(n *node) bool {
	return c.enforcing() && c.Options.Shrink.Enabled && n.group != nil
}

// packs reports whether HighNodeUtilization wants a node emptied, whatever scale-down's own threshold says.
func (s *shrinkage) packs(n *node, held contents) bool {
	if s.enforcer == nil || len(held.movable) == 0 || !s.enforcer.Sees(n.id) {
		return false
	}
	return slices.ContainsFunc(s.enforcer.Rules, func(r *policy.Rule) bool {
		return r.Aim == policy.Pack && !slices.ContainsFunc(held.movable, func(p *cluster.Pod) bool {
			return r.Gravity(policy.Placed{Pod: p, At: n.id}) == 0 || !r.Covers(p.Class) || r.Protection(p) != nil ||
				!s.fitsDestination(r, p, n)
		})
	})
}

// fitsDestination applies the evictor's nodeSelector, which a drain knows nothing of.
func (s *shrinkage) fitsDestination(r *policy.Rule, p *cluster.Pod, from *node) bool {
	if r.Destinations == nil {
		return true
	}
	for id := range s.open.All {
		if id != from.id && r.Destinations.Matches(s.Node(id).Labels) && s.Fits(standIn(p.Class), id) {
			return true
		}
	}
	return false
}

func rulesUpTo(j *policy.Judge, aim policy.Aim) []*policy.Rule {
	return slices.DeleteFunc(slices.Clone(j.Rules), func(r *policy.Rule) bool { return r.Aim > aim })
}

// spare keeps the candidates that the policy needs: those that alone can mend a violation, and those whose own
// removal would make one.
func (s *shrinkage) spare(candidates []*candidate) []*candidate {
	if s.enforcer == nil || len(candidates) == 0 {
		return candidates
	}
	claimed := s.claims(candidates)
	return slices.DeleteFunc(candidates, func(c *candidate) bool {
		why := claimed[c.id]
		if why == nil && len(c.movable) > 0 {
			mark := s.Mark()
			why = s.undoes(c, s.open)
			s.Undo(mark)
		}
		if why != nil {
			c.keep(*why)
		}
		return why != nil
	})
}

// claims rehearses the moves without any candidate, and lets one in wherever a pod has no other destination.
func (s *shrinkage) claims(candidates []*candidate) map[fit.NodeID]*cluster.Finding {
	if len(rulesUpTo(s.enforcer, policy.Preference)) == 0 {
		return nil
	}
	var going fit.Set
	for _, c := range candidates {
		going.Add(c.id)
	}
	m, claimed := s.nextMover(), map[fit.NodeID]*cluster.Finding{}
	m.without(going, s.enforcer)
	m.otherwise = func(r *policy.Rule, p policy.Placed, why refusal) *refusal {
		mark := m.Mark()
		l := m.judge.Lift(p)
		var host *candidate
		for _, c := range slices.Backward(candidates) {
			if m.budget--; claimed[c.id] == nil && m.judge.Sources.Has(c.id) && l.Lessens(r, c.id) && m.Fits(l.Successor, c.id) {
				host = c
				break
			}
		}
		if m.Undo(mark); host == nil || !m.tryWith(r, p, host.id) {
			return &why
		}
		claimed[host.id] = new(finding(ReasonRoomForMove, "%s is to move to it, for %s", p.Key, r.Name))
		return nil
	}
	m.mend(rulesUpTo(m.judge, policy.Preference), cycleBudget/2) // about what these rules get of a cycle
	for _, move := range m.Moves {                               // or a drain would count on the same room
		from, _ := s.Snapshot.NodeIndex(move.From)
		if to, ok := s.Snapshot.NodeIndex(move.To); ok && claimed[fit.NodeID(to)] != nil && !going.Has(fit.NodeID(from)) {
			s.Place(standIn(move.Pod.Class), fit.NodeID(to))
		}
	}
	return claimed
}

// tryWith tries a move with one more node to choose from. The node stays open if the move is made.
func (m *mover) tryWith(r *policy.Rule, p policy.Placed, id fit.NodeID) bool {
	m.among.Add(id)
	m.judge.Targets.Add(id)
	if m.try(r, p) == nil {
		return true
	}
	m.among.Delete(id)
	m.judge.Targets.Delete(id)
	return false
}

// uphold drains the victims one after the other, and keeps those that would undo what the policy enforces.
func (s *shrinkage) uphold(victims []*candidate) []*candidate {
	if s.enforcer == nil {
		return victims
	}
	defer s.Undo(s.Mark())
	among := slices.Clone(s.open)
	for _, v := range victims {
		among.Delete(v.id)
	}
	return slices.DeleteFunc(slices.Clone(victims), func(v *candidate) bool {
		mark := s.Mark()
		why := s.undoes(v, among)
		if why != nil {
			s.Undo(mark)
			if v.keep(*why); v.state == NodeReady {
				among.Add(v.id)
			}
		}
		return why != nil
	})
}

// undoes says which rule a candidate's drain could break. A node that is not ready upholds nothing.
func (s *shrinkage) undoes(c *candidate, among fit.Set) *cluster.Finding {
	if c.state != NodeReady {
		s.Close(c.id)
		return nil
	}
	return s.breaks(s.enforcer, c.node, c.movable, among)
}

// breaks drains a node on the board, and says which rule that could break. A pod with no place is the rehearsal's
// business.
//
// A StatefulSet's pod has a successor only once it has ended, so the others' may overtake it. Both orders are tried, or
// the drain would be called off halfway, again and again.
func (b *board) breaks(j *policy.Judge, n *node, pods []*cluster.Pod, among fit.Set) *cluster.Finding {
	overtaken := slices.SortedStableFunc(slices.Values(pods), func(p, q *cluster.Pod) int {
		return trueFirst(p.Owner.Kind != "StatefulSet", q.Owner.Kind != "StatefulSet")
	})
	if !slices.Equal(overtaken, pods) {
		mark := b.Mark()
		why := b.breaksInOrder(j, n, overtaken, among)
		if b.Undo(mark); why != nil {
			return why
		}
	}
	return b.breaksInOrder(j, n, pods, among)
}

func (b *board) breaksInOrder(j *policy.Judge, n *node, pods []*cluster.Pod, among fit.Set) *cluster.Finding {
	b.Close(n.id)
	j.Targets = slices.Clone(among)
	j.Targets.Delete(n.id)
	j.Refresh()
	for _, p := range pods {
		l := j.Lift(policy.Placed{Pod: p, At: n.id})
		likely := b.Likely(l.Successor, j.Targets, 0)
		if len(likely) == 0 {
			return nil
		}
		for _, id := range likely {
			if r := l.Worsens(id, true); r != nil {
				return new(fixed(finding(ReasonWouldViolate, "%s could land on %s, against %s", p.Key, b.Node(id).Name, against(r, l, id)),
					"take %s out of the descheduling policy, or exclude the pod from it", r.Name))
			}
		}
		l.Land(likely[0])
	}
	return nil
}
