package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/gang"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

var podGroupKinds = []string{custom.PodGroups, custom.CoschedulingPodGroups, custom.VolcanoPodGroups}

func inGang(kind, name string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { custom.Join(p, kind, name) }
}

// podGroupOf adds a PodGroup with these members of JSON, and returns what puts a pod into it.
func (w *world) podGroupOf(kind, name, members string) func(*corev1.Pod) {
	o, err := custom.ByID(kind).Decode(fmt.Appendf(nil, `{"metadata": {"namespace": "shop", "name": %q}, %s}`, name, members))
	if err != nil {
		w.t.Fatal(err)
	}
	w.objects = append(w.objects, o)
	return inGang(kind, name)
}

func (w *world) podGroup(kind string, least int) func(*corev1.Pod) {
	const name = "job"
	if kind == custom.PodGroups {
		return w.podGroupOf(kind, name, fmt.Sprintf(`"spec": {"schedulingPolicy": {"gang": {"minCount": %d}}}`, least))
	}
	return w.podGroupOf(kind, name, fmt.Sprintf(`"spec": {"minMember": %d}`, least))
}

// planReading is plan, with this access to a kind.
func (w *world) planReading(kind string, access cluster.Access) *plan.Plan {
	in := w.input()
	in.Eventually = true
	in.Snapshot.Access[cluster.Kind(kind)] = access
	return planner.Default().Make(in)
}

func TestAGangGetsNodesForItsMinimumOrNone(t *testing.T) {
	for _, kind := range podGroupKinds {
		for least, want := range map[int]nodesAdded{4: nil, 3: {"std": 3}, 2: {"std": 3}} {
			w := newWorld(t)
			w.group("std", "4", "16Gi", 0).Max = 3
			w.app("job", "3", "1Gi", pending(4), w.podGroup(kind, least))
			p := w.plan()
			wantScaleUps(t, p, want)
			if want != nil {
				wantDemand(t, p, "shop/job", plan.DemandArriving, 0, 3)
				wantFinding(t, p.ScaleUps[0].Finding, gang.ReasonGang, "podgroup/shop/job")
				continue
			}
			wantFinding(t, wantDemand(t, p, "shop/job", plan.DemandShort, 0, 0).Finding, plan.ReasonRoomShort,
				"4 pods at once", "short by 3 cpu, 1Gi memory", "maximum of std")
			if len(p.Pods) != 4 || slices.ContainsFunc(p.Pods, func(v plan.PodVerdict) bool { return v.Outcome != plan.Stuck }) {
				t.Errorf("%s: the pods have %+v", kind, p.Pods)
			}
		}
	}
}

func TestAGangsBoundAndSucceededPodsCountTowardsItsMinimum(t *testing.T) {
	for spec, want := range map[string]nodesAdded{
		`"spec": {"minMember": 4}`:                             nil,
		`"spec": {"minMember": 3}`:                             {"std": 2},
		`"spec": {"minMember": 4}, "status": {"succeeded": 1}`: {"std": 2},
	} {
		w := newWorld(t)
		w.group("std", "4", "16Gi", 1).Max = 3
		w.app("job", "3", "1Gi", on("std-1", "", "", ""), w.podGroupOf(custom.VolcanoPodGroups, "job", spec))
		wantScaleUps(t, w.plan(), want)
	}
}

// Volcano gives the pods that it could have placed another reason than Unschedulable.
func TestOneUnschedulablePodSpeaksForItsGang(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 0)
	join := w.podGroup(custom.VolcanoPodGroups, 3)
	w.app("launcher", "2", "1Gi", pending(1), join, func(p *corev1.Pod) { p.Status.Conditions[0].Reason = "Schedulable" })
	w.app("worker", "3", "1Gi", pending(2), join)
	wantScaleUps(t, w.plan(), nodesAdded{"std": 3})
}

func TestAGangThatCannotStartGetsNoNodes(t *testing.T) {
	const two = `"spec": {"schedulingPolicy": {"gang": {"minCount": 2}}`
	for _, c := range []struct {
		spec    string
		reason  cluster.Reason
		message string
	}{
		{`"spec": {"schedulingPolicy": {"gang": {"minCount": 2000000000}}}`, gang.ReasonIncomplete, "has only 2"},
		{two + `, "schedulingConstraints": {"topology": [{"key": "rack"}]}}`, gang.ReasonScheduledTogether, "topology"},
		{two + `, "parentCompositePodGroupName": "all"}`, gang.ReasonScheduledTogether, "parent"},
		{"", gang.ReasonIncomplete, "not among the podgroups.scheduling.k8s.io"},
	} {
		w := newWorld(t, "--enable-proactive-scaleup")
		w.group("std", "4", "16Gi", 0)
		if c.spec != "" {
			w.podGroupOf(custom.PodGroups, "job", c.spec)
		}
		w.app("job", "3", "1Gi", pending(2), inGang(custom.PodGroups, "job"))
		p := w.planReading(custom.PodGroups, cluster.Known)
		wantScaleUps(t, p, nil)
		wantFinding(t, wantDemand(t, p, "shop/job", plan.DemandIdle, 0, 0).Finding, c.reason, c.message)
	}
}

