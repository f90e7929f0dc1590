package policyfile

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/policy"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func sample(version string) string { return string(must(os.ReadFile("testdata/" + version + ".yaml"))) }

func selector(s string) labels.Selector { return must(labels.Parse(s)) }

func expect(t *testing.T, content string, want *policy.Policy) {
	t.Helper()
	got, warnings, err := Parse("p.yaml", strings.NewReader(content))
	if err != nil || len(warnings) > 0 {
		t.Fatalf("got the error %v and the warnings %q", err, warnings)
	}
	if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b labels.Selector) bool { return fmt.Sprint(a) == fmt.Sprint(b) })); diff != "" {
		t.Error(diff)
	}
}

func everything() *policy.Policy {
	return &policy.Policy{
		NodeSelector: selector("pool=general"), Limits: policy.Limits{Total: new(10), PerNode: new(2), PerNamespace: new(0)},
		GracePeriod: new(45 * time.Second), FailureEvents: true,
		Prometheus: &policy.Prometheus{URL: "https://prometheus.example", SecretNamespace: "monitoring", SecretName: "reader"},
		Profiles: []policy.Profile{{
			Name: "all",
			Evictor: policy.Evictor{
				Labels: selector("tier=web"), NamespaceLabels: selector("!frozen"), NodeFit: true, Destinations: selector("spot=true"),
				PriorityClass: "gold", MinReplicas: 2, MinPodAge: 5 * time.Minute, Mandatory: true,
				EvictLocalStorage: true, EvictDaemonSets: true, EvictFailedBare: true,
				ProtectClaims: true, ProtectWithoutBudget: true, ProtectResourceClaims: true, StorageClasses: []string{"local"},
			},
			Strategies: []policy.Strategy{
				{Namespaces: policy.Namespaces{Exclude: []string{"kube-system"}}, Args: policy.NodeTaints{PreferNoSchedule: true, Included: []string{"retired=true"}}},
				{Labels: selector("app=web"), Args: policy.NodeAffinity{Preferred: true}},
				{Args: policy.AntiAffinity{Preferred: true}},
				{Args: policy.Restarts{Threshold: 5, InitContainers: true, States: []string{"CrashLoopBackOff"}}},
				{Args: policy.FailedPods{MinLifetime: time.Hour, Reasons: []string{"OOMKilled"}, ExitCodes: []int32{137}, ExcludeOwnerKinds: []string{"Job"}, InitContainers: true}},
				{Args: policy.LifeTime{
					Max: new(30 * 24 * time.Hour), States: []string{"Succeeded"}, ExitCodes: []int32{0}, IncludeOwnerKinds: []string{"Job"},
					Conditions:     []policy.Condition{{Type: "Ready", Status: "False", Reason: "PodCompleted", MinAge: new(time.Minute)}},
					InitContainers: true, EphemeralContainers: true,
				}},
				{Namespaces: policy.Namespaces{Include: []string{"shop"}, ExcludePrefixes: []string{"tenant-"}}, Args: policy.Duplicates{ExcludeOwnerKinds: []string{"StatefulSet"}}},
				{Args: policy.TopologySpread{Hard: true}},
				{Namespaces: policy.Namespaces{Exclude: []string{"batch"}}, Args: policy.LowUtilization{
					Thresholds: policy.Thresholds{policy.MetricResource: 30}, Target: policy.Thresholds{policy.MetricResource: 10.5},
					Deviation: true, NumberOfNodes: 1, PerNode: new(3), Source: policy.FromPrometheus, Query: "load",
				}},
				{Args: policy.HighUtilization{Thresholds: policy.Thresholds{"cpu": 20}, NumberOfNodes: 2, OnlyThresholding: true}},
			},
		}},
	}
}

func inConfigMap(content string) string {
	return "apiVersion: v1\nkind: ConfigMap\ndata:\n  other: x\n  policy.yaml: |\n    " + strings.ReplaceAll(content, "\n", "\n    ")
}

func TestEveryArgumentInEveryWrapping(t *testing.T) {
	plain := sample("v1alpha2")
	for name, content := range map[string]string{
		"plain":           plain,
		"JSON":            string(must(yaml.YAMLToJSON([]byte(plain)))),
		"Windows":         must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, "\n", "\r\n"))),
		"empty documents": "---\n# a comment\n---\n" + plain + "---\n",
		"ConfigMap":       inConfigMap(plain),
		"among manifests": "kind: ServiceAccount\napiVersion: v1\n---\n" + inConfigMap(plain),
		"kubectl's list":  fmt.Sprintf(`{"kind": "List", "items": [{"kind": "ConfigMap", "data": {"p": %s}}]}`, must(json.Marshal(plain))),
	} {
		t.Run(name, func(t *testing.T) { expect(t, content, everything()) })
	}
}

