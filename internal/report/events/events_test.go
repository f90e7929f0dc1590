package events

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
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/logs"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

var statusMap = corev1.ObjectReference{Kind: "ConfigMap", Namespace: "kube-system", Name: "status"}

func lines(events []Event) (s string) {
	for _, e := range events {
		s += fmt.Sprintf("%s %s %s/%s: %s\n", e.Type, e.Reason, e.Object.Kind, e.Object.Name, e.Message)
	}
	return s
}

func TestActionsBecomeOneLogLineAndClusterAutoscalersEvents(t *testing.T) {
	var b strings.Builder
	log := funcr.New(func(_, args string) { fmt.Fprintf(&b, "\n%s\n", args) }, funcr.Options{})
	events := NewMapper(statusMap, false)
	b.WriteString(lines(events.View(reporttest.SmallView().View)))
	for _, r := range reporttest.EveryAction() {
		logs.Record(log, r)
		b.WriteString(lines(events.Record(r)))
	}
	reporttest.Golden(t, "testdata/actions.txt", b.String())
}

func TestRepeatedActionsAreThrottledUnlessAskedFor(t *testing.T) {
	for duplicates, want := range map[bool]int{false: 0, true: 1} {
		events := NewMapper(corev1.ObjectReference{}, duplicates)
		r := reporttest.EveryAction()[1]
		events.Record(r)
		if got := events.Record(r); len(got) != want {
			t.Errorf("with duplicates = %t and no status ConfigMap, got:\n%s", duplicates, lines(got))
		}
	}
}

func TestANodeGetsAnEventOnlyWhenItsReasonChanges(t *testing.T) {
	events := NewMapper(statusMap, false)
	for _, step := range []struct {
		minute int
		now    cluster.Finding
		want   []string
	}{
		{0, reporttest.Busy, nil},
		{1, reporttest.BlockedByPDB("db"), []string{"BlockedByBudget"}},
		{2, reporttest.BlockedByPDB("other"), nil},
		{3, reporttest.Busy, []string{"NotUnderutilized"}},
		{4, reporttest.BlockedByPDB("db"), nil}, // it flaps
		{7, reporttest.BlockedByPDB("db"), []string{"BlockedByBudget"}},
		{60, reporttest.BlockedByPDB("db"), nil},
	} {
		s := reporttest.EmptyView()
		s.Time = reporttest.Noon.Add(time.Duration(step.minute) * time.Minute)
		s.Node("a", step.now)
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
	events, s := NewMapper(statusMap, false), reporttest.LargeView()
	first := events.View(s.View)
	if jobs := strings.Count(lines(first), "Pod/job-"); len(first) > 300 || jobs != 100 {
		t.Errorf("%d events, %d of them for the 100 small workloads", len(first), jobs)
	}
	s.Time = reporttest.Noon.Add(time.Hour)
	if again := events.View(s.View); len(again) > 0 {
		t.Errorf("%d more events with no change", len(again))
	}
	if got := events.Record(report.Record{Time: s.Time, Action: report.ScaleUp, Outcome: report.Done, To: 1, Pods: s.Snapshot.Pending}); len(got) > 510 {
		t.Errorf("%d events for one scale-up", len(got))
	}
}

func TestLimitsAndAHaltHaveClusterAutoscalersEvents(t *testing.T) {
	s := reporttest.EmptyView()
	s.Stuck("a", 2, atNodeCap)
	s.Plan.Halted = new(reporttest.Because(plan.ReasonClusterUnhealthy, "5 of 6 nodes are unready", ""))
	got := lines(NewMapper(statusMap, false).View(s.View))
	for want, times := range map[string]int{"scale-up: max total nodes in cluster reached": 2, "Warning MaxNodesTotalReached": 1, "Warning ClusterUnhealthy": 1} {
		if strings.Count(got, want) != times {
			t.Errorf("want %q %d times in:\n%s", want, times, got)
		}
	}
}

func BenchmarkEventsOfLargeCluster(b *testing.B) {
	v, events := reporttest.LargeView().View, NewMapper(statusMap, false)
	for b.Loop() {
		events.View(v)
	}
}
