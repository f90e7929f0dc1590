package plan

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Disruption is a node that should go. A source proposes it by setting the cause, and perhaps Deadline and
// CapacityFirst. The pipeline in plan/disrupt fills in the rest.
type Disruption struct {
	cluster.Finding // the cause

	// Deadline, if set, is when the node is due, whatever its utilization and scale-down's timers say. Gates, drain
	// rules and minimums still hold.
	Deadline time.Time
	// CapacityFirst has the node replaced: see plan/replace. Its group gets a node first if its pods have no room
	// elsewhere, or if the group is at its minimum. Without a Deadline, such a node is due at once.
	CapacityFirst bool
	// Batch, if set, says that the nodes were chosen for a tight fit. They are drained in the order that was simulated,
	// at most so many at a time, and it is no failure if the last of them turns out to be needed.
	Batch int

	Node, Group, Instance string
	Since                 time.Time // unneeded since
	// Due is set once every timer and gate lets it go. Until then the node only gets the soft taint.
	Due bool
	// Closed says that the soft taint is to keep new pods off the node, while its jobs finish.
	Closed bool
	Moves  []Move // hardest to place first
}
