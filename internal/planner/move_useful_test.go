package planner_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

func TestAPendingPodGetsTheRoomOfARestartFirst(t *testing.T) {
	neverPreempts := func(p *corev1.Pod) { p.Spec.PreemptionPolicy = new(corev1.PreemptNever) }
	daemon := func(p *corev1.Pod) { p.OwnerReferences[0].Kind = "DaemonSet" }
	same := func(*corev1.Pod) {}
	for name, c := range map[string]struct {
		old, waiting func(*corev1.Pod)
		cpu          string
		moves        bool
	}{
		"of higher priority":             {same, ranked(10), "3", false},
		"of the same priority":           {same, same, "3", false},
		"of lower priority":              {ranked(10), same, "3", true},
		"that cannot be preempted":       {neverPreempts, ranked(-1), "3", false},
		"that is too large for the room": {same, same, "5", true},
		"beside a DaemonSet":             {daemon, same, "3", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := zones(t, "a")
			w.bare("b", taintedWith("other"))
			w.app("web", "3", "", on("a"), c.old)
			w.app("waits", c.cpu, "", pending(1), c.waiting)
			rule := policyOf(policy.LifeTime{Max: new(time.Second)})
			rule.Profiles[0].Evictor.EvictDaemonSets = true
			if p := w.deschedule(rule); c.moves {
				wantMoves(t, p, "web-1 to a")
			} else {
				wantMoves(t, p)
				wantLeft(t, p, plan.ReasonNoPlace, "shop/waits-1 would take its room")
			}
		})
	}
}

func TestAReplacementMayGoToANodeBetweenTheThresholds(t *testing.T) {
	w := zones(t, "a", "b", "c", "d")
	w.app("web", "400m", "", times(8, "a"))
	w.app("other", "1", "", on("b", "c"))
	wantMoves(t, w.deschedule(policyOf(between("cpu", 20, 50))), "web", "web", "web")
}

func TestThresholdsSayNothingOfANodeWithoutTheirResource(t *testing.T) {
	const big = "example.com/big"
	rule := policyOf(policy.HighUtilization{Thresholds: policy.Thresholds{big: 40}})
	for has, want := range map[corev1.ResourceName]int{big: 1, "example.com/small": 0} {
		w := newWorld(t, "--scale-down-utilization-threshold=0.1", "--scale-down-gpu-utilization-threshold=0")
		w.group("a", "4", "16Gi", 2, func(n *corev1.Node) { n.Status.Allocatable[has] = resource.MustParse("1") })
		w.app("web", "1", "", on("a-1", "a-2"))
		if got := removed(w.run(rule)); len(got) != want {
			t.Errorf("of nodes with %s, %v are removed, want %d", has, got, want)
		}
	}
}

func TestASoftTaintKeepsAReplacementFromComingBack(t *testing.T) {
	tolerant := func(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}} }
	build := func(change func(*corev1.Pod), args ...string) *world {
		w := newWorld(t, args...)
		w.bare("a", inZone("a"))
		w.bare("b", inZone("b"))
		w.app("web", "1", "", times(3, "a"), prefersZone("a"), change)
		return w
	}
	same, rule := func(*corev1.Pod) {}, policyOf(between("cpu", 20, 50))
	p := build(same).run(rule)
	if wantMoves(t, p, "web-1 to b"); !t.Failed() && !slices.Equal(p.Descheduling.Moves[0].Avoid, on("a")) {
		t.Error("the move asks for no taint")
	}

	forbidden := build(same)
	forbidden.deltas = append(forbidden.deltas, cluster.EvictionChecked{NoTaints: true})
	for name, w := range map[string]*world{
		"tolerated": build(tolerant), "forbidden": forbidden, "turned off": build(same, "--max-bulk-soft-taint-count=0"),
	} {
		t.Run(name, func(t *testing.T) { wantLeft(t, w.run(rule), plan.ReasonWouldNotHelp, "back on a") })
	}
}

func TestOpenShiftsSchedulerProfileSetsTheScoring(t *testing.T) {
	for profile, want := range map[string]struct{ packed, spread int }{
		"LowNodeUtilization": {0, 2}, "HighNodeUtilization": {1, 0}, "NoScoring": {0, 0},
	} {
		t.Run(profile, func(t *testing.T) {
			w := newWorld(t, "--scheduler-profile="+profile)
			w.bare("a")
			w.bare("b")
			w.app("web", "400m", "", on("a"))
			w.app("base", "1600m", "", on("b"))
			compact := policyOf(policy.HighUtilization{Thresholds: policy.Thresholds{"cpu": 20}})
			wantMoves(t, w.deschedule(compact), times(want.packed, "web-1 to b")...)

			w = newWorld(t, "--scheduler-profile="+profile)
			w.bare("a")
			w.bare("b")
			w.app("web", "500m", "", times(4, "a"))
			w.app("base", "1500m", "", on("a"))
			wantMoves(t, w.run(policyOf(policy.Duplicates{})), times(want.spread, "web")...)
		})
	}
}

// A node that is emptied and stays is the first choice of a scheduler that spreads, so each new pod would be evicted.
func TestNoTaintEmptiesANodeAgainstASchedulerThatSpreads(t *testing.T) {
	w := zones(t, "a", "b")
	w.app("web", "400m", "", on("a"))
	w.app("base", "1600m", "", on("b"))
	p := w.run(policyOf(policy.HighUtilization{Thresholds: policy.Thresholds{"cpu": 20}}))
	wantMoves(t, p)
	wantLeft(t, p, plan.ReasonWouldNotHelp, "back on a")
}
