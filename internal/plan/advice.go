package plan

import (
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// ReasonAskingExpander is the verdict on a pod whose node is bought once the gRPC expander has answered.
const ReasonAskingExpander cluster.Reason = "AskingExpander"

// adviceLife is how long an answer waits for the purchase that uses it up.
const adviceLife = 10 * time.Second

// Question asks the gRPC expander to choose among two or more groups.
type Question []Choice

// Choice is what one group would do if it alone were grown.
type Choice struct {
	Group    string
	Template *cluster.Node
	Nodes    int
	Pods     []*cluster.Pod
}

// advice is an answer. It is tied to the groups and not to the pods, so that a stream of pods cannot outrun it.
type advice struct {
	among, chosen []string
	until         time.Time
}

func (q Question) groups() (ids []string) {
	for _, c := range q {
		ids = append(ids, c.Group)
	}
	return ids
}

// Advised keeps the answer to a Question. If it names no group of the Question, every group passes.
func (m *Memory) Advised(q Question, chosen []string, now time.Time) {
	among := q.groups()
	chosen = slices.DeleteFunc(slices.Clone(chosen), func(id string) bool { return !slices.Contains(among, id) })
	m.advice = advice{among: among, chosen: chosen, until: now.Add(adviceLife)}
}

// consult finds the useful offers that are tied for first place, and either the answer about them or the question.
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
	// No preference holds for any groups, so that a server that is down costs one time-out.
	if a := s.Memory.advice; s.Now.Before(a.until) && (len(a.chosen) == 0 || slices.Equal(a.among, q.groups())) {
		s.advised = a.chosen
	} else if len(q) > 1 {
		s.question = q
	}
}

// withhold puts a question in place of a purchase, and reports whether there were both.
func (g *growth) withhold(q Question) bool {
	for i := range g.Pods {
		if v := &g.Pods[i]; q != nil && v.Outcome == ScaleUp {
			g.Question, v.Group = q, ""
			v.Finding = finding(ReasonAskingExpander, "no node has room for it, and the gRPC expander is being asked to choose among %s", some(q.groups(), ", "))
		}
	}
	return g.Question != nil
}
