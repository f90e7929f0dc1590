package control

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/backoff"
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/debounce"
	"github.com/bellows-autoscaler/bellows/internal/control/fleet"
	"github.com/bellows-autoscaler/bellows/internal/control/records"
	"github.com/bellows-autoscaler/bellows/internal/control/statuses"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

const (
	// busyInterval is the least time between decisions on other changes while pods wait, room is kept for a
	// demand, or machines are arriving.
	busyInterval = time.Second
	// leastScaleUpTimer keeps a timer of the planner's from spinning the loop.
	leastScaleUpTimer = 100 * time.Millisecond
	// quietRetries is how many scale-ups in a row may end in Retry before that is worth a record.
	quietRetries = 2
)

// scaleUpState is the latest scale-up plan, and the reasons to decide again.
type scaleUpState struct {
	reopening map[string]bool // the closed nodes with a write in flight

	last plan.ScaleUpPlan
	at   time.Time

	urgent bool
	stale  bool
	asking bool // the gRPC expander has yet to answer
	demand debounce.Demand
	bound  debounce.Binding
	retry  time.Time // when a write that had to wait may be tried; zero if none did

	askingForRunning bool // the gRPC expander has yet to answer about nodes for running pods
	allowed          allowance

	scaleUps  map[string]backoff.Retries // by group, while its scale-ups keep ending in Retry or Unclear
	rollbacks map[string]*rollback
	dryRun    records.DryRun
}

// rollback is the tries of one Rollback. It is kept for a minute after the next would have been due.
type rollback struct {
	backoff.Retries

	said report.Outcome
}

// scaleUpAt is when scale-up is next to be decided. Only urgent news cuts a batch short.
func (c *Controller) scaleUpAt() time.Time {
	g := &c.scaleUp
	if g.urgent {
		return c.now
	}
	if g.demand.Open() {
		return g.demand.End()
	}
	at := c.now.Add(idleWake)
	if g.stale {
		interval := c.opts.ScanInterval
		if len(g.last.Pods) > 0 || slices.ContainsFunc(g.last.Demands, active) ||
			slices.ContainsFunc(g.last.Groups, arriving) || c.statuses.Watched {
			interval = min(interval, busyInterval)
		}
		at = g.at.Add(interval)
		if g.bound.Open() {
			at = state.Later(at, g.bound.End())
		}
	}
	for _, timer := range []time.Time{g.last.NextScaleUp, g.retry} {
		if !timer.IsZero() {
			at = state.NotAfter(at, state.Later(timer, g.at.Add(leastScaleUpTimer)))
		}
	}
	return at
}

func active(v plan.DemandVerdict) bool { return v.State != plan.DemandIdle }

// sameState reports whether scale-down would leave the same room for both.
func sameState(a, b plan.DemandVerdict) bool {
	return a.Of == b.Of && a.State == b.State && a.Wanted == b.Wanted
}

func arriving(v plan.GroupVerdict) bool { return v.Counts.Arriving > 0 }

// wakeForScaleUp comes last in a Step, since the Step's own writes are changes too.
func (c *Controller) wakeForScaleUp() {
	c.before(state.Later(c.scaleUpAt(), c.now.Add(time.Millisecond)))
}

func (c *Controller) stepScaleUp() {
	g := &c.scaleUp
	if g.demand.Open() && !c.now.Before(g.demand.End()) && len(c.store.Snapshot().Pending) == 0 {
		g.demand = debounce.Demand{} // the scheduler has placed them all
	}
	if c.now.Before(c.scaleUpAt()) {
		return
	}
	c.adopt()
	in := c.input()
	in.Asks = c.opts.Expander != nil
	wasHalted := g.last.Halted != nil
	wasArriving := slices.ContainsFunc(g.last.Groups, arriving)
	g.last = c.planner.ScaleUp(in)
	g.at = c.now
	c.out.ScaleUpDecided = true
	g.urgent = false
	g.stale = false
	c.statuses.Watched = false
	g.demand = debounce.Demand{}
	g.bound = debounce.Binding{}
	g.retry = time.Time{}
	c.decidedOn, c.decided = in.Snapshot, true
	c.scaleDown.stale = c.scaleDown.stale || wasHalted != (g.last.Halted != nil) ||
		!slices.EqualFunc(in.Verdicts, g.last.Demands, sameState) || !maps.Equal(in.Promised, g.last.Promised)
	if c.scaleDown.last != nil && c.scaleDown.last.UsesNewNodes && wasArriving &&
		!slices.ContainsFunc(g.last.Groups, arriving) {
		c.scaleDown.urgent = true // new nodes may be idling until it is decided to use them
	}

	c.ask(g.last.ExpanderRequest)
	if c.opts.DryRun {
		c.logScaleUpDryRun()
		return
	}
	for _, p := range g.last.ScaleUps {
		c.addNodes(p)
	}
	c.rollBack(g.last.Rollbacks)
	c.reopen(g.last.Cancel)
	c.writeStatuses(g.last.Statuses)
	for _, r := range c.removals {
		if r.CanTakePods() && slices.Contains(g.last.Cancel, r.node) {
			c.cancel(r, c.roomNeededOn(r.node))
		}
	}
}

// mayWrite reports whether a write can be made now. If not, scale-up is decided again once it can.
func (c *Controller) mayWrite(group string, p backoff.Retries) bool {
	if w := c.fleet.Write(group); w != nil {
		w.Urgent = true
		return false
	}
	return c.mayRetry(p)
}

// mayRetry reports whether a try is due. If not, scale-up is decided again when it is.
func (c *Controller) mayRetry(p backoff.Retries) bool {
	if c.now.Before(p.Next) {
		if c.scaleUp.retry.IsZero() || p.Next.Before(c.scaleUp.retry) {
			c.scaleUp.retry = p.Next
		}
		return false
	}
	return true
}

