package control

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

const (
	// batchTime is how long a cleared node waits for the looks at others of its group, to share one Remove.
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
	removes pace
	failure *cluster.Failure // of the last Remove
	// others are the machines of the group that were meant to stay.
	others []string
	gone   bool // the machine has been seen to go
	late   bool // we have said that it is slow to
}

func (r *removal) cleared(now time.Time) bool {
	return r.phase == draining && !r.busy && r.clear && r.fresh(now) && len(r.daemons) == 0 && !r.hasPods()
}

// deleteCleared asks for the machines of the nodes that a fresh look has found free, in one call for each group.
func (c *Controller) deleteCleared() {
	var groups []string
	batches := map[string][]*removal{}
	for _, r := range c.removals {
		if r.cleared(c.now) && !c.writing(r.group) {
			if batches[r.group] == nil {
				groups = append(groups, r.group)
			}
			batches[r.group] = append(batches[r.group], r)
			c.before(r.looked.Add(lookLife)) // for another look, if it has to wait that long
		}
	}
	for _, id := range groups {
		g, batch := c.store.Snapshot().Group(id), batches[id]
		looking := c.count(func(r *removal) bool { return r.group == id && r.phase == draining && r.busy && !r.hasPods() })
		if looking > 0 && c.before(batch[0].looked.Add(batchTime)) {
			continue
		}
		if g.Atomic && c.count(func(r *removal) bool { return r.group == id && r.phase < deleting }) > len(batch) {
			continue
		}
		if batch = c.withinBounds(g, slices.DeleteFunc(batch, func(r *removal) bool { return !c.judge(r) })); len(batch) > 0 {
			c.remove(g, batch)
		}
	}
}

// withinBounds fails the removals that would take a group below its minimum or split an atomic one. The planner allows
// neither; this is the last line of defence.
func (c *Controller) withinBounds(g *cluster.Group, batch []*removal) []*removal {
	room := min(len(batch), max(0, c.size(g)-g.Min))
	why := finding(ReasonGroupChanged, "%s has a target of %d and a minimum of %d", g.ID, c.size(g), g.Min)
	if g.Atomic && room < g.Target {
		room, why = 0, finding(ReasonGroupChanged, "%s goes only as a whole, and not all of its nodes can", g.ID)
	}
	for _, r := range batch[room:] {
		c.fail(r, why)
	}
	return batch[:room]
}

func (c *Controller) remove(g *cluster.Group, batch []*removal) {
	var ids []string
	for _, r := range batch {
		ids = append(ids, r.instance)
	}
	for _, earlier := range c.removals {
		if earlier.group == g.ID {
			earlier.others = without(earlier.others, ids)
		}
	}
	others := without(staying(g), ids)
	for i, r := range batch {
		c.awaitDeletion(r)
		r.busy, r.asked, r.others = true, true, others
		r.record.From, r.record.To = c.size(g)-i, c.size(g)-i-1
	}
	w := &write{from: g.Target, to: g.Target - len(ids), deletes: ids}
	c.send(g.ID, w, func(ctx context.Context, p provider.Provider) error {
		return p.Remove(ctx, g.ID, ids)
	}, func(f *cluster.Failure) {
		for _, r := range batch {
			r.busy, r.failure, r.since = false, f, c.now
			r.removes.tried(c.now, time.Second, settleTime)
			if outcomeOf(f) == report.Unclear && r.removes.tries == 1 {
				c.recordWrite(r.record, f)
			}
		}
	})
}

func (c *Controller) awaitDeletion(r *removal) {
	c.enter(r, deleting)
	c.memory.Removing[r.node] = plan.Deleting
}

// staying lists the machines that are not being deleted.
func staying(g *cluster.Group) []string {
	var ids []string
	for i := range g.Instances {
		if g.Instances[i].State != cluster.Deleting {
			ids = append(ids, g.Instances[i].ID)
		}
	}
	return ids
}

// without returns a copy, since the removals of a batch share one list.
func without(all, ids []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(id string) bool { return slices.Contains(ids, id) })
}

// aboutToGo reports whether a machine is marked and its group has more machines than its target. Its controller has
// yet to choose then, and without the mark it would choose one that was not drained.
func aboutToGo(m cluster.Member) bool {
	return m.Instance.Marked && len(staying(m.Group)) > m.Group.Target
}

// confirm checks what a Remove really did, by a Fleet that was read after it.
func (c *Controller) confirm(r *removal, n *cluster.Node, m cluster.Member) {
	if g := c.store.Snapshot().Group(r.group); c.fleet.fault != nil || c.writing(r.group) || g != nil && g.Fault != nil {
		return
	}
	outcome := outcomeOf(r.failure)
	switch {
	case m.Group == nil:
		c.deleted(r)
		if n.Unready == "" && !n.Deleting && !c.before(r.since.Add(orphanTime)) {
			c.fail(r, finding(ReasonMachineStayed, "%s is still ready, and is in no group any more", r.node))
		}
	case m.Instance.State == cluster.Deleting:
		c.deleted(r)
	case aboutToGo(m):
		if !r.late && !c.before(r.since.Add(faultTime)) {
			r.late = true
			why := finding(ReasonMachineStayed, "machine %s is marked, but its controller has not deleted it", r.instance)
			why.Fix = "check that the machine controller is running"
			c.recordNode(r, report.Remove, report.Warned, why)
		}
	case outcome == report.Done:
		if !c.before(r.since.Add(settleTime)) {
			c.fail(r, stayed(r, m.Group))
		}
	case outcome == report.Failed || r.removes.tries >= removeTries:
		why := finding(ReasonDeletionFailed, "machine %s was not deleted: %v", r.instance, r.failure)
		why.Fix = r.failure.Fix
		c.fail(r, why)
	case !c.before(r.removes.next): // Remove is idempotent, so it can be made again, after every check
		c.enter(r, draining)
		r.group, r.instance = m.Group.ID, m.Instance.ID
		r.clear, r.failure, r.progress = false, nil, c.now
		c.memory.Removing[r.node] = plan.Draining
	}
}

// deleted notes that a machine is going. The removal lasts until its Node has gone too.
func (c *Controller) deleted(r *removal) {
	if r.gone {
		return
	}
	r.gone, c.shrink.urgent = true, true
	if r.record.Action != "" {
		c.memory.Removed(r.group, c.now)
		c.recordRemoval(r, report.Done)
	}
}

func stayed(r *removal, g *cluster.Group) cluster.Finding {
	why := finding(ReasonMachineStayed, "%s kept machine %s, which it was asked to delete", g.ID, r.instance)
	if went := without(r.others, staying(g)); len(went) > 0 {
		why.Message += ", and lost " + strings.Join(went, ", ")
	}
	return why
}
