package planner_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

func (w *world) restart(savedState []byte) {
	w.memory = state.Memory{}
	if err := w.memory.Restore(savedState); err != nil {
		w.t.Fatal(err)
	}
}

func TestARestartEndsNoPauseOfScaleDownEarly(t *testing.T) {
	for flag, act := range map[string]func(*world){
		"add":     func(w *world) { w.memory.ScaledUp(plan.ScaleUp{Group: "std"}, w.now) },
		"delete":  func(w *world) { w.memory.Removed("std", w.now) },
		"failure": func(w *world) { w.memory.RemovalFailed("std", w.now) },
	} {
		for _, local := range []string{"false", "true"} {
			w := newWorld(t, "--scale-down-unneeded-time=0s", "--scale-down-delay-after-"+flag+"=10m", "--scale-down-delay-type-local="+local)
			w.group("std", "4", "16Gi", 1)
			act(w)
			w.restart(w.memory.Save())
			wantFinding(t, verdictOn(t, w.decide(9*time.Minute), "std-1").Finding, plan.ReasonCoolingDown)
			wantFinding(t, verdictOn(t, w.decide(time.Minute), "std-1").Finding, plan.ReasonEmpty)
		}
	}
}

func TestAScaleUpThatWasNeverStoredStillPausesScaleDown(t *testing.T) {
	w := newWorld(t, "--scale-down-unneeded-time=0s")
	g := w.group("std", "4", "16Gi", 1)
	w.decide(0)
	g.Target = 2
	g.Instances = append(g.Instances, cluster.Instance{ID: "new", State: cluster.Creating, Created: w.now.Add(time.Second)})
	w.restart(w.memory.Save())
	wantFinding(t, verdictOn(t, w.decide(time.Minute), "std-1").Finding, plan.ReasonCoolingDown)

	w.restart(nil) // a first start takes no machine for a scale-up of ours
	wantFinding(t, verdictOn(t, w.decide(time.Second), "std-1").Finding, plan.ReasonEmpty)
}

func TestTimersStoredUnderAFastClockLastNoLongerThanTheirFlags(t *testing.T) {
	w := newWorld(t, "--scale-down-unneeded-time=0s")
	w.group("std", "4", "16Gi", 1)
	ahead := w.now.AddDate(1, 0, 0)
	w.memory.ScaleUpFailed("std", cluster.Failure{Kind: cluster.StockOut}, w.input().Options, ahead)
	w.memory.ScaledUp(plan.ScaleUp{Group: "std"}, ahead)
	w.restart(w.memory.Save())
	wantFinding(t, w.decide(0).Groups[0].Finding, plan.ReasonBackoff)
	p := w.decide(10 * time.Minute)
	wantFinding(t, p.Groups[0].Finding, plan.ReasonHealthy)
	wantFinding(t, verdictOn(t, p, "std-1").Finding, plan.ReasonEmpty)
}

func TestSavedStateOfVersion1HoldsThePausesAndTheChosenFleet(t *testing.T) {
	const stored = `{"version":1,"since":"2026-03-01T00:00:00Z","actions":{"":{"add":"2026-03-02T11:59:00Z"},` +
		`"std":{"add":"2026-03-02T11:59:00Z","remove":"2026-03-02T11:00:00Z","failure":"2026-03-02T10:00:00Z"}},` +
		`"aim":{"sizes":{"std":2},"situation":"18446744073709551615","since":"2026-03-02T11:00:00Z","final":true}}`
	w := newWorld(t)
	w.restart([]byte(stored))
	if unsealed(w.memory.Save()) != stored {
		t.Errorf("written back as\n%s", w.memory.Save())
	}
}

// unsealed is hints without their checksum.
func unsealed(savedState []byte) string {
	open, _, _ := strings.Cut(string(savedState), `,"sum":`)
	return open + "}"
}

func TestAJammedPDBHoldsANodeAndLetsItsTimerRun(t *testing.T) {
	w := newWorld(t, "--scale-down-unneeded-time=30s")
	w.group("std", "4", "16Gi", 2)
	w.app("db", "3", "1Gi", on("std-1"))
	w.app("web", "500m", "1Gi", on("std-2"))
	budget := ct.PDB("shop/web", 0)
	budget.Status.DisruptedPods = map[string]metav1.Time{"web-1": metav1.NewTime(w.now.Add(-time.Minute))}
	w.objects = append(w.objects, budget)
	w.decide(0)
	wantFinding(t, verdictOn(t, w.decide(30*time.Second), "std-2").Finding, plan.ReasonPDBJammed, "shop/web", "12:01")

	budget.Status.DisruptedPods, budget.Status.DisruptionsAllowed = nil, 1
	wantFinding(t, verdictOn(t, w.decide(time.Second), "std-2").Finding, plan.ReasonUnderutilized)
}

func TestAJamDoesNotChangeWhichNodesGo(t *testing.T) {
	for _, args := range [][]string{nil, {"--consolidate"}} {
		w := newWorld(t, append(args, "--scale-down-unneeded-time=30s")...)
		w.group("std", "4", "16Gi", 2)
		w.app("db", "500m", "1Gi", on("std-1", "std-1", "std-1"))
		w.app("web", "500m", "1Gi", on("std-2"))
		budget := ct.PDB("shop/web", 0)
		budget.Status.DisruptedPods = map[string]metav1.Time{"web-1": metav1.NewTime(w.now.Add(-time.Minute))}
		w.objects = append(w.objects, budget)
		w.decide(0)
		if got := removed(w.decide(30 * time.Second)); len(got) > 0 {
			t.Errorf("with %v, %v goes in the place of the node whose budget is jammed", args, got)
		}

		budget.Status.DisruptedPods, budget.Status.DisruptionsAllowed = nil, 1
		wantFinding(t, verdictOn(t, w.decide(time.Second), "std-2").Finding, plan.ReasonUnderutilized)
	}
}
