package control

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

// disturb changes, at random times, what the checks of a removal rest on.
func disturb(w *world, h shrinking, seed uint64) {
	r := rand.New(rand.NewPCG(seed, 0))
	for i := range 6 {
		going, staying := fmt.Sprint("n", r.IntN(h.going)), fmt.Sprint("base", r.IntN(h.nodes-h.going))
		name := fmt.Sprintf("app0-late%d", i)
		changes := []func(){
			func() { w.pod(name, staying, "3900m") },
			func() { w.pod(name, "base", "64") },
			func() { w.editNode(staying, func(n *corev1.Node) { n.Spec.Unschedulable = true }) },
			func() { w.editNode("base", func(n *corev1.Node) { n.Spec.Unschedulable = true }) },
			func() { w.groups[0].Min = w.groups[0].Target / 2 },
			func() {
				if w.nodes[going] != nil {
					w.pod(name, going, "10m", func(p *corev1.Pod) { p.OwnerReferences = nil })
				}
			},
		}
		w.in(time.Duration(r.IntN(60_000))*time.Millisecond, changes[r.IntN(len(changes))])
	}
}

func TestDrainsDecideTheSameWithAndWithoutTheCache(t *testing.T) {
	h := shrinking{nodes: 12, going: 6, podsPerNode: 3, pdbs: 4}
	evictions, givenUp := 0, 0
	for seed := range uint64(40) {
		play := func(cached bool) *world {
			w := h.build(t)
			w.restart()
			if !cached {
				w.c.checks.cache = nil
			}
			disturb(w, h, seed)
			w.run(3 * time.Minute)
			return w
		}
		naive, cached := play(false), play(true)
		if diff := cmp.Diff(naive.journal(), cached.journal()) + cmp.Diff(naive.at, cached.at); diff != "" {
			t.Fatalf("seed %d (-naive +cached):\n%s", seed, diff)
		}
		evictions += len(naive.evictions)
		givenUp += len(naive.c.memory.FailedRemovals)
	}
	if evictions == 0 || givenUp == 0 {
		t.Errorf("the runs had %d evictions and %d removals given up", evictions, givenUp)
	}
}
