package terminal

import (
	"fmt"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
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
			what := explain.MoveTitle(m)
			if m.Message != "" {
				what += ": " + m.Message
			}
			t.say(detail, plain, "", what)
		}
		t.more(detail, len(part)-shown, "more pod")
	}
}

func (t *planPrinter) violations() {
	all := t.Plan.Descheduling.Violations
	if len(all) == 0 {
		return
	}
	title, parts := explain.Violations(t.Plan)
	t.heading(title)
	left := len(all)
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
