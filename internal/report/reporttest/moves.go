package reporttest

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

func shopPod(name string) *cluster.Pod {
	p := &corev1.Pod{}
	p.Namespace, p.Name = "shop", name
	return cluster.NewPod(p, 0)
}

func MovesView(violations int) *report.View {
	p := &plan.Plan{}
	p.Descheduling.Moves = []plan.Move{
		{Pod: shopPod("web-1"), From: "a", To: "b", Reason: policy.ReasonDuplicates, Profile: "p",
			Message: "a has 3 of its kind"},
		{Pod: shopPod("job-1"), From: "a", Reason: policy.ReasonFailedPods, Profile: "p", Message: "it failed 2h ago"},
	}
	p.Descheduling.Skipped = []string{"profile q needs metrics"}
	p.Descheduling.Violations = []plan.Violation{{Finding: cluster.Finding{Reason: plan.ReasonNodeLimit,
		Message: "no more may leave it"}, Strategy: policy.ReasonLowUtilization, Profile: "p", Node: "c"}}
	for i := range violations {
		p.Descheduling.Violations = append(p.Descheduling.Violations, plan.Violation{
			Finding:  cluster.Finding{Reason: plan.ReasonBlockedByPDB, Message: "its budget allows none", Fix: "raise it"},
			Strategy: policy.ReasonAntiAffinity, Profile: "p", Node: "a", Pod: shopPod(fmt.Sprint("db-", i)),
		})
	}
	return &report.View{Time: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Snapshot: &cluster.Snapshot{}, Plan: p,
		Options: &plan.Options{}}
}

func MoveRecords() []report.Record {
	move := func(action report.Action, outcome report.Outcome, reason cluster.Reason, message string) report.Record {
		return report.Record{Action: action, Outcome: outcome, Finding: cluster.Finding{Reason: reason, Message: message},
			Strategy: policy.ReasonDuplicates, Profile: "p", Node: "a", Destination: "b",
			Pods: []*cluster.Pod{shopPod("web-" + string(outcome))}}
	}
	return []report.Record{
		move(report.Evict, report.Done, policy.ReasonDuplicates,
			"crowded"), move(report.Evict, report.DryRun, policy.ReasonDuplicates, "crowded"),
		move(report.Evict, report.Failed, plan.ReasonBlockedByPDB,
			"refused"), move(report.Evict, report.Skipped, plan.ReasonNodeLimit, "limited"),
		move(report.ScheduleReplacement, report.Done, policy.ReasonDuplicates, "as predicted"),
	}
}

func MovesPolicy() *policy.Policy {
	return &policy.Policy{FailureEvents: true, Limits: policy.Limits{PerNode: new(2)},
		Profiles: []policy.Profile{{Name: "p", Strategies: []policy.Strategy{{Args: policy.Duplicates{}}}}}}
}
