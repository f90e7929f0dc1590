package state

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Observe learns from a Snapshot: templates, boot times, arrivals, and back-offs for machines that failed. It
// returns the cluster state that it learned from, and whether New would still give the same.
func (m *Memory) Observe(in Input) (c *Cluster, current bool) {
	s, o, now := in.Snapshot, in.Options, in.Now
	m.recall(s, now)
	m.learnOwners(s)
	for _, g := range s.Groups {
		m.update(g.ID, func(gm *GroupMemory) {
			gm.expire(g, o, now)
			if s.MarksOwner {
				gm.scaleUp = scaleUp{}
			} else if g.Fault == nil {
				gm.claim(g)
			}
		})
	}
	c = New(in)
	current = true
	for _, g := range c.Groups {
		m.update(g.ID, func(gm *GroupMemory) {
			gm.track(g, now)
			gm.foreign = g.listed.Target - g.Target
			if g.Fault == nil { // or its machines may not be listed
				gm.keepOwn(g, m.owners)
			}
			gm.blame(g, &o.Health, now)
			g.followNewNodes(&gm.ForMoves, now, func(n *Node) bool { return plan.InUse(n.Node) },
				func(*Node) bool { return true })
			g.followNewNodes(&gm.ForFleet, now, func(n *Node) bool { return slices.ContainsFunc(n.Pods, plan.Serves) },
				func(n *Node) bool { return n.State == plan.NodeLeaving })
			isNew := func(n *Node) bool { return gm.ForFleet.Has(n.Node) }
			if added := gm.ForFleet.Added; !added.IsZero() && !gm.Delivered.Before(added) && g.Fault == nil &&
				!slices.ContainsFunc(g.Nodes, isNew) {
				gm.ForFleet.Wasted(now) // they have come and gone, perhaps between two decisions
			}
			gm.ForFleet.Got = min(gm.ForFleet.Asked, max(gm.ForFleet.Got, len(g.Nodes)-g.Counts.Leaving))
			if g.learned != nil {
				gm.Learned = g.learned
				gm.LearnedAt = now.Truncate(time.Hour)
			}
			gm.requested = g.load()
			g.Memory.requested = gm.requested // New does not read it
			current = current && reflect.DeepEqual(gm, &g.Memory)
		})
	}
	if s.FleetFault == nil && len(s.Groups) > 0 {
		maps.DeleteFunc(m.groups, func(id string, _ GroupMemory) bool { return s.Group(id) == nil })
	}
	maps.DeleteFunc(m.LastEviction, func(_ string, at time.Time) bool { return now.Sub(at) > evictionMemory })
	maps.DeleteFunc(m.FailedRemovals, func(_ string, f failedRemoval) bool {
		return now.Sub(f.At) >= o.ScaleDown.DelayAfterFailure
	})
	maps.DeleteFunc(m.Reopened, func(_ string, r Reopening) bool { return now.Sub(r.At) > reopenMemory })
	m.Moves.expire(now)
	return c, current
}

// recall finds the scale-ups that an earlier process did not live to store: the machines that were made in its time.
func (m *Memory) recall(s *cluster.Snapshot, now time.Time) {
	m.since = NotAfter(cmp.Or(m.since, now), now)
	for _, g := range s.Groups {
		for i := 0; i < len(g.Instances) && m.groups[g.ID].absent == nil; i++ {
			if made := g.Instances[i].Created; made.After(m.since) && m.since.Before(now) &&
				made.After(m.groups[g.ID].Actions.Add) {
				m.update(g.ID, func(gm *GroupMemory) { gm.Actions.Add = made })
				m.Actions.Add = Later(m.Actions.Add, made)
			}
		}
	}
	m.Actions, m.LastReplacement = m.Actions.notAfter(now), NotAfter(m.LastReplacement, now)
}

