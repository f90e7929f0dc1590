package control

import (
	"context"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/control/grace"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// Options are the user's settings. Each field is the flag of like name, and the flag table holds its default.
type Options struct {
	Plan      plan.Options
	Namespace string
	DryRun    bool
	// Expander, unless nil, returns the groups that the server of --expander=grpc prefers. None is no preference.
	Expander func(context.Context, plan.ExpanderRequest) plan.ExpanderResponse
	// ScanInterval is the longest that a change waits for the scale-down half of a plan. Scale-up does not wait for it.
	ScanInterval time.Duration

	MaxRemovals int // --max-scale-down-parallelism
	MaxDrains   int // --max-drain-parallelism
	// SoftTaints is the most soft taints that change in one scan. Zero turns them off.
	SoftTaints      int
	DeletionCost    bool // --pod-deletion-cost
	Cordon          bool
	DelayAfterTaint time.Duration
	EvictionTime    time.Duration // --max-pod-eviction-time
	DeletionDelay   time.Duration // --node-deletion-delay-timeout
	DetachTime      time.Duration // --volume-detach-timeout
	// Grace caps the pods' grace periods. --max-graceful-termination-sec gives one band.
	Grace                grace.Bands
	EvictDaemonsEmpty    bool
	EvictDaemonsOccupied bool

	// Policy is the first descheduling policy, or nil. With Plan.MovesOnly nothing else is done: effects are then
	// given no provider, and of the API they call PodsOn and Evict only.
	Policy *policy.Policy
	// CycleInterval is --descheduling-interval, from the start of one cycle to the start of the next. Zero is one
	// cycle only with Plan.MovesOnly, and else ScanInterval, or five minutes if the cycle has used the policy's limits.
	CycleInterval time.Duration
}
