package consolidate

import (
	"math"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// This file tells demand that is on the move from demand that has changed once. While it moves, the cheapest fleet of
// this minute is not that of the next, so a close saving does not last long enough to pay for its evictions.

const (
	// trendStep is the share by which all requests together must change to make a step, and trendSteps how many steps
	// in one direction start a trend. A rollout's surge and a burst make fewer.
	trendStep  = 0.03
	trendSteps = 3
	// trendLife is how many unneeded times without a step end a trend.
	trendLife = 6
	// movingPremium multiplies the price of a new node during a trend. Only a replacement that is far cheaper is made.
	movingPremium = 1.3
)

// followTrend updates the previous target's trend. It takes no step during drains, when evicted pods may be missing.
func (c *consolidation) followTrend() {
	if previous := c.state.Memory.TargetFleet; previous != nil {
		c.trend = previous.Trend
	}
	t := &c.trend
	if t.Steps != 0 && !c.state.Before(t.At.Add(trendLife*c.state.Options.ScaleDown.UnneededTime)) {
		t.Steps = 0
	}
	var requests cluster.Resources
	c.eachWorkloadPod(func(p *cluster.Pod) { requests = requests.Plus(basic(p.Requests), 1) })
	size := plan.EstimatedCost(requests)
	switch change := size - t.Size; {
	case t.Size == 0:
		t.Size = size
	case !c.draining && math.Abs(change) > trendStep*t.Size:
		direction := int(math.Copysign(1, change))
		switch {
		case c.moving():
		case t.Steps*direction > 0:
			t.Steps += direction
		default:
			t.Steps = direction
		}
		t.Size = size
		t.At = c.state.Now
	}
}

// moving reports whether demand is in a trend.
func (c *consolidation) moving() bool { return moving(c.trend) }

func moving(t plan.Trend) bool { return max(t.Steps, -t.Steps) >= trendSteps }

// HoldsStill reports whether a plan has a target fleet for demand that is in no trend. Every node that stays is then
// needed, and a soft taint on one would send the drains' pods elsewhere than was simulated.
func HoldsStill(p *plan.ScaleDownPlan) bool {
	return p.UsesNewNodes && p.TargetFleet != nil && !moving(p.TargetFleet.Trend)
}

// newNodePrice is what a fleet is charged for each node that it adds to a pool.
func (c *consolidation) newNodePrice(p *pool) float64 {
	if c.moving() {
		return p.price() * movingPremium
	}
	return p.price()
}
