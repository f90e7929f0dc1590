package terminal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// outlookOf returns the planner's word on whether the pods of a node in no group would fit elsewhere, if it has one.
func outlookOf(n *plan.NodeVerdict) (f cluster.Finding, found bool) {
	i := slices.IndexFunc(n.Also, func(f cluster.Finding) bool {
		return f.Reason == plan.ReasonFitsElsewhere || f.Reason == plan.ReasonNoPlace
	})
	if i < 0 || n.Group != "" {
		return f, false
	}
	return n.Also[i], true
}

// outlooks is what a plan can say of nodes that nothing scales. Those that could be spared come first.
func (t *planPrinter) outlooks() {
	var free, held, cramped report.NodeList
	for i := range t.Plan.Nodes {
		n := &t.Plan.Nodes[i]
		switch f, found := outlookOf(n); {
		case !found:
		case f.Reason == plan.ReasonNoPlace:
			cramped = append(cramped, n)
		case len(n.Also) > 1:
			held = append(held, n)
		default:
			free = append(free, n)
		}
	}
	all := slices.Concat(free, held, cramped)
	if len(all) == 0 {
		return
	}
	t.heading(fmt.Sprintf("The pods of %s of %s in no group would fit elsewhere",
		report.Thousands(len(free)+len(held)), report.Plural(len(all), "node")))
	if len(all) > 1 {
		t.say(2, plain, "", "Each is taken alone, so they may not all be able to go together.")
	}
	if t.layout.Wide { // the table of nodes has the rest
		return
	}
	shown := t.shown(len(all), few)
	rows := list.Map(all[:shown], func(n *plan.NodeVerdict) row {
		f, _ := outlookOf(n)
		fits := f.Reason != plan.ReasonNoPlace
		r := row{cells: []string{n.Node.Name, report.Percent(n.Utilization), text.Either(fits, "yes", "no"), keptBy(n, f)}}
		if !fits {
			r.under = func() { t.explain(f) }
		}
		return r
	})
	t.table("lrll", []string{"NAME", "REQUESTED", "FITS", "ALSO KEPT BY"}, rows)
	t.more(2, len(all)-shown, "more node")
}

// keptBy names the first rule that would keep a node if it were in a group, and counts the other kinds.
func keptBy(n *plan.NodeVerdict, outlook cluster.Finding) string {
	others := slices.DeleteFunc(slices.Clone(n.Also), func(f cluster.Finding) bool { return f == outlook })
	rules := list.GroupBy(others, func(f cluster.Finding) cluster.Reason { return f.Reason })
	if len(rules) == 0 {
		return "-"
	}
	return strings.TrimSuffix(fmt.Sprintf("%s +%d", rules[0][0].Reason, len(rules)-1), " +0")
}
