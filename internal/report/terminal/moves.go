package terminal

import (
	"fmt"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// moves writes what a policy does, among the actions.
func (t *planPrinter) moves() {
	for _, part := range list.GroupBy(t.Plan.Descheduling.Moves, func(m plan.Move) cluster.Reason { return m.Reason }) {
		t.say(2, cyan, "> ", fmt.Sprintf("evict %s for %s", report.Plural(len(part), "pod"), part[0].Reason))
		shown := len(part)
		if !t.layout.Wide && len(t.Plan.Descheduling.Moves) > small {
			shown = min(shown, few-2)
			t.abridged = true
		}
		for _, m := range part[:shown] {
			what := "move " + m.Pod.Key + " from " + m.From + " to " + m.To
			if m.To == "" {
				what = "evict " + m.Pod.Key + " from " + m.From
			}
			if m.Message != "" {
				what += ": " + m.Message
			}
			t.say(detail, plain, "", what)
		}
		t.more(detail, len(part)-shown, "more pod")
	}
}

func (t *planPrinter) violations() {
	all := list.Pick(t.Plan.Descheduling.Violations, func(*plan.Violation) bool { return true })
	if len(all) == 0 {
		return
	}
	t.heading(report.Plural(len(all), "violation") + text.Either(len(all) == 1, " is", " are") + " left alone")
	parts := list.GroupBy(all, func(v *plan.Violation) [2]cluster.Reason { return [2]cluster.Reason{v.Strategy, v.Reason} })
	left := len(all)
	slices.SortStableFunc(parts, func(a, b []*plan.Violation) int { return len(b) - len(a) })
	for _, part := range parts[:t.shown(len(parts), few)] {
		left -= len(part)
		t.say(2, yellow, string(part[0].Reason)+"  ", string(part[0].Strategy))
		causes := [][]*plan.Violation{part}
		if t.layout.Wide {
			causes = slices.Collect(slices.Chunk(part, 1))
		} else if t.shown(len(all), 0) > 0 {
			causes = list.GroupBy(part, func(v *plan.Violation) cluster.Finding { return v.Finding })
		}
		for _, alike := range causes {
			t.say(detail, plain, "",
				report.NameAndOthers(report.ViolationSubject(alike[0]), len(alike))+": "+alike[0].Message)
			t.fix(alike[0].Finding)
		}
	}
	t.more(2, left, "more violation")
}
