package control

import (
	"context"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/scalein"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// steerScaleIn makes the pods' deletion costs follow the latest plan, and records the first of a run of failures.
func (c *Controller) steerScaleIn() {
	s := &c.scaleDown
	if !c.opts.DeletionCost || s.costWrites > 0 {
		return
	}
	for _, change := range scalein.Changes(c.store.Snapshot(), s.last) {
		s.costWrites++
		s.stale = true // so that the next scan does what this one leaves undone
		start(c, func(ctx context.Context, api API, _ provider.Provider) (struct{}, error) {
			return struct{}{}, change.Write(ctx, api)
		}, func(_ struct{}, err error) {
			s.costWrites--
			if err != nil && !s.costFailing {
				why := cluster.Findingf(scalein.ReasonFailed,
					"the deletion cost of a pod on %s could not be written, so scale-in is not steered: %v", change.Node, err)
				c.record(report.Record{Finding: why, Action: report.Remove, Outcome: report.Warned, Node: change.Node})
			}
			s.costFailing = err != nil
		})
	}
}
