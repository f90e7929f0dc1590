package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/mark"
	"github.com/bellows-autoscaler/bellows/internal/control/records"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// leastScaleDownTimer keeps a timer of the planner's from spinning the loop.
const leastScaleDownTimer = time.Second

// scaleDownState is the latest scale-down plan, and the reasons to decide again.
type scaleDownState struct {
	last   *plan.ScaleDownPlan
	on     *cluster.Snapshot // that the latest scale-down plan began with
	at     time.Time
	policy *policy.Policy // likewise
	usage  *policy.Usage  // likewise
	rest   time.Duration  // how long last stands, if that is more than a scan
	cache  state.Cache    // belongs to the plan that is running, if one is

	running bool
	arrived bool // last has yet to be acted on
	urgent  bool
	stale   bool
	// churned says that pods have come or gone since the latest scale-down plan began, which may leave it standing.
	churned bool
	scanned time.Time // when that plan began, or was last found to stand
	// outdated says that we have added a node or cancelled a removal since the latest scale-down plan began.
	outdated bool

	softWrites  int // in flight
	softFailing bool
	softLeft    bool // the soft taints have yet to follow last
	softNext    time.Time
	costWrites  int // in flight
	costFailing bool
	dryRun      records.DryRun
}

func (c *Controller) stepScaleDown() {
	s := &c.scaleDown
	if s.running {
		return
	}
	due := c.scaleDownDue()
	if !due && (!s.churned || c.opts.Plan.MovesOnly || c.before(c.nextScan())) {
		return
	}
	in := c.input()
	observed := c.planner.Observe(in)
	s.scanned = c.now
	if !due && len(c.removals) == 0 && disrupt.Stands(observed, s.last, c.now.Sub(s.at), c.opts.ScanInterval) {
		c.before(c.nextScan())
		return
	}
	in.Memory, in.Cache = c.memory.Clone(), &s.cache
	s.cache.Forget()
	s.on, s.at, s.policy, s.usage = in.Snapshot, c.now, c.policy, c.usage
	s.running, s.urgent, s.stale, s.churned, s.outdated = true, false, false, false, false
	c.decidedOn = in.Snapshot
	start(c, func(context.Context, API, provider.Provider) (plan.ScaleDownPlan, error) {
		return c.planner.ScaleDown(in), nil
	}, func(done plan.ScaleDownPlan, _ error) {
		if len(in.Snapshot.Groups) > 0 { // or a provider that fails at the start would wipe the soft taints' timers
			c.memory.KeepTimers(done)
			c.out.ScaleDownTook = c.now.Sub(s.at)
		}
		s.last, s.running, s.arrived, c.decided = &done, false, true, true
		s.rest, s.softLeft = disrupt.Rest(&done), false
	})
}

func (c *Controller) nextScan() time.Time {
	return c.scaleDown.scanned.Add(max(c.opts.ScanInterval, c.scaleDown.rest))
}

func (c *Controller) scaleDownDue() bool {
	s := &c.scaleDown
	if c.opts.Plan.MovesOnly {
		return s.urgent
	}
	if s.urgent || s.stale && !c.before(c.nextScan()) {
		return true
	}
	return !s.last.NextScaleDown.IsZero() && !c.before(state.Later(s.last.NextScaleDown, s.at.Add(leastScaleDownTimer)))
}

func (c *Controller) actOnScaleDown() {
	s := &c.scaleDown
	if s.softLeft && s.rest > c.opts.ScanInterval && s.softWrites == 0 && !c.before(s.softNext) {
		c.softTaint(c.now)
	}
	if !s.arrived {
		return
	}
	s.arrived = false
	due := slices.DeleteFunc(slices.Clone(s.last.Disruptions), func(r plan.Disruption) bool { return !r.Due })
	switch {
	case c.opts.DryRun:
		var actions []report.Record
		for _, r := range due {
			actions = append(actions, c.removalRecord(r))
		}
		for _, p := range s.last.ForRunningPods {
			actions = append(actions, records.ScaleUp(p))
		}
		c.record(s.dryRun.News(actions)...)
		return
	case c.fleet.Fault != nil || s.on.FleetFault != nil:
		return
	case s.outdated:
		s.urgent = s.urgent || len(due) > 0
	case c.stopped() == nil:
		tainted := new(c.now)
		slices.SortStableFunc(due, func(a, b plan.Disruption) int { // so that one node is finished before the next
			return plan.TrueFirst(c.waste.CutShort(a.Node), c.waste.CutShort(b.Node))
		})
		for _, r := range due {
			c.choose(r, tainted)
		}
		c.addNodesForRunningPods()
		c.steerScaleIn()
	}
	c.softTaint(s.at)
}

