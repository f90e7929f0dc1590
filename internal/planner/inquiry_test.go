package planner_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

func further(t *testing.T, w *world, node string, want int) []plan.FurtherCause {
	t.Helper()
	p := w.plan()
	v := verdictOn(t, p, node)
	in := w.input()
	inquiry := planner.Default().Inquirer(in.Snapshot, in.Options, in.Now, p)()
	got := inquiry(&v)
	if len(got) != want {
		t.Fatalf("%s has %+v and then %+v, want %d further causes", node, v.Finding, got, want)
	}
	return got
}

func TestAnInquiryFindsWhatARuleHides(t *testing.T) {
	w := newWorld(t, "--cores-total=8:99")
	w.group("std", "4", "16Gi", 2)
	w.app("base", "3", "1Gi", on("std-1"))
	w.app("web", "1500m", "1Gi", on("std-2"), annotated("safe-to-evict", "false"))
	w.app("small", "100m", "1Gi", on("std-2"))
	got := further(t, w, "std-2", 2)
	wantFinding(t, got[0].Finding, plan.ReasonClusterMinimum, "--cores-total")
	wantFinding(t, got[1].Finding, plan.ReasonNoPlace, "shop/web-1", "std-1", "1500m")
}

func TestAnInquiryCountsTheRoomThatThePlanUses(t *testing.T) {
	for cpu, want := range map[string]int{"500m": 0, "1": 1} {
		w := newWorld(t)
		w.group("std", "4", "16Gi", 3)
		w.app("base", "2500m", "1Gi", on("std-1"))
		w.app("web", "1", "1Gi", on("std-2"), annotated("safe-to-evict", "false"))
		w.node("std-2").Spec.Unschedulable = true
		w.app("mover", cpu, "1Gi", on("std-3"))
		further(t, w, "std-2", want)
		further(t, w, "std-3", 0)
	}
}

func TestAnInquiryNamesEachPodWithoutAPlaceOnce(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 2)
	w.app("base", "3", "1Gi", on("std-1"))
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		w.app(name, "100m", "1Gi", on("std-2"), func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "std-2"} })
	}
	wantFinding(t, verdictOn(t, w.plan(), "std-2").Finding, plan.ReasonNoPlace, "shop/a-1")
	got := further(t, w, "std-2", 4)
	wantFinding(t, got[0].Finding, plan.ReasonNoPlace, "shop/b-1")
	wantFinding(t, got[3].Finding, plan.ReasonNoPlace, "nor is there a place for shop/e-1")
	if !got[0].IsAboutPod("shop/b-1") || !slices.Equal(got[3].Pods, []string{"shop/e-1"}) {
		t.Errorf("the causes do not name their pods as data: %+v", got)
	}
}
