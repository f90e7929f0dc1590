package planner_test

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

func costOf(t testing.TB, p *plan.Plan) (cost float64) {
	t.Helper()
	for _, v := range p.Pods {
		if v.Outcome != plan.NeedsNode && v.Outcome != plan.Fits {
			t.Fatalf("%s: %+v", v.Pod.Key, v.Finding)
		}
	}
	for _, up := range p.ScaleUps {
		cost += float64(up.To-up.From) * up.Price.Hourly
	}
	return cost
}

type (
	toyMachine struct {
		milliCPU, mib int
		price         float64
	}
	toyPod struct {
		milliCPU, mib int
		rivals        uint // the pods that it cannot share a node with, as bits
	}
)

// cheapestPacking tries every way to share the pods out among nodes. It need not follow the scheduler, so no plan
// can beat it.
func cheapestPacking(machines []toyMachine, pods []toyPod) float64 {
	oneNode := make([]float64, 1<<len(pods))
	best := make([]float64, 1<<len(pods))
	for set := uint(1); set < 1<<len(pods); set++ {
		var sum toyPod
		for rest := set; rest != 0; rest &= rest - 1 {
			p := pods[bits.TrailingZeros(rest)]
			sum = toyPod{sum.milliCPU + p.milliCPU, sum.mib + p.mib, sum.rivals | p.rivals}
		}
		oneNode[set] = math.Inf(1)
		best[set] = math.Inf(1)
		for _, m := range machines {
			if sum.milliCPU <= m.milliCPU && sum.mib <= m.mib && sum.rivals&set == 0 {
				oneNode[set] = min(oneNode[set], m.price)
			}
		}
		for part := set; part != 0; part = (part - 1) & set {
			best[set] = min(best[set], oneNode[part]+best[set&^part])
		}
	}
	return best[len(best)-1]
}

// holds simulates the queue on so many nodes of each machine, which become ready one after the other.
func holds(machines []toyMachine, counts []int, pods []toyPod) bool {
	var placed uint
	for round := range slices.Max(counts) {
		for m, room := range machines {
			var here uint
			for i, p := range pods {
				if round < counts[m] && placed&(1<<i) == 0 &&
					p.milliCPU <= room.milliCPU && p.mib <= room.mib && p.rivals&here == 0 {
					room.milliCPU -= p.milliCPU
					room.mib -= p.mib
					here |= 1 << i
					placed |= 1 << i
				}
			}
		}
	}
	return bits.OnesCount(placed) == len(pods)
}

// cheapestFleet tries every number of every machine, from the one at this index on, with so many nodes to spend.
func cheapestFleet(machines []toyMachine, counts []int, pods []toyPod, index, nodes int) float64 {
	best := math.Inf(1)
	if index == len(machines) {
		if holds(machines, counts, pods) {
			return 0
		}
		return best
	}
	for n := range nodes + 1 {
		counts[index] = n
		best = min(best, float64(n)*machines[index].price+cheapestFleet(machines, counts, pods, index+1, nodes-n))
	}
	return best
}

