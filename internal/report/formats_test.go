package report_test

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report/events"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/journal"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
	"github.com/bellows-autoscaler/bellows/internal/report/status"
	"github.com/bellows-autoscaler/bellows/internal/report/terminal"
)

func TestTheStatusTheEventsAndTheJournalEscapeAllText(t *testing.T) {
	s := reporttest.EmptyView()
	s.Group(reporttest.Hostile, 1)
	s.Node("a", reporttest.BlockedByPDB(reporttest.Hostile))
	stored, _, err := new(status.Renderer).Render(s.View, nil, reporttest.Noon)
	if err != nil {
		t.Fatal(err)
	}
	read, err := status.Read(stored)
	if err != nil {
		t.Fatal(err)
	}
	for what, got := range map[string]string{
		"the status":  stored + read.Groups[0].Name,
		"an event":    events.NewMapper(corev1.ObjectReference{}, false).View(s.View)[0].Message,
		"the journal": journal.Journal{{Group: reporttest.Hostile}}.Encode(),
	} {
		if reporttest.Obeyed.MatchString(got) || !strings.Contains(got, "FORGED") {
			t.Errorf("%s is %q", what, got)
		}
	}
}

func TestJSON(t *testing.T) {
	for name, s := range map[string]reporttest.Fixture{"empty": reporttest.EmptyView(), "small": reporttest.SmallView()} {
		var b strings.Builder
		if err := explain.WritePlanJSON(&b, s.View, nil); err != nil {
			t.Fatal(err)
		}
		reporttest.Golden(t, "testdata/"+name+".json", b.String())
		if strings.Contains(b.String(), "null") {
			t.Errorf("%s has a null", name)
		}
	}
}

func BenchmarkRenderLargeCluster(b *testing.B) {
	v := reporttest.LargeView().View
	var status status.Renderer
	for name, render := range map[string]func() error{
		"text":   func() error { return terminal.WritePlan(io.Discard, v, nil, terminal.Layout{Width: 80}) },
		"json":   func() error { return explain.WritePlanJSON(io.Discard, v, nil) },
		"status": func() error { _, _, err := status.Render(v, nil, reporttest.Noon); return err },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := render(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestEveryFormatShowsAGroupsWarnings(t *testing.T) {
	v := reporttest.TroubledView().View
	answer, err := explain.Ask(v, nil, explain.Subject{Kind: cluster.SubjectGroup, Name: "general"}, explain.FromDump)
	if err != nil {
		t.Fatal(err)
	}
	stored, _, err := new(status.Renderer).Render(v, nil, reporttest.Noon)
	if err != nil {
		t.Fatal(err)
	}
	read, err := status.Read(stored)
	if err != nil {
		t.Fatal(err)
	}
	var text, json strings.Builder
	if terminal.WritePlan(&text, v, nil, terminal.Layout{Wide: true}) != nil || explain.WritePlanJSON(&json, v, nil) != nil {
		t.Fatal("cannot write the plan")
	}
	for format, got := range map[string]any{
		"text": &text, "JSON": &json, "the page": explain.NewOverview(v, nil, nil).Warnings, "explain": answer.Also, "the status": read.GroupWarnings,
	} {
		for _, fix := range []string{"wait for it", "rename the pool"} {
			if strings.Count(fmt.Sprint(got), fix) != 1 {
				t.Errorf("%s does not say %q once: %v", format, fix, got)
			}
		}
	}
}

func TestEveryFormatShowsAPauseThatCannotBeRead(t *testing.T) {
	v := reporttest.EmptyView()
	v.Group("general", 1)
	v.Snapshot.Pause = cluster.Pause{Set: true, Unreadable: "2h"}
	stored, _, _ := new(status.Renderer).Render(v.View, nil, v.Time)
	answer, _ := explain.Ask(v.View, nil, explain.Subject{Kind: cluster.SubjectGroup, Name: "general"}, explain.FromDump)
	var text, json strings.Builder
	if terminal.WritePlan(&text, v.View, nil, terminal.Layout{Wide: true}) != nil || explain.WritePlanJSON(&json, v.View, nil) != nil {
		t.Fatal("cannot write the plan")
	}
	for format, got := range map[string]any{
		"text": &text, "JSON": &json, "the page": explain.NewOverview(v.View, nil, nil).Alerts, "explain": answer.Warnings,
		"the status": strings.Join(strings.Fields(stored), " "),
	} {
		if !strings.Contains(fmt.Sprint(got), "bellows pause --for 2h") {
			t.Errorf("%s lacks the fix: %v", format, got)
		}
	}
}

func TestJSONListsEqualRefusalsOnce(t *testing.T) {
	s := reporttest.EmptyView()
	for _, app := range []string{"a", "b", "c"} { // each is a class
		s.Stuck(app, 2, reporttest.AtMaximum)
	}
	s.Plan.Pods[4].Rejections[1].Message = "it is sold out"
	var raw strings.Builder
	if err := explain.WritePlanJSON(&raw, s.View, nil); err != nil {
		t.Fatal(err)
	}
	var doc struct {
		Pods []struct {
			Like     string
			Refusals []struct{}
		}
	}
	if err := json.Unmarshal([]byte(raw.String()), &doc); err != nil {
		t.Fatal(err)
	}
	const want = "[{ [{} {}]} {data/a-00000 []} {data/a-00000 []} {data/a-00000 []} { [{} {}]} {data/c-00000 []}]"
	if got := fmt.Sprint(doc.Pods); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
