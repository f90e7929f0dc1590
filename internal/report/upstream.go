package report

import (
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// unremovableNumbers gives cluster-autoscaler's number for the nearest of its reasons to keep a node.
var unremovableNumbers = map[cluster.Reason]int{
	reasonOptedOut: 1, reasonUnreadyKept: 2, reasonNotUnneededLongEnough: 4, reasonAtMinimum: 6,
	reasonAtomicGroup: 8, reasonClusterMinimum: 9, reasonLeaving: 10,
	reasonBusy: 11, reasonDaemonSetsOnly: 11,
	reasonNoPlace: 14, reasonTightFit: 14,
	reasonBlockedByBudget: 15, reasonNotSafeToEvict: 15, reasonNotReplicated: 15,
	reasonControllerNotFound: 15, reasonMinReplicas: 15, reasonSystemPod: 15,
	reasonLocalStorage: 15, reasonLocalVolume: 15,
	reasonUnreadable: 16, reasonAwaitingCompletion: 18,
}

// unremovableNumber is 0 for a node that can go.
func unremovableNumber(n *plan.NodeVerdict) int {
	const notAutoscaled, notUnreadyLongEnough, otherReason = 3, 5, 12
	number, known := unremovableNumbers[n.Reason]
	switch {
	case n.Group == "":
		return notAutoscaled
	case n.Reason == reasonNotUnneededLongEnough && n.State == plan.NodeUnready:
		return notUnreadyLongEnough
	case known:
		return number
	}
	return choose(n.Remove, 0, otherReason)
}

func removalLabel(reason cluster.Reason) string {
	return choose(reason == reasonEmpty, "empty", choose(reason == reasonUnready, "unready", "underutilized"))
}

// atNodeCap is cluster-autoscaler's whole reason for a pod that --max-nodes-total leaves stuck.
const atNodeCap = "max total nodes in cluster reached"

func capped(p *plan.PodVerdict) bool {
	return slices.ContainsFunc(p.Refusals, func(r plan.Refusal) bool { return r.Summary == atNodeCap })
}

// limitLabels names the limits for skipped_scale_events_count, by how a Refusal's Summary ends.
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
		for _, r := range p.Pods[i].Refusals {
			for ending, label := range limitLabels {
				if strings.HasSuffix(r.Summary, ending) {
					reached[label] = true
				}
			}
		}
	}
	return reached
}
