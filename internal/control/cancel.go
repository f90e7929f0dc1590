package control

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/fleet"
	"github.com/bellows-autoscaler/bellows/internal/control/mark"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// cancel calls a removal off, and with it the rest of an atomic group. The first reason stands.
func (c *Controller) cancel(r *removal, why cluster.Finding) {
	if r.Phase >= state.Cancelling {
		return
	}
	c.cancelOne(r, why)
	if g := c.store.Snapshot().Group(r.group); g != nil && g.Atomic {
		for _, other := range c.removals {
			if other.group == r.group && other.Phase < state.Deleting {
				c.cancelOne(other, why)
			}
		}
	}
}

func (c *Controller) cancelOne(r *removal, why cluster.Finding) {
	if r.untouched {
		c.end(r)
		return
	}
	c.enter(r, state.Cancelling)
	r.whyCancelled, c.scaleDown.outdated = why, true
	c.memory.Cancelled(r.node, why.Reason)
}

// fail calls a removal off, and has the planner keep the node for a while.
func (c *Controller) fail(r *removal, why cluster.Finding) {
	if r.Phase >= state.Cancelling {
		return
	}
	if !r.untouched {
		c.memory.KeepFailed(r.node, why, c.now)
		// These two say nothing of other nodes. A PDB keeps all those that it covers by itself.
		if why.Reason != ReasonPodArrived && why.Reason != plan.ReasonBlockedByPDB {
			c.memory.RemovalFailed(r.group, c.now)
		}
		c.record(report.Record{
			Finding: why, Action: report.Remove, Outcome: report.Failed, Group: r.group, Node: r.node,
			Pods: podsOf(r.moves), Failure: r.failure,
		})
		c.checkFailedDrain(r, why)
	}
	c.cancel(r, why)
}

// untaint takes our marks off, and tries until it has. The machine's goes first, since only the Node's tells a later
// process about it.
func (c *Controller) untaint(r *removal) {
	if c.before(r.retry.Next) {
		return
	}
	if m := c.store.Snapshot().Member(r.node); r.asked && m.Group != nil {
		if c.fleet.Fault != nil || c.writing(m.Group.ID) || fleet.AboutToGo(m) {
			return
		}
		if m.Instance.Marked {
			c.release(r, m.Group.ID, m.Instance.ID)
			return
		}
	}
	r.busy = true
	taint := r.taint
	inherited := r.inherited
	putOff := state.KeepsTimer(r.whyCancelled.Reason)
	c.editNode(r.node, r.uid, func(live *corev1.Node) error {
		if !putOff && live.Annotations[cluster.RemovalAnnotation] != "" {
			mark.SetSoftTaint(live, "") // or the next process would take its timer as served
		}
		mark.Untaint(live, taint, inherited)
		return nil
	}, func(err error) {
		r.busy = false
		if err != nil && !errors.Is(err, mark.ErrNodeGone) {
			c.untaintFailed(r, cluster.Findingf(ReasonNodeUpdateFailed, "%s could not be untainted: %v", r.node, err))
			return
		}
		c.recordNode(r, report.CancelScaleDown, report.Done, r.whyCancelled)
		c.scaleDown.outdated = true
		c.end(r)
	})
}

func (c *Controller) release(r *removal, group, instance string) {
	r.busy = true
	c.send(group, &fleet.Write{}, func(ctx context.Context, p provider.Provider) error {
		if releaser, ok := p.(provider.Releaser); ok {
			return releaser.Release(ctx, group, []string{instance})
		}
		return nil
	}, func(f *cluster.Failure) {
		r.busy, r.asked = false, f != nil
		if f != nil {
			c.untaintFailed(r, cluster.Findingf(ReasonDeletionFailed, "machine %s could not be unmarked: %v", instance, f))
		}
	})
}

func (c *Controller) untaintFailed(r *removal, why cluster.Finding) {
	if r.retry.Tries == 0 {
		c.recordNode(r, report.CancelScaleDown, report.Failed, why)
	}
	r.retry.Tried(c.now, time.Second/2, 30*time.Second)
	r.Failing = true // pending pods must not wait for this node
	c.scaleUp.stale = true
}
