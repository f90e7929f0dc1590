package planner_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

// world is a cluster under construction. Its objects may be changed until a plan is asked for.
type world struct {
	t       testing.TB
	groups  []*cluster.Group
	objects []runtime.Object
	deltas  []cluster.Delta
	options *plan.Options
	memory  state.Memory
	now     time.Time
}

func newWorld(t testing.TB, args ...string) *world {
	t.Helper()
	settings, err := flags.Parse(args)
	if err != nil {
		t.Fatal(err)
	}
	return &world{t: t, options: &settings.Control.Plan, now: ct.Now}
}

// group adds a group with a maximum of 100, and its nodes ID-1, ID-2 and so on.
func (w *world) group(id, cpu, memory string, size int, changes ...func(*corev1.Node)) *cluster.Group {
	var nodes []*corev1.Node
	for i := range size {
		n := ct.Node(fmt.Sprintf("%s-%d", id, i+1), cpu, memory)
		for _, change := range changes {
			change(n)
		}
		nodes = append(nodes, n)
		w.objects = append(w.objects, n)
	}
	g := ct.Group(id, 0, 100, cpu, memory, nodes...)
	model := ct.Node("template", cpu, memory)
	for _, change := range changes {
		change(model)
	}
	g.Template = cluster.NewNode(model)
	w.groups = append(w.groups, g)
	return g
}

func (w *world) node(name string) *corev1.Node {
	for _, o := range w.objects {
		if n, ok := o.(*corev1.Node); ok && n.Name == name {
			return n
		}
	}
	w.t.Fatalf("no node %s", name)
	return nil
}

// app adds a ReplicaSet in the namespace shop with a pod on each of the nodes; "" is a pending pod.
func (w *world) app(name, cpu, memory string, nodes []string, changes ...func(*corev1.Pod)) {
	namespace := "shop"
	for i, node := range nodes {
		p := ct.Owned(ct.Pod(fmt.Sprintf("shop/%s-%d", name, i+1), node, cpu, memory), "ReplicaSet", name)
		for _, change := range changes {
			change(p)
		}
		namespace = p.Namespace
		w.objects = append(w.objects, p)
	}
	w.objects = append(w.objects, ct.ReplicaSet(namespace+"/"+name, int32(len(nodes))))
}

func pending(n int) []string { return make([]string, n) }

func on(nodes ...string) []string { return nodes }

func inZone(zone string) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Labels[corev1.LabelTopologyZone] = zone }
}

func spreadOver(key string, minDomains int32) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, MinDomains: &minDomains,
			LabelSelector: &metav1.LabelSelector{MatchLabels: p.Labels},
		}}
	}
}

func onePerNode(p *corev1.Pod) {
	p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
		{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: p.Labels}},
	}}}
}

func annotated(key, value string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		metav1.SetMetaDataAnnotation(&p.ObjectMeta, "cluster-autoscaler.kubernetes.io/"+key, value)
	}
}

func (w *world) input() state.Input {
	store := ct.Store(w.groups, w.objects...)
	for _, d := range w.deltas {
		store.Apply(d)
	}
	return state.Input{Snapshot: store.Snapshot(), Memory: &w.memory, Options: w.options, Now: w.now}
}

// plan shows where the cluster is heading.
func (w *world) plan() *plan.Plan {
	in := w.input()
	in.Eventually = true
	return planner.Default().Make(in)
}

// decide moves the clock and plans as the controller does, with timers.
func (w *world) decide(after time.Duration) *plan.Plan {
	w.now = w.now.Add(after)
	p := planner.Default().Make(w.input())
	w.memory.KeepTimers(p.ScaleDownPlan)
	return p
}

// carryOut raises the targets as the plan says.
func (w *world) carryOut(p *plan.Plan) {
	for _, up := range p.ScaleUps {
		w.memory.ScaledUp(up, w.now)
		for _, g := range w.groups {
			if g.ID == up.Group {
				g.Target = up.To
			}
		}
	}
}

type nodesAdded = map[string]int

func wantScaleUps(t testing.TB, p *plan.Plan, want nodesAdded) {
	t.Helper()
	got := nodesAdded{}
	for _, up := range p.ScaleUps {
		got[up.Group] = up.To - up.From
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("scale-ups (-want +got):\n%s", diff)
	}
}

func wantFinding(t testing.TB, got cluster.Finding, reason cluster.Reason, mentions ...string) {
	t.Helper()
	if got.Reason != reason {
		t.Errorf("got %+v, want the reason %s", got, reason)
	}
	for _, m := range mentions {
		if !strings.Contains(got.Message+" "+got.Fix, m) {
			t.Errorf("%+v does not mention %q", got, m)
		}
	}
}

func verdictOn(t testing.TB, p *plan.Plan, node string) plan.NodeVerdict {
	t.Helper()
	for _, v := range p.Nodes {
		if v.Node.Name == node {
			return v
		}
	}
	t.Fatalf("no verdict on %s", node)
	return plan.NodeVerdict{}
}

func removed(p *plan.Plan) (names []string) {
	for _, v := range p.Nodes {
		if v.Remove {
			names = append(names, v.Node.Name)
		}
	}
	return names
}
