package planner_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

func TestNodeFitProtectsAPodThatNoOtherNodeCanTake(t *testing.T) {
	old := policy.LifeTime{Max: new(time.Hour)}
	for name, c := range map[string]struct {
		args   policy.Args
		change func(*corev1.Pod)
	}{
		"old":         {old, func(*corev1.Pod) {}},
		"failed":      {policy.FailedPods{}, func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }},
		"bare":        {old, expendableByNote},
		"a DaemonSet": {old, func(p *corev1.Pod) { p.OwnerReferences[0].Kind = "DaemonSet" }},
	} {
		t.Run(name, func(t *testing.T) {
			w := zones(t, "a")
			w.bare("b", taintedWith("other"))
			w.app("web", "1", "", on("a"), c.change)
			rule := policyOf(c.args)
			rule.Profiles[0].Evictor.EvictDaemonSets = true
			wantMoves(t, w.deschedule(rule), "web-1")

			rule.Profiles[0].Evictor.NodeFit = true
			p := w.deschedule(rule)
			wantMoves(t, p)
			wantLeft(t, p, plan.ReasonNoPlace, "nodeFit")

			w.bare("c")
			if name == "a DaemonSet" {
				wantMoves(t, w.deschedule(rule))
				return
			}
			wantMoves(t, w.deschedule(rule), "web-1")
			rule.Profiles[0].Evictor.Destinations = labels.SelectorFromSet(labels.Set{corev1.LabelHostname: "a"})
			wantMoves(t, w.deschedule(rule))
		})
	}
}

func TestRequiredNodeAffinityNeedsANodeThatThePolicySelects(t *testing.T) {
	needsC := func(p *corev1.Pod) {
		prefersZone("c")(p)
		a := p.Spec.Affinity.NodeAffinity
		term := a.PreferredDuringSchedulingIgnoredDuringExecution[0].Preference
		*a = corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
		}
	}
	notC, err := labels.Parse(corev1.LabelTopologyZone + "!=c")
	if err != nil {
		t.Fatal(err)
	}
	for _, change := range []func(*corev1.Pod){func(*corev1.Pod) {}, expendableByNote} {
		w := zones(t, "a", "b", "c")
		w.app("web", "1", "", on("a"), needsC, change)
		rule := policyOf(policy.NodeAffinity{Required: true})
		wantMoves(t, w.deschedule(rule), "web-1")
		rule.NodeSelector = notC
		p := w.deschedule(rule)
		wantMoves(t, p)
		wantLeft(t, p, plan.ReasonNoPlace, string(policy.ReasonNodeAffinity))
	}
}
