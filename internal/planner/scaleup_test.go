package planner_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

func priorities(text string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: ct.Meta("kube-system/cluster-autoscaler-priority-expander"),
		Data:       map[string]string{"priorities": text},
	}
}

func TestScaleUps(t *testing.T) {
	twoSizes := func(w *world) {
		w.group("large", "16", "64Gi", 0).Price.Hourly = 1
		w.group("small", "4", "16Gi", 0).Price.Hourly = 0.1
		w.app("web", "3", "8Gi", pending(5))
	}
	for _, c := range []struct {
		name  string
		flags []string
		build func(*world)
		want  nodesAdded
	}{
		{"the lowest price wins", nil, twoSizes, nodesAdded{"small": 5}},
		{"least-nodes", []string{"--expander=least-nodes"}, twoSizes, nodesAdded{"large": 1}},
		{"least-waste", []string{"--expander=least-waste"}, twoSizes, nodesAdded{"large": 1}},
		{"most-pods", []string{"--expander=most-pods"}, func(w *world) {
			twoSizes(w)
			w.groups[1].Max = 2
		}, nodesAdded{"large": 1}},
		{"priority outranks price", []string{"--expander=priority"}, func(w *world) {
			twoSizes(w)
			w.objects = append(w.objects, priorities("10: ['.*']\n50: [arg]"))
		}, nodesAdded{"large": 1}},
		{"a broken priority map lets all pass", []string{"--expander=priority"}, func(w *world) {
			twoSizes(w)
			w.objects = append(w.objects, priorities("50: ['(']"))
		}, nodesAdded{"small": 5}},
		{"the tail goes on a smaller node", nil, func(w *world) {
			w.group("large", "16", "64Gi", 0).Price.Hourly = 0.7
			w.group("small", "4", "16Gi", 0).Price.Hourly = 0.2
			w.app("web", "4", "8Gi", pending(9))
		}, nodesAdded{"large": 2, "small": 1}},
		{"the scheduler's order and not bin-packing", nil, func(w *world) {
			w.group("std", "4", "16Gi", 0)
			w.app("a-small", "1", "1Gi", pending(2))
			w.app("b-large", "3", "1Gi", pending(2))
		}, nodesAdded{"std": 3}},
		{"daemons take room", nil, func(w *world) {
			w.group("std", "4", "16Gi", 0)
			w.objects = append(w.objects, ct.DaemonSet("kube-system/agent", "500m", "100Mi"))
			w.app("web", "2", "1Gi", pending(4))
		}, nodesAdded{"std": 4}},
		{"spread over zones that have no node", nil, func(w *world) {
			w.group("a", "4", "16Gi", 1, inZone("a"))
			w.group("b", "4", "16Gi", 0, inZone("b"))
			w.group("c", "4", "16Gi", 0, inZone("c"))
			w.app("web", "1", "1Gi", pending(60), spreadOver(corev1.LabelTopologyZone, 3))
		}, nodesAdded{"a": 4, "b": 5, "c": 5}},
		{"one pod a node, on the cheapest", nil, func(w *world) {
			w.group("large", "16", "64Gi", 0)
			w.group("small", "2", "4Gi", 0)
			w.app("db", "1", "1Gi", pending(3), onePerNode)
		}, nodesAdded{"small": 3}},
		{"a full group spills over", nil, func(w *world) {
			twoSizes(w)
			w.groups[1].Max = 4
			w.groups[0].Price.Hourly = 9
		}, nodesAdded{"large": 1}},
		{"balancing evens out similar groups", []string{"--balance-similar-node-groups"}, func(w *world) {
			w.group("a", "4", "16Gi", 2, inZone("a"))
			w.group("b", "4", "16Gi", 0, inZone("b"))
			w.group("unlike", "4", "32Gi", 0, inZone("c"))
			w.app("base", "3", "1Gi", on("a-1", "a-2"))
			w.app("web", "3", "1Gi", pending(4))
		}, nodesAdded{"a": 1, "b": 3}},
		{"the node limit counts machines on their way", []string{"--max-nodes-total=3"}, func(w *world) {
			w.group("std", "4", "16Gi", 0).Target = 1
			w.app("web", "3", "1Gi", pending(9))
		}, nodesAdded{"std": 2}},
		{"the core limit", []string{"--cores-total=0:9"}, func(w *world) {
			w.group("std", "4", "16Gi", 0)
			w.app("web", "3", "1Gi", pending(9))
		}, nodesAdded{"std": 2}},
		{"an atomic group grows whole", nil, func(w *world) {
			g := w.group("slice", "4", "16Gi", 0)
			g.Atomic, g.Max = true, 4
			w.app("job", "3", "1Gi", pending(1))
		}, nodesAdded{"slice": 4}},
		{"the minimum, when enforced", []string{"--enforce-node-group-min-size"}, func(w *world) {
			w.group("std", "4", "16Gi", 1).Min = 3
		}, nodesAdded{"std": 2}},
		{"replicas that are yet to be created", []string{"--enable-proactive-scaleup"}, func(w *world) {
			w.group("std", "4", "16Gi", 0)
			w.app("web", "3", "1Gi", pending(1))
			w.objects = append(w.objects, ct.ReplicaSet("shop/web", 5))
		}, nodesAdded{"std": 5}},
		{"machines that are paid for come first", nil, func(w *world) {
			w.group("cloud", "4", "16Gi", 0).Price.Hourly = 0.01
			owned := w.group("owned", "4", "16Gi", 0)
			owned.Price.Free, owned.Max = true, 2
			w.app("web", "3", "1Gi", pending(3))
		}, nodesAdded{"owned": 2, "cloud": 1}},
		{"a scarce group is left to the pods that need it", nil, func(w *world) {
			scarce := w.group("cheap", "4", "16Gi", 0, inZone("a"))
			scarce.Price.Hourly, scarce.Max = 0.1, 3
			w.group("dear", "4", "16Gi", 0, inZone("b")).Price.Hourly = 0.2
			w.app("anywhere", "3", "1Gi", pending(3))
			w.app("choosy", "3", "1Gi", pending(3), func(p *corev1.Pod) {
				p.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "a"}
			})
		}, nodesAdded{"cheap": 3, "dear": 3}},
		{"expendable pods take no room", nil, func(w *world) {
			w.group("std", "4", "16Gi", 1)
			w.app("filler", "4", "1Gi", on("std-1"), func(p *corev1.Pod) { p.Spec.Priority = new(int32(-11)) })
			w.app("web", "3", "1Gi", pending(1))
		}, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, c.flags...)
			c.build(w)
			p := w.plan()
			wantScaleUps(t, p, c.want)
			w.carryOut(p)
			wantScaleUps(t, w.plan(), nil)
		})
	}
}

