package planner_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

// fullGroup adds a group in which no node has room for another's pod.
func (w *world) fullGroup(id string, size int, changes ...func(*corev1.Node)) *cluster.Group {
	var nodes []string
	for i := range size {
		nodes = append(nodes, fmt.Sprintf("%s-%d", id, i+1))
	}
	w.app("on-"+id, "3", "1Gi", nodes)
	return w.group(id, "4", "16Gi", size, changes...)
}

func (w *world) deadlock(nodes ...string) {
	for _, name := range nodes {
		n := w.node(name)
		n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{
			Type: "KernelDeadlock", Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(ct.Now.Add(-11 * time.Minute)),
		})
	}
}

func (w *world) request(node, value string) {
	metav1.SetMetaDataAnnotation(&w.node(node).ObjectMeta, cluster.ReplaceAnnotation, value)
}

func TestWhatIsReplacedAndWhatIsLeft(t *testing.T) {
	const awaits, outdated, repair = plan.ReasonAwaitingNewNodes, "--replace-outdated-nodes", "--repair-nodes"
	type setUp = func(*world, *cluster.Group)
	var (
		drift = func(_ *world, g *cluster.Group) { g.Instances[0].Outdated = "its image is old" }
		sick  = func(w *world, _ *cluster.Group) { w.deadlock("std-1") }
		ask   = func(w *world, _ *cluster.Group) { w.request("std-1", " True ") }
		old   = func(w *world, _ *cluster.Group) {
			w.node("std-1").CreationTimestamp = metav1.NewTime(ct.Now.AddDate(0, 0, -400))
		}
		others = func(_ *world, g *cluster.Group) {
			g.Instances[0].UpdatedBy, g.Instances[0].RepairedBy = "its updater", "its health check"
		}
		cordon = func(w *world, _ *cluster.Group) { w.node("std-1").Spec.Unschedulable = true }
	)
	age := func(d time.Duration) setUp { return func(_ *world, g *cluster.Group) { g.Settings.MaxNodeAge = &d } }
	label := func(key string, compared bool) setUp {
		return func(w *world, g *cluster.Group) {
			g.OutdatedByLabels, g.Template.Labels[key], w.node("std-1").Labels[key] = compared, "new", "old"
		}
	}
	for name, c := range map[string]struct {
		flag    string
		setUp   []setUp
		want    cluster.Reason
		mention string
	}{
		"nothing by default":   {"", []setUp{drift, sick, old}, plan.ReasonBusy, ""},
		"outdated":             {outdated, []setUp{drift}, awaits, "its image is old"},
		"updated by others":    {outdated, []setUp{drift, others}, plan.ReasonReplacedElsewhere, "its updater"},
		"another type":         {outdated, []setUp{label(corev1.LabelInstanceTypeStable, true)}, awaits, "old, not new"},
		"another zone":         {outdated, []setUp{label(corev1.LabelTopologyZone, true)}, plan.ReasonBusy, ""},
		"labels not compared":  {outdated, []setUp{label("tier", false)}, plan.ReasonBusy, ""},
		"unhealthy":            {repair, []setUp{sick}, awaits, "KernelDeadlock=True"},
		"repaired by others":   {repair, []setUp{sick, others}, plan.ReasonReplacedElsewhere, "its health check"},
		"unhealthy, cordoned":  {repair, []setUp{sick, cordon}, plan.ReasonReplacedElsewhere, "cordoned"},
		"asked, despite these": {repair, []setUp{sick, others, ask}, awaits, "annotated"},
		"expired":              {"--max-node-age=365d", []setUp{old}, awaits, "maximum age"},
		"the group's age":      {"", []setUp{old, age(365 * 24 * time.Hour)}, awaits, "maximum age"},
		"the group has no age": {"--max-node-age=365d", []setUp{old, age(0)}, plan.ReasonBusy, ""},
		"a garbled request": {"", []setUp{func(w *world, _ *cluster.Group) { w.request("std-1", "soon") }},
			plan.ReasonReplacementWithdrawn, `"soon"`},
		"protected": {"", []setUp{ask, func(w *world, _ *cluster.Group) {
			w.app("db", "100m", "1Gi", on("std-1"), annotated("safe-to-evict", "false"))
		}}, "NotSafeToEvict", "annotated"},
		"at the maximum": {"", []setUp{ask, func(_ *world, g *cluster.Group) { g.Max = 2 }}, plan.ReasonNoNewNode, "maximum"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, slices.DeleteFunc([]string{c.flag}, func(f string) bool { return f == "" })...)
			g := w.fullGroup("std", 2)
			for _, change := range c.setUp {
				change(w, g)
			}
			made := w.decide(0)
			wantFinding(t, verdictOn(t, made, "std-1").Finding, c.want, c.mention)
			if adds := len(made.ScaleUps) > 0; adds != (c.want == awaits) || removed(made) != nil {
				t.Errorf("adds %+v and removes %v", made.ScaleUps, removed(made))
			}
		})
	}
}

