package disrupt

import (
	"cmp"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// Candidate is a node that a source has proposed and no rule keeps. Whether it can go depends on the room elsewhere.
type Candidate struct {
	Contents

	Node           *state.Node
	Utilization    Utilization
	AboveThreshold bool
	Proposal       plan.Disruption
	Verdict        *plan.NodeVerdict
	Hold           *cluster.Finding // why it may not be touched just now
	Since          time.Time        // unneeded since
	Moves          []plan.Move
	jobs           *jobWait // nil unless it waits for some
	// Worth puts it ahead of other candidates. It starts as what the unrequested part of the node costs an hour, for
	// each pod that must move.
	Worth float64

	// For consolidation: whether it could go with no new node, and what its removal is worth an hour.
	Chosen bool
	Gain   float64

	otherwise *plan.Disruption // see Demote
}

// Keep gives the verdict that the node stays.
func (c *Candidate) Keep(why cluster.Finding) {
	c.Verdict.Finding = why
	c.Verdict.Also = plan.AppendFound(nil, c.Hold)
}

// Free reports whether nothing holds the node for long. A jammed PDB is freed in two minutes, which is no reason to
// drain other nodes onto this one.
func (c *Candidate) Free() bool { return c.Hold == nil || c.Hold == c.jam }

// MostWorthwhile orders candidates. Those whose timers have run longest come early, so that the choice is stable.
func MostWorthwhile(a, b *Candidate) int {
	return cmp.Or(
		plan.TrueFirst(a.Free(), b.Free()),
		plan.TrueFirst(a.Node.State == plan.NodeUnready, b.Node.State == plan.NodeUnready),
		plan.TrueFirst(len(a.Movable) == 0, len(b.Movable) == 0),
		a.Since.Compare(b.Since),
		plan.TrueFirst(a.Node.Unschedulable, b.Node.Unschedulable),
		cmp.Compare(b.Worth, a.Worth),
		cmp.Compare(a.Utilization.ratio, b.Utilization.ratio))
}
