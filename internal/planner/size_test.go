package planner_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/newgroup"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

// crowd describes a cluster of small pods that are spread evenly over three zones.
type crowd struct {
	nodes int
	fill  float64 // the share of its cores that is requested
	// mixed gives it nodes of 8, 16 and 32 cores, a PDB for each application, and zone spread or anti-affinity for half
	// of them. Otherwise it has nodes of 16 cores and plain pods.
	mixed bool
}

const crowdCorePrice = 0.05

// world builds the cluster. The floor is the price of the cores that its pods request.
func (c crowd) world(t testing.TB, args ...string) (w *world, floor float64) {
	t.Helper()
	w, rng := newWorld(t, args...), rand.New(rand.NewPCG(uint64(c.nodes), 0))
	type room struct {
		node       string
		size, used int // in millicores
	}
	var zones [3][]*room
	sizes, wanted := []int{16}, 0.0
	if c.mixed {
		sizes = []int{8, 16, 32}
	}
	for i := range 3 * len(sizes) {
		id, cores, nodes := fmt.Sprint("g", i), sizes[i/3], (c.nodes+i)/(3*len(sizes))
		g := w.group(id, fmt.Sprint(cores), fmt.Sprint(4*cores, "Gi"), nodes, inZone(fmt.Sprint(i%3)))
		g.Max, g.Price.Hourly = c.nodes, crowdCorePrice*float64(cores)
		for n := range nodes {
			zones[i%3] = append(zones[i%3], &room{node: fmt.Sprintf("%s-%d", id, n+1), size: 1000 * cores})
			wanted += c.fill * float64(cores)
		}
	}
	for app := 0; floor < wanted*crowdCorePrice; app++ {
		name, milli := fmt.Sprint("app", app), []int{50, 100, 100, 200, 250, 500, 500}[rng.IntN(7)]
		var nodes []string
		for i := range []int{2, 3, 3, 6, 12, 24}[rng.IntN(6)] {
			var best *room // the emptiest of a few
			for range 6 {
				zone := zones[(app+i)%3]
				r := zone[rng.IntN(len(zone))]
				if !slices.Contains(nodes, r.node) && (best == nil || r.used*best.size < best.used*r.size) {
					best = r
				}
			}
			if best == nil {
				break
			}
			best.used += milli
			nodes = append(nodes, best.node)
		}
		var rules []func(*corev1.Pod)
		if c.mixed {
			rules = [][]func(*corev1.Pod){nil, nil, {spreadOver(corev1.LabelTopologyZone, 1)}, {onePerNode}}[app%4]
			w.objects = append(w.objects, ct.PDB("shop/"+name, 1))
		}
		w.app(name, fmt.Sprint(milli, "m"), fmt.Sprint(3*milli, "Mi"), nodes, rules...)
		floor += crowdCorePrice * float64(milli*len(nodes)) / 1000
	}
	return w, floor
}

func TestAPlanThatMovesThousandsOfPodsIsComplete(t *testing.T) {
	for flag, fill := range map[string]float64{"--consolidate=false": 0.42, "--consolidate": 0.55} {
		w, floor := crowd{nodes: 600, fill: fill}.world(t, flag)
		p := w.plan()
		deferred := slices.ContainsFunc(p.Nodes, func(v plan.NodeVerdict) bool { return v.Reason == plan.ReasonDeferred })
		if ratio := finalCost(t, p) / floor; deferred || p.Partial || ratio > 1.1 {
			t.Errorf("%s: %.2f times the floor; nodes deferred: %t; partial: %t", flag, ratio, deferred, p.Partial)
		}
	}
}

func TestConsolidationKeepsTheNodesThatAreCheapForTheirSize(t *testing.T) {
	w, _ := crowd{nodes: 180, fill: 0.6, mixed: true}.world(t, "--consolidate")
	for _, g := range w.groups {
		g.Max = g.Target
		if g.Template.Allocatable.CPU == 32_000 { // the dearest by the node, and the cheapest by the core
			g.Price = cluster.Price{Hourly: 20 * crowdCorePrice}
		}
	}
	p := w.plan()
	gone := map[int64]int{} // by millicores
	for _, v := range p.Nodes {
		if v.Remove {
			gone[v.Node.Allocatable.CPU]++
		}
	}
	if gone[32_000] > 0 || gone[8000]+gone[16_000] < 50 {
		t.Errorf("nodes removed, by size: %v", gone)
	}
}

