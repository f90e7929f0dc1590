package explain

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

func TestSnapshotzHoldsTheModelAndNoSecret(t *testing.T) {
	node := ct.Node("a", "4", "16Gi")
	node.Spec.Taints = []corev1.Taint{{Key: "pool", Effect: corev1.TaintEffectNoSchedule}}
	running := ct.Owned(ct.Pod("shop/web", "a", "1500m", "1Gi"), "ReplicaSet", "web")
	running.Annotations = map[string]string{"token": "hunter2", "cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
	main := &running.Spec.Containers[0]
	main.Env = []corev1.EnvVar{{Name: "PASSWORD", Value: "hunter2"}}
	main.Args = []string{"hunter2"}
	main.Resources.Requests["nvidia.com/gpu"] = resource.MustParse("1")
	s := ct.Store([]*cluster.Group{ct.Group("g", 0, 3, "4", "16Gi", node)}, node, ct.Node("b", "2", "8Gi"), running,
		ct.Pod("shop/fits", "", "1", "1Gi"), ct.Pod("shop/waits", "", "9", "1Gi")).Snapshot()
	var out bytes.Buffer
	err := Snapshotz(&out, &report.View{Time: reporttest.Noon, Snapshot: s, Plan: &plan.Plan{ScaleUpPlan: plan.ScaleUpPlan{
		Groups: []plan.GroupVerdict{{Group: s.Groups[0], Template: s.Groups[0].Template}, {Group: &cluster.Group{ID: "no template"}}},
		Pods:   []plan.PodVerdict{{Pod: s.Pending[0], Outcome: plan.Fits}, {Pod: s.Pending[1], Outcome: plan.Stuck}},
	}}})
	if err != nil || strings.Contains(out.String(), "hunter2") {
		t.Fatalf("%v:\n%s", err, &out)
	}

	type pair struct {
		Node *corev1.Node
		Pods []*corev1.Pod
	}
	var got struct {
		NodeList                      []pair
		TemplateNodes                 map[string]pair
		UnscheduledPodsCanBeScheduled []*corev1.Pod
		StartTimestamp, EndTimestamp  time.Time
	}
	if err := json.Unmarshal(out.Bytes(), &got); err != nil || len(got.NodeList) != 2 || len(got.TemplateNodes) != 1 ||
		len(got.UnscheduledPodsCanBeScheduled) != 1 || !got.EndTimestamp.Equal(reporttest.Noon) {
		t.Fatalf("%v:\n%s", err, &out)
	}
	n := cluster.NewNode(got.NodeList[0].Node)
	p := cluster.NewPod(got.NodeList[0].Pods[0], 0)
	wantN, wantP := s.Nodes[0], s.Nodes[0].Pods[0]
	if diff := cmp.Diff(
		[]any{wantN.Labels, wantN.Taints, wantN.Allocatable, wantN.ProviderID, wantP.Key, wantP.Requests, wantP.Owner, wantP.SafeToEvict, "fits", "16Gi"},
		[]any{n.Labels, n.Taints, n.Allocatable, n.ProviderID, p.Key, p.Requests, p.Owner, p.SafeToEvict,
			got.UnscheduledPodsCanBeScheduled[0].Name, got.TemplateNodes["g"].Node.Status.Capacity.Memory().String()},
	); diff != "" {
		t.Errorf("read back (-want +got):\n%s", diff)
	}
}
