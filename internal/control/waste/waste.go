// Package waste watches the running loop for actions that did not pay: nodes that went without ever taking a pod,
// evictions from a node that then stayed, and moves that were undone. Once may be chance. From the second time in a
// row, the Watcher backs the action off in the Memory and returns a Record. None of this outlasts the process.
package waste

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/backoff"
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// streakLife is how long after its last back-off a streak is forgotten.
const streakLife = 2 * time.Hour

// repeatWait is the back-off of drains and moves. Scale-ups have their group's.
var repeatWait = backoff.Exponential{First: 10 * time.Minute, Max: 6 * time.Hour}

// Watcher is told of the loop's actions and of what became of them.
type Watcher struct {
	memory *state.Memory
	opts   *plan.Options

	streaks   map[subject]streak
	additions map[string][]addition // by group, oldest first
	used      sets.Set[string]      // the nodes that have been seen with a workload
	moved     map[types.UID]time.Time
	cutShort  map[string]int // how many pods were left on each node whose drain gave up waiting for a PDB
	swept     time.Time
}

// NewWatcher returns a Watcher that keeps its back-offs in m.
func NewWatcher(m *state.Memory, o *plan.Options) *Watcher {
	return &Watcher{
		memory: m, opts: o, streaks: map[subject]streak{}, additions: map[string][]addition{},
		used: sets.New[string](), moved: map[types.UID]time.Time{}, cutShort: map[string]int{},
	}
}

// subject is what a kind of waste is counted for: a group, a node or an owner.
type subject struct {
	reason      cluster.Reason
	group, name string
}

// streak is a run of actions that did not pay.
type streak struct {
	times     int
	nextRound time.Time
	until     time.Time // the end of its back-off
}

// wasted counts an action that did not pay, and reports whether it is a repeat. Actions that began before nextRound
// will not be counted: ten drains that fail together are one failure.
func (w *Watcher) wasted(of subject, began, nextRound, now time.Time) (_ streak, repeat bool) {
	s := w.streaks[of]
	if began.Before(s.nextRound) {
		return s, false
	}
	s.times++
	s.nextRound, s.until = nextRound, now
	if s.times > 1 {
		s.until = now.Add(repeatWait.After(s.times - 2))
	}
	w.streaks[of] = s
	return s, s.times > 1
}

// Sweep forgets, once a minute, what can no longer count.
func (w *Watcher) Sweep(snapshot func() *cluster.Snapshot, now time.Time) {
	if now.Sub(w.swept) < time.Minute {
		return
	}
	s := snapshot()
	w.swept = now
	maps.DeleteFunc(w.streaks, func(_ subject, k streak) bool { return now.Sub(k.until) > streakLife })
	maps.DeleteFunc(w.moved, func(_ types.UID, at time.Time) bool { return now.Sub(at) > undoTime })
	maps.DeleteFunc(w.used, func(node string, _ sets.Empty) bool {
		return s.Node(node) == nil && w.memory.Removals[node] == nil
	})
	maps.DeleteFunc(w.cutShort, func(node string, _ int) bool { return s.Node(node) == nil })
	maps.DeleteFunc(w.additions, func(group string, _ []addition) bool { return s.Group(group) == nil })
}

func backOff(why cluster.Finding, group, node string) *report.Record {
	return &report.Record{Finding: why, Action: report.BackOff, Outcome: report.Warned, Group: group, Node: node}
}
