package release

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

func TestNamesAndSelectorAreClusterAutoscalers(t *testing.T) {
	long := strings.Repeat("x", 59)
	for values, want := range map[string]struct{ object, label, account string }{
		"":                       {"ca-gce-cluster-autoscaler", "gce-cluster-autoscaler", "ca-gce-cluster-autoscaler"},
		"nameOverride: ca":       {"ca", "ca", "ca"},
		"nameOverride: ca-2":     {"ca-ca-2", "ca-2", "ca-ca-2"},
		"fullnameOverride: mine": {"mine", "gce-cluster-autoscaler", "mine"},

		"nameOverride: " + long + "-y":                                {"ca-" + long, long + "-y", "ca-" + long},
		"{nameOverride: ca, rbac: {serviceAccount: {name: sa}}}":      {"ca", "ca", "sa"},
		"{nameOverride: ca, rbac: {serviceAccount: {create: false}}}": {"ca", "ca", "default"},
	} {
		d := deployment(t, render(t, values, "--set=cloudProvider=gce,podLabels.team=infra,additionalLabels.tier=1"))
		same(t, values+": name", d.Name, want.object)
		same(t, values+": account", d.Spec.Template.Spec.ServiceAccountName, want.account)
		same(t, values+": selector", d.Spec.Selector.MatchLabels,
			map[string]string{"app.kubernetes.io/instance": "ca", "app.kubernetes.io/name": want.label, "team": "infra"})
	}
}

func TestValuesBecomeFlags(t *testing.T) {
	const workload, management = " --kubeconfig=/etc/kubernetes/value", " --cloud-config=/etc/kubernetes/mgmt-kubeconfig"
	for _, c := range []struct{ provider, values, want string }{
		{"gce", `autoscalingGroupsnamePrefix: [{name: "gke-{{ .Release.Name }}-", minSize: 0, maxSize: 1000000}]`,
			"--namespace=ops --node-group-auto-discovery=mig:namePrefix=gke-ca-,min=0,max=1000000"},
		{"hetzner", `autoscalingGroups: [{name: pool, minSize: "1", maxSize: 3, instanceType: CPX32, region: FSN1}]`,
			"--namespace=ops --nodes=1:3:CPX32:FSN1:pool"},
		{"clusterapi", "autoDiscovery: {clusterName: prod, namespace: fleet, labels: [{a: b}, {c: 1}]}",
			"--namespace=ops --node-group-auto-discovery=clusterapi:clusterName=prod,namespace=fleet,a=b,c=1"},
		{"clusterapi", "clusterAPIMode: incluster-kubeconfig", "--namespace=ops" + management},
		{"clusterapi", "clusterAPIMode: kubeconfig-incluster", "--namespace=kube-system" + workload + " --clusterapi-cloud-config-authoritative"},
		{"clusterapi", "clusterAPIMode: kubeconfig-kubeconfig", "--namespace=ops" + workload + management},
		{"clusterapi", "clusterAPIMode: single-kubeconfig", "--namespace=ops" + workload},
		{"openshift", "{extraArgs: {status-taint_1: a, status-taint_2: b, max-nodes-total: 2000000, regional: false, v: null}, customArgs: [--v, 5]}",
			"--namespace=ops --max-nodes-total=2000000 --regional=false --status-taint=a --status-taint=b --v 5"},
	} {
		command := deployment(t, render(t, c.values, "--set=cloudProvider="+c.provider)).Spec.Template.Spec.Containers[0].Command
		same(t, c.values, strings.Join(command, " "), "./cluster-autoscaler --cloud-provider="+c.provider+" "+c.want)
	}
}

