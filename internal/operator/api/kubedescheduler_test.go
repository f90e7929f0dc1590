package api

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/policy/policyfile"
)

func descheduler(t *testing.T, spec string) *KubeDescheduler {
	t.Helper()
	return parse[KubeDescheduler](t, "{metadata: {name: cluster, namespace: ns}, spec: {deschedulingIntervalSeconds: 60, mode: Automatic, "+spec+"}}")
}

var openShift = Surroundings{Namespace: "ns", PrometheusURL: "https://prometheus.example"}

func accepted(t *testing.T, kd *KubeDescheduler, in Surroundings) *Descheduling {
	t.Helper()
	d, refusal := kd.Descheduling(in)
	if refusal != nil {
		t.Fatalf("%+v: %v", kd.Spec, refusal)
	}
	return d
}

// TestProfilesMeanThePoliciesWrittenByHand compares what the real parser makes of each.
func TestProfilesMeanThePoliciesWrittenByHand(t *testing.T) {
	const (
		protected = "{exclude: [kube-system, hypershift, openshift, 'openshift-*']}"
		scope     = "namespaces: " + protected
		evictor   = "{name: DefaultEvictor, args: {ignorePvcPods: true}}"
		low       = "{name: LowNodeUtilization, args: {evictableNamespaces: " + protected +
			", thresholds: {cpu: 20, memory: 20, pods: 20}, targetThresholds: {cpu: 50, memory: 50, pods: 50}}}"
		restarts = "{name: RemovePodsHavingTooManyRestarts, args: {" + scope + ", podRestartThreshold: 100, includingInitContainers: true}}"

		affinity = `profiles: [{name: AffinityAndTaints, pluginConfig: [` + evictor + `,
  {name: RemovePodsViolatingInterPodAntiAffinity, args: {` + scope + `}}, {name: RemovePodsViolatingNodeTaints, args: {` + scope + `}},
  {name: RemovePodsViolatingNodeAffinity, args: {` + scope + `, nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]}}],
  plugins: {deschedule: {enabled: [RemovePodsViolatingInterPodAntiAffinity, RemovePodsViolatingNodeTaints, RemovePodsViolatingNodeAffinity]}}}]`
		spread = `profiles: [{name: TopologyAndDuplicates, pluginConfig: [` + evictor + `, {name: RemoveDuplicates, args: {` + scope + `}},
  {name: RemovePodsViolatingTopologySpreadConstraint, args: {` + scope + `, constraints: [DoNotSchedule]}}],
  plugins: {balance: {enabled: [RemovePodsViolatingTopologySpreadConstraint, RemoveDuplicates]}}}]`
		short = `profiles: [{name: LifecycleAndUtilization, pluginConfig: [` + evictor + `, ` + low + `, ` + restarts + `,
  {name: PodLifeTime, args: {` + scope + `, maxPodLifeTimeSeconds: 86400}}],
  plugins: {deschedule: {enabled: [PodLifeTime, RemovePodsHavingTooManyRestarts]}, balance: {enabled: [LowNodeUtilization]}}}]`
		long = `profiles: [{name: LongLifecycle, pluginConfig: [` + evictor + `, ` + low + `, ` + restarts + `],
  plugins: {deschedule: {enabled: [RemovePodsHavingTooManyRestarts]}, balance: {enabled: [LowNodeUtilization]}}}]`
		pack = `profiles: [{name: CompactAndScale, plugins: {balance: {enabled: [HighNodeUtilization]}}, pluginConfig: [` + evictor + `,
  {name: HighNodeUtilization, args: {evictableNamespaces: ` + protected + `, thresholds: {cpu: 20, memory: 20, pods: 20}}}]}]`
		virtual = `maxNoOfPodsToEvictTotal: 5
maxNoOfPodsToEvictPerNode: 2
metricsProviders: [{source: Prometheus, prometheus: {url: 'https://prometheus.example'}}]
profiles: [{name: KubeVirtRelieveAndMigrate, plugins: {balance: {enabled: [LowNodeUtilization]}, filter: {enabled: [KubevirtMigrationAware]}},
  pluginConfig: [{name: DefaultEvictor, args: {evictLocalStoragePods: true, noEvictionPolicy: Mandatory}},
  {name: KubevirtMigrationAware, args: {migrationCooldown: 15m, maxMigrationCooldown: 6h, migrationHistoryWindow: 48h}},
  {name: LowNodeUtilization, args: {evictableNamespaces: ` + protected + `, evictionLimits: {node: 2}, useDeviationThresholds: true,
    thresholds: {MetricResource: 0}, targetThresholds: {MetricResource: 10}, nodeSelector: kubevirt.io/schedulable=true, softTaints: true,
    metricsUtilization: {source: Prometheus, prometheus: {query: 'bellows:node_excess_load:avg1m'}}}}]}]`
	)
	but := func(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }
	measured := func(query string) string {
		return "metricsProviders: [{source: Prometheus, prometheus: {url: 'https://prometheus.example'}}]\n" + but(long, "cpu: 20, memory: 20, pods: 20", "MetricResource: 20",
			"cpu: 50, memory: 50, pods: 50}", "MetricResource: 50}, metricsUtilization: {source: Prometheus, prometheus: {query: '"+query+"'}}")
	}
	for _, tc := range []struct{ profiles, custom, limits, want string }{
		{profiles: "AffinityAndTaints", want: affinity},
		{profiles: "TopologyAndDuplicates", want: spread},
		{profiles: "SoftTopologyAndDuplicates", want: but(spread, "name: Topology", "name: SoftTopology", "DoNotSchedule", "DoNotSchedule, ScheduleAnyway")},
		{profiles: "LifecycleAndUtilization", want: short},
		{profiles: "LongLifecycle", want: long},
		{profiles: "DevPreviewLongLifecycle", want: long},
		{profiles: "DevPreviewLongLifecycle, LongLifecycle", want: long},
		{profiles: "CompactAndScale", want: pack},
		{profiles: "CompactAndScale, AffinityAndTaints", want: strings.TrimSuffix(pack, "]") + ", " + strings.TrimPrefix(affinity, "profiles: [")},
		{profiles: "EvictPodsWithPVC, AffinityAndTaints", want: but(affinity, "ignorePvcPods: true", "")},
		{profiles: "AffinityAndTaints, EvictPodsWithLocalStorage", want: but(affinity, "ignorePvcPods", "evictLocalStoragePods: true, ignorePvcPods")},

		{profiles: "KubeVirtRelieveAndMigrate", want: virtual},
		{profiles: "DevKubeVirtRelieveAndMigrate", want: but(virtual, "name: KubeVirt", "name: DevKubeVirt")},
		{"KubeVirtRelieveAndMigrate", "devDeviationThresholds: High", "", but(virtual, ": 0}", ": 30}", ": 10}", ": 30}")},
		{"KubeVirtRelieveAndMigrate", "devDeviationThresholds: AsymmetricMedium", "", but(virtual, ": 10}", ": 20}")},
		{"KubeVirtRelieveAndMigrate", "devLowNodeUtilizationThresholds: Medium", "",
			but(virtual, ": 0}", ": 20}", ": 10}", ": 50}", "Thresholds: true", "Thresholds: false")},
		{"KubeVirtRelieveAndMigrate", "devMigrationCooldown: 1m, devMaxMigrationCooldown: 1h, devMigrationHistoryWindow: 2h", "total: 9, node: 3",
			but(virtual, "15m", "1m", "6h", "1h", "48h", "2h", "Total: 5", "Total: 9", "ode: 2", "ode: 3")},

		{"LifecycleAndUtilization", "podLifetime: 5m", "", but(short, "86400", "300")},
		{"AffinityAndTaints", "thresholdPriority: 10", "", but(affinity, "ignorePvcPods", "priorityThreshold: {value: 10}, ignorePvcPods")},
		{"AffinityAndTaints", "thresholdPriorityClassName: high", "", but(affinity, "ignorePvcPods", "priorityThreshold: {name: high}, ignorePvcPods")},
		{"LongLifecycle", "namespaces: {excluded: [a]}", "", but(long, "'openshift-*'", "'openshift-*', a")},
		{"AffinityAndTaints", "namespaces: {included: [a]}", "", but(affinity, protected, "{include: [a]}")},
		{"CompactAndScale", "namespaces: {included: [a]}", "", but(pack, "ignorePvcPods",
			"namespaceLabelSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [a]}]}, ignorePvcPods")},
		{"LongLifecycle", "devLowNodeUtilizationThresholds: Low", "", but(long, ": 20", ": 10", ": 50", ": 30")},
		{"LongLifecycle", "devLowNodeUtilizationThresholds: Medium", "", long},
		{"LongLifecycle", "devLowNodeUtilizationThresholds: High", "", but(long, ": 20", ": 40", ": 50", ": 70")},
		{"CompactAndScale", "devHighNodeUtilizationThresholds: Minimal", "", but(pack, ": 20", ": 10")},
		{"CompactAndScale", "devHighNodeUtilizationThresholds: Modest", "", pack},
		{"CompactAndScale", "devHighNodeUtilizationThresholds: Moderate", "", but(pack, ": 20", ": 30")},
		{"LongLifecycle", "devActualUtilizationProfile: PrometheusCPUUsage", "", measured("instance:node_cpu:rate:sum")},
		{"LongLifecycle", "devActualUtilizationProfile: 'query:load'", "", measured("load")},
		{"LongLifecycle", "", "total: 5, node: 2", "maxNoOfPodsToEvictTotal: 5\nmaxNoOfPodsToEvictPerNode: 2\n" +
			but(long, "targetThresholds", "evictionLimits: {node: 2}, targetThresholds")},
	} {
		spec := fmt.Sprintf("profiles: [%s], profileCustomizations: {%s}, evictionLimits: {%s}", tc.profiles, tc.custom, tc.limits)
		want, _, err := policyfile.Parse("want", strings.NewReader("apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n"+tc.want))
		if err != nil {
			t.Fatal(spec, err)
		}
		d := accepted(t, descheduler(t, spec), openShift)
		if diff := cmp.Diff(want, d.Policy, cmp.Comparer(func(a, b labels.Selector) bool { return fmt.Sprint(a) == fmt.Sprint(b) })); diff != "" {
			t.Errorf("%s (-want +got):\n%s", spec, diff)
		}
		same(t, "notes on "+spec, d.Notes, nil)
	}
	for name := range queries {
		accepted(t, descheduler(t, "profiles: [LongLifecycle], profileCustomizations: {devActualUtilizationProfile: "+name+"}"), openShift)
	}
}

