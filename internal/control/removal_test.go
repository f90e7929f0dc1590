package control

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/grace"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

func protected(p *corev1.Pod) {
	p.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
}

func TestTheStepsOfARemoval(t *testing.T) {
	w := newFleet(t, "n1")
	w.pod("web-small", "n1", "100m")
	w.pod("web-large", "n1", "1", func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(3600)) })
	w.pod("csi-1", "n1", "10m")
	w.run(time.Minute)
	w.want(writes+" pods",
		"update n1 closed+taint+cordon",
		"update n1 draining+taint+cordon", "pods n1", "evict web-large", "evict web-small",
		"update n1 deleting+taint+cordon", "pods n1", "evict csi-1", "pods n1", "remove n1")
	if at := w.at["pods n1"]; at < w.opts.DelayAfterTaint {
		t.Errorf("the first look came after %s", at)
	}
	if o := w.evictions[0].DeleteOptions; *o.GracePeriodSeconds != 600 || *o.Preconditions.UID != "uid-web-large" {
		t.Errorf("evicted with %v", o)
	}
	w.wantRecords(1, "remove started n1")
	w.wantRecords(3, "evict done n1")
	w.wantRecords(1, "remove done n1")
	if len(w.c.removals)+len(w.c.memory.Removals) > 0 {
		t.Error("the removal is still tracked")
	}
}

func TestAQueuedRemovalEndsAtOnceWhenSomeoneElseDeletesItsNode(t *testing.T) {
	w := newFleet(t, "n1")
	w.pod("web-1", "n1", "1")
	w.run(w.opts.DelayAfterTaint / 2)
	if queued := len(w.c.inPhase(state.Queued)); queued != 1 {
		t.Fatalf("%d removals are queued", queued)
	}
	w.observe(cluster.Gone{Kind: cluster.Nodes, Key: "n1"})
	w.run(w.opts.DelayAfterTaint / 4)
	w.wantRecords(1, "remove failed n1 "+string(ReasonNodeChanged))
}

func TestEmptyNodesGoInOneCallDownToTheMinimum(t *testing.T) {
	w := newFleet(t, "n1", "n2", "n3")
	w.groups[0].Min = 1
	w.slow = func(call string) time.Duration {
		return taking("remove", 30*time.Second)(call) + taking("get n2", 100*time.Millisecond)(call)
	}
	w.run(5 * time.Minute)
	if removes := w.called("remove"); len(removes) != 1 || len(w.nodes) != 2 {
		t.Errorf("%q left %d nodes", removes, len(w.nodes))
	}
}

func TestAStaleShrinkTaintsNothing(t *testing.T) {
	for name, change := range map[string]func(*world){
		"a pod has come":         func(w *world) { w.pod("web-1", "n1", "3") },
		"the minimum has risen":  func(w *world) { w.groups[0].Min = 1; w.fleetChanged() },
		"the node is a new one":  func(w *world) { w.editNode("n1", func(n *corev1.Node) { n.UID = "other" }) },
		"someone has paused all": (*world).pause,
	} {
		t.Run(name, func(t *testing.T) {
			w := newFleet(t, "n1")
			w.shrinkTakes = 2 * time.Second
			w.run(time.Second)
			change(w)
			w.run(2 * time.Second)
			w.want(writes)
		})
	}
}

func TestEveryChosenNodeIsTaintedBeforeAnyEviction(t *testing.T) {
	w := newFleet(t, "n1", "n2")
	w.opts.DelayAfterTaint, w.opts.MaxDrains = 0, 1
	w.pod("web-1", "n1", "1")
	w.pod("web-2", "n2", "1")
	w.slow = taking("update n2 closed", 20*time.Second)
	w.run(19 * time.Second)
	w.want(writes, "update n1 closed+taint+cordon", "update n2 closed+taint+cordon")
	w.run(3 * time.Second)
	w.want("evict", "evict web-1")
	w.run(3 * time.Second)
	w.want("evict", "evict web-1", "evict web-2")
}