func TestRolesFollowTheFlags(t *testing.T) {
	for _, c := range []struct {
		values string
		want   rbac.Setup
	}{
		{"cloudProvider: gce", rbac.Setup{Namespace: "ops", Acts: true, Lease: "cluster-autoscaler", StatusConfigMap: "cluster-autoscaler-status"}},
		{"{cloudProvider: gce, extraArgs: {dry-run: true, enable-provisioning-requests: true, capacity-quotas-enabled: false}}",
			rbac.Setup{Namespace: "ops", Capacity: rbac.Capacity{Requests: true}}},
		{"{cloudProvider: gce, extraArgs: {leader-elect: false}, customArgs: [--enable-provisioning-requests, --capacity-quotas-enabled, " +
			"--capacity-buffer-controller-enabled, --capacity-buffer-pod-injection-enabled]}",
			rbac.Setup{Namespace: "ops", Acts: true, StatusConfigMap: "cluster-autoscaler-status",
				Capacity: rbac.Capacity{Requests: true, BufferStatus: true, BufferRoom: true, Quotas: true}}},
		{"{cloudProvider: gce, rbac: {replacePodsFirst: true}, extraArgs: {leader-elect: false, write-status-configmap: false}}",
			rbac.Setup{Namespace: "ops", Acts: true, ReplacePodsFirst: new(true)}},
		{"{cloudProvider: gce, extraArgs: {replace-pods-first: true, leader-elect: false, write-status-configmap: false}}",
			rbac.Setup{Namespace: "ops", Acts: true, ReplacePodsFirst: new(true)}},
		{"{cloudProvider: openshift, extraArgs: {dry-run: true}}", rbac.Setup{Namespace: "ops", ClusterAPI: true, MachineAPI: true}},
		{"{cloudProvider: clusterapi, customArgs: [--dry_run], extraEnv: {CAPI_GROUP: machine.openshift.io}}", rbac.Setup{Namespace: "ops", MachineAPI: true}},
		{"{cloudProvider: clusterapi, extraArgs: {leader-elect: false, status-config-map-name: s, expander: 'price,priority'}}",
			rbac.Setup{Namespace: "ops", Acts: true, StatusConfigMap: "s", PriorityExpander: true, ClusterAPI: true}},
		{"{cloudProvider: clusterapi, clusterAPIMode: incluster-kubeconfig, customArgs: [--namespace, other, --leader-elect-resource-name=l, --write-status-configmap=0]}",
			rbac.Setup{Namespace: "other", Acts: true, Lease: "l"}},
	} {
		all := render(t, c.values)
		wide, local := rbac.Rules(rbac.Needs(c.want))
		same(t, c.values+": ClusterRole", sorted(find[rbacv1.ClusterRole](t, all, "ClusterRole ").Rules), sorted(wide))
		same(t, c.values+": Role", sorted(find[rbacv1.Role](t, all, "Role "+c.want.Namespace).Rules), sorted(local))
		same(t, c.values+": subject", find[rbacv1.RoleBinding](t, all, "RoleBinding "+c.want.Namespace).Subjects[0].Namespace, "ops")
	}
}

func sorted(rules []rbacv1.PolicyRule) (lines []string) {
	for _, rule := range rules {
		lines = append(lines, rule.String())
	}
	slices.Sort(lines)
	return lines
}

func TestAReleaseOnAManagementClusterCanKeepToItsNamespace(t *testing.T) {
	all := render(t, "{cloudProvider: clusterapi, nameOverride: ca, clusterAPIMode: kubeconfig-incluster, rbac: {clusterScoped: false}}")
	same(t, "objects", slices.Sorted(maps.Keys(all)), []string{"Deployment ops/ca", "PodDisruptionBudget ops/ca",
		"ResourceQuota ops/ca", "Role ops/ca", "RoleBinding ops/ca", "Service ops/ca", "ServiceAccount ops/ca"})
	if rules := sorted(find[rbacv1.Role](t, all, "Role ").Rules); !slices.Contains(rules, new(rbac.MarkMachines("cluster.x-k8s.io").Rule()).String()) {
		t.Errorf("the Role cannot mark machines: %v", rules)
	}
}

func TestTheQuotaIsMadeWhereNeeded(t *testing.T) {
	for flag, want := range map[string]bool{
		"--namespace=ops": true, "--namespace=kube-system": false,
		"--set=priorityClassName=high": false, "--set=priorityClassName=null": false, "--set=resourceQuota.create=false": false,
	} {
		made := slices.ContainsFunc(slices.Collect(maps.Keys(render(t, "cloudProvider: gce", flag))),
			func(key string) bool { return strings.HasPrefix(key, "ResourceQuota") })
		same(t, flag, made, want)
	}
}

func TestMistakesFailWithTheWayOut(t *testing.T) {
	const ours = "image: {repository: registry.example/bellows}\n"
	for values, want := range map[string]string{
		"": "make push IMAGE=",
		"{cloudProvider: gce, image: {repository: registry.example/autoscaling/cluster-autoscaler}}": "make push IMAGE=",

		ours:                        "set it to clusterapi",
		ours + "cloudProvider: oci": "set it to clusterapi",
		ours + "cloudProvider: hetzner\nautoscalingGroups: [{name: a, minSize: 0, maxSize: 1}]": "instanceType and region",
		ours + "cloudProvider: gce\nautoscalingGroupsnamePrefix: [{name: a, minSize: 0}]":       "maxSize",
		ours + "cloudProvider: gce\nautoscalingGroups: [{name: a, minSize: 0, maxSize: ten}]":   "maxSize",
		ours + "cloudProvider: gce\npodDisruptionBudget: {minAvailable: 1}":                     "set the other to null",
		ours + "cloudProvider: clusterapi\nclusterAPIMode: remote":                              "clusterAPIMode",
		ours + "cloudProvider: gce\nproviderSidecar: {image: x}":                                "needs cloudProvider: externalgrpc",
		ours + "cloudProvider: gce\nextraArgs: [--v=4]":                                         "extraArgs",
	} {
		if _, err := template(t, chart, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\nerror = %v, want %q", values, err, want)
		}
	}
}

