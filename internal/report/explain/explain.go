// Package explain turns a View into structured answers. [Ask] answers bellows explain for one node, pod or group,
// [WritePlanJSON] writes the JSON of bellows plan, and [NewOverview] has the data of the web page.
package explain

import (
	"cmp"
	"fmt"
	"iter"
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

// Answer is all that a Plan says of one node, pod, group or demand. docs/reference/explain.md describes its JSON, which is
// stable, and is also how the controller answers the command.
type Answer struct {
	Subject

	Verdict string `json:"verdict"`
	report.Why
	Also []report.Why `json:"also"`

	Group         string         `json:"group,omitempty"`
	Node          string         `json:"node,omitempty"`
	State         plan.NodeState `json:"state,omitempty"`
	Utilization   *float64       `json:"utilization,omitempty"`
	UnneededSince time.Time      `json:"unneededSince,omitzero"`
	Replace       cluster.Reason `json:"replace,omitempty"`
	Size          *groupSize     `json:"size,omitempty"`
	Room          *room          `json:"room,omitempty"`
	HourlyPrice   float64        `json:"hourlyPrice,omitempty"`
	Estimated     bool           `json:"priceEstimated,omitempty"`

	Rejections []rejection             `json:"refusals,omitempty"`
	Moves      []eviction              `json:"moves,omitempty"`
	Violations []report.ViolationEntry `json:"violations,omitempty"`
	// Nodes are a group's, and Rejected the stuck pods that it cannot help.
	Nodes    []nameAndCount  `json:"nodes,omitempty"`
	Rejected []nameAndCount  `json:"refused,omitempty"`
	History  journal.Journal `json:"history,omitempty"`
	// Members names all of a group's nodes.
	Members []string `json:"members,omitempty"`

	Time time.Time `json:"time"`
	// Source is FromController, FromCluster or FromDump.
	Source   string   `json:"source"`
	Warnings []string `json:"warnings"`
}

type groupSize struct {
	Target   int `json:"target"`
	Min      int `json:"min"`
	Max      int `json:"max"`
	Ready    int `json:"ready"`
	Arriving int `json:"arriving"`
}

// nameAndCount is some nodes or pods with one reason, told through the first of them.
type nameAndCount struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
	report.Why
}

// The sources of an Answer.
const (
	FromController = "controller"
	FromCluster    = "cluster"
	FromDump       = "dump"
)

// Ask answers for a Subject. A node that is gone is answered from the journal, and any other name that the View
// lacks is an *UnknownError.
func Ask(v *report.View, j journal.Journal, s Subject, source string) (*Answer, error) {
	x := newExplainer(v, j)
	var a Answer
	name, ok := s.resolve(x.names(s.Kind))
	switch {
	case !ok:
		return nil, &UnknownError{s, s.nearest(x.names(s.Kind))}
	case s.Kind == cluster.SubjectGroup && x.unscaled()[name] != nil:
		a = unscaledGroup(name, x.unscaled()[name])
	case s.Kind == cluster.SubjectGroup:
		a = x.group(name)
		for _, n := range x.members[name] {
			a.Members = append(a.Members, n.Node.Name)
		}
	case s.Kind == cluster.SubjectPod:
		a = x.pod(name)
	case s.Kind == plan.SubjectQuota:
		a = x.quota(name)
	case s.Kind != cluster.SubjectNode:
		a = demandAnswer(plan.VerdictOn(v.Plan.Demands, cluster.Subject{Kind: s.Kind, Name: name}))
	case x.nodes[name] != nil:
		a = x.node(x.nodes[name])
	default:
		a = x.gone(name)
	}
	a.Time = v.Time.UTC()
	a.Source = source
	a.Warnings = warningsOf(v, nil)
	return &a, nil
}

