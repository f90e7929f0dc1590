package release

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	_ "github.com/bellows-autoscaler/bellows/internal/provider/all"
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
		"replicaCount: 2": {Namespace: "ops", Acts: true, Lease: "descheduler", Policy: needs(true)},
		"kind: Deployment\nleaderElection: {enabled: true, resourceName: l, resourceNamespace: ops}": {
			Namespace: "ops", Acts: true, Lease: "l", Policy: needs(true),
		},
		"cmdOptions: {dry-run: true}":            {Namespace: "ops", Policy: needs(true)},
		"command: [/bin/descheduler, --dry-run]": {Namespace: "ops", Policy: needs(true)},
		"kind: CronJob":                          {Namespace: "ops", Acts: true, Policy: needs(true)},
		"extraArgs: {dry-run: true}":             {Namespace: "ops", Policy: needs(true)},
		"cloudProvider: gce":                     {Namespace: "ops", Acts: true, Lease: "cluster-autoscaler", StatusConfigMap: "cluster-autoscaler-status", Policy: needs(false)},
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
	all := render(t, policyValues+"replicaCount: 2")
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
		"ConfigMap ops/ca-descheduler", "CronJob ops/ca-descheduler", "ResourceQuota ops/ca-descheduler",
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

func cronJobPod(t *testing.T, all objects) corev1.PodSpec {
	t.Helper()
	return find[batchv1.CronJob](t, all, "CronJob ").Spec.JobTemplate.Spec.Template.Spec
}

func TestTheKindIsCronJobUnlessOnlyADeploymentCouldHonourTheValues(t *testing.T) {
	for values, want := range map[string]string{
		"":                                   "CronJob",
		"suspend: true\nschedule: 0 3 * * 0": "CronJob",
		"suspend: true\ndeschedulingInterval: 1m": "CronJob",
		"deschedulingInterval: 1m":                "Deployment",
		"serviceMonitor: {enabled: true}":         "Deployment",
	} {
		all := render(t, policyValues+values)
		same(t, values, append(named(all, "CronJob "), named(all, "Deployment ")...), []string{want + " ops/ca-descheduler"})
	}
}

func TestAPartialPolicyKeepsTheDefaultProfile(t *testing.T) {
	all := render(t, "{deschedulerPolicy: {maxNoOfPodsToEvictPerNode: 2}, cmdOptions: {dry-run: null}}")
	s := settingsOf(t, all, cronJobPod(t, all), flags.Descheduler)
	profile := s.Control.Policy.Profiles[0]
	same(t, "limit", s.Control.Policy.Limits.PerNode, new(2))
	same(t, "strategies", len(profile.Strategies), 7)
	same(t, "claims protected, dry run", []bool{profile.Evictor.ProtectClaims, s.Control.DryRun}, []bool{true, true})

	_, err := template(t, chart, "{cloudProvider: gce, deschedulerPolicy: {maxNoOfPodsToEvictPerNode: 2}, image: {repository: r}}")
	if err == nil || !strings.Contains(err.Error(), "deschedulerPolicy has no profiles") {
		t.Errorf("with scaling: error = %v", err)
	}
}

func TestANullPolicyLeavesTheConfigMapToTheUser(t *testing.T) {
	all := render(t, "deschedulerPolicy: null")
	same(t, "ConfigMaps", len(named(all, "ConfigMap ")), 0)
	same(t, "the volume", cronJobPod(t, all).Volumes[0].ConfigMap.Name, "ca-descheduler")
}

func TestNamesAndSelectorAreTheDeschedulers(t *testing.T) {
	all := render(t, `
kind: Deployment
nameOverride: c
namespaceOverride: other
podLabels: {team: x}
rbac: {create: false}
priorityClassName: ""
service: {enabled: true}
serviceMonitor: {enabled: true}
podDisruptionBudget: {enabled: true}
`)
	same(t, "objects", slices.Sorted(maps.Keys(all)), []string{"ConfigMap other/ca", "Deployment other/ca",
		"PodDisruptionBudget other/ca", "Service other/ca", "ServiceAccount other/ca", "ServiceMonitor ops/ca-servicemonitor"})
	d := deployment(t, all)
	same(t, "selector", d.Spec.Selector.MatchLabels, map[string]string{"app.kubernetes.io/instance": "ca", "app.kubernetes.io/name": "c"})
	same(t, "pod label", d.Spec.Template.Labels["team"], "x")
	service := find[corev1.Service](t, all, "Service ").Spec
	same(t, "service", []any{service.ClusterIP, service.Ports[0].Name, service.Ports[0].Port}, []any{"None", "http-metrics", int32(10258)})
	budget := find[policyv1.PodDisruptionBudget](t, all, "PodDisruptionBudget ").Spec
	same(t, "budget", []any{budget.MinAvailable.IntValue(), budget.MaxUnavailable == nil}, []any{1, true})
}

func TestSecurityContextIsTheContainersForDeschedulingAlone(t *testing.T) {
	const values = "{kind: CronJob, securityContext: {capabilities: {add: [CHOWN]}, fsGroup: 7}, podSecurityContext: {runAsGroup: 8}}"
	pod := cronJobPod(t, render(t, values))
	own := pod.Containers[0].SecurityContext
	same(t, "the pod's", []*int64{pod.SecurityContext.FSGroup, pod.SecurityContext.RunAsGroup}, []*int64{new(int64(7)), new(int64(8))})
	same(t, "capabilities", own.Capabilities, &corev1.Capabilities{Add: []corev1.Capability{"CHOWN"}, Drop: []corev1.Capability{"ALL"}})
	same(t, "user", own.RunAsUser, new(int64(1000)))
	pod = cronJobPod(t, render(t, values, "--api-versions=security.openshift.io/v1"))
	same(t, "user on OpenShift", pod.Containers[0].SecurityContext.RunAsUser, nil)
}

func TestDefaultResourcesYieldToThoseThatAreGiven(t *testing.T) {
	for values, want := range map[string]string{
		"{}":                        "500m/500m 256Mi/256Mi",
		"null":                      "0/0 0/0",
		"{limits: {cpu: null}}":     "500m/0 256Mi/256Mi",
		"{requests: {cpu: 0.1}}":    "100m/500m 256Mi/256Mi",
		"{requests: {memory: 1Gi}}": "500m/500m 1Gi/0",
		"{limits: {cpu: 100m}}":     "0/100m 256Mi/256Mi",
	} {
		r := cronJobPod(t, render(t, "kind: CronJob\nresources: "+values)).Containers[0].Resources
		same(t, values, fmt.Sprintf("%s/%s %s/%s", r.Requests.Cpu(), r.Limits.Cpu(), r.Requests.Memory(), r.Limits.Memory()), want)
	}
}

func TestTheDeschedulersDefaultsCanStandInForOurs(t *testing.T) {
	reused := withDefaults(t, "testdata/reused-descheduler-values.yaml")
	for _, values := range []string{"kind: CronJob", "kind: Deployment\nservice: {enabled: true, type: ClusterIP}\n" +
		"serviceMonitor: {enabled: true}\npodDisruptionBudget: {enabled: true}"} {
		values = policyValues + "dnsPolicy: ClusterFirst\n" + values
		same(t, values, renderChart(t, reused, values), render(t, values))
	}
}
