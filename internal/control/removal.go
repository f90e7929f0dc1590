package control

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/backoff"
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/mark"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

const (
	// faultTime is how long removals stand still for a provider that cannot be read, before they are cancelled.
	faultTime = time.Minute
	// vetsPerStep keeps a large batch from holding up scale-up, since each Recheck takes in the whole cluster.
	vetsPerStep = 4
)

// removal is one node on its way out.
type removal struct {
	state.Removal // which the planner reads

	node            string
	uid             types.UID
	created         time.Time // the Node
	group, instance string
	taint           string         // the value of its hard taint
	record          report.Record  // why it goes, and what that saves
	pending         []*cluster.Pod // that the plan which chose it set room aside for

	since time.Time // when the phase began
	// tainted is when the last taint of its batch was written. The batch shares it, and so stays together.
	tainted *time.Time
	// untouched says that nothing has been written, so there is nothing to undo.
	untouched bool
	// busy is set while an effect of this removal is out. There is never more than one.
	busy  bool
	retry backoff.Retries // of the live calls of this phase
	// reviewed is the Store's Membership at its last review in the queue, or zero.
	reviewed int

	drain
	deletion

	whyCancelled cluster.Finding // set once the removal is being cancelled
	// inherited says that the taint is cluster-autoscaler's, so that a cordon may have come with it.
	inherited bool
}

func (c *Controller) removing(node string) bool { return c.memory.Removals[node] != nil }

func (c *Controller) enter(r *removal, p state.Phase) {
	if r.Deleted() != (p == state.Deleting) {
		c.checks.cache.Forget()
	}
	r.Phase, r.Failing, r.Overdue, c.phases = p, false, false, nil
	r.since, r.retry, r.reviewed = c.now, backoff.Retries{}, 0
}

// track starts to follow a node's removal.
func (c *Controller) track(n *cluster.Node, taint string) *removal {
	r := &removal{node: n.Name, uid: n.UID, created: n.Created, taint: taint, since: c.now, drain: newDrain()}
	if m := c.store.Snapshot().Member(n.Name); m.Group != nil {
		r.group, r.instance = m.Group.ID, m.Instance.ID
	}
	c.removals, c.phases = append(c.removals, r), nil
	c.memory.Removals[n.Name] = &r.Removal
	c.checks.cache.Forget()
	return r
}

// choose takes up a node that the planner found due, if it is still the same node and machine.
func (c *Controller) choose(due plan.Disruption, tainted *time.Time) {
	n, m := c.store.Member(due.Node)
	if n == nil || n.UID != c.scaleDown.on.Node(due.Node).UID || c.removing(n.Name) ||
		m.Group == nil || m.Instance.ID != due.Instance || m.Instance.State == cluster.Deleting {
		return
	}
	r := c.track(n, strconv.FormatInt(c.now.Unix(), 10))
	r.Cause, r.Batch = due.Reason, due.Batch
	r.record = c.removalRecord(due)
	r.tainted, r.moves = tainted, due.Moves
	r.untouched, r.pending = true, c.scaleDown.on.Pending
}

// recheckChosen has the planner judge the chosen nodes by the cluster as it is now, and taints those that pass.
func (c *Controller) recheckChosen() {
	left := vetsPerStep
	for _, r := range c.inPhase(state.Chosen) {
		if r.Phase != state.Chosen {
			continue
		}
		left--
		if left < 0 {
			c.before(c.now.Add(time.Millisecond))
			return
		}
		if pending := c.store.Snapshot().Pending; len(pending) > 0 && !slices.Equal(pending, r.pending) {
			r.moves = nil // they may take the room that the plan found
		}
		work := c.planner.Recheck(c.checkInput(), r.node, c.store.Snapshot().Node(r.node).Pods, r.moves...)
		r.expect(work)
		switch {
		case work.Blocked != nil:
			c.cancel(r, *work.Blocked)
		case !r.untouched:
			c.enter(r, state.Queued)
		case len(r.record.Pods) == 0 && len(work.Moves) > 0:
			c.cancel(r, podArrived(work.Moves[0].Pod, r.node))
		default:
			c.taint(r)
		}
	}
}

func (c *Controller) taint(r *removal) {
	c.enter(r, state.Tainting)
	r.untouched, r.busy = false, true
	c.recordRemoval(r, report.Started)
	first := mark.Mark{Taint: r.taint, Cause: r.Cause, Batch: r.Batch, Cordon: c.opts.Cordon}
	c.editNode(r.node, r.uid, func(live *corev1.Node) error { return mark.Taint(live, first) }, func(err error) {
		r.busy, *r.tainted = false, c.now
		if err != nil {
			c.fail(r, cluster.Findingf(ReasonNodeUpdateFailed, "%s could not be tainted: %v", r.node, err))
		} else if r.Phase == state.Tainting {
			c.enter(r, state.Queued)
		}
	})
}

func (c *Controller) recordRemoval(r *removal, outcome report.Outcome) {
	record := r.record
	record.Outcome = outcome
	c.record(record)
}

// end finishes a removal, either way. What it held back may now be able to go.
func (c *Controller) end(r *removal) {
	r.Phase, c.phases = state.Ended, nil
	delete(c.memory.Removals, r.node)
	c.checks.cache.Forget()
	c.scaleUp.stale, c.scaleDown.stale = true, true
	if !r.untouched {
		c.planAgain()
	}
}