// explainer is a View with indexes, so that answering for every object takes no longer than their answers are.
type explainer struct {
	*report.View

	journal     journal.Journal
	nodes       map[string]*plan.NodeVerdict
	disruptions map[string]*plan.Disruption
	moves       map[string][]plan.Move
	violations  map[string][]plan.Violation
	history     map[Subject]journal.Journal
	members     map[string]report.NodeList // by group
	rejected    [][]*plan.PodVerdict       // the pods that have rejections, by class
	// inquiry is made when it is first needed, unless the explainer is brief.
	inquiry plan.Inquiry
	brief   bool
}

func newExplainer(v *report.View, j journal.Journal) *explainer {
	x := &explainer{
		View: v, journal: j, nodes: map[string]*plan.NodeVerdict{}, disruptions: map[string]*plan.Disruption{},
		moves: map[string][]plan.Move{}, violations: map[string][]plan.Violation{},
		history: map[Subject]journal.Journal{}, members: map[string]report.NodeList{},
	}
	for i := range v.Plan.Nodes {
		n := &v.Plan.Nodes[i]
		x.nodes[n.Node.Name] = n
		x.members[n.Group] = append(x.members[n.Group], n)
	}
	for _, e := range j {
		for _, s := range []Subject{{Kind: cluster.SubjectNode, Name: e.Node}, {Kind: cluster.SubjectGroup, Name: e.Group}} {
			if s.Name != "" {
				x.history[s] = append(x.history[s], e)
			}
		}
	}
	stuck := list.Pick(v.Plan.Pods, func(p *plan.PodVerdict) bool { return len(p.Rejections) > 0 })
	x.rejected = list.GroupBy(stuck, func(p *plan.PodVerdict) *cluster.Class { return p.Pod.Class })
	for i := range v.Plan.Disruptions {
		r := &v.Plan.Disruptions[i]
		x.disruptions[r.Node] = r
		x.moves[r.Node] = slices.Clip(r.Moves)
	}
	for _, m := range v.Plan.Descheduling.Moves {
		x.moves[m.From] = append(x.moves[m.From], m)
	}
	for _, violation := range v.Plan.Descheduling.Violations {
		x.violations[violation.Node] = append(x.violations[violation.Node], violation)
	}
	return x
}

// historyOf returns the latest entries about a node or a group.
func (x *explainer) historyOf(kind, name string) journal.Journal {
	return x.history[Subject{Kind: kind, Name: name}].Last()
}

