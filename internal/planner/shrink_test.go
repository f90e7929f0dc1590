package planner_test

import (
	"slices"
	"strconv"
	"strings"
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

// idlePair is a busy node, std-1, and std-2 with one small pod of the application web.
func idlePair(t *testing.T, flags []string, changes ...func(*corev1.Pod)) *world {
	t.Helper()
	w := newWorld(t, flags...)
	w.group("std", "4", "16Gi", 2)
	w.app("base", "2500m", "1Gi", on("std-1"))
	w.app("web", "500m", "1Gi", on("std-2"), changes...)
	return w
}

func TestDrainRules(t *testing.T) {
	bare := func(p *corev1.Pod) { p.OwnerReferences = nil }
	custom := func(p *corev1.Pod) {
		p.OwnerReferences[0].APIVersion, p.OwnerReferences[0].Kind = "example.com/v1", "Cluster"
	}
	scratch := func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{Name: "cache", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
	system := func(p *corev1.Pod) { p.Namespace = "kube-system" }
	young := func(p *corev1.Pod) { p.CreationTimestamp = metav1.NewTime(ct.Now.Add(-time.Minute)) }
	type changes = []func(*corev1.Pod)
	for _, c := range []struct {
		name    string
		flags   []string
		changes changes
		want    cluster.Reason
	}{
		{"an ordinary pod", nil, nil, plan.ReasonUnderutilized},
		{"no controller", nil, changes{bare}, plan.ReasonNotReplicated},
		{"no controller, but safe", nil, changes{bare, annotated("safe-to-evict", "true")}, plan.ReasonUnderutilized},
		{"a custom controller", nil, changes{custom}, plan.ReasonNotReplicated},
		{"a custom controller, allowed", []string{"--skip-nodes-with-custom-controller-pods=false"}, changes{custom}, plan.ReasonUnderutilized},
		{"a controller that is gone", nil, changes{func(p *corev1.Pod) { p.OwnerReferences[0].Name = "gone" }}, plan.ReasonControllerNotFound},
		{"too few replicas", []string{"--min-replica-count=2"}, nil, plan.ReasonMinReplicas},
		{"not safe", nil, changes{annotated("safe-to-evict", "false")}, plan.ReasonNotSafeToEvict},
		{"on completion", nil, changes{annotated("safe-to-evict", "on-completion")}, plan.ReasonAwaitingCompletion},
		{"local storage", nil, changes{scratch}, plan.ReasonLocalStorage},
		{"local storage, exempt", nil, changes{scratch, annotated("safe-to-evict-local-volumes", "cache")}, plan.ReasonUnderutilized},
		{"a young system pod", nil, changes{system, young}, plan.ReasonSystemPod},
		{"an old system pod, with local storage", nil, changes{system, scratch}, plan.ReasonUnderutilized},
		{"an old system pod that is not safe", nil, changes{system, annotated("safe-to-evict", "false")}, plan.ReasonNotSafeToEvict},
		{"expendable", nil, changes{bare, func(p *corev1.Pod) { p.Spec.Priority = new(int32(-20)) }}, plan.ReasonEmpty},
		{"a mirror pod", nil, changes{bare, func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"} }}, plan.ReasonEmpty},
		{"at the threshold", []string{"--scale-down-utilization-threshold=0.125"}, nil, plan.ReasonUnderutilized},
		{"above the threshold", []string{"--scale-down-utilization-threshold=0.12"}, nil, plan.ReasonBusy},
		{"no room", nil, changes{func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = ct.Resources("2", "") }}, plan.ReasonNoPlace},
		{"the cluster's minimum", []string{"--cores-total=5:100"}, nil, plan.ReasonClusterMinimum},
		{"turned off", []string{"--scale-down-enabled=false"}, nil, plan.ReasonScaleDownDisabled},
	} {
		t.Run(c.name, func(t *testing.T) {
			wantFinding(t, verdictOn(t, idlePair(t, c.flags, c.changes...).plan(), "std-2").Finding, c.want)
		})
	}
}

func TestPDBs(t *testing.T) {
	reason := func(w *world) cluster.Finding { return verdictOn(t, w.plan(), "std-2").Finding }
	w := idlePair(t, nil, annotated("safe-to-evict", "true"))
	budget := ct.PDB("shop/web", 0)
	w.objects = append(w.objects, budget)
	wantFinding(t, reason(w), plan.ReasonBlockedByPDB, "shop/web-1", "PodDisruptionBudget shop/web")

	s := w.input().Snapshot
	w.memory.Evicted(s, s.Node("std-2").Pods[0], w.now)
	wantFinding(t, reason(w), plan.ReasonUnderutilized)
	w.now = w.now.Add(3 * time.Minute)
	wantFinding(t, reason(w), plan.ReasonBlockedByPDB)

	budget.Status.DisruptionsAllowed = 1
	wantFinding(t, reason(w), plan.ReasonUnderutilized)
	second := budget.DeepCopy()
	second.Name = "also"
	w.objects = append(w.objects, second)
	wantFinding(t, reason(w), plan.ReasonBlockedByPDB, "both")

	w = idlePair(t, nil)
	w.deltas = append(w.deltas, cluster.Unreadable{Kind: cluster.PDBs, Access: cluster.Forbidden})
	wantFinding(t, reason(w), plan.ReasonUnreadable, "poddisruptionbudgets")
}

func TestRoomIsNotPromisedTwice(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 6)
	w.app("web", "1500m", "1Gi", on("std-1", "std-2", "std-3", "std-4", "std-5", "std-6"))
	p := w.plan()
	gone, load := removed(p), map[string]int{}
	for _, r := range p.Disruptions {
		for _, m := range r.Moves {
			load[m.To]++
			if load[m.To] > 1 || slices.Contains(gone, m.To) {
				t.Errorf("%s is sent to %s, which has no room or goes", m.Pod.Key, m.To)
			}
		}
	}
	if len(gone) != 3 {
		t.Errorf("removes %v, want three nodes", gone)
	}
}

func TestADrainMustSurviveTheSchedulersSpreading(t *testing.T) {
	// On paper the two small pods share one node and the large one takes the other. The scheduler parts them.
	w := newWorld(t, "--scale-down-utilization-threshold=0.4")
	w.group("keep", "4", "16Gi", 2).Min = 2
	w.group("std", "8", "32Gi", 2)
	w.app("base", "2", "1Gi", on("keep-1", "keep-2"))
	w.app("small", "1", "1Gi", on("std-1", "std-1"))
	w.app("large", "2", "1Gi", on("std-2"))
	w.app("idle", "0", "1Mi", on("std-2", "std-2")) // so that std-1 goes first
	if gone := removed(w.plan()); len(gone) != 1 {
		t.Errorf("removes %v, want one node", gone)
	}
}

func TestOfTwoLikeNodesTheOneWithFewerPodsGoes(t *testing.T) {
	w := newWorld(t)
	w.group("std", "8", "32Gi", 2)
	w.app("small", "500m", "1Gi", on("std-1", "std-1", "std-1", "std-1"))
	w.app("large", "3", "1Gi", on("std-2"))
	if gone := removed(w.plan()); !slices.Equal(gone, []string{"std-2"}) {
		t.Errorf("removes %v, want std-2", gone)
	}
}

func TestPendingPodsKeepTheirRoom(t *testing.T) {
	w := idlePair(t, nil)
	w.app("new", "3", "1Gi", pending(1))
	wantFinding(t, verdictOn(t, w.plan(), "std-2").Finding, plan.ReasonWantedByPending, "shop/new-1")
}

func TestNodesInNoGroupAreToldWhetherTheirPodsFitElsewhere(t *testing.T) {
	w := idlePair(t, nil)
	w.app("more", "1200m", "1Gi", on("std-1"))
	w.group("spare", "1", "4Gi", 1)
	w.groups = nil
	p := w.plan()
	wantFinding(t, verdictOn(t, p, "std-1").Also[0], plan.ReasonNoPlace, "shop/more-1")
	wantFinding(t, verdictOn(t, p, "std-2").Also[0], plan.ReasonFitsElsewhere, "1 pod")
}

func TestNoNodeIsAddedOrRemovedWhileThePodsCannotBeSeen(t *testing.T) {
	w := idlePair(t, nil)
	w.app("new", "4", "1Gi", pending(1))
	w.deltas = append(w.deltas, cluster.Unreadable{Kind: cluster.Pods, Access: cluster.Loading})
	p := w.plan()
	wantScaleUps(t, p, nil)
	wantFinding(t, verdictOn(t, p, "std-2").Finding, plan.ReasonUnreadable, "pods")
}

func TestTimers(t *testing.T) {
	w := idlePair(t, nil)
	check := func(after time.Duration, want cluster.Reason) {
		t.Helper()
		wantFinding(t, verdictOn(t, w.decide(after), "std-2").Finding, want)
	}
	check(0, plan.ReasonNotUnneededLongEnough)
	w.node("std-2").Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}
	check(9*time.Minute, plan.ReasonOptedOut)
	w.node("std-2").Annotations = nil
	check(time.Minute, plan.ReasonNotUnneededLongEnough)
	w.memory.ScaledUp(plan.ScaleUp{Group: "other"}, w.now.Add(time.Minute))
	check(10*time.Minute-1, plan.ReasonNotUnneededLongEnough)
	check(1, plan.ReasonCoolingDown)
	check(time.Minute, plan.ReasonUnderutilized)
}

func TestASoftTaintCarriesATimerOverARestart(t *testing.T) {
	for _, c := range []struct {
		flags  []string
		podAge time.Duration
		want   cluster.Reason
	}{
		{nil, time.Hour, plan.ReasonUnderutilized},
		{nil, time.Minute, plan.ReasonNotUnneededLongEnough},
		{[]string{"--node-deletion-candidate-ttl=5m"}, time.Hour, plan.ReasonNotUnneededLongEnough},
	} {
		w := idlePair(t, c.flags, func(p *corev1.Pod) { p.CreationTimestamp = metav1.NewTime(ct.Now.Add(-c.podAge)) })
		since := strconv.FormatInt(w.now.Add(-11*time.Minute).Unix(), 10)
		w.node("std-2").Spec.Taints = []corev1.Taint{{Key: cluster.SoftTaint, Value: since, Effect: corev1.TaintEffectPreferNoSchedule}}
		wantFinding(t, verdictOn(t, w.decide(0), "std-2").Finding, c.want)
	}
}

func TestRecheckGoesByTheLivePods(t *testing.T) {
	w := idlePair(t, nil)
	w.memory.Removals = map[string]*state.Removal{"std-2": {Phase: state.Queued}}
	in := w.input()
	cached := in.Snapshot.Node("std-2").Pods
	if d := planner.Default().Recheck(in, "std-2", cached); d.Blocked != nil || len(d.Moves) != 1 || d.Moves[0].To != "std-1" {
		t.Fatalf("got %+v, want one move to std-1", d)
	}
	for cpu, want := range map[string]cluster.Reason{"100m": plan.ReasonNotSafeToEvict, "1200m": plan.ReasonNoPlace} {
		late := ct.Owned(ct.Pod("shop/late", "std-2", cpu, "1Gi"), "ReplicaSet", "web")
		if want == plan.ReasonNotSafeToEvict {
			annotated("safe-to-evict", "false")(late)
		}
		d := planner.Default().Recheck(in, "std-2", append(slices.Clone(cached), cluster.NewPod(late, 0)))
		if d.Blocked == nil || d.Blocked.Reason != want {
			t.Errorf("got %+v, want %s", d.Blocked, want)
		}
	}
	w.groups[0].Min = 2
	if d := planner.Default().Recheck(w.input(), "std-2", cached); d.Blocked == nil || d.Blocked.Reason != plan.ReasonAtMinimum {
		t.Errorf("got %+v, want the minimum", d.Blocked)
	}
}

func TestAPlanWarnsOfTheKindsThatAreForbiddenToIt(t *testing.T) {
	w := idlePair(t, nil)
	for _, kind := range []cluster.Kind{cluster.VolumeAttachments, cluster.ConfigMaps} {
		w.deltas = append(w.deltas, cluster.Unreadable{Kind: kind, Access: cluster.Forbidden})
	}
	w.deltas = append(w.deltas, cluster.Unreadable{Kind: cluster.DeviceClasses, Access: cluster.Unserved})
	got := slices.DeleteFunc(w.plan().Warnings, func(s string) bool { return !strings.HasPrefix(s, "forbidden") })
	if len(got) != 1 || !strings.Contains(got[0], "volumeattachments") {
		t.Errorf("warnings = %q, want one for volumeattachments, and none for a kind that is unserved or not needed", got)
	}
}
