package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

var statusMap = corev1.ObjectReference{Kind: "ConfigMap", Namespace: "kube-system", Name: "status"}

func lines(events []Event) (s string) {
	for _, e := range events {
		s += fmt.Sprintf("%s %s %s/%s: %s\n", e.Type, e.Reason, e.Object.Kind, e.Object.Name, e.Message)
	}
	return s
}

// everyAction has a Record of each kind that the controller makes.
func everyAction() []Record {
	var pods []*cluster.Pod
	for i := range 12 {
		pods = append(pods, newPod(&cluster.Class{Namespace: "shop"}, fmt.Sprint("web-", i)))
	}
	soldOut := &cluster.Failure{Kind: cluster.StockOut, Code: "resource_unavailable", Message: "sold out", Fix: "add a group elsewhere"}
	wanted, empty := because(plan.ReasonPendingPods, "for pending pods", ""), because(plan.ReasonEmpty, "it is empty", "")
	refused := because("EvictionTimedOut", "shop/web-0 was refused for 2m", "loosen its budget")
	records := []Record{
		{Action: ScaleUp, Outcome: DryRun, Finding: wanted, Group: "general", From: 5, To: 9, Pods: pods},
		{Action: ScaleUp, Outcome: Done, Finding: wanted, Group: "general", From: 5, To: 7, HourlyCost: 0.2, Pods: pods[:1]},
		{Action: ScaleUp, Outcome: Unclear, Finding: wanted, Group: "general", From: 7, To: 8, Pods: pods[1:2], Failure: &cluster.Failure{Kind: cluster.Unclear, Message: "no reply"}},
		{Action: ScaleUp, Outcome: Failed, Finding: wanted, Group: "spot", From: 1, To: 2, Failure: soldOut},
		{Action: RollBack, Outcome: Warned, Finding: because(plan.ReasonMachineFailed, "1 machine failed", ""), Group: "spot", Instances: []string{"m1"}, Failure: &cluster.Failure{Kind: cluster.Retry, Message: "conflict"}},
		{Action: RollBack, Outcome: Done, Finding: because(plan.ReasonMachineFailed, "1 machine failed", ""), Group: "spot", Instances: []string{"m1"}},
		{Action: RollBack, Outcome: Done, Finding: because(plan.ReasonProvisionTimeout, "no node within 15m", ""), Group: "spot", Instances: []string{"m2"}},
		{Action: Remove, Outcome: Started, Finding: empty, Group: "spot", Node: "a"},
		{Action: Remove, Outcome: Done, Finding: empty, Group: "spot", Node: "a"},
		{Action: Remove, Outcome: Started, Finding: unneeded, Group: "general", Node: "d", Pods: pods[:2]},
		{Action: Evict, Outcome: Done, Node: "d", Pods: pods[1:2]},
		{Action: Evict, Outcome: Failed, Finding: refused, Node: "d", Pods: pods[:1]},
		{Action: Remove, Outcome: Failed, Finding: refused, Group: "general", Node: "d"},
		{Action: CancelScaleDown, Outcome: Done, Finding: refused, Group: "general", Node: "d"},
		{Action: Remove, Outcome: Warned, Finding: because("VolumeStillAttached", "pv-1 is still attached", ""), Group: "general", Node: "b"},
		{Action: Remove, Outcome: Done, Finding: unneeded, Group: "general", Node: "b"},
	}
	for i := range records {
		records[i].Time = noon
	}
	return records
}

func TestActionsBecomeOneLogLineAndClusterAutoscalersEvents(t *testing.T) {
	var b strings.Builder
	log := funcr.New(func(_, args string) { fmt.Fprintf(&b, "\n%s\n", args) }, funcr.Options{})
	events := NewEvents(statusMap, false)
	b.WriteString(lines(events.View(smallView().View)))
	for _, r := range everyAction() {
		Log(log, r)
		b.WriteString(lines(events.Record(r)))
	}
	reporttest.Golden(t, "testdata/actions.txt", b.String())
}

func TestRepeatedActionsAreThrottledUnlessAskedFor(t *testing.T) {
	for duplicates, want := range map[bool]int{false: 0, true: 1} {
		events, r := NewEvents(corev1.ObjectReference{}, duplicates), everyAction()[1]
		events.Record(r)
		if got := events.Record(r); len(got) != want {
			t.Errorf("with duplicates = %t and no status ConfigMap, got:\n%s", duplicates, lines(got))
		}
	}
}

func TestANodeGetsAnEventOnlyWhenItsReasonChanges(t *testing.T) {
	events := NewEvents(statusMap, false)
	for _, step := range []struct {
		minute int
		now    cluster.Finding
		want   []string
	}{
		{0, busy, nil},
		{1, budget("db"), []string{"BlockedByBudget"}},
		{2, budget("other"), nil},
		{3, busy, []string{"NotUnderutilized"}},
		{4, budget("db"), nil}, // it flaps
		{7, budget("db"), []string{"BlockedByBudget"}},
		{60, budget("db"), nil},
	} {
		s := emptyView()
		s.Time = noon.Add(time.Duration(step.minute) * time.Minute)
		s.node("a", step.now)
		var got []string
		for _, e := range events.View(s.View) {
			got = append(got, e.Reason)
		}
		if !cmp.Equal(got, step.want) {
			t.Errorf("minute %d: got %v, want %v", step.minute, got, step.want)
		}
	}
}

func TestALargeClusterGetsOneBoundedBurstOfEvents(t *testing.T) {
	events, s := NewEvents(statusMap, false), largeView()
	first := events.View(s.View)
	if jobs := strings.Count(lines(first), "Pod/job-"); len(first) > 300 || jobs != 100 {
		t.Errorf("%d events, %d of them for the 100 small workloads", len(first), jobs)
	}
	s.Time = noon.Add(time.Hour)
	if again := events.View(s.View); len(again) > 0 {
		t.Errorf("%d more events with no change", len(again))
	}
	if got := events.Record(Record{Time: s.Time, Action: ScaleUp, Outcome: Done, To: 1, Pods: s.Snapshot.Pending}); len(got) > 510 {
		t.Errorf("%d events for one purchase", len(got))
	}
}

func TestLimitsAndAHaltHaveClusterAutoscalersEvents(t *testing.T) {
	s := emptyView()
	s.stuck("a", 2, atNodeCap)
	s.Plan.Halted = new(because(plan.ReasonClusterUnhealthy, "5 of 6 nodes are unready", ""))
	got := lines(NewEvents(statusMap, false).View(s.View))
	for want, times := range map[string]int{"scale-up: max total nodes in cluster reached": 2, "Warning MaxNodesTotalReached": 1, "Warning ClusterUnhealthy": 1} {
		if strings.Count(got, want) != times {
			t.Errorf("want %q %d times in:\n%s", want, times, got)
		}
	}
}

func TestARollBackIsAnErrorOnlyIfItFails(t *testing.T) {
	for outcome, want := range map[Outcome]bool{Done: false, DryRun: false, Failed: true, Unclear: true} {
		var line string
		Log(funcr.New(func(_, args string) { line = args }, funcr.Options{}),
			Record{Action: RollBack, Outcome: outcome, Failure: &cluster.Failure{Kind: cluster.StockOut, Message: "sold out"}})
		if strings.Contains(line, `"error"=`) != want || !strings.Contains(line, "sold out") {
			t.Errorf("got %s, want the failure's words, and error = %t", line, want)
		}
	}
}
