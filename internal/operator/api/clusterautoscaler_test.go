package api

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	_ "github.com/bellows-autoscaler/bellows/internal/provider/all"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	typed := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), typed); err != nil {
		t.Fatal(err)
	}
	return typed
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func autoscaler(t *testing.T, spec string) *ClusterAutoscaler {
	t.Helper()
	return parse[ClusterAutoscaler](t, "{metadata: {name: default}, spec: {"+spec+"}}")
}

func TestEveryFieldBecomesAFlagThatRunObeysAndPlanAdopts(t *testing.T) {
	const down, on = "scaleDown: {enabled: true, ", "--scale-down-enabled=true "
	unseen := slices.Clone(fieldFlags)
	for spec, want := range map[string]string{
		"":                                   "",
		"logVerbosity: 4":                    "", // the operator gives --v
		"resourceLimits: {maxNodesTotal: 0}": "--max-nodes-total=0",
		"resourceLimits: {cores: {min: 8, max: 128}}":                                    "--cores-total=8:128",
		"resourceLimits: {memory: {min: 4, max: 256}}":                                   "--memory-total=4:256",
		"resourceLimits: {gpus: [{type: a, min: 0, max: 1}, {type: b, min: 2, max: 3}]}": "--gpu-total=a:0:1 --gpu-total=b:2:3",
		"scaleDown: {enabled: false, unneededTime: 1m}":                                  "--scale-down-enabled=false",

		down + "delayAfterAdd: 1m}":                     on + "--scale-down-delay-after-add=1m",
		down + "delayAfterDelete: 2m}":                  on + "--scale-down-delay-after-delete=2m",
		down + "delayAfterFailure: 30s}":                on + "--scale-down-delay-after-failure=30s",
		down + "unneededTime: 1h30m}":                   on + "--scale-down-unneeded-time=1h30m",
		down + "utilizationThreshold: '0.4'}":           on + "--scale-down-utilization-threshold=0.4",
		down + "cordonNodeBeforeTerminating: Disabled}": on + "--cordon-node-before-terminating=false",

		"scaleUp: {newPodScaleUpDelay: 10s}":        "--new-pod-scale-up-delay=10s",
		"maxPodGracePeriod: 0":                      "--max-graceful-termination-sec=0",
		"maxNodeProvisionTime: 30m":                 "--max-node-provision-time=30m",
		"podPriorityThreshold: -100":                "--expendable-pods-priority-cutoff=-100",
		"balanceSimilarNodeGroups: false":           "--balance-similar-node-groups=false --balancing-ignore-label=topology.gke.io/zone",
		"balancingIgnoredLabels: [a, b]":            "--balancing-ignore-label=a --balancing-ignore-label=b",
		"ignoreDaemonsetsUtilization: true":         "--ignore-daemonsets-utilization=true",
		"skipNodesWithLocalStorage: false":          "--skip-nodes-with-local-storage=false",
		"expanders: [Priority, LeastWaste, Random]": "--expander=priority,least-waste,random",
		"enforceNodeGroupMinSize: Enabled":          "--enforce-node-group-min-size=true",
		"startupTaints: [a/b, c]":                   "--startup-taint=a/b --startup-taint=c",
	} {
		args, _, refusal := autoscaler(t, spec).Flags(DefaultName, "GCP")
		if refusal != nil {
			t.Fatalf("%s: %v", spec, refusal)
		}
		same(t, spec, strings.Join(args, " "), want)
		if run := flags.ParseInstalled(flags.Live, args); run.Refusal != nil || run.Notice != "" {
			t.Errorf("%s: run says %v %s", spec, run.Refusal, run.Notice)
		}
		plan, _ := flags.Parse(nil)
		taken, _ := plan.Adopt(args)
		same(t, "what plan takes of "+spec, slices.Sorted(slices.Values(taken)), slices.Sorted(slices.Values(args)))
		for _, arg := range args {
			same(t, "whether a field sets "+arg, IsFieldFlag(arg), true)
			unseen = slices.DeleteFunc(unseen, func(name string) bool { return strings.HasPrefix(arg, name+"=") })
		}
	}
	same(t, "flags that no case gave", unseen, nil)
}

func TestClusterAutoscalersAreDeniedInUpstreamsWords(t *testing.T) {
	const (
		down      = "scaleDown: {enabled: false, "
		threshold = "ScaleDown.UtilizationThreshold must be a value between 0 and 1."
	)
	for spec, want := range map[string]string{
		"resourceLimits: {maxNodesTotal: 0}":                   "<nil>",
		"resourceLimits: {maxNodesTotal: -1}":                  "ResourceLimits.MaxNodesTotal must be greater than 0",
		"resourceLimits: {cores: {min: -1, max: 1}}":           "ResourceLimits.Cores: Min and Max must be greater than zero",
		"resourceLimits: {memory: {min: 2, max: 1}}":           "ResourceLimits.Memory: Max must be greater than or equal to Min",
		"resourceLimits: {gpus: [{type: a, min: 0, max: -1}]}": "ResourceLimits.GPUS.a: [Min and Max must be greater than zero, Max must be greater than or equal to Min]",
		down + "delayAfterAdd: soon}":                          `ScaleDown.DelayAfterAdd: time: invalid duration "soon"`,
		down + "delayAfterDelete: -1s, unneededTime: -1s}":     "[ScaleDown.DelayAfterDelete: cannot use a negative time, ScaleDown.UnneededTime: cannot use a negative time]",
		down + "delayAfterFailure: -1s}":                       "ScaleDown.DelayAfterFailure: cannot use a negative time",
		"scaleUp: {newPodScaleUpDelay: -1s}":                   "ScaleUp.NewPodScaleUpDelay: cannot use a negative time",
		down + "utilizationThreshold: '1'}":                    threshold,
		down + "utilizationThreshold: '0.0'}":                  threshold,
		down + "utilizationThreshold: half}":                   "[ScaleDown.UtilizationThreshold must be a string representing float value., " + threshold + "]",
	} {
		same(t, spec, fmt.Sprint(autoscaler(t, spec).Validate(DefaultName)), want)
	}
}

func reasons(notes []Note) (all []string) {
	for _, n := range notes {
		all = append(all, n.Reason)
	}
	return all
}

func TestSurprisesAreNoted(t *testing.T) {
	const plain = "expanders: [Random], scaleDown: {enabled: true}"
	for spec, want := range map[string][]string{
		plain:                        nil,
		"expanders: [Random]":        {"DefaultApplies"},
		"scaleDown: {enabled: true}": {"DefaultApplies"},
		"expanders: [Random], scaleDown: {enabled: false, unneededTime: 1m}":         {"SettingIgnored"},
		plain + ", resourceLimits: {gpus: [{type: nvidia.com/gpu, min: 0, max: 1}]}": {reasonAccelerator},
	} {
		_, notes, _ := autoscaler(t, spec).Flags(DefaultName, "")
		same(t, spec, reasons(notes), want)
	}
}
