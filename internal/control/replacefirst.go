package control

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/mark"
	"github.com/bellows-autoscaler/bellows/internal/control/records"
	"github.com/bellows-autoscaler/bellows/internal/control/release"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// This file is the step before the eviction of a pod whose replacement starts first. Every released pod ends in one of
// two ways: the drain or the move that it belongs to evicts it, or it belongs to none and is restored.

// releaseRetry spaces the calls about one released pod.
const releaseRetry = 5 * time.Second

// requestRelease is the one way in which a pod is released. Then gets its entry, or nil if it had gone already.
func (c *Controller) requestRelease(m plan.Move, group string, then func(*release.Pod, error)) {
	p := m.Pod
	deployment := c.store.Snapshot().Workloads.Get(p.Owner).Deployment()
	entry := c.released.Track(p, c.now) // from now on it counts against the surge
	entry.Busy = true
	start(c, func(ctx context.Context, api API, _ provider.Provider) (bool, error) {
		return release.Release(ctx, api, p, deployment)
	}, func(found bool, err error) {
		entry.Busy = false
		if why, is := errors.AsType[release.Objection](err); is {
			c.memory.MoveMissed(p.Owner, string(why), c.now)
		}
		if err != nil || !found {
			then(nil, err)
			return
		}
		c.record(report.Record{
			Finding: cluster.Findingf(m.Reason, "%s leaves %s once its replacement is ready", p.Key, p.Node),
			Action:  report.Release, Outcome: report.Done, Group: group, Node: p.Node, Pods: []*cluster.Pod{p},
		})
		then(entry, nil)
	})
}

// releaseMove is a drain's release. Then gets the pod as if it had been evicted with no grace period.
func (c *Controller) releaseMove(r *removal, m plan.Move, then func(*cluster.Pod, error)) {
	r.busy, r.Committed = true, true
	c.requestRelease(m, r.group, func(entry *release.Pod, err error) {
		r.busy = false
		if why, is := errors.AsType[release.Objection](err); is {
			c.fail(r, cluster.Findingf(plan.ReasonCannotReplaceFirst, "%s stays: %s", m.Pod.Key, why).AboutPod(m.Pod))
			return
		}
		if entry == nil {
			then(nil, err)
			return
		}
		r.released = append(r.released, m.Pod)
		gone := *m.Pod
		gone.Deadline = c.now
		then(&gone, nil)
	})
}

// releaseForMove is descheduling's release. It counts against the cycle's limits as the eviction would.
func (c *Controller) releaseForMove(y *cycle, m plan.Move, f *trackedMove) {
	c.requestRelease(m, "", func(entry *release.Pod, err error) {
		c.moves.busy, y.progress = false, c.now
		if entry != nil {
			entry.Move = &m
			y.Evicted++
			c.checkUndone(m.Pod, m.Reason, c.now)
			return
		}
		if err != nil {
			c.recordMove(m, report.Failed, cluster.Findingf(m.Reason, "%s was not released: %v", m.Pod.Key, err))
		}
		if f != nil {
			c.endMove(f)
		}
	})
}

// spotReleased follows each released pod that the watch shows, whoever released it. The Store must have the delta.
func (c *Controller) spotReleased(d cluster.Delta) {
	o := podIn(d)
	if o == nil || o.Labels[cluster.ReleasedLabel] == "" || c.opts.DryRun || c.opts.Plan.MovesOnly {
		return
	}
	if p := c.storedPod(o); p != nil && p.Released && p.Node != "" && !p.Terminating() {
		c.released.Track(p, c.now)
	}
}

// stepReleased gives up on the released pods that cannot be replaced, and restores those that nothing waits for.
func (c *Controller) stepReleased() {
	c.released.Pods = slices.DeleteFunc(c.released.Pods, func(e *release.Pod) bool {
		p := c.store.Pod(e.Key)
		unclaimed := e.Move == nil && c.drainOf(e) == nil
		return !e.Busy && (p == nil || p.UID != e.UID || p.Terminating() || !p.Released && unclaimed)
	})
	c.released.Review(c.store.Snapshot(), c.now, c.opts.EvictionTime, c.before)
	for _, e := range c.released.Pods {
		r := c.drainOf(e)
		switch {
		case e.Busy:
		case e.GiveUp != nil && (r != nil || e.Move != nil):
			c.giveUpRelease(e, r)
		case c.before(e.Next):
		case e.Move != nil:
			c.finishMove(e)
		case !c.mayBeDrained(e.Node):
			c.restore(e)
		}
	}
}

