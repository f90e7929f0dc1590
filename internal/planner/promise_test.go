package planner_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/plan"
)

func labelled(key, value string) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Labels[key] = value }
}

func selecting(key, value string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{key: value} }
}

func having(name corev1.ResourceName, amount int64) func(*corev1.Node) {
	return func(n *corev1.Node) {
		n.Status.Allocatable = n.Status.Allocatable.DeepCopy()
		n.Status.Allocatable[name] = *resource.NewQuantity(amount, resource.DecimalSI)
		n.Status.Capacity = n.Status.Allocatable
	}
}

func requesting(name corev1.ResourceName, amount int64) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Containers[0].Resources.Requests[name] = *resource.NewQuantity(amount, resource.DecimalSI)
	}
}

// register makes a node one that has only just registered.
func (w *world) register(name string) *corev1.Node {
	n := w.node(name)
	n.CreationTimestamp = metav1.NewTime(w.now)
	return n
}

func TestNoPodGetsASecondNodeWhileItsFirstIsYoung(t *testing.T) {
	const uninitialized, gpu = "node.cluster.x-k8s.io/uninitialized", "nvidia.com/gpu"
	unlabelled := func(n *corev1.Node) { delete(n.Labels, "tier") }
	unidentified := func(n *corev1.Node) { n.Spec.ProviderID = "" }
	renamed := func(n *corev1.Node) { n.Name = "ip-10-0-0-1" }
	unready := func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionFalse }
	type changes = []func(*corev1.Node)
	for name, lacks := range map[string]changes{
		"Cluster API's taint":          {tainted(uninitialized)},
		"a taint that no list knows":   {tainted("example.com/agent-not-ready")},
		"a taint for a condition":      {tainted(corev1.TaintNodeMemoryPressure)},
		"a cordon":                     {func(n *corev1.Node) { n.Spec.Unschedulable = true }},
		"no label yet":                 {unlabelled},
		"no devices yet":               {having(gpu, 0)},
		"only some devices":            {having(gpu, 1)},
		"no network yet":               {unready},
		"no provider ID":               {unidentified, tainted("example.com/agent-not-ready")},
		"no provider ID, and no label": {unidentified, unlabelled},
		"nothing like its machine":     {unidentified, renamed, tainted("example.com/agent-not-ready")},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			promise := changes{labelled("tier", "web"), having(gpu, 4)}
			g := w.group("std", "4", "16Gi", 2, promise...)
			w.group("other", "8", "32Gi", 0, promise...)
			g.Instances[0].Created = w.node("std-1").CreationTimestamp.Add(-30 * time.Second) // so its boot time is known
			g.Instances[1].Created, g.Instances[1].Hostname = w.now.Add(-30*time.Second), "std-2"
			n := w.register("std-2")
			for _, change := range lacks {
				change(n)
			}
			w.app("operator", "10m", "1Mi", on(n.Name), tolerating(""))
			if n.Spec.Unschedulable {
				w.objects = w.objects[:2]
			}
			w.app("web", "3", "1Gi", on("std-1", ""), selecting("tier", "web"), requesting(gpu, 2))
			for range 28 {
				p := w.decide(30 * time.Second)
				wantScaleUps(t, p, nil)
				wantFinding(t, p.Pods[0].Finding, plan.ReasonFitsArriving)
				if t.Failed() {
					t.Fatalf("after %s", w.now.Sub(n.CreationTimestamp.Time))
				}
			}
		})
	}
}

func TestANodeThatIsLikeOneGroupsMachineExcusesNoOtherGroup(t *testing.T) {
	w := newWorld(t)
	silent := w.group("silent", "4", "16Gi", 0)
	silent.Price.Hourly = 0.1
	w.app("web", "3", "1Gi", pending(1))
	other := w.group("other", "4", "16Gi", 1)
	other.Price.Hourly = 0.1
	other.Instances[0].Created, other.Instances[0].Hostname = w.now, "other-1"
	silent.Target = 1
	w.decide(0)
	w.now = w.now.Add(6 * time.Minute)
	n := w.register("other-1")
	n.Spec.ProviderID = ""
	tainted("example.com/agent-not-ready")(n)
	groups := w.decide(0).Groups
	wantFinding(t, groups[slices.IndexFunc(groups, func(g plan.GroupVerdict) bool { return g.Group.ID == "silent" })].Finding,
		plan.ReasonOverdue)
}

func TestALabelThatNoPodWaitsForHoldsUpNoNode(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 1, labelled("tier", "web"))
	delete(w.register("std-1").Labels, "tier")
	w.app("web", "1", "1Gi", pending(1))
	wantFinding(t, w.decide(time.Second).Pods[0].Finding, plan.ReasonFitsExisting)
}

