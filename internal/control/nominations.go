package control

import (
	"context"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan/steer"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// stepSteering has the planner assign a burst's pods to nodes, off the loop, and writes the nominations.
func (c *Controller) stepSteering() {
	if c.opts.DryRun {
		return
	}
	s := &c.steering
	if c.out.ScaleUpDecided {
		s.Decided(c.scaleUp.last.Steer, c.decidedOn.Pending, c.now)
	}
	if at, wanted := s.NextAssignment(); wanted && !c.before(at) {
		in := c.input()
		in.Memory = c.memory.Clone()
		s.Assigning()
		start(c, func(context.Context, API, provider.Provider) (steer.Assignment, error) {
			return c.planner.Steer(in), nil
		}, func(a steer.Assignment, _ error) {
			if r := s.Assigned(a, in.Now, c.now, c.store.Pod); r != nil {
				c.record(*r)
			}
		})
	}
	writes, again := s.Next(c.now)
	c.before(again)
	for _, w := range writes {
		start(c, func(ctx context.Context, api API, _ provider.Provider) (struct{}, error) {
			return struct{}{}, w.Do(ctx, api)
		}, func(_ struct{}, err error) { s.Wrote(w, err, c.now) })
	}
}

// Nominated returns the pods whose nominations must be cleared when the process stops.
func (c *Controller) Nominated() []*cluster.Pod {
	if c.opts.DryRun || c.opts.Plan.MovesOnly {
		return nil
	}
	return c.steering.Nominated(c.store.Snapshot().Pending)
}
