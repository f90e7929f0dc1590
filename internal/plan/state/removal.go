package state

import "github.com/bellows-autoscaler/bellows/internal/cluster"

// Phase is where a removal is:
//
//	Chosen → Tainting → Queued → Draining ⇄ Deleting → Ended
//	   └────────┴─────────┴─────────┴──────────┴→ Cancelling → Ended
type Phase int

// The phases, in order.
const (
	Chosen     Phase = iota // by the planner or by an earlier process, and not checked since
	Tainting                // the taint is being written
	Queued                  // waiting for bindings under way to finish, and for its turn
	Draining                // evicting, waiting for pods and volumes, and reading the node for the last time
	Deleting                // the provider has been asked
	Cancelling              // the taint is being taken off
	Ended
)

// Removal is how far the controller has come with one Disruption. The controller changes it, and the planner reads it.
type Removal struct {
	Cause cluster.Reason // the Disruption's
	Batch int            // likewise
	Phase Phase
	// Committed says that a pod has been evicted, or that the machine has been asked for.
	Committed bool
	// Failing says that a write of this phase has failed, and Overdue that the phase has taken so long that nothing
	// waits for it any more.
	Failing, Overdue bool
}

// CanTakePods reports whether pending pods may count on the node: its removal can be cancelled, or is being.
// Like the other methods, it is false for nil.
func (r *Removal) CanTakePods() bool {
	if r != nil && r.Phase == Cancelling {
		return !r.Failing && !r.Overdue
	}
	return r != nil && r.Phase < Deleting && !r.Committed
}

// Evicting reports whether the drain has begun, and goes on.
func (r *Removal) Evicting() bool { return r != nil && r.Phase < Deleting && r.Committed }

// Deleted reports whether the provider has been asked for the machine, so that it has left its group's target.
func (r *Removal) Deleted() bool { return r != nil && r.Phase == Deleting }

// Progress orders removals by how much would be lost by cancelling them.
func (r *Removal) Progress() int {
	switch {
	case r.Deleted():
		return 2
	case r.Evicting():
		return 1
	}
	return 0
}

// RemovalUnderWay reports whether any removal is under way that other work should wait for.
func (m *Memory) RemovalUnderWay() bool {
	for _, r := range m.Removals {
		if !r.Overdue {
			return true
		}
	}
	return false
}
