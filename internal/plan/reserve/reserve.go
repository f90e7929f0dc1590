// Package reserve adds the last few nodes of a steered burst, so that they come after the others. Start with [Add].
//
// A pod that is spread over zones can be bound only while every zone has room. But nodes come one by one, and other pods
// fill each at once. So the spread pods are the last to wait, and some zone is then full, however many nodes were added.
// A node in each zone that comes a little later finds the other pods gone.
//
// Say that a fifth of a burst of 500 cores is spread over three zones. Its reserve is 0.2 × 0.8 × 0.2 of it, or 16 cores:
// one node of 4 cores in each zone. With no type under 16 cores, it gets none.
package reserve

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

const (
	// The reserve follows the burst's last scale-up after leastDelay, or a part of the longest known boot if that is more.
	leastDelay  = 5 * time.Second
	partsOfBoot = 4
	// crowdedOut is the share of the spread pods that are expected to be left over, if all the others may take their room.
	crowdedOut = 0.2
)

// Add gives a plan the scale-ups of its burst's reserve, if that is due. A burst has one reserve, and none once its
// nodes begin to come, or if the gRPC expander would have to be asked.
func Add(c *state.Cluster, p *plan.ScaleUpPlan) {
	if !p.Steer || !c.Memory.ReserveOwed || len(p.ScaleUps) > 0 || slices.Contains(c.Options.ScaleUp.Expanders, plan.GRPC) {
		return
	}
	delay := leastDelay
	for _, g := range c.Groups {
		if g.Memory.LastArrival.After(c.Memory.Actions.Add) {
			return
		}
		if g.Counts.Arriving > 0 {
			delay = max(delay, g.BootTime()/partsOfBoot)
		}
	}
	if c.Before(c.Memory.Actions.Add.Add(delay)) {
		p.NextScaleUp = c.Wake
		return
	}
	var waiting []*cluster.Pod
	for _, v := range p.Pods {
		if v.Reason == plan.ReasonFitsArriving {
			waiting = append(waiting, v.Pod)
		}
	}
	p.ScaleUps = nodesFor(c, waiting).ScaleUps(plan.ForDemand, func(o *scaleup.Option, nodes int) cluster.Finding {
		return cluster.Findingf(plan.ReasonZoneReserve,
			"%s, to come after the burst's other nodes and take the pods that wait for room in every zone",
			plan.NodesAtPrice(nodes, o.Group.NodePrice))
	})
}

// nodesFor gives each zone an equal part of the reserve, in its cheapest type that any of the spread pods could have.
// The part bounds both their size and their price. A group that has delivered nothing since it failed gets none.
func nodesFor(c *state.Cluster, waiting []*cluster.Pod) *scaleup.Request {
	catalog := scaleup.NewCatalog(c)
	request := catalog.EmptyRequest()
	spread := slices.DeleteFunc(slices.Clone(waiting), func(p *cluster.Pod) bool { return plan.SpreadKey(p.Class) == "" })
	if len(spread) == 0 {
		return request
	}
	catalog.Rank(place.New(c), spread...)
	sets := scaleup.PodSetsOf(spread)
	zones, _ := catalog.Domains(sets)
	size, price := plan.CostOfPods(waiting), 0.0 // of the burst
	for _, g := range c.Groups {
		price += float64(g.Counts.Arriving) * g.NodePrice.Hourly
	}
	share := plan.CostOfPods(spread) / size
	part := crowdedOut * share * (1 - share) / float64(max(1, len(zones)))
	for _, options := range zones {
		options = slices.DeleteFunc(options, func(o *scaleup.Option) bool {
			return o.Group.Short() || slices.ContainsFunc(sets, func(set *scaleup.PodSet) bool { return !set.FitsOption(o) })
		})
		if len(options) == 0 {
			continue
		}
		o := slices.MinFunc(options, func(a, b *scaleup.Option) int {
			return cmp.Compare(a.Group.NodePrice.Hourly, b.Group.NodePrice.Hourly)
		})
		whole := size / plan.EstimatedCost(o.Free) // the burst, in such nodes
		if own := o.Group.NodePrice.Hourly; own > 0 {
			whole = min(whole, price/own)
		}
		for n := math.Round(part * whole); n > 0 && request.Allows(o); n-- {
			request.Add(o)
		}
	}
	return request
}
