package planner_test

import (
	"math"
	"slices"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

// roomFor is a named demand for so many pods of one size.
func roomFor(name string, pods int, cpu string) plan.Demand {
	class := cluster.NewPod(ct.Pod("shop/"+name, "", cpu, "1Gi"), 0).Class
	return plan.Demand{
		Cause: "Asked", Subject: cluster.Subject{Kind: plan.SubjectRequest, Name: name},
		Pods: plan.Placeholders(class, pods, ct.Now),
	}
}

func allOrNothing(d plan.Demand) plan.Demand {
	d.Min = len(d.Pods)
	return d
}

func asSpare(d plan.Demand) plan.Demand {
	d.Spare = true
	return d
}

func plannerWith(demands []plan.Demand) planner.Planner {
	p := planner.Default()
	p.Demands = append(p.Demands, func(*state.Input) []plan.Demand { return demands })
	return p
}

// planWith is plan with further demands.
func (w *world) planWith(demands ...plan.Demand) *plan.Plan {
	in := w.input()
	in.Eventually = true
	return plannerWith(demands).Make(in)
}

func wantDemand(t *testing.T, p *plan.Plan, name string, want plan.DemandState, ready, arriving int) plan.DemandVerdict {
	t.Helper()
	i := slices.IndexFunc(p.Demands, func(v plan.DemandVerdict) bool { return v.Of.Name == name })
	if i < 0 {
		t.Fatalf("no verdict on %s among %+v", name, p.Demands)
	}
	v := p.Demands[i]
	if v.State != want || v.Ready != ready || v.Arriving != arriving {
		t.Errorf("got %+v, want %s with %d ready and %d arriving", v, want, ready, arriving)
	}
	return v
}

func TestADemandGetsItsMinimumOrNothing(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 1).Max = 3
	p := w.planWith(allOrNothing(roomFor("job", 4, "3")))
	wantScaleUps(t, p, nil)
	v := wantDemand(t, p, "job", plan.DemandShort, 0, 0)
	wantFinding(t, v.Finding, plan.ReasonRoomShort, "4 pods at once", "for 3", "short by 3 cpu, 1Gi memory", "maximum of std")
	wantFinding(t, verdictOn(t, p, "std-1").Finding, plan.ReasonEmpty)

	elastic := roomFor("job", 4, "3")
	elastic.Min = 3
	p = w.planWith(elastic)
	wantScaleUps(t, p, nodesAdded{"std": 2})
	wantFinding(t, p.ScaleUps[0].Finding, "Asked", "2 nodes", "provisioningrequest/job")
	wantDemand(t, p, "job", plan.DemandArriving, 1, 2)
	wantFinding(t, verdictOn(t, p, "std-1").Finding, plan.ReasonReserved, "provisioningrequest/job")

	w.carryOut(p)
	p = w.planWith(elastic)
	wantScaleUps(t, p, nil)
	wantDemand(t, p, "job", plan.DemandArriving, 1, 2)
}

func TestADemandThatIsShortLeavesItsRoomToTheNext(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 1).Max = 4
	p := w.planWith(allOrNothing(roomFor("huge", 5, "3")), allOrNothing(roomFor("a", 2, "3")),
		allOrNothing(roomFor("b", 4, "1")), allOrNothing(roomFor("late", 2, "3")))
	wantScaleUps(t, p, nodesAdded{"std": 2})
	wantDemand(t, p, "huge", plan.DemandShort, 0, 0)
	wantDemand(t, p, "a", plan.DemandArriving, 1, 1)
	wantDemand(t, p, "b", plan.DemandArriving, 1, 3)
	wantDemand(t, p, "late", plan.DemandShort, 0, 0)
}

func TestADemandIsMetFromSeveralGroups(t *testing.T) {
	w := newWorld(t)
	w.group("a", "4", "16Gi", 0).Max = 2
	w.group("b", "4", "16Gi", 0).Max = 2
	wantScaleUps(t, w.planWith(allOrNothing(roomFor("job", 4, "3"))), nodesAdded{"a": 2, "b": 2})
}

func TestTheLimitOnOneScaleUpOnlySpreadsADemandOut(t *testing.T) {
	w := newWorld(t, "--max-nodes-per-scaleup=2")
	w.group("std", "4", "16Gi", 0)
	for _, want := range []nodesAdded{{"std": 2}, {"std": 1}, nil} {
		p := w.planWith(allOrNothing(roomFor("job", 3, "3")))
		wantScaleUps(t, p, want)
		w.carryOut(p)
	}
}