func TestSmallScaleUpsAreNearTheCheapestPossible(t *testing.T) {
	const cases, mostPods = 200, 11
	var overFleet, overPacking float64
	for seed := range uint64(cases) {
		w, rng := newWorld(t), rand.New(rand.NewPCG(seed, 0))
		var machines []toyMachine
		for i := range 2 + rng.IntN(4) {
			cores, gibPerCore := 2<<rng.IntN(4), 2<<rng.IntN(3)
			if i == 0 { // takes any pod
				cores = max(cores, 4)
				gibPerCore = 8
			}
			gib := cores * gibPerCore
			price := (0.032*float64(cores) + 0.004*float64(gib)) * (0.7 + 0.6*rng.Float64())
			m := toyMachine{1000 * cores, 1024 * gib, price}
			machines = append(machines, m)
			w.group(fmt.Sprint("g", i), fmt.Sprint(cores), fmt.Sprint(gib, "Gi"), 0).Price.Hourly = m.price
		}
		var pods []toyPod
		for app, size := 0, 4+rng.IntN(mostPods-3); len(pods) < size; app++ {
			replicas := min(1+rng.IntN(4), size-len(pods))
			milliCPU := []int{250, 500, 1000, 1500, 2000, 3000}[rng.IntN(6)]
			mib, all := milliCPU<<rng.IntN(4), uint(0)
			var changes []func(*corev1.Pod)
			if rng.IntN(6) == 0 {
				changes = append(changes, onePerNode)
				all = (1<<replicas - 1) << len(pods)
			}
			for range replicas {
				pods = append(pods, toyPod{milliCPU, mib, all &^ (1 << len(pods))})
			}
			w.app(fmt.Sprint("app", app), fmt.Sprint(milliCPU, "m"), fmt.Sprint(mib, "Mi"),
				pending(replicas), changes...)
		}
		cost, least := costOf(t, w.plan()), cheapestPacking(machines, pods)
		if cost < least-1e-9 {
			t.Errorf("seed %d: the plan costs %.3f, and nothing below %.3f can hold its pods", seed, cost, least)
		}
		overPacking += cost / least / cases
		overFleet += cost / cheapestFleet(machines, make([]int, len(machines)), pods, 0, len(pods)) / cases
	}
	t.Logf("plans cost %.3f times the cheapest fleet that the queue fits, and %.3f times the cheapest packing",
		overFleet, overPacking)
	if overFleet > 1.05 || overPacking > 1.07 {
		t.Error("want at most 1.05 and 1.07")
	}
}

func TestPreferencesAreMetWhereTheyCostNothing(t *testing.T) {
	prefersC := func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
			Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{"c"}},
			}},
		}}}}
	}
	softSpread := func(p *corev1.Pod) {
		spreadOver(corev1.LabelTopologyZone, 1)(p)
		p.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = corev1.ScheduleAnyway
		p.Spec.TopologySpreadConstraints[0].MinDomains = nil
	}
	ratherApart := func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
			Weight: 1, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelTopologyZone, LabelSelector: &metav1.LabelSelector{MatchLabels: p.Labels}},
		}}}}
	}
	dearC := func(w *world) { w.groups[2].Price.Hourly = 1.2 }
	for _, c := range []struct {
		name     string
		wish     func(*corev1.Pod)
		replicas int // of each of two workloads
		change   func(*world)
		want     nodesAdded
	}{
		{"a preferred zone", prefersC, 3, nil, nodesAdded{"c": 3}},
		{"a preferred zone, in a burst", prefersC, 30, nil, nodesAdded{"c": 30}},
		{"a preferred zone that is dearer", prefersC, 1, dearC, nodesAdded{"a": 1}},
		{"soft spread", softSpread, 3, nil, nodesAdded{"a": 1, "b": 1, "c": 1}},
		{"soft spread, in a burst", softSpread, 30, nil, nodesAdded{"a": 10, "b": 10, "c": 10}},
		{"soft spread with a dearer zone", softSpread, 4, dearC, nodesAdded{"a": 2, "b": 2}},
		{"soft spread before fewer nodes", softSpread, 3, func(w *world) {
			w.group("large", "12", "48Gi", 0, inZone("a")).Price.Hourly = 3
		}, nodesAdded{"a": 1, "b": 1, "c": 1}},
		{"preferred anti-affinity", ratherApart, 3, nil, nodesAdded{"a": 1, "b": 1, "c": 1}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			for _, zone := range []string{"a", "b", "c"} {
				w.group(zone, "4", "16Gi", 0, inZone(zone)).Price.Hourly = 1
			}
			if c.change != nil {
				c.change(w)
			}
			w.app("api", "2", "1Gi", pending(c.replicas), c.wish)
			w.app("web", "2", "2Gi", pending(c.replicas), c.wish)
			wantScaleUps(t, w.plan(), c.want)
		})
	}
}

