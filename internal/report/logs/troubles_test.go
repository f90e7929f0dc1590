package logs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

func TestARollBackIsAnErrorOnlyIfItFails(t *testing.T) {
	for outcome, want := range map[report.Outcome]bool{report.Done: false, report.DryRun: false, report.Failed: true, report.Unclear: true} {
		var line string
		Record(funcr.New(func(_, args string) { line = args }, funcr.Options{}),
			report.Record{Action: report.RollBack, Outcome: outcome, Failure: &cluster.Failure{Kind: cluster.StockOut, Message: "sold out"}})
		if strings.Contains(line, `"error"=`) != want || !strings.Contains(line, "sold out") {
			t.Errorf("got %s, want the failure's words, and error = %t", line, want)
		}
	}
}

func TestTheLogShowsEachTroubleOnceAndAgainWhenItChanges(t *testing.T) {
	var lines []string
	var troubles Troubles
	log := funcr.New(func(_, line string) { lines = append(lines, line) }, funcr.Options{})
	s, now := reporttest.TroubledView(), reporttest.Noon
	// Each wanted line is some words, with * between them.
	want := func(when string, wanted ...string) {
		t.Helper()
		lines = nil
		troubles.Log(log, s.View, now)
		if len(lines) != len(wanted) {
			t.Fatalf("%s: got %d lines, want %d:\n%s", when, len(lines), len(wanted), strings.Join(lines, "\n"))
		}
		for i, line := range lines {
			for words := range strings.SplitSeq(wanted[i], "*") {
				if !strings.Contains(line, words) {
					t.Errorf("%s: no %q in %s", when, words, line)
				}
			}
		}
	}
	s.Stuck("train", 3, reporttest.AtMaximum)
	s.Plan.Pods[0].Pod.Owner = cluster.Owner{Kind: "Job", Namespace: "data", Name: "train"} // they share a class
	s.Snapshot.FleetWarnings = []cluster.Finding{reporttest.Because("BadPrice", "a has a bad price", "fix it")}
	want("at first", "provider reports*a has a bad price", "group cannot grow*general*name another image", "group cannot shrink*wait for it",
		"group warning*rename the pool", `pods are stuck*Job data/train*"podCount"=3*raise the maximum`, "node is in no group*stray*compare the IDs")
	want("with no change")

	s.Snapshot.FleetWarnings = append(s.Snapshot.FleetWarnings, reporttest.Because("BadPrice", "b has a bad price", "fix it"))
	want("with a second warning of one kind", "b has a bad price")

	g := &s.Plan.Groups[0]
	g.Warnings[0].Message = "5 machines are not ours"
	want("just after a figure has changed")
	now = now.Add(5 * time.Minute)
	want("some time after", "5 machines")

	g.Group.NoShrink, g.Group.Fault = nil, new(reporttest.Because("Unreadable", "its limits are unknown", "set them"))
	want("with another reason", "no longer so*cannot shrink*general", "group is disabled*set them")

	for i := range 30 {
		name := fmt.Sprint("stray-", 10+i)
		s.Node(name, reporttest.Busy)
		s.Snapshot.Doubts[name] = s.Snapshot.Doubts["stray"]
	}
	want("in a flood", append(strings.Fields(strings.Repeat("stray- ", 20)), `more of the same*"count"=10`)...)

	s.Node("unready", reporttest.BlockedByPDB("db")).State = plan.NodeUnready
	want("with a dead node in a healthy group", "node is not ready, and stays*unready*loosen")

	g.Group.NoShrink = new(reporttest.Because("ReplicasUnsettled", "it has 3 replicas and 2 machines", "wait"))
	g.Counts.Arriving = 1
	want("during a scale-up")
	g.Counts.Arriving = 0
	want("once the machine is overdue", "group cannot shrink*3 replicas")
	g.Counts.Arriving = 1
	want("during the next scale-up")

	young := s.Node("young", reporttest.Busy).Node
	young.Created, young.Taints = s.Time, []corev1.Taint{{Key: plan.MachineUninitializedTaint}}
	s.Snapshot.Doubts["young"] = s.Snapshot.Doubts["stray"]
	want("while a node is being initialized")
	s.Time = s.Time.Add(5 * time.Minute)
	want("once that has taken too long", "node is in no group*young")
}
