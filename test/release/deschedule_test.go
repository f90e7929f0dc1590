package release

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

const policyValues = `
deschedulerPolicy:
  metricsProviders:
    - source: KubernetesMetrics
    - {source: Prometheus, prometheus: {url: "https://p.example", authToken: {secretReference: {namespace: watch, name: token}}}}
  profiles:
    - name: old
      pluginConfig: [{name: PodLifeTime, args: {maxPodLifeTimeSeconds: 2592000}}]
      plugins: {deschedule: {enabled: [PodLifeTime]}}
`

// settingsOf reads a pod's command line as the binary would, with the ConfigMap that the pod mounts.
func settingsOf(t *testing.T, all objects, pod corev1.PodSpec, mode flags.Mode) *flags.Settings {
	t.Helper()
	dir, container := t.TempDir(), pod.Containers[0]
	for key, content := range find[corev1.ConfigMap](t, all, "ConfigMap ops/"+pod.Volumes[0].ConfigMap.Name).Data {
		must(t, os.WriteFile(filepath.Join(dir, key), []byte(content), 0o600))
	}
	cmd := &cobra.Command{}
	set := flags.Register(cmd, mode)
	args := slices.Clone(container.Command[1:])
	for i := range args {
		args[i] = strings.Replace(args[i], container.VolumeMounts[0].MountPath, dir, 1)
	}
	must(t, cmd.ParseFlags(args))
	s, err := set.Settings()
	must(t, err)
	same(t, "warnings", s.Policy.Warnings, nil)
	same(t, "profiles", len(s.Control.Policy.Profiles), 1)
	return s
}

func TestRolesFollowThePolicy(t *testing.T) {
	needs := func(alone bool) *rbac.Policy { return &rbac.Policy{Alone: alone, MetricsServer: true} }
	for values, want := range map[string]rbac.Setup{
		"":                           {Namespace: "ops", Acts: true, Lease: "descheduler", Policy: needs(true)},
		"kind: CronJob":              {Namespace: "ops", Acts: true, Policy: needs(true)},
		"extraArgs: {dry-run: true}": {Namespace: "ops", Policy: needs(true)},
		"cloudProvider: gce":         {Namespace: "ops", Acts: true, Lease: "cluster-autoscaler", StatusConfigMap: "cluster-autoscaler-status", Policy: needs(false)},
	} {
		all := render(t, policyValues+values)
		wide, local := rbac.Rules(rbac.Needs(want))
		same(t, values+": ClusterRole", sorted(find[rbacv1.ClusterRole](t, all, "ClusterRole ").Rules), sorted(wide))
		same(t, values+": Role", sorted(find[rbacv1.Role](t, all, "Role ops").Rules), sorted(local))
		_, token := rbac.Rules(rbac.Needs(rbac.Setup{Policy: &rbac.Policy{SecretNamespace: "watch", SecretName: "token"}}))
		same(t, values+": the token's Role", find[rbacv1.Role](t, all, "Role watch").Rules, token)
	}
}

func TestDeschedulingAloneAsADeployment(t *testing.T) {
	all := render(t, policyValues+"serviceMonitor: {enabled: true}")
	pod := deployment(t, all).Spec.Template.Spec
	s, probe := settingsOf(t, all, pod, flags.Descheduler), pod.Containers[0].LivenessProbe.HTTPGet
	same(t, "program", pod.Containers[0].Command[0], "/bin/descheduler")
	same(t, "settings", []any{s.Control.CycleInterval.String(), s.Control.Namespace, s.Lease.Enabled, s.Lease.Namespace}, []any{"5m0s", "ops", true, "ops"})
	same(t, "probe", []any{probe.Scheme, probe.Port.IntValue(), probe.Path}, []any{corev1.URISchemeHTTPS, s.Secure.Port, "/healthz"})
}

func TestDeschedulingAloneAsACronJob(t *testing.T) {
	all := render(t, `
kind: CronJob
suspend: true
deschedulerPolicy: |
  apiVersion: descheduler/v1alpha1
  kind: DeschedulerPolicy
  strategies: {RemoveDuplicates: {enabled: true}}
`)
	same(t, "objects", slices.Sorted(maps.Keys(all)), []string{"ClusterRole /ca-descheduler", "ClusterRoleBinding /ca-descheduler",
		"ConfigMap ops/ca-descheduler-policy", "CronJob ops/ca-descheduler", "ResourceQuota ops/ca-descheduler",
		"Role ops/ca-descheduler", "RoleBinding ops/ca-descheduler", "ServiceAccount ops/ca-descheduler"})
	job := find[batchv1.CronJob](t, all, "CronJob ").Spec
	pod := job.JobTemplate.Spec.Template.Spec
	same(t, "job", []any{job.ConcurrencyPolicy, *job.Suspend, pod.RestartPolicy}, []any{batchv1.ForbidConcurrent, true, corev1.RestartPolicyNever})
	same(t, "interval", settingsOf(t, all, pod, flags.Descheduler).Control.CycleInterval, 0)
}

func TestDeschedulingWithScaling(t *testing.T) {
	all := render(t, policyValues+"cloudProvider: gce\ndeschedulingInterval: 1m")
	same(t, "interval", settingsOf(t, all, deployment(t, all).Spec.Template.Spec, flags.Live).Control.CycleInterval.String(), "1m0s")
	if _, err := template(t, chart, policyValues+"cloudProvider: gce\nkind: CronJob\nimage: {repository: r}"); err == nil || !strings.Contains(err.Error(), "descheduling alone") {
		t.Errorf("a CronJob that scales: error = %v", err)
	}
}
