package plan

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

// CapacityOptions steer ProvisioningRequests, CapacityBuffers and CapacityQuotas.
type CapacityOptions struct {
	Kinds rbac.Capacity // that are turned on
	// ProcessorInstance, if set, has only the capacity checks served that name it.
	ProcessorInstance string
	// InitialBackoff and MaxBackoff bound a request's wait after a miss.
	InitialBackoff, MaxBackoff time.Duration
}

// StatusWrite is a change to a ProvisioningRequest, CapacityBuffer or CapacityQuota. It holds only if the object is
// still at the resource version that was read.
type StatusWrite struct {
	Object custom.Object // with its new status
	Delete bool          // the object itself, instead
}
