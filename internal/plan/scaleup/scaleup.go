// Package scaleup finds the cheapest new nodes that meet a demand. Start with [Plan].
package scaleup

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// decision is one run of Grow.
type decision struct {
	plan.ScaleUpPlan

	state    *state.Cluster
	sim      *place.Simulation // nil without demand
	disputed map[*cluster.Pod]bool
	// cutShort says that the search for what to buy ran out of its budget.
	cutShort bool
}

// Plan decides which nodes to add, and which machines to give up on. Each pod of the demand takes the first of these
// that has room for it: a ready node, a node whose scale-down can still be cancelled, a node on its way, a new node.
func Plan(c *state.Cluster) plan.ScaleUpPlan {
	g := &decision{state: c, disputed: map[*cluster.Pod]bool{}}
	g.Promised = map[string]*cluster.Pod{}
	g.Halted, g.Warnings = c.Halted, warnings(c)
	m := NewCatalog(c)
	bought := m.emptyTrial()
	if slices.ContainsFunc(c.Demands, func(d plan.Demand) bool { return len(d.Pods) > 0 }) {
		g.sim = place.New(c)
		c.Before(c.Now.Add(state.DisagreementInterval))
		var pods []*cluster.Pod
		pods, g.Pods = demand(g.sim)
		bought = g.provide(m, g.onTaintedNodes(g.onReadyNodes(pods)))
	}
	g.writeScaleUps(m, bought)
	for _, grp := range c.Groups {
		g.Rollbacks = append(g.Rollbacks, c.Rollbacks(grp)...)
		v := c.GroupVerdict(grp)
		if i := slices.IndexFunc(g.ScaleUps, func(p plan.ScaleUp) bool { return p.Group == grp.ID }); i >= 0 && v.Reason == plan.ReasonHealthy {
			v.Message += fmt.Sprintf(", %d to add", g.ScaleUps[i].To-g.ScaleUps[i].From)
		}
		g.Groups = append(g.Groups, v)
	}
	g.Pods = slices.DeleteFunc(g.Pods, func(v plan.PodVerdict) bool { return plan.IsPlaceholder(v.Pod) })
	slices.SortFunc(g.Pods, func(a, b plan.PodVerdict) int { return cmp.Compare(a.Pod.Key, b.Pod.Key) })
	g.NextScaleUp = c.Wake
	return g.ScaleUpPlan
}

func (g *decision) verdict(p *cluster.Pod, outcome plan.PodOutcome, group string, f cluster.Finding) {
	g.Pods = append(g.Pods, plan.PodVerdict{Finding: f, Pod: p, Outcome: outcome, Group: group})
}

// onReadyNodes places what the open nodes can take, and returns the rest in order.
func (g *decision) onReadyNodes(pods []*cluster.Pod) []*cluster.Pod {
	// The daemon pods of a node that has just opened are still on their way to it.
	daemons := slices.DeleteFunc(slices.Clone(g.state.Snapshot.Pending), func(p *cluster.Pod) bool { return !p.Daemon || g.state.Expendable(p.Class) })
	g.sim.ScheduleFirstFit(daemons, g.sim.Ready)

	var trusted []*cluster.Pod
	for _, p := range pods {
		if g.state.SchedulerDisagrees(p) {
			g.disputed[p] = true
		} else {
			trusted = append(trusted, p)
		}
	}
	placed := g.scheduleOnReadyNodes(trusted)
	for _, at := range placed {
		g.verdict(at.Pod, plan.Fits, "", cluster.Findingf(plan.ReasonFitsExisting, "it fits on %s, and waits for the scheduler", g.sim.Node(at.Node).Name))
	}
	return place.Without(pods, placed)
}

// scheduleOnReadyNodes places pods on the open nodes. Nodes that have just opened for a burst were bought to hold it on paper,
// so they get that test too: what the scheduler really leaves over is about to be seen.
func (g *decision) scheduleOnReadyNodes(pods []*cluster.Pod) []place.Placement {
	mark := g.sim.Mark()
	placed, left := g.sim.ScheduleFirstFit(pods, g.sim.Ready)
	if len(placed) < leastBurst || len(left) == 0 {
		return placed
	}
	g.sim.Undo(mark)
	if tight, over := g.sim.ScheduleByScore(binPackingOrder(pods), g.sim.Ready, 0); len(over) < len(left) {
		return tight
	}
	g.sim.Undo(mark)
	placed, _ = g.sim.ScheduleFirstFit(pods, g.sim.Ready)
	return placed
}