// drainOf returns the removal that is going to evict a released pod, or nil.
func (c *Controller) drainOf(e *release.Pod) *removal {
	for _, r := range c.removals {
		if r.Phase < state.Deleting && slices.ContainsFunc(r.released, func(p *cluster.Pod) bool { return p.UID == e.UID }) {
			return r
		}
	}
	return nil
}

// mayBeDrained reports whether a node has a removal that goes on, or the mark of one that is yet to be resumed.
func (c *Controller) mayBeDrained(node string) bool {
	if r := c.memory.Removals[node]; r != nil {
		return r.Phase < state.Deleting
	}
	n := c.store.Snapshot().Node(node)
	return n != nil && n.Removal != "" && !n.Deleting
}

func (c *Controller) giveUpRelease(e *release.Pod, r *removal) {
	e.Move = nil
	c.before(c.now.Add(time.Millisecond)) // to restore it
	if e.Missed {
		c.memory.MoveMissed(e.Owner, e.GiveUp.Message, c.now)
		c.scaleDown.stale, c.decided = true, true // a View carries the back-off to the saved state
	}
	switch {
	case r == nil:
	case e.Missed:
		c.fail(r, *e.GiveUp)
	default:
		c.cancel(r, *e.GiveUp)
	}
}

func (c *Controller) restore(e *release.Pod) {
	why := e.GiveUp
	e.Busy = true
	start(c, func(ctx context.Context, api API, _ provider.Provider) (bool, error) {
		return release.Restore(ctx, api, e.Pod)
	}, func(found bool, err error) {
		e.Busy, e.Next = false, c.now.Add(releaseRetry)
		if found || err != nil {
			c.record(records.Restore(e.Pod, why, err))
		}
	})
}

// mayEvict reports whether a released pod can go now.
func (c *Controller) mayEvict(e *release.Pod) bool {
	return e != nil && e.Due && !e.Busy && !c.before(e.Next) && c.drains.pdbs.Blocking(e.Pod) == nil
}

// evictReleased evicts a drain's next released pod that is due, and reports whether there is one.
func (c *Controller) evictReleased(r *removal) bool {
	i := slices.IndexFunc(r.released, func(p *cluster.Pod) bool { return c.mayEvict(c.released.Find(p)) })
	if i < 0 {
		return false
	}
	if !r.fresh(c.now) {
		c.reread(r, mark.Draining)
		return true
	}
	p := r.released[i]
	e := c.released.Find(p)
	why := cluster.Findingf(plan.ReasonNodeRemoval, "%s leaves %s, and its replacement is ready", p.Key, r.node)
	c.evict(r, p, why, func(terminating *cluster.Pod, err error) {
		e.Next, r.progress = c.now.Add(releaseRetry), c.now
		if terminating != nil {
			r.leaving = append(r.leaving, terminating)
		}
		if err == nil {
			r.released = slices.DeleteFunc(r.released, func(o *cluster.Pod) bool { return o.UID == p.UID })
		}
	})
	return true
}

// finishMove evicts a pod that descheduling has released, once it is due.
func (c *Controller) finishMove(e *release.Pod) {
	m := *e.Move
	why := c.stopped()
	if why == nil && c.mayEvict(e) {
		why = c.planner.RecheckReleased(c.input(), m, c.store.Pod(e.Key))
	}
	if why != nil {
		e.GiveUp = why
		c.giveUpRelease(e, nil)
		return
	}
	if !c.mayEvict(e) {
		return
	}
	e.Busy = true
	c.requestEviction(e.Pod, c.moveGrace(m), moveAnnotations(m), func(terminating *cluster.Pod, _ error) {
		e.Busy, e.Next = false, c.now.Add(releaseRetry)
		if terminating != nil {
			c.memory.Moved(m.From, c.now)
			c.recordMove(m, report.Done, cluster.Findingf(m.Reason, "%s; the replacement of %s is ready", m.Message, e.Key))
		}
	})
}
