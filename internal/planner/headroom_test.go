package planner_test

import (
	"math"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/headroom"
)

func inPool(name string) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Labels["pool"] = name }
}

func TestAShareOfHeadroomIsKeptWhereItsPodsCouldRun(t *testing.T) {
	w := newWorld(t, "--headroom=50%")
	w.group("cheap", "4", "16Gi", 0).Price.Hourly = 0.1
	w.group("web", "4", "16Gi", 2, inPool("web")).Price.Hourly = 1
	w.app("web", "2", "1Gi", on("web-1", "web-1", "web-2", "web-2"), func(p *corev1.Pod) {
		p.Spec.NodeSelector = map[string]string{"pool": "web"}
	})
	p := w.plan()
	wantScaleUps(t, p, nodesAdded{"web": 1})
	wantFinding(t, p.ScaleUps[0].Finding, headroom.ReasonHeadroom, "headroom/1")
	if v := wantDemand(t, p, "1", plan.DemandArriving, 0, 2); v.Price.Hourly != 1 {
		t.Errorf("it costs %+v, want one node", v.Price)
	}
}

func TestAShareOfHeadroomFollowsSpreadPodsToEachZone(t *testing.T) {
	w := newWorld(t, "--headroom=50%")
	w.group("a", "4", "16Gi", 1, inZone("a"))
	w.group("b", "4", "16Gi", 1, inZone("b"))
	w.app("web", "2", "1Gi", on("a-1", "a-1", "b-1", "b-1"), spreadOver(corev1.LabelTopologyZone, 2))
	wantScaleUps(t, w.plan(), nodesAdded{"a": 1, "b": 1})
}

func TestAShareOfHeadroomCountsOnlyWhatCouldGrow(t *testing.T) {
	w := newWorld(t, "--headroom=100%,selector=pool=web")
	w.group("web", "8", "16Gi", 1, inPool("web"))
	w.group("other", "8", "16Gi", 1)
	agent := ct.DaemonSet("shop/agent", "1", "1Gi")
	w.objects = append(w.objects, agent, ct.DaemonPod(agent, "web-1"))
	w.app("web", "1", "1Gi", on("web-1", "other-1"))
	w.app("filler", "1", "1Gi", on("web-1"), func(p *corev1.Pod) { p.Spec.Priority = new(int32(-100)) })
	w.app("pinned", "1", "1Gi", on("web-1"), func(p *corev1.Pod) {
		p.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "web-1"}
	})
	w.app("stuck", "64", "1Gi", pending(3))
	if v := wantDemand(t, w.plan(), "1", plan.DemandMet, 1, 0); !slices.Equal(v.Nodes, []string{"web-1"}) {
		t.Errorf("its room is on %v", v.Nodes)
	}
}

func TestHeadroomAddsUpAndHeedsTaints(t *testing.T) {
	w := newWorld(t, "--expendable-pods-priority-cutoff=5", "--headroom=replicas=2,cpu=3", "--headroom=cpu=3",
		"--headroom=name=batch,cpu=3,selector=pool=batch,toleration=dedicated", "--headroom=name=shut,cpu=1,selector=pool=batch")
	w.group("std", "4", "16Gi", 0)
	w.group("batch", "4", "16Gi", 0, inPool("batch"), func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
	})
	p := w.plan()
	wantScaleUps(t, p, nodesAdded{"std": 3, "batch": 1})
	wantFinding(t, wantDemand(t, p, "shut", plan.DemandShort, 0, 0).Finding, plan.ReasonRoomShort, "dedicated")
}

func TestHeadroomComesAheadOfItsWindowAndEndsWithIt(t *testing.T) {
	w := newWorld(t, "--headroom=cpu=4,during=08:00-13:45")
	w.group("std", "4", "16Gi", 0).Price.Hourly = 1
	midnight := w.now.Truncate(24 * time.Hour).Add(24 * time.Hour)
	for _, step := range []struct {
		at   time.Duration
		want plan.DemandState
	}{
		{7*time.Hour + 44*time.Minute, plan.DemandIdle},
		{7*time.Hour + 45*time.Minute, plan.DemandArriving},
		{13*time.Hour + 44*time.Minute, plan.DemandArriving},
		{13*time.Hour + 45*time.Minute, plan.DemandIdle},
	} {
		w.now = midnight.Add(step.at)
		p := w.plan()
		v := p.Demands[0]
		if v.State != step.want || (len(p.ScaleUps) > 0) != (step.want == plan.DemandArriving) {
			t.Errorf("at %s it is %+v, with the scale-ups %+v", step.at, v, p.ScaleUps)
		}
		if v.State == plan.DemandArriving && math.Abs(v.Price.Hourly-0.25) > 1e-9 {
			t.Errorf("six hours a day cost %+v", v.Price)
		}
		if v.State == plan.DemandIdle && p.NextScaleUp.Sub(midnight)%(24*time.Hour) != 7*time.Hour+45*time.Minute {
			t.Errorf("at %s the next decision is at %s", step.at, p.NextScaleUp)
		}
	}
}

// A node gets its labels after it is Ready. Until then it must count for the headroom that selects it.
func TestHeadroomWaitsForANewNodesLabel(t *testing.T) {
	w := newWorld(t, "--headroom=cpu=3,selector=pool=web")
	w.group("web", "4", "16Gi", 1, inPool("web"))
	n := w.node("web-1")
	delete(n.Labels, "pool")
	n.CreationTimestamp.Time = w.now.Add(-time.Second)
	p := w.decide(0)
	wantScaleUps(t, p, nil)
	wantDemand(t, p, "1", plan.DemandArriving, 0, 1)
}