func (x *explainer) names(kind string) iter.Seq[string] {
	var names []string
	switch kind {
	case cluster.SubjectGroup:
		names = list.Map(x.Plan.Groups, func(g plan.GroupVerdict) string { return g.Group.ID })
		names = slices.AppendSeq(names, maps.Keys(x.unscaled()))
	case cluster.SubjectPod:
		names = list.Map(x.Plan.Pods, func(p plan.PodVerdict) string { return p.Pod.Key })
		for _, n := range x.nodes {
			names = append(names, list.Map(n.Node.Pods, report.PodKey)...)
		}
		names = slices.AppendSeq(names, maps.Keys(x.Snapshot.Finished))
	case cluster.SubjectNode:
		names = list.Map(x.Plan.Nodes, func(n plan.NodeVerdict) string { return n.Node.Name })
		for _, e := range x.journal {
			if e.Node != "" {
				names = append(names, e.Node)
			}
		}
	case plan.SubjectQuota:
		names = list.Map(x.Plan.Quotas, func(q plan.QuotaVerdict) string { return q.Name })
	default:
		for _, d := range x.Plan.Demands {
			if d.Of.Kind == kind {
				names = append(names, d.Of.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Values(slices.Compact(names))
}

func (x *explainer) node(n *plan.NodeVerdict) Answer { return x.nodeWith(n, x.causes(n)) }

func (x *explainer) nodeWith(n *plan.NodeVerdict, causes []plan.FurtherCause) Answer {
	name := n.Node.Name
	e := Answer{
		Subject:     Subject{Kind: cluster.SubjectNode, Name: name},
		Verdict:     report.VerdictWord(n.Remove),
		Why:         whyOfCause(causes[0]),
		Also:        list.Map(causes[1:], whyOfCause),
		Group:       n.Group,
		State:       n.State,
		Replace:     report.ReplacedFor(n),
		Utilization: new(report.Round(n.Utilization)),
		HourlyPrice: report.Round(n.Price.Hourly),
		Estimated:   n.Price.Estimated,
		Moves:       list.Map(x.moves[name], evictionOf),
		Violations:  list.Map(x.violations[name], report.ViolationOf),
		History:     x.historyOf(cluster.SubjectNode, name),
	}
	if r := x.disruptions[name]; r != nil && r.Since.Before(x.Time) {
		e.UnneededSince = r.Since.UTC().Truncate(time.Second)
	}
	return e
}

// causes has a node's verdict, its other causes, and then those that the planner's decision had no need of.
func (x *explainer) causes(n *plan.NodeVerdict) []plan.FurtherCause {
	var further []plan.FurtherCause
	if !x.brief && x.Inquire != nil && !n.Complete {
		if x.inquiry == nil {
			x.inquiry = x.Inquire()
		}
		further = x.inquiry(n)
	}
	whole := n.Completed(further)
	all := []plan.FurtherCause{{Finding: whole.Finding}}
	for _, f := range whole.Also {
		all = append(all, plan.FurtherCause{Finding: f})
	}
	for i, c := range further {
		all[len(all)-len(further)+i].Pods = c.Pods
	}
	return all
}

func whyOfCause(c plan.FurtherCause) report.Why { return report.WhyOf(c.Finding) }

// gone leads with the decision to remove the node, unless that was cancelled.
func (x *explainer) gone(name string) Answer {
	e := Answer{
		Subject: Subject{Kind: cluster.SubjectNode, Name: name}, Verdict: "gone", Also: []report.Why{},
		History: x.historyOf(cluster.SubjectNode, name),
	}
	e.Message = "it is no longer in the cluster, and the journal does not show that Bellows removed it"
	for _, entry := range slices.Backward(e.History) {
		e.Group = cmp.Or(e.Group, entry.Group)
		if entry.Action == report.CancelScaleDown {
			break
		}
		began := entry.Outcome == report.Started || entry.Outcome == report.Done || entry.Outcome == report.Unclear
		if entry.Action == report.Remove && began {
			what := text.Either(entry.Outcome == report.Done, "removed it", "began to remove it")
			e.Reason = entry.Reason
			e.Message = fmt.Sprintf("Bellows %s at %s: %s", what, report.Stamp(entry.Time), entry.Message)
			break
		}
	}
	return e
}

func (x *explainer) pod(key string) Answer {
	if i := slices.IndexFunc(x.Plan.Pods, func(p plan.PodVerdict) bool { return p.Pod.Key == key }); i >= 0 {
		return pendingPod(&x.Plan.Pods[i])
	}
	i := slices.IndexFunc(x.Plan.Nodes, func(n plan.NodeVerdict) bool {
		return slices.ContainsFunc(n.Node.Pods, func(p *cluster.Pod) bool { return p.Key == key })
	})
	if i < 0 {
		p := x.Snapshot.Finished[key]
		return Answer{
			Subject: Subject{Kind: cluster.SubjectPod, Name: key}, Verdict: "ended", Node: p.Node, Also: []report.Why{},
			Why: report.Why{Message: fmt.Sprintf("its phase is %s, so it holds no room and keeps no node", p.Phase)},
		}
	}
	return x.runningPod(key, &x.Plan.Nodes[i])
}

func pendingPod(p *plan.PodVerdict) Answer {
	return Answer{
		Subject: Subject{Kind: cluster.SubjectPod, Name: p.Pod.Key},
		Verdict: string(p.Outcome), Why: report.WhyOf(p.Finding), Also: []report.Why{}, Group: p.Group,
		Rejections: rejectionsOf(p),
	}
}

func rejectionsOf(p *plan.PodVerdict) []rejection {
	return list.Map(p.Rejections, func(r plan.Rejection) rejection { return rejection{r.Group, report.WhyOf(r.Finding)} })
}

// runningPod picks from its node's Answer what is about the pod.
func (x *explainer) runningPod(key string, n *plan.NodeVerdict) Answer {
	causes := x.causes(n)
	node := x.nodeWith(n, causes)
	e := Answer{
		Subject: Subject{Kind: cluster.SubjectPod, Name: key},
		Verdict: text.Either(n.Remove, "leave", "stay"),
		Why:     node.Why, Also: []report.Why{}, Group: n.Group, Node: node.Name,
		Moves:      slices.DeleteFunc(node.Moves, func(m eviction) bool { return m.Pod != key }),
		Violations: slices.DeleteFunc(node.Violations, func(v report.ViolationEntry) bool { return v.Pod != key }),
	}
	e.Message = fmt.Sprintf("its node %s %s: %s", node.Name, text.Either(n.Remove, "goes", "stays"), node.Message)
	var own []report.Why
	for _, c := range causes {
		if c.IsAboutPod(key) || slices.Contains(c.Pods, key) {
			own = append(own, report.WhyOf(c.Finding))
		}
	}
	switch {
	case len(e.Moves) > 0 && e.Moves[0].Reason != plan.ReasonNodeRemoval && e.Moves[0].Message != "":
		e.Verdict = "move"
		e.Why = report.Why{Reason: e.Moves[0].Reason, Message: e.Moves[0].Message}
	case len(e.Moves) > 0 && n.Remove:
		e.Verdict = "move"
	case len(own) > 0 && !n.Remove:
		e.Verdict, e.Why, e.Also = "block", own[0], own[1:]
	}
	return e
}

func (x *explainer) group(id string) Answer {
	at := slices.IndexFunc(x.Plan.Groups, func(g plan.GroupVerdict) bool { return g.Group.ID == id })
	g := &x.Plan.Groups[at]
	e := Answer{
		Subject: Subject{Kind: cluster.SubjectGroup, Name: id},
		Verdict: "keep", Why: report.WhyOf(g.Finding), Also: []report.Why{},
		HourlyPrice: report.Round(g.Price.Hourly), Estimated: g.Price.Estimated,
		Size:    &groupSize{g.Group.Target, g.Group.Min, g.Group.Max, g.Counts.Ready, g.Counts.Arriving},
		History: x.historyOf(cluster.SubjectGroup, id),
	}
	if f := x.Plan.Halted; f != nil && f.Reason != g.Reason {
		e.Also = append(e.Also, report.WhyOf(*f))
	}
	e.Also = append(e.Also, list.Map(report.GroupWarnings(*g), report.WhyOf)...)
	for _, h := range x.members[id].Split(report.NodeReason) {
		e.Nodes = append(e.Nodes, nameAndCount{h[0].Node.Name, len(h), report.WhyOf(h[0].Finding)})
		if h[0].Remove {
			e.Verdict = "shrink"
		}
	}
	for _, r := range x.Plan.Rollbacks {
		if r.Group == id {
			e.Verdict = "shrink"
			e.Also = append(e.Also, report.WhyOf(r.Finding))
		}
	}
	for _, up := range x.Plan.ScaleUps {
		if up.Group == id {
			e.Verdict = "grow"
			up.Message = fmt.Sprintf("it grows from %d to %d: %s", up.From, up.To, up.Message)
			e.Also = append(e.Also, report.WhyOf(up.Finding))
		}
	}
	for _, pods := range x.rejected {
		i, found := slices.BinarySearchFunc(pods[0].Rejections, id, func(r plan.Rejection, id string) int {
			return cmp.Compare(r.Group, id)
		})
		if found {
			e.Rejected = append(e.Rejected,
				nameAndCount{pods[0].Pod.Key, len(pods), report.WhyOf(pods[0].Rejections[i].Finding)})
		}
	}
	return e
}

// warningsOf has the warnings for a JSON document, after those about its input. It is never nil.
func warningsOf(v *report.View, input []string) []string {
	all := slices.Concat(input, v.Warnings(), v.Plan.Descheduling.Skipped, report.PauseWarnings(v))
	return append([]string{}, all...)
}
