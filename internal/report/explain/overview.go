package explain

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/report/journal"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Overview is a whole View in the words of bellows explain, for the web page to lay out. Its JSON is no contract.
type Overview struct {
	Time      time.Time    `json:"time"`
	Figures   []figure     `json:"figures"`
	Blockers  []figure     `json:"blockers"`
	Alerts    []string     `json:"alerts"`
	Warnings  []string     `json:"warnings"`
	Groups    []groupCards `json:"shelves"`
	Sections  []section    `json:"sections"`
	Pending   []card       `json:"pending"`
	Demands   []card       `json:"demands,omitempty"`
	Advice    []Passage    `json:"advice,omitempty"`
	Decisions []mark       `json:"decisions"`
	Shared    *Shared      `json:"shared"`
}

type figure struct {
	Label string `json:"label"`
	Value string `json:"value"`
	Note  string `json:"note"`
	// Caveat says that the Value is partial, if it is.
	Caveat string `json:"caveat,omitempty"`
}

// groupCards is a group with its nodes. The nodes that are in none are listed without a Group.
type groupCards struct {
	Group *card  `json:"group"`
	Nodes []card `json:"nodes"`
}

// card is one Answer.
type card struct {
	Subject
	// residents are the pods on a node, or the pending pods of one class and verdict.
	residents

	Headline string          `json:"headline"`
	Facts    string          `json:"facts"`
	Tone     string          `json:"tone"`
	Passages []sharedPassage `json:"passages"`
	Fill     float64         `json:"fill,omitempty"`
	Labels   []int           `json:"labels,omitempty"`  // in the shared texts
	Percent  string          `json:"percent,omitempty"` // the Fill as the text has it
	Note     nodeNote        `json:"note,omitzero"`
}

type mark struct {
	Time   time.Time     `json:"time"`
	Action report.Action `json:"action"`
	Failed bool          `json:"failed,omitempty"`
	Title  string        `json:"title"`
	Detail string        `json:"detail"`
	Fix    string        `json:"fix,omitempty"`
	Node   string        `json:"node,omitempty"`
	Group  string        `json:"group,omitempty"`
}

func (o *Overview) cardOf(e Answer, tone string) card {
	passages := list.Map(e.Passages(), o.Shared.passage)
	return card{Subject: e.Subject, Headline: e.Headline(), Facts: e.Facts(), Tone: tone, Passages: passages}
}

// thorough is the most nodes for which a page has all of each one's further causes.
const thorough = 300

// NewOverview renders a View and what led up to it, with further warnings about its input.
func NewOverview(v *report.View, j journal.Journal, warnings []string) *Overview {
	x := newExplainer(v, j)
	x.brief = len(v.Plan.Nodes) > thorough
	o := &Overview{Time: v.Time, Pending: []card{}, Figures: figuresOf(v), Sections: x.sections()}
	o.Shared = newShared(func(name string) bool { return x.nodes[name] != nil })
	o.Warnings = slices.Concat(warnings, v.Warnings(), v.Plan.Descheduling.Skipped, report.GroupWarningTexts(v.Plan))
	if saved := SavingOf(v); saved != nil {
		o.Figures = slices.Insert(o.Figures, 2, saved.figure())
	}
	if h := v.Plan.Halted; h != nil {
		o.Alerts = append(o.Alerts, "Halted: "+report.Sentence(*h))
	}
	if v.Snapshot.Pause.Active(v.Time) {
		o.Alerts = append(o.Alerts, "Paused: "+report.Sentence(report.PauseFinding(v.Snapshot.Pause)))
	}
	o.addPending(v)
	o.Advice = advicePassages(v)
	o.addDemands(v.Plan)
	o.addQuotas(v.Plan)
	o.addGroups(x)
	for _, h := range report.NodeList(list.Pick(v.Plan.Nodes, report.Blocked)).Split(report.NodeReason) {
		o.Blockers = append(o.Blockers,
			figure{Label: report.NodeReason(h[0]), Value: report.Monthly(h.Cost()), Note: report.Plural(len(h), "node")})
	}
	for _, e := range j {
		if e.Outcome != report.Started {
			o.Decisions = append(o.Decisions,
				mark{e.Time, e.Action, e.Outcome == report.Failed, e.Title(), e.Detail(), e.Fix, e.Node, e.Group})
		}
	}
	return o
}

