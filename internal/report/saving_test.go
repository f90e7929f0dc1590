package report

import (
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/plan"
)

func TestTheSavingSaysWhatItRestsOn(t *testing.T) {
	for _, c := range []struct {
		sample     sample
		saving     plan.Saving
		text, note string
	}{
		{smallView(), plan.Saving{Hourly: 1, Removed: 2, Added: 1, Moved: 9}, "would save 730 a month: 2 more nodes removed, 1 added, 9 more pods moved", "a month: "},
		{smallView(), plan.Saving{}, "would save nothing\n", "no cheaper fleet was found"},
		{smallView(), plan.Saving{Partial: true}, "would save nothing: the search met a work or cluster limit", "the search met"},
		{emptyView(), plan.Saving{}, "would save nothing: no node groups are known", "no node groups"},
	} {
		c.sample.Plan.Saving = &c.saving
		if got := asText(t, c.sample, Layout{Width: 120}); !strings.Contains(got, c.text) {
			t.Errorf("no %q in:\n%s", c.text, got)
		}
		if got := savingOf(c.sample.View).figure(); !strings.HasPrefix(got.Note, c.note) {
			t.Errorf("got %+v, want the note %q", got, c.note)
		}
	}
}
