package state

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/backoff"
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// Memory is what one Snapshot cannot show: timers, back-offs and what has been learned. The zero value is ready.
// The controller calls Observe before each decision and tells it of each action; the planners only read it.
type Memory struct {
	// Removals are those that the controller has begun and not finished, by node.
	Removals map[string]*Removal

	groups  map[string]GroupMemory
	owners  sets.Set[string] // this cluster's; replaced, never changed
	Actions lastActions
	// ReserveOwed says that the last scale-up was for pending pods. If those are a burst, its reserve is still to come.
	ReserveOwed bool
	since       time.Time // the first decision, of this process or of one whose saved state it has
	// Unneeded is nil until the first scale-down plan has ended. Until then the timers are read from the soft taints.
	Unneeded        map[string]time.Time
	TaintedSince    map[string]time.Time // the timers of the nodes that we have tainted; replaced, never changed
	Postponed       map[string]bool      // whether such a timer goes on now that its removal is cancelled
	LastEviction    map[string]time.Time // our last eviction under each PDB
	Reopened        map[string]Reopening // by node
	FailedRemovals  map[string]failedRemoval
	disagreements   disagreements
	growth          []demandSample // oldest first; replaced, never changed
	Moves           MoveMemory
	Expander        ExpanderAnswers
	TargetFleet     *plan.TargetFleet     // replaced, never changed
	Trials          map[string]plan.Trial // by group; replaced, never changed
	LastReplacement time.Time             // when consolidation last added nodes
}

// GroupMemory is copied by value: what it points to is replaced, never changed.
type GroupMemory struct {
	savedGroup

	Actions lastActions
	// absent holds the machines that have no node. It is nil until the group has been observed.
	absent        map[string]absence
	joined        map[string]start // the machines that had a node when last observed
	joinedInOrder []machineStart   // the same, in the order of their nodes
	// unmade is how far the target is above the number of machines, and unmadeSince when that last changed.
	unmade      int
	unmadeSince time.Time
	LastArrival time.Time
	Delivered   time.Time // when the newest machine that has become a node was asked for
	requested   Load      // when last observed
	forGrowth   bool      // its latest scale-up was
	refusal     refusal
	// DeclinedUntil is until when the gRPC expander's refusal of nodes for running pods holds.
	DeclinedUntil time.Time
	scaleUp       scaleUp
	foreign       int                  // of the provider's target
	deleting      map[string]time.Time // since when each machine has been seen to be deleted
}

// start is how far a node has come with starting.
type start int

const (
	started start = iota
	starting
	gaveUp // we saw it run out of time
)

type machineStart struct {
	id  string
	how start
}

// absence is a machine without a node.
type absence struct {
	since  time.Time // when we first saw it so
	lost   bool      // it had a node before
	blamed bool      // its group has been backed off for it
	// inherited says that it was there when this process first saw its group.
	inherited bool
}

// lastActions start the three --scale-down-delay-after-* delays.
type lastActions struct {
	Add     time.Time `json:"add,omitzero"`
	Remove  time.Time `json:"remove,omitzero"`
	Failure time.Time `json:"failure,omitzero"`
}

type failedRemoval struct {
	Why cluster.Finding
	At  time.Time
}

// put sets an entry of a map that may be nil.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (m *Memory) update(group string, change func(*GroupMemory)) {
	g := m.groups[group]
	change(&g)
	put(&m.groups, group, g)
}

