package plan

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// This file is where a policy and scaling meet: nodes are kept, removed and bought for its sake.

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
			return r.Gravity(policy.Placed{Pod: p, At: n.id}) == 0 || !r.Covers(p.Class) || r.Protection(p) != nil
		})
	})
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
	m, claimed := s.newMover(), map[fit.NodeID]*cluster.Finding{}
	m.without(going)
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
	m.mend(rulesUpTo(m.judge, policy.Preference))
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

// undoes drains a node on the board, and says which rule that could break. A pod with no place is the rehearsal's
// business. A node that is not ready upholds nothing.
func (s *shrinkage) undoes(c *candidate, among fit.Set) *cluster.Finding {
	s.Close(c.id)
	s.enforcer.Targets = slices.Clone(among)
	s.enforcer.Targets.Delete(c.id)
	s.enforcer.Refresh()
	for _, p := range c.movable {
		l := s.enforcer.Lift(policy.Placed{Pod: p, At: c.id})
		likely := s.Likely(l.Successor, s.enforcer.Targets, 0)
		if len(likely) == 0 || c.state != NodeReady {
			return nil
		}
		for _, id := range likely {
			if r := l.Worsens(id, true); r != nil {
				return new(fixed(finding(ReasonWouldViolate, "%s could land on %s, against %s", p.Key, s.Node(id).Name, against(r, l, id)),
					"take %s out of the descheduling policy, or exclude the pod from it", r.Name))
			}
		}
		l.Land(likely[0])
	}
	return nil
}

// shop finds nodes for the pods that must move and have nowhere to go: those on their way, and then new ones.
// Nothing is bought for a mere preference, nor while a removal makes the spread look worse than it is.
func (m *mover) shop() {
	needed := false
	for s, why := range m.refusals {
		needed = needed || why.roomless && s.rule.Aim <= policy.SoftSpread && !m.moved[s.pod]
	}
	if !needed || len(m.Memory.Removing) > 0 || m.Snapshot.FleetFault != nil {
		return
	}
	market, groups := m.market(), map[string]string{}
	m.among = union(m.among, m.starting)
	for _, o := range market.offers {
		for range o.onTime {
			id := m.Add(o.template)
			m.among.Add(id)
			groups[m.Node(id).Name] = o.ID
		}
	}
	m.judge.Targets = union(m.judge.Targets, m.among)
	cart, before := market.cart(make([]int, len(market.offers))), len(m.Moves)
	m.otherwise = func(r *policy.Rule, p policy.Placed, why refusal) *refusal {
		if !why.roomless || m.Now.Before(m.Memory.moves.owners[ownerKey(p.Owner)].NextPurchase) {
			return &why
		}
		return m.buyFor(r, p, why, cart, groups)
	}
	m.mend(rulesUpTo(m.judge, policy.SoftSpread))
	served := map[string][]*cluster.Pod{}
	for i := before; i < len(m.Moves); i++ {
		move := &m.Moves[i]
		move.Waits, move.To = true, cmp.Or(groups[move.To], move.To)
		served[move.To] = append(served[move.To], move.Pod)
	}
	for _, o := range market.offers {
		if n := cart.counts[o.index]; n > 0 {
			m.Wanted = append(m.Wanted, Purchase{
				Finding: finding(ReasonRoomForMove, "%s at %s an hour each, for %s that the descheduling policy must move",
					count(n, "node"), priceText(o.price), count(max(1, len(served[o.ID])), "pod")),
				Group: o.ID, From: o.Target, To: o.Target + n, Price: o.price, Pods: served[o.ID],
			})
		}
	}
}

// buyFor makes a move with the help of the best new node that allows it.
func (m *mover) buyFor(r *policy.Rule, p policy.Placed, why refusal, cart *cart, groups map[string]string) *refusal {
	(&shopper{board: m.board, market: cart.market}).rank([]*cluster.Pod{p.Pod})
	offers := slices.DeleteFunc(slices.Clone(cart.offers), func(o *offer) bool { return o.Atomic || !o.takes(p.Class) })
	slices.SortStableFunc(offers, func(a, b *offer) int {
		return cmp.Or(trueFirst(cart.allows(a), cart.allows(b)), cmp.Compare(a.rank, b.rank), cmp.Compare(a.price.Hourly, b.price.Hourly))
	})
	for _, o := range offers {
		mark := m.Mark()
		id := m.Add(o.template)
		if refused := cart.refusal(o); refused != nil {
			l := m.judge.Lift(p)
			helps := l.Lessens(r, id) && m.Fits(l.Successor, id)
			if m.Undo(mark); helps {
				why.Message, why.Fix = why.Message+"; a new node of "+o.ID+" would do, but "+refused.Message, refused.Fix
				break
			}
			continue
		}
		if m.tryWith(r, p, id) {
			groups[m.Node(id).Name] = o.ID
			cart.add(o)
			return nil
		}
		m.Undo(mark)
	}
	return &why
}

// withWanted adds the nodes that moves need to the purchases, where both fit within the limits.
func withWanted(in Input, purchases, wanted []Purchase) []Purchase {
	if len(wanted) == 0 {
		return purchases
	}
	m := takeCensus(in).market()
	counts := make([]int, len(m.offers))
	offerOf := func(p Purchase) *offer {
		return m.offers[slices.IndexFunc(m.offers, func(o *offer) bool { return o.ID == p.Group })]
	}
	for _, p := range purchases {
		counts[offerOf(p).index] = p.To - p.From
	}
	cart := m.cart(counts)
	for _, w := range wanted {
		o := offerOf(w)
		for n := w.To - w.From; n > 0 && cart.allows(o); n-- {
			cart.add(o)
		}
		if i := slices.IndexFunc(purchases, func(p Purchase) bool { return p.Group == w.Group }); i >= 0 {
			purchases[i].To = o.Target + cart.counts[o.index]
			purchases[i].Message += "; and " + w.Message
		} else if w.To = o.Target + cart.counts[o.index]; w.To > w.From {
			purchases = append(purchases, w)
		}
	}
	slices.SortFunc(purchases, func(a, b Purchase) int { return cmp.Compare(a.Group, b.Group) })
	return purchases
}
