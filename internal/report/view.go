package report

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// View is a Plan with the cluster that it was made for. It never changes, so any goroutine may render it.
type View struct {
	Time     time.Time
	Snapshot *cluster.Snapshot
	Plan     *plan.Plan
	Options  *plan.Options
	// SavedState are the controller's to keep across a restart.
	SavedState []byte
}
