// Package taint says what the taints of Kubernetes and of common tools tell of a node.
package taint

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// Has reports whether a list has a taint with this key and effect.
func Has(taints []corev1.Taint, t corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(o corev1.Taint) bool { return o.MatchTaint(&t) })
}

// Own leaves out the taints that tell of a node's state.
func Own(h *plan.Health, n *cluster.Node) []corev1.Taint {
	var own []corev1.Taint
	for _, t := range n.Taints {
		if !isPassing(h, t.Key) {
			own = append(own, corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
		}
	}
	return own
}

// IsStartup reports whether a taint keeps a node of any age from counting as ready.
func IsStartup(h *plan.Health, key string) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
	return key == plan.CloudUninitializedTaint || key == plan.MachineUninitializedTaint ||
		slices.Contains(h.StartupTaints, key) || slices.ContainsFunc(h.StartupTaintPrefixes, hasPrefix) ||
		hasPrefix("startup-taint.cluster-autoscaler.kubernetes.io/") ||
		hasPrefix("ignore-taint.cluster-autoscaler.kubernetes.io/")
}

// IsEnding reports whether a taint announces that the node is about to be drained, stopped or taken away.
func IsEnding(key string) bool {
	switch key {
	case cluster.HardTaint, corev1.TaintNodeOutOfService, "node.cloudprovider.kubernetes.io/shutdown",
		"cloud.google.com/impending-node-termination", "karpenter.sh/disrupted", "karpenter.sh/disruption":
		return true
	}
	domain, _, _ := strings.Cut(key, "/")
	return domain == "aws-node-termination-handler" || domain == "remediator.kubernetes.azure.com" ||
		domain == "remediator.aks.microsoft.com"
}

// isPassing reports whether a taint tells of one node's state, and not of its group.
func isPassing(h *plan.Health, key string) bool {
	switch key {
	case cluster.SoftTaint, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable,
		corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure,
		corev1.TaintNodeNetworkUnavailable, cluster.MoveTaint,
		"node.cluster.x-k8s.io/outdated-revision", "NodeWithImpairedVolumes",
		"weave.works/kured-node-reboot", "UpdateInProgress":
		return true
	}
	return IsEnding(key) || IsStartup(h, key) || slices.Contains(h.StatusTaints, key) ||
		policy.IsLoadTaint(key) ||
		strings.HasPrefix(key, "status-taint.cluster-autoscaler.kubernetes.io/")
}