// Both plans, as the plan command makes them for its headline.
func BenchmarkPlanAndSaving(b *testing.B) {
	for _, c := range []crowd{
		{100, 0.45, false}, {1000, 0.45, false}, {500, 0.45, false}, {5000, 0.45, false}, {100, 0.6, true}, {1000, 0.6, true},
	} {
		b.Run(fmt.Sprintf("nodes=%d/mixed=%t", c.nodes, c.mixed), func(b *testing.B) {
			w, floor := c.world(b, "--consolidate")
			in := w.input()
			in.Eventually = true
			var p *plan.Plan
			for b.Loop() {
				p = planner.Default().Make(in)
				planner.Default().Weigh(in, p)
			}
			b.ReportMetric(finalCost(b, p)/floor, "floors")
		})
	}
}

func TestANodeWaitsBehindALongBacklogOfDrainsUnlessItIsEmpty(t *testing.T) {
	w := newWorld(t)
	w.group("g", "16", "64Gi", 30)
	w.memory.Removals = map[string]*state.Removal{}
	for i := range 11 {
		node := fmt.Sprint("g-", i+1)
		w.app(node, "10m", "1Mi", slices.Repeat(on(node), 100))
		w.node(node).Spec.Taints = []corev1.Taint{{Key: cluster.HardTaint, Effect: corev1.TaintEffectNoSchedule}}
		w.memory.Removals[node] = &state.Removal{Phase: state.Queued}
	}
	w.app("web", "1", "1Gi", on("g-12"))
	p := w.decide(0)
	wantFinding(t, verdictOn(t, p, "g-12").Finding, plan.ReasonDeferred)
	if len(p.Disruptions) == 0 {
		t.Error("no empty node is unneeded")
	}
	w.memory.Removals["g-1"].Overdue = true
	if v := verdictOn(t, w.decide(0), "g-12"); v.Reason == plan.ReasonDeferred {
		t.Errorf("behind a shorter backlog: %+v", v.Finding)
	}
}

func TestPlansThatShareTheirSimulationsAreTheSame(t *testing.T) {
	simulations := 0
	for seed := range 4 {
		w, _ := crowd{nodes: 9 + seed, fill: 0.55 + 0.04*float64(seed), mixed: seed > 1}.world(t, "--consolidate")
		w.app("late", fmt.Sprint(1+seed), "1Gi", pending(seed))
		in, shared := w.offline(), new(sync.Map)
		snapshot, groups := in.Snapshot, planner.Default().Make(in).Groups
		for i, hourly := range []float64{9, 9, 1, 0.5} { // a group that is of no use, of some, and of much
			in.Options.Consolidate.MaxNodes = []int{1, 20, 20, 20}[i]
			size := cluster.Resources{CPU: 24_000, Memory: 96 << 30, Pods: 110}
			var err error
			in.Snapshot, err = newgroup.Add(snapshot, groups,
				[]plan.NewGroup{{Name: "other", Like: "g0", Allocatable: size, Max: 9, Hourly: hourly}})
			if err != nil {
				t.Fatal(err)
			}
			var plans [2]*plan.Plan
			for i, with := range []*sync.Map{nil, shared} {
				in.Memory, in.Shared = new(state.Memory), with
				plans[i] = planner.Default().Make(in)
			}
			if !reflect.DeepEqual(plans[0], plans[1]) {
				t.Errorf("seed %d: with a group at %v an hour, the plan differs if it shares simulations", seed, hourly)
			}
		}
		for range shared.Range {
			simulations++
		}
	}
	if simulations == 0 {
		t.Error("no simulation was kept")
	}
}
