package scaleup

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// askExpander finds the useful offers that are tied for first place, and either the advice about them or the question. It
// closes the offers that have been declined.
func (s *search) askExpander(open []*Option, needs []*PodSet, byScore func(a, b *Option) int) {
	var q plan.ExpanderRequest
	var first *Option
	for _, o := range slices.SortedStableFunc(slices.Values(open), byScore) {
		if first != nil && byScore(first, o) != 0 {
			break
		}
		if alone := expansionOf(o, needs, len(s.catalog.Options)); alone.nodes > 0 {
			first = o
			q = append(q, plan.ExpanderOption{Group: o.Group.ID, Template: o.Group.NewNode, Nodes: alone.nodes, Pods: slices.Concat(alone.runs...)})
		}
	}
	if len(q) == 1 && s.state.Options.ScaleUp.Expanders[0] != plan.GRPC { // a chain ends once an expander has left one group
		return
	}
	a := s.state.Memory.Expander
	if s.state.Before(a.Until) && (a.PassAll || a.IsAbout(q)) {
		s.answers = &a
	} else {
		s.question = q
	}
	// A refusal stands while it is asked about again, or the pods' verdicts would change twice in each adviceLife.
	if !a.IsAbout(q) || !s.state.Now.Before(a.Until.Add(state.AnswerLife)) {
		return
	}
	all := len(a.Preferred) == 0 && len(a.Declined) > 0 // no to the best groups is no to the whole scale-up
	for _, o := range open {
		if all || slices.Contains(a.Declined, o.Group.ID) {
			o.Blocked = o.Group.Reject("declined by the expander",
				cluster.Findingf(plan.ReasonExpanderDeclined, "the gRPC expander gave an empty answer, which means that no node is added"))
		}
	}
}

// waitForExpander puts a question in place of a scale-up, and reports whether there were both.
func (g *decision) waitForExpander(s *search, t *trial) bool {
	q := s.question
	if s.answers != nil {
		q = furtherQuestion(s.answers, s.catalog, t)
	}
	if q == nil {
		return false
	}
	for i := range g.Pods {
		switch v := &g.Pods[i]; {
		case v.Outcome == plan.NeedsNode:
			g.ExpanderRequest, v.Group = q, ""
			v.Finding = cluster.Findingf(plan.ReasonAskingExpander, "no node has room for it, and the gRPC expander is being asked about %s",
				text.Some(q.Groups(), ", "))
		case v.Outcome == plan.Stuck && len(g.state.Memory.Expander.Declined) > 0:
			g.ExpanderRequest = q
		}
	}
	return g.ExpanderRequest != nil
}

// furtherQuestion offers the groups that a trial grows and that no answer has covered. It is nil if there are none.
func furtherQuestion(a *state.ExpanderAnswers, m *Catalog, t *trial) (q plan.ExpanderRequest) {
	for _, o := range m.Options {
		if a.PassAll || t.counts[o.Index] == 0 || slices.Contains(a.Allowed, o.Group.ID) {
			continue
		}
		c := plan.ExpanderOption{Group: o.Group.ID, Template: o.Group.NewNode, Nodes: t.counts[o.Index], Further: true}
		for _, at := range t.placed {
			if arrival := t.arrivals[at.Node]; arrival.added && arrival.option == o {
				c.Pods = append(c.Pods, at.Pod)
			}
		}
		q = append(q, c)
	}
	return q
}
