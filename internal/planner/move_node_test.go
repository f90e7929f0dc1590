package planner_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/planner"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

func ranked(priority int32) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Spec.Priority = &priority }
}

func TestLowUtilizationMakesOnlyTheMovesThatAreWorthIt(t *testing.T) {
	pinned := annotated("safe-to-evict", "false")
	for _, c := range []struct {
		name  string
		build func(*world)
		moves int
		left  cluster.Reason
	}{
		{"crumbs beside a pod that stays", func(w *world) {
			w.app("big", "3", "", on("a"), pinned)
			w.app("crumb", "100m", "", times(5, "a"))
		}, 0, plan.ReasonTooLittleGain},
		{"crumbs beside one that is too large to move", func(w *world) {
			w.app("big", "2100m", "", on("a"))
			w.app("crumb", "20m", "", times(10, "a"))
		}, 0, plan.ReasonNoBetterPlace},
		{"a pod that helps, though not enough", func(w *world) {
			w.app("big", "2400m", "", on("a"), pinned)
			w.app("web", "1", "", on("a"))
			w.app("crumb", "20m", "", times(5, "a"))
		}, 1, plan.ReasonTooLittleGain},
		{"crumbs that help between them", func(w *world) {
			w.app("big", "2200m", "", on("a"), pinned)
			for i := range 12 {
				w.app(fmt.Sprint("crumb", i), "100m", "", on("a"))
			}
		}, 12, policy.ReasonProtected},
		{"crumbs that are enough", func(w *world) {
			w.app("big", "1900m", "", on("a"), pinned)
			w.app("crumb", "100m", "", times(3, "a"))
		}, 2, ""},
		{"low pods ahead of one that must go anyway", func(w *world) {
			w.app("web", "1500m", "", times(2, "a"), ranked(100))
			w.app("crumb", "100m", "", times(4, "a"))
		}, 1, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := zones(t, "a", "b")
			c.build(w)
			rule := policyOf(between("cpu", 20, 50))
			p := w.deschedule(rule)
			if len(p.Descheduling.Moves) != c.moves || c.left == "" && len(p.Descheduling.Violations) > 0 {
				t.Fatalf("got %+v, want %d moves", p.Descheduling, c.moves)
			}
			if c.left != "" {
				wantLeft(t, p, c.left)
			}
			rule.Limits.PerNode = new(1)
			if got := w.deschedule(rule).Descheduling.Moves; len(got) != min(1, c.moves) {
				t.Errorf("with a limit of one, the moves are %+v", got)
			}
		})
	}
}

func TestAnOverusedNodeHasAVerdictThoughNoPodCanBeTried(t *testing.T) {
	rule := policyOf(between("cpu", 20, 50))
	w := zones(t, "a", "b")
	w.app("agent", "3", "", on("a"), func(p *corev1.Pod) { p.OwnerReferences[0].Kind = "DaemonSet" })
	wantLeft(t, w.deschedule(rule), policy.ReasonProtected, "a is at 75%", "DaemonSet")

	w = zones(t, "a", "b")
	w.app("web", "1", "", times(3, "a"))
	rule.Profiles[0].Strategies[0].Namespaces.Exclude = []string{"shop"}
	wantLeft(t, w.deschedule(rule), policy.ReasonProtected, "a is at 75%", "leaves out")

	few := between("cpu", 20, 50)
	few.NumberOfNodes = 1
	wantLeft(t, w.deschedule(policyOf(few)), plan.ReasonNoBetterPlace, "numberOfNodes")

	w.app("other", "1", "", on("b"))
	p := w.deschedule(policyOf(between("cpu", 20, 50)))
	wantLeft(t, p, plan.ReasonNoBetterPlace, "a is at 75%", "no node")
	if len(p.Descheduling.Violations) != 1 {
		t.Errorf("verdicts are %+v, want one", p.Descheduling.Violations)
	}
}

func TestAPodThatUsesTooMuchToMoveDoesNotSpeakForItsSiblings(t *testing.T) {
	w := zones(t, "a", "b")
	w.app("web", "100m", "", times(2, "a"))
	args := between("cpu", 20, 60)
	args.Source = policy.FromMetricsServer
	in := w.under(policyOf(args))
	in.Usage = &policy.Usage{
		Nodes: map[string]cluster.Resources{"a": {CPU: 3000}, "b": {CPU: 700}},
		Pods:  map[string]cluster.Resources{"shop/web-1": {CPU: 2000}, "shop/web-2": {CPU: 1000}},
	}
	wantMoves(t, planner.Default().Make(in), "web-2 to b")
}
