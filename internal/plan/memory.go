package plan

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Memory is what one Snapshot cannot show: timers, back-offs and what has been learned. The zero value is ready.
// The controller calls Observe before each decision and tells it of each action; the planners only read it.
type Memory struct {
	// Removing holds the nodes whose removal the controller has begun and not finished.
	Removing map[string]Stage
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
)

// Backoff keeps a group that failed out of purchases for a while.
type Backoff struct {
	Failure cluster.Failure `json:"failure"`
	At      time.Time       `json:"at"`
	Until   time.Time       `json:"until"`
}

// Observe learns from a Snapshot: templates, boot times, arrivals, and back-offs for machines that failed.
func (m *Memory) Observe(s *cluster.Snapshot, o *Options, now time.Time) { panic("unbuilt") }

// Bought notes a purchase that was, or may have been, made.
func (m *Memory) Bought(p Purchase, now time.Time) { panic("unbuilt") }

// GrowFailed backs a group off after a purchase that was refused.
func (m *Memory) GrowFailed(group string, f cluster.Failure, o *Options, now time.Time) {
	panic("unbuilt")
}

// Shrunk keeps the unneeded timers of a finished Shrink.
func (m *Memory) Shrunk(s Shrinkage) { panic("unbuilt") }

// Evicted notes an eviction of ours, so that the budget that it spent is waited for and not taken for a blocker.
func (m *Memory) Evicted(s *cluster.Snapshot, p *cluster.Pod, now time.Time) { panic("unbuilt") }

// Removed starts the pause that follows a deletion.
func (m *Memory) Removed(group string, now time.Time) { panic("unbuilt") }

// RemovalFailed starts the pause that follows a failure, and keeps the node for that long with this reason.
func (m *Memory) RemovalFailed(node, group string, why cluster.Finding, now time.Time) {
	panic("unbuilt")
}

// Clone returns a copy for a planner on another goroutine.
func (m *Memory) Clone() *Memory { panic("unbuilt") }

// Hints returns what is worth keeping across a restart, versioned and capped. It changes only when they do.
func (m *Memory) Hints() []byte { panic("unbuilt") }

// Restore takes back the Hints of an earlier process. On an error it takes none.
func (m *Memory) Restore(hints []byte) error { panic("unbuilt") }

// Grow decides what to buy and what to give up on.
func Grow(in Input) Growth { panic("unbuilt") }

// Shrink decides which nodes can go. It may take seconds on the largest clusters.
func Shrink(in Input) Shrinkage { panic("unbuilt") }

// Drain is what is left to do on a node that is being removed.
type Drain struct {
	// Blocked, if set, says why the removal must be given up.
	Blocked *cluster.Finding
	// Moves are the pods still to evict, hardest to place first.
	Moves []Move
	// Leaving are the pods that are terminating and must be waited for.
	Leaving []*cluster.Pod
	// Daemons are the DaemonSet pods.
	Daemons []*cluster.Pod
}

// Recheck judges a removal in progress again, given the pods that are really on the node: the drain rules, the
// group's minimum and state, a pause, and a place for every pod after the pending ones have theirs.
func Recheck(in Input, node string, pods []*cluster.Pod) Drain { panic("unbuilt") }
