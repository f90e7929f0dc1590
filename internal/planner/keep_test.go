package planner_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

func TestMachinesWithoutHopeMakeUpNoPartOfTheMinimum(t *testing.T) {
	for _, lost := range []cluster.Instance{{ID: "failed", State: cluster.Failed}, {ID: "late", Created: ct.Now.Add(-time.Hour)}} {
		w := newWorld(t)
		g := w.group("std", "4", "16Gi", 3)
		g.Min = 2
		g.Target = 4
		g.Instances = append(g.Instances, lost)
		p := w.plan()
		if got := removed(p); !slices.Equal(got, []string{"std-1"}) || len(p.Rollbacks) != 1 {
			t.Errorf("%s: removes %v and rolls back %v", lost.ID, got, p.Rollbacks)
		}
		wantFinding(t, verdictOn(t, p, "std-2").Finding, plan.ReasonAtMinimum, "1 machine that failed")
	}
}

func TestALocalVolumeKeepsItsNodeByWhateverLabel(t *testing.T) {
	local := corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}}
	csi := corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "example.com"}}
	for _, c := range []struct {
		source corev1.PersistentVolumeSource
		key    string
		values []string
		want   cluster.Reason
	}{
		{local, "example.com/disk", []string{"7f3a"}, plan.ReasonLocalVolume},
		{local, corev1.LabelHostname, []string{"std-1", "its-old-name"}, plan.ReasonLocalVolume},
		{csi, "openebs.io/nodeid", []string{"7f3a"}, plan.ReasonLocalVolume},
		{csi, "example.com/server", []string{"std-1"}, plan.ReasonLocalVolume},
		{csi, corev1.LabelTopologyZone, []string{"a"}, plan.ReasonEmpty},
	} {
		w := newWorld(t)
		w.group("std", "4", "16Gi", 1, func(n *corev1.Node) { n.Labels[c.key] = c.values[0] })
		w.objects = append(w.objects, &corev1.PersistentVolume{ObjectMeta: ct.Meta("data"), Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: c.source, ClaimRef: &corev1.ObjectReference{Namespace: "shop", Name: "data"},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: c.key, Operator: corev1.NodeSelectorOpIn, Values: c.values}},
			}}}},
		}})
		t.Run(c.key, func(t *testing.T) { wantFinding(t, verdictOn(t, w.plan(), "std-1").Finding, c.want) })
	}
}

func TestNodesStayForSpreadPodsThatWaitOnAnotherZone(t *testing.T) {
	w := newWorld(t)
	w.group("a", "4", "16Gi", 4, inZone("a"))
	w.group("b", "4", "16Gi", 1, inZone("b"))
	w.app("base", "4", "1Gi", on("b-1"))
	w.app("web", "3", "1Gi", pending(6), spreadOver(corev1.LabelTopologyZone, 1))
	p := w.plan()
	wantScaleUps(t, p, nodesAdded{"b": 3})
	if got := removed(p); !slices.Equal(got, []string{"a-4"}) {
		t.Errorf("removes %v, want only the node that no pod waits for", got)
	}
}

func TestALeftoverTaintRemovesNoProtectedNode(t *testing.T) {
	for value, want := range map[string]cluster.Reason{"false": plan.ReasonNotSafeToEvict, "true": plan.ReasonLeaving} {
		w := idlePair(t, nil, annotated("safe-to-evict", value))
		tainted(cluster.HardTaint)(w.node("std-2"))
		v := verdictOn(t, w.plan(), "std-2")
		wantFinding(t, v.Finding, want)
		if v.Remove != (want == plan.ReasonLeaving) {
			t.Errorf("safe-to-evict=%s: Remove is %t", value, v.Remove)
		}
	}
}

func TestOfTwoNodesThatCannotBothGoTheDearerDoes(t *testing.T) {
	w := newWorld(t)
	w.group("cheap", "4", "16Gi", 1).Price.Hourly = 0.1
	w.group("dear", "4", "16Gi", 1).Price.Hourly = 0.9
	w.app("web", "900m", "1Gi", on("cheap-1"))
	w.app("api", "1", "1Gi", on("dear-1"))
	if got := removed(w.plan()); !slices.Equal(got, []string{"dear-1"}) {
		t.Errorf("removes %v", got)
	}
}

func TestAFullNodeThatIsDownIsSaidToBeDown(t *testing.T) {
	w := idlePair(t, nil)
	w.node("std-1").Status.Conditions[0].Status = corev1.ConditionUnknown
	wantFinding(t, verdictOn(t, w.plan(), "std-1").Finding, plan.ReasonNotReady, "not ready", "above the threshold", "repair the node")
	wantFinding(t, w.plan().Groups[0].Finding, plan.ReasonNodesNotReady, "std-1")
}

func TestAUselessMachineThatTheMinimumKeepsIsReplacedAndThenDeleted(t *testing.T) {
	w := newWorld(t)
	g := w.group("std", "4", "16Gi", 1)
	g.Min = 2
	addMachine(g, cluster.Instance{ID: "dead", Created: w.now.Add(-time.Hour)})
	wantScaleUps(t, w.decide(0), nil) // the group is backed off for it
	p := w.decide(6 * time.Minute)
	wantScaleUps(t, p, nodesAdded{"std": 1})
	if len(p.Rollbacks) > 0 {
		t.Fatalf("goes below the minimum: %+v", p.Rollbacks)
	}
	w.carryOut(p)
	p = w.decide(time.Second)
	wantScaleUps(t, p, nil)
	if len(p.Rollbacks) != 1 || p.Rollbacks[0].Instances[0] != "dead" {
		t.Errorf("rolls back %+v", p.Rollbacks)
	}
}