// NotAfter returns the earlier of two times.
func NotAfter(t, limit time.Time) time.Time {
	if t.After(limit) {
		return limit
	}
	return t
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

func (a lastActions) notAfter(t time.Time) lastActions {
	return lastActions{NotAfter(a.Add, t), NotAfter(a.Remove, t), NotAfter(a.Failure, t)}
}

// expire forgets what a new definition or the passing of time has made void.
func (gm *GroupMemory) expire(g *cluster.Group, o *plan.Options, now time.Time) {
	if g.Fault == nil && g.Definition != gm.Definition {
		if gm.Definition != "" {
			gm.savedGroup = savedGroup{DefinedAt: now, Own: gm.Own}
		}
		gm.Definition = g.Definition
	}
	// What was stored under a clock that has since been set back must not last until the clock catches up.
	gm.DefinedAt, gm.Actions = NotAfter(gm.DefinedAt, now), gm.Actions.notAfter(now)
	if b := gm.Backoff; b != nil && (b.At.After(now) || b.Until.Sub(b.At) > o.Health.MaxBackoff) {
		gm.Backoff = &plan.Backoff{Failure: b.Failure, At: now,
			Until: now.Add(min(b.Until.Sub(b.At).Abs(), o.Health.MaxBackoff))}
	}
	if gm.Backoff != nil && now.Sub(gm.Backoff.At) > o.Health.BackoffReset && now.After(gm.Backoff.Until) {
		gm.Backoff = nil
	}
	if gm.Learned != nil && now.Sub(gm.LearnedAt)-time.Hour > o.ScaleUp.TemplateLifetime {
		gm.Learned = nil
	}
}

// track follows each machine from its creation to its node, and times the journey.
func (gm *GroupMemory) track(g *Group, now time.Time) {
	absent := make(map[string]absence, len(g.absent))
	for _, a := range slices.Concat(g.absent, g.foreign, g.resembled) {
		absent[a.ID] = a.absence
	}
	var deleting map[string]time.Time
	for _, m := range g.deleting {
		put(&deleting, m.ID, NotAfter(cmp.Or(gm.deleting[m.ID], now), now))
	}
	gm.deleting = deleting
	starts := make([]machineStart, len(g.Nodes))
	for i, n := range g.Nodes {
		was, known := gm.startOf(n.Instance.ID, i)
		how := started
		switch {
		case known && was == started && n.Unready != "": // it has broken since, however young it is
		case n.State == plan.NodeStarting:
			how = starting
		case n.Stalled != "" && was != started:
			how = gaveUp
			if was == starting {
				g.stalled = n
			}
		}
		starts[i] = machineStart{n.Instance.ID, how}
		if was, ok := gm.absent[n.Instance.ID]; ok && !was.lost {
			gm.arrived(Machine{Instance: n.Instance, absence: was}, now)
		}
	}
	if gm.BootSeconds == 0 {
		gm.BootSeconds = int(g.bootTimeOnRecord().Seconds())
	}
	if g.unmade != gm.unmade {
		gm.unmade, gm.unmadeSince = g.unmade, now
	}
	gm.absent = absent
	if !slices.Equal(starts, gm.joinedInOrder) {
		gm.joinedInOrder = starts
		gm.joined = make(map[string]start, len(starts))
		for _, s := range starts {
			gm.joined[s.id] = s.how
		}
	}
}

// startOf looks a machine up in joined. Its position among the group's nodes has seldom changed, and is tried first.
func (gm *GroupMemory) startOf(id string, position int) (how start, known bool) {
	if position < len(gm.joinedInOrder) && gm.joinedInOrder[position].id == id {
		return gm.joinedInOrder[position].how, true
	}
	how, known = gm.joined[id]
	return how, known
}

// arrived moves the usual boot time a quarter of the way to the latest. That counts as twice the usual at most, since a
// machine that has waited for stock says nothing about a boot.
func (gm *GroupMemory) arrived(m Machine, now time.Time) {
	gm.LastArrival = now
	if m.inherited && m.Created.IsZero() { // it began to boot before this process started, nobody knows when
		return
	}
	if m.askedAt().After(gm.Delivered) {
		gm.Delivered = m.askedAt()
	}
	seconds := max(1, int(now.Sub(m.askedAt()).Seconds()))
	if gm.BootSeconds > 0 {
		seconds = (3*gm.BootSeconds + min(seconds, 2*gm.BootSeconds) + 2) / 4
	}
	gm.BootSeconds = seconds
}

// blame backs the group off, once, for each machine that failed, never came or never finished starting.
func (gm *GroupMemory) blame(g *Group, h *plan.Health, now time.Time) {
	if g.Fault != nil {
		return
	}
	timeout := func(format string, args ...any) {
		gm.backOff(plan.Timeout(fmt.Sprintf(format, args...)), h, now)
	}
	for _, a := range g.absent {
		switch {
		case a.blamed || a.lost || a.unproven:
			continue
		case a.Failure != nil:
			gm.backOff(*a.Failure, h, now)
		case g.timedOut(a, now):
			timeout("machine %s did not join within %s", a.ID, text.Duration(g.provisionTime))
			gm.ForFleet.Wasted(now) // it was paid for
		default:
			continue
		}
		a.blamed = true
		gm.absent[a.ID] = a.absence
	}
	backedOff := gm.Backoff != nil && gm.Backoff.At.After(g.unmadeSince)
	if g.unmadeTimedOut(now) && !backedOff {
		timeout("%s not created within %s", text.Count(g.unmade, "machine"), text.Duration(g.provisionTime))
	}
	if n := g.stalled; n != nil {
		timeout("node %s did not finish starting: %s", n.Name, n.Stalled)
	}
}
