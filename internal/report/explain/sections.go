package explain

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

// section is one that the text of a plan has too. Each of its rows leads to a card, which has the rest.
type section struct {
	Title string `json:"title"`
	Note  string `json:"note,omitempty"`
	Rows  []row  `json:"rows"`
}

type row struct {
	Subject

	Tone    string         `json:"tone"`
	Reason  cluster.Reason `json:"reason"`
	Title   string         `json:"title"`
	Message string         `json:"message"`
}

func nodeRow(name, tone, title string, f cluster.Finding) row {
	return row{Subject{Kind: cluster.SubjectNode, Name: name}, tone, f.Reason, title, f.Message}
}

func groupRow(id, tone, title string, f cluster.Finding) row {
	return row{Subject{Kind: cluster.SubjectGroup, Name: id}, tone, f.Reason, title, f.Message}
}

// ScaleUpTitle says a planned scale-up and its cost.
func ScaleUpTitle(up plan.ScaleUp) string {
	cost := report.Monthly(float64(up.To-up.From)*up.Price.Hourly, up.Price.Estimated)
	return fmt.Sprintf("grow %s from %d to %d, for %s a month", up.Group, up.From, up.To, cost)
}

// RollbackTitle says a planned roll-back.
func RollbackTitle(r plan.Rollback) string {
	return fmt.Sprintf("give up on %s of %s", report.Plural(RollbackOf(r).Machines, "machine"), r.Group)
}

// RemovalTitle says a planned removal and its saving.
func RemovalTitle(n *plan.NodeVerdict) string {
	return fmt.Sprintf("remove %s, saving %s a month", n.Node.Name, report.Monthly(n.Price.Hourly, n.Price.Estimated))
}

// LeavingTitle says the removals that have begun, of which there must be one.
func LeavingTitle(leaving report.NodeList) string {
	return fmt.Sprintf("finish removing %s, saving %s a month",
		report.NameAndOthers(leaving[0].Node.Name, len(leaving)), report.Monthly(leaving.Cost()))
}

// MoveTitle says a move that a descheduling policy makes.
func MoveTitle(m plan.Move) string {
	if m.To == "" {
		return "evict " + m.Pod.Key + " from " + m.From
	}
	title := "move " + m.Pod.Key + " from " + m.From + " to " + m.To
	if len(m.Avoid) > 0 {
		title += ", with a soft taint on " + strings.Join(m.Avoid, ", ")
	}
	return title
}

// Replacements are the nodes that wait to be replaced or have been given notice, unless they are among the blocked.
func Replacements(p *plan.Plan) (title string, waiting report.NodeList) {
	waiting = list.Pick(p.Nodes, func(n *plan.NodeVerdict) bool {
		return (n.Replace != nil || n.Reason == plan.ReasonInterrupted) && !n.Remove && !report.Blocked(n)
	})
	return report.Plural(len(waiting), "node") + " to be replaced", waiting
}

// Violations are those that a policy leaves alone, by strategy and reason, the commonest first.
func Violations(p *plan.Plan) (title string, parts [][]*plan.Violation) {
	all := list.Pick(p.Descheduling.Violations, func(*plan.Violation) bool { return true })
	parts = list.GroupBy(all, func(v *plan.Violation) [2]cluster.Reason { return [2]cluster.Reason{v.Strategy, v.Reason} })
	slices.SortStableFunc(parts, func(a, b []*plan.Violation) int { return len(b) - len(a) })
	return report.Plural(len(all), "violation") + text.Either(len(all) == 1, " is", " are") + " left alone", parts
}

// sections returns those that have rows, in the order of the text.
func (x *explainer) sections() []section {
	all := []section{x.actionSection(), x.replacementSection(), x.violationSection(), x.outlookSection()}
	return slices.DeleteFunc(all, func(s section) bool { return len(s.Rows) == 0 })
}

func (x *explainer) actionSection() section {
	var rows []row
	for _, up := range x.Plan.ScaleUps {
		rows = append(rows, groupRow(up.Group, "grow", ScaleUpTitle(up), up.Finding))
	}
	for _, r := range x.Plan.Rollbacks {
		rows = append(rows, groupRow(r.Group, "stuck", RollbackTitle(r), r.Finding))
	}
	for _, d := range report.DueDisruptions(x.Plan) {
		if n := x.nodes[d.Node]; n != nil {
			rows = append(rows, nodeRow(d.Node, "going", RemovalTitle(n), d.Finding))
		}
	}
	for _, n := range list.Pick(x.Plan.Nodes, func(n *plan.NodeVerdict) bool { return n.Reason == plan.ReasonLeaving }) {
		rows = append(rows, nodeRow(n.Node.Name, "going", LeavingTitle(report.NodeList{n}), n.Finding))
	}
	for _, m := range x.Plan.Descheduling.Moves {
		rows = append(rows, nodeRow(m.From, "deferred", MoveTitle(m), cluster.Finding{Reason: m.Reason, Message: m.Message}))
	}
	return section{Title: "Actions", Rows: rows}
}

func (x *explainer) replacementSection() section {
	title, waiting := Replacements(x.Plan)
	return section{Title: title, Rows: list.Map(waiting, func(n *plan.NodeVerdict) row {
		return nodeRow(n.Node.Name, "waiting", n.Node.Name, n.Finding)
	})}
}

func (x *explainer) violationSection() section {
	title, parts := Violations(x.Plan)
	return section{Title: title, Rows: list.Map(parts, func(part []*plan.Violation) row {
		v := part[0]
		who := report.NameAndOthers(report.ViolationSubject(v), len(part))
		return nodeRow(v.Node, "blocked", who+", under "+string(v.Strategy), v.Finding)
	})}
}

func (x *explainer) outlookSection() section {
	title, all := report.Outlooks(x.Plan)
	return section{title, text.Either(len(all) > 1, report.OutlookCaveat, ""), list.Map(all, func(o report.Outlook) row {
		name, note := o.Node.Node.Name, noteOf(o.Node)
		return nodeRow(name, note.Tone, name+": "+note.Text, o.Finding)
	})}
}

// nodeNote is what tells a node from others with the same reason.
type nodeNote struct {
	Text string `json:"text"`
	Tone string `json:"tone"`
}

func noteOf(n *plan.NodeVerdict) nodeNote {
	switch o, found := report.OutlookOf(n); {
	case found && o.Free():
		return nodeNote{"could go if it were in a group", "going"}
	case found && o.Fits:
		return nodeNote{"also kept by " + o.KeptBy, "blocked"}
	case found:
		return nodeNote{"its pods fit nowhere else", "used"}
	case n.Replace != nil:
		return nodeNote{"to be replaced (" + string(n.Replace.Reason) + ")", "waiting"}
	}
	return nodeNote{}
}
