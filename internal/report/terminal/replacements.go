package terminal

import (
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
)

// replacements lists the nodes that wait to be replaced or have been given notice, unless a blocker has named them.
func (t *planPrinter) replacements() {
	title, waiting := explain.Replacements(t.Plan)
	if len(waiting) == 0 {
		return
	}
	t.heading(title)
	parts := list.GroupBy(waiting, func(n *plan.NodeVerdict) string { return n.Message })
	left := len(waiting)
	for _, part := range parts[:t.shown(len(parts), few)] {
		left -= len(part)
		t.say(2, yellow, string(part[0].Reason)+"  ", report.NameAndOthers(part[0].Node.Name, len(part)))
		t.explain(part[0].Finding)
		for _, n := range part {
			t.explained[n.Node.Name] = true
		}
	}
	t.more(2, left, "more node")
}