// ScaledUp notes a scale-up that was, or may have been, made.
func (m *Memory) ScaledUp(p plan.ScaleUp, now time.Time) {
	m.update(p.Group, func(g *GroupMemory) {
		g.refusal.granted += p.To - p.From
		g.forGrowth = p.ForGrowth
	})
	if p.For == plan.ForReplacement { // it is made so that nodes can go, and so starts no pause
		m.LastReplacement = now
		m.update(p.Group, func(g *GroupMemory) {
			t := &g.ForFleet
			// Nodes that have come, and have been neither used nor removed, are still to be judged.
			if t.Added.IsZero() || t.Until.After(t.Added) || g.Delivered.Before(t.Added) {
				t.Added = now.Truncate(time.Second)
			}
			t.Asked, t.Got = p.To, 0
		})
		return
	}
	m.Actions.Add = now
	m.update(p.Group, func(g *GroupMemory) { g.Actions.Add = now })
	if p.For == plan.ForMove {
		m.Moves.scaledUpFor(p.Pods, now)
		m.update(p.Group, func(g *GroupMemory) { g.ForMoves.Added = now.Truncate(time.Second) })
		return
	}
	m.ReserveOwed = p.Reason == plan.ReasonPendingPods
	m.disagreements.scaledUp(p.Pods, now)
	m.sampleDemand(p.Pods, now)
	m.Expander = ExpanderAnswers{}
}

// ScaleUpFailed backs a group off after a scale-up that was refused.
func (m *Memory) ScaleUpFailed(group string, f cluster.Failure, o *plan.Options, now time.Time) {
	m.update(group, func(g *GroupMemory) { g.backOff(f, &o.Health, now) })
}

// backOff doubles the wait only if the last one had ended: one stock-out often fails many machines.
func (g *GroupMemory) backOff(f cluster.Failure, h *plan.Health, now time.Time) {
	g.refusal = refusal{until: g.refusal.until}
	wait := backoff.Exponential{First: h.InitialBackoff, Max: h.MaxBackoff}
	doublings := 0
	if last := g.Backoff; last != nil {
		wait.First = last.Until.Sub(last.At)
		if !now.Before(last.Until) {
			doublings = 1
		}
	}
	g.Backoff = &plan.Backoff{Failure: f, At: now, Until: now.Add(wait.After(doublings))}
}

// KeepTimers keeps the unneeded timers of a finished scale-down plan.
func (m *Memory) KeepTimers(s plan.ScaleDownPlan) {
	m.Unneeded = make(map[string]time.Time, len(s.Disruptions))
	m.TaintedSince = s.TaintedSince
	m.TargetFleet = s.TargetFleet
	m.Trials = s.Trials
	for _, r := range s.Disruptions {
		m.Unneeded[r.Node] = r.Since
	}
	maps.DeleteFunc(m.Postponed, func(node string, _ bool) bool {
		return m.TaintedSince[node].IsZero() && m.Removals[node] == nil
	})
}

// Evicted notes an eviction of ours, so that the PDB that it spent is waited for and not taken for a blocker.
func (m *Memory) Evicted(s *cluster.Snapshot, p *cluster.Pod, now time.Time) {
	for _, b := range s.PDBsOf(p.Class) {
		put(&m.LastEviction, b.Key, now)
	}
}

// Removed starts the pause that follows a deletion.
func (m *Memory) Removed(group string, now time.Time) {
	m.Actions.Remove = now
	m.update(group, func(g *GroupMemory) { g.Actions.Remove = now })
}

// RemovalFailed starts the pause that follows a failure.
func (m *Memory) RemovalFailed(group string, now time.Time) {
	m.Actions.Failure = now
	m.update(group, func(g *GroupMemory) { g.Actions.Failure = now })
}

// KeepFailed keeps a node whose removal has failed for as long as that pause, with this reason.
func (m *Memory) KeepFailed(node string, why cluster.Finding, now time.Time) {
	put(&m.FailedRemovals, node, failedRemoval{Why: why, At: now})
}

// Clone returns a copy for a planner on another goroutine.
func (m *Memory) Clone() *Memory {
	c := *m
	c.Removals = make(map[string]*Removal, len(m.Removals))
	for node, r := range m.Removals {
		c.Removals[node] = new(*r)
	}
	c.groups = maps.Clone(m.groups)
	c.Unneeded = maps.Clone(m.Unneeded)
	c.LastEviction = maps.Clone(m.LastEviction)
	c.FailedRemovals = maps.Clone(m.FailedRemovals)
	c.disagreements.classes = maps.Clone(m.disagreements.classes)
	c.Postponed = maps.Clone(m.Postponed)
	c.Reopened = maps.Clone(m.Reopened)
	c.Moves = m.Moves.clone()
	return &c
}
