package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// growth is one run of Grow.
type growth struct {
	*board
	Growth

	doubted map[*cluster.Pod]bool
	// awaited holds the open nodes that will take a pending pod once new nodes have taken others.
	awaited map[fit.NodeID]*cluster.Pod
	// cutShort says that the search for what to buy ran out of its budget.
	cutShort bool
}

// Grow decides what to buy and what to give up on. Each pending pod takes the first of these that has room for it:
// an open node, a node closed for a removal that can still be called off, a node on its way, a new node.
func Grow(in Input) Growth { return grow(in).Growth }

func grow(in Input) *growth {
	c := takeCensus(in)
	g := &growth{board: &board{census: c}, doubted: map[*cluster.Pod]bool{}}
	g.Halted, g.Warnings = c.halted, c.warnings()
	m := c.market()
	bought := m.empty()
	if len(in.Snapshot.Pending) > 0 {
		g.board = c.board()
		c.before(c.Now.Add(doubtEvery))
		var pods []*cluster.Pod
		pods, g.Pods = g.demand()
		bought = g.provide(m, g.onReopened(g.onOpen(pods)))
	}
	g.order(m, bought)
	for _, grp := range c.groups {
		g.Rollbacks = append(g.Rollbacks, c.rollbacks(grp)...)
		v := c.groupVerdict(grp)
		if i := slices.IndexFunc(g.Purchases, func(p Purchase) bool { return p.Group == grp.ID }); i >= 0 && v.Reason == ReasonHealthy {
			v.Message += fmt.Sprintf(", %d to add", g.Purchases[i].To-g.Purchases[i].From)
		}
		g.Groups = append(g.Groups, v)
	}
	g.Pods = slices.DeleteFunc(g.Pods, func(v PodVerdict) bool { return v.Pod.Phase == unbornPhase })
	slices.SortFunc(g.Pods, func(a, b PodVerdict) int { return cmp.Compare(a.Pod.Key, b.Pod.Key) })
	g.GrowAgain = c.again
	return g
}

func (g *growth) say(p *cluster.Pod, outcome PodOutcome, group string, f cluster.Finding) {
	g.Pods = append(g.Pods, PodVerdict{Finding: f, Pod: p, Outcome: outcome, Group: group})
}

// onOpen places what the open nodes can take, and returns the rest in order.
func (g *growth) onOpen(pods []*cluster.Pod) []*cluster.Pod {
	// The daemon pods of a node that has just opened are still on their way to it.
	daemons := slices.DeleteFunc(slices.Clone(g.Snapshot.Pending), func(p *cluster.Pod) bool { return !p.Daemon || g.expendable(p.Class) })
	g.settle(daemons, g.open)

	var trusted []*cluster.Pod
	for _, p := range pods {
		if g.census.doubted(p) {
			g.doubted[p] = true
		} else {
			trusted = append(trusted, p)
		}
	}
	placed := g.settleOpen(trusted)
	for _, at := range placed {
		g.say(at.pod, Fits, "", finding(ReasonFitsExisting, "it fits on %s, and waits for the scheduler", g.Node(at.node).Name))
	}
	return without(pods, placed)
}

// settleOpen places pods on the open nodes. Nodes that have just opened for a burst were bought to hold it on paper,
// so they get that test too: what the scheduler really leaves over is about to be seen.
func (g *growth) settleOpen(pods []*cluster.Pod) []placement {
	mark := g.Mark()
	placed, left := g.settle(pods, g.open)
	if len(placed) < leastBurst || len(left) == 0 {
		return placed
	}
	g.Undo(mark)
	if tight, over := g.scatter(onPaper(pods), g.open, 0); len(over) < len(left) {
		return tight
	}
	g.Undo(mark)
	placed, _ = g.settle(pods, g.open)
	return placed
}

