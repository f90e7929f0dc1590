package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// subject is the pod or, failing that, the node that a violation is about.
func subject(v *plan.Violation) string {
	if v.Pod == nil {
		return v.Node
	}
	return v.Pod.Key
}

// moves writes what a policy does, among the actions.
func (t *planText) moves() {
	for _, part := range groupBy(t.Plan.Descheduling.Moves, func(m plan.Move) cluster.Reason { return m.Reason }) {
		t.say(2, cyan, "> ", fmt.Sprintf("evict %s for %s", plural(len(part), "pod"), part[0].Reason))
		shown := len(part)
		if !t.Wide && len(t.Plan.Descheduling.Moves) > small {
			shown, t.abridged = min(shown, few-2), true
		}
		for _, m := range part[:shown] {
			what := choose(m.To == "", "evict ", "move ") + m.Pod.Key + " from " + m.From + choose(m.To == "", "", " to "+m.To)
			t.say(detail, plain, "", what+choose(m.Message == "", "", ": "+m.Message))
		}
		t.more(detail, len(part)-shown, "more pod")
	}
}

func (t *planText) violations() {
	all := pick(t.Plan.Descheduling.Violations, func(*plan.Violation) bool { return true })
	if len(all) == 0 {
		return
	}
	t.heading(plural(len(all), "violation") + choose(len(all) == 1, " is", " are") + " left alone")
	parts, left := groupBy(all, func(v *plan.Violation) [2]cluster.Reason { return [2]cluster.Reason{v.Strategy, v.Reason} }), len(all)
	slices.SortStableFunc(parts, func(a, b []*plan.Violation) int { return len(b) - len(a) })
	for _, part := range parts[:t.shown(len(parts), few)] {
		left -= len(part)
		t.say(2, yellow, string(part[0].Reason)+"  ", string(part[0].Strategy))
		causes := [][]*plan.Violation{part}
		if t.Wide {
			causes = slices.Collect(slices.Chunk(part, 1))
		} else if t.shown(len(all), 0) > 0 {
			causes = groupBy(part, func(v *plan.Violation) cluster.Finding { return v.Finding })
		}
		for _, alike := range causes {
			t.say(detail, plain, "", nameAndOthers(subject(alike[0]), len(alike))+": "+alike[0].Message)
			t.fix(alike[0].Finding)
		}
	}
	t.more(2, left, "more violation")
}

type violationEntry struct {
	Pod      string         `json:"pod,omitempty"`
	Node     string         `json:"node"`
	Strategy cluster.Reason `json:"strategy"`
	Profile  string         `json:"profile"`
	why
}

func violationOf(v plan.Violation) violationEntry {
	return violationEntry{choose(v.Pod == nil, "", subject(&v)), v.Node, v.Strategy, v.Profile, whyOf(v.Finding)}
}

// movesStatus is the part of the status that a policy adds.
type movesStatus struct {
	// Moves counts the planned ones by strategy, and ViolationReasons those left alone.
	Moves            map[cluster.Reason]int `json:"moves,omitempty"`
	ViolationReasons map[cluster.Reason]int `json:"violationReasons,omitempty"`
	Violations       []violationEntry       `json:"violations,omitempty"`
}

func movesStatusOf(p *plan.Plan) movesStatus {
	s := movesStatus{Moves: map[cluster.Reason]int{}, ViolationReasons: map[cluster.Reason]int{}}
	for _, m := range p.Descheduling.Moves {
		s.Moves[m.Reason]++
	}
	for _, v := range p.Descheduling.Violations {
		s.ViolationReasons[v.Reason]++
		v.Finding = shortened(v.Finding)
		keepFew(&s.Violations, violationOf(v))
	}
	return s
}

// limits holds the descheduler's words for a limit of the policy: in an event, and as the result in a metric.
var limits = map[cluster.Reason]struct{ event, result string }{
	plan.ReasonTotalLimit:     {"total", "maximum number of evicted pods per a descheduling cycle reached"},
	plan.ReasonNodeLimit:      {"node", "maximum number of evicted pods per node reached"},
	plan.ReasonNamespaceLimit: {"namespace", "maximum number of evicted pods per namespace reached"},
}

// result is the descheduler's name for how an eviction went. It is empty for any other Record.
func (r Record) result() string {
	switch {
	case r.Strategy == "" || r.Action != Evict:
		return ""
	case r.Outcome == Done, r.Outcome == DryRun:
		return "success"
	case r.Outcome == Started:
		return "background"
	case r.Outcome == Skipped:
		return limits[r.Reason].result
	}
	return cmp.Or(limits[r.Reason].result, "error")
}