// onTaintedNodes calls off removals that have evicted nothing yet, where that spares a purchase.
func (g *decision) onTaintedNodes(pods []*cluster.Pod) []*cluster.Pod {
	for _, n := range g.state.Nodes {
		if len(pods) == 0 || !g.state.Memory.Removals[n.Name].CanTakePods() || n.Unready != "" {
			continue
		}
		mark := g.sim.Mark()
		g.sim.Untaint(n)
		var only fit.Set
		only.Add(n.ID)
		placed, left := g.sim.ScheduleFirstFit(pods, only)
		if len(placed) == 0 || g.disputed[placed[0].Pod] {
			g.sim.Undo(mark)
			continue
		}
		g.Cancel = append(g.Cancel, n.Name)
		pods = left
		g.sim.Ready.Add(n.ID)
		for _, at := range placed {
			g.verdict(at.Pod, plan.Fits, "", cluster.Findingf(plan.ReasonFitsExisting, "it fits on %s, whose removal is called off for it", n.Name))
		}
	}
	return pods
}

// provide finds the pods room on nodes that are on their way or can be bought, and gives each its verdict.
func (g *decision) provide(m *Catalog, pods []*cluster.Pod) *trial {
	if len(pods) == 0 {
		return m.emptyTrial()
	}
	pods, hopeless := g.setAside(m, g.holdBack(m, pods))
	s := newSearch(g.sim, m, pods)
	t := s.cheapestForBurst()
	if other, better := s.constrainedFirst(t); better != nil {
		s, t = other, better
	}
	g.cutShort = s.cutShort
	s.simulate(t.counts, t.tight) // leaves the nodes on the board, for the verdicts to look at
	for _, at := range t.placed {
		switch a := t.arrivals[at.Node]; {
		case g.sim.Ready.Has(at.Node):
			g.Promised[g.sim.Node(at.Node).Name] = at.Pod
			g.verdict(at.Pod, plan.Fits, "", cluster.Findingf(plan.ReasonFitsExisting, "it fits on %s once new nodes have taken the pods ahead of it", g.sim.Node(at.Node).Name))
		case a.option == nil:
			n := g.sim.Node(at.Node)
			g.verdict(at.Pod, plan.Fits, g.groupOf(at.Node), cluster.Findingf(plan.ReasonFitsArriving, "it fits on %s, which is about to open", n.Name))
		case a.added:
			g.verdict(at.Pod, plan.NeedsNode, a.option.Group.ID, cluster.Findingf(plan.ReasonNeedsNode, "no node has room for it, so %s grows", a.option.Group.ID))
		default:
			g.verdict(at.Pod, plan.Fits, a.option.Group.ID, cluster.Findingf(plan.ReasonFitsArriving, "it fits on a node of %s that is on its way", a.option.Group.ID))
		}
	}
	g.explainStuck(m, t, g.onOverdue(m, slices.Concat(t.left, hopeless)))
	if g.waitForExpander(s, t) {
		return m.emptyTrial()
	}
	return t
}

func (g *decision) groupOf(id fit.NodeID) string {
	if grp := g.state.Nodes[id].From; grp != nil {
		return grp.ID
	}
	return ""
}

