package planner_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// threeBusyNodes are all above the threshold. The other two have room for the pods of std-3, which is the emptiest.
func threeBusyNodes(t *testing.T, args ...string) *world {
	w := newWorld(t, args...)
	w.group("std", "8", "32Gi", 3)
	w.app("db", "5", "1Gi", on("std-1", "std-2"))
	w.app("web", "2100m", "1Gi", on("std-3", "std-3"))
	return w
}

func softlySpread(p *corev1.Pod) {
	spreadOver(corev1.LabelHostname, 1)(p)
	p.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = corev1.ScheduleAnyway
	p.Spec.TopologySpreadConstraints[0].MinDomains = nil
}

func softlyApart(p *corev1.Pod) {
	term := corev1.PodAffinityTerm{
		TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: p.Labels},
	}
	p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 1, PodAffinityTerm: term}},
	}}
}

func TestABusyNodeThatCanBeSparedIsSurplusAndStays(t *testing.T) {
	w := threeBusyNodes(t)
	w.decide(0)
	p := w.decide(time.Hour)
	if !slices.Equal(p.Surplus, []string{"std-3"}) || len(p.Disruptions) > 0 {
		t.Errorf("surplus %v and disruptions %v, want std-3 and none", p.Surplus, p.Disruptions)
	}
	wantFinding(t, verdictOn(t, p, "std-3").Finding, plan.ReasonBusy, "so that it may empty")
}

func TestWhatKeepsANodeFromBeingSurplus(t *testing.T) {
	everywhere := on("std-1", "std-2", "std-3")
	for name, change := range map[string]func(*world){
		"the flag":         func(w *world) { w.options.ScaleDown.TaintSurplus = false },
		"the minimum":      func(w *world) { w.groups[0].Min = 3 },
		"no room":          func(w *world) { w.app("cache", "1", "1Gi", on("std-1", "std-2")) },
		"a soft spread":    func(w *world) { w.app("api", "10m", "1Mi", everywhere, softlySpread) },
		"anti-affinity":    func(w *world) { w.app("api", "10m", "1Mi", everywhere, softlyApart) },
		"its own zone":     func(w *world) { inZone("b")(w.node("std-3")) },
		"a pod that stays": func(w *world) { w.app("api", "10m", "1Mi", on("std-3"), annotated("safe-to-evict", "false")) },
		"its pods would take the only room that others can use": func(w *world) {
			w.node("std-1").Labels["disk"] = "ssd"
			w.app("api", "500m", "1Mi", on("std-1"), func(p *corev1.Pod) {
				p.Spec.NodeSelector = map[string]string{"disk": "ssd"}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := threeBusyNodes(t)
			change(w)
			if p := w.decide(0); len(p.Surplus) > 0 {
				t.Errorf("%v is surplus", p.Surplus)
			}
		})
	}
}

func TestASurplusTaintRestoresNoTimer(t *testing.T) {
	s, _ := pairWith(t)
	s.node("std-2").Spec.Taints = []corev1.Taint{
		{Key: cluster.SoftTaint, Value: cluster.SurplusValue, Effect: corev1.TaintEffectPreferNoSchedule},
	}
	wantFinding(t, verdictOn(t, s.decide(0), "std-2").Finding, plan.ReasonNotUnneededLongEnough)
}
