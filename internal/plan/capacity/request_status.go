package capacity

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

func requestStatuses(c *state.Cluster, made *plan.ScaleUpPlan) (writes []plan.StatusWrite) {
	for _, r := range origins[*request](c) {
		switch {
		case !r.served || r.DeletionTimestamp != nil:
		case r.stage == stageEnded:
			if !c.Now.Before(r.last.LastTransitionTime.Add(lifetime)) {
				writes = append(writes, plan.StatusWrite{Object: r.ProvisioningRequest, Delete: true})
			}
		default:
			status := r.nextStatus(c, made)
			if !slices.Equal(status.Conditions, r.Status.Conditions) || !maps.Equal(status.Details, r.Status.Details) {
				next := *r.ProvisioningRequest
				next.Status = status
				writes = append(writes, plan.StatusWrite{Object: &next})
			}
		}
	}
	return writes
}

// nextStatus takes a request one stage on, at most. So BookingExpired, which hides Provisioned from Kueue, never
// comes in the same write.
func (r *request) nextStatus(c *state.Cluster, made *plan.ScaleUpPlan) custom.RequestStatus {
	next := conditionsOf(r, r.Status.Conditions, c.Now)
	next.set(accepted, true, accepted, "The request is accepted")
	added := scaleUpOf(r.ProvisioningRequest)
	v := plan.VerdictOn(made.Demands, r.demand.Subject)
	hasNodes := r.stage == stageProvisioning || r.stage == stageInDoubt
	// Until these pass, a miss says nothing of whether the request can be met.
	unsure := made.ExpanderRequest != nil || hasNodes && (c.Halted != nil || c.Snapshot.FleetFault != nil)

	switch idle := r.demand.Idle; {
	case r.ends.Type != "":
		next.set(r.ends.Type, true, r.ends.Reason, r.ends.Message)
		added.abandon(next.now)
	case r.stage == stageBooked:
	case idle != nil && idle.Reason == ReasonNoneWanted, idle == nil && v.State == plan.DemandMet:
		reason := text.Either(hasNodes, "CapacityIsProvisioned", "CapacityIsFound")
		next.set(provisioned, true, reason, "Capacity is found in the cluster")
		added = scaleUp{}
	case idle != nil && idle.Reason == plan.ReasonUnreadable && !hasNodes:
		next.set(provisioned, false, "FailedToCheckCapacity", sentence(*idle))
	case idle != nil:
	case v.State == plan.DemandArriving:
		next.set(provisioned, false, isProvisioning,
			fmt.Sprintf("nodes are on their way, and ready nodes have room for %d of its %d pods", v.Ready, v.Wanted))
		added.extend(c, v.Groups, next.now)
	case unsure:
	case r.stage == stageProvisioning:
		next.set(provisioned, false, isInDoubt, sentence(v.Finding))
		next.restart(provisioned)
	case r.stage == stageInDoubt && c.Now.Before(r.last.LastTransitionTime.Add(doubtTime)):
	case strings.EqualFold(strings.TrimSpace(r.Spec.Parameters.NoRetry), "true"):
		next.set(failed, true, isNotFound, sentence(v.Finding))
		added.abandon(next.now)
	default:
		next.set(provisioned, false, isNotFound, sentence(v.Finding))
		next.restart(provisioned)
		added.abandon(next.now)
	}
	return custom.RequestStatus{Conditions: next.list, Details: added.storedIn(r.Status.Details)}
}
