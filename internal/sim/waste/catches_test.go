package waste

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/sim"
)

// A judge that passes everything proves nothing. Here the controller is made to waste, behind the judge's back.
func TestEachBoundCanBeBroken(t *testing.T) {
	const std = "{name: std, min: 1, max: 20, cpu: 4, memory: 16Gi, price: 0.2"
	const upAndDown = `
groups: [` + std + `}]
workloads: [{name: web, cpu: 1, replicas: 2}]
events: [{at: 10m, workload: web, replicas: 40}, {at: 1h, workload: web, replicas: 6}]`
	const restarts = `
groups: [{name: std, min: 2, cpu: 4, memory: 16Gi, price: 0.2}]
workloads: [{name: web, cpu: 500m, replicas: 4}]
policy: |
  apiVersion: descheduler/v1alpha2
  kind: DeschedulerPolicy
  profiles:
    - name: default
      pluginConfig: [{name: PodLifeTime, args: {maxPodLifeTimeSeconds: 1200}}]
      plugins: {deschedule: {enabled: [PodLifeTime]}}`
	for _, c := range []struct {
		name, scenario, hidden string
		want                   []string // the start of each verdict
	}{
		{"nothing is wrong", upAndDown, "", nil},
		{"no scale-down", upAndDown, "--scale-down-enabled=false", []string{"lean: the fleet costs 2.00"}},
		{"a late scale-down", upAndDown, "--scale-down-unneeded-time=3h", []string{"rests: nothing has changed since 1h"}},
		{"a late scale-up", upAndDown, "--new-pod-scale-up-delay=10m", []string{"prompt: at 20m15s"}},
		{"no consolidation", `
flags: [--consolidate]
groups: [` + std + `, size: 10}, {name: spot, cpu: 4, memory: 16Gi, price: 0.05}]
workloads: [{name: web, cpu: 1, replicas: 40}]`, "--consolidate=false", []string{"lean: the fleet costs 2.00"}},
		{"nodes that take no pod", `
groups: [` + std + `},
  {name: odd, max: 20, cpu: 4, memory: 16Gi, price: 0.19, joins: {taints: ["surprise=x:NoSchedule"]}}]
workloads: [{name: web, cpu: 1, replicas: 0}]
events: [{at: 10m, workload: web, replicas: 40}]`, "", []string{"paid: "}},
		{"pods that come back", restarts, "", []string{"paid: ", "rests: "}},
		{"probes without a back-off", `
groups: [` + std + `, stock: 1}]
workloads: [{name: web, cpu: 1, replicas: 8}]`, "--max-node-group-backoff-duration=5m", []string{"rests: std is short"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var got []string
			for _, v := range play(t, parse(t, []byte("version: 1"+c.scenario)), 1, strings.Fields(c.hidden)...).verdicts {
				got = append(got, v.rule+": "+v.message)
			}
			missed := slices.ContainsFunc(c.want, func(want string) bool {
				return !slices.ContainsFunc(got, func(v string) bool { return strings.HasPrefix(v, want) })
			})
			if missed || c.want == nil && got != nil {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestTheReferenceKeepsToTheRules(t *testing.T) {
	const three = "groups: [{name: a, size: 3, cpu: 4, memory: 16Gi, price: 1}]\n"
	const web = "workloads: [{name: web, replicas: 3, nodes: [a-1, a-2, a-3], "
	for _, c := range []struct {
		name, scenario string
		want           float64
	}{
		{"small pods share a node", three + web + "cpu: 1}]", 1},
		{"the threshold", three + web + "cpu: 2}]", 3},
		{"consolidation has none", three + web + "cpu: 2}]\nflags: [--consolidate]", 2},
		{"anti-affinity", three + web + "cpu: 1, onePerNode: true}]", 3},
		{"a PDB", three + web + "cpu: 1, budget: {maxUnavailable: 0}}]", 3},
		{"an annotation", three + web + "cpu: 1, safeToEvict: false}]", 3},
		{"DaemonSets", three + web + "cpu: 1}, {name: agent, kind: DaemonSet, cpu: 1}]", 3},
		{"a minimum", "groups: [{name: a, min: 2, size: 3, cpu: 4, memory: 16Gi, price: 1}]\n" + web + "cpu: 1}]", 2},
		{"a spread", `groups: [{name: a, zone: a, size: 2, cpu: 4, memory: 16Gi, price: 1},
  {name: b, zone: b, size: 1, cpu: 4, memory: 16Gi, price: 1}]
workloads: [{name: web, replicas: 4, cpu: 100m, spread: zone}]`, 2},
		{"the stock of a cheaper group", `groups: [{name: a, size: 3, cpu: 4, memory: 16Gi, price: 1},
  {name: spot, stock: 2, cpu: 4, memory: 16Gi, price: 0.25}]
flags: [--consolidate]
` + web + "cpu: 3}]", 1.5},
	} {
		scenario := parse(t, []byte("version: 1\n"+c.scenario))
		settings, err := flags.Parse(scenario.Flags)
		must(t, err)
		j := newJudge(scenario, rules{threshold: 0.5, consolidate: len(scenario.Flags) > 0})
		sim.NewObserved(scenario, &settings.Control, 1, j.observe)
		if got := j.reference(); got.cost() != c.want {
			t.Errorf("%s: the reference is %s at %g, want %g", c.name, j.describe(got), got.cost(), c.want)
		}
	}
}

// A seed's file has the duration that the judge played, where the judge's own copy had the longest.
func TestAWrittenSeedPlaysTheSame(t *testing.T) {
	var runs []string
	for _, duration := range []time.Duration{longestRun, 3 * time.Hour} {
		drawn := generate(8, examplePolicies(t))
		drawn["duration"] = duration.String()
		scenario := parse(t, encode(t, drawn))
		settings, err := flags.Parse(scenario.Flags)
		must(t, err)
		var facts []sim.Fact
		s := sim.NewObserved(scenario, &settings.Control, 8, func(f sim.Fact) {
			f.Group, f.Workload = nil, nil
			facts = append(facts, f)
		})
		must(t, s.RunUntil(t.Context(), 3*time.Hour))
		text, err := json.Marshal(facts)
		must(t, err)
		runs = append(runs, string(text))
	}
	if runs[0] != runs[1] {
		t.Error("the runs differ")
	}
}
