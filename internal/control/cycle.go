package control

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/records"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

const (
	// usageTime is how long the first cycle waits for measured usage.
	usageTime = time.Minute
	// cyclePatience is how long a cycle that has no next one waits with nothing happening.
	cyclePatience = 2 * time.Minute
	// replacementPoll spaces the re-reads of a pod whose owner has a pod on its way that is not of our making.
	replacementPoll = 2 * time.Second
	// limitedCycle is the descheduler's usual interval, for which a policy's limits are written.
	limitedCycle = 5 * time.Minute
	// restingCycle spaces the cycles while nothing changes but the time, which a pod's age or a back-off depends on.
	restingCycle = time.Minute
)

// moveState is descheduling's part of the loop. Moves are made one at a time, each after a re-read of its own.
type moveState struct {
	cycle   *cycle         // nil between cycles
	latest  *cycle         // the one that began last, or nil
	busy    bool           // a re-read or an eviction is in progress
	tracked []*trackedMove // oldest first, and one for each owner at most
	byOwner map[cluster.Owner]*trackedMove
	taints  moveTaints
}

// cycle is the moves of one plan. It makes no others, so the plan keeps it within the policy's limits.
type cycle struct {
	report.Cycle

	planned  bool
	loads    []plan.NodeLoad
	queue    []plan.Move
	notYet   map[cluster.Owner]time.Time
	progress time.Time
}

func (c *Controller) setPolicy(p *policy.Policy) {
	if c.moves.cycle != nil {
		c.endCycle()
	}
	c.policy, c.scaleDown.urgent, c.scaleDown.outdated = p, true, true
}

// nextCycle is when the next cycle is due, and false if there is to be none.
func (c *Controller) nextCycle() (time.Time, bool) {
	switch y := c.moves.latest; {
	case c.opts.Plan.MovesOnly && c.opts.CycleInterval == 0, y == nil:
		return c.now, y == nil
	case c.opts.CycleInterval == 0 && y.Evicted+y.Requested > 0 && c.policy.Limited():
		return y.Began.Add(max(limitedCycle, c.opts.ScanInterval)), true
	default:
		return y.Began.Add(cmp.Or(c.opts.CycleInterval, c.opts.ScanInterval, time.Second)), true
	}
}

func (c *Controller) stepMoves() {
	m := &c.moves
	c.followMoves()
	c.untaintAfterMoves()
	if c.policy == nil {
		return
	}
	if m.cycle != nil {
		c.stepCycle(m.cycle)
	}
	if at, more := c.nextCycle(); m.cycle == nil && more && !c.before(at) && !c.awaitingUsage() && !c.atRest() {
		m.cycle = &cycle{Cycle: report.Cycle{Began: c.now}, notYet: map[cluster.Owner]time.Time{}}
		m.latest, c.scaleDown.urgent = m.cycle, true
	}
}

// atRest reports whether a cycle would only repeat a recent plan that had no moves. An interval that the user has given
// is kept to regardless.
func (c *Controller) atRest() bool {
	s := &c.scaleDown
	if c.opts.CycleInterval > 0 || c.moves.latest == nil || s.last == nil || s.running {
		return false
	}
	unchanged := s.on == c.store.Snapshot() && s.policy == c.policy && s.usage == c.usage
	return unchanged && len(s.last.Descheduling.Moves) == 0 && c.before(s.at.Add(restingCycle))
}

func (c *Controller) awaitingUsage() bool {
	return c.policy.NeedsUsage() && c.usage == nil && c.before(c.born.Add(usageTime))
}

