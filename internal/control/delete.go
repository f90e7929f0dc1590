package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/backoff"
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/fleet"
	"github.com/bellows-autoscaler/bellows/internal/control/records"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

const (
	// batchTime is how long a cleared node waits for the re-reads of others of its group, to share one Remove.
	batchTime = time.Second
	// settleTime is how long a machine gets to show that it is going, after a Remove that may have taken effect.
	settleTime = 10 * time.Second
	// orphanTime is how long a node may stay ready without its machine before we take it that it was never deleted.
	orphanTime = 10 * time.Minute
	// removeTries is how often a Remove that ends in Retry or Unclear is made.
	removeTries = 5
)

// deletion is how far the provider has got with a node's machine.
type deletion struct {
	// asked says that a Remove may have been made, so that a mark on the machine is ours.
	asked   bool
	removes backoff.Retries
	failure *cluster.Failure // of the last Remove
	// others are the machines of the group that were meant to stay.
	others []string
	going  bool // the cloud has been seen to take the deletion up
	gone   bool // the provider lists the machine no more
	late   bool // we have said that its controller is slow to take it up
}

func (r *removal) cleared(now time.Time) bool {
	return r.Phase == state.Draining && !r.busy && r.clear && r.fresh(now) && len(r.daemons) == 0 && !r.hasPods()
}

// deleteCleared asks for the machines of the nodes that a fresh re-read has found free, in one call for each group.
func (c *Controller) deleteCleared() {
	var groups []string
	batches := map[string][]*removal{}
	for _, r := range c.inPhase(state.Draining) {
		if r.cleared(c.now) && !c.writing(r.group) {
			if batches[r.group] == nil {
				groups = append(groups, r.group)
			}
			batches[r.group] = append(batches[r.group], r)
			c.before(r.readAt.Add(readLife)) // for another re-read, if it has to wait that long
		}
	}
	for _, id := range groups {
		g, batch := c.store.Snapshot().Group(id), batches[id]
		looking := c.count(state.Draining, func(r *removal) bool { return r.group == id && r.busy && !r.hasPods() })
		if looking > 0 && c.before(batch[0].readAt.Add(batchTime)) {
			continue
		}
		lags := func(r *removal) bool { return r.group == id && r.Phase < state.Deleting && !slices.Contains(batch, r) }
		if g.Atomic && slices.ContainsFunc(c.removals, lags) {
			continue
		}
		batch = c.withinBounds(g, slices.DeleteFunc(batch, func(r *removal) bool { return !c.judge(r) }))
		if len(batch) > 0 {
			c.remove(g, batch)
		}
	}
}

// withinBounds fails the removals that would take a group below its minimum or split an atomic one. The planner allows
// neither; this is the last line of defence.
func (c *Controller) withinBounds(g *cluster.Group, batch []*removal) []*removal {
	room := min(len(batch), max(0, g.AboveMinimum(c.memory.Foreign(g.ID))))
	why := cluster.Findingf(ReasonGroupChanged, "%s has a target of %d and a minimum of %d", g.ID, c.size(g), g.Min)
	if g.Atomic && room+len(c.withNodes(g.ID)) < g.Target {
		room = 0
		why = cluster.Findingf(ReasonGroupChanged, "%s goes only as a whole, and not all of its nodes can", g.ID)
	}
	for _, r := range batch[room:] {
		c.fail(r, why)
	}
	return batch[:room]
}

func (c *Controller) remove(g *cluster.Group, batch []*removal) {
	ids := c.withNodes(g.ID)
	for _, r := range batch {
		ids = append(ids, r.instance)
	}
	for _, earlier := range c.removals {
		if earlier.group == g.ID {
			earlier.others = without(earlier.others, ids)
		}
	}
	others := without(fleet.Staying(g), ids)
	for i, r := range batch {
		c.awaitDeletion(r)
		r.busy, r.asked, r.others = true, true, others
		r.record.From = c.size(g) - i
		r.record.To = c.size(g) - i - 1
	}
	w := &fleet.Write{From: g.Target, To: g.Target - len(ids), Deletes: ids}
	c.send(g.ID, w, func(ctx context.Context, p provider.Provider) error {
		return p.Remove(ctx, g.ID, ids)
	}, func(f *cluster.Failure) {
		for _, r := range batch {
			r.busy, r.failure, r.since = false, f, c.now
			r.removes.Tried(c.now, time.Second, settleTime)
			if records.OutcomeOf(f) == report.Unclear && r.removes.Tries == 1 {
				c.recordWrite(r.record, f)
			}
		}
	})
}

func (c *Controller) awaitDeletion(r *removal) {
	c.enter(r, state.Deleting)
	r.Committed = true
}

// without returns a copy, since the removals of a batch share one list.
func without(all, ids []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(id string) bool { return slices.Contains(ids, id) })
}

// machineOf returns a removal's machine as the provider lists it now, or nil.
func (c *Controller) machineOf(r *removal) *cluster.Instance {
	if g := c.store.Snapshot().Group(r.group); g != nil {
		if i := slices.IndexFunc(g.Instances, func(i cluster.Instance) bool { return i.ID == r.instance }); i >= 0 {
			return &g.Instances[i]
		}
	}
	return nil
}