func TestOlderVersionGivesEachStrategyAProfile(t *testing.T) {
	profile := func(s policy.Strategy, priority *int32) policy.Profile {
		evictor := policy.Evictor{EvictLocalStorage: true, ProtectClaims: true, Priority: priority}
		evictor.NodeFit = s.Args.Name() == policy.ReasonTopologySpread
		return policy.Profile{Name: "strategy-" + string(s.Args.Name()) + "-profile", Evictor: evictor, Strategies: []policy.Strategy{s}}
	}
	expect(t, sample("v1alpha1"), &policy.Policy{Limits: policy.Limits{PerNode: new(2)}, Profiles: []policy.Profile{
		profile(policy.Strategy{
			Namespaces: policy.Namespaces{Exclude: []string{"batch"}},
			Args:       policy.LowUtilization{Thresholds: policy.Thresholds{"cpu": 20}, Target: policy.Thresholds{"cpu": 50}},
		}, nil),
		profile(policy.Strategy{Labels: selector("app=web"), Args: policy.LifeTime{Max: new(time.Minute), States: []string{"PodInitializing", "Pending"}}}, new(int32(1000))),
		profile(policy.Strategy{Args: policy.FailedPods{MinLifetime: time.Hour}}, nil),
		profile(policy.Strategy{Args: policy.TopologySpread{Hard: true, Soft: true}}, nil),
	}})
}

// edit changes one thing in a sample, and names a part of the message that must follow.
type edit struct{ version, old, new, want string }

func (e edit) content() string { return strings.Replace(sample(e.version), e.old, e.new, 1) }

var faults = []edit{
	{"v1alpha2", "v1alpha2", "v1beta1", `p.yaml:1: apiVersion: want descheduler/v1alpha2 or descheduler/v1alpha1, not "descheduler/v1beta1"`},
	{"v1alpha2", "kind: DeschedulerPolicy", "kind: Policy", "p.yaml:2: kind: want DeschedulerPolicy"},
	{"v1alpha2", "pool=general", "pool in", "p.yaml:3: nodeSelector: want a selector"},
	{"v1alpha2", "PerNode: 2", "PerNode: -1", "p.yaml:4: maxNoOfPodsToEvictPerNode: want a whole number, 0 or more"},
	{"v1alpha2", "Total: 10", "Total: 2.5", "p.yaml:6: maxNoOfPodsToEvictTotal: want a whole number"},
	{"v1alpha2", "gracePeriodSeconds", "maxNoOfPodsToEvictTotal", "p.yaml:8: maxNoOfPodsToEvictTotal: is given twice"},
	{"v1alpha2", "gracePeriodSeconds: 45", "metricsCollector: {enabled: true}", "p.yaml:10: metricsProviders[0].source: KubernetesMetrics is given twice"},
	{"v1alpha2", "https://", "", "p.yaml:13: metricsProviders[1].prometheus.url: want a URL"},
	{"v1alpha2", ", name: reader", "", "p.yaml:15: metricsProviders[1].prometheus.authToken.secretReference: needs both"},
	{"v1alpha2", "metricsProviders", "unread", "p.yaml:72: profiles[0].pluginConfig[9].args.metricsUtilization: needs the source Prometheus"},
	{"v1alpha2", "DoesNotExist", "Lacks", "p.yaml:22: profiles[0].pluginConfig[0].args.namespaceLabelSelector:"},
	{"v1alpha2", "name: gold", "name: gold, value: 1", "p.yaml:24: profiles[0].pluginConfig[0].args.priorityThreshold: give a value or"},
	{"v1alpha2", "name: gold", "value: 2000000001", "priorityThreshold: must be at most 2000000000"},
	{"v1alpha2", "nodeFit", "nodefit", "p.yaml:25: profiles[0].pluginConfig[0].args.nodefit: unknown field; did you mean nodeFit?"},
	{"v1alpha2", "minPodAge: 5m", "minPodAge: 5", "p.yaml:28: profiles[0].pluginConfig[0].args.minPodAge: want a duration"},
	{"v1alpha2", "minReplicas: 2", "ignorePvcPods: true", "podProtections: cannot go with the older switches"},
	{"v1alpha2", "DaemonSetPods", "PodsWithPVC", `defaultDisabled[1]: "PodsWithPVC" is not known`},
	{"v1alpha2", "PodsWithoutPDB", "PodsWithPVC", "extraEnabled[1]: PodsWithPVC is given twice"},
	{"v1alpha2", "includePreferNoSchedule: true", "excludedTaints: [a]", "includedTaints: cannot go with excludedTaints"},
	{"v1alpha2", "{exclude: [kube-system]}", "{exclude: [a], include: [b]}", "p.yaml:40: profiles[0].pluginConfig[1].args.namespaces: give include or exclude"},
	{"v1alpha2", "podRestartThreshold: 5, ", "", "podRestartThreshold: must be given"},
	{"v1alpha2", "[Succeeded]", "[succeeded]", "did you mean Succeeded?"},
	{"v1alpha2", "name: RemoveDuplicates", "name: RemoveDuplicate", "did you mean RemoveDuplicates?"},
	{"v1alpha2", "{MetricResource: 30}", "{cpu: 30}", `thresholds.cpu: "cpu" is not known; use one of MetricResource`},
	{"v1alpha2", "useDeviationThresholds: true", "", "targetThresholds.MetricResource: 10.5 is below its threshold of 30"},
	{"v1alpha2", "{cpu: 20}", "{cpu: 120}", "thresholds.cpu: want a percentage"},
	{"v1alpha2", "- PodLifeTime", "- RemoveDuplicates", "p.yaml:87: profiles[0].plugins.deschedule.enabled[5]: RemoveDuplicates belongs under balance"},
	{"v1alpha2", "name: RemovePodsViolatingTopologySpreadConstraint", "name: RemoveFailedPods", "needs an entry in pluginConfig"},
	{"v1alpha1", "HighNodeUtilization", "Evict\\e[2J", "p.yaml:7: strategies.Evict"},
	{"v1alpha1", "exclude: [batch]", "include: [batch]", "p.yaml:12: strategies.LowNodeUtilization.params.namespaces.include: is not allowed"},
	{"v1alpha1", "{cpu: 50}", "{memory: 50}", "p.yaml:15: strategies.LowNodeUtilization.params.nodeResourceUtilizationThresholds.targetThresholds: must name the same"},
	{"v1alpha1", "[Pending]", "[Waiting]", "p.yaml:21: strategies.PodLifeTime.params.podLifeTime.podStatusPhases[0]:"},
	{"v1alpha1", "strategies:", "---\n" + "kind: DeschedulerPolicy\nstrategies:", "p.yaml:7: a second policy"},
	{"v1alpha1", "strategies:", "#" + strings.Repeat(" ", 1<<20), "p.yaml: is larger than the limit of 1 MiB"},
	{"v1alpha1", "strategies:", "strategies: " + strings.Repeat("[", 20_000), "p.yaml: not valid YAML or JSON"},
	{"v1alpha1", "  RemoveFailedPods:", "  RemoveFailedPods: &a\n    <<: *a", "the limit is 500000 values, nested 100 deep"},
}

