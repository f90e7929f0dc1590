package deschedule

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// addNodes finds nodes for the pods that must move and have nowhere to go: those on their way, and then new ones.
// Nothing is bought for a mere preference, nor while a removal makes the spread look worse than it is.
func (m *cycle) addNodes() {
	needed := false
	for s, why := range m.rejections {
		needed = needed || why.roomless && s.rule.Aim <= policy.SoftSpread && !m.moved[s.pod]
	}
	if !needed || m.state.Memory.RemovalUnderWay() || m.state.Snapshot.FleetFault != nil {
		return
	}
	market, groups := scaleup.NewCatalog(m.state), map[string]string{}
	m.among = fit.Union(m.among, m.sim.Starting)
	for _, o := range market.Options {
		for range o.Group.OnTime {
			id := m.sim.Add(o.Group.NewNode)
			m.among.Add(id)
			groups[m.sim.Node(id).Name] = o.Group.ID
		}
	}
	m.judge.Targets = fit.Union(m.judge.Targets, m.among)
	cart, before := market.EmptyRequest(), len(m.Moves)
	m.otherwise = func(r *policy.Rule, p policy.Placed, why rejection) *rejection {
		if !why.roomless {
			return &why
		}
		if next := m.state.Memory.Moves.Owners[state.OwnerKey(p.Pod.Owner)].NextScaleUp; m.state.Before(next) {
			why.Message += "; nodes were bought for its owner and no pod moved, so the next is not bought before " + text.Clock(next)
			return &why
		}
		return m.addNodeFor(r, p, why, market, cart, groups)
	}
	m.fix(rulesUpTo(m.judge, policy.SoftSpread), cycleWork)
	served := map[string][]*cluster.Pod{}
	for i := before; i < len(m.Moves); i++ {
		move := &m.Moves[i]
		move.Waits, move.To = true, cmp.Or(groups[move.To], move.To)
		served[move.To] = append(served[move.To], move.Pod)
	}
	m.scaleUps = cart.ScaleUps(plan.ForMove, func(o *scaleup.Option, nodes int) cluster.Finding {
		return cluster.Findingf(plan.ReasonRoomForMove, "%s at %s an hour each, for %s that the descheduling policy must move",
			text.Count(nodes, "node"), plan.PriceText(o.Group.NodePrice), text.Count(max(1, len(served[o.Group.ID])), "pod"))
	})
	for i := range m.scaleUps {
		m.scaleUps[i].Pods = served[m.scaleUps[i].Group]
	}
}

// addNodeFor makes a move with the help of the best new node that allows it.
func (m *cycle) addNodeFor(r *policy.Rule, p policy.Placed, why rejection, catalog *scaleup.Catalog, cart *scaleup.Request, groups map[string]string) *rejection {
	catalog.Rank(m.sim, p.Pod)
	offers := slices.DeleteFunc(slices.Clone(catalog.Options), func(o *scaleup.Option) bool { return o.Group.Atomic || !o.MayFit(p.Pod.Class) })
	slices.SortStableFunc(offers, func(a, b *scaleup.Option) int {
		open := func(o *scaleup.Option) bool { return cart.Allows(o) && m.heldBack(o, cart) == nil }
		return cmp.Or(plan.TrueFirst(open(a), open(b)), plan.TrueFirst(cart.Allows(a), cart.Allows(b)),
			cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Group.NodePrice.Hourly, b.Group.NodePrice.Hourly))
	})
	for _, o := range offers {
		mark := m.sim.Mark()
		id := m.sim.Add(o.Group.NewNode)
		if refused := cmp.Or(cart.Rejection(o), m.heldBack(o, cart)); refused != nil {
			l := m.judge.Lift(p)
			helps := l.Lessens(r, id) && m.sim.Fits(l.Replacement, id)
			m.sim.Undo(mark)
			if helps {
				why.Message = why.Message + "; a new node of " + o.Group.ID + " would do, but " + refused.Message
				why.Fix, why.Command = refused.Fix, refused.Command
				break
			}
			continue
		}
		if m.tryWith(r, p, id) {
			groups[m.sim.Node(id).Name] = o.Group.ID
			cart.Add(o)
			return nil
		}
		m.sim.Undo(mark)
	}
	return &why
}

// heldBack holds back a group whose last nodes for moves took no pod. After the wait it may try one node.
func (m *cycle) heldBack(o *scaleup.Option, cart *scaleup.Request) *plan.Rejection {
	const unused = "the last node that was bought there for a move has taken no pod"
	switch t := o.Group.Memory.ForMoves; {
	case m.state.Before(t.Until):
		return &plan.Rejection{Finding: cluster.Finding{Message: unused + ", so the next is not bought before " + text.Clock(t.Until)}}
	case t.Unused > 0 && (cart.Counts[o.Index] > 0 || o.Group.Counts.Arriving > 0):
		return &plan.Rejection{Finding: cluster.Finding{Message: unused + ", so one is tried at a time"}}
	}
	return nil
}
