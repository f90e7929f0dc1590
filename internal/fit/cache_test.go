package fit_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/fit/fittest"
)

// churn deletes, relabels or terminates a node or a bound pod, or brings one back as it was.
func churn(r *rand.Rand, store *cluster.Store, nodes []*corev1.Node, pods []*corev1.Pod) {
	n, p := nodes[1+r.IntN(len(nodes)-1)].DeepCopy(), pods[r.IntN(len(pods))].DeepCopy()
	switch r.IntN(12) {
	case 0:
		store.Apply(cluster.Gone{Kind: cluster.Nodes, Key: n.Name})
	case 1:
		n.Labels[corev1.LabelTopologyZone] = "elsewhere"
		store.Apply(cluster.Put{Object: n})
	case 2, 3:
		store.Apply(cluster.Put{Object: n})
	case 4, 5:
		store.Apply(cluster.Gone{Kind: cluster.Pods, Key: p.Namespace + "/" + p.Name})
	case 6:
		p.DeletionTimestamp = new(metav1.Unix(1, 0))
		store.Apply(cluster.Put{Object: p})
	default:
		p.Spec.NodeName = n.Name
		store.Apply(cluster.Put{Object: p})
	}
}

func TestACachedEngineAgreesWithANewOne(t *testing.T) {
	for seed := range uint64(12) {
		store, r := cluster.NewStore(""), rand.New(rand.NewPCG(seed, 2))
		var nodes []*corev1.Node
		var pods []*corev1.Pod
		for _, o := range fittest.New(seed, fittest.Options{Nodes: 10, Pending: 20}).Objects {
			store.Apply(cluster.Put{Object: o})
			if n, ok := o.(*corev1.Node); ok {
				nodes = append(nodes, n)
			} else if p, ok := o.(*corev1.Pod); ok && p.Spec.NodeName != "" {
				pods = append(pods, p)
			}
		}
		var cache fit.Cache
		for round := range uint64(25) {
			for range 3 {
				churn(r, store, nodes, pods)
			}
			s := store.Snapshot()
			play := func(e *fit.Engine) (scores []map[fit.NodeID]int64) {
				w := &walk{
					Rand: rand.New(rand.NewPCG(seed, round)), engine: e, snapshot: s,
					pods: slices.Clone(s.Pending), live: slices.Collect(firstNodes(len(s.Nodes)).All),
				}
				for range 8 {
					w.step()
					scores = append(scores, e.Scores(w.pod(), everywhere))
				}
				return scores
			}
			if diff := cmp.Diff(play(fit.New(s, fit.Config{})), play(cache.Engine(s, fit.Config{}))); diff != "" {
				t.Fatalf("seed %d, round %d (-new +cached):\n%s", seed, round, diff)
			}
		}
	}
}