func TestWrongPolicyIsRefusedWithLineAndField(t *testing.T) {
	for _, e := range faults {
		if _, _, err := Parse("p.yaml", strings.NewReader(e.content())); err == nil || !strings.Contains(err.Error(), e.want) {
			t.Errorf("with %.60q: got %v, want %q", e.new, err, e.want)
		}
	}
	wrapped := inConfigMap(strings.Replace(sample("v1alpha2"), "PerNode: 2", "PerNode: x", 1))
	if _, _, err := Parse("p.yaml", strings.NewReader(wrapped)); err == nil || !strings.HasPrefix(err.Error(), "p.yaml:9: maxNoOfPodsToEvictPerNode:") {
		t.Errorf("in a ConfigMap: got %v, want line 9 of the file", err)
	}
}

func TestSettingWithoutEffectLoadsWithAWarning(t *testing.T) {
	for _, e := range []edit{
		{"v1alpha2", "        args: {includePreferred: true}", "        nodeFit: true", "p.yaml:46: profiles[0].pluginConfig[3].nodeFit: unknown field"},
		{"v1alpha2", "filter:", "preEvictionFilter:", "did you mean preevictionfilter? (it is ignored)"},
		{"v1alpha2", "profiles:", "strategies: {}\nprofiles:", "p.yaml:16: strategies: unknown field"},
		{"v1alpha2", "          - PodLifeTime\n", "", "PodLifeTime has no effect until it is in plugins.deschedule.enabled"},
		{"v1alpha2", "enabled: [DefaultEvictor]", "disabled: [DefaultEvictor]", "plugins.filter.disabled: has no effect"},
		{"v1alpha2", "nodeFit: true", "nodeFit: false", "nodeSelector: has no effect without nodeFit"},
		{"v1alpha2", "FailedBarePods", "SystemCriticalPods", "priorityThreshold: has no effect"},
		{"v1alpha2", "{cpu: 20}", "{CPU: 20}", "thresholds.CPU: no pod can request"},
		{"v1alpha1", "nodeFit: true", "includedTaints: [a]", "params.includedTaints: has no effect"},
		{"v1alpha1", "thresholdPriority", "threshold", "p.yaml:19: strategies.PodLifeTime.params.threshold: unknown field"},
		{"v1alpha1", "enabled: false", "weight: 1", `HighNodeUtilization: has no effect without "enabled: true"`},
	} {
		if _, warnings, err := Parse("p.yaml", strings.NewReader(e.content())); len(warnings) != 1 || !strings.Contains(warnings[0], e.want) {
			t.Errorf("with %q: got %q and the error %v, want %q", e.new, warnings, err, e.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample("v1alpha1"))
	f.Add(inConfigMap(sample("v1alpha2")))
	for _, e := range faults {
		if len(e.new) < 100 {
			f.Add(e.content())
		}
	}
	f.Fuzz(func(t *testing.T, content string) {
		p, warnings, err := Parse("p.yaml", strings.NewReader(content))
		if (p == nil) == (err == nil) {
			t.Fatalf("got the policy %v and the error %v", p, err)
		}
		if err != nil {
			warnings = append(warnings, err.Error())
		}
		for _, message := range warnings {
			if !strings.HasPrefix(message, "p.yaml") || strings.ContainsAny(message, "\n\x1b") {
				t.Errorf("%q is not one safe line that names the file", message)
			}
		}
	})
}
