package planner_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

func TestALevelledGroupLosesOneNodeOfAZoneAtATime(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 4, inZone("a")).OnePerZone = true
	inZone("b")(w.node("std-3"))
	inZone("b")(w.node("std-4"))
	p := w.plan()
	if got := removed(p); !slices.Equal(got, []string{"std-1", "std-3"}) {
		t.Fatalf("removed %v, want one of each zone", got)
	}
	wantFinding(t, verdictOn(t, p, "std-2").Finding, plan.ReasonZoneBalance, "std-1")

	tainted(cluster.HardTaint)(w.node("std-2"))
	wantFinding(t, verdictOn(t, w.plan(), "std-1").Finding, plan.ReasonZoneBalance, "std-2")
}

func TestAGroupThatSpansZonesGrowsInItsNextZone(t *testing.T) {
	for wanted, want := range map[string]nodesAdded{"a": nil, "b": {"std": 1}} {
		w := newWorld(t)
		w.group("std", "4", "16Gi", 1, inZone("a")).NextZone = "b"
		w.app("base", "3", "1Gi", on("std-1"))
		w.app("db", "3", "1Gi", pending(1), func(p *corev1.Pod) {
			p.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: wanted}
		})
		wantScaleUps(t, w.plan(), want)
	}
}

func TestAVolumeLimitHoldsOnlyWhereItsDriverIsInstalled(t *testing.T) {
	const driver = "ebs.csi.aws.com"
	w := newWorld(t)
	w.group("std", "4", "16Gi", 1).VolumeLimits = map[string]int32{driver: 24}
	if csi := w.plan().Groups[0].Template.CSI; csi != nil {
		t.Errorf("with no driver, a new node has %+v", csi)
	}
	w.objects = append(w.objects, &storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: driver}})
	w.node("std-1").CreationTimestamp = metav1.NewTime(w.now.Add(-time.Minute))
	g := w.plan().Groups[0]
	if csi := g.Template.CSI; csi == nil || *csi.Drivers[0].Limit != 24 || g.Counts.Ready != 1 {
		t.Errorf("a new node has %+v, and the group %+v; want the limit, and no wait for the driver", csi, g.Counts)
	}
}
