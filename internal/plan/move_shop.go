package plan

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// shop finds nodes for the pods that must move and have nowhere to go: those on their way, and then new ones.
// Nothing is bought for a mere preference, nor while a removal makes the spread look worse than it is.
func (m *mover) shop() {
	needed := false
	for s, why := range m.refusals {
		needed = needed || why.roomless && s.rule.Aim <= policy.SoftSpread && !m.moved[s.pod]
	}
	if !needed || m.Memory.removing() || m.Snapshot.FleetFault != nil {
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
		if !why.roomless {
			return &why
		}
		if next := m.Memory.moves.owners[ownerKey(p.Owner)].NextPurchase; m.before(next) {
			why.Message += "; nodes were bought for its owner and no pod moved, so the next is not bought before " + clock(next)
			return &why
		}
		return m.buyFor(r, p, why, cart, groups)
	}
	m.mend(rulesUpTo(m.judge, policy.SoftSpread), cycleBudget)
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
		open := func(o *offer) bool { return cart.allows(o) && m.untrusted(o, cart) == nil }
		return cmp.Or(trueFirst(open(a), open(b)), trueFirst(cart.allows(a), cart.allows(b)),
			cmp.Compare(a.rank, b.rank), cmp.Compare(a.price.Hourly, b.price.Hourly))
	})
	for _, o := range offers {
		mark := m.Mark()
		id := m.Add(o.template)
		if refused := cmp.Or(cart.refusal(o), m.untrusted(o, cart)); refused != nil {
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

// untrusted holds back a group whose last nodes for moves took no pod. After the wait it may try one node.
func (m *mover) untrusted(o *offer, cart *cart) *Refusal {
	const unused = "the last node that was bought there for a move has taken no pod"
	switch t := o.memory.ForMoves; {
	case m.before(t.Until):
		return &Refusal{Finding: cluster.Finding{Message: unused + ", so the next is not bought before " + clock(t.Until)}}
	case t.Unused > 0 && (cart.counts[o.index] > 0 || o.counts.Arriving > 0):
		return &Refusal{Finding: cluster.Finding{Message: unused + ", so one is tried at a time"}}
	}
	return nil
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
