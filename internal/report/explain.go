package report

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// Explanation is all that a Plan says of one node, pod or group. docs/reference/explain.md describes its JSON, which is
// stable, and is also how the controller answers the command.
type Explanation struct {
	Subject

	Verdict string `json:"verdict"`
	why
	Also []why `json:"also"`

	Group         string         `json:"group,omitempty"`
	Node          string         `json:"node,omitempty"`
	State         plan.NodeState `json:"state,omitempty"`
	Utilization   *float64       `json:"utilization,omitempty"`
	UnneededSince time.Time      `json:"unneededSince,omitzero"`
	Size          *groupSize     `json:"size,omitempty"`
	HourlyPrice   float64        `json:"hourlyPrice,omitempty"`
	Estimated     bool           `json:"priceEstimated,omitempty"`

	Refusals   []refusal        `json:"refusals,omitempty"`
	Moves      []eviction       `json:"moves,omitempty"`
	Violations []violationEntry `json:"violations,omitempty"`
	// Nodes are a group's, and Refused the stuck pods that it cannot help.
	Nodes   []bunch `json:"nodes,omitempty"`
	Refused []bunch `json:"refused,omitempty"`
	History Journal `json:"history,omitempty"`
}

type groupSize struct {
	Target   int `json:"target"`
	Min      int `json:"min"`
	Max      int `json:"max"`
	Ready    int `json:"ready"`
	Arriving int `json:"arriving"`
}

// bunch is some nodes or pods with one reason, told through the first of them.
type bunch struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
	why
}

// Answer is an Explanation, with where it comes from.
type Answer struct {
	Explanation

	Time time.Time `json:"time"`
	// Source is "controller", "cluster" or "dump".
	Source   string   `json:"source"`
	Warnings []string `json:"warnings"`
}

// The sources of an Answer.
const (
	FromController = "controller"
	FromCluster    = "cluster"
	FromDump       = "dump"
)

// Explain answers for a Subject. A node that is gone is answered from the journal, and any other name that the View
// lacks is an *UnknownError.
func Explain(v *View, j Journal, s Subject, source string) (*Answer, error) {
	x := newExplainer(v, j)
	a := &Answer{Time: v.Time.UTC(), Source: source, Warnings: append([]string{}, slices.Concat(v.Warnings(), v.Plan.Descheduling.Skipped, pauseWarnings(v))...)}
	name, ok := s.resolve(x.names(s.Kind))
	switch {
	case !ok:
		return nil, &UnknownError{s, s.nearest(x.names(s.Kind))}
	case s.Kind == groupKind && x.unscaled()[name] != nil:
		a.Explanation = unscaledGroup(name, x.unscaled()[name])
	case s.Kind == groupKind:
		a.Explanation = x.group(name)
	case s.Kind == podKind:
		a.Explanation = x.pod(name)
	case x.nodes[name] != nil:
		a.Explanation = x.node(x.nodes[name])
	default:
		a.Explanation = x.gone(name)
	}
	return a, nil
}

// explainer is a View, indexed by node.
type explainer struct {
	*View

	journal    Journal
	nodes      map[string]*plan.NodeVerdict
	removals   map[string]*plan.Disruption
	moves      map[string][]plan.Move
	violations map[string][]plan.Violation
	// inquiry is made when it is first needed, unless the explainer is brief.
	inquiry plan.Inquiry
	brief   bool
}

func newExplainer(v *View, j Journal) *explainer {
	x := &explainer{
		View: v, journal: j, nodes: map[string]*plan.NodeVerdict{}, removals: map[string]*plan.Disruption{},
		moves: map[string][]plan.Move{}, violations: map[string][]plan.Violation{},
	}
	for i := range v.Plan.Nodes {
		x.nodes[v.Plan.Nodes[i].Node.Name] = &v.Plan.Nodes[i]
	}
	for i := range v.Plan.Disruptions {
		r := &v.Plan.Disruptions[i]
		x.removals[r.Node], x.moves[r.Node] = r, slices.Clip(r.Moves)
	}
	for _, m := range v.Plan.Descheduling.Moves {
		x.moves[m.From] = append(x.moves[m.From], m)
	}
	for _, violation := range v.Plan.Descheduling.Violations {
		x.violations[violation.Node] = append(x.violations[violation.Node], violation)
	}
	return x
}

