package report

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
)

// Cost is what the nodes cost in an hour, now and once the Plan is carried out.
type Cost struct {
	Now, Planned float64
	Estimated    bool
}

// CostOf adds up the prices of the nodes and of the scale-ups.
func CostOf(p *plan.Plan) Cost {
	var total Cost
	for i := range p.Nodes {
		n := &p.Nodes[i]
		total.Now += n.Price.Hourly
		total.Estimated = total.Estimated || n.Price.Estimated
		if !n.Remove {
			total.Planned += n.Price.Hourly
		}
	}
	for _, up := range p.ScaleUps {
		total.Planned += float64(up.To-up.From) * up.Price.Hourly
		total.Estimated = total.Estimated || up.Price.Estimated
	}
	total.Now, total.Planned = Round(total.Now), Round(total.Planned)
	return total
}

// ClusterCounts counts all nodes by their state, those in no group included, and the groups' machines that have none.
func ClusterCounts(p *plan.Plan) plan.Counts {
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

// Blocked reports whether a node stays for a reason other than being of use, being early or being left for a later
// plan. A node in no group counts only if something can be done about that.
func Blocked(n *plan.NodeVerdict) bool {
	busy := slices.ContainsFunc(n.Also, func(f cluster.Finding) bool { return f.Reason == plan.ReasonBusy })
	full := n.Utilization > plan.WellUsed && n.State == plan.NodeReady && n.Replace == nil && plan.InUse(n.Node)
	return !n.Remove && !busy && !full && (n.Group != "" || n.Fix != "") && !slices.Contains(unremarkable, n.Reason)
}

var unremarkable = []cluster.Reason{
	plan.ReasonReplacementQueued, plan.ReasonInterrupted,
	plan.ReasonBusy, plan.ReasonDestination, plan.ReasonWantedByPending, plan.ReasonStarting, plan.ReasonLeaving,
	plan.ReasonNotUnneededLongEnough, plan.ReasonCoolingDown, plan.ReasonPaidFor, cluster.ReasonControlPlane,
	plan.ReasonAwaitingNewNodes, plan.ReasonNoCheaperFleet, plan.ReasonBelowMinimumSaving, plan.ReasonDeferred,
	plan.ReasonReserved, plan.ReasonSpareRoom,
}

// ReplacedFor is the cause for which a node is to be replaced, or is empty.
func ReplacedFor(n *plan.NodeVerdict) cluster.Reason {
	if n.Replace == nil {
		return ""
	}
	return n.Replace.Reason
}

// Deferred reports whether a node is left for a later plan. Nothing is known to keep it, so there is nothing to fix.
func Deferred(n *plan.NodeVerdict) bool { return n.Reason == plan.ReasonDeferred }

// DueDisruptions are the unneeded nodes that nothing holds back, the most worthwhile first.
func DueDisruptions(p *plan.Plan) []plan.Disruption {
	return slices.DeleteFunc(slices.Clone(p.Disruptions), func(r plan.Disruption) bool { return !r.Due })
}

// NodeList is nodes that have something in common.
type NodeList []*plan.NodeVerdict

// Cost adds up the prices of the nodes, and reports whether any is an estimate.
func (nodes NodeList) Cost() (hourly float64, estimated bool) {
	for _, n := range nodes {
		hourly += n.Price.Hourly
		estimated = estimated || n.Price.Estimated
	}
	return Round(hourly), estimated
}

// Split divides the nodes by a key, the costliest part first.
func (nodes NodeList) Split(key func(*plan.NodeVerdict) string) []NodeList {
	parts := list.GroupBy(nodes, key)
	slices.SortStableFunc(parts, func(a, b NodeList) int {
		costA, _ := a.Cost()
		costB, _ := b.Cost()
		return cmp.Or(cmp.Compare(costB, costA), len(b)-len(a))
	})
	return parts
}

// NodeReason is the key that splits a NodeList by verdict.
func NodeReason(n *plan.NodeVerdict) string { return string(n.Reason) }