func TestNoStrategyTouchesAProtectedNamespaceHoweverNew(t *testing.T) {
	for _, name := range []Profile{affinityAndTaints, topology, softTopology, lifecycle, longLifecycle, compact, kubeVirt} {
		for _, s := range accepted(t, descheduler(t, "profiles: ["+string(name)+"]"), openShift).Policy.Profiles[0].Strategies {
			open := slices.DeleteFunc([]string{"kube-system", "hypershift", "openshift", "openshift-new", "shop"}, func(n string) bool { return !s.Namespaces.Has(n) })
			same(t, fmt.Sprint("namespaces open to ", s.Args.Name()), open, []string{"shop"})
		}
	}
}

func TestRefusalsSayWhy(t *testing.T) {
	const custom = "profiles: [LongLifecycle], profileCustomizations: "
	refused := func(kd *KubeDescheduler, in Surroundings, want string) {
		t.Helper()
		if _, r := kd.Descheduling(in); r == nil || !strings.Contains(r.Reason+": "+r.Message, want) {
			t.Errorf("%+v: got %v, want %q", kd.Spec, r, want)
		}
	}
	for spec, want := range map[string]string{
		"profiles: []":     "at least one",
		"profiles: [Tidy]": `no profile "Tidy"`,
		"profiles: [LongLifecycle, LongLifecycle]": duplicateProfiles,

		custom + "{thresholdPriority: 1, thresholdPriorityClassName: a}":    "not both",
		custom + "{namespaces: {included: [a], excluded: [b]}}":             "not both",
		custom + "{namespaces: {included: [openshift-new]}}":                "protected",
		custom + "{}, observedConfig: {servingInfo: {minTLSVersion: TLS9}}": "TLS9",
	} {
		refused(descheduler(t, spec), Surroundings{Namespace: "ns"}, want)
	}
	// Any two that judge utilization conflict, except the two names of one.
	rivals := []Profile{lifecycle, compact, kubeVirt, devKubeVirt, longLifecycle, devLongLifecycle}
	pairs := []conflict{{topology, softTopology}, {topology, compact}}
	for i, a := range rivals[:4] {
		for _, b := range rivals[i+1:] {
			pairs = append(pairs, conflict{a, b})
		}
	}
	same(t, "conflicts", len(conflicts), len(pairs))
	for _, pair := range pairs {
		refused(descheduler(t, fmt.Sprintf("profiles: [%s, %s]", pair[0], pair[1])), openShift, "cannot declare")
	}
	kd := descheduler(t, "profiles: [LongLifecycle]")
	refused(kd, Surroundings{Namespace: "other"}, "Ignored")
	kd.Annotations = map[string]string{PolicyAnnotation: "mine"}
	refused(kd, openShift, "PolicyNotFound")
	refused(kd, Surroundings{Namespace: "ns", ConfigMap: &corev1.ConfigMap{Data: map[string]string{"a": "", "b": ""}}}, "one key")
	refused(kd, Surroundings{Namespace: "ns", ConfigMap: &corev1.ConfigMap{Data: map[string]string{"a": "kind: Pod"}}}, "InvalidPolicy: ConfigMap mine")
	kd.Spec.IntervalSeconds = 0
	refused(kd, openShift, "deschedulingIntervalSeconds")
}

