package e2e

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestASnapshotGivesTheClustersPlan(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	group := c.Machines(rig.ClusterAPI).Add(rig.Group{Name: "std", Max: 5, Replicas: 3})
	c.Place(rig.Pod("web", "100m", "100Mi"), group.Nodes()...)
	c.WaitRunning("web", 3)
	app := map[string]string{"app": "autoscaler"}
	c.Create(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "autoscaler"}, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: app},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: app}, Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Image: "cluster-autoscaler", Args: []string{"--scale-down-utilization-threshold=0.6", "--kubeconfig=/missing"},
		}}}},
	}})
	id := c.Identity(slices.Concat(rig.ClusterAPI.Role(), rig.Allow("apps", []string{"list"}, "deployments")))
	run := func(args ...string) string {
		t.Helper()
		r := c.Run(rig.Command{As: id, Args: args})
		if r.Code != 0 {
			t.Fatalf("bellows %s: %+v", args[0], r)
		}
		return r.Stdout
	}
	timeless := func(text string) (plan map[string]any) {
		if err := json.Unmarshal([]byte(text), &plan); err != nil {
			t.Fatal(err)
		}
		delete(plan, "time")
		return plan
	}

	file := filepath.Join(t.TempDir(), "snapshot.json.gz")
	run("snapshot", "-o", file)
	live := run("plan", "-o", "json")
	if !strings.Contains(live, `"verdict": "remove"`) || !strings.Contains(live, "threshold=0.6") {
		t.Errorf("the plan removes nothing, or lacks the Deployment's flag:\n%s", live)
	}
	if diff := cmp.Diff(timeless(live), timeless(run("plan", "-o", "json", file))); diff != "" {
		t.Errorf("the plans differ (-live +snapshot):\n%s", diff)
	}
}