func (x *explainer) names(kind string) iter.Seq[string] {
	var names []string
	switch kind {
	case groupKind:
		names = mapped(x.Plan.Groups, func(g plan.GroupVerdict) string { return g.Group.ID })
		names = slices.AppendSeq(names, maps.Keys(x.unscaled()))
	case podKind:
		names = mapped(x.Plan.Pods, func(p plan.PodVerdict) string { return p.Pod.Key })
		for _, n := range x.nodes {
			names = append(names, mapped(n.Node.Pods, podKey)...)
		}
		names = slices.AppendSeq(names, maps.Keys(x.Snapshot.Finished))
	default:
		names = mapped(x.Plan.Nodes, func(n plan.NodeVerdict) string { return n.Node.Name })
		for _, e := range x.journal {
			if e.Node != "" {
				names = append(names, e.Node)
			}
		}
	}
	slices.Sort(names)
	return slices.Values(slices.Compact(names))
}

func podKey(p *cluster.Pod) string { return p.Key }

func (x *explainer) node(n *plan.NodeVerdict) Explanation { return x.nodeWith(n, x.causes(n)) }

func (x *explainer) nodeWith(n *plan.NodeVerdict, causes []plan.FurtherCause) Explanation {
	name := n.Node.Name
	e := Explanation{
		Subject: Subject{nodeKind, name}, Verdict: verdict(n.Remove), why: whyOf(n.Finding), Also: mapped(causes[1:], whyOfCause),
		Group: n.Group, State: n.State, Utilization: new(round(n.Utilization)), HourlyPrice: round(n.Price.Hourly), Estimated: n.Price.Estimated,
		Moves: mapped(x.moves[name], evictionOf), Violations: mapped(x.violations[name], violationOf),
		History: x.journal.last(func(e *Entry) bool { return e.Node == name }),
	}
	if r := x.removals[name]; r != nil && r.Since.Before(x.Time) {
		e.UnneededSince = r.Since.UTC().Truncate(time.Second)
	}
	return e
}

// causes has a node's verdict, its other causes, and then those that the planner's decision had no need of.
func (x *explainer) causes(n *plan.NodeVerdict) []plan.FurtherCause {
	all := []plan.FurtherCause{{Finding: n.Finding}}
	for _, f := range n.Also {
		all = append(all, plan.FurtherCause{Finding: f})
	}
	if x.brief || x.Inquire == nil {
		return all
	}
	if x.inquiry == nil {
		x.inquiry = x.Inquire()
	}
	return append(all, x.inquiry(n)...)
}

func whyOfCause(c plan.FurtherCause) why { return whyOf(c.Finding) }

// gone leads with the decision to remove the node, unless that was called off.
func (x *explainer) gone(name string) Explanation {
	e := Explanation{
		Subject: Subject{nodeKind, name}, Verdict: "gone", Also: []why{},
		History: x.journal.last(func(e *Entry) bool { return e.Node == name }),
	}
	e.Message = "it is no longer in the cluster, and the journal does not show that Bellows removed it"
	for _, entry := range slices.Backward(e.History) {
		e.Group = cmp.Or(e.Group, entry.Group)
		if entry.Action == CancelScaleDown {
			break
		}
		if entry.Action == Remove && slices.Contains([]Outcome{Started, Done, Unclear}, entry.Outcome) {
			what := choose(entry.Outcome == Done, "removed it", "began to remove it")
			e.Reason, e.Message = entry.Reason, fmt.Sprintf("Bellows %s at %s: %s", what, Stamp(entry.Time), entry.Message)
			break
		}
	}
	return e
}

func (x *explainer) pod(key string) Explanation {
	if i := slices.IndexFunc(x.Plan.Pods, func(p plan.PodVerdict) bool { return p.Pod.Key == key }); i >= 0 {
		e := pendingPod(&x.Plan.Pods[i])
		e.Refusals = refusalsOf(&x.Plan.Pods[i])
		return e
	}
	i := slices.IndexFunc(x.Plan.Nodes, func(n plan.NodeVerdict) bool {
		return slices.ContainsFunc(n.Node.Pods, func(p *cluster.Pod) bool { return p.Key == key })
	})
	if i < 0 {
		p := x.Snapshot.Finished[key]
		return Explanation{
			Subject: Subject{podKind, key}, Verdict: "ended", Node: p.Node, Also: []why{},
			why: why{Message: fmt.Sprintf("its phase is %s, so it holds no room and keeps no node", p.Phase)},
		}
	}
	return x.runningPod(key, &x.Plan.Nodes[i])
}