func TestAPodThatTheWatchHasNotShownKeepsItsNode(t *testing.T) {
	for name, tc := range map[string]struct {
		occupied bool
		at       string
		edit     func(*corev1.Pod)
	}{
		"protected, before the taint": {true, "update n1 closed", protected},
		"on an empty node":            {false, "update n1 closed", func(*corev1.Pod) {}},
		"during the drain":            {true, "evict", func(*corev1.Pod) {}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFleet(t, "n1")
			if tc.occupied {
				w.pod("web-1", "n1", "1")
			}
			w.hook = on(tc.at, 1, func() error {
				w.lagging = true
				w.pod("db-late", "n1", "100m", tc.edit)
				w.lagging = false
				return nil
			})
			w.run(time.Minute)
			w.want("remove")
			w.wantOpen("n1")
			w.wantRecords(1, "remove failed n1")
			if w.pods["db-late"].DeletionTimestamp != nil {
				t.Error("the late pod was evicted")
			}
		})
	}
}

func TestDrainsQueueOnAPDB(t *testing.T) {
	w := newFleet(t, "n1", "n2", "n3")
	for _, n := range []string{"1", "2", "3"} {
		w.pod("web-"+n, "n"+n, "1")
	}
	w.budget(3)
	w.after = on("evict", -1, func() error {
		w.in(time.Second, func() { w.budget(0) })
		w.in(90*time.Second, func() { w.budget(1) })
		return nil
	})
	w.run(time.Second)
	w.budget(1)
	w.run(94*time.Second - time.Millisecond)
	w.want("evict", "evict web-1")
	w.run(100 * time.Millisecond)
	w.want("evict", "evict web-1", "evict web-2")
	w.run(2 * time.Minute) // n3 has then waited for longer than EvictionTime
	w.want("remove", "remove n1", "remove n2", "remove n3")
}

func TestEvictionsThatExhaustAPDBGoOneAtATime(t *testing.T) {
	for allowed, together := range map[int32]int{1: 1, 2: 3} {
		w := newFleet(t, "n1", "n2", "n3")
		for _, app := range []string{"1", "2", "3"} {
			own := map[string]string{"app": app}
			w.pod("web-"+app, "n"+app, "1", func(p *corev1.Pod) { p.Labels = own })
			w.put(&policyv1.PodDisruptionBudget{
				ObjectMeta: meta("app-" + app),
				Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: own}},
				Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed, CurrentHealthy: allowed},
			})
		}
		began := map[time.Time]int{}
		w.slow, w.hook = taking("evict", 200*time.Millisecond), on("evict", -1, func() error { began[w.now]++; return nil })
		w.run(time.Minute)
		if most := slices.Max(slices.Collect(maps.Values(began))); most != together {
			t.Errorf("with %d allowed by each budget, %d evictions went together, want %d", allowed, most, together)
		}
		w.want("evict", "evict web-1", "evict web-2", "evict web-3")
	}
}

func TestFailedRemovalsGiveTheNodeBack(t *testing.T) {
	broken := errors.New("broken")
	for name, tc := range map[string]struct {
		stage  func(*world)
		reason cluster.Reason
	}{
		"the taint's reply is lost": {func(w *world) { w.after = failing("update", 1, broken) }, ReasonNodeUpdateFailed},
		"pods cannot be read":       {func(w *world) { w.hook = failing("pods", -1, broken) }, ReasonNodeUpdateFailed},
		"evictions are refused": {
			func(w *world) { w.hook = failing("evict", -1, apierrors.NewTooManyRequests("no", 0)) }, ReasonEvictionTimedOut,
		},
		"the budget never recovers": {
			func(w *world) {
				w.pod("web-2", "n1", "100m")
				w.budget(2)
				w.after = on("evict", 1, func() error { w.budget(0); return nil })
			}, ReasonEvictionTimedOut,
		},
		"a pod never ends": {func(w *world) { w.podsLinger = true }, ReasonPodNotEnding},
		"someone lifts the taint": {
			func(w *world) {
				w.in(6*time.Second, func() { w.editNode("n1", func(n *corev1.Node) { n.Spec.Taints = nil }) })
			}, ReasonNodeChanged,
		},
		"the provider refuses": {
			func(w *world) { w.hook = failing("remove", -1, &cluster.Failure{Kind: cluster.Denied}) }, ReasonDeletionFailed,
		},
		"the provider never answers": {func(w *world) { w.hook = failing("remove", -1, broken) }, ReasonDeletionFailed},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFleet(t, "n1")
			w.pod("web-1", "n1", "1")
			tc.stage(w)
			w.run(5 * time.Minute)
			w.wantOpen("n1")
			w.wantRecords(1, "remove failed n1 "+string(tc.reason))
			w.wantRecords(1, "cancel-scale-down done n1")
		})
	}
}

