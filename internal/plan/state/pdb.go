package state

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// The API server charges a PDB for an eviction, and then deletes the pod. If the caller dies in between, the pod
// stays, and the PDB is jammed: only the disruption controller can take the charge back, and it waits for chargeLife.

const (
	// JamTime is how old a charge must be before its eviction is taken to have been cut short.
	JamTime    = 10 * time.Second
	chargeLife = 2 * time.Minute
	// chargeSlack allows for a slow disruption controller, and for its clock.
	chargeSlack = 30 * time.Second
)

// Jammed says that a PDB allows nothing while it is charged for an eviction that did not happen, or is nil.
// Before is told of the time at which that may change.
func (m *Memory) Jammed(b *cluster.PDB, before func(time.Time) bool) *cluster.Finding {
	if !m.Charged(b, before) || before(b.ChargedAt.Add(JamTime)) {
		return nil
	}
	return new(cluster.Findingf(plan.ReasonPDBJammed,
		"PodDisruptionBudget %s is charged for an eviction that was cut short, until Kubernetes frees it at %s",
		b.Key, text.Clock(b.ChargedAt.Add(chargeLife))))
}

// Charged reports whether a PDB waits for a charge to be freed. One that has granted us an eviction since has room
// beside the charge, and one that should have been freed by now is not worth waiting for.
func (m *Memory) Charged(b *cluster.PDB, before func(time.Time) bool) bool {
	return b.Allowed == 0 && !b.ChargedAt.IsZero() && !m.LastEviction[b.Key].After(b.ChargedAt.Add(JamTime)) &&
		before(b.ChargedAt.Add(chargeLife+chargeSlack))
}

// KeepsTimer reports whether a node whose removal is cancelled for this reason keeps its timer, in Memory and in its
// soft taint.
func KeepsTimer(why cluster.Reason) bool {
	return why == plan.ReasonPDBJammed || why == plan.ReasonOutsideWindow
}

// Cancelled notes why a removal was called off.
func (m *Memory) Cancelled(node string, why cluster.Reason) { put(&m.Postponed, node, KeepsTimer(why)) }