func TestAProfileThatCannotRunLeavesOutOnlyItself(t *testing.T) {
	with := func(change func(*Surroundings)) Surroundings {
		in := openShift
		change(&in)
		return in
	}
	noRoute := Surroundings{Namespace: "ns"}
	for _, tc := range []struct {
		profile, custom string
		in              Surroundings
		want            string
	}{
		{"KubeVirtRelieveAndMigrate", "", noRoute, "NoPrometheus"},
		{"KubeVirtRelieveAndMigrate", "", with(func(in *Surroundings) { in.NoKubeVirt = true }), "NoKubeVirt"},
		{"KubeVirtRelieveAndMigrate", "devDeviationThresholds: Low, devLowNodeUtilizationThresholds: Low", openShift, "not both"},
		{"KubeVirtRelieveAndMigrate", "devMaxMigrationCooldown: 1m", openShift, "below the migrationCooldown"},
		{"LongLifecycle", "devActualUtilizationProfile: PrometheusCPUUsage", noRoute, "NoPrometheus"},
		{"LongLifecycle", "devActualUtilizationProfile: Load", openShift, `is "Load"`},
		{"LifecycleAndUtilization", "podLifetime: -1h", openShift, "maxPodLifeTimeSeconds"},
		{"LongLifecycle", "", with(func(in *Surroundings) { in.SchedulerProfile = "HighNodeUtilization" }), "would pack again"},
		{"CompactAndScale", "", with(func(in *Surroundings) { in.SchedulerProfile = "LowNodeUtilization" }), "would spread again"},
	} {
		d := accepted(t, descheduler(t, fmt.Sprintf("profiles: [%s, AffinityAndTaints], profileCustomizations: {%s}", tc.profile, tc.custom)), tc.in)
		if len(d.Degraded) != 1 || !strings.Contains(d.Degraded[0].Reason+d.Degraded[0].Message, tc.want) {
			t.Errorf("%s with %q: left out are %v, want one for %q", tc.profile, tc.custom, d.Degraded, tc.want)
		}
		same(t, "the policy beside "+tc.profile, d.Text, accepted(t, descheduler(t, "profiles: [AffinityAndTaints]"), tc.in).Text)
	}
}

