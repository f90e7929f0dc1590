package terminal

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// A list up to small is shown whole. A longer one is cut to its first few.
const (
	small = 20
	few   = 5
)

// WritePlan writes a View for a person, with further warnings about its input. It leads with what keeps nodes and what
// that costs, then stuck pods, then actions. Unless it is Wide, its length hardly depends on the cluster's size.
func WritePlan(w io.Writer, v *report.View, warnings []string, l Layout) error {
	t := &planPrinter{printer: newPrinter(w, l), View: v, explained: map[string]bool{}}
	t.summary()
	t.costs()
	t.suggestions()
	t.blockers()
	t.stuckPods()
	t.actions()
	t.risks()
	t.replacements()
	t.demands()
	t.quotas()
	t.violations()
	t.outlooks()
	t.groups()
	t.nodes()
	t.pods()
	all := slices.Concat(warnings, v.Plan.Descheduling.Skipped, v.Warnings(), report.GroupWarningTexts(v.Plan))
	if len(all) > 0 {
		t.heading("Warnings")
		shown := t.shown(len(all), small)
		for _, warning := range all[:shown] {
			t.say(2, yellow, "! ", warning)
		}
		t.more(2, len(all)-shown, "more warning")
	}
	if t.abridged {
		t.line("\nFor every node, pod and group, add -o wide or -o json.")
	}
	return t.out.Flush()
}

type planPrinter struct {
	printer
	*report.View

	// explained holds the nodes and pods whose message has been written, so that it is not written twice.
	explained map[string]bool
	abridged  bool
}

// shown says how many of a list's items to write, if a long one is cut to the limit.
func (t *planPrinter) shown(n, limit int) int {
	if t.layout.Wide || n <= small {
		return n
	}
	t.abridged = true
	return limit
}

func (t *planPrinter) more(indent, n int, noun string) {
	if n > 0 {
		t.say(indent, plain, "", "and "+report.Plural(n, noun))
	}
}

func (t *planPrinter) summary() {
	s := explain.Summarize(t.View)
	t.say(0, bold, fmt.Sprintf("%s, %s, %s pending",
		report.Plural(s.Nodes, "node"), report.Plural(s.Pods, "pod"), report.Thousands(s.Pending)), "")
	cost := "Cost a month: " + report.Monthly(s.HourlyCost, s.CostEstimated)
	if s.PlannedHourlyCost != s.HourlyCost || s.Partial {
		cost += " now, " + report.Monthly(s.PlannedHourlyCost, s.CostEstimated) + " as planned"
	}
	notes := []string{s.Caveat(), text.Either(s.CostEstimated, "~ is an estimate", "")}
	notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })
	t.say(0, plain, "", cost+text.Either(len(notes) > 0, " ("+strings.Join(notes, "; ")+")", ""))
	if saved := explain.SavingOf(t.View); saved != nil {
		t.say(0, plain, "", saved.Sentence())
	}
	if added, _ := explain.AlternativesOf(t.View); added != nil {
		t.say(0, plain, "", added.Sentence())
	}
	if risk := explain.RiskSentence(t.View); risk != "" {
		t.say(0, plain, "", "At risk: "+risk)
	}
	t.say(0, plain, "", "As of "+t.Time.UTC().Format("2006-01-02 15:04 UTC"))
	if h := t.Plan.Halted; h != nil {
		t.line("")
		t.say(0, red, "Halted: ", report.Sentence(*h))
	}
	if s.Paused {
		t.line("")
		t.say(0, yellow, "Paused: ", report.Sentence(report.PauseFinding(t.Snapshot.Pause)))
	}
}

func (t *planPrinter) blockers() {
	held := report.NodeList(list.Pick(t.Plan.Nodes, report.Blocked))
	if len(held) == 0 {
		return
	}
	t.heading(fmt.Sprintf("Blockers hold %s, costing %s a month",
		report.Plural(len(held), "node"), report.Monthly(held.Cost())))
	var rows []row
	for _, h := range held.Split(report.NodeReason) {
		cells := []string{report.NodeReason(h[0]), report.Thousands(len(h)), report.Monthly(h.Cost())}
		rows = append(rows, row{cells, yellow, func() { t.causes(h, len(held) <= small) }})
	}
	t.table("lrr", []string{"REASON", "NODES", "A MONTH"}, rows)
}

