package report

import (
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// bill is what the nodes cost in an hour, now and once the Plan is carried out.
type bill struct {
	now, planned float64
	estimated    bool
}

func billOf(p *plan.Plan) bill {
	var b bill
	for i := range p.Nodes {
		n := &p.Nodes[i]
		b.now += n.Price.Hourly
		b.estimated = b.estimated || n.Price.Estimated
		if !n.Remove {
			b.planned += n.Price.Hourly
		}
	}
	for _, buy := range p.ScaleUps {
		b.planned += float64(buy.To-buy.From) * buy.Price.Hourly
		b.estimated = b.estimated || buy.Price.Estimated
	}
	b.now, b.planned = round(b.now), round(b.planned)
	return b
}

// clusterCounts sorts all nodes, those in no group included, and the groups' machines that have none.
func clusterCounts(p *plan.Plan) plan.Counts {
	states := map[plan.NodeState]int{}
	for i := range p.Nodes {
		states[p.Nodes[i].State]++
	}
	c := plan.Counts{
		Ready: states[plan.NodeReady], Starting: states[plan.NodeStarting], Unready: states[plan.NodeUnready],
		Suspended: states[plan.NodeSuspended], Leaving: states[plan.NodeLeaving],
	}
	for _, g := range p.Groups {
		c.Unregistered += g.Counts.Unregistered
		c.LongUnregistered += g.Counts.LongUnregistered
		c.Failed += g.Counts.Failed
		c.Arriving += g.Counts.Arriving
	}
	return c
}

// sentence is a Finding on one line.
func sentence(f cluster.Finding) string {
	if f.Fix == "" {
		return f.Message
	}
	return f.Message + "; fix: " + f.Fix
}

// cut shortens text to at most limit bytes, between characters.
func cut(s string, limit int) string {
	const mark = "..."
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-len(mark)], "") + mark
}

// blocked reports whether a node stays for a reason other than being of use or being early. A node in no group
// counts only if something can be done about that.
func blocked(n *plan.NodeVerdict) bool {
	busy := slices.ContainsFunc(n.Also, func(f cluster.Finding) bool { return f.Reason == plan.ReasonBusy })
	return !n.Remove && !busy && (n.Group != "" || n.Fix != "") && !slices.Contains(unremarkable, n.Reason)
}

var unremarkable = []cluster.Reason{
	plan.ReasonBusy, plan.ReasonDestination, plan.ReasonWantedByPending, plan.ReasonStarting, plan.ReasonLeaving,
	plan.ReasonNotUnneededLongEnough, plan.ReasonCoolingDown, plan.ReasonPaidFor, cluster.ReasonControlPlane,
	plan.ReasonAwaitingNewNodes, plan.ReasonNoCheaperFleet, plan.ReasonBelowMinimumSaving,
}

// removals are the unneeded nodes that nothing holds back, the most worthwhile first.
func removals(p *plan.Plan) []plan.Disruption {
	return slices.DeleteFunc(slices.Clone(p.Disruptions), func(r plan.Disruption) bool { return !r.Due })
}
