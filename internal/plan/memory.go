package plan

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Memory is what one Snapshot cannot show: timers, back-offs and what has been learned. The zero value is ready.
// The controller calls Observe before each decision and tells it of each action; the planners only read it.
type Memory struct {
	// Removing holds the nodes whose removal the controller has begun and not finished.
	Removing map[string]Stage

	groups  map[string]groupMemory
	owners  sets.Set[string] // this cluster's; replaced, never changed
	actions lastActions
	since   time.Time // the first decision, of this process or of one whose hints it has
	// unneeded is nil until the first Shrink has ended. Until then the timers are read from the soft taints.
	unneeded map[string]time.Time
	closed   map[string]time.Time // the timers of the nodes that we have closed; replaced, never changed
	putOff   map[string]bool      // whether such a timer goes on now that its node is given back
	spent    map[string]time.Time // our last eviction under each budget
	failed   map[string]failedRemoval
	doubts   doubts
	moves    moveMemory
	advice   advice
	aim      *aim      // replaced, never changed
	replaced time.Time // when consolidation last bought
}

// groupMemory is copied by value: what it points to is replaced, never changed.
type groupMemory struct {
	groupHints

	actions lastActions
	// absent holds the machines that have no node. It is nil until the group has been observed.
	absent map[string]absence
	joined map[string]start // the machines that had a node when last observed
	// unmade is how far the target is above the number of machines, and unmadeSince when that last changed.
	unmade      int
	unmadeSince time.Time
	lastArrival time.Time
	scaleUp     scaleUp
	foreign     int                  // of the provider's target
	deleting    map[string]time.Time // since when each machine has been seen to be deleted
}

// start is how far a node has come with starting.
type start int

const (
	started start = iota
	starting
	gaveUp // we saw it run out of time
)

// absence is a machine without a node.
type absence struct {
	since  time.Time // when we first saw it so
	lost   bool      // it had a node before
	blamed bool      // its group has been backed off for it
	// inherited says that it was there when this process first saw its group.
	inherited bool
}

// lastActions start the three pauses of scale-down.
type lastActions struct {
	Add     time.Time `json:"add,omitzero"`
	Remove  time.Time `json:"remove,omitzero"`
	Failure time.Time `json:"failure,omitzero"`
}

type failedRemoval struct {
	why cluster.Finding
	at  time.Time
}

// Stage is how far a removal has come.
type Stage int

const (
	// Closed means tainted, or about to be, with no pod evicted yet.
	Closed Stage = iota + 1
	// Draining means that evictions have begun.
	Draining
	// Deleting means that the provider has been asked, and has lowered the target.
	Deleting
	// Overdue means that its deletion, or its return to service, has taken so long that nothing waits for it any more.
	Overdue
)

// removing reports whether any removal is under way that other work should wait for.
func (m *Memory) removing() bool {
	for _, stage := range m.Removing {
		if stage != Overdue {
			return true
		}
	}
	return false
}

// Backoff keeps a group that failed out of purchases for a while.
type Backoff struct {
	Failure cluster.Failure `json:"failure"`
	At      time.Time       `json:"at"`
	Until   time.Time       `json:"until"`
}

// put sets an entry of a map that may be nil.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (m *Memory) update(group string, change func(*groupMemory)) {
	g := m.groups[group]
	change(&g)
	put(&m.groups, group, g)
}

// Bought notes a purchase that was, or may have been, made.
func (m *Memory) Bought(p Purchase, now time.Time) {
	if p.Reason == ReasonConsolidation { // it is made so that nodes can go, and so starts no pause
		m.replaced = now
		m.update(p.Group, func(g *groupMemory) { g.ForFleet.Bought = now.Truncate(time.Second) })
		return
	}
	m.actions.Add = now
	m.update(p.Group, func(g *groupMemory) { g.actions.Add = now })
	if p.Reason == ReasonRoomForMove {
		m.moves.boughtFor(p.Pods, now)
		m.update(p.Group, func(g *groupMemory) { g.ForMoves.Bought = now.Truncate(time.Second) })
		return
	}
	m.doubts.bought(p.Pods, now)
	m.advice = advice{}
}

// GrowFailed backs a group off after a purchase that was refused.
func (m *Memory) GrowFailed(group string, f cluster.Failure, o *Options, now time.Time) {
	m.update(group, func(g *groupMemory) { g.backOff(f, &o.Health, now) })
}

// backOff doubles the wait only if the last one had ended: one stock-out often fails many machines.
func (g *groupMemory) backOff(f cluster.Failure, h *Health, now time.Time) {
	wait := h.InitialBackoff
	if last := g.Backoff; last != nil {
		if wait = last.Until.Sub(last.At); !now.Before(last.Until) {
			wait *= 2
		}
	}
	g.Backoff = &Backoff{Failure: f, At: now, Until: now.Add(min(wait, h.MaxBackoff))}
}

// Shrunk keeps the unneeded timers of a finished Shrink.
func (m *Memory) Shrunk(s Shrinkage) {
	m.unneeded, m.closed, m.aim = make(map[string]time.Time, len(s.Removals)), s.closed, s.aim
	for _, r := range s.Removals {
		m.unneeded[r.Node] = r.Since
	}
	maps.DeleteFunc(m.putOff, func(node string, _ bool) bool { return m.closed[node].IsZero() && m.Removing[node] == 0 })
}

// Evicted notes an eviction of ours, so that the budget that it spent is waited for and not taken for a blocker.
func (m *Memory) Evicted(s *cluster.Snapshot, p *cluster.Pod, now time.Time) {
	for _, b := range s.BudgetsOf(p.Class) {
		put(&m.spent, b.Key, now)
	}
}

// Removed starts the pause that follows a deletion.
func (m *Memory) Removed(group string, now time.Time) {
	m.actions.Remove = now
	m.update(group, func(g *groupMemory) { g.actions.Remove = now })
}

// RemovalFailed starts the pause that follows a failure, and keeps the node for that long with this reason.
func (m *Memory) RemovalFailed(node, group string, why cluster.Finding, now time.Time) {
	m.actions.Failure = now
	m.update(group, func(g *groupMemory) { g.actions.Failure = now })
	put(&m.failed, node, failedRemoval{why: why, at: now})
}

// Clone returns a copy for a planner on another goroutine.
func (m *Memory) Clone() *Memory {
	c := *m
	c.Removing, c.groups, c.unneeded = maps.Clone(m.Removing), maps.Clone(m.groups), maps.Clone(m.unneeded)
	c.spent, c.failed, c.doubts.classes = maps.Clone(m.spent), maps.Clone(m.failed), maps.Clone(m.doubts.classes)
	c.putOff, c.moves = maps.Clone(m.putOff), m.moves.clone()
	return &c
}
