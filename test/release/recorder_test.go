package release

import (
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
)

func TestTheRecorderCannotWrite(t *testing.T) {
	const command = "record --for=7d --output=/recordings --serve=8087 "
	for values, want := range map[string]string{
		"recorder: {enabled: true}":                              command + "--namespace=ops",
		"{recorder: {enabled: true}, cloudProvider: clusterapi}": command + "--cloud-provider=clusterapi --namespace=ops",
		"{recorder: {enabled: true}, cloudProvider: openshift, rbac: {replacePodsFirst: true}, extraArgs: {dry-run: false}}": command +
			"--cloud-provider=openshift --namespace=ops --dry-run=false",
	} {
		all := render(t, values)
		pod := deployment(t, all).Spec.Template.Spec
		same(t, values, strings.Join(pod.Containers[0].Command[1:], " "), want)
		same(t, "the volume", pod.Containers[0].VolumeMounts[0].MountPath, "/recordings")
		rules := slices.Concat(find[rbacv1.ClusterRole](t, all, "ClusterRole ").Rules, find[rbacv1.Role](t, all, "Role ").Rules)
		var verbs []string
		for _, rule := range rules {
			verbs = append(verbs, rule.Verbs...)
		}
		same(t, "the verbs", slices.Compact(slices.Sorted(slices.Values(verbs))), []string{"get", "list", "watch"})
	}
	if _, err := template(t, chart, "{recorder: {enabled: true}, operator: {enabled: true}, image: {repository: r}}"); err == nil ||
		!strings.Contains(err.Error(), "cannot have: operator.enabled") {
		t.Errorf("with the operator too, got %v", err)
	}
}