func TestAPDBThatStopsADrainHoldsUpNoOtherNode(t *testing.T) {
	w := newFleet(t, "n1", "n2")
	w.pod("web-1", "n1", "1")
	w.pod("db-1", "n2", "3")
	w.budget(1)
	w.hook = on("pods n1", 1, func() error { w.budget(0); return nil })
	w.run(time.Minute)
	w.wantRecords(1, "remove failed n1 BlockedByBudget")
	w.pod("db-1", "n2", "1")
	w.run(time.Minute)
	w.want("remove", "remove n2")
}

func TestARefusedReplacementStopsTheDrains(t *testing.T) {
	w := newFleet(t, "n1", "n2")
	w.opts.MaxDrains = 1
	w.pod("web-1", "n1", "1")
	w.pod("web-2", "n2", "1")
	w.after = on("evict", 1, func() error { w.pod("web-next", "", "1"); return nil })
	w.run(time.Minute)
	w.want("evict remove", "evict web-1", "remove n1")
	w.wantOpen("n2")
	w.wantRecords(1, "cancel-scale-down done n2 ReplacementRefused")
}

func TestPriorityBandsGoLowestFirst(t *testing.T) {
	w := newFleet(t, "n1")
	w.opts.Grace = grace.Bands{{Priority: 0, Cap: 10 * time.Second}, {Priority: 100, Cap: 20 * time.Second}}
	w.pod("db-1", "n1", "1", func(p *corev1.Pod) { p.Spec.Priority = new(int32(500)) })
	w.pod("web-1", "n1", "100m", func(p *corev1.Pod) { p.Spec.Priority = new(int32(-1)) })
	w.run(7 * time.Second)
	w.want("evict", "evict web-1")
	w.run(2 * time.Second)
	w.want("evict", "evict web-1", "evict db-1")
	for i, want := range []int64{10, 20} {
		if got := *w.evictions[i].DeleteOptions.GracePeriodSeconds; got != want {
			t.Errorf("%s got %d s of grace, want %d", w.evictions[i].Name, got, want)
		}
	}
}

func withVolume(t *testing.T) *world {
	w := newFleet(t, "n1")
	w.pod("db-1", "n1", "1")
	w.pod("csi-1", "n1", "10m")
	w.put(&storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: "attachment"},
		Spec: storagev1.VolumeAttachmentSpec{
			NodeName: "n1", Attacher: "disk", Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("pv-data")},
		},
		Status: storagev1.VolumeAttachmentStatus{Attached: true},
	})
	w.run(time.Minute)
	w.want("evict remove", "evict db-1")
	return w
}

func TestTheDriverAndTheMachineOutlastTheVolume(t *testing.T) {
	w := withVolume(t)
	w.observe(cluster.Gone{Kind: cluster.VolumeAttachments, Key: "attachment"})
	w.run(time.Second)
	w.want("evict remove", "evict db-1", "evict csi-1", "remove n1")
	w.wantRecords(0, "warned")
}

