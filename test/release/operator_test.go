package release

import (
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

func named(all objects, prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

func TestTheOperatorTakesTheAutoscalersPlace(t *testing.T) {
	all := render(t, "{operator: {enabled: true, namespace: fleet}, serviceMonitor: {enabled: true}, extraEnv: {CLUSTER_AUTOSCALER_VERBOSITY: 4}}")
	container := deployment(t, all).Spec.Template.Spec.Containers[0]
	same(t, "the command", container.Command, []string{"bellows", "operator"})
	for name, value := range map[string]string{"WATCH_NAMESPACE": "fleet", "CLUSTER_AUTOSCALER_VERBOSITY": "4", "CLUSTER_AUTOSCALER_IMAGE": container.Image} {
		same(t, name+" is "+value, slices.Contains(container.Env, corev1.EnvVar{Name: name, Value: value}), true)
	}
	same(t, "roles", named(all, "Role "), []string{"Role fleet/ca-operator", "Role openshift-kube-descheduler-operator/ca-operator", "Role ops/ca-operator"})
	same(t, "ports", len(find[corev1.Service](t, all, "Service ").Spec.Ports), 2)
	same(t, "monitors and definitions", []int{len(named(all, "ServiceMonitor ")), len(named(all, "CustomResourceDefinition "))}, []int{1, 3})
}

func TestDefinitionsAreLeftOutWhereTheyCouldReplaceOpenShifts(t *testing.T) {
	for _, arg := range []string{"--api-versions=config.openshift.io/v1", "--set=operator.crds=false"} {
		same(t, "definitions with "+arg, len(named(render(t, "operator: {enabled: true}", arg), "CustomResourceDefinition ")), 0)
	}
}

func TestTheOperatorRefusesAPolicyInTheValues(t *testing.T) {
	_, err := template(t, chart, "{operator: {enabled: true}, image: {repository: a/b}, deschedulerPolicy: {profiles: []}}")
	if err == nil || !strings.Contains(err.Error(), "KubeDescheduler") {
		t.Errorf("got %v, want advice to use a KubeDescheduler", err)
	}
}

func TestNoPodOfTheChartHasLocalStorageThatKeepsItsNode(t *testing.T) {
	for _, values := range []string{"operator: {enabled: true}", policyValues + "cloudProvider: gce", "kind: Deployment"} {
		pod := deployment(t, render(t, values)).Spec.Template
		same(t, values, cluster.NewPod(&corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, 0).LocalVolumes, nil)
	}
}
