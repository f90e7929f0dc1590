package scaleup

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// Replace returns the scale-up of a node's own group that lets the node be removed, or says why there is none. The
// Demand holds its pods, which may also go to the given nodes.
func Replace(c *state.Cluster, n *state.Node, d plan.Demand, among fit.Set) (plan.ScaleUp, *cluster.Finding) {
	if why := c.WhyNoScaleUp(n.Group); why != nil {
		return plan.ScaleUp{}, &why.Finding
	}
	catalog := NewCatalog(c)
	own := catalog.optionOf(n.Group)
	for _, o := range catalog.Options {
		if o != own {
			o.Blocked = &plan.Rejection{Group: o.Group.ID}
		}
	}
	request := catalog.EmptyRequest()
	if why := request.Rejection(own); why != nil {
		return plan.ScaleUp{}, &why.Finding
	}
	sim := place.New(c)
	sim.Close(n.ID)
	sim.Ready = slices.Clone(among)
	sim.Ready.Delete(n.ID)
	sim.ReserveForDemand(sim.Ready)
	if left := sim.Requeue(n.ID, d.Pods, sim.Ready); len(left) > 0 {
		found := newSearch(sim, catalog, left).cheapest()
		request = catalog.newRequest(found.counts)
		if len(found.left) > 0 {
			if why := request.Rejection(own); why != nil {
				return plan.ScaleUp{}, &why.Finding
			}
			p := found.left[0]
			return plan.ScaleUp{}, new(cluster.Findingf(plan.ReasonDoesNotFit, "%s would not fit on one", p.Key).AboutPod(p))
		}
	}
	// Without a new node the group is at its minimum, or the pods fit only in some orders of eviction.
	if request.Added == 0 {
		request.Add(own)
	}
	return request.ScaleUps(plan.ForReplacement, func(o *Option, nodes int) cluster.Finding {
		return cluster.Findingf(d.Cause, "%s, to replace %s", plan.NodesAtPrice(nodes, o.Group.NodePrice), n.Name)
	})[0], nil
}