func TestAVolumeThatNeverDetachesIsNamed(t *testing.T) {
	w := withVolume(t)
	w.run(70 * time.Second)
	w.want("remove", "remove n1")
	w.wantRecords(1, "remove warned n1 VolumeStillAttached: n1 still has volume pv-data")
}

func TestADelayAnnotationHoldsTheDeletion(t *testing.T) {
	const key = "delay-deletion.cluster-autoscaler.kubernetes.io/logs"
	w := newFleet(t, "n1", "n2")
	for _, name := range []string{"n1", "n2"} {
		w.editNode(name, func(n *corev1.Node) { n.Annotations = map[string]string{key: ""} })
	}
	w.run(time.Minute)
	w.want("remove")
	w.editNode("n2", func(n *corev1.Node) { delete(n.Annotations, key) })
	w.run(time.Second)
	w.want("remove", "remove n2")
	w.run(70 * time.Second)
	w.want("remove", "remove n2", "remove n1")
}

func TestAPauseStopsARemovalAtAnyCall(t *testing.T) {
	for _, at := range []string{"update n1 closed", "update n1 draining", "evict web-1", "update n1 deleting", "evict csi-1"} {
		t.Run(at, func(t *testing.T) {
			w := newFleet(t, "n1")
			w.pod("web-1", "n1", "1")
			w.pod("web-2", "n1", "100m")
			w.pod("csi-1", "n1", "10m")
			var before []string
			w.after = on(at, 1, func() error {
				w.pause()
				before = w.called("evict remove")
				return nil
			})
			w.run(time.Minute)
			w.want("evict remove", before...)
			w.wantOpen("n1")
			if took := w.at["update n1 open"] - w.at[w.calls[slices.IndexFunc(w.calls, startsWith(at))]]; took > 10*time.Millisecond {
				t.Errorf("the node was given back after %s", took)
			}
		})
	}
}

func TestABrokenWatchStopsRemovalsUntilItIsBack(t *testing.T) {
	for _, kind := range []cluster.Kind{cluster.Nodes, cluster.Pods, cluster.Namespaces} {
		t.Run(string(kind), func(t *testing.T) {
			w := newFleet(t, "n1")
			w.run(time.Second)
			w.observe(cluster.Unreadable{Kind: kind, Access: cluster.Loading})
			w.run(time.Minute)
			w.want(writes, "update n1 closed+taint+cordon", "update n1 open")
			w.observe(cluster.Listed{Kind: kind})
			w.run(time.Minute)
			w.want("remove", "remove n1")
		})
	}
}

func TestATaintedNodeIsUntaintedForAPendingPod(t *testing.T) {
	w := newFleet(t, "n1")
	w.pod("db-1", "base", "64")
	w.run(time.Second)
	w.pod("web-1", "", "3")
	w.run(time.Minute)
	w.want(writes, "update n1 closed+taint+cordon", "update n1 open")
}

func TestUntaintingIsRetriedAndLiftsOnlyOurOwn(t *testing.T) {
	w := newFleet(t, "n1")
	w.hook = on("update", 1, func() error { // a conflict, too
		w.editNode("n1", func(n *corev1.Node) { n.Spec.Unschedulable = true })
		return nil
	})
	w.run(time.Second)
	w.hook = failing("update", 4, errors.New("broken"))
	w.pause()
	w.run(time.Minute)
	if got := nodeState(w.nodes["n1"]); got != "cordon" {
		t.Errorf("n1 is left %s", got)
	}
	w.wantRecords(1, "cancel-scale-down failed")
	w.wantRecords(1, "cancel-scale-down done")
}

func TestNothingIsRemovedWhileTheProviderFails(t *testing.T) {
	for name, outage := range map[string]time.Duration{"briefly": 20 * time.Second, "for long": 2 * faultTime} {
		t.Run(name, func(t *testing.T) {
			w := newFleet(t, "n1")
			w.pod("web-1", "n1", "1")
			w.run(time.Second)
			w.hook = failing("fleet", -1, errors.New("broken"))
			w.fleetChanged()
			w.run(outage)
			w.want("evict remove")
			if outage > faultTime {
				w.wantOpen("n1")
			}
			w.hook = nil
			w.run(time.Minute)
			w.want("remove", "remove n1")
		})
	}
}