func (c *Controller) stepCycle(y *cycle) {
	if !y.planned {
		if c.scaleDown.running || c.scaleDown.at.Before(y.Began) || c.scaleDown.policy != c.policy {
			return
		}
		c.takePlan(y, &c.scaleDown.last.Descheduling)
	}
	if c.moves.busy {
		return
	}
	if stop := c.stopped(); stop != nil {
		c.giveUp(y, *stop)
	} else if len(y.loads) > 0 {
		c.taintByLoad(y)
		return
	}
	if !c.drains.tainting && !c.drains.unschedulable {
		if i := slices.IndexFunc(y.queue, func(m plan.Move) bool { return !c.held(y, m) }); i >= 0 {
			if !c.awaitingBinding() {
				c.recheckMove(y, y.queue[i], false)
				y.queue = slices.Delete(y.queue, i, i+1)
			}
			return
		}
	}
	unlanded := slices.ContainsFunc(c.moves.tracked, func(f *trackedMove) bool { return !f.scheduled })
	switch at, more := c.nextCycle(); {
	case len(y.queue) == 0 && !unlanded, more && !c.before(at):
		c.endCycle()
	case !more && !c.before(y.progress.Add(cyclePatience)):
		c.giveUp(y, cluster.Findingf(plan.ReasonAwaitingReplacement,
			"no replacement became ready and no PodDisruptionBudget recovered for %s", cyclePatience))
		c.endCycle()
	}
}

// takePlan queues the moves that can be made now, and records each limit that holds some back.
func (c *Controller) takePlan(y *cycle, d *plan.Descheduling) {
	y.planned, y.Planning, y.progress = true, c.now.Sub(y.Began), c.now
	if !c.opts.DryRun && !c.policy.Predictive {
		y.loads = d.Loads
	}
	for _, m := range d.Moves {
		switch {
		case m.Waits:
		case c.opts.DryRun || c.policy.Predictive:
			y.Evicted++
			c.recordMove(m, report.DryRun, records.Expectation(m))
		default:
			y.queue = append(y.queue, m)
		}
	}
	c.record(records.Limits(d.Violations)...)
}

func (c *Controller) giveUp(y *cycle, why cluster.Finding) {
	for _, m := range y.queue {
		c.skip(m, why)
	}
	y.queue = nil
}

func (c *Controller) endCycle() {
	y := c.moves.cycle
	y.Took = c.now.Sub(y.Began)
	c.out.Cycle = new(y.Cycle)
	c.moves.cycle = nil
	if len(c.removals) == 0 {
		c.resetDrains()
	}
}

// held reports whether a move must wait: for its owner's last, for a PDB, or for its destination's soft taint to go.
func (c *Controller) held(y *cycle, m plan.Move) bool {
	if m.Pod.Finished() {
		return false
	}
	if c.moves.byOwner[m.Pod.Owner] != nil || c.before(y.notYet[m.Pod.Owner]) ||
		c.mustWait(m) && !c.opts.Plan.EvictsInBackground(m.Pod) {
		return true
	}
	to := c.store.Snapshot().Node(m.To)
	return to != nil && to.Taint(cluster.SoftTaint) != nil && !c.opts.Plan.MovesOnly
}

// recheckMove reads the pod from the API server and has the planner judge its move again, off the loop. A move
// that needs taints comes here twice: before they are written, and after.
func (c *Controller) recheckMove(y *cycle, m plan.Move, tainted bool) {
	type verdict struct {
		likely  []string
		blocked *cluster.Finding
		live    *cluster.Pod
	}
	judged := m
	if tainted {
		judged.Avoid = nil
	}
	in, flying := c.input(), c.uncreated()
	in.Memory = c.memory.Clone()
	c.moves.busy = true
	start(c, func(ctx context.Context, api API, _ provider.Provider) (v verdict, err error) {
		pods, err := api.PodsOn(ctx, m.From)
		if err == nil {
			v.live = livePod(pods, m.Pod, in.Snapshot.Version)
			v.likely, v.blocked = c.planner.RecheckMove(in, judged, v.live, flying)
		}
		return v, err
	}, func(v verdict, err error) {
		c.moves.busy = false
		in.Now = c.now // the re-read may have outlasted a window
		closed, _ := in.OutsideWindows(in.Snapshot.Member(m.From).Group, state.EvictionLead)
		switch blocked := cmp.Or(c.stopped(), closed, v.blocked, c.overtaken(m, v.likely)); {
		case c.moves.cycle != y:
		case err != nil:
			c.skip(m, cluster.Findingf(plan.ReasonUnreadable, "the pods of %s could not be read: %v", m.From, err))
		case blocked == nil && len(judged.Avoid) > 0:
			c.taintForMove(y, m, m.Avoid)
		case blocked == nil:
			m.Pod = v.live
			if len(v.likely) > 0 && !slices.Contains(v.likely, m.To) {
				m.To = v.likely[0]
			}
			c.makeMove(y, m, v.likely)
		case blocked.Reason == plan.ReasonAwaitingReplacement:
			y.queue = slices.Insert(y.queue, 0, m)
			y.notYet[m.Pod.Owner] = c.now.Add(replacementPoll)
		default:
			c.skip(m, *blocked)
		}
	})
}

