package metrics

import (
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// unremovableNumbers gives cluster-autoscaler's number for the nearest of its reasons to keep a node.
var unremovableNumbers = map[cluster.Reason]int{
	plan.ReasonOptedOut: 1, plan.ReasonUnreadyKept: 2, plan.ReasonNotUnneededLongEnough: 4, plan.ReasonAtMinimum: 6,
	plan.ReasonAtomicGroup: 8, plan.ReasonClusterMinimum: 9, plan.ReasonLeaving: 10,
	plan.ReasonBusy: 11, plan.ReasonDaemonSetsOnly: 11, plan.ReasonNoCheaperFleet: 11, plan.ReasonBelowMinimumSaving: 11,
	plan.ReasonNoPlace: 14, plan.ReasonTightFit: 14,
	plan.ReasonBlockedByPDB: 15, plan.ReasonNotSafeToEvict: 15, plan.ReasonNotReplicated: 15,
	plan.ReasonControllerNotFound: 15, plan.ReasonMinReplicas: 15, plan.ReasonSystemPod: 15,
	plan.ReasonLocalStorage: 15, plan.ReasonLocalVolume: 15,
	plan.ReasonUnreadable: 16, plan.ReasonAwaitingCompletion: 18, plan.ReasonWaitingForJobs: 18,
}

// unremovableNumber is 0 for a node that can go.
func unremovableNumber(n *plan.NodeVerdict) int {
	const notAutoscaled, notUnreadyLongEnough, otherReason = 3, 5, 12
	number, known := unremovableNumbers[n.Reason]
	switch {
	case n.Group == "":
		return notAutoscaled
	case n.Reason == plan.ReasonNotUnneededLongEnough && n.State == plan.NodeUnready:
		return notUnreadyLongEnough
	case known:
		return number
	case n.Remove:
		return 0
	}
	return otherReason
}

func removalLabel(reason cluster.Reason) string {
	switch reason {
	case plan.ReasonEmpty:
		return "empty"
	case plan.ReasonUnready:
		return "unready"
	case plan.ReasonUnhealthy, plan.ReasonOutdated, plan.ReasonExpired, plan.ReasonInterrupted:
		return strings.ToLower(string(reason))
	case plan.ReasonRequested:
		return "requested"
	}
	return "underutilized"
}

// limitLabels names the limits for skipped_scale_events_count, by how a Rejection's Summary ends.
var limitLabels = map[string]string{"resources: cpu": "CpuResourceLimit", "resources: memory": "MemoryResourceLimit"}

// limitsReached returns the labels of the limits that leave a pod stuck.
func limitsReached(p *plan.Plan) map[string]bool {
	reached := map[string]bool{}
	var last *cluster.Class
	for i := range p.Pods {
		if p.Pods[i].Outcome != plan.Stuck || p.Pods[i].Pod.Class == last {
			continue
		}
		last = p.Pods[i].Pod.Class
		for _, r := range p.Pods[i].Rejections {
			for ending, label := range limitLabels {
				if strings.HasSuffix(r.Summary, ending) {
					reached[label] = true
				}
			}
		}
	}
	return reached
}
