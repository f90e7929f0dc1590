package terminal

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// otherFixes writes the further fixes that a node's own refers to.
func (t *planPrinter) otherFixes(n *plan.NodeVerdict) {
	if n.Fix == "" {
		return
	}
	others := n.OtherFixes()
	shown := len(others)
	if !t.layout.Wide && shown > few-2 {
		shown, t.abridged = few-2, true
	}
	for _, f := range others[:shown] {
		t.say(detail, plain, "also: ", f.Message)
		t.fix(f)
	}
	t.more(detail, len(others)-shown, "more cause")
}

// risks lists the workloads that the actions would harm, each through the first of its pods.
func (t *planPrinter) risks() {
	parts := list.GroupBy(t.Plan.Advice.Risks, func(r plan.Risk) [2]string {
		return [2]string{r.Workload.String(), text.Either(t.layout.Wide, r.Move.Pod.Key, r.Fix)}
	})
	if len(parts) == 0 {
		return
	}
	t.heading("At risk")
	shown := t.shown(len(parts), few)
	for _, part := range parts[:shown] {
		r := part[0]
		t.say(2, yellow, string(r.Reason)+"  ", r.Workload.String())
		if r.Reason == plan.ReasonJobRestarts {
			r.Message = report.NameAndOthers(r.Move.Pod.Key, len(part)) + ": " + r.Message
		}
		t.explain(r.Finding)
	}
	t.more(2, len(parts)-shown, "more workload")
}

// costs writes what --by asks for.
func (t *planPrinter) costs() {
	c := explain.CostsOf(t.View)
	if c == nil {
		return
	}
	t.heading("Cost by " + text.Escape(c.By))
	t.say(2, plain, "", c.Sentence())
	shown := t.shown(len(c.Shares), small)
	header := []string{"NAME", "PODS", "CPU", "MEMORY", "A MONTH", "NODES HELD", "A MONTH"}
	t.table("lrrrrrr", header, list.Map(c.Shares[:shown], func(s explain.Share) row {
		return row{cells: []string{
			s.Name, report.Thousands(s.Pods), fmt.Sprintf("%.1f", float64(s.Requests.CPU)/1000),
			cluster.Amount(corev1.ResourceMemory, s.Requests.Memory), c.Money(s.Monthly),
			report.Thousands(s.HeldNodes), c.Money(s.Held),
		}}
	}))
	t.more(2, len(c.Shares)-shown, "more name")
	if len(c.Strands) == 0 {
		return
	}
	t.heading("Stranded capacity")
	t.table("lrrr", []string{"RESOURCE", "AMOUNT", "NODES", "A MONTH"}, list.Map(c.Strands, func(s explain.Stranded) row {
		return row{cells: []string{s.What(), s.Amount, report.Thousands(s.Nodes), c.Money(s.Monthly)}}
	}))
}

// suggestions writes what --suggest-groups found.
func (t *planPrinter) suggestions() {
	_, all := explain.AlternativesOf(t.View)
	if all == nil {
		return
	}
	t.heading("Cheaper machine types")
	if len(all) == 0 {
		t.say(2, plain, "", explain.NoSuggestion(t.View))
	}
	for _, a := range all {
		t.say(2, green, "+ ", a.Sentence())
		t.say(detail, cyan, "try: ", strings.Join(a.Flags, " "))
	}
}