// overtaken catches a removal that began during a re-read.
func (c *Controller) overtaken(m plan.Move, likely []string) *cluster.Finding {
	if c.removing(m.From) || slices.ContainsFunc(likely, c.removing) {
		return new(cluster.Findingf(plan.ReasonDueToGo, "the removal of its node or of its destination has begun"))
	}
	return nil
}

// livePod finds a planned pod among those that were read, and gives it the class that the planner knows.
func livePod(pods []corev1.Pod, planned *cluster.Pod, v cluster.Version) *cluster.Pod {
	i := slices.IndexFunc(pods, func(p corev1.Pod) bool { return p.UID == planned.UID })
	if i < 0 {
		return nil
	}
	live := cmp.Or(cluster.NewPod(&pods[i], v), cluster.NewFinishedPod(&pods[i]))
	if live.Hash == planned.Hash {
		live.Class = planned.Class
	}
	return live
}

func (c *Controller) moveGrace(m plan.Move) time.Duration {
	if c.policy != nil && c.policy.GracePeriod != nil {
		return *c.policy.GracePeriod
	}
	return m.Pod.Grace
}

func moveAnnotations(m plan.Move) map[string]string {
	return map[string]string{
		"requested-by": "sigs.k8s.io/descheduler",
		"reason":       "triggered by " + m.Profile + "/" + string(m.Reason) + ": " + m.Message,
	}
}

func (c *Controller) makeMove(y *cycle, m plan.Move, likely []string) {
	grace := c.moveGrace(m)
	var f *trackedMove
	if len(likely) > 0 { // before the eviction, since the replacement may show before the reply does
		f = c.trackMove(m, likely, grace)
	}
	c.moves.busy = true
	if m.Surge > 0 {
		c.releaseForMove(y, m, f)
		return
	}
	asked := c.now
	c.requestEviction(m.Pod, grace, moveAnnotations(m), func(terminating *cluster.Pod, err error) {
		c.moves.busy, y.progress = false, c.now
		switch {
		case terminating != nil:
			y.Evicted++
			c.memory.Moved(m.From, c.now)
			c.recordMove(m, report.Done, records.Expectation(m))
			c.checkUndone(m.Pod, m.Reason, asked)
			return
		case c.opts.Plan.EvictsInBackground(m.Pod) && apierrors.IsTooManyRequests(err) &&
			strings.Contains(err.Error(), "Eviction triggered evacuation"):
			y.Requested++
			c.memory.Requested(m.Pod, c.now)
			c.memory.Moved(m.From, c.now)
			c.memory.Moved(m.To, c.now)
			c.recordMove(m, report.Started, records.Expectation(m))
		case err != nil:
			c.recordMove(m, report.Failed, cluster.Findingf(m.Reason, "%s was not evicted: %v", m.Pod.Key, err))
		}
		if f != nil {
			c.endMove(f)
		}
	})
}

func (c *Controller) skip(m plan.Move, why cluster.Finding) {
	why.Message = m.Pod.Key + " stays: " + why.Message
	c.recordMove(m, report.Skipped, why)
}

func (c *Controller) recordMove(m plan.Move, outcome report.Outcome, why cluster.Finding) {
	c.record(records.Move(m, outcome, why))
}

// addNodesForRunningPods orders the nodes that only a move or a consolidation needs, unless the group has changed since
// that was decided.
func (c *Controller) addNodesForRunningPods() {
	for _, p := range c.scaleDown.last.ForRunningPods {
		if g := c.store.Snapshot().Group(p.Group); g != nil && c.size(g) == p.From {
			c.addNodes(p)
		}
	}
}
