package fit_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/fit/fittest"
)

// churn deletes, relabels, taints or terminates a node or a pod, or brings one back.
func churn(r *rand.Rand, store *cluster.Store, nodes []*corev1.Node, pods []*corev1.Pod) {
	n, p := nodes[1+r.IntN(len(nodes)-1)].DeepCopy(), pods[r.IntN(len(pods))].DeepCopy()
	switch r.IntN(12) {
	case 0:
		store.Apply(cluster.Gone{Kind: cluster.Nodes, Key: n.Name})
	case 1:
		n.Labels[corev1.LabelTopologyZone] = "elsewhere"
		store.Apply(cluster.Put{Object: n})
	case 2:
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "churn", Effect: corev1.TaintEffectNoSchedule})
		store.Apply(cluster.Put{Object: n})
	case 3:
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

// reselect changes one of the things that a class's rules are compiled from.
func reselect(r *rand.Rand, store *cluster.Store, p *corev1.Pod) {
	meta := metav1.ObjectMeta{Namespace: p.Namespace, Name: "any"}
	selector := p.Labels
	if r.IntN(2) == 0 {
		selector = nil
	}
	switch owner := metav1.GetControllerOf(p); r.IntN(12) {
	case 0:
		store.Apply(cluster.Put{Object: &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: selector}}})
	case 1:
		store.Apply(cluster.Put{Object: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.Namespace}}})
	case 2:
		store.Apply(cluster.VersionSeen{Version: cluster.Version(32 + r.IntN(6))})
	case 3:
		access := []cluster.Access{cluster.Known, cluster.Forbidden}[r.IntN(2)]
		store.Apply(cluster.Unreadable{Kind: cluster.ReplicaSets, Access: access})
	default:
		if owner != nil {
			meta.Name = owner.Name
			spec := appsv1.ReplicaSetSpec{Selector: &metav1.LabelSelector{MatchLabels: selector}}
			store.Apply(cluster.Put{Object: &appsv1.ReplicaSet{ObjectMeta: meta, Spec: spec}})
		}
	}
}

func TestACachedEngineAgreesWithANewOne(t *testing.T) {
	resumed := 0
	for seed := range uint64(24) {
		store, r := cluster.NewStore(""), rand.New(rand.NewPCG(seed, 2))
		var nodes []*corev1.Node
		var pods []*corev1.Pod
		options := fittest.Options{Nodes: 10, Pending: 20, Volumes: seed%2 == 0, Devices: seed%3 == 0, Resizes: true}
		for _, o := range fittest.New(seed, options).Objects {
			store.Apply(cluster.Put{Object: o})
			if n, ok := o.(*corev1.Node); ok {
				nodes = append(nodes, n)
			} else if p, ok := o.(*corev1.Pod); ok {
				pods = append(pods, p)
			}
		}
		var cache fit.Cache
		var last *fit.Engine
		for round := range uint64(40) {
			for range 3 {
				churn(r, store, nodes, pods)
			}
			reselect(r, store, pods[r.IntN(len(pods))])
			s := store.Snapshot()
			play := func(e *fit.Engine) (answers []any) {
				w := &walk{
					Rand: rand.New(rand.NewPCG(seed, round)), engine: e, snapshot: s,
					pods: slices.Clone(s.Pending), live: slices.Collect(firstNodes(len(s.Nodes)).All),
				}
				for _, n := range s.Nodes {
					w.pods = append(w.pods, n.Pods...)
				}
				for range 8 {
					w.step()
					p := w.pod()
					answers = append(answers, e.Scores(p, everywhere), len(e.SkewsOver(p.Class)))
					for _, k := range e.Skews(p.Class, corev1.DoNotSchedule) {
						answers = append(answers, k.Excess())
					}
				}
				return answers
			}
			cached := cache.Engine(s, fit.Config{})
			if diff := cmp.Diff(play(fit.New(s, fit.Config{})), play(cached)); diff != "" {
				t.Fatalf("seed %d, round %d (-new +cached):\n%s", seed, round, diff)
			}
			if cached == last {
				resumed++
			}
			if last = cached; r.IntN(10) > 0 {
				cached.Release()
			}
		}
	}
	if resumed < 200 {
		t.Errorf("only %d Engines were resumed", resumed)
	}
}
