package sim

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

var seeds = flag.Uint64("policies", 30, "how many random clusters and policies to try")

// crookedCluster draws a cluster whose pods were put on nodes with no regard for their rules, but within their room.
func crookedCluster(rng *rand.Rand) string {
	var b strings.Builder
	b.WriteString("version: 1\nduration: 3h\nflags: [--scan-interval=1m]\ngroups:\n")
	var nodes []string
	free := map[string]int{}
	for _, zone := range []string{"a", "b", "c"}[:2+rng.IntN(2)] {
		size, cores := 1+rng.IntN(3), 2<<rng.IntN(3)
		taints := []string{"", "", "", "kind=odd:NoSchedule", "kind=odd:PreferNoSchedule"}[rng.IntN(5)]
		fmt.Fprintf(&b, "  - {name: %s, zone: %s, size: %d, max: %d, cpu: %d, memory: 32Gi, labels: {pool: %s}, taints: [%s]}\n",
			zone, zone, size, size+rng.IntN(3), cores, zone, taints)
		for i := range size {
			nodes = append(nodes, scenario.MachineName(zone, i+1))
			free[scenario.MachineName(zone, i+1)] = 1000 * cores
		}
	}
	b.WriteString("workloads:\n")
	for w := range 2 + rng.IntN(5) {
		cpu, crowded := 100*(1+rng.IntN(9)), 1+rng.IntN(len(nodes))
		var on []string
		for range 1 + rng.IntN(8) {
			if n := nodes[(w+rng.IntN(crowded))%len(nodes)]; free[n] >= cpu {
				free[n] -= cpu
				on = append(on, n)
			}
		}
		self := fmt.Sprintf("labelSelector: {matchLabels: {is: w%d}}", w)
		spread := func(key, action string) string {
			return fmt.Sprintf("{maxSkew: %d, topologyKey: %s, whenUnsatisfiable: %s, %s}", 1+rng.IntN(2), key, action, self)
		}
		const zone, host, pool = "topology.kubernetes.io/zone", "kubernetes.io/hostname", "{matchExpressions: [{key: pool, operator: In, values: [b]}]}"
		specs := []string{
			"",
			"topologySpreadConstraints: [" + spread(zone, "DoNotSchedule") + "]",
			"topologySpreadConstraints: [" + spread(zone, "ScheduleAnyway") + "]",
			"topologySpreadConstraints: [" + spread(zone, "DoNotSchedule") + ", " + spread(host, "ScheduleAnyway") + "]",
			"topologySpreadConstraints: [" + spread(zone, "DoNotSchedule") + ", " + spread(host, "DoNotSchedule") + "]",
			"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: " + host + ", " + self + "}]}}",
			"affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 50, podAffinityTerm: {topologyKey: " + host + ", " + self + "}}]}}",
			"affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + pool + "]}}}",
			"affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 50, preference: " + pool + "}]}}",
		}
		fmt.Fprintf(&b, "  - {name: w%d, kind: %s, labels: {is: w%d}, replicas: %d, cpu: %dm, nodes: [%s], spec: {%s}%s}\n",
			w, []scenario.WorkloadKind{scenario.Deployment, scenario.Deployment, scenario.StatefulSet}[rng.IntN(3)], w, len(on), cpu, strings.Join(on, ", "),
			specs[rng.IntN(len(specs))], []string{"", ", budget: {maxUnavailable: 1}"}[rng.IntN(2)])
	}
	return b.String()
}

func randomPolicy(rng *rand.Rand) *policy.Policy {
	coin := func() bool { return rng.IntN(2) == 0 }
	low := float64(10 + rng.IntN(30))
	var profile policy.Profile
	for _, args := range []policy.Args{
		policy.NodeTaints{PreferNoSchedule: coin()},
		policy.NodeAffinity{Required: true, Preferred: coin()},
		policy.AntiAffinity{Preferred: coin()},
		policy.TopologySpread{Hard: true, Soft: coin()},
		policy.Duplicates{},
		policy.LowUtilization{Thresholds: policy.Thresholds{"cpu": low}, Target: policy.Thresholds{"cpu": low + float64(rng.IntN(40))}, Deviation: rng.IntN(4) == 0},
		policy.HighUtilization{Thresholds: policy.Thresholds{"cpu": low}},
	} {
		if rng.IntN(3) > 0 {
			profile.Strategies = append(profile.Strategies, policy.Strategy{Args: args})
		}
	}
	rng.Shuffle(len(profile.Strategies), func(i, j int) {
		profile.Strategies[i], profile.Strategies[j] = profile.Strategies[j], profile.Strategies[i]
	})
	p := &policy.Policy{Profiles: []policy.Profile{profile}}
	if rng.IntN(4) == 0 {
		p.Limits.Total = new(1 + rng.IntN(3))
	}
	return p
}

