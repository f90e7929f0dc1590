package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// A gRPC expander may hold a budget, so a group grows for pods only with its leave. The first question offers the
// groups that are tied for first place, and the answer ranks them. If the scale-up then needs other groups too, say
// because the chosen one is at its maximum, further questions offer those until each is allowed or declined.

// Verdicts on a pod that waits for the gRPC expander's answer, or that the answer leaves without a node.
const (
	ReasonAskingExpander   cluster.Reason = "AskingExpander"
	ReasonExpanderDeclined cluster.Reason = "ExpanderDeclined"
)

// adviceLife is how long an answer waits for the scale-up that uses it up. A refusal holds for as long.
const adviceLife = 10 * time.Second

// Question asks the gRPC expander to choose among groups, or to choose none.
type Question []Choice

// Choice is what one group would do if it were grown.
type Choice struct {
	Group    string
	Template *cluster.Node
	Nodes    int
	Pods     []*cluster.Pod

	// further is set in each question after the first.
	further bool
}

// Answer is the reply to a Question. If it neither declines nor names a group of the Question, every group passes.
type Answer struct {
	Chosen []string
	// Declined says that none of the groups is to grow.
	Declined bool
}

// advice is the answers so far. It is tied to the groups and not to the pods, so that a stream of pods cannot outrun it.
type advice struct {
	among, preferred  []string // the first question and its answer
	allowed, declined []string // by any answer
	// passAll holds for any groups, so that a server that is down costs one time-out.
	passAll bool
	until   time.Time
}

func (q Question) groups() (ids []string) {
	for _, c := range q {
		ids = append(ids, c.Group)
	}
	return ids
}

// Advised keeps the answer to a Question.
func (m *Memory) Advised(q Question, answer Answer, now time.Time) {
	among := q.groups()
	chosen := slices.DeleteFunc(slices.Clone(answer.Chosen), func(id string) bool { return !slices.Contains(among, id) })
	a := m.advice
	if !q[0].further {
		a = advice{among: among, preferred: chosen}
	}
	if answer.Declined {
		a.declined = slices.Concat(a.declined, among)
	}
	a.allowed = slices.Concat(a.allowed, chosen)
	a.passAll = len(chosen) == 0 && !answer.Declined
	a.until = now.Add(adviceLife)
	m.advice = a
}

// consult finds the useful offers that are tied for first place, and either the advice about them or the question. It
// closes the offers that have been declined.
func (s *shopper) consult(open []*offer, needs []*need, byScore func(a, b *offer) int) {
	var q Question
	var first *offer
	for _, o := range slices.SortedStableFunc(slices.Values(open), byScore) {
		if first != nil && byScore(first, o) != 0 {
			break
		}
		if alone := optionOf(o, needs, len(s.market.offers)); alone.nodes > 0 {
			first, q = o, append(q, Choice{Group: o.ID, Template: o.template, Nodes: alone.nodes, Pods: slices.Concat(alone.runs...)})
		}
	}
	if len(q) == 1 && s.Options.Grow.Expanders[0] != GRPC { // a chain ends once an expander has left one group
		return
	}
	a := s.Memory.advice
	if s.before(a.until) && (a.passAll || a.isAbout(q)) {
		s.advice = &a
	} else {
		s.question = q
	}
	// A refusal stands while it is asked about again, or the pods' verdicts would change twice in each adviceLife.
	if !a.isAbout(q) || !s.Now.Before(a.until.Add(adviceLife)) {
		return
	}
	all := len(a.preferred) == 0 && len(a.declined) > 0 // no to the best groups is no to the whole scale-up
	for _, o := range open {
		if all || slices.Contains(a.declined, o.ID) {
			o.closed = o.refuse("declined by the expander",
				finding(ReasonExpanderDeclined, "the gRPC expander gave an empty answer, which means that no node is added"))
		}
	}
}

// isAbout reports whether a question offers the groups of the first, but for some that have been declined since.
func (a *advice) isAbout(q Question) bool {
	offered := sets.New(q.groups()...)
	among := sets.New(a.among...)
	return among.IsSuperset(offered) && offered.Insert(a.declined...).IsSuperset(among)
}

// withhold puts a question in place of a scale-up, and reports whether there were both.
func (g *growth) withhold(s *shopper, t *trial) bool {
	q := s.question
	if s.advice != nil {
		q = s.advice.furtherQuestion(s.market, t)
	}
	if q == nil {
		return false
	}
	for i := range g.Pods {
		switch v := &g.Pods[i]; {
		case v.Outcome == ScaleUp:
			g.Question, v.Group = q, ""
			v.Finding = finding(ReasonAskingExpander, "no node has room for it, and the gRPC expander is being asked about %s",
				some(q.groups(), ", "))
		case v.Outcome == Stuck && len(g.Memory.advice.declined) > 0:
			g.Question = q
		}
	}
	return g.Question != nil
}

// furtherQuestion offers the groups that a trial grows and that no answer has covered. It is nil if there are none.
func (a *advice) furtherQuestion(m *market, t *trial) (q Question) {
	for _, o := range m.offers {
		if a.passAll || t.counts[o.index] == 0 || slices.Contains(a.allowed, o.ID) {
			continue
		}
		c := Choice{Group: o.ID, Template: o.template, Nodes: t.counts[o.index], further: true}
		for _, at := range t.placed {
			if arrival := t.arrivals[at.node]; arrival.bought && arrival.offer == o {
				c.Pods = append(c.Pods, at.pod)
			}
		}
		q = append(q, c)
	}
	return q
}