func TestAMarkStaysUntilTheMachineControllerHasChosen(t *testing.T) {
	w := newFleet(t, "n1", "n2")
	w.marksOnly = true
	w.pod("db-1", "n2", "3")
	w.run(time.Minute)
	w.pause()
	w.run(5 * time.Minute)
	w.want(writes, "update n1 closed+taint+cordon", "update n1 deleting+taint+cordon", "remove n1")
	w.wantRecords(1, "remove warned n1 MachineStayed")

	w.deleteMachine("n2")
	w.run(time.Second)
	w.want("remove release", "remove n1", "release n1")
	w.wantOpen("n1")
	w.wantRecords(1, "remove failed n1 MachineStayed: cheap kept machine n1, which it was asked to delete, and lost n2")
}

func TestAMachineThatWasRemovedLaterIsNotCalledLost(t *testing.T) {
	w := newFleet(t, "n1", "n2", "n3")
	w.marksOnly = true
	w.pod("db-2", "n2", "3")
	w.pod("db-3", "n3", "3")
	w.run(time.Minute)
	w.endPod("db-2")
	w.run(time.Minute)
	w.want("remove", "remove n1", "remove n2")

	w.pause()
	w.deleteMachine("n2")
	w.deleteMachine("n3")
	w.run(time.Second)
	w.wantRecords(1, "remove failed n1 MachineStayed: cheap kept machine n1, which it was asked to delete, and lost n3")
}

func TestAnUnclearDeletionIsMadeOnce(t *testing.T) {
	w := newFleet(t, "n1", "n2")
	w.groups[0].Min = 1
	w.after = failing("remove", 1, errors.New("timeout"))
	w.run(5 * time.Minute)
	if removes := w.called("remove"); len(removes) != 1 {
		t.Errorf("removes: %q", removes)
	}
	w.wantRecords(1, "remove unclear")
	w.wantRecords(1, "remove done")
}

func TestSoftTaintsFollowTheUnneededNodes(t *testing.T) {
	w := newFleet(t, "n1", "n2", "n3")
	w.opts.SoftTaints, w.opts.Plan.ScaleDown.UnneededTime = 2, time.Hour
	w.run(9 * time.Second)
	if got := w.called("update"); len(got) != 2 {
		t.Fatalf("one scan made %q", got)
	}
	w.run(2 * time.Second)
	for _, name := range []string{"n1", "n2", "n3"} {
		if taints := w.nodes[name].Spec.Taints; len(taints) != 1 || taints[0].Value != strconv.FormatInt(epoch.Unix(), 10) {
			t.Fatalf("%s has %v", name, taints)
		}
	}
	w.pod("web-1", "n1", "3")
	w.run(10 * time.Second)
	w.wantOpen("n1")

	w.opts.SoftTaints = 0
	w.restart()
	w.run(time.Second)
	w.wantOpen("n2")
	w.wantOpen("n3")
}

// BenchmarkMassRemoval reports the longest Step while a tenth of a large cluster is closed at once.
func BenchmarkMassRemoval(b *testing.B) {
	var longest time.Duration
	for b.Loop() {
		names := make([]string, 2000)
		for i := range names {
			names[i] = "n" + strconv.Itoa(i)
		}
		w := newFleet(b, names...)
		w.groups[0].Max = len(names)
		for i, name := range names {
			cpu := "2500m"
			if i%10 == 0 {
				cpu = "500m"
			}
			w.pod("web-"+name, name, cpu)
		}
		w.run(4 * time.Second)
		if closed := len(w.called("update")); closed != 200 {
			b.Fatalf("%d nodes were closed", closed)
		}
		longest = max(longest, w.longestStep)
	}
	b.ReportMetric(longest.Seconds()*1000, "ms/step")
}
