package report

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

func shopPod(name string) *cluster.Pod {
	p := &corev1.Pod{}
	p.Namespace, p.Name = "shop", name
	return cluster.NewPod(p, 0)
}

func movesView(violations int) *View {
	p := &plan.Plan{}
	p.Descheduling.Moves = []plan.Move{
		{Pod: shopPod("web-1"), From: "a", To: "b", Reason: policy.ReasonDuplicates, Profile: "p", Message: "a has 3 of its kind"},
		{Pod: shopPod("job-1"), From: "a", Reason: policy.ReasonFailedPods, Profile: "p", Message: "it failed 2h ago"},
	}
	p.Descheduling.Skipped = []string{"profile q needs metrics"}
	p.Descheduling.Violations = []plan.Violation{{Finding: cluster.Finding{Reason: plan.ReasonNodeLimit, Message: "no more may leave it"}, Strategy: policy.ReasonLowUtilization, Profile: "p", Node: "c"}}
	for i := range violations {
		p.Descheduling.Violations = append(p.Descheduling.Violations, plan.Violation{
			Finding:  cluster.Finding{Reason: plan.ReasonBlockedByPDB, Message: "its budget allows none", Fix: "raise it"},
			Strategy: policy.ReasonAntiAffinity, Profile: "p", Node: "a", Pod: shopPod(fmt.Sprint("db-", i)),
		})
	}
	return &View{Time: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Snapshot: &cluster.Snapshot{}, Plan: p, Options: &plan.Options{}}
}

func moveRecords() []Record {
	move := func(action Action, outcome Outcome, reason cluster.Reason, message string) Record {
		return Record{Action: action, Outcome: outcome, Finding: cluster.Finding{Reason: reason, Message: message},
			Strategy: policy.ReasonDuplicates, Profile: "p", Node: "a", Destination: "b", Pods: []*cluster.Pod{shopPod("web-" + string(outcome))}}
	}
	return []Record{
		move(Evict, Done, policy.ReasonDuplicates, "crowded"), move(Evict, DryRun, policy.ReasonDuplicates, "crowded"),
		move(Evict, Failed, plan.ReasonBlockedByPDB, "refused"), move(Evict, Skipped, plan.ReasonNodeLimit, "limited"),
		move(ScheduleReplacement, Done, policy.ReasonDuplicates, "as predicted"),
	}
}

func movesPolicy() *policy.Policy {
	return &policy.Policy{FailureEvents: true, Limits: policy.Limits{PerNode: new(2)},
		Profiles: []policy.Profile{{Name: "p", Strategies: []policy.Strategy{{Args: policy.Duplicates{}}}}}}
}

func exercisedMoves() *MoveMetrics {
	m := NewMoveMetrics("v1")
	m.View(movesView(2))
	m.Cycle(Cycle{Took: time.Second}, movesPolicy())
	for _, r := range moveRecords() {
		m.Record(r)
	}
	return m
}

func TestMovesInEveryForm(t *testing.T) {
	var b strings.Builder
	view := movesView(2)
	status, _, err := new(Status).Render(view, nil, view.Time)
	if err := errors.Join(err, Text(&b, view, nil, Layout{Width: 80}), JSON(&b, view, nil)); err != nil {
		t.Fatal(err)
	}
	b.WriteString(status)
	log, events := funcr.New(func(_, line string) { b.WriteString(line + "\n") }, funcr.Options{}), NewEvents(corev1.ObjectReference{}, false)
	show := func(events []Event) {
		for _, e := range events {
			fmt.Fprintln(&b, "event:", e.Object.Name, e.Type, e.Reason, e.Action, e.Message)
		}
	}
	for _, r := range moveRecords() {
		Log(log, r)
		show(events.Record(r))
		show(events.Move(r, movesPolicy()))
	}
	var leftovers Leftovers
	for _, v := range []*View{view, view, movesView(3)} {
		show(events.Violations(v, leftovers.Log(log, v)))
	}
	for _, f := range gather(t, exercisedMoves()) {
		for _, m := range f.GetMetric() {
			if f.GetName() == "descheduler_pods_evicted_total" {
				fmt.Fprintln(&b, "evicted:", m.GetLabel()[3].GetValue(), m.GetCounter().GetValue())
			}
		}
	}
	reporttest.Golden(t, "testdata/moves.txt", b.String())
}

func TestManyViolationsStayShort(t *testing.T) {
	var b strings.Builder
	view := movesView(5000)
	if err := Text(&b, view, nil, Layout{Width: 80}); err != nil {
		t.Fatal(err)
	}
	new(Leftovers).Log(funcr.New(func(_, line string) { b.WriteString(line + "\n") }, funcr.Options{}), view)
	if lines := strings.Count(b.String(), "\n"); lines > 60 {
		t.Errorf("the text and the log have %d lines", lines)
	}
}