func TestAGroupAtItsMaximumDrainsFirstIfThePodsFitElsewhere(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 2).Max = 2
	w.app("web", "1", "1Gi", on("std-1", "std-2"))
	w.request("std-1", "true")
	w.request("std-2", "true")
	made := w.decide(0)
	wantScaleUps(t, made, nil)
	if got := removed(made); !slices.Equal(got, []string{"std-1"}) {
		t.Errorf("removes %v", got)
	}
}

func TestManyUnhealthyNodesInAnyScopeStopRepair(t *testing.T) {
	for scope, c := range map[string]struct {
		sick  []string
		zones bool
	}{
		"":            {[]string{"a-1"}, true},
		"of a":        {[]string{"a-1", "a-2"}, true},
		"zone z":      {[]string{"a-1", "b-1"}, true},
		"the cluster": {[]string{"a-1", "b-1", "c-1"}, false},
	} {
		w := newWorld(t, "--repair-nodes")
		for id, zone := range map[string]string{"a": "z", "b": "z", "c": "y", "d": "y"} {
			w.fullGroup(id, 2, func(n *corev1.Node) {
				delete(n.Labels, corev1.LabelTopologyZone)
				if c.zones {
					n.Labels[corev1.LabelTopologyZone] = zone
				}
			})
		}
		w.deadlock(c.sick...)
		want := plan.ReasonManyUnhealthy
		if scope == "" {
			want = plan.ReasonAwaitingNewNodes
		}
		wantFinding(t, verdictOn(t, w.decide(0), "a-1").Finding, want, scope)
	}
}

func TestNodesThatCameTogetherExpireOverTheLastTenth(t *testing.T) {
	w := newWorld(t, "--max-node-age=100h")
	w.fullGroup("std", 30, func(n *corev1.Node) { n.CreationTimestamp = metav1.NewTime(ct.Now) })
	for hours, bounds := range map[int][2]int{89: {0, 0}, 95: {5, 25}, 100: {30, 30}} {
		w.now, w.memory = ct.Now.Add(time.Duration(hours)*time.Hour), state.Memory{}
		due := 0
		for _, v := range w.decide(0).Nodes {
			if v.Replace != nil {
				due++
			}
		}
		if due < bounds[0] || due > bounds[1] {
			t.Errorf("after %d hours %d nodes are due, want %v", hours, due, bounds)
		}
	}
}

func TestADrainEndsOnceItsCauseHasGone(t *testing.T) {
	for _, cause := range []cluster.Reason{plan.ReasonRequested, plan.ReasonUnhealthy} {
		w := newWorld(t, "--repair-nodes")
		w.group("std", "4", "16Gi", 2)
		w.memory.Removals = map[string]*state.Removal{"std-1": {Cause: cause}}
		why := planner.Default().Recheck(w.input(), "std-1", nil).Blocked
		if why == nil || why.Reason != plan.ReasonReplacementWithdrawn {
			t.Errorf("for %s the recheck says %+v", cause, why)
		}
	}
}

func TestANoticeIsNotLearnedIntoATemplate(t *testing.T) {
	for _, key := range []string{
		"aws-node-termination-handler/spot-itn", "cloud.google.com/impending-node-termination",
		"remediator.kubernetes.azure.com/unschedulable", corev1.TaintNodeOutOfService,
	} {
		w := newWorld(t)
		w.fullGroup("std", 1)
		taintedWith(key)(w.node("std-1"))
		wantScaleUps(t, w.decide(0), nodesAdded{"std": 1})
	}
}
