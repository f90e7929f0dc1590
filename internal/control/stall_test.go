package control

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func unready(p *corev1.Pod) { p.Status.Conditions[0].Status = corev1.ConditionFalse }

// newSpentPDB drains n1, whose first eviction takes the last disruption of the PDB that its other pod needs.
func newSpentPDB(t *testing.T, replace func(*world)) *world {
	w := newFleet(t, "n1")
	w.pod("web-1", "n1", "1")
	w.pod("web-2", "n1", "100m")
	w.budget(1)
	w.after = on("evict", 1, func() error {
		w.budget(0)
		replace(w)
		return nil
	})
	return w
}

func TestADrainWaitsForAPDBThatIsRecovering(t *testing.T) {
	// The PDB's status follows the pod's a little later, and that may be at any point between two looks.
	for startup := 100 * time.Second; startup < 59*time.Minute; startup += 157 * time.Second {
		t.Run(startup.String(), func(t *testing.T) {
			w := newSpentPDB(t, func(w *world) {
				w.pod("web-3", "base", "1", unready)
				w.in(startup, func() { w.pod("web-3", "base", "1") })
				w.in(startup+8*time.Second, func() { w.budget(1) })
			})
			w.run(startup + time.Minute)
			w.want("evict remove", "evict web-1", "evict web-2", "remove n1")
			w.wantRecords(0, "failed")
		})
	}
}

func TestADrainEndsWhenItsPDBWillNotRecover(t *testing.T) {
	withStatus := func(status corev1.ContainerStatus) func(*world) {
		return func(w *world) {
			w.pod("web-3", "base", "1", unready, func(p *corev1.Pod) {
				p.Status.ContainerStatuses = []corev1.ContainerStatus{status}
			})
		}
	}
	noImage := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}
	for name, tc := range map[string]struct {
		replace func(*world)
		after   time.Duration
	}{
		"no replacement":       {func(*world) {}, 2 * time.Minute},
		"another app starts":   {func(w *world) { w.pod("db-1", "base", "1", unready) }, 2 * time.Minute},
		"it keeps crashing":    {withStatus(corev1.ContainerStatus{RestartCount: 3}), 2 * time.Minute},
		"its image is missing": {withStatus(corev1.ContainerStatus{State: noImage}), 2 * time.Minute},
		"it is never ready":    {withStatus(corev1.ContainerStatus{RestartCount: 1}), time.Hour},
		"new pods keep coming, and none is ready": {func(w *world) {
			for i := range 70 {
				w.in(time.Duration(i)*time.Minute, func() { w.pod(fmt.Sprint("web-new", i), "base", "10m", unready) })
			}
		}, 61 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			w := newSpentPDB(t, tc.replace)
			w.run(tc.after)
			w.wantRecords(0, "failed")
			w.run(40 * time.Second)
			w.wantRecords(1, "remove failed n1 EvictionTimedOut")
			w.wantOpen("n1")
		})
	}
}

// Between re-reads the places of a drain's pods are vouched for, which must not outlast the room.
func TestASlowDrainEndsBeforeItEvictsAPodWhoseRoomHasGone(t *testing.T) {
	w := newSpentPDB(t, func(w *world) {
		w.in(20*time.Second, func() { w.pod("db-1", "base", "64") })
		w.in(30*time.Second, func() { w.budget(1) })
	})
	w.run(time.Minute)
	w.want("evict remove", "evict web-1")
	w.wantOpen("n1")
}

func TestAPodThatChangesBetweenReReadsIsJudgedAgain(t *testing.T) {
	at := func(version string) func(*corev1.Pod) { return func(p *corev1.Pod) { p.ResourceVersion = version } }
	w := newSpentPDB(t, func(w *world) {
		w.in(20*time.Second, func() {
			w.budget(1)
			w.lagging = true
			w.pod("web-2", "n1", "100m", at("2"), protected)
		})
	})
	w.pod("web-2", "n1", "100m", at("1"))
	w.run(time.Minute)
	w.want("evict remove", "evict web-1")
	w.wantRecords(1, "remove failed n1 NotSafeToEvict")
}