func TestPodVerdicts(t *testing.T) {
	for _, c := range []struct {
		name     string
		change   func(*corev1.Pod)
		outcome  plan.PodOutcome
		reason   cluster.Reason
		mentions []string
	}{
		{"plain", func(*corev1.Pod) {}, plan.NeedsNode, plan.ReasonNeedsNode, []string{"std"}},
		{"too large", func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources.Requests = ct.Resources("6", "")
		}, plan.Stuck, plan.ReasonNoGroupFits, []string{"6", "cpu", "std"}},
		{"only a full group fits", func(p *corev1.Pod) {
			p.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "b"}
		}, plan.Stuck, plan.ReasonAtMaximum, []string{"full"}},
		{"the disk is unknown", func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources.Requests[corev1.ResourceEphemeralStorage] = resource.MustParse("1Gi")
		}, plan.Stuck, plan.ReasonNoGroupFits, []string{"ephemeral-disk"}},
		{"gated", func(p *corev1.Pod) {
			p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "quota"}}
		}, plan.Ignored, plan.ReasonGated, nil},
		{"untried", func(p *corev1.Pod) { p.Status.Conditions = nil }, plan.Ignored, plan.ReasonNotYetTried, nil},
		{"expendable", func(p *corev1.Pod) {
			p.Spec.Priority = new(int32(-11))
		}, plan.Ignored, plan.ReasonExpendable, []string{"-11", "-10"}},
		{"at the cutoff", func(p *corev1.Pod) {
			p.Spec.Priority = new(int32(-10))
		}, plan.NeedsNode, plan.ReasonNeedsNode, nil},
		{"young", annotated("pod-scale-up-delay", "25h"), plan.Ignored, plan.ReasonTooYoung, []string{"13:00:00"}},
		{"a daemon", annotated("daemonset-pod", "true"), plan.Ignored, plan.ReasonDaemonPod, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			w.group("std", "4", "16Gi", 0, inZone("a"))
			w.group("full", "4", "16Gi", 0, inZone("b")).Max = 0
			w.app("web", "3", "1Gi", pending(1), c.change)
			v := w.plan().Pods[0]
			if v.Outcome != c.outcome {
				t.Errorf("outcome %s, want %s", v.Outcome, c.outcome)
			}
			wantFinding(t, v.Finding, c.reason, c.mentions...)
		})
	}
}

