package report_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report/events"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
	"github.com/bellows-autoscaler/bellows/internal/report/status"
	"github.com/bellows-autoscaler/bellows/internal/report/terminal"
)

func TestTheSavingSaysWhatItRestsOn(t *testing.T) {
	for _, c := range []struct {
		sample     reporttest.Fixture
		saving     plan.Saving
		text, note string
	}{
		{reporttest.SmallView(), plan.Saving{Hourly: 1, Removed: 2, Added: 1, Moved: 9}, "would save 730 a month: 2 more nodes removed, 1 added, 9 more pods moved", "a month: "},
		{reporttest.SmallView(), plan.Saving{}, "would save nothing\n", "no cheaper fleet was found"},
		{reporttest.SmallView(), plan.Saving{Partial: true}, "would save nothing (partial: a later plan may change this)", "no cheaper"},
		{reporttest.EmptyView(), plan.Saving{}, "would save nothing: no node groups are known", "no node groups"},
	} {
		c.sample.Plan.Saving = &c.saving
		var got strings.Builder
		err := terminal.WritePlan(&got, c.sample.View, nil, terminal.Layout{Width: 120})
		if err != nil || !strings.Contains(got.String(), c.text) {
			t.Errorf("no %q in:\n%s\n%v", c.text, &got, err)
		}
		if got := explain.NewOverview(c.sample.View, nil, nil).Figures[2]; !strings.HasPrefix(got.Note, c.note) {
			t.Errorf("got %+v, want the note %q", got, c.note)
		}
	}
}

// headlines has what each format says of the planned cost, and of the saving.
func headlines(t *testing.T, s reporttest.Fixture) (planned, saved map[string]string) {
	t.Helper()
	var text, raw strings.Builder
	var doc struct{ Summary, Consolidation struct{ Partial bool } }
	err := errors.Join(terminal.WritePlan(&text, s.View, nil, terminal.Layout{Width: 200}),
		explain.WritePlanJSON(&raw, s.View, nil), json.Unmarshal([]byte(raw.String()), &doc))
	if err != nil {
		t.Fatal(err)
	}
	lines, figures := strings.Split(text.String(), "\n"), explain.NewOverview(s.View, nil, nil).Figures
	word := map[bool]string{true: "partial"}
	return map[string]string{"text": lines[1], "JSON": word[doc.Summary.Partial], "the page": figures[1].Caveat},
		map[string]string{"text": lines[2], "JSON": word[doc.Consolidation.Partial], "the page": figures[2].Caveat}
}

var deferred = reporttest.Because(plan.ReasonDeferred, "it is looked at later", "")

func TestAPartialFigureIsMarkedWhereItStands(t *testing.T) {
	for name, c := range map[string]struct {
		change         func(reporttest.Fixture)
		planned, saved bool
	}{
		"a whole plan":         {func(reporttest.Fixture) {}, false, false},
		"a deferred node":      {func(s reporttest.Fixture) { s.Node("b", deferred) }, true, false},
		"a search cut short":   {func(s reporttest.Fixture) { s.Plan.Partial = true }, true, false},
		"the other plan alone": {func(s reporttest.Fixture) { s.Plan.Saving.Partial = true }, false, true},
		"nothing saved so far": {func(s reporttest.Fixture) { s.Plan.Saving = &plan.Saving{Partial: true} }, false, true},
	} {
		s := reporttest.EmptyView()
		s.Group("general", 2)
		s.Node("a", reporttest.Busy)
		s.Plan.Saving = &plan.Saving{Hourly: 1}
		c.change(s)
		planned, saved := headlines(t, s)
		for format := range planned {
			if strings.Contains(planned[format], "partial") != c.planned {
				t.Errorf("%s: %s says of the planned cost %q", name, format, planned[format])
			}
			if strings.Contains(saved[format], "partial") != c.saved {
				t.Errorf("%s: %s says of the saving %q", name, format, saved[format])
			}
		}
	}
}

func TestADeferredNodeIsNoBlocker(t *testing.T) {
	s := reporttest.EmptyView()
	s.Group("general", 1)
	s.Node("a", deferred)
	var text strings.Builder
	err := terminal.WritePlan(&text, s.View, nil, terminal.Layout{Width: 200})
	if err != nil || strings.Contains(text.String(), "Blockers") || !strings.Contains(text.String(), "1 node left for") {
		t.Errorf("the text is:\n%s\n%v", &text, err)
	}
	page := explain.NewOverview(s.View, nil, nil)
	if len(page.Blockers) > 0 || page.Figures[2].Value != "0" || page.Groups[0].Nodes[0].Tone != "deferred" {
		t.Errorf("the page has %+v", page)
	}
	stored, _, err := new(status.Renderer).Render(s.View, nil, s.Time)
	if err != nil || strings.Contains(stored, "blockedNodes") || !strings.Contains(stored, "Deferred: 1") {
		t.Errorf("the status is:\n%s\n%v", stored, err)
	}
	answer, err := explain.Ask(s.View, nil, explain.Subject{Kind: cluster.SubjectNode, Name: "a"}, explain.FromDump)
	if err != nil || answer.Headline() != "is left for a later plan" {
		t.Errorf("explain says %+v: %v", answer, err)
	}
	if sent := events.NewMapper(corev1.ObjectReference{}, false).View(s.View); len(sent) > 0 {
		t.Errorf("it causes the events %+v", sent)
	}
}