func TestAGangThatCannotBeReadNeedsAllItsPods(t *testing.T) {
	const kind = custom.CoschedulingPodGroups
	for access, fix := range map[cluster.Access]string{
		cluster.Forbidden: "grant list and watch on " + kind, cluster.Absent: "kubectl get " + kind,
	} {
		w := newWorld(t)
		g := w.group("std", "4", "16Gi", 0)
		w.app("job", "3", "1Gi", pending(4), inGang(kind, "job"))
		wantScaleUps(t, w.planReading(kind, access), nodesAdded{"std": 4})

		g.Max = 3
		w.app("web", "3", "1Gi", pending(1))
		p := w.planReading(kind, access)
		wantScaleUps(t, p, nodesAdded{"std": 1})
		v := wantDemand(t, p, "shop/job", plan.DemandShort, 0, 0)
		if wantFinding(t, v.Finding, plan.ReasonRoomShort, "taken to be all its pods"); !strings.Contains(v.Fix, fix) {
			t.Errorf("the fix is %q, want %q", v.Fix, fix)
		}
	}

	w := newWorld(t)
	w.group("std", "4", "16Gi", 1).Max = 2
	w.app("started", "3", "1Gi", on("std-1", "", "", ""), inGang(kind, "started"))
	wantScaleUps(t, w.planReading(kind, cluster.Forbidden), nodesAdded{"std": 1})
}

func TestAGangOfUnknownSizeWaitsForItsLastPod(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 0)
	w.app("job", "3", "1Gi", pending(2), inGang(custom.VolcanoPodGroups, "job"),
		func(p *corev1.Pod) { p.CreationTimestamp.Time = w.now })
	in := w.input()
	in.Snapshot.Access[custom.VolcanoPodGroups] = cluster.Forbidden
	early := planner.Default().ScaleUp(in)
	if len(early.ScaleUps) > 0 || !early.NextScaleUp.Equal(w.now.Add(5*time.Second)) {
		t.Fatalf("it adds %+v, and decides again at %s", early.ScaleUps, early.NextScaleUp)
	}
	in.Now = early.NextScaleUp
	wantScaleUps(t, &plan.Plan{ScaleUpPlan: planner.Default().ScaleUp(in)}, nodesAdded{"std": 2})
}

func TestPodGroupsThatAreNoGangsChangeNothing(t *testing.T) {
	for _, c := range []struct {
		kind, name, spec string
		access           cluster.Access
	}{
		{custom.PodGroups, "basic", `"spec": {"schedulingPolicy": {"basic": {}}}`, cluster.Known},
		{custom.VolcanoPodGroups, "of-one", `"spec": {"minMember": 1}`, cluster.Known},
		{custom.VolcanoPodGroups, "podgroup-0b1e6c7a", "", cluster.Forbidden},
		{custom.CoschedulingPodGroups, "no-crd", "", cluster.Unserved},
	} {
		build := func(cpu string, nodes []string) *plan.Plan {
			w := newWorld(t)
			w.group("std", "4", "16Gi", 2).Max = 3
			if c.spec != "" {
				w.podGroupOf(c.kind, c.name, c.spec)
			}
			w.app("web", cpu, "1Gi", nodes, inGang(c.kind, c.name))
			return w.planReading(c.kind, c.access)
		}
		wantScaleUps(t, build("3", pending(9)), nodesAdded{"std": 1})
		if got := removed(build("500m", on("std-1", "std-2"))); len(got) != 1 {
			t.Errorf("with the PodGroup %s it removes %v, want one node", c.name, got)
		}
	}
}

func TestARunningGangIsNeverEvictedInPart(t *testing.T) {
	for _, kind := range podGroupKinds {
		for _, flag := range []string{"--consolidate=false", "--consolidate"} {
			for _, access := range []cluster.Access{cluster.Known, cluster.Forbidden} {
				w := newWorld(t, flag)
				w.group("std", "4", "16Gi", 2).Price.Hourly = 1
				if access == cluster.Known {
					w.podGroup(kind, 2)
				}
				w.app("job", "500m", "1Gi", on("std-1", "std-2"), inGang(kind, "job"), annotated("safe-to-evict", "true"))
				p := w.planReading(kind, access)
				for _, node := range []string{"std-1", "std-2"} {
					wantFinding(t, verdictOn(t, p, node).Finding, gang.ReasonScheduledTogether, "PodGroup shop/job")
				}
			}
		}
	}
}

func TestAGangThatARequestCoversGetsItsRoomOnce(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 0)
	w.app("job", "3", "1Gi", pending(2), w.podGroup(custom.PodGroups, 2))
	p := planner.Default()
	p.Demands = slices.Insert(p.Demands, 1, func(in *state.Input) []plan.Demand {
		booking := allOrNothing(roomFor("booking", 2, "3"))
		booking.Covers = in.Snapshot.Pending
		return []plan.Demand{booking}
	})
	wantScaleUps(t, p.Make(w.input()), nodesAdded{"std": 2})
}