func without(pods []*cluster.Pod, placed []placement) []*cluster.Pod {
	gone := make(map[*cluster.Pod]bool, len(placed))
	for _, at := range placed {
		gone[at.pod] = true
	}
	return slices.DeleteFunc(slices.Clone(pods), func(p *cluster.Pod) bool { return gone[p] })
}

// onReopened calls off removals that have evicted nothing yet, where that spares a purchase.
func (g *growth) onReopened(pods []*cluster.Pod) []*cluster.Pod {
	for _, n := range g.nodes {
		if len(pods) == 0 || g.Memory.Removing[n.Name] != Closed || n.Unready != "" {
			continue
		}
		mark := g.Mark()
		g.reopen(n)
		var only fit.Set
		only.Add(n.id)
		placed, left := g.settle(pods, only)
		if len(placed) == 0 || g.doubted[placed[0].pod] {
			g.Undo(mark)
			continue
		}
		g.Reopen, pods = append(g.Reopen, n.Name), left
		g.open.Add(n.id)
		for _, at := range placed {
			g.say(at.pod, Fits, "", finding(ReasonFitsExisting, "it fits on %s, whose removal is called off for it", n.Name))
		}
	}
	return pods
}

// provide finds the pods room on nodes that are on their way or can be bought, and gives each its verdict.
func (g *growth) provide(m *market, pods []*cluster.Pod) *trial {
	if len(pods) == 0 {
		return m.empty()
	}
	pods, hopeless := g.setAside(m, g.ration(m, pods))
	s := newShopper(g.board, m, pods)
	t := s.shopLean()
	if other, better := s.choosyFirst(t); better != nil {
		s, t = other, better
	}
	g.cutShort = s.cutShort
	s.replay(t.counts, t.tight) // leaves the nodes on the board, for the verdicts to look at
	for _, at := range t.placed {
		switch a := t.arrivals[at.node]; {
		case g.open.Has(at.node):
			put(&g.awaited, at.node, at.pod)
			g.say(at.pod, Fits, "", finding(ReasonFitsExisting, "it fits on %s once new nodes have taken the pods ahead of it", g.Node(at.node).Name))
		case a.offer == nil:
			n := g.Node(at.node)
			g.say(at.pod, Fits, g.groupOf(at.node), finding(ReasonFitsArriving, "it fits on %s, which is about to open", n.Name))
		case a.bought:
			g.say(at.pod, ScaleUp, a.offer.ID, finding(ReasonNeedsNode, "no node has room for it, so %s grows", a.offer.ID))
		default:
			g.say(at.pod, Fits, a.offer.ID, finding(ReasonFitsArriving, "it fits on a node of %s that is on its way", a.offer.ID))
		}
	}
	g.explainStuck(m, t, g.onOverdue(m, slices.Concat(t.left, hopeless)))
	if g.withhold(s, t) {
		return m.empty()
	}
	return t
}

func (g *growth) groupOf(id fit.NodeID) string {
	if grp := g.nodes[id].from; grp != nil {
		return grp.ID
	}
	return ""
}

// ration holds back the pods that must not be bought for again just now, and returns the others.
func (g *growth) ration(m *market, pods []*cluster.Pod) []*cluster.Pod {
	tried := map[*cluster.Class]bool{}
	var waiting []*cluster.Pod
	pods = slices.DeleteFunc(pods, func(p *cluster.Pod) bool {
		if next := g.nextTry(p); g.doubted[p] && !next.IsZero() && (g.before(next) || tried[p.Class]) {
			g.say(p, Stuck, "", fixed(
				finding(ReasonSchedulerDisagrees, "the scheduler keeps refusing it on nodes that seem to fit, and the last node bought did not help; one more is tried at %s", clock(next)),
				"see the pod's FailedScheduling event; if the scheduler has its own profile, give it with --scheduler-config-file"))
			return true
		}
		tried[p.Class] = true
		// One other group is tried for machines that are overdue. If that is overdue too, the fault is not stock.
		if m.overdueFor(p) > 1 {
			waiting = append(waiting, p)
			return true
		}
		return false
	})
	if len(waiting) == 0 {
		return pods
	}
	mark := g.Mark()
	defer g.Undo(mark)
	pods = append(pods, g.onOverdue(m, waiting)...)
	return pods
}