// readBack reports whether the Fleet was read after the last write to the removal's group, and shows its machines.
func (c *Controller) readBack(r *removal) bool {
	g := c.store.Snapshot().Group(r.group)
	return c.fleet.Fault == nil && !c.writing(r.group) && (g == nil || g.Fault == nil)
}

// followMachine sees a deletion through once the Node has gone, which some controllers delete before the machine.
func (c *Controller) followMachine(r *removal) {
	if !c.readBack(r) {
		return
	}
	machine := c.machineOf(r)
	switch {
	case machine == nil:
		c.deleted(r)
		c.end(r)
	case machine.State == cluster.Deleting, machine.Marked:
		c.takenUp(r)
	case !c.before(r.since.Add(settleTime)): // the planner takes it from here, as a machine that has lost its node
		c.recordNode(r, report.Remove, report.Failed,
			cluster.Findingf(ReasonMachineStayed, "%s has gone, but its machine %s has not", r.node, r.instance))
		c.end(r)
	}
}

// confirm checks what a Remove really did, by a Fleet that was read after it.
func (c *Controller) confirm(r *removal, n *cluster.Node, m cluster.Member) {
	if !c.readBack(r) {
		return
	}
	outcome := records.OutcomeOf(r.failure)
	switch {
	case m.Group == nil:
		if c.machineOf(r) == nil {
			c.deleted(r)
		}
		if n.Unready == "" && !n.Deleting && !c.before(r.since.Add(orphanTime)) {
			c.fail(r, cluster.Findingf(ReasonMachineStayed, "%s is still ready, and is in no group any more", r.node))
		}
	case m.Instance.State == cluster.Deleting:
		c.takenUp(r)
		if held := m.Instance.Held; held != nil && held.Reason == cluster.ReasonAwaitingController {
			c.warnIfLate(r, *held)
		}
	case fleet.AboutToGo(m):
		c.warnIfLate(r, cluster.Findingf(ReasonMachineStayed,
			"machine %s is marked, but its controller has not deleted it", r.instance).
			WithFix("check that the machine controller is running"))
	case outcome == report.Done:
		if !c.before(r.since.Add(settleTime)) {
			c.fail(r, stayed(r, m.Group))
		}
	case outcome == report.Failed || r.removes.Tries >= removeTries:
		why := cluster.Findingf(ReasonDeletionFailed, "machine %s was not deleted: %v", r.instance, r.failure)
		why.Fix = r.failure.Fix
		c.fail(r, why)
	case !c.before(r.removes.Next): // Remove is idempotent, so it can be made again, after every check
		c.enter(r, state.Draining)
		r.group, r.instance = m.Group.ID, m.Instance.ID
		r.clear, r.going, r.failure, r.progress = false, false, nil, c.now
	}
}

// warnIfLate reports, once, a machine controller that is slow to take a deletion up.
func (c *Controller) warnIfLate(r *removal, why cluster.Finding) {
	if !r.late && !c.before(r.since.Add(faultTime)) {
		r.late = true
		c.recordNode(r, report.Remove, report.Warned, why)
	}
}

// takenUp notes that a machine is on its way out.
func (c *Controller) takenUp(r *removal) {
	if r.going {
		return
	}
	r.going = true
	c.planAgain()
	if r.record.Action != "" {
		c.memory.Removed(r.group, c.now)
		c.noteRemoved(r)
	}
}

// deleted notes that a machine has gone. The removal lasts until its Node has gone too.
func (c *Controller) deleted(r *removal) {
	c.takenUp(r)
	if !r.gone && r.record.Action != "" {
		c.recordRemoval(r, report.Done)
	}
	r.gone = true
}

// setAside reports a deletion or a return to service that has taken too long, and lets other work go on without it.
func (c *Controller) setAside(r *removal) {
	waiting := r.Phase == state.Deleting || r.Phase == state.Cancelling
	if !waiting || r.Overdue || c.before(r.since.Add(state.SlowDeletion)) {
		return
	}
	r.Overdue = true
	c.scaleDown.stale = true
	if r.Phase == state.Cancelling || r.late { // which have been reported
		return
	}
	why := cluster.Findingf(plan.ReasonDeletionStuck, "machine %s is still there after %s", r.instance, state.SlowDeletion)
	why.Fix = "see in the cloud or its machine controller what the deletion waits for"
	switch machine := c.machineOf(r); {
	case r.gone:
		why.Message = fmt.Sprintf("machine %s has gone, and its Node %s is still there", r.instance, r.node)
		why.Fix = "check that a cloud controller manager runs, or kubectl delete node " + r.node
	case machine != nil && machine.Held != nil:
		why.Message += ": " + machine.Held.Message
		why.Fix = cmp.Or(machine.Held.Fix, why.Fix)
		why.Command = machine.Held.Command
	}
	c.recordNode(r, report.Remove, report.Warned, why)
}

func stayed(r *removal, g *cluster.Group) cluster.Finding {
	why := cluster.Findingf(ReasonMachineStayed, "%s kept machine %s, which it was asked to delete", g.ID, r.instance)
	if went := without(r.others, fleet.Staying(g)); len(went) > 0 {
		why.Message += ", and lost " + strings.Join(went, ", ")
	}
	return why
}
