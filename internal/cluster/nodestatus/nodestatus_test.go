package nodestatus

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func tainted(keys ...string) *corev1.Node {
	n := &corev1.Node{}
	for _, key := range keys {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	return n
}

func reporting(conditions ...corev1.NodeCondition) *corev1.Node {
	return &corev1.Node{Status: corev1.NodeStatus{Conditions: conditions}}
}

func labelled(key, value string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{key: value}}}
}

func TestOnlyWordThatAMachineStopsIsANotice(t *testing.T) {
	const handler = "aws-node-termination-handler/"
	type condition = corev1.NodeCondition
	for name, c := range map[string]struct {
		node          *corev1.Node
		notice, final bool
	}{
		"AWS spot":             {tainted(handler + "spot-itn"), true, true},
		"AWS maintenance":      {tainted(handler + "scheduled-maintenance"), true, false},
		"both":                 {tainted(handler+"scheduled-maintenance", handler+"spot-itn"), true, true},
		"AWS's hint":           {tainted(handler + "rebalance-recommendation"), false, false},
		"GKE maintenance":      {labelled(MaintenanceLabel, "ONGOING"), true, false},
		"GKE maintenance soon": {labelled(MaintenanceTimeLabel, "1800000000"), false, false},
		"a spot label":         {labelled("cloud.google.com/gke-spot", "true"), false, false},
		"AKS spot":             {reporting(condition{Type: "PreemptionScheduled", Status: "True"}), true, true},
		"AKS at rest":          {reporting(condition{Type: "PreemptionScheduled", Status: "False"}), false, false},
		"an AKS freeze":        {reporting(condition{Type: "VMEventScheduled", Status: "True"}), false, false},
		"OpenShift":            {reporting(condition{Type: "Terminating", Status: "True"}), true, true},
		"out of service":       {tainted(corev1.TaintNodeOutOfService), true, false},
		"not ready":            {reporting(condition{Type: "Ready", Status: "False"}), false, false},
		"a graceful shutdown": {
			reporting(condition{Type: "Ready", Status: "False", Message: "[PLEG is slow, node is shutting down]"}), true, false,
		},
	} {
		if got := NoticeOf(c.node); (got != nil) != c.notice || got != nil && got.Final != c.final {
			t.Errorf("%s: got %+v, want a notice: %t, final: %t", name, got, c.notice, c.final)
		}
	}
}

func TestTheOldestProblemCountsUnlessTheKubeletIsSilent(t *testing.T) {
	at := func(kind corev1.NodeConditionType, status corev1.ConditionStatus, second int64) corev1.NodeCondition {
		return corev1.NodeCondition{Type: kind, Status: status, LastTransitionTime: metav1.Unix(second, 0)}
	}
	for name, c := range map[string]struct {
		node *corev1.Node
		want *Problem
	}{
		"healthy":      {reporting(at("Ready", "True", 1), at("KernelReady", "True", 1), at("Other", "", 1)), nil},
		"short of RAM": {reporting(at("MemoryPressure", "True", 1)), nil},
		"two": {
			reporting(at("Ready", "False", 9), at("KernelDeadlock", "True", 5)),
			&Problem{Condition: "KernelDeadlock=True", Since: time.Unix(5, 0)},
		},
		"silent": {
			reporting(at("StorageReady", "False", 5), at("Ready", "Unknown", 9)),
			&Problem{Condition: "Ready=Unknown", Since: time.Unix(9, 0), Silent: true},
		},
	} {
		if diff := cmp.Diff(c.want, ProblemOf(c.node)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
