package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// troubledView has a group whose verdict hides its other troubles, and a node that matches no machine.
func troubledView() sample {
	s := emptyView()
	g := s.group("general", 2)
	g.Finding = because("NoImage", "its image is gone", "name another image")
	g.Group.NoGrow = new(g.Finding)
	g.Group.NoShrink = new(because("Rollout", "it is in a rollout", "wait for it"))
	g.Warnings = []cluster.Finding{because("ForeignMachines", "4 machines are not ours", "rename the pool")}
	s.group("fine", 1)
	s.node("stray", busy).Group = ""
	s.Snapshot.Members = map[string]cluster.Member{"stray": {Why: because(cluster.ReasonNoMachine, "no machine has x://1", "compare the IDs")}}
	return s
}

func TestTheLogShowsEachTroubleOnceAndAgainWhenItChanges(t *testing.T) {
	var lines []string
	var troubles Troubles
	log := funcr.New(func(_, line string) { lines = append(lines, line) }, funcr.Options{})
	s, now := troubledView(), noon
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
	s.stuck("train", 3, atMaximum)
	s.Plan.Pods[0].Pod.Owner = cluster.Owner{Kind: "Job", Namespace: "data", Name: "train"} // they share a class
	s.Snapshot.FleetWarnings = []cluster.Finding{because("BadPrice", "a has a bad price", "fix it")}
	want("at first", "provider reports*a has a bad price", "group cannot grow*general*name another image", "group cannot shrink*wait for it",
		"group warning*rename the pool", `pods are stuck*Job data/train*"podCount"=3*raise the maximum`, "node is in no group*stray*compare the IDs")
	want("with no change")

	s.Snapshot.FleetWarnings = append(s.Snapshot.FleetWarnings, because("BadPrice", "b has a bad price", "fix it"))
	want("with a second warning of one kind", "b has a bad price")

	g := &s.Plan.Groups[0]
	g.Warnings[0].Message = "5 machines are not ours"
	want("just after a figure has changed")
	now = now.Add(5 * time.Minute)
	want("some time after", "5 machines")

	g.Group.NoShrink, g.Group.Fault = nil, new(because("Unreadable", "its limits are unknown", "set them"))
	want("with another reason", "no longer so*cannot shrink*general", "group is disabled*set them")

	for i := range 30 {
		name := fmt.Sprint("stray-", 10+i)
		s.node(name, busy)
		s.Snapshot.Members[name] = s.Snapshot.Members["stray"]
	}
	want("in a flood", append(strings.Fields(strings.Repeat("stray- ", 20)), `more of the same*"count"=10`)...)

	s.node("unready", budget("db")).State = plan.NodeUnready
	want("with a dead node in a healthy group", "node is not ready, and stays*unready*loosen")
}

func TestEveryFormatShowsAGroupsWarnings(t *testing.T) {
	v := troubledView().View
	answer, err := Explain(v, nil, Subject{groupKind, "general"}, FromDump)
	if err != nil {
		t.Fatal(err)
	}
	status, _, err := new(Status).Render(v, nil, noon)
	if err != nil {
		t.Fatal(err)
	}
	read, err := ReadStatus(status)
	if err != nil {
		t.Fatal(err)
	}
	var text, json strings.Builder
	if Text(&text, v, nil, Layout{Wide: true}) != nil || JSON(&json, v, nil) != nil {
		t.Fatal("cannot write the plan")
	}
	for format, got := range map[string]any{
		"text": &text, "JSON": &json, "the page": NewOverview(v, nil, nil).Warnings, "explain": answer.Also, "the status": read.GroupWarnings,
	} {
		for _, fix := range []string{"wait for it", "rename the pool"} {
			if strings.Count(fmt.Sprint(got), fix) != 1 {
				t.Errorf("%s does not say %q once: %v", format, fix, got)
			}
		}
	}
}

func TestEveryFormatShowsAPauseThatCannotBeRead(t *testing.T) {
	v := emptyView()
	v.group("general", 1)
	v.Snapshot.Pause = cluster.Pause{Set: true, Unreadable: "2h"}
	answer, _ := Explain(v.View, nil, Subject{groupKind, "general"}, FromDump)
	var text, json strings.Builder
	if Text(&text, v.View, nil, Layout{Wide: true}) != nil || JSON(&json, v.View, nil) != nil {
		t.Fatal("cannot write the plan")
	}
	for format, got := range map[string]any{
		"text": &text, "JSON": &json, "the page": NewOverview(v.View, nil, nil).Alerts, "explain": answer.Warnings,
		"the status": ownStatusOf(v.View, nil).Warnings,
	} {
		if !strings.Contains(fmt.Sprint(got), "bellows pause --for 2h") {
			t.Errorf("%s lacks the fix: %v", format, got)
		}
	}
}