func TestBackoffDoublesOnlyOnceItHasEnded(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 0)
	for _, step := range []struct{ after, want time.Duration }{
		{0, 5 * time.Minute}, {time.Minute, 5 * time.Minute}, {6 * time.Minute, 10 * time.Minute},
		{11 * time.Minute, 20 * time.Minute}, {21 * time.Minute, 30 * time.Minute}, {4 * time.Hour, 5 * time.Minute},
	} {
		w.decide(step.after)
		w.memory.ScaleUpFailed("std", cluster.Failure{Kind: cluster.StockOut, Message: "sold out"}, w.options, w.now)
		v := w.decide(0).Groups[0]
		wantFinding(t, v.Finding, plan.ReasonBackoff, "sold out")
		if got := v.Backoff.Until.Sub(w.now); got != step.want {
			t.Errorf("after %s: backed off for %s, want %s", step.after, got, step.want)
		}
	}
}

// The provider gives no creation times, and a machine was nearly up when Bellows started.
func TestABootThatBeganBeforeTheStartIsNotTimed(t *testing.T) {
	w := newWorld(t)
	first, second := w.group("first", "4", "16Gi", 2), w.group("second", "4", "16Gi", 0)
	first.Price.Hourly, second.Price.Hourly = 1, 2
	for i := range first.Instances {
		first.Instances[i].Created = time.Time{}
	}
	late := w.node("first-2")
	w.objects = slices.DeleteFunc(w.objects, func(o runtime.Object) bool { return o == late })
	w.decide(0)
	w.objects = append(w.objects, late)
	w.decide(5 * time.Second)

	w.app("base", "3", "1Gi", on("first-1", "first-2"))
	w.app("web", "3", "1Gi", pending(1))
	p := w.decide(0)
	wantScaleUps(t, p, nodesAdded{"first": 1})
	w.carryOut(p)
	w.decide(0)
	wantScaleUps(t, w.decide(time.Minute), nil)
}

func TestAnotherClustersMachinesAreLeftAlone(t *testing.T) {
	w := newWorld(t)
	g := w.group("theirs", "4", "16Gi", 0)
	g.Target = 1
	g.Instances = []cluster.Instance{
		{ID: "m", ProviderID: "test:///m", NodeName: "their-node", Created: w.now.Add(-time.Hour)},
	}
	w.provide("")
	w.app("web", "3", "1Gi", pending(1))
	for range 3 {
		p := w.decide(time.Hour)
		wantScaleUps(t, p, nil)
		wantFinding(t, p.Groups[0].Finding, plan.ReasonOtherCluster)
		if len(p.Rollbacks) > 0 {
			t.Fatalf("rolls back %+v", p.Rollbacks)
		}
	}
}

// The last node was deleted while Bellows was down, so nothing but the saved state shows whose the group is.
func TestAGroupThatHasHadANodeHereStillScalesUpOnceItHasNone(t *testing.T) {
	w := newWorld(t)
	g := w.group("std", "4", "16Gi", 1)
	g.Instances[0].NodeName = "std-1"
	g.Instances[0].Created = w.now.Add(-time.Hour)
	w.provide("")
	w.decide(0)
	w.restart(w.memory.Save())
	w.objects = nil
	w.app("web", "3", "1Gi", pending(1))

	wantScaleUps(t, w.decide(time.Minute), nodesAdded{"std": 1})
	if deleted := w.deletedWithin(time.Hour); len(deleted) > 0 {
		t.Errorf("deletes %v without proof", deleted)
	}
}