// addPending gives one card to the pods of a class that have the same verdict. Stuck pods come first.
func (o *Overview) addPending(v *report.View) {
	type alike struct {
		*cluster.Class
		cluster.Finding
	}
	all := list.Pick(v.Plan.Pods, func(*plan.PodVerdict) bool { return true })
	slices.SortStableFunc(all, func(a, b *plan.PodVerdict) int {
		return plan.TrueFirst(a.Outcome == plan.Stuck, b.Outcome == plan.Stuck)
	})
	for _, pods := range list.GroupBy(all, func(p *plan.PodVerdict) alike { return alike{p.Pod.Class, p.Finding} }) {
		e := pendingPod(pods[0])
		c := o.cardOf(e, e.Verdict)
		c.residents = o.Shared.residents(v.Snapshot, list.Map(pods, podOf))
		o.Pending = append(o.Pending, c)
	}
}

func (o *Overview) addGroups(x *explainer) {
	nodes := map[string][]card{}
	for i := range x.Plan.Nodes {
		n := &x.Plan.Nodes[i]
		c := o.cardOf(x.node(n), x.tone(n))
		c.Fill, c.Percent, c.Note = report.Round(n.Utilization), report.Percent(n.Utilization), noteOf(n)
		c.residents = o.Shared.residents(x.Snapshot, n.Node.Pods)
		for _, key := range slices.Sorted(maps.Keys(n.Node.Labels)) {
			c.Labels = append(c.Labels, o.Shared.text(key+"="+n.Node.Labels[key]))
		}
		nodes[n.Group] = append(nodes[n.Group], c)
	}
	for _, g := range x.Plan.Groups {
		e := x.group(g.Group.ID)
		o.Groups = append(o.Groups, groupCards{new(o.cardOf(e, groupTone(g, e.Verdict))), nodes[g.Group.ID]})
		delete(nodes, g.Group.ID)
	}
	// The halves of a Plan may be of different moments, so a node can name a group that has just gone.
	var rest []card
	for _, group := range slices.Sorted(maps.Keys(nodes)) {
		rest = append(rest, nodes[group]...)
	}
	if len(rest) > 0 {
		o.Groups = append(o.Groups, groupCards{Nodes: rest})
	}
}

// groupTone names the colour of a group on the page.
func groupTone(g plan.GroupVerdict, verdict string) string {
	switch {
	case len(report.GroupTroubles(g)) > 0:
		return "blocked"
	case verdict == "grow":
		return "grow"
	case verdict == "shrink":
		return "going"
	}
	return "used"
}

// tone names the colour of a node on the page.
func (x *explainer) tone(n *plan.NodeVerdict) string {
	switch {
	case n.Remove:
		return "going"
	case report.Blocked(n):
		return "blocked"
	case report.Deferred(n):
		return "deferred"
	case x.disruptions[n.Node.Name] != nil:
		return "waiting"
	}
	return text.Either(n.Group == "", "unmanaged", "used")
}

func figuresOf(v *report.View) []figure {
	s := Summarize(v)
	held := report.NodeList(list.Pick(v.Plan.Nodes, report.Blocked))
	stuck := list.Pick(v.Plan.Pods, func(p *plan.PodVerdict) bool { return p.Outcome == plan.Stuck })
	added := 0
	going := list.Pick(v.Plan.Nodes, func(n *plan.NodeVerdict) bool { return n.Remove })
	for _, up := range v.Plan.ScaleUps {
		added += up.To - up.From
	}
	size := report.Plural(s.Nodes, "node") + ", " + report.Plural(s.Pods, "pod")
	changes := fmt.Sprintf("%s to add, %s to remove", report.Thousands(added), report.Thousands(len(going)))
	return []figure{
		{"Cost a month", report.Monthly(s.HourlyCost, s.CostEstimated), size, ""},
		{"As planned", report.Monthly(s.PlannedHourlyCost, s.CostEstimated), changes, s.Caveat()},
		{"Held by blockers", report.Monthly(held.Cost()), "a month, on " + report.Plural(len(held), "node"), ""},
		{"Pending pods", report.Thousands(s.Pending), report.Thousands(len(stuck)) + " stuck", ""},
	}
}
