package control

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/displaced"
	"github.com/bellows-autoscaler/bellows/internal/control/waste"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// This file tells the waste.Watcher what has happened.

// backOff records a back-off, if there is one.
func (c *Controller) backOff(r *report.Record) {
	if r != nil {
		c.record(*r)
		c.scaleUp.stale, c.scaleDown.stale = true, true
	}
}

func (c *Controller) noteUse(d cluster.Delta) {
	if o := podIn(d); o != nil && !c.waste.Used(o.Spec.NodeName) {
		c.waste.SawPod(c.storedPod(o))
	}
}

// checkFailedDrain is told of a removal that is given up.
func (c *Controller) checkFailedDrain(r *removal, cause cluster.Finding) {
	if r.Phase >= state.Cancelling || r.tainted == nil || !r.occupied {
		return
	}
	// One that has evicted nothing has cost nothing, unless nodes were added for its batch.
	replaced := r.Batch > 0 && r.tainted.Sub(c.memory.LastReplacement) < c.opts.Plan.Health.ProvisionTime
	if r.evicted.Len() == 0 && (!replaced || cause.Reason != plan.ReasonNoPlace) {
		return
	}
	c.backOff(c.waste.DrainFailed(waste.FailedDrain{
		Group: r.group, Node: r.node, Began: *r.tainted, Cause: cause,
		CutShort: cause.Reason == ReasonEvictionTimedOut && r.refusal == nil, Left: len(r.moves),
	}, c.now))
}

// noteRemoved is told of a node whose machine is going.
func (c *Controller) noteRemoved(r *removal) {
	if r.occupied {
		c.waste.Drained(r.group)
	}
	c.backOff(c.waste.Removed(r.group, r.node, r.created.Add(displaced.ClockSlack), c.store.Snapshot().Pending, c.now))
}

func (c *Controller) checkUndone(p *cluster.Pod, cause cluster.Reason, asked time.Time) {
	c.backOff(c.waste.Evicted(p, cause, asked, c.now))
}
