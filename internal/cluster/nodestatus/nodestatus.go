// Package nodestatus reads what a Node says of its machine: that the cloud is about to stop it ([NoticeOf]), or that it
// is unhealthy ([ProblemOf]).
package nodestatus

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Labels that GKE puts on one node for its host's maintenance. The second comes days ahead, and is no notice.
const (
	MaintenanceLabel     = "cloud.google.com/active-node-maintenance"
	MaintenanceTimeLabel = "cloud.google.com/scheduled-maintenance-time"
)

// Notice is word that a node's machine is about to stop, or has stopped.
type Notice struct {
	Sign string // such as "the taint KEY"
	// Final says that the machine will not come back, as it may after a reboot or maintenance.
	Final bool
}

// The signs of a Notice, each with whether it is Final. AWS's rebalance recommendation is only a hint, and AKS's
// VMEventScheduled also announces a freeze of a few seconds, so neither is here.
var (
	noticeTaints = map[string]bool{
		"aws-node-termination-handler/spot-itn":                  true,
		"aws-node-termination-handler/asg-lifecycle-termination": false, // its group is already taking it away
		"aws-node-termination-handler/scheduled-maintenance":     false,
		"cloud.google.com/impending-node-termination":            false,
		"remediator.kubernetes.azure.com/unschedulable":          false,
		"remediator.aks.microsoft.com/unschedulable":             false,
		"node.cloudprovider.kubernetes.io/shutdown":              false,
		corev1.TaintNodeOutOfService:                             false,
	}
	noticeConditions = map[corev1.NodeConditionType]bool{"PreemptionScheduled": true, "Terminating": true}
)

// NoticeOf returns a node's notice, or nil. Of several, a Final one counts.
func NoticeOf(o *corev1.Node) *Notice {
	var notice *Notice
	note := func(sign string, final bool) {
		if notice == nil || final && !notice.Final {
			notice = &Notice{Sign: sign, Final: final}
		}
	}
	for _, t := range o.Spec.Taints {
		if final, listed := noticeTaints[t.Key]; listed {
			note("the taint "+t.Key, final)
		}
	}
	for _, c := range o.Status.Conditions {
		holds := c.Status == corev1.ConditionTrue
		if final, listed := noticeConditions[c.Type]; listed && holds {
			note("the condition "+string(c.Type), final)
		}
		if c.Type == corev1.NodeReady && !holds && strings.Contains(c.Message, "node is shutting down") {
			note("a kubelet that is shutting down", false)
		}
	}
	if o.Labels[MaintenanceLabel] == "ONGOING" {
		note("the label "+MaintenanceLabel, false)
	}
	return notice
}

// Problem is a condition that shows a node to be unhealthy.
type Problem struct {
	Condition string // such as Ready=Unknown
	Since     time.Time
	// Silent says that the kubelet has stopped reporting, so that it ends no pod.
	Silent bool
}

// unhealthy holds the status in which each condition is a Problem. They are the kubelet's, node-problem-detector's, and
// those of EKS's and AKS's node agents.
var unhealthy = map[corev1.NodeConditionType]corev1.ConditionStatus{
	corev1.NodeReady:                   corev1.ConditionFalse,
	corev1.NodeDiskPressure:            corev1.ConditionTrue,
	corev1.NodeNetworkUnavailable:      corev1.ConditionTrue,
	"KernelDeadlock":                   corev1.ConditionTrue,
	"ReadonlyFilesystem":               corev1.ConditionTrue,
	"KernelReady":                      corev1.ConditionFalse,
	"NetworkingReady":                  corev1.ConditionFalse,
	"StorageReady":                     corev1.ConditionFalse,
	"ContainerRuntimeReady":            corev1.ConditionFalse,
	"AcceleratedHardwareReady":         corev1.ConditionFalse,
	"kubernetes.azure.com/NodeHealthy": corev1.ConditionFalse,
}

// ProblemOf returns the problem that a node has had for longest, or nil. A silent kubelet outranks any other.
func ProblemOf(o *corev1.Node) *Problem {
	var oldest *Problem
	for _, c := range o.Status.Conditions {
		silent := c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
		if bad, listed := unhealthy[c.Type]; !silent && (!listed || c.Status != bad) {
			continue
		}
		p := &Problem{Condition: string(c.Type) + "=" + string(c.Status), Since: c.LastTransitionTime.UTC(), Silent: silent}
		if silent {
			return p
		}
		if oldest == nil || p.Since.Before(oldest.Since) {
			oldest = p
		}
	}
	return oldest
}
