package terminal

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
)

// entry is a row about one object, which ends with its Finding.
type entry struct {
	cells []string
	cluster.Finding
}

// inventory writes entries with their messages: in columns if Wide, and otherwise under each row, unless they
// stand further up.
func (t *planPrinter) inventory(align string, header []string, entries []entry) {
	header = append(header, "REASON")
	if t.layout.Wide {
		header = append(header, "MESSAGE")
	}
	var above cluster.Finding
	t.table(align+"ll", header, list.Map(entries, func(e entry) row {
		r := row{cells: append(e.cells, string(e.Reason))}
		if t.layout.Wide {
			r.cells = append(r.cells, report.Sentence(e.Finding))
		} else if !t.explained[e.cells[0]] && e.Message != "" && e.Finding != above {
			r.under = func() {
				t.explain(e.Finding)
				for i := range t.Plan.Nodes {
					if n := &t.Plan.Nodes[i]; n.Node.Name == e.cells[0] && n.Finding == e.Finding {
						t.otherFixes(n)
					}
				}
			}
		}
		above = e.Finding
		return r
	}))
}

func (t *planPrinter) groups() {
	t.heading("Groups")
	groups := slices.Clone(t.Plan.Groups)
	if len(groups) == 0 {
		t.line("  none")
		return
	}
	shown := t.shown(len(groups), 2*few)
	if shown < len(groups) {
		slices.SortStableFunc(groups, func(a, b plan.GroupVerdict) int {
			unhealthyFirst := plan.TrueFirst(a.Reason != plan.ReasonHealthy, b.Reason != plan.ReasonHealthy)
			return cmp.Or(unhealthyFirst, b.Group.Target-a.Group.Target)
		})
	}
	t.inventory("lrrr", []string{"NAME", "SIZE", "MIN", "MAX"}, list.Map(groups[:shown], func(g plan.GroupVerdict) entry {
		if g.Reason == plan.ReasonHealthy && shown < len(groups) {
			g.Message = ""
		}
		cells := []string{g.Group.ID, strconv.Itoa(g.Group.Target), strconv.Itoa(g.Group.Min), strconv.Itoa(g.Group.Max)}
		return entry{cells, g.Finding}
	}))
	t.more(2, len(groups)-shown, "more group")
}

func (t *planPrinter) nodes() {
	nodes := t.Plan.Nodes
	if len(nodes) == 0 {
		return
	}
	t.heading("Nodes")
	switch {
	case t.layout.Wide:
		t.inventory("llrrl", []string{"NAME", "GROUP", "REQUESTED", "A MONTH", "VERDICT"}, list.Map(nodes, wideEntry))
	case len(nodes) <= small:
		t.inventory("lrl", []string{"NAME", "REQUESTED", "VERDICT"}, list.Map(nodes, func(n plan.NodeVerdict) entry {
			return entry{[]string{n.Node.Name, report.Percent(n.Utilization), report.VerdictWord(n.Remove)}, n.Finding}
		}))
	default:
		t.abridged = true
		all := report.NodeList(list.Pick(nodes, func(*plan.NodeVerdict) bool { return true }))
		parts := all.Split(func(n *plan.NodeVerdict) string { return report.VerdictWord(n.Remove) + report.NodeReason(n) })
		t.table("llrr", []string{"REASON", "VERDICT", "NODES", "A MONTH"}, list.Map(parts, func(h report.NodeList) row {
			return row{cells: []string{report.NodeReason(h[0]), report.VerdictWord(h[0].Remove),
				report.Thousands(len(h)), report.Monthly(h.Cost())}}
		}))
	}
}

func (t *planPrinter) pods() {
	pods := t.Plan.Pods
	if len(pods) == 0 {
		return
	}
	t.heading("Pending pods")
	if t.layout.Wide || len(pods) <= small {
		t.inventory("ll", []string{"NAME", "VERDICT"}, list.Map(pods, func(p plan.PodVerdict) entry {
			if p.Outcome == plan.Stuck {
				t.explained[p.Pod.Key] = true
			}
			return entry{[]string{p.Pod.Key, string(p.Outcome)}, p.Finding}
		}))
		return
	}
	t.abridged = true
	parts := list.GroupBy(pods, func(p plan.PodVerdict) string { return string(p.Outcome) + string(p.Reason) })
	slices.SortStableFunc(parts, func(a, b []plan.PodVerdict) int { return len(b) - len(a) })
	t.table("llr", []string{"REASON", "VERDICT", "PODS"}, list.Map(parts, func(part []plan.PodVerdict) row {
		return row{cells: []string{string(part[0].Reason), string(part[0].Outcome), report.Thousands(len(part))}}
	}))
}

// wideEntry has all of a node's causes in its message.
func wideEntry(n plan.NodeVerdict) entry {
	for _, f := range n.Also {
		n.Message = report.Sentence(n.Finding) + "; also " + string(f.Reason) + ": " + f.Message
		n.Fix = f.Fix
	}
	cost := report.Monthly(n.Price.Hourly, n.Price.Estimated)
	cells := []string{n.Node.Name, cmp.Or(n.Group, "-"), report.Percent(n.Utilization), cost, report.VerdictWord(n.Remove)}
	return entry{cells, n.Finding}
}
