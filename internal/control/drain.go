package control

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/backoff"
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/displaced"
	"github.com/bellows-autoscaler/bellows/internal/control/livepods"
	"github.com/bellows-autoscaler/bellows/internal/control/mark"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

const (
	// readLife is how long a re-read of a node may be acted on.
	readLife = 3 * time.Second
	// readInterval spaces re-reads that change nothing, as when the watch lags behind what they show.
	readInterval = time.Second
	// readTries is how many re-reads in a row may fail.
	readTries = 6
)

// drain is what is left to do on a node.
//
// Every eviction and deletion rests on a re-read of the node and its pods from the API server, judged by
// Planner.Recheck. The watch only says when another re-read is worth making.
type drain struct {
	moves   []plan.Move
	leaving []*cluster.Pod
	// released wait for their replacements to be ready.
	released []*cluster.Pod
	// daemons are to be evicted once all else has gone. They are picked once, since some come straight back.
	daemons       []*cluster.Pod
	daemonsPicked bool

	// allowed are the pods that may be evicted; nil until the first re-read of an occupied node. Any other has come in
	// spite of the taint, and so might its replacement.
	allowed  sets.Set[types.UID]
	occupied bool
	evicted  sets.Set[types.UID]
	refusals map[types.UID]backoff.Retries
	refusal  error // the latest
	progress time.Time
	recovery recovery

	readAt   time.Time // zero once the re-read has been acted on
	nextRead time.Time
	seen     livepods.List // by the last re-read
	// clear says that the last re-read found nothing to evict or wait for, and that the Node says mark.Deleting.
	clear bool

	emptyAt time.Time // when the last pod went
	warned  sets.Set[cluster.Reason]
}

func newDrain() drain {
	return drain{
		evicted: sets.New[types.UID](), refusals: map[types.UID]backoff.Retries{}, warned: sets.New[cluster.Reason](),
	}
}

// expect takes the first idea of the work, which comes from the watch.
func (d *drain) expect(left disrupt.Remaining) {
	d.moves = left.Moves
	d.leaving = slices.DeleteFunc(left.Leaving, isDaemon)
	d.released = left.Released
	if len(d.moves) == 0 {
		d.allowed = sets.New[types.UID]()
	}
	d.occupied = d.occupied || len(d.moves)+len(d.released) > 0
}

func isDaemon(p *cluster.Pod) bool { return p.Daemon }

func (d *drain) hasPods() bool { return len(d.moves)+len(d.released)+len(d.leaving) > 0 }

func (d *drain) fresh(now time.Time) bool { return now.Before(d.readAt.Add(readLife)) }

// dropGone stops waiting for pods that the watch no longer shows. If the watch is behind, the next re-read finds them.
func (d *drain) dropGone(n *cluster.Node, now time.Time) {
	waiting := len(d.leaving)
	d.leaving = slices.DeleteFunc(d.leaving, func(p *cluster.Pod) bool { return n.Pod(p.UID) == nil })
	if len(d.leaving) < waiting {
		d.progress = now
	}
	if !d.fresh(now) {
		gone := func(was *cluster.Pod) bool {
			p := n.Pod(was.UID)
			return p == nil || p.Terminating()
		}
		d.moves = slices.DeleteFunc(d.moves, func(m plan.Move) bool { return gone(m.Pod) })
		d.released = slices.DeleteFunc(d.released, gone)
	}
}

func (c *Controller) stepDrain(r *removal) {
	n := c.store.Snapshot().Node(r.node)
	waiting := c.awaitPods(r)
	switch {
	case r.Phase != state.Draining, c.evictReleased(r):
	case len(r.moves) > 0:
		c.evictNext(r)
	case len(r.released) > 0, c.canary.Keeps(r.node):
		r.readAt = time.Time{}
	case len(r.daemons) > 0 && r.clear && r.fresh(c.now):
		c.evictDaemon(r)
	case waiting || c.awaitNode(r, n):
		r.readAt = time.Time{}
	case !r.clear || !r.fresh(c.now):
		if !c.writing(r.group) {
			c.reread(r, mark.Deleting)
		}
	}
}

// reread writes the stage to the Node, which proves that the taint is still ours, and then reads the pods.
func (c *Controller) reread(r *removal, stage mark.Stage) {
	if c.before(state.Later(r.nextRead, r.retry.Next)) {
		return
	}
	type sight struct {
		node *corev1.Node
		pods []corev1.Pod
	}
	r.busy, r.clear = true, false
	name, uid, taint := r.node, r.uid, r.taint
	start(c, func(ctx context.Context, api API, _ provider.Provider) (s sight, err error) {
		s.node, err = mark.Update(ctx, api, name, uid, func(n *corev1.Node) error { return mark.SetStage(n, taint, stage) })
		if err == nil {
			s.pods, err = api.PodsOn(ctx, name)
		}
		return s, err
	}, func(s sight, err error) {
		r.busy = false
		c.sawNode(s.node)
		switch n := c.store.Snapshot().Node(name); {
		case r.Phase != state.Draining || n == nil || c.fleet.Fault != nil || c.stopped() != nil:
		case errors.Is(err, mark.ErrNodeGone), errors.Is(err, mark.ErrTaintLifted):
			c.fail(r, cluster.Findingf(ReasonNodeChanged, "%s has changed: %v", name, err))
		case err == nil:
			r.seen.Take(s.pods, n, c.store.Snapshot().Version)
			r.retry = backoff.Retries{}
			r.readAt = c.now
			r.nextRead = c.now.Add(readInterval)
			r.clear = c.judge(r) && stage == mark.Deleting
		case r.retry.Tries+1 < readTries:
			r.retry.Tried(c.now, time.Second, 15*time.Second)
		default:
			c.fail(r, cluster.Findingf(ReasonNodeUpdateFailed, "%s and its pods could not be checked: %v", name, err))
		}
	})
}

