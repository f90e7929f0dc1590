package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// machine is an instance that has no node.
type machine struct {
	*cluster.Instance
	absence

	unproven bool // nothing shows that it is this cluster's
}

// askedAt is when the wait for the machine's node began.
func (m machine) askedAt() time.Time {
	if m.lost || m.Created.IsZero() {
		return m.since
	}
	return m.Created
}

// sortMachines finds a group's machines that have no node, and returns how many of all are not being deleted.
func (c *census) sortMachines(g *group, resembling map[string]*node) (alive int) {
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
		a, seen := g.memory.absent[instance.ID]
		if !seen {
			_, lost := g.memory.joined[instance.ID]
			a = absence{since: c.Now, lost: lost, inherited: g.memory.absent == nil}
		}
		m := machine{Instance: instance, absence: a}
		m.unproven = !c.proven(g, m)
		if resembling[m.ID] != nil {
			g.resembled = append(g.resembled, m)
			continue
		}
		// The provider names a node for it that this cluster does not show: it has lost it, or serves another cluster.
		elsewhere := m.NodeName != "" && m.State == cluster.Running && !m.lost && !g.young(instance, c.Now)
		switch {
		case elsewhere && !c.ownedBy(m.Owner): // even if we asked for it
			g.counts.Elsewhere++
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

// countMachines works out what is on its way to a group. It needs only the target and the list of machines, so a
// restart changes nothing.
func (c *census) countMachines(g *group, resembling map[string]*node) {
	alive := c.sortMachines(g, resembling)
	g.unmade, g.unmadeSince = min(max(0, g.Target-alive), mostUnmade), c.Now
	if g.unmade == g.memory.unmade {
		g.unmadeSince = g.memory.unmadeSince
	}
	for _, a := range g.absent {
		switch {
		case a.State == cluster.Failed:
			g.counts.Failed++
		case !c.before(a.askedAt().Add(g.provisionTime)):
			g.counts.LongUnregistered++
		default:
			g.counts.Unregistered++
			c.await(g, a)
			if a.unproven {
				g.unproven++
			}
		}
	}
	// A group with a fault may be paused, and would then make no more machines.
	if g.unmade > 0 && g.Fault == nil && c.before(g.unmadeSince.Add(g.provisionTime)) {
		if c.onSchedule(g, g.unmadeSince) {
			g.onTime += g.unmade
		} else {
			g.overdue += g.unmade
		}
	}
	g.hopeless = g.counts.Failed + g.counts.LongUnregistered + g.unproven
	if g.unmadeTimedOut(c.Now) {
		g.hopeless += g.unmade
	}
	// Machines beyond the target, as in a rollout, replace others and add no room.
	g.onTime = max(0, g.onTime-max(0, alive-g.Target))
	g.counts.Arriving = g.counts.Starting + g.onTime
	for _, n := range g.joining {
		if n.state == NodeStarting {
			g.counts.Unregistered++
			g.counts.Arriving++
		}
	}
	g.healthy = !c.tooMany(g.counts.Unready+g.counts.LongUnregistered, len(g.nodes)+g.counts.LongUnregistered)
	g.Group = c.withoutForeign(g)
}

// await counts a machine that is within its provision time as on time, as overdue, or not at all.
func (c *census) await(g *group, m machine) {
	switch {
	case m.lost:
	case m.unproven && g.bootTime == 0 && !c.before(m.askedAt().Add(unprovenPatience)):
	case c.onSchedule(g, m.askedAt()):
		g.onTime++
	case !m.unproven:
		g.overdue++
	}
}

// leastPatience keeps a group that boots in seconds from being given up on for a hiccup.
const leastPatience = 20 * time.Second

// onSchedule is false once machines have taken twice the usual boot time, and the group has stopped delivering. A node
// that has registered since, and is in no group yet, may be such a delivery.
func (c *census) onSchedule(g *group, askedAt time.Time) bool {
	if !c.unidentified.Before(askedAt.Truncate(time.Second)) {
		return true
	}
	patience := max(2*g.bootTime, leastPatience)
	return g.bootTime == 0 || c.before(askedAt.Add(patience)) || c.before(g.memory.lastArrival.Add(patience/2))
}

func (g *group) young(i *cluster.Instance, now time.Time) bool {
	return now.Sub(i.Created) < g.provisionTime
}

func (g *group) timedOut(m machine, now time.Time) bool {
	return m.State != cluster.Failed && now.Sub(m.askedAt()) >= g.provisionTime
}

func (g *group) unmadeTimedOut(now time.Time) bool {
	return g.unmade > 0 && now.Sub(g.unmadeSince) >= g.provisionTime
}

// bootTimeOnRecord is the median time from a machine's creation to its node's. Gaps too short for a boot, or past
// the provision time, are those of machines that were adopted or that registered again.
func (g *group) bootTimeOnRecord() time.Duration {
	var took []time.Duration
	for _, n := range g.nodes {
		if d := n.Created.Sub(n.instance.Created); d >= leastPatience && d < g.provisionTime {
			took = append(took, d)
		}
	}
	if len(took) == 0 {
		return 0
	}
	slices.Sort(took)
	return took[len(took)/2]
}

// SlowDeletion is how long a deletion may take before it is reported, and other work stops waiting for it.
const SlowDeletion = 5 * time.Minute

// stuckDeletions names the machines that are slow to go, with what holds the first of them, or is nil. A single plan
// cannot time a deletion, and names those of which the provider says that something holds them.
func (c *census) stuckDeletions(g *group) *cluster.Finding {
	var ids []string
	var held *cluster.Finding
	for _, m := range g.deleting {
		since, seen := g.memory.deleting[m.ID]
		if (c.Eventually && m.Held != nil) || (seen && !c.before(since.Add(SlowDeletion))) {
			ids = append(ids, m.ID)
			held = cmp.Or(held, m.Held)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	f := finding(ReasonDeletionStuck, "%s still has %s being deleted: %s", g.ID, count(len(ids), "machine"), some(ids, ", "))
	f.Fix = "see in the cloud or its machine controller what the deletion waits for"
	if held != nil {
		f.Message += "; " + held.Message
		f.Fix = cmp.Or(held.Fix, f.Fix)
	}
	return &f
}
