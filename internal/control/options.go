package control

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// Options are the user's settings. Each field is the flag of like name, and the flag table holds its default.
type Options struct {
	Plan      plan.Options
	Namespace string
	DryRun    bool
	// ScanInterval is the longest that a change waits for the shrink half of a plan. Growth does not wait for it.
	ScanInterval time.Duration

	MaxRemovals int // --max-scale-down-parallelism
	MaxDrains   int // --max-drain-parallelism
	// SoftTaints is the most soft taints that change in one scan. Zero turns them off.
	SoftTaints      int
	Cordon          bool
	DelayAfterTaint time.Duration
	EvictionTime    time.Duration // --max-pod-eviction-time
	DeletionDelay   time.Duration // --node-deletion-delay-timeout
	DetachTime      time.Duration // --volume-detach-timeout
	// Grace caps the pods' grace periods, in rising order of priority. --max-graceful-termination-sec gives one band.
	Grace                []GraceBand
	EvictDaemonsEmpty    bool
	EvictDaemonsOccupied bool
}

// GraceBand caps the grace period of pods from one priority up. A cap of zero is none.
type GraceBand struct {
	Priority int32
	Cap      time.Duration
}