func TestSettingsWithoutEffectAreNamed(t *testing.T) {
	for _, setting := range []string{"podLifetime: 1h", "devLowNodeUtilizationThresholds: Low", "devHighNodeUtilizationThresholds: Modest",
		"devActualUtilizationProfile: PrometheusCPUUsage", "devDeviationThresholds: Low", "devEnableSoftTainter: true",
		"devMigrationCooldown: 1m", "devMaxMigrationCooldown: 1m", "devMigrationHistoryWindow: 1m",
		"managementState: Removed", "operatorLogLevel: Debug", "unsupportedConfigOverrides: {a: b}"} {
		name, _, _ := strings.Cut(setting, ":")
		if strings.HasPrefix(name, "dev") || name == "podLifetime" {
			setting = "profileCustomizations: {" + setting + "}"
		}
		notes := accepted(t, descheduler(t, "profiles: [AffinityAndTaints], "+setting), openShift).Notes
		if len(notes) != 1 || !notes[0].Warning || !strings.Contains(notes[0].Message, name) {
			t.Errorf("%s: got the notes %v", name, notes)
		}
	}
}

func TestAConfigMapReplacesTheProfiles(t *testing.T) {
	kd := descheduler(t, "profiles: [AffinityAndTaints]")
	kd.Annotations = map[string]string{PolicyAnnotation: "mine"}
	d := accepted(t, kd, Surroundings{Namespace: "ns", ConfigMap: &corev1.ConfigMap{Data: map[string]string{"README": "ours",
		"policy.cfg": "apiVersion: descheduler/v1alpha1\nkind: DeschedulerPolicy\nstrategies: {RemoveDuplicates: {enabled: true}}"}}})
	same(t, "the strategy", d.Policy.Profiles[0].Strategies[0].Args.Name(), policy.ReasonDuplicates)
	same(t, "notes", reasons(d.Notes), []string{"PolicyFromConfigMap", "SettingIgnored"})
}

