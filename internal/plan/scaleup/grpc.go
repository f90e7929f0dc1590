package scaleup

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// The planner does no I/O, so it cannot call the gRPC expander. A plan carries the question instead, the controller
// asks it, and the next decision finds the answer in Memory.

// askExpander finds the useful options that are tied for first place, and sets either the search's answers about them
// or its question. It blocks the options that the expander has declined.
func (s *search) askExpander(usable []*Option, sets []*PodSet, byScore func(a, b *Option) int) {
	var question plan.ExpanderRequest
	var first *Option
	for _, o := range slices.SortedStableFunc(slices.Values(usable), byScore) {
		if first != nil && byScore(first, o) != 0 {
			break
		}
		if e := expansionOf(o, sets); e.nodes > 0 {
			first = o
			question = append(question, plan.ExpanderOption{
				Group: o.Group.ID, Template: o.Group.NewNode, Nodes: e.nodes, Pods: slices.Concat(e.placed...),
			})
		}
	}
	// A chain of expanders ends once one of them has left a single group.
	if len(question) == 1 && s.state.Options.ScaleUp.Expanders[0] != plan.GRPC {
		return
	}
	answers := s.state.Memory.Expander
	if s.state.Before(answers.Until) && (answers.PassAll || answers.IsAbout(question)) {
		s.answers = &answers
	} else {
		s.question = question
	}
	// A group stays declined while the question is asked again. Otherwise the pods' verdicts would change twice each
	// time that an answer expires.
	if !answers.IsAbout(question) || !s.state.Now.Before(answers.Until.Add(state.AnswerLife)) {
		return
	}
	// To decline all the best groups is to decline the whole scale-up.
	all := len(answers.Preferred) == 0 && len(answers.Declined) > 0
	for _, o := range usable {
		if all || slices.Contains(answers.Declined, o.Group.ID) {
			o.Blocked = declined(o)
		}
	}
}

func declined(o *Option) *plan.Rejection {
	return o.Group.Reject("declined by the expander", cluster.Findingf(plan.ReasonExpanderDeclined,
		"the gRPC expander gave an empty answer, which means that no node is added"))
}

// waitForExpander reports whether the scale-up must wait for an answer. If so, it puts the question in the plan.
func (d *decision) waitForExpander(s *search, t *trial) bool {
	question := s.question
	if s.answers != nil {
		question = furtherQuestion(s.answers, s.catalog, t)
	}
	if question == nil {
		return false
	}
	for i := range d.Pods {
		switch v := &d.Pods[i]; {
		case v.Outcome == plan.NeedsNode:
			d.ExpanderRequest = question
			v.Group = ""
			v.Finding = cluster.Findingf(plan.ReasonAskingExpander,
				"no node has room for it, and the gRPC expander is being asked about %s",
				text.Some(question.Groups(), ", "))
		case v.Outcome == plan.Stuck && len(d.state.Memory.Expander.Declined) > 0:
			d.ExpanderRequest = question
		}
	}
	return d.ExpanderRequest != nil
}

// furtherQuestion asks about the groups that a trial grows and that no answer has allowed. It is nil if there are none.
func furtherQuestion(answers *state.ExpanderAnswers, c *Catalog, t *trial) (question plan.ExpanderRequest) {
	for _, o := range c.Options {
		nodes := t.counts[o.Index]
		if answers.PassAll || nodes == 0 || slices.Contains(answers.Allowed, o.Group.ID) {
			continue
		}
		asked := plan.ExpanderOption{Group: o.Group.ID, Template: o.Group.NewNode, Nodes: nodes, Further: true}
		for _, at := range t.placed {
			if n := t.upcoming[at.Node]; n.added && n.option == o {
				asked.Pods = append(asked.Pods, at.Pod)
			}
		}
		question = append(question, asked)
	}
	return question
}