func TestANodeForRunningPodsWaitsForTheLabelThatTheySelect(t *testing.T) {
	for purpose, want := range map[plan.Purpose]plan.NodeState{
		plan.ForReplacement: plan.NodeStarting, plan.ForMove: plan.NodeStarting, plan.ForDemand: plan.NodeReady,
	} {
		w := newWorld(t)
		g := w.group("std", "4", "16Gi", 2, labelled("tier", "web"))
		w.app("web", "3", "1Gi", on("std-1"), selecting("tier", "web"))
		w.memory.ScaledUp(plan.ScaleUp{For: purpose, Group: g.ID, From: 1, To: 2}, w.now)
		delete(w.register("std-2").Labels, "tier")
		if got := w.decide(time.Second).Nodes[1].State; got != want {
			t.Errorf("a node that was added for %v is %s, want %s", purpose, got, want)
		}
	}
}

func TestALabelThatNeverComesCostsOneNode(t *testing.T) {
	w := newWorld(t)
	g := w.group("std", "4", "16Gi", 0, labelled("tier", "web"))
	w.app("web", "1", "1Gi", pending(1), selecting("tier", "web"))
	w.carryOut(w.decide(0))
	w.now = w.now.Add(time.Minute)
	g.Instances = w.group("std", "4", "16Gi", 1).Instances
	w.groups = w.groups[:1]
	w.register("std-1")
	for range 20 {
		wantScaleUps(t, w.decide(time.Minute), nil)
	}
	g.Target, g.Instances = 0, nil
	w.objects = slices.DeleteFunc(w.objects, func(o runtime.Object) bool { _, isNode := o.(*corev1.Node); return isNode })
	p := w.decide(time.Hour)
	wantScaleUps(t, p, nil)
	wantFinding(t, p.Groups[0].Warnings[0], plan.ReasonLabelsMissing, "tier")
	wantScaleUps(t, w.decide(3*time.Hour), nodesAdded{"std": 1})
}

func TestRealNodesOutrankADefinitionsTopologyButNotItsNewerLabels(t *testing.T) {
	for key, want := range map[string]nodesAdded{corev1.LabelTopologyZone: nil, "tier": {"std": 1}} {
		w := newWorld(t)
		w.group("std", "4", "16Gi", 1).Template.Labels[key] = "a"
		w.app("web", "1", "1Gi", pending(1), selecting(key, "a"))
		wantScaleUps(t, w.plan(), want)
	}
}

func TestAnInterruptionIsNotLearnedIntoATemplate(t *testing.T) {
	for _, key := range []string{
		"aws-node-termination-handler/spot-itn", "aws-node-termination-handler/rebalance-recommendation",
		"remediator.kubernetes.azure.com/unschedulable", "remediator.aks.microsoft.com/unschedulable", "karpenter.sh/disrupted",
	} {
		for _, age := range []time.Duration{time.Minute, time.Hour} {
			w := newWorld(t)
			w.group("std", "4", "16Gi", 1).Template = nil
			tainted(key)(w.register("std-1"))
			w.app("web", "1", "1Gi", pending(1))
			wantScaleUps(t, w.decide(age), nodesAdded{"std": 1})
		}
	}
}

func TestAnEmptyGroupHasTheArchitectureThatAllNodesShare(t *testing.T) {
	for want, nodes := range map[string][]string{"arm64": {"arm64", "arm64"}, "amd64": {"arm64", "s390x"}} {
		w := newWorld(t)
		w.group("empty", "4", "16Gi", 0)
		w.group("full", "4", "16Gi", 2)
		labelled(corev1.LabelArchStable, nodes[0])(w.node("full-1"))
		labelled(corev1.LabelArchStable, nodes[1])(w.node("full-2"))
		if got := w.plan().Groups[0].Template.Labels[corev1.LabelArchStable]; got != want {
			t.Errorf("beside %v the template has %q, want %s", nodes, got, want)
		}
	}
}

func TestATaintThatSettledNodesLackPassesThoughAPodNamesIt(t *testing.T) {
	const taint = "example.com/agent-not-ready"
	w := newWorld(t)
	w.group("std", "4", "16Gi", 2)
	tainted(taint)(w.register("std-2"))
	w.app("operator", "10m", "1Mi", on("std-2"), tolerating(taint))
	w.app("web", "3", "1Gi", on("std-1", ""))
	for range 3 {
		wantScaleUps(t, w.decide(time.Minute), nil)
	}
}
