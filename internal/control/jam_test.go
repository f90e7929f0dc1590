package control

import (
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// charge has the budget of the "web" pods charged for an eviction that did not happen.
func (w *world) charge(at time.Time, allowed int32) {
	w.budgetStatus(policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed, DisruptedPods: map[string]metav1.Time{"web-1": metav1.NewTime(at)}})
}

func (w *world) jam() { w.charge(w.now, 0) }

func TestAJammedPDBKeepsNoNodeTainted(t *testing.T) {
	w := newFleet(t, "n1", "n2")
	w.pod("web-1", "n1", "1")
	w.pod("web-2", "n2", "1")
	w.budget(1)
	w.run(time.Second)
	w.jam()
	w.run(30 * time.Second)
	w.wantRecords(2, "BudgetJammed")
	w.wantOpen("n1")
	w.wantOpen("n2")
	w.want("evict")

	w.budget(2)
	w.run(20 * time.Second)
	w.want("evict", "evict web-1", "evict web-2")
}

func TestAJamOnlyPutsARemovalOff(t *testing.T) {
	for name, c := range map[string]struct {
		softTaints int
		down       time.Duration // from the charge to the next process
	}{
		"without soft taints": {},
		"a quick restart":     {10, time.Second},
		"a slow restart":      {10, 20 * time.Second},
		"one as the jam ends": {10, 119 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			w := newClosedFleet(t, c.softTaints, "n1")
			w.shrinkTakes = 2 * time.Second
			w.jam()
			if c.down > 0 {
				w.now = w.now.Add(c.down)
				w.restart()
			}
			w.run(2*time.Minute - c.down)
			w.wantRecords(1, "cancel-scale-down done n1 BudgetJammed")
			w.budget(1)
			w.run(time.Minute)
			w.want("evict", "evict web-1")
		})
	}
}

func TestAJamKeepsNoTimerOfAScaleDownThatWasCancelledForAnotherReason(t *testing.T) {
	w := newClosedFleet(t, 10, "n1")
	w.jam()
	w.run(9999 * time.Millisecond)
	w.pause()
	w.run(time.Minute)
	w.wantRecords(1, "cancel-scale-down done n1 Paused")
	w.unpause()
	w.budget(1)
	w.run(8 * time.Minute)
	w.want("evict")
}

func TestAChargeThatIsNeverFreedHoldsUpNoOtherNode(t *testing.T) {
	w := newFleet(t, "n1", "n2")
	w.groups[0].Min = 1
	w.pod("web-1", "n1", "1")
	w.pod("db-1", "n2", "1500m")
	w.jam()
	w.run(2 * time.Minute)
	w.want("remove")
	w.run(time.Minute)
	w.want("remove", "remove n2")
}

func TestAPDBWithRoomBesideAChargeIsNotJammed(t *testing.T) {
	w := newFleet(t, "n1")
	for _, name := range []string{"web-2", "web-3", "web-4"} {
		w.pod(name, "n1", "100m")
	}
	at := w.now.Add(-15 * time.Second)
	w.charge(at, 1)
	w.after = on("evict", 3, func() error {
		w.charge(at, 0)
		w.in(20*time.Second, func() { w.charge(at, 1) })
		return nil
	})
	w.run(90 * time.Second)
	w.wantRecords(0, "cancel-scale-down")
	w.want("remove", "remove n1")
}
