package plan

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

// Whether one more node would pass a CapacityQuota.
const (
	ReasonCapacityQuota cluster.Reason = "CapacityQuotaReached"
	ReasonWithinQuota   cluster.Reason = "WithinQuota"
)

// SubjectQuota is the kind of a CapacityQuota as a Subject.
const SubjectQuota = "capacityquota"

// QuotaState is what a CapacityQuota does to the groups.
type QuotaState string

// The states of a quota.
const (
	QuotaWithin  QuotaState = "within"
	QuotaReached QuotaState = "reached" // it keeps some group from growing
	QuotaInvalid QuotaState = "invalid" // it limits nothing
)

// QuotaVerdict is the word on one CapacityQuota, before the plan's scale-ups.
type QuotaVerdict struct {
	cluster.Finding

	Name  string
	State QuotaState
}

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
