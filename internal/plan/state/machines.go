package state

import (
	"cmp"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Machine is an instance that has no node.
type Machine struct {
	*cluster.Instance
	absence

	unproven bool // nothing shows that it is this cluster's
}

// askedAt is when the wait for the machine's node began.
func (m Machine) askedAt() time.Time {
	if m.lost || m.Created.IsZero() {
		return m.since
	}
	return m.Created
}

// sortMachines finds a group's machines that have no node, and returns how many of all are not being deleted.
func (c *Cluster) sortMachines(g *Group, resembling map[string]*Node) (alive int) {
	for i := range g.Instances {
		instance := &g.Instances[i]
		if instance.State == cluster.Deleting {
			g.deleting = append(g.deleting, instance)
			continue
		}
		alive++
		if g.tied[i] {
			continue
		}
		a, seen := g.Memory.absent[instance.ID]
		if !seen {
			_, lost := g.Memory.joined[instance.ID]
			a = absence{since: c.Now, lost: lost, inherited: g.Memory.absent == nil}
		}
		m := Machine{Instance: instance, absence: a}
		m.unproven = !c.proven(g, m)
		if resembling[m.ID] != nil || c.mayHaveJoined(g, m) {
			g.resembled = append(g.resembled, m)
			continue
		}
		// The provider names a node for it that this cluster does not show: it has lost it, or serves another cluster.
		elsewhere := m.NodeName != "" && m.State == cluster.Running && !m.lost && !g.young(instance, c.Now)
		switch {
		case elsewhere && !c.ownedBy(m.Owner): // even if we asked for it
			g.Counts.Elsewhere++
			g.foreign = append(g.foreign, m)
		case m.unproven && !c.mayBeComing(g, m):
			g.foreign = append(g.foreign, m)
		default:
			m.lost = m.lost || elsewhere
			g.absent = append(g.absent, m)
		}
	}
	return alive
}

// mostUnmade bounds the machines that are counted on in one group, whatever its target says: twice as many nodes as
// Kubernetes supports.
const mostUnmade = 10_000

// faultPatience is how long machines that are not listed yet are counted on in a group with a fault. One failed read
// passes sooner, and a paused group makes no machines.
const faultPatience = time.Minute

// countMachines works out what is on its way to a group. It needs only the target and the list of machines, so a
// restart changes nothing.
func (c *Cluster) countMachines(g *Group, resembling map[string]*Node) {
	alive := c.sortMachines(g, resembling)
	g.unmade = min(max(0, g.Target-alive), mostUnmade)
	g.unmadeSince = c.Now
	g.Delivery.LastMade = g.Memory.Delivered
	if g.unmade == g.Memory.unmade {
		g.unmadeSince = g.Memory.unmadeSince
	}
	for _, m := range g.resembled {
		g.Delivery.made(m.askedAt())
	}
	for _, a := range g.absent {
		switch {
		case a.State == cluster.Failed:
			g.Counts.Failed++
		case !c.Before(a.askedAt().Add(g.provisionTime)):
			g.Counts.LongUnregistered++
		default:
			g.Counts.Unregistered++
			c.await(g, a)
			if a.unproven {
				g.Unproven++
			}
		}
	}
	mayMake := g.Fault == nil || c.Before(g.unmadeSince.Add(faultPatience))
	if g.unmade > 0 && mayMake && c.Before(g.unmadeSince.Add(g.provisionTime)) {
		g.expect(g.unmade, g.unmadeSince, false, c.onSchedule(g, g.unmadeSince, false))
	}
	if asked := g.Delivery.UnmadeSince; !asked.IsZero() {
		g.Delivery.Lagging = c.Now.Sub(asked) > g.patience(false)/2
	}
	g.Unusable = g.Counts.Failed + g.Counts.LongUnregistered + g.Unproven
	if g.unmadeTimedOut(c.Now) {
		g.Unusable += g.unmade
	}
	// Machines beyond the target, as in a rollout, replace others and add no room.
	g.OnTime = max(0, g.OnTime-max(0, alive-g.Target))
	g.Counts.Arriving = g.Counts.Starting + g.OnTime
	for _, n := range g.joining {
		if n.State == plan.NodeStarting {
			g.Counts.Unregistered++
			g.Counts.Arriving++
		}
	}
	g.healthy = !c.tooMany(g.Counts.Unready+g.Counts.LongUnregistered, len(g.Nodes)+g.Counts.LongUnregistered)
	g.Group = c.withoutForeign(g)
}

// await counts a machine that is within its provision time as on time, as overdue, or not at all.
func (c *Cluster) await(g *Group, m Machine) {
	if m.lost || m.unproven && g.slowestBoot == 0 && !c.Before(m.askedAt().Add(unprovenPatience)) {
		return
	}
	made := m.made() || m.unproven // the wait for one that may be another cluster's is not cut short
	onTime := c.onSchedule(g, m.askedAt(), made)
	if onTime || !m.unproven {
		g.expect(1, m.askedAt(), made, onTime)
	}
}

func (g *Group) young(i *cluster.Instance, now time.Time) bool {
	return now.Sub(i.Created) < g.provisionTime
}

func (g *Group) timedOut(m Machine, now time.Time) bool {
	return m.State != cluster.Failed && now.Sub(m.askedAt()) >= g.provisionTime
}

func (g *Group) unmadeTimedOut(now time.Time) bool {
	return g.unmade > 0 && now.Sub(g.unmadeSince) >= g.provisionTime
}

// SlowDeletion is how long a deletion may take before it is reported, and other work stops waiting for it.
const SlowDeletion = 5 * time.Minute

// stuckDeletions names the machines that are slow to go, with what holds the first of them, or is nil. A single plan
// cannot time a deletion, and names those of which the provider says that something holds them.
func (c *Cluster) stuckDeletions(g *Group) *cluster.Finding {
	var ids []string
	var held *cluster.Finding
	for _, m := range g.deleting {
		since, seen := g.Memory.deleting[m.ID]
		if (c.Eventually && m.Held != nil) || (seen && !c.Before(since.Add(SlowDeletion))) {
			ids = append(ids, m.ID)
			held = cmp.Or(held, m.Held)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	f := cluster.Findingf(plan.ReasonDeletionStuck, "%s still has %s being deleted: %s",
		g.ID, text.Count(len(ids), "machine"), text.Some(ids, ", "))
	f.Fix = "see in the cloud or its machine controller what the deletion waits for"
	if held != nil {
		f.Message += "; " + held.Message
		f.Fix = cmp.Or(held.Fix, f.Fix)
		f.Command = held.Command
	}
	return &f
}
