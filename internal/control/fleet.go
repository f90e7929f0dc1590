package control

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/fleet"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// writing reports whether a group can take no write just now.
func (c *Controller) writing(group string) bool { return c.fleet.Write(group) != nil }

// size is a group's target as a Plan counts it.
func (c *Controller) size(g *cluster.Group) int { return g.Target - c.memory.Foreign(g.ID) }

// send makes a write to a group that has none under way.
func (c *Controller) send(
	group string, w *fleet.Write, call func(context.Context, provider.Provider) error, then func(*cluster.Failure),
) {
	c.fleet.BeginWrite(group, w)
	c.showFleet()
	start(c, func(ctx context.Context, api API, p provider.Provider) (struct{}, error) {
		for _, name := range w.Unjoined {
			if _, err := api.GetNode(ctx, name); !apierrors.IsNotFound(err) {
				return struct{}{}, &cluster.Failure{Kind: cluster.Retry,
					Message: "the node " + name + " may have joined after all"}
			}
		}
		return struct{}{}, call(ctx, p)
	}, func(_ struct{}, err error) {
		c.fleet.EndWrite(w)
		then(failureOf(err))
	})
}

func (c *Controller) readFleet() {
	if !c.fleet.BeginRead(c.now, c.before) {
		return
	}
	start(c, func(ctx context.Context, _ API, p provider.Provider) (*cluster.Fleet, error) {
		return p.Fleet(ctx)
	}, func(read *cluster.Fleet, err error) {
		readBack, urgent := c.fleet.EndRead(c.now, read, err)
		c.scaleUp.stale = c.scaleUp.stale || readBack
		c.scaleUp.urgent = c.scaleUp.urgent || urgent
		c.showFleet()
	})
}

// showFleet gives the Store the last Fleet with our writes laid over it.
func (c *Controller) showFleet() {
	c.apply(cluster.FleetSeen{Fleet: c.fleet.Fleet(), Fault: c.fleet.Fault})
}