func (c *Controller) removalRecord(r plan.Disruption) report.Record {
	record := report.Record{
		Finding: r.Finding, Action: report.Remove, Group: r.Group, Node: r.Node,
		Instances: []string{r.Instance}, Pods: podsOf(r.Moves),
	}
	record.HourlyCost -= c.verdictOn(r.Node).Price.Hourly
	return record
}

// verdictOn returns the latest scale-down plan's verdict on a node, or the zero value.
func (c *Controller) verdictOn(node string) plan.NodeVerdict {
	verdicts := c.scaleDown.last.Nodes
	byName := func(v plan.NodeVerdict, name string) int { return cmp.Compare(v.Node.Name, name) }
	if i, ok := slices.BinarySearchFunc(verdicts, node, byName); ok {
		return verdicts[i]
	}
	return plan.NodeVerdict{}
}

// softTaint makes the soft taints follow the unneeded and surplus nodes, as far as the scan at the given time may.
func (c *Controller) softTaint(scan time.Time) {
	s := &c.scaleDown
	unneeded := slices.DeleteFunc(slices.Clone(s.last.Disruptions), func(d plan.Disruption) bool {
		return c.opts.SoftTaints == 0 && !d.Closed || c.memory.Reopened[d.Node].At.After(d.Since) && d.Closed
	})
	var surplus []string
	if c.opts.SoftTaints > 0 {
		surplus = s.last.Surplus
	}
	todo := disrupt.SoftTaints(c.store.Snapshot().Nodes, unneeded, surplus, c.removing)
	s.softLeft = len(todo) > 0
	if len(todo) == 0 {
		return
	}
	s.stale = true // so that the next scan does what this one leaves undone
	if s.softWrites > 0 || scan.Before(s.softNext) {
		return
	}
	s.softNext = scan.Add(c.opts.ScanInterval)
	if c.opts.SoftTaints > 0 {
		todo = todo[:min(len(todo), c.opts.SoftTaints)]
	}
	for _, t := range todo {
		c.writeSoftTaint(t)
	}
}

func (c *Controller) writeSoftTaint(t disrupt.SoftTaint) {
	c.scaleDown.softWrites++
	now, why := c.now, c.verdictOn(t.Node.Name).Finding
	c.editNode(t.Node.Name, t.Node.UID, func(live *corev1.Node) error {
		if t.Closed {
			mark.Close(live, t.Value, now)
		} else {
			mark.SetSoftTaint(live, t.Value)
		}
		return nil
	}, func(err error) {
		c.softTainted(t.Node.Name, err)
		switch {
		case err != nil || t.Closed == t.Node.Closed():
		case t.Closed:
			c.recordClosing(report.Close, t.Node.Name, why, nil)
		default:
			c.recordClosing(report.Reopen, t.Node.Name, why, nil)
		}
	})
}

// softTainted takes the outcome of a write, and records the first of a run of failures.
func (c *Controller) softTainted(node string, err error) {
	s := &c.scaleDown
	s.softWrites--
	if errors.Is(err, mark.ErrNodeGone) {
		return
	}
	if err != nil && !s.softFailing {
		why := cluster.Findingf(ReasonNodeUpdateFailed,
			"the soft taint of %s could not be written, so its timer may not outlast a restart: %v", node, err)
		c.record(report.Record{Finding: why, Action: report.Remove, Outcome: report.Warned, Node: node})
	}
	s.softFailing = err != nil
}