func pendingPod(p *plan.PodVerdict) Explanation {
	return Explanation{Subject: Subject{podKind, p.Pod.Key}, Verdict: string(p.Outcome), why: whyOf(p.Finding), Also: []why{}, Group: p.Group}
}

func refusalsOf(p *plan.PodVerdict) []refusal {
	return mapped(p.Rejections, func(r plan.Rejection) refusal { return refusal{r.Group, whyOf(r.Finding)} })
}

// runningPod picks from its node's Explanation what is about the pod.
func (x *explainer) runningPod(key string, n *plan.NodeVerdict) Explanation {
	causes := x.causes(n)
	node := x.nodeWith(n, causes)
	e := Explanation{
		Subject: Subject{podKind, key}, Verdict: choose(n.Remove, "leave", "stay"), why: node.why, Also: []why{}, Group: n.Group, Node: node.Name,
		Moves:      slices.DeleteFunc(node.Moves, func(m eviction) bool { return m.Pod != key }),
		Violations: slices.DeleteFunc(node.Violations, func(v violationEntry) bool { return v.Pod != key }),
	}
	e.Message = fmt.Sprintf("its node %s %s: %s", node.Name, choose(n.Remove, "goes", "stays"), node.Message)
	var own []why
	for _, c := range causes {
		if c.IsAboutPod(key) || slices.Contains(c.Pods, key) {
			own = append(own, whyOf(c.Finding))
		}
	}
	switch {
	case len(e.Moves) > 0 && e.Moves[0].Reason != plan.ReasonNodeRemoval && e.Moves[0].Message != "":
		e.Verdict, e.why = "move", why{Reason: e.Moves[0].Reason, Message: e.Moves[0].Message}
	case len(e.Moves) > 0 && n.Remove:
		e.Verdict = "move"
	case len(own) > 0 && !n.Remove:
		e.Verdict, e.why, e.Also = "block", own[0], own[1:]
	}
	return e
}

func (x *explainer) group(id string) Explanation {
	g := &x.Plan.Groups[slices.IndexFunc(x.Plan.Groups, func(g plan.GroupVerdict) bool { return g.Group.ID == id })]
	e := Explanation{
		Subject: Subject{groupKind, id}, Verdict: "keep", why: whyOf(g.Finding), Also: []why{}, HourlyPrice: round(g.Price.Hourly), Estimated: g.Price.Estimated,
		Size:    &groupSize{g.Group.Target, g.Group.Min, g.Group.Max, g.Counts.Ready, g.Counts.Arriving},
		History: x.journal.last(func(e *Entry) bool { return e.Group == id }),
	}
	if f := x.Plan.Halted; f != nil && f.Reason != g.Reason {
		e.Also = append(e.Also, whyOf(*f))
	}
	e.Also = append(e.Also, mapped(groupWarnings(*g), whyOf)...)
	members := pick(x.Plan.Nodes, func(n *plan.NodeVerdict) bool { return n.Group == id })
	for _, h := range herd(members).split(nodeReason) {
		e.Nodes = append(e.Nodes, bunch{h[0].Node.Name, len(h), whyOf(h[0].Finding)})
		e.Verdict = choose(h[0].Remove, "shrink", e.Verdict)
	}
	for _, r := range x.Plan.Rollbacks {
		if r.Group == id {
			e.Verdict, e.Also = "shrink", append(e.Also, whyOf(r.Finding))
		}
	}
	for _, buy := range x.Plan.ScaleUps {
		if buy.Group == id {
			e.Verdict = "grow"
			buy.Message = fmt.Sprintf("it grows from %d to %d: %s", buy.From, buy.To, buy.Message)
			e.Also = append(e.Also, whyOf(buy.Finding))
		}
	}
	stuck := pick(x.Plan.Pods, func(p *plan.PodVerdict) bool { return len(p.Rejections) > 0 })
	for _, pods := range groupBy(stuck, func(p *plan.PodVerdict) *cluster.Class { return p.Pod.Class }) {
		if i := slices.IndexFunc(pods[0].Rejections, func(r plan.Rejection) bool { return r.Group == id }); i >= 0 {
			e.Refused = append(e.Refused, bunch{pods[0].Pod.Key, len(pods), whyOf(pods[0].Rejections[i].Finding)})
		}
	}
	return e
}