// onOverdue lets pods that have no better hope wait for machines that are late.
func (g *growth) onOverdue(m *market, pods []*cluster.Pod) []*cluster.Pod {
	for _, o := range m.offers {
		if len(pods) == 0 || o.overdue == 0 {
			continue
		}
		var late fit.Set
		for range o.overdue {
			late.Add(g.Add(o.template))
		}
		var placed []placement
		placed, pods = g.settle(pods, late)
		for _, at := range placed {
			g.say(at.pod, Fits, o.ID, finding(ReasonOverdue, "it waits for a node of %s that is overdue", o.ID))
		}
	}
	return pods
}

// order turns the chosen nodes, and the groups that are below their minimum, into purchases.
func (g *growth) order(m *market, t *trial) {
	pods := map[*offer][]*cluster.Pod{}
	for _, at := range t.placed {
		if a := t.arrivals[at.node]; a.bought && at.pod.Phase != unbornPhase {
			pods[a.offer] = append(pods[a.offer], at.pod)
		}
	}
	cart := m.cart(t.counts)
	for _, o := range m.offers {
		forPods := cart.counts[o.index]
		for g.Options.Grow.EnforceMinSize && o.Target+cart.counts[o.index] < o.Min && cart.refusal(o) == nil {
			cart.add(o)
		}
		replacements := g.replacements(o.group)
		for cart.counts[o.index] < replacements && cart.refusal(o) == nil {
			cart.add(o)
		}
		n := cart.counts[o.index]
		if n == 0 {
			continue
		}
		p := Purchase{Group: o.ID, From: o.Target, To: o.Target + n, Price: o.price, Pods: pods[o]}
		if forPods == 0 {
			p.Finding = finding(ReasonBelowMinimum, "%s, to reach the minimum of %d", priced(n, o.price), o.Min)
			if replacements > 0 {
				p.Message += " without the " + count(replacements, "machine") + " that failed or never joined"
			}
		} else {
			p.Finding = finding(ReasonPendingPods, "%s, for %s%s", priced(n, o.price), count(len(p.Pods), "pending pod"), m.passedOver(o, p.Pods, cart.counts))
			if g.cutShort {
				p.Message += "; the best mix found within the work budget"
			}
		}
		g.Purchases = append(g.Purchases, p)
	}
}

// passedOver names the cheapest groups that could have taken the first pod and were not chosen.
func (m *market) passedOver(chosen *offer, pods []*cluster.Pod, counts []int) string {
	if len(pods) == 0 || coupled(pods[0].Class) { // then its topology chose, and not a price
		return ""
	}
	others := slices.DeleteFunc(slices.Clone(m.offers), func(o *offer) bool { return o == chosen || counts[o.index] > 0 || !o.takes(pods[0].Class) })
	slices.SortStableFunc(others, func(a, b *offer) int { return cmp.Compare(a.price.Hourly, b.price.Hourly) })
	var names []string
	for _, o := range others {
		switch {
		case o.closed != nil:
			names = append(names, fmt.Sprintf("%s (%s)", o.ID, o.closed.Reason))
		case o.Target >= o.Max:
			names = append(names, fmt.Sprintf("%s (%s)", o.ID, ReasonAtMaximum))
		case o.rank > chosen.rank && o.memory.Backoff != nil:
			names = append(names, o.ID+" (failed lately)")
		case o.rank > chosen.rank:
			names = append(names, fmt.Sprintf("%s at %s (by --expander)", o.ID, priceText(o.price)))
		default:
			names = append(names, fmt.Sprintf("%s at %s", o.ID, priceText(o.price)))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "; chosen over " + some(names, ", ")
}
