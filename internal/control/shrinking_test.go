package control

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// shrinking is a cluster in which some nodes can go, and each workload has a PDB that allows one disruption.
type shrinking struct{ nodes, going, podsPerNode, pdbs int }

// build returns the cluster with a scheduler that takes the nodes that stay in turn. A replacement is ready after 30 s.
func (h shrinking) build(t testing.TB) *world {
	var going []string
	for i := range h.going {
		going = append(going, fmt.Sprint("n", i))
	}
	w := newFleet(t, going...)
	for i := range h.nodes - h.going {
		w.putNode(newNode(fmt.Sprint("base", i), "4"))
	}
	allow := func(app string, allowed int32) {
		w.put(&policyv1.PodDisruptionBudget{
			ObjectMeta: meta(app),
			Spec: policyv1.PodDisruptionBudgetSpec{
				Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
			},
			Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed, CurrentHealthy: 2 + allowed, DesiredHealthy: 2},
		})
	}
	for i := range h.pdbs {
		app := fmt.Sprint("app", i)
		w.put(&appsv1.ReplicaSet{ObjectMeta: meta(app), Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(3))}})
		allow(app, 1)
	}
	for i := range h.going * h.podsPerNode {
		w.pod(fmt.Sprintf("app%d-%d", i%h.pdbs, i), going[i/h.podsPerNode], "10m", func(p *corev1.Pod) {
			p.ResourceVersion = fmt.Sprint(i + 1)
		})
	}
	for i := range (h.nodes - h.going) * h.podsPerNode {
		w.pod(fmt.Sprintf("app%d-stays%d", i%h.pdbs, i), fmt.Sprint("base", i/h.podsPerNode), "10m")
	}
	w.after = func(call string) error {
		if name, ok := strings.CutPrefix(call, "evict "); ok {
			app, _, _ := strings.Cut(name, "-")
			node := fmt.Sprint("base", len(w.evictions)%len(going))
			allow(app, 0)
			w.pod(name+"b", node, "10m", unready)
			w.in(30*time.Second, func() {
				w.pod(name+"b", node, "10m")
				allow(app, 1)
			})
		}
		return nil
	}
	return w
}
