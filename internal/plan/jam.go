package plan

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// The API server charges a budget for an eviction, and then deletes the pod. If the caller dies in between, the pod
// stays, and the budget is jammed: only the disruption controller can take the charge back, and it waits for chargeLife.

// ReasonBudgetJammed holds the nodes that need such a budget.
const ReasonBudgetJammed cluster.Reason = "BudgetJammed"

const (
	// JamTime is how old a charge must be before its eviction is taken to have been cut short.
	JamTime    = 10 * time.Second
	chargeLife = 2 * time.Minute
)

// Jammed says that a budget allows nothing while it is charged for an eviction that did not happen, or is nil.
// Before is told of the time at which that may change.
func Jammed(b *cluster.Budget, before func(time.Time) bool) *cluster.Finding {
	if b.Allowed > 0 || b.ChargedAt.IsZero() || before(b.ChargedAt.Add(JamTime)) {
		return nil
	}
	return new(finding(ReasonBudgetJammed, "PodDisruptionBudget %s is charged for an eviction that was cut short, until Kubernetes frees it at %s",
		b.Key, clock(b.ChargedAt.Add(chargeLife))))
}
