package planner_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// units is a world with buffers on, the group std, and the template unit of one core.
func units(t *testing.T, size int, flags ...string) *world {
	t.Helper()
	w := newWorld(t, append(flags, strings.Fields(buffersOn)...)...)
	w.template("unit", "1")
	w.group("std", "4", "16Gi", size)
	return w
}

const resolved = "ReadyForProvisioning:AttributesSetSuccessfully !LimitedByQuotas:ResourceQuotasAllocated "

func TestABuffersCount(t *testing.T) {
	const web, unit = "scalableRef: {apiGroup: apps, kind: ReplicaSet, name: web}, ", "podTemplateRef: {name: unit}, "
	for spec, want := range map[string]int32{
		web + "percentage: 10":                              1,
		web + "percentage: 50, replicas: 2":                 5,
		web + "percentage: 10, replicas: 2":                 2,
		web + "percentage: 100, limits: {cpu: 300m}":        3,
		unit + "limits: {cpu: 7, memory: 4Gi}":              4,
		unit + "replicas: 2000000000, limits: {cpu: 2}":     2,
		unit + "replicas: 0":                                0,
		unit + "replicas: 2000000000":                       -1,
		unit + "limits: {nvidia.com/gpu: 1}":                -1,
		unit + "limits: {cpu: '1e999999999'}":               -1,
		"scalableRef: {kind: Job, name: none}, replicas: 1": -1,

		"scalableRef: {kind: ReplicationController, name: old}, percentage: 50":                 3,
		"scalableRef: {apiGroup: core, kind: ReplicationController, name: old}, percentage: 50": 3,
	} {
		w := units(t, 1)
		w.app("web", "100m", "1Gi", strings.Fields(strings.Repeat("std-1 ", 9)))
		w.objects = append(w.objects, &corev1.ReplicationController{ObjectMeta: w.meta("shop/old"),
			Spec: corev1.ReplicationControllerSpec{Replicas: new(int32(6)), Template: &w.template("old", "1").Template}})
		b := w.buffer("spare", spec)
		p := w.answer(0)
		if got := ptr.Deref(b.Status.Replicas, -1); got != want || p.Demands[0].Wanted != int(max(0, want)) {
			t.Errorf("%s: the status has %d units and the plan %d, want %d: %v", spec, got, p.Demands[0].Wanted, want, b.Status)
		}
	}
}

func TestABufferOfTwoBillionIsRefusedInItsStatus(t *testing.T) {
	w := units(t, 1)
	b := w.buffer("spare", "podTemplateRef: {name: unit}, replicas: 2000000000")
	wantScaleUps(t, w.answer(0), nil)
	wantConditions(t, b.Status.Conditions,
		"!ReadyForProvisioning:error !Provisioning:NotReadyForProvisioning !CapacityReady:TooManyPods", "the limit is 10000")
}

func TestABufferReportsTheUnitsThatFitAndIsWrittenOnlyOnAChange(t *testing.T) {
	w := units(t, 1)
	b := w.buffer("spare", "podTemplateRef: {name: unit}, replicas: 6")
	wantScaleUps(t, w.answer(0), nodesAdded{"std": 1})
	wantConditions(t, b.Status.Conditions, resolved+"Provisioning:FakePodsInjected !CapacityReady:RoomArriving", "4 of 6 units")
	w.boot(w.groups[0], "std-2")
	w.answer(time.Minute)
	wantConditions(t, b.Status.Conditions, resolved+"Provisioning:FakePodsInjected CapacityReady:RoomReady", "6 of 6 units")
	if p := w.answer(time.Hour); len(p.Statuses) > 0 || len(removed(p)) > 0 {
		t.Errorf("with no change it writes %+v and removes %v", p.Statuses, removed(p))
	}
}

func TestPendingPodsComeBeforeABuffer(t *testing.T) {
	w := units(t, 1, "--max-nodes-total=2")
	w.buffer("spare", "podTemplateRef: {name: unit}, replicas: 8")
	w.app("web", "3", "1Gi", pending(2))
	p := w.answer(0)
	wantScaleUps(t, p, nodesAdded{"std": 1})
	wantDemand(t, p, "shop/spare", plan.DemandShort, 1, 1)
}

func TestABufferBorrowedFromExpendablePodsStillGetsRoom(t *testing.T) {
	w := units(t, 0)
	w.template("pause", "3", func(p *corev1.Pod) { p.Spec.Priority = new(int32(-100)) })
	w.buffer("spare", "podTemplateRef: {name: pause}, replicas: 2")
	wantScaleUps(t, w.answer(0), nodesAdded{"std": 2})
}

func TestBuffersShareAResourceQuotaOldestFirst(t *testing.T) {
	w := units(t, 4)
	cores := func(n string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceRequestsCPU: resource.MustParse(n)}
	}
	w.objects = append(w.objects,
		&corev1.ResourceQuota{ObjectMeta: w.meta("shop/team"),
			Spec: corev1.ResourceQuotaSpec{Hard: cores("7")}, Status: corev1.ResourceQuotaStatus{Used: cores("2")}},
		&corev1.ResourceQuota{ObjectMeta: w.meta("shop/batch"),
			Spec: corev1.ResourceQuotaSpec{Hard: cores("0"), Scopes: []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeTerminating}}})
	w.buffer("older", "podTemplateRef: {name: unit}, replicas: 3")
	w.now = w.now.Add(time.Second)
	newer := w.buffer("newer", "podTemplateRef: {name: unit}, replicas: 3")
	p := w.answer(0)
	wantDemand(t, p, "shop/older", plan.DemandMet, 3, 0)
	wantDemand(t, p, "shop/newer", plan.DemandMet, 2, 0)
	wantConditions(t, newer.Status.Conditions,
		strings.Replace(resolved, "!", "", 1)+"Provisioning:FakePodsInjected CapacityReady:RoomReady", "team leaves room for 2 of its 3")
}

func TestABufferOfAnotherStrategyIsLeftAlone(t *testing.T) {
	w := units(t, 0)
	w.buffer("spare", "provisioningStrategy: buffer.gke.io/standby-capacity, podTemplateRef: {name: unit}, replicas: 3")
	if p := w.answer(0); len(p.Statuses)+len(p.ScaleUps) > 0 {
		t.Errorf("it writes %+v and adds %+v", p.Statuses, p.ScaleUps)
	}
}

func TestInjectionAloneFollowsAnotherControllersStatus(t *testing.T) {
	for generation, want := range map[int64]nodesAdded{1: {"std": 2}, 2: nil} {
		w := newWorld(t, "--capacity-buffer-pod-injection-enabled")
		w.group("std", "4", "16Gi", 0)
		w.template("theirs", "3").Generation = generation
		w.buffer("spare", "replicas: 9").Status = custom.BufferStatus{
			Template: custom.Reference{Name: "theirs"}, TemplateGeneration: new(int64(1)), Replicas: new(int32(2)),
			Conditions: []metav1.Condition{{Type: "ReadyForProvisioning", Status: metav1.ConditionTrue}},
		}
		wantScaleUps(t, w.answer(0), want)
	}
}