func TestRealPodsComeBeforeSpareRoom(t *testing.T) {
	w := newWorld(t, "--max-nodes-total=3")
	w.group("std", "4", "16Gi", 1)
	w.app("web", "3", "1Gi", pending(2))
	p := w.planWith(asSpare(roomFor("spare", 4, "1")), allOrNothing(roomFor("job", 1, "3")))
	wantScaleUps(t, p, nodesAdded{"std": 2})
	wantFinding(t, p.ScaleUps[0].Finding, plan.ReasonPendingPods, "1 pending pod and for provisioningrequest/job")
	wantDemand(t, p, "job", plan.DemandArriving, 0, 1)
	wantFinding(t, wantDemand(t, p, "spare", plan.DemandShort, 1, 2).Finding, plan.ReasonRoomShort, "--max-nodes-total")
	for _, v := range p.Pods {
		if v.Outcome == plan.Stuck {
			t.Errorf("%s is stuck: %s", v.Pod.Key, v.Message)
		}
	}
}

func TestACheckCountsOnlyReadyNodes(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 1).Target = 2
	for pods, want := range map[int]plan.DemandState{1: plan.DemandMet, 2: plan.DemandShort} {
		check := allOrNothing(roomFor("check", pods, "3"))
		check.ReadyOnly = true
		p := w.planWith(check)
		wantScaleUps(t, p, nil)
		wantDemand(t, p, "check", want, 2-pods, 0)
	}
}

func TestCoveredPodsGetNoRoomOfTheirOwn(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 0)
	w.app("web", "3", "1Gi", pending(2))
	p := planner.Default()
	p.Demands = append(p.Demands, func(in *state.Input) []plan.Demand {
		booking := allOrNothing(roomFor("booking", 2, "3"))
		booking.Covers = in.Snapshot.Pending
		return []plan.Demand{booking}
	})
	made := p.Make(w.input())
	wantScaleUps(t, made, nodesAdded{"std": 2})
	if len(made.Pods) != 2 {
		t.Fatalf("the verdicts on pods are %+v", made.Pods)
	}
	wantFinding(t, made.Pods[0].Finding, plan.ReasonRoomArriving, "provisioningrequest/booking")
}

func TestSavingsLeaveSpareRoom(t *testing.T) {
	for _, flag := range []string{"--consolidate=false", "--consolidate"} {
		for spare, goes := range map[int]int{0: 3, 4: 2, 5: 1, 8: 1, 12: 0} {
			w := newWorld(t, flag)
			w.group("std", "4", "16Gi", 4).Price.Hourly = 1
			w.app("web", "1", "1Gi", on("std-1", "std-2", "std-3", "std-4"))
			p := w.planWith(asSpare(roomFor("spare", spare, "1")))
			wantScaleUps(t, p, nil)
			if got := removed(p); len(got) != goes {
				t.Errorf("%s with room for %d removes %v, want %d nodes", flag, spare, got, goes)
			}
			if v := wantDemand(t, p, "spare", plan.DemandMet, spare, 0); math.Abs(v.Price.Hourly-float64(spare)/4) > 1e-9 {
				t.Errorf("room for %d costs %v", spare, v.Price)
			}
		}
	}
}

func TestSpareRoomKeepsTheNodeWhosePodsWouldTakeIt(t *testing.T) {
	w := newWorld(t)
	w.group("large", "8", "32Gi", 1).Min = 1
	w.group("small", "4", "16Gi", 2)
	w.app("web", "1500m", "1Gi", on("small-1"))
	p := w.planWith(asSpare(roomFor("spare", 1, "7")))
	wantFinding(t, verdictOn(t, p, "small-1").Finding, plan.ReasonSpareRoom, "provisioningrequest/spare")
	wantFinding(t, verdictOn(t, p, "small-2").Finding, plan.ReasonEmpty)
}

func TestConsolidationCountsSpareRoomInTheNewFleet(t *testing.T) {
	for spare, want := range map[int]int{0: 1, 4: 2} {
		w := newWorld(t, "--consolidate")
		w.group("large", "16", "64Gi", 1).Price.Hourly = 4
		w.group("small", "4", "16Gi", 0).Price.Hourly = 1
		w.app("web", "3", "1Gi", on("large-1"))
		wantScaleUps(t, w.planWith(asSpare(roomFor("spare", spare, "1"))), nodesAdded{"small": want})
	}
}
