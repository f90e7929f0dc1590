package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

func policyOf(strategies ...policy.Args) *policy.Policy {
	profile := policy.Profile{Name: "test"}
	for _, args := range strategies {
		profile.Strategies = append(profile.Strategies, policy.Strategy{Args: args})
	}
	return &policy.Policy{Profiles: []policy.Profile{profile}}
}

// bare adds a node of 4 cores and 16Gi that is in no group.
func (w *world) bare(name string, changes ...func(*corev1.Node)) {
	n := ct.Node(name, "4", "16Gi")
	for _, change := range changes {
		change(n)
	}
	w.objects = append(w.objects, n)
}

func (w *world) under(p *policy.Policy) state.Input {
	in := w.input()
	in.Policy, in.Eventually = p, true
	return in
}

// run plans as bellows run would.
func (w *world) run(p *policy.Policy) *plan.Plan { return planner.Default().Make(w.under(p)) }

// deschedule plans as bellows deschedule would.
func (w *world) deschedule(p *policy.Policy) *plan.Plan {
	in := w.under(p)
	in.Options = new(*in.Options)
	in.Options.MovesOnly = true
	return &plan.Plan{ScaleDownPlan: planner.Default().ScaleDown(in)}
}

func (w *world) pod(name string) *corev1.Pod {
	for _, o := range w.objects {
		if p, ok := o.(*corev1.Pod); ok && p.Name == name {
			return p
		}
	}
	w.t.Fatalf("no pod %s", name)
	return nil
}

func (w *world) makeMoves(p *plan.Plan) {
	for _, m := range p.Descheduling.Moves {
		w.pod(m.Pod.Name()).Spec.NodeName = m.To
	}
}

func (w *world) forbid(kinds ...cluster.Kind) {
	for _, kind := range kinds {
		w.deltas = append(w.deltas, cluster.Listed{Kind: kind, Keys: sets.New[string]()},
			cluster.Unreadable{Kind: kind, Access: cluster.Forbidden})
	}
}

// wantMoves takes each move as "pod to node", or as its start.
func wantMoves(t testing.TB, p *plan.Plan, want ...string) {
	t.Helper()
	var got []string
	for _, m := range p.Descheduling.Moves {
		got = append(got, fmt.Sprintf("%s to %s", m.Pod.Name(), m.To))
	}
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("moves are %q, want %q; left alone: %+v", got, want, p.Descheduling.Violations)
	}
}

func wantLeft(t testing.TB, p *plan.Plan, reason cluster.Reason, mentions ...string) {
	t.Helper()
	if len(p.Descheduling.Violations) == 0 {
		t.Fatalf("no violation is left, want %s", reason)
	}
	wantFinding(t, p.Descheduling.Violations[0].Finding, reason, mentions...)
}

func times(n int, node string) []string { return slices.Repeat([]string{node}, n) }

func taintedWith(key string) func(*corev1.Node) {
	return func(n *corev1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
}

func spreading(action corev1.UnsatisfiableConstraintAction, keys ...string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		for _, key := range keys {
			p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
				MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: action,
				LabelSelector: &metav1.LabelSelector{MatchLabels: p.Labels},
			})
		}
	}
}

func ratherApart(p *corev1.Pod) {
	onePerNode(p)
	a := p.Spec.Affinity.PodAntiAffinity
	*a = corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
		{Weight: 10, PodAffinityTerm: a.RequiredDuringSchedulingIgnoredDuringExecution[0]},
	}}
}

func prefersZone(zone string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
			Weight: 100, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}},
			}},
		}}}}
	}
}

func note(key string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, "true") }
}

func between(name corev1.ResourceName, low, target float64) policy.LowUtilization {
	return policy.LowUtilization{Thresholds: policy.Thresholds{name: low}, Target: policy.Thresholds{name: target}}
}

var (
	hardSpread  = policy.TopologySpread{Hard: true}
	anySpread   = policy.TopologySpread{Hard: true, Soft: true}
	overZones   = spreading(corev1.DoNotSchedule, corev1.LabelTopologyZone)
	ratherZones = spreading(corev1.ScheduleAnyway, corev1.LabelTopologyZone)
)

// zones returns a world with one bare node in each zone, named after it.
func zones(t testing.TB, names ...string) *world {
	t.Helper()
	w := newWorld(t)
	for _, name := range names {
		w.bare(name, inZone(name))
	}
	return w
}
