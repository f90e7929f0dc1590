package planner_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

// draining has a node's removal under way, as one of a batch.
func (w *world) draining(node string) (state.Input, []*cluster.Pod) {
	w.node(node).Spec.Taints = []corev1.Taint{{Key: cluster.HardTaint, Effect: corev1.TaintEffectNoSchedule}}
	w.memory.Removals = map[string]*state.Removal{node: {Phase: state.Draining, Batch: 10}}
	in := w.input()
	return in, in.Snapshot.Node(node).Pods
}

func (w *world) pace(node string) disrupt.Turn {
	in, pods := w.draining(node)
	return planner.Default().Pace(in, disrupt.Drains{Draining: pods, Evictable: func(*cluster.Pod) bool { return true }})
}

func TestSpreadPodsGoSideBySideOnlyIfEveryZoneHasRoomToSpare(t *testing.T) {
	for cores, free := range map[string]bool{"2": false, "32": true} {
		w := newWorld(t)
		w.group("a", "32", "64Gi", 1, inZone("a"))
		w.group("b", cores, "64Gi", 1, inZone("b"))
		w.group("old", "8", "64Gi", 1, inZone("b"))
		w.app("web", "1", "1Gi", on("a-1", "a-1", "old-1", "old-1"), spreadOver(corev1.LabelTopologyZone, 1))
		w.app("job", "3", "1Gi", on("old-1"))
		if turn := w.pace("old-1"); turn.Free != free || turn.Stuck != nil {
			t.Errorf("with %s cores left in the zone: %+v", cores, turn)
		}
	}
}

func TestOneTurnLinesUpAQuarterOfThePodsAndOneForEachPDB(t *testing.T) {
	w := newWorld(t)
	w.group("kept", "11", "64Gi", 2)
	w.group("old", "32", "64Gi", 1)
	for i, cpu := range []string{"3", "2"} {
		w.app(fmt.Sprint("large", i), cpu, "1Gi", on("old-1", "old-1"))
	}
	w.app("small", "1", "1Gi", slices.Repeat(on("old-1"), 12))
	w.objects = append(w.objects, ct.PDB("shop/large0", 1))
	turn := w.pace("old-1")
	if turn.Pod == nil {
		t.Fatalf("%+v", turn)
	}
	got := []string{turn.Pod.Owner.Name}
	for _, p := range turn.Then {
		got = append(got, p.Owner.Name)
	}
	if want := []string{"large0", "large1", "large1", "small"}; !slices.Equal(got, want) {
		t.Errorf("lined up %v, want %v", got, want)
	}
}

func TestADrainGoesOnIfItWorksWithTheSpreadPodsFirst(t *testing.T) {
	w := newWorld(t, "--consolidate")
	w.group("a", "32", "64Gi", 1, inZone("a"))
	w.group("b", "2", "4Gi", 1, inZone("b"))
	w.group("old", "8", "64Gi", 1, inZone("b"))
	w.app("web", "1", "1Gi", on("a-1", "old-1"), spreadOver(corev1.LabelTopologyZone, 1))
	w.app("api", "2", "4Gi", on("a-1", "a-1", "a-1", "a-1", "a-1", "a-1", "a-1", "a-1", "a-1", "a-1", "a-1", "old-1"))
	in, pods := w.draining("old-1")
	for _, batch := range []int{0, 10} { // largest first, the api pod would take the zone's last room
		w.memory.Removals["old-1"].Batch = batch
		if left := planner.Default().Recheck(in, "old-1", pods); left.Blocked != nil || len(left.Moves) != 2 {
			t.Errorf("in a batch of %d: %+v", batch, left.Blocked)
		}
	}
}
