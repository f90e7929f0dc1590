package report

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// entry is a row about one object, which ends with its Finding.
type entry struct {
	cells []string
	cluster.Finding
}

// inventory writes entries with their messages: in columns if Wide, and otherwise under each row, unless they
// stand further up.
func (t *planText) inventory(align string, header []string, entries []entry) {
	header = append(header, "REASON")
	if t.Wide {
		header = append(header, "MESSAGE")
	}
	var above cluster.Finding
	t.table(align+"ll", header, mapped(entries, func(e entry) row {
		r := row{cells: append(e.cells, string(e.Reason))}
		if t.Wide {
			r.cells = append(r.cells, sentence(e.Finding))
		} else if !t.explained[e.cells[0]] && e.Message != "" && e.Finding != above {
			r.under = func() { t.explain(e.Finding) }
		}
		above = e.Finding
		return r
	}))
}

func (t *planText) groups() {
	t.heading("Groups")
	groups := slices.Clone(t.Plan.Groups)
	if len(groups) == 0 {
		t.line("  none")
		return
	}
	shown := t.shown(len(groups), 2*few)
	if shown < len(groups) {
		healthy := func(g plan.GroupVerdict) float64 { return one(g.Reason == plan.ReasonHealthy) }
		slices.SortStableFunc(groups, func(a, b plan.GroupVerdict) int {
			return cmp.Or(cmp.Compare(healthy(a), healthy(b)), b.Group.Target-a.Group.Target)
		})
	}
	t.inventory("lrrr", []string{"NAME", "SIZE", "MIN", "MAX"}, mapped(groups[:shown], func(g plan.GroupVerdict) entry {
		if g.Reason == plan.ReasonHealthy && shown < len(groups) {
			g.Message = ""
		}
		return entry{[]string{g.Group.ID, strconv.Itoa(g.Group.Target), strconv.Itoa(g.Group.Min), strconv.Itoa(g.Group.Max)}, g.Finding}
	}))
	t.more(2, len(groups)-shown, "more group")
}

func (t *planText) nodes() {
	nodes := t.Plan.Nodes
	if len(nodes) == 0 {
		return
	}
	t.heading("Nodes")
	switch {
	case t.Wide:
		t.inventory("llrrl", []string{"NAME", "GROUP", "USED", "A MONTH", "VERDICT"}, mapped(nodes, func(n plan.NodeVerdict) entry {
			for _, f := range n.Also {
				n.Message, n.Fix = sentence(n.Finding)+"; also "+string(f.Reason)+": "+f.Message, f.Fix
			}
			cost := monthly(n.Price.Hourly, n.Price.Estimated)
			return entry{[]string{n.Node.Name, cmp.Or(n.Group, "-"), percent(n.Utilization), cost, verdict(n.Remove)}, n.Finding}
		}))
	case len(nodes) <= small:
		t.inventory("lrl", []string{"NAME", "USED", "VERDICT"}, mapped(nodes, func(n plan.NodeVerdict) entry {
			return entry{[]string{n.Node.Name, percent(n.Utilization), verdict(n.Remove)}, n.Finding}
		}))
	default:
		t.abridged = true
		all := herd(pick(nodes, func(*plan.NodeVerdict) bool { return true }))
		parts := all.split(func(n *plan.NodeVerdict) string { return verdict(n.Remove) + nodeReason(n) })
		t.table("llrr", []string{"REASON", "VERDICT", "NODES", "A MONTH"}, mapped(parts, func(h herd) row {
			return row{cells: []string{nodeReason(h[0]), verdict(h[0].Remove), thousands(len(h)), monthly(h.cost())}}
		}))
	}
}

func (t *planText) pods() {
	pods := t.Plan.Pods
	if len(pods) == 0 {
		return
	}
	t.heading("Pending pods")
	if t.Wide || len(pods) <= small {
		t.inventory("ll", []string{"NAME", "VERDICT"}, mapped(pods, func(p plan.PodVerdict) entry {
			if p.Outcome == plan.Stuck {
				t.explained[p.Pod.Key] = true
			}
			return entry{[]string{p.Pod.Key, string(p.Outcome)}, p.Finding}
		}))
		return
	}
	t.abridged = true
	parts := groupBy(pods, func(p plan.PodVerdict) string { return string(p.Outcome) + string(p.Reason) })
	slices.SortStableFunc(parts, func(a, b []plan.PodVerdict) int { return len(b) - len(a) })
	t.table("llr", []string{"REASON", "VERDICT", "PODS"}, mapped(parts, func(part []plan.PodVerdict) row {
		return row{cells: []string{string(part[0].Reason), string(part[0].Outcome), thousands(len(part))}}
	}))
}