// causes explains the nodes of one reason. Those that one fix would free count as one cause.
func (t *planPrinter) causes(h report.NodeList, all bool) {
	causes := h.Split(func(n *plan.NodeVerdict) string {
		others := list.Map(n.OtherFixes(), func(f cluster.Finding) string { return f.Fix })
		return cmp.Or(n.Fix, n.Message) + strings.Join(others, "")
	})
	if !all {
		causes = causes[:min(2, len(causes))]
	}
	left := len(h)
	for _, cause := range causes {
		left -= len(cause)
		wordings := list.GroupBy(cause, func(n *plan.NodeVerdict) string { return n.Message })
		if !all {
			t.say(detail, plain, "",
				fmt.Sprintf("%s: %s", report.NameAndOthers(cause[0].Node.Name, len(cause)), cause[0].Message))
			wordings = nil
		}
		for _, alike := range wordings {
			var names []string
			for _, n := range alike {
				names = append(names, n.Node.Name)
				t.explained[n.Node.Name] = true
			}
			t.say(detail, plain, "", strings.Join(names, ", ")+": "+alike[0].Message)
		}
		t.fix(cause[0].Finding)
		t.otherFixes(cause[0])
	}
	t.more(detail, left, "more node")
}

func (t *planPrinter) stuckPods() {
	stuck := list.Pick(t.Plan.Pods, func(p *plan.PodVerdict) bool { return p.Outcome == plan.Stuck })
	if len(stuck) == 0 {
		return
	}
	t.heading(report.Plural(len(stuck), "pod") + text.Either(len(stuck) == 1, " is", " are") + " stuck")
	parts := list.GroupBy(stuck, func(p *plan.PodVerdict) cluster.Finding { return p.Finding })
	left := len(stuck)
	slices.SortStableFunc(parts, func(a, b []*plan.PodVerdict) int { return len(b) - len(a) })
	for _, part := range parts[:min(len(parts), t.shown(len(stuck), few))] {
		p := part[0]
		left -= len(part)
		t.say(2, red, string(p.Reason)+"  ", report.NameAndOthers(p.Pod.Key, len(part)))
		t.explain(p.Finding)
		if t.layout.Wide {
			t.rejections(p.Rejections)
		}
	}
	t.more(2, left, "more pod")
}

// rejections writes each objection once, after the groups that have it.
func (t *planPrinter) rejections(all []plan.Rejection) {
	for _, alike := range list.GroupBy(all, func(r plan.Rejection) string { return report.Sentence(r.Finding) }) {
		groups := list.Map(alike, func(r plan.Rejection) string { return r.Group })
		t.say(detail, plain, "", strings.Join(groups, ", ")+": "+report.Sentence(alike[0].Finding))
	}
}

func (t *planPrinter) actions() {
	p := t.Plan
	going := report.DueDisruptions(p)
	leaving := report.NodeList(list.Pick(p.Nodes, func(n *plan.NodeVerdict) bool { return n.Reason == plan.ReasonLeaving }))
	t.heading("Actions")
	if len(p.ScaleUps)+len(p.Rollbacks)+len(going)+len(leaving)+len(p.Descheduling.Moves) == 0 {
		t.line("  none")
	}
	shown := t.shown(len(p.ScaleUps), few)
	for _, up := range p.ScaleUps[:shown] {
		t.say(2, green, "+ ", explain.ScaleUpTitle(up))
		t.explain(up.Finding)
	}
	t.more(2, len(p.ScaleUps)-shown, "more scale-up")

	shown = t.shown(len(p.Rollbacks), few)
	for _, r := range p.Rollbacks[:shown] {
		t.say(2, red, "x ", explain.RollbackTitle(r))
		t.explain(r.Finding)
	}
	t.more(2, len(p.Rollbacks)-shown, "more roll-back")
	t.removals(going)
	if len(leaving) > 0 {
		t.say(2, yellow, "- ", explain.LeavingTitle(leaving))
	}
	t.moves()
}

func (t *planPrinter) removals(going []plan.Disruption) {
	shown := t.shown(len(going), few)
	var rest report.NodeList
	moves := 0
	for i, r := range going {
		at, _ := slices.BinarySearchFunc(t.Plan.Nodes, r.Node, func(n plan.NodeVerdict, name string) int {
			return cmp.Compare(n.Node.Name, name)
		})
		n := &t.Plan.Nodes[at]
		if i >= shown {
			rest = append(rest, n)
			moves += len(r.Moves)
			continue
		}
		t.explained[r.Node] = r.Finding == n.Finding
		t.say(2, yellow, "- ", explain.RemovalTitle(n))
		t.explain(r.Finding)
		listed := len(r.Moves)
		if !t.layout.Wide && listed > few {
			listed, t.abridged = few-2, true
		}
		for _, m := range r.Moves[:listed] {
			what := text.Either(m.To == "", "evict "+m.Pod.Key, "move "+m.Pod.Key+" to "+m.To)
			t.say(detail, plain, "", what+text.Either(m.Surge > 0, ", replacement first", ""))
		}
		t.more(detail, len(r.Moves)-listed, "more pod")
	}
	if len(rest) > 0 {
		t.say(2, yellow, "- ", fmt.Sprintf("remove %s with %s to move, saving %s a month",
			report.Plural(len(rest), "more node"), report.Plural(moves, "pod"), report.Monthly(rest.Cost())))
	}
}
