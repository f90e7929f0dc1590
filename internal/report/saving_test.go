package report_test

import (
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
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
		{reporttest.SmallView(), plan.Saving{Partial: true}, "would save nothing: the search met a work or cluster limit", "the search met"},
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
