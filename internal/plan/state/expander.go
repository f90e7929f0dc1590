package state

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// AnswerLife is how long an answer waits for the scale-up that uses it up. A refusal holds for as long.
const AnswerLife = 10 * time.Second

// ExpanderAnswers is the answers so far. It is tied to the groups and not to the pods, so that a stream of pods cannot
// outrun it.
type ExpanderAnswers struct {
	among, Preferred  []string // the first question and its answer
	Allowed, Declined []string // by any answer
	// PassAll holds for any groups, so that a server that is down costs one time-out.
	PassAll bool
	Until   time.Time
}

// ExpanderAnswered keeps the answer to a Question.
func (m *Memory) ExpanderAnswered(q plan.ExpanderRequest, answer plan.ExpanderResponse, now time.Time) {
	among := q.Groups()
	chosen := slices.DeleteFunc(slices.Clone(answer.Chosen), func(id string) bool { return !slices.Contains(among, id) })
	a := m.Expander
	if !q[0].Further {
		a = ExpanderAnswers{among: among, Preferred: chosen}
	}
	if answer.Declined {
		a.Declined = slices.Concat(a.Declined, among)
	}
	a.Allowed = slices.Concat(a.Allowed, chosen)
	a.PassAll = len(chosen) == 0 && !answer.Declined
	a.Until = now.Add(AnswerLife)
	m.Expander = a
}

// IsAbout reports whether a question offers the groups of the first, but for some that have been declined since.
func (a *ExpanderAnswers) IsAbout(q plan.ExpanderRequest) bool {
	offered := sets.New(q.Groups()...)
	among := sets.New(a.among...)
	return among.IsSuperset(offered) && offered.Insert(a.Declined...).IsSuperset(among)
}

// declineLife is how long the expander's refusal of nodes for running pods holds. Those are in no hurry.
const declineLife = time.Minute

// ExpanderDeclined notes that the expander allows a group no nodes for running pods.
func (m *Memory) ExpanderDeclined(group string, now time.Time) {
	m.update(group, func(g *GroupMemory) { g.DeclinedUntil = now.Add(declineLife) })
}