func TestBothCommandsTakeTheFlagsAndOnlyAutomaticEvicts(t *testing.T) {
	kd := descheduler(t, `profiles: [AffinityAndTaints], logLevel: Trace, profileCustomizations: {devEnableEvictionsInBackground: true},
  observedConfig: {servingInfo: {minTLSVersion: VersionTLS13, cipherSuites: [TLS_AES_128_GCM_SHA256]}}`)
	for mode, predictive := range map[string]bool{"": true, "Predictive": true, "Automatic": false} {
		kd.Spec.Mode = mode
		d := accepted(t, kd, openShift)
		args, lost := d.RunFlags()
		run := flags.ParseInstalled(flags.Live, append(args, "--policy-config-file=p"))
		alone := flags.ParseInstalled(flags.Descheduler, append(d.DescheduleFlags(), "--policy-config-file=p"))
		for _, got := range []flags.Installed{run, alone} {
			same(t, "refusal, notice, interval and gate", fmt.Sprintf("%v %q %v %v", got.Refusal, got.Notice, got.Control.CycleInterval, got.Control.Plan.BackgroundEvictions), `<nil> "" 1m0s true`)
		}
		same(t, "dry runs in the mode "+mode, []bool{run.Control.DryRun, run.Policy.DryRun, alone.Control.DryRun}, []bool{false, predictive, predictive})
		same(t, "the end of the line", d.DescheduleFlags()[len(d.DescheduleFlags())-3:], []string{"--tls-cipher-suites=TLS_AES_128_GCM_SHA256", "--tls-min-version=VersionTLS13", "--v=6"})
		same(t, "settings lost in sharing", len(lost), 2)
	}
}