func TestTheSchedulerIsRightWhenAPodStaysUnschedulable(t *testing.T) {
	w := newWorld(t, "--scale-down-enabled=false")
	g := w.group("std", "4", "16Gi", 0)
	w.app("web", "3", "1Gi", pending(3))
	var sizes []int
	for range 4 * 20 { // twenty minutes, in which every node joins at once and takes nothing
		p := w.decide(15 * time.Second)
		w.carryOut(p)
		for _, up := range p.ScaleUps {
			sizes = append(sizes, up.To-up.From)
			w.groups, w.objects = nil, w.objects[:4]
			g = w.group("std", "4", "16Gi", g.Target)
		}
	}
	if len(sizes) != 3 || sizes[0] != 3 || sizes[1] != 1 || sizes[2] != 1 {
		t.Errorf("added %v, want 3 nodes and then one after 5 and after 10 more minutes", sizes)
	}
	wantFinding(t, w.decide(0).Pods[0].Finding, plan.ReasonSchedulerDisagrees)
}

func TestAScaleDownIsCancelledBeforeANodeIsAdded(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 2)
	w.app("web", "3", "1Gi", pending(2))
	w.memory.Removals = map[string]*state.Removal{
		"std-1": {Phase: state.Draining, Committed: true},
		"std-2": {Phase: state.Queued},
	}
	p := w.plan()
	wantScaleUps(t, p, nodesAdded{"std": 1})
	if len(p.Cancel) != 1 || p.Cancel[0] != "std-2" {
		t.Errorf("cancels the scale-down of %v, want std-2", p.Cancel)
	}
}

func TestSavedStateOfVersion1(t *testing.T) {
	const stored = `{"version":1,"groups":{"large":{"bootSeconds":45,"backoff":{"failure":{"kind":"StockOut","message":"sold out"},` +
		`"at":"2026-03-02T11:59:00Z","until":"2026-03-02T12:04:00Z"}},"small":{"learned":{"labels":{"pool":"small"},` +
		`"capacity":{"milliCPU":4000,"memory":17179869184,"pods":110},"allocatable":{"milliCPU":3500,"memory":16106127360,"pods":110}},` +
		`"learnedAt":"2026-03-02T11:00:00Z"}}}`
	w := newWorld(t)
	if err := w.memory.Restore([]byte(stored)); err != nil {
		t.Fatal(err)
	}
	written := string(w.memory.Save())
	if unsealed([]byte(written)) != stored || new(state.Memory).Restore([]byte(written)) != nil {
		t.Errorf("written back as\n%s", written)
	}
	w.group("large", "16", "64Gi", 0)
	w.group("small", "4", "16Gi", 0)
	w.app("web", "3800m", "1Gi", pending(1))
	wantFinding(t, w.plan().Pods[0].Finding, plan.ReasonBackoff, "large", "sold out")
	for _, garbled := range []string{`{"version":2}`, `{`, `[]`, strings.Replace(written, "3500", "3900", 1)} {
		if err := new(state.Memory).Restore([]byte(garbled)); err == nil {
			t.Errorf("%s was taken", garbled)
		}
	}
}

func TestAMachineStaysOnItsWayWhileItsGroupCannotBeRead(t *testing.T) {
	w := newWorld(t)
	g := w.group("std", "4", "16Gi", 0)
	w.group("other", "4", "16Gi", 0)
	w.app("web", "3", "1Gi", pending(2))
	addMachine(g, cluster.Instance{ID: "listed", State: cluster.Creating, Created: w.now})
	g.Target++
	g.Fault = &cluster.Finding{Reason: "GroupUnreadable", Message: "throttled"}
	wantScaleUps(t, w.decide(0), nodesAdded{})
	wantScaleUps(t, w.decide(2*time.Minute), nodesAdded{"other": 1}) // a paused group would never make the second
}