// judge has the planner rule on the pods of the last re-read, and reports whether the node is free of them.
func (c *Controller) judge(r *removal) bool {
	var vouched []plan.Move
	if t := &c.drains.turn; r.allowed != nil && t.Free && c.now.Before(t.until) { // Pace has just found room for them
		vouched = r.moves
	}
	left := c.planner.Recheck(c.checkInput(), r.node, r.seen.Pods, vouched...)
	if left.Blocked != nil {
		c.block(r, *left.Blocked)
		return false
	}
	if r.allowed == nil {
		r.allowed = sets.New[types.UID]()
		for _, m := range left.Moves {
			r.allowed.Insert(m.Pod.UID)
		}
	}
	for _, m := range left.Moves {
		if !r.allowed.Has(m.Pod.UID) {
			c.fail(r, podArrived(m.Pod, r.node))
			return false
		}
	}
	for _, p := range left.Released { // the watch may not show them yet
		c.released.Track(p, c.now)
	}
	r.moves, r.released = left.Moves, left.Released
	r.leaving = slices.DeleteFunc(left.Leaving, isDaemon)
	if r.hasPods() {
		r.emptyAt = time.Time{}
		return false
	}
	if !r.daemonsPicked {
		r.daemons = c.daemonsToEvict(r, left.Daemons)
		r.daemonsPicked = true
	}
	return true
}

func podArrived(p *cluster.Pod, node string) cluster.Finding {
	return cluster.Findingf(ReasonPodArrived, "%s came to %s after its removal was decided", p.Key, node).AboutPod(p)
}

// awaitPods reports whether terminating pods are still to be waited for. One that outlasts the grace period that we
// gave it, or would have given it, fails the removal. On one that someone else deleted and that is long overdue, the
// planner has the last word.
func (c *Controller) awaitPods(r *removal) bool {
	if state.EndsNoPod(r.Cause, c.store.Snapshot().Node(r.node)) {
		r.leaving = nil
	}
	r.leaving = slices.DeleteFunc(r.leaving, func(p *cluster.Pod) bool {
		deadline := p.Deadline
		if !r.evicted.Has(p.UID) {
			if c.opts.Grace.Period(p) == p.Grace || !c.now.Before(deadline) {
				return !c.before(deadline.Add(p.Grace + displaced.EndMargin + time.Second))
			}
			deadline = state.Later(r.since, deadline.Add(-p.Grace)).Add(c.opts.Grace.Period(p))
		}
		if c.store.Snapshot().Node(r.node).Silent() { // no kubelet will end it
			return !c.before(deadline.Add(p.Grace + displaced.EndMargin + time.Second))
		}
		if !c.before(deadline.Add(displaced.EndMargin)) {
			why := cluster.Findingf(ReasonPodNotEnding, "%s has been terminating for more than %s",
				p.Key, c.opts.Grace.Period(p)+displaced.EndMargin).AboutPod(p)
			why.Fix = "check the pod's finalizers and the node's kubelet"
			c.fail(r, why)
		}
		return false
	})
	return len(r.leaving) > 0
}

// awaitNode reports whether a node without pods is still held by a volume or by a delay annotation.
func (c *Controller) awaitNode(r *removal, n *cluster.Node) bool {
	if r.emptyAt.IsZero() {
		r.emptyAt = c.now
	}
	holds := func(limit time.Duration, why cluster.Finding) bool {
		if c.before(r.emptyAt.Add(limit)) {
			return true
		}
		if limit > 0 && !r.warned.Has(why.Reason) {
			r.warned.Insert(why.Reason)
			c.recordNode(r, report.Remove, report.Warned, why)
		}
		return false
	}
	if volumes := disrupt.Detaching(c.store.Snapshot(), n); len(volumes) > 0 && holds(c.opts.DetachTime,
		cluster.Findingf(ReasonVolumeStillAttached, "%s still has volume %s attached after %s",
			r.node, strings.Join(volumes, ", "), c.opts.DetachTime)) {
		return true
	}
	return n.DeletionDelayed && holds(c.opts.DeletionDelay,
		cluster.Findingf(ReasonDeletionDelayOver, "%s still has a delay-deletion annotation after %s",
			r.node, c.opts.DeletionDelay))
}