// burst adds pods of many sizes, the largest last.
func (w *world) burst(replicas int, changes ...func(*corev1.Pod)) {
	for i, milliCPU := range []int{100, 250, 500, 1000, 1500, 2000, 3000} {
		w.app(fmt.Sprint("app", i), fmt.Sprint(milliCPU, "m"), fmt.Sprint(milliCPU<<(i%3), "Mi"),
			pending(replicas), changes...)
	}
}

func TestABurstTriggersOneScaleUp(t *testing.T) {
	for name, change := range map[string]func(*world){
		"plain":                      func(*world) {},
		"with a pod that cannot run": func(w *world) { w.app("huge", "64", "1Gi", pending(1)) },
		"with a group that fills up": func(w *world) { w.groups[0].Max, w.groups[0].Price.Hourly = 3, 0.1 },
		"with every group full":      func(w *world) { w.groups[0].Max, w.groups[1].Max = 3, 3 },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.group("compute", "16", "32Gi", 0)
			w.group("general", "16", "64Gi", 0)
			w.burst(30)
			change(w)
			p := w.plan()
			if len(p.ScaleUps) == 0 {
				t.Fatal("no node is added")
			}
			w.carryOut(p)
			wantScaleUps(t, w.plan(), nil)

			// Nor is any added between the nodes' becoming ready and the first binding.
			for i, g := range w.groups {
				memory := []string{"32Gi", "64Gi"}[i]
				ready := w.group(g.ID, "16", memory, g.Target)
				ready.Max, ready.Price = g.Max, g.Price
			}
			w.groups = w.groups[2:]
			wantScaleUps(t, w.plan(), nil)
		})
	}
}

func TestPodsThatAScaleUpLeftPendingGetNodesForOtherOrders(t *testing.T) {
	w := newWorld(t)
	g := w.group("std", "4", "16Gi", 0)
	w.app("a-large", "3", "1Gi", pending(3))
	w.app("b-small", "1", "1Gi", pending(3))
	p := w.decide(0)
	wantScaleUps(t, p, nodesAdded{"std": 3})
	w.carryOut(p)

	// The machines come, and other pods take them.
	pods := w.objects
	w.groups = nil
	arrived := w.group("std", "4", "16Gi", 3)
	w.app("rival", "4", "1Gi", on("std-1", "std-2", "std-3"))
	for i := range arrived.Instances {
		arrived.Instances[i].Created = w.now
	}
	all := w.objects
	g.Instances = arrived.Instances
	w.groups = []*cluster.Group{g}
	w.objects = pods
	wantScaleUps(t, w.decide(time.Second), nil)
	w.objects = all
	wantScaleUps(t, w.decide(time.Minute), nodesAdded{"std": 4})
}

func TestNodesForSpreadAlsoServePodsThatNeedTheirOwn(t *testing.T) {
	w := newWorld(t)
	for i, zone := range []string{"a", "b", "c"} {
		w.group(zone, fmt.Sprint(6+i), "32Gi", 0, inZone(zone)).Max = 1000
	}
	w.burst(180, spreadOver(corev1.LabelTopologyZone, 3))
	w.app("alone", "100m", "100Mi", pending(450), onePerNode)
	nodes := 0
	for _, up := range w.plan().ScaleUps {
		nodes += up.To - up.From
	}
	if nodes != 450 {
		t.Errorf("added %d nodes, want the 450 that must be", nodes)
	}
}

func TestASearchThatReachesItsWorkLimitSaysSo(t *testing.T) {
	for replicas, want := range map[int]bool{1: false, 500: true} {
		w := newWorld(t)
		w.group("compute", "16", "32Gi", 0).Max = 1000
		w.group("general", "16", "64Gi", 0).Max = 1000
		w.burst(replicas)
		p := w.plan()
		if costOf(t, p) == 0 || strings.Contains(p.ScaleUps[0].Message, "work limit") != want {
			t.Errorf("for %d pods: %+v", len(p.Pods), p.ScaleUps)
		}
	}
}