// planAgain asks for a scale-down plan at once, unless removals still wait their turn. Then the next scan will do.
func (c *Controller) planAgain() {
	c.scaleDown.stale, c.scaleDown.urgent = true, c.scaleDown.urgent || !c.anyBefore(state.Draining)
}

// stopped says why nothing may be disrupted, or returns nil.
func (c *Controller) stopped() *cluster.Finding {
	unhealthy := c.scaleUp.last.Halted
	if c.fleet.Fault != nil && !c.before(c.fleet.FaultAt.Add(faultTime)) {
		unhealthy = c.fleet.Fault
	}
	in := c.input()
	return in.Stopped(unhealthy)
}

// stepRemovals moves every removal on as far as it can go. Evictions and deletions start nowhere else, so none starts
// without the checks at the top.
func (c *Controller) stepRemovals() {
	if len(c.removals) == 0 {
		return
	}
	c.checks.cache.Forget() // scale-up may have learned something
	stop := c.stopped()
	for _, r := range c.toReview(stop != nil) {
		c.review(r)
		c.setAside(r)
		if stop != nil && r.Phase < state.Deleting {
			c.cancel(r, *stop)
		}
	}
	if !c.before(c.checks.nextJams) {
		c.checks.nextJams = c.now.Add(jamInterval)
		c.avoidJams()
	}
	if stop == nil && c.fleet.Fault == nil {
		c.watchReplacements()
		vetted := c.anyBefore(state.Tainting)
		c.recheckChosen()
		wasClosing := c.drains.tainting
		c.drains.tainting = c.anyBefore(state.Queued)
		if !c.drains.tainting && (wasClosing || vetted) {
			c.lineUp()
		}
		c.admit()
		c.takeTurn()
		for _, r := range c.inPhase(state.Draining) {
			if r.Phase == state.Draining && !r.busy {
				c.stepDrain(r)
			}
		}
		c.restIfIdle()
		c.deleteCleared()
	}
	for _, r := range c.inPhase(state.Cancelling) {
		if r.Phase == state.Cancelling && !r.busy {
			c.untaint(r)
		}
	}
	if len(c.inPhase(state.Ended)) > 0 {
		c.removals, c.phases = slices.DeleteFunc(c.removals, func(r *removal) bool { return r.Phase == state.Ended }), nil
	}
	if !c.anyBefore(state.Deleting) {
		c.resetDrains()
		c.checks.cache.Release()
	}
}

// review brings a removal up to date with what has become of its node, pods and machine.
func (c *Controller) review(r *removal) {
	if r.busy || r.Phase == state.Ended || r.reviewed == c.store.Membership() {
		return
	}
	if r.waits() {
		r.reviewed = c.store.Membership()
	}
	n, m := c.store.Member(r.node)
	switch {
	case r.untouched && (n == nil || n.UID != r.uid || m.Group == nil || m.Instance.State == cluster.Deleting):
		c.end(r)
	case (n == nil || n.UID != r.uid) && r.Phase == state.Deleting:
		c.followMachine(r)
		if n != nil && r.Phase != state.Ended &&
			c.readBack(r) { // another node has its name, and is no part of this removal
			c.end(r)
		}
	case n == nil || n.UID != r.uid:
		if r.Phase != state.Cancelling {
			c.recordNode(r, report.Remove, report.Failed,
				cluster.Findingf(ReasonNodeChanged, "someone else deleted %s", r.node))
		}
		c.end(r)
	case r.Phase == state.Deleting:
		c.confirm(r, n, m)
	case m.Group != nil && m.Instance.State == cluster.Deleting:
		c.awaitDeletion(r) // at whoever's request: pods must not come back to it
	case r.Phase == state.Cancelling:
	case m.Group == nil || m.Group.ID != r.group || m.Instance.ID != r.instance:
		c.fail(r, cluster.Findingf(ReasonNodeChanged, "%s is no longer machine %s of %s", r.node, r.instance, r.group))
	case r.Phase == state.Draining:
		r.dropGone(n, c.now)
	}
}

// admit gives queued removals their turn. An atomic group is exempt from the limits, since it goes as a whole.
func (c *Controller) admit() {
	if c.drains.tainting {
		return
	}
	removals := len(c.inPhase(state.Draining)) + c.count(state.Deleting, func(r *removal) bool { return r.busy })
	drains := c.count(state.Draining, (*removal).hasPods)
	mostDrains := c.mostDrains(removals, drains)
	anyAtomic := slices.ContainsFunc(c.store.Snapshot().Groups, func(g *cluster.Group) bool { return g.Atomic })
	for _, r := range c.inPhase(state.Queued) {
		full := removals >= max(1, c.opts.MaxRemovals) || len(r.moves) > 0 && drains >= mostDrains
		exempt := anyAtomic && c.store.Snapshot().Group(r.group).Atomic
		if full && !exempt || c.before(r.tainted.Add(c.opts.DelayAfterTaint)) {
			continue
		}
		removals++
		if r.hasPods() {
			drains++
		}
		c.enter(r, state.Draining)
		r.progress, c.drains.turn.until = c.now, time.Time{}
		r.dropGone(c.store.Snapshot().Node(r.node), c.now)
	}
}
