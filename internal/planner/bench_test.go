package planner_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

// benchGrow times a whole growth decision, and fails if it leaves a pod without a node.
func benchGrow(b *testing.B, in state.Input) {
	b.Helper()
	var g plan.ScaleUpPlan
	for b.Loop() {
		g = planner.Default().ScaleUp(in)
	}
	nodes, cost := 0, 0.0
	for _, p := range g.ScaleUps {
		nodes += p.To - p.From
		cost += float64(p.To-p.From) * p.Price.Hourly
	}
	for _, v := range g.Pods {
		if v.Outcome != plan.NeedsNode && v.Outcome != plan.Fits {
			b.Fatalf("%s: %+v", v.Pod.Key, v.Finding)
		}
	}
	b.ReportMetric(float64(nodes), "nodes")
	b.ReportMetric(cost, "cost/h")
}

func tenthAndWhole(b *testing.B, whole int, run func(b *testing.B, size int)) {
	b.Helper()
	for _, size := range []int{whole / 10, whole} {
		b.Run(fmt.Sprint(size), func(b *testing.B) { run(b, size) })
	}
}

// 3,000 pending pods of 30 applications, a third of them one to a node, and 500 full nodes in 30 groups.
func BenchmarkThousandsOfPendingPods(b *testing.B) {
	w := newWorld(b)
	for i := range 30 {
		id, cores, size := fmt.Sprint("g", i), 4<<(i%3), 16+min(1, i%3)
		w.group(id, fmt.Sprint(cores), fmt.Sprint(cores*(2<<(i/3%3)), "Gi"), size, inZone(fmt.Sprint(i/10))).Max = 1000
		var nodes []string
		for n := range size {
			nodes = append(nodes, fmt.Sprintf("%s-%d", id, n+1))
		}
		w.app(id+"-base", fmt.Sprint(cores), "1Gi", nodes)
		var changes []func(*corev1.Pod)
		if i%3 == 0 {
			changes = append(changes, onePerNode)
		}
		w.app(fmt.Sprint("app", i), fmt.Sprint(250*(1+i%7), "m"), fmt.Sprint(512*(1+i%5), "Mi"), pending(100), changes...)
	}
	benchGrow(b, w.input())
}

// Equal fifths of plain, zone spread, host spread, zone affinity and host anti-affinity, and 400 machine shapes.
func BenchmarkMixedPodsIntoAnEmptyCluster(b *testing.B) {
	tenthAndWhole(b, 20_000, func(b *testing.B, pods int) {
		w := newWorld(b, "--max-nodes-per-scaleup=0")
		rng := rand.New(rand.NewPCG(1, 1))
		for i := range 400 {
			w.group(fmt.Sprint("shape", i), fmt.Sprint(i+1), fmt.Sprint(2*(i+1), "Gi"), 0, inZone(fmt.Sprint(i%3))).Max = 5000
		}
		together := func(p *corev1.Pod) {
			p.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{TopologyKey: corev1.LabelTopologyZone, LabelSelector: &metav1.LabelSelector{MatchLabels: p.Labels}},
			}}}
		}
		kinds := []func(*corev1.Pod){func(*corev1.Pod) {}, spreadOver(corev1.LabelTopologyZone, 1), spreadOver(corev1.LabelHostname, 1), together, onePerNode}
		for i := range pods {
			kind, name := i%len(kinds), "solitary"
			if kind < 4 {
				name = fmt.Sprintf("kind%d-%d", kind, rng.IntN(7))
			}
			cpu := []string{"100m", "250m", "500m", "1", "1500m"}[rng.IntN(5)]
			memory := []string{"100Mi", "256Mi", "512Mi", "1Gi", "2Gi", "4Gi"}[rng.IntN(6)]
			p := ct.Owned(ct.Pod(fmt.Sprintf("shop/pod-%05d", i), "", cpu, memory), "ReplicaSet", name)
			kinds[kind](p)
			w.objects = append(w.objects, p)
		}
		benchGrow(b, w.input())
	})
}

func BenchmarkPodsThatAllDiffer(b *testing.B) {
	tenthAndWhole(b, 10_000, func(b *testing.B, pods int) {
		w, store := newWorld(b), ct.Large{Nodes: pods / 10}.Store()
		for i := range pods {
			store.Apply(cluster.Put{Object: ct.Pod(fmt.Sprintf("shop/pod-%05d", i), "", fmt.Sprint(100+i*7919%2000, "m"), fmt.Sprint(100+i*104729%4000, "Mi"))})
		}
		benchGrow(b, state.Input{Snapshot: store.Snapshot(), Memory: &w.memory, Options: w.options, Now: w.now})
	})
}

func BenchmarkOnePodInALargeCluster(b *testing.B) {
	tenthAndWhole(b, 5000, func(b *testing.B, nodes int) {
		w, store := newWorld(b), ct.Large{Nodes: nodes}.Store()
		store.Apply(cluster.Put{Object: ct.Owned(ct.Pod("shop/new", "", "14", "1Gi"), "ReplicaSet", "new")})
		benchGrow(b, state.Input{Snapshot: store.Snapshot(), Memory: &w.memory, Options: w.options, Now: w.now})
	})
}

// With the threshold at 1 every node is a candidate, which is the most work that Shrink can be given.
func BenchmarkVerdictsOnALargeCluster(b *testing.B) {
	tenthAndWhole(b, 5000, func(b *testing.B, nodes int) {
		w := newWorld(b, "--scale-down-utilization-threshold=1")
		in := state.Input{Snapshot: ct.Large{Nodes: nodes}.Store().Snapshot(), Memory: &w.memory, Options: w.options, Now: w.now}
		var s plan.ScaleDownPlan
		for b.Loop() {
			s = planner.Default().ScaleDown(in)
		}
		b.ReportMetric(float64(len(s.Disruptions)), "removals")
	})
}