func TestValuesStayText(t *testing.T) {
	const odd = "a: \"b\" #c\n- 'd' \\ é"
	quoted, err := yaml.Marshal([]string{odd})
	must(t, err)
	all := render(t, "customArgs:\n"+strings.Replace(string(quoted), "- ", "- &odd ", 1)+`
cloudProvider: gce
extraArgs: {user-agent: *odd}
extraEnv: {ODD: *odd, ID: 12345678, "ON": true}
podAnnotations: {odd: *odd, port: 8085}
rbac: {serviceAccount: {annotations: {odd: *odd, id: 123, release: "{{ .Release.Name }}"}}}
`, "--set=image.tag=20260101")
	pod := deployment(t, all).Spec.Template
	container := pod.Spec.Containers[0]
	same(t, "image", container.Image, "registry.example/bellows:20260101")
	same(t, "arguments", container.Command[3:], []string{"--user-agent=" + odd, odd})
	same(t, "environment", container.Env[2:], []corev1.EnvVar{{Name: "ID", Value: "12345678"}, {Name: "ODD", Value: odd}, {Name: "ON", Value: "true"}})
	same(t, "pod annotations", pod.Annotations, map[string]string{"odd": odd, "port": "8085"})
	same(t, "account annotations", find[corev1.ServiceAccount](t, all, "ServiceAccount ").Annotations, map[string]string{"odd": odd, "id": "123", "release": "ca"})
}

func TestPodSettingsArrive(t *testing.T) {
	all := render(t, `
cloudProvider: clusterapi
clusterAPIKubeconfigSecret: prod-kubeconfig
extraArgs: {address: ":9000", expander: priority}
expanderPriorities: {10: [".*"], 50: ['spot-\d']}
extraVolumeSecrets: {key: {name: sa, mountPath: /key, items: [{key: k, path: p}]}}
extraEnvSecrets: {TOKEN: {name: hcloud, key: token}}
securityContext: {runAsUser: 0}
containerSecurityContext: {readOnlyRootFilesystem: false}
podDisruptionBudget: {maxUnavailable: null, minAvailable: 50%}
tolerations: [{operator: Exists}]
`)
	pod := deployment(t, all).Spec.Template.Spec
	container := pod.Containers[0]
	same(t, "ports", []int32{container.LivenessProbe.HTTPGet.Port.IntVal, container.ReadinessProbe.HTTPGet.Port.IntVal,
		find[corev1.Service](t, all, "Service ").Spec.Ports[0].TargetPort.IntVal}, []int32{9000, 9000, 9000})
	same(t, "mounts", container.VolumeMounts, []corev1.VolumeMount{{Name: "key", MountPath: "/key", ReadOnly: true}, {Name: "cluster-api-kubeconfig", MountPath: "/etc/kubernetes"}})
	same(t, "volume", pod.Volumes[0].Secret, &corev1.SecretVolumeSource{SecretName: "sa", Items: []corev1.KeyToPath{{Key: "k", Path: "p"}}})
	same(t, "token", container.Env[2].ValueFrom.SecretKeyRef.Name, "hcloud")
	same(t, "tolerations", pod.Tolerations, []corev1.Toleration{{Operator: corev1.TolerationOpExists}})
	same(t, "security context", container.SecurityContext, &corev1.SecurityContext{RunAsNonRoot: new(false), ReadOnlyRootFilesystem: new(false),
		AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}})
	budget := find[policyv1.PodDisruptionBudget](t, all, "PodDisruptionBudget ").Spec
	same(t, "budget", []*intstr.IntOrString{budget.MinAvailable, budget.MaxUnavailable}, []*intstr.IntOrString{new(intstr.FromString("50%")), nil})
	var priorities map[int][]string
	must(t, yaml.Unmarshal([]byte(find[corev1.ConfigMap](t, all, "ConfigMap ops/cluster-autoscaler-priority-expander").Data["priorities"]), &priorities))
	same(t, "priorities", priorities, map[int][]string{10: {".*"}, 50: {`spot-\d`}})
}

// withDefaults copies the chart with an old chart's defaults in the place of values.yaml, as helm upgrade
// --reuse-values has it.
func withDefaults(t *testing.T, file string) string {
	t.Helper()
	reused := filepath.Join(t.TempDir(), "bellows")
	must(t, os.CopyFS(reused, os.DirFS(chart)))
	must(t, os.WriteFile(filepath.Join(reused, "values.yaml"), []byte(read(t, file)), 0o600))
	return reused
}

func TestClusterAutoscalersDefaultsCanStandInForOurs(t *testing.T) {
	reused := withDefaults(t, "testdata/reused-values.yaml")
	const values = "{cloudProvider: gce, serviceMonitor: {enabled: true}, prometheusRule: {enabled: true}, vpa: {enabled: true}, grafanaDashboard: {enabled: true}}"
	got, want := renderChart(t, reused, values, "--set=image.tag="), render(t, values, "--set=extraArgs.v=4,prometheusRule.alerts=false")
	same(t, "objects", got, want)
}
