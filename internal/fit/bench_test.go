package fit_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// atTwoSizes also runs a benchmark at a tenth of its size, where anything quadratic shows.
func atTwoSizes(b *testing.B, size int, run func(b *testing.B, size int)) {
	for _, n := range []int{size / 10, size} {
		b.Run(fmt.Sprint(n), func(b *testing.B) { run(b, n) })
	}
}

func BenchmarkOnePodInALargeCluster(b *testing.B) {
	atTwoSizes(b, 5000, func(b *testing.B, nodes int) {
		large := clustertest.Large{Nodes: nodes}
		s := large.Store().Snapshot()
		for i, kind := range []string{"plain", "spread", "antiaffinity"} {
			o := large.Pod(i * 20)
			o.Name, o.Spec.NodeName = "new", ""
			p, all := cluster.NewPod(o, 0), firstNodes(nodes)
			b.Run(kind, func(b *testing.B) {
				for b.Loop() {
					if _, ok := fit.New(s, fit.Config{}).Best(p, all, 1); !ok {
						b.Fatal("no node fits")
					}
				}
			})
		}
	})
}

// mixedPods returns pods in equal fifths: plain, spread by zone and by host, drawn together by zone, and apart by host.
func mixedPods(count int) *cluster.Snapshot {
	r := rand.New(rand.NewPCG(1, 1))
	var objects []runtime.Object
	for i := range count {
		p := clustertest.Pod(fmt.Sprint("bench/pod-", i), "", fmt.Sprint(100+r.IntN(6)*250, "m"), fmt.Sprint(128<<r.IntN(6), "Mi"))
		p.Labels = map[string]string{"app": fmt.Sprint("app-", i%5, "-", r.IntN(7))}
		own := &metav1.LabelSelector{MatchLabels: p.Labels}
		switch i % 5 {
		case 1:
			spreadBy(p, zone)
		case 2:
			spreadBy(p, host)
		case 3:
			p.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: zone, LabelSelector: own}},
			}}
		case 4:
			p.Labels["app"] = "alone"
			apartBy(p, host)
		}
		objects = append(objects, p)
	}
	return clustertest.Snapshot(nil, objects...)
}

func BenchmarkPackIntoNewNodes(b *testing.B) {
	atTwoSizes(b, 20_000, func(b *testing.B, pods int) {
		s := mixedPods(pods)
		var templates []*cluster.Node
		for i := range 12 {
			templates = append(templates, cluster.NewNode(inZone(clustertest.Node(fmt.Sprint("shape-", i), fmt.Sprint(4<<(i/3)), "64Gi"), fmt.Sprint(i%3))))
		}
		for b.Loop() {
			e := fit.New(s, fit.Config{})
			var all fit.Set
			for i, p := range s.Pending {
				id, ok := e.First(p, all)
				if !ok {
					suitable := slices.DeleteFunc(slices.Clone(templates), func(t *cluster.Node) bool {
						defer e.Undo(e.Mark())
						return !e.Fits(p, e.Add(t))
					})
					id = e.Add(suitable[i%len(suitable)])
					all.Add(id)
				}
				e.Place(p, id)
			}
		}
	})
}

func BenchmarkPlacePodsThatAllDiffer(b *testing.B) {
	atTwoSizes(b, 10_000, func(b *testing.B, pods int) {
		var objects []runtime.Object
		for i := range pods / 10 {
			objects = append(objects, inZone(clustertest.Node(fmt.Sprint("node-", i), "32", "128Gi"), fmt.Sprint(i%3)))
		}
		for i := range pods {
			p := clustertest.Owned(clustertest.Pod(fmt.Sprint("bench/pod-", i), "", fmt.Sprint(100+i%3001, "m"), fmt.Sprint(100+i, "Mi")), "ReplicaSet", fmt.Sprint("app-", i))
			switch i % 3 {
			case 1:
				spreadBy(p, zone)
			case 2:
				apartBy(p, host)
			}
			objects = append(objects, p)
		}
		s, all := clustertest.Snapshot(nil, objects...), firstNodes(pods/10)
		for b.Loop() {
			e := fit.New(s, fit.Config{})
			for i, p := range s.Pending {
				id, ok := e.Best(p, all, uint64(i))
				if !ok {
					b.Fatal("no node fits ", p.Key)
				}
				e.Place(p, id)
			}
		}
	})
}

// BenchmarkDrain tries to empty three nodes in four, and keeps the result for one in four.
func BenchmarkDrain(b *testing.B) {
	atTwoSizes(b, 5000, func(b *testing.B, nodes int) {
		s := clustertest.Large{Nodes: nodes}.Store().Snapshot()
		all := firstNodes(nodes)
		run := func(b *testing.B, find func(*fit.Engine, *cluster.Pod) (fit.NodeID, bool)) {
			moved := 0
			for b.Loop() {
				e := fit.New(s, fit.Config{})
				moved = 0
				for id := range fit.NodeID(nodes * 3 / 4) {
					mark := e.Mark()
					e.Close(id)
					for _, p := range s.Nodes[id].Pods {
						if p.Daemon {
							continue
						}
						p = e.Evict(p, id)
						if to, ok := find(e, p); ok {
							e.Place(p, to)
							moved++
						}
					}
					if id%3 != 0 {
						e.Undo(mark)
					}
				}
			}
			b.ReportMetric(float64(moved), "pods")
		}
		b.Run("first", func(b *testing.B) {
			run(b, func(e *fit.Engine, p *cluster.Pod) (fit.NodeID, bool) { return e.First(p, all) })
		})
		b.Run("best", func(b *testing.B) {
			run(b, func(e *fit.Engine, p *cluster.Pod) (fit.NodeID, bool) { return e.Best(p, all, uint64(e.Mark())) })
		})
	})
}