func TestRandomPoliciesComeToRestWithNoPodPendingAndNoPDBBroken(t *testing.T) {
	moves := 0
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			text := crookedCluster(rng)
			sc := mustParse(t, text)
			sc.Policy.Policy = randomPolicy(rng)
			t.Logf("%s%+v", text, sc.Policy.Profiles[0].Strategies)
			r := begin(t, sc, seed)
			r.options.Plan.MovesOnly = seed%2 == 0
			r.options.CycleInterval = 2 * time.Minute
			r.around = func(c call, do func() error) error {
				err := do()
				for _, b := range all[*policyv1.PodDisruptionBudget](r.api, cluster.PDBs) {
					s := coverageOf(b, r.workloads).status()
					if s.CurrentHealthy < s.DesiredHealthy {
						t.Errorf("budget %s is broken after %s", b.Name, c.text)
					}
					if !r.unsettled && s.CurrentHealthy != b.Status.CurrentHealthy {
						t.Errorf("budget %s shows %d healthy pods, and has %d", b.Name, b.Status.CurrentHealthy, s.CurrentHealthy)
					}
				}
				return err
			}
			result := r.finish()
			if late := r.seen("call (evict|resize|remove)", 2*time.Hour, scenario.Never); len(late) > 0 {
				t.Errorf("still busy after two hours: %q", late)
			}
			if left := r.view.Plan.Descheduling.Moves; len(left) > 0 {
				t.Errorf("moves are still planned: %+v", left)
			}
			if left := r.view.Plan.Disruptions; len(left) > 0 {
				t.Errorf("removals are still planned: %+v", left)
			}
			if bad := r.seen("refused evict|record schedule-replacement warned|record remove failed", 0, scenario.Never); len(bad) > 0 || result.Totals.Pending > 0 {
				t.Errorf("%d pods are pending, after %q", result.Totals.Pending, bad)
			}
			moves += len(slices.DeleteFunc(result.Decisions, func(d report.Record) bool { return d.Action != report.ScheduleReplacement }))
		})
	}
	t.Logf("%d moves", moves)
	if moves < int(*seeds) {
		t.Errorf("only %d moves were made, which proves little", moves)
	}
}

// The destination is cordoned just as the pod is evicted, so its replacement comes back.
func TestAnOwnerWhosePodCameBackIsLeftAloneForAWhileEvenAfterARestart(t *testing.T) {
	sc := mustParse(t, `
version: 1
duration: 30m
groups: [{name: a, min: 2, cpu: 4, memory: 16Gi}]
workloads: [{name: web, replicas: 2, cpu: 100m, nodes: [a-1, a-1]}]
events: [{at: 1m, node: a-2, cordon: false}, {at: 2m, restart: 1s}]`)
	sc.Policy.Policy = &policy.Policy{Profiles: []policy.Profile{{Strategies: []policy.Strategy{{Args: policy.Duplicates{}}}}}}
	r := begin(t, sc, 1)
	r.around = func(c call, do func() error) error {
		if strings.HasPrefix(c.text, "evict") && r.elapsed < time.Minute {
			n, _ := r.getNode("a-2")
			n.Spec.Unschedulable = true
			if _, err := r.updateNode(n); err != nil {
				t.Fatal(err)
			}
		}
		return do()
	}
	r.finish()
	for _, e := range []expectation{
		{text: "the miss", count: "1", pattern: "record schedule-replacement warned .*LandedBadly", by: time.Minute},
		{text: "the back-off", count: "1", pattern: "call evict", by: 10 * time.Minute},
		{text: "the next try", count: "2", pattern: "call evict", by: scenario.Never},
	} {
		e.checkCount(r, r.seen(e.pattern, 0, e.by), nil)
	}
}

func TestAGroupWhoseNodesDisappointIsSeldomScaledUpForMoves(t *testing.T) {
	scenario := mustParse(t, `
version: 1
duration: 4h
groups:
  - {name: a, min: 1, max: 1, cpu: 8, memory: 16Gi}
  - {name: odd, max: 9, cpu: 4, memory: 16Gi, joins: {taints: [surprise=x:NoSchedule]}}
workloads:
  - {name: web, replicas: 3, cpu: 500m, onePerNode: true, nodes: [a-1, a-1, a-1]}
  - {name: db, replicas: 2, cpu: 500m, onePerNode: true, nodes: [a-1, a-1]}
events: [{at: 40m, restart: 1s}]`)
	scenario.Policy.Policy = &policy.Policy{Profiles: []policy.Profile{{Strategies: []policy.Strategy{{Args: policy.AntiAffinity{}}}}}}
	result := begin(t, scenario, 1).finish()
	if got := result.Groups[1].Added; got != 3 {
		t.Errorf("%d nodes were bought; want the first two, and one more after an hour", got)
	}
	told := func(v Verdict) bool { return strings.Contains(v.Message, "added there for a move has taken no pod") }
	if !slices.ContainsFunc(result.Violations, told) {
		t.Errorf("the violations are %+v", result.Violations)
	}
}

func TestDeschedulingAloneAndPredictionTouchOnlyWhatTheyMay(t *testing.T) {
	for _, alone := range []bool{true, false} {
		sc := mustParse(t, `
version: 1
groups: [{name: a, min: 2, cpu: 4, memory: 16Gi}, {name: idle, size: 1, cpu: 1, memory: 4Gi}]
workloads: [{name: web, replicas: 2, cpu: 2, onePerNode: true, nodes: [a-1, a-1]}]`)
		sc.Policy.Policy = &policy.Policy{Predictive: !alone, Profiles: []policy.Profile{{Strategies: []policy.Strategy{{Args: policy.AntiAffinity{}}}}}}
		r := begin(t, sc, 1)
		r.options.Plan.MovesOnly = alone
		var calls []string
		r.around = func(c call, do func() error) error {
			calls = append(calls, c.text)
			return do()
		}
		r.finish()
		if alone && (len(calls) != 2 || len(matching("list pods on a-1|evict", calls)) != 2) {
			t.Errorf("alone, the calls are %q", calls)
		}
		if !alone && (matching("evict", calls) != nil || matching("remove idle-1", calls) == nil || r.seen("record evict dry-run", 0, scenario.Never) == nil) {
			t.Errorf("predicting, the calls are %q", calls)
		}
	}
}