func (c *Controller) addNodes(p plan.ScaleUp) {
	tries := c.scaleUp.scaleUps[p.Group]
	if !c.mayWrite(p.Group, tries) || p.For != plan.ForDemand && !c.expanderAllows(p) {
		return
	}
	c.scaleDown.outdated = true
	before := c.store.Snapshot().Group(p.Group)
	foreign := c.memory.Foreign(p.Group)
	w := &fleet.Write{From: p.From + foreign, To: p.To + foreign}
	c.send(p.Group, w, func(ctx context.Context, cloud provider.Provider) error {
		return cloud.Resize(ctx, p.Group, w.From, w.To)
	}, func(f *cluster.Failure) {
		outcome := records.OutcomeOf(f)
		w.Urgent = w.Urgent || f != nil
		c.scaleDown.stale, c.scaleDown.outdated = true, true
		delete(c.scaleUp.scaleUps, p.Group)
		if outcome == report.Done || outcome == report.Unclear {
			c.memory.ScaledUp(p, c.now)
		}
		if outcome == report.Done { // after an unclear reply, a new machine may be anyone's
			c.memory.Ordered(before, p.To-p.From)
		}
		if outcome == report.Failed {
			c.memory.ScaleUpFailed(p.Group, *f, &c.opts.Plan, c.now)
			if f.Kind == cluster.StockOut || f.Kind == cluster.Quota {
				c.memory.ScaleUpRefused(p, c.now)
			}
		} else if f != nil {
			tries.Tried(c.now, leastScaleUpTimer, 10*time.Second)
			c.scaleUp.scaleUps[p.Group] = tries
		}
		if outcome != report.Warned || tries.Tries == quietRetries+1 {
			c.recordWrite(records.ScaleUp(p), f)
		}
	})
}

// rollBack paces even the rollbacks that succeed, since a machine may be listed as failed for a while afterwards.
func (c *Controller) rollBack(all []plan.Rollback) {
	maps.DeleteFunc(c.scaleUp.rollbacks, func(_ string, r *rollback) bool { return c.now.After(r.Next.Add(time.Minute)) })
	for _, r := range all {
		if r.WithNodes {
			continue
		}
		record := c.rollbackRecord(r)
		key := records.Key(record)
		if c.scaleUp.rollbacks[key] == nil {
			c.scaleUp.rollbacks[key] = &rollback{}
		}
		tries := c.scaleUp.rollbacks[key]
		if c.fleet.Fault != nil || !c.mayWrite(r.Group, tries.Retries) {
			continue
		}
		tries.Tried(c.now, time.Second, time.Minute)
		if r.Early {
			c.memory.ScaleUpFailed(r.Group, plan.Timeout(r.Message), &c.opts.Plan, c.now)
		}
		// Nothing is laid over the Fleet: the room that this makes under a limit must not be spent until it is certain.
		w := &fleet.Write{Unjoined: c.unjoined(r), Urgent: true}
		foreign := c.memory.Foreign(r.Group)
		c.send(r.Group, w, func(ctx context.Context, cloud provider.Provider) error {
			if len(r.Instances) > 0 {
				return cloud.Remove(ctx, r.Group, r.Instances)
			}
			return cloud.Resize(ctx, r.Group, r.From+foreign, r.To+foreign)
		}, func(f *cluster.Failure) {
			if outcome := records.OutcomeOf(f); outcome != tries.said {
				tries.said = outcome
				c.recordWrite(record, f)
			}
		})
	}
}

// withNodes returns the machines without a node that go together with an atomic group's nodes.
func (c *Controller) withNodes(group string) (ids []string) {
	for _, r := range c.scaleUp.last.Rollbacks {
		if r.Group == group && r.WithNodes {
			ids = append(ids, r.Instances...)
		}
	}
	return ids
}

// unjoined names the nodes of a Rollback's late machines, where the provider can, since the watch may be behind.
// A name that the watch shows is another machine's.
func (c *Controller) unjoined(r plan.Rollback) (names []string) {
	for _, m := range c.decidedOn.Group(r.Group).Instances {
		name := cmp.Or(m.NodeName, m.Hostname)
		if name != "" && m.State != cluster.Failed && slices.Contains(r.Instances, m.ID) && c.decidedOn.Node(name) == nil {
			names = append(names, name)
		}
	}
	return names
}

func (c *Controller) logScaleUpDryRun() {
	if c.scaleUp.last.ExpanderRequest != nil {
		return // the scale-ups are only held back, and would be logged again
	}
	var actions []report.Record
	for _, p := range c.scaleUp.last.ScaleUps {
		actions = append(actions, records.ScaleUp(p))
	}
	for _, r := range c.scaleUp.last.Rollbacks {
		actions = append(actions, c.rollbackRecord(r))
	}
	c.record(c.scaleUp.dryRun.News(actions)...)
}

func (c *Controller) rollbackRecord(r plan.Rollback) report.Record {
	g := c.decidedOn.Group(r.Group)
	return records.Rollback(r, g, c.size(g))
}

// writeStatuses starts the next batch of a decision's writes.
func (c *Controller) writeStatuses(wanted []plan.StatusWrite) {
	batch := c.statuses.Next(wanted, c.now, c.mayRetry)
	if len(batch) == 0 {
		return
	}
	start(c, func(ctx context.Context, api API, _ provider.Provider) ([]statuses.Outcome, error) {
		return batch.Write(ctx, api), nil
	}, func(outcomes []statuses.Outcome, _ error) {
		urgent := c.statuses.Wrote(outcomes, c.store, c.now, c.apply)
		c.scaleUp.stale, c.scaleUp.urgent = true, c.scaleUp.urgent || urgent
	})
}