// holdBack holds back the pods that must not be bought for again just now, and returns the others.
func (g *decision) holdBack(m *Catalog, pods []*cluster.Pod) []*cluster.Pod {
	tried := map[*cluster.Class]bool{}
	var waiting []*cluster.Pod
	pods = slices.DeleteFunc(pods, func(p *cluster.Pod) bool {
		if next := g.state.NextScaleUpFor(p); g.disputed[p] && !next.IsZero() && (g.state.Before(next) || tried[p.Class]) {
			g.verdict(p, plan.Stuck, "", cluster.Findingf(plan.ReasonSchedulerDisagrees, "the scheduler keeps refusing it on nodes that seem to fit, and the last node bought did not help; one more is tried at %s", text.Clock(next)).
				WithFix("see the pod's FailedScheduling event; if the scheduler has its own profile, give it with --scheduler-config-file"))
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
	mark := g.sim.Mark()
	defer g.sim.Undo(mark)
	pods = append(pods, g.onOverdue(m, waiting)...)
	return pods
}

// onOverdue lets pods that have no better hope wait for machines that are late.
func (g *decision) onOverdue(m *Catalog, pods []*cluster.Pod) []*cluster.Pod {
	for _, o := range m.Options {
		if len(pods) == 0 || o.Group.Overdue == 0 {
			continue
		}
		var late fit.Set
		for range o.Group.Overdue {
			late.Add(g.sim.Add(o.Group.NewNode))
		}
		var placed []place.Placement
		placed, pods = g.sim.ScheduleFirstFit(pods, late)
		for _, at := range placed {
			g.verdict(at.Pod, plan.Fits, o.Group.ID, cluster.Findingf(plan.ReasonOverdue, "it waits for a node of %s that is overdue", o.Group.ID))
		}
	}
	return pods
}

// writeScaleUps turns the chosen nodes, and the groups that are below their minimum, into purchases.
func (g *decision) writeScaleUps(m *Catalog, t *trial) {
	pods := map[*Option][]*cluster.Pod{}
	for _, at := range t.placed {
		if a := t.arrivals[at.Node]; a.added && !plan.IsPlaceholder(at.Pod) {
			pods[a.option] = append(pods[a.option], at.Pod)
		}
	}
	cart := m.NewRequest(t.counts)
	for _, o := range m.Options {
		forPods := cart.Counts[o.Index]
		for g.state.Options.ScaleUp.EnforceMinSize && o.Group.Target+cart.Counts[o.Index] < o.Group.Min && cart.Rejection(o) == nil {
			cart.Add(o)
		}
		replacements := g.state.Replacements(o.Group)
		for cart.Counts[o.Index] < replacements && cart.Rejection(o) == nil {
			cart.Add(o)
		}
		n := cart.Counts[o.Index]
		if n == 0 {
			continue
		}
		p := plan.ScaleUp{Group: o.Group.ID, From: o.Group.Target, To: o.Group.Target + n, Price: o.Group.NodePrice, Pods: pods[o]}
		if forPods == 0 {
			p.Finding = cluster.Findingf(plan.ReasonBelowMinimum, "%s, to reach the minimum of %d", plan.NodesAtPrice(n, o.Group.NodePrice), o.Group.Min)
			if replacements > 0 {
				p.Message += " without the " + text.Count(replacements, "machine") + " that failed or never joined"
			}
		} else {
			p.Finding = cluster.Findingf(plan.ReasonPendingPods, "%s, for %s%s", plan.NodesAtPrice(n, o.Group.NodePrice), text.Count(len(p.Pods), "pending pod"), m.passedOver(o, p.Pods, cart.Counts))
			if g.cutShort {
				p.Message += "; the best mix found within the work budget"
			}
		}
		g.ScaleUps = append(g.ScaleUps, p)
	}
}

// passedOver names the cheapest groups that could have taken the first pod and were not chosen.
func (m *Catalog) passedOver(chosen *Option, pods []*cluster.Pod, counts []int) string {
	if len(pods) == 0 || plan.DependsOnOthers(pods[0].Class) { // then its topology chose, and not a price
		return ""
	}
	others := slices.DeleteFunc(slices.Clone(m.Options), func(o *Option) bool { return o == chosen || counts[o.Index] > 0 || !o.MayFit(pods[0].Class) })
	slices.SortStableFunc(others, func(a, b *Option) int { return cmp.Compare(a.Group.NodePrice.Hourly, b.Group.NodePrice.Hourly) })
	var names []string
	for _, o := range others {
		switch {
		case o.Blocked != nil:
			names = append(names, fmt.Sprintf("%s (%s)", o.Group.ID, o.Blocked.Reason))
		case o.Group.Target >= o.Group.Max:
			names = append(names, fmt.Sprintf("%s (%s)", o.Group.ID, plan.ReasonAtMaximum))
		case o.Rank > chosen.Rank && o.Group.Memory.Backoff != nil:
			names = append(names, o.Group.ID+" (failed lately)")
		case o.Rank > chosen.Rank:
			names = append(names, fmt.Sprintf("%s at %s (by --expander)", o.Group.ID, plan.PriceText(o.Group.NodePrice)))
		default:
			names = append(names, fmt.Sprintf("%s at %s", o.Group.ID, plan.PriceText(o.Group.NodePrice)))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "; chosen over " + text.Some(names, ", ")
}
