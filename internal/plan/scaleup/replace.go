package scaleup

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Replace returns the nodes to add so that a node can be removed, and says what that node waits for. The Demand holds
// its pods. Nothing is added while any other node is being added or removed, so nodes are replaced one at a time.
func Replace(c *state.Cluster, n *state.Node, d plan.Demand) (added []plan.ScaleUp, waits cluster.Finding) {
	arriving := func(g *state.Group) bool { return g.Counts.Arriving+g.Overdue > 0 }
	if c.Memory.RemovalUnderWay() || slices.ContainsFunc(c.Groups, arriving) {
		return nil, cluster.Findingf(plan.ReasonAwaitingNewNodes,
			"it goes once the nodes that are coming or going have done so")
	}
	catalog := NewCatalog(c)
	for _, o := range catalog.Options {
		if until := o.Group.Memory.ForFleet.Until; o.Blocked == nil && c.Before(until) {
			o.Blocked = o.Group.Reject(state.NotReadyForScaleUp, cluster.Findingf(plan.ReasonBackoff,
				"its last new node took no pod, so the next is not added before %s", text.Clock(until)))
		}
	}
	sim := place.New(c)
	sim.ReserveForDemand(sim.Ready)
	sim.Close(n.ID)
	sim.Ready.Delete(n.ID)
	request := catalog.EmptyRequest()
	if left := sim.Requeue(n.ID, d.Pods, sim.Ready); len(left) > 0 {
		found := newSearch(sim, catalog, left).cheapest()
		if len(found.left) > 0 {
			stuck := whyStuck(sim, catalog.newRequest(found.counts), found.left[0])
			return nil, noNewNode(found.left[0].Key+" needs a new node: ", stuck.Finding).AboutPod(found.left[0])
		}
		request = catalog.newRequest(found.counts)
	}
	// The node's own group gets a node if it would otherwise fall below its minimum. It also gets one if the search
	// added none: the pods then fit on the other nodes, but only in some orders of eviction.
	own := catalog.optionOf(n.Group)
	if own != nil && request.Counts[own.Index] == 0 && (request.Added == 0 || n.Group.Removable(0) <= 0) {
		if why := request.Rejection(own); why != nil {
			return nil, noNewNode("it needs a new node of "+n.Group.ID+", but ", why.Finding)
		}
		request.Add(own)
	}
	added = request.ScaleUps(plan.ForReplacement, func(o *Option, nodes int) cluster.Finding {
		return cluster.Findingf(d.Cause, "%s, to replace %s", plan.NodesAtPrice(nodes, o.Group.NodePrice), n.Name)
	})
	nodes := text.Count(request.Added, "new node")
	return added, cluster.Findingf(plan.ReasonAwaitingNewNodes, "it goes once %s can take its pods", nodes)
}

// noNewNode turns the reason why no group can grow into what the node waits for. It keeps the fix.
func noNewNode(lead string, why cluster.Finding) cluster.Finding {
	why.Reason = plan.ReasonAwaitingNewNodes
	why.Message = lead + why.Message
	return why
}
