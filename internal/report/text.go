package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// Layout says how text is to look.
type Layout struct {
	Width int // in columns
	Color bool
	// Wide leaves nothing out, and gives each node, pod and group one line however long.
	Wide bool
}

// A list up to small is shown whole. A longer one is cut to its first few.
const (
	small = 20
	few   = 5
)

// Text writes a View for a person, with further warnings about its input. It leads with what keeps nodes and what
// that costs, then stuck pods, then actions. Unless it is Wide, its length hardly depends on the cluster's size.
func Text(w io.Writer, v *View, warnings []string, l Layout) error {
	t := &planText{page: page{bufio.NewWriter(w), l}, View: v, explained: map[string]bool{}}
	t.summary()
	t.blockers()
	t.stuckPods()
	t.actions()
	t.violations()
	t.outlooks()
	t.groups()
	t.nodes()
	t.pods()
	if all := slices.Concat(warnings, v.Plan.Descheduling.Skipped, v.Warnings(), groupWarningTexts(v.Plan)); len(all) > 0 {
		t.heading("Warnings")
		shown := t.shown(len(all), small)
		for _, warning := range all[:shown] {
			t.say(2, yellow, "! ", warning)
		}
		t.more(2, len(all)-shown, "more warning")
	}
	if t.abridged {
		t.line("\nFor every node, pod and group, add -o wide or -o json.")
	}
	return t.out.Flush()
}

type planText struct {
	page
	*View

	// explained holds the nodes and pods whose message has been written, so that it is not written twice.
	explained map[string]bool
	abridged  bool
}

// shown says how many of a list's items to write, if a long one is cut to the limit.
func (t *planText) shown(n, limit int) int {
	if t.Wide || n <= small {
		return n
	}
	t.abridged = true
	return limit
}

func (t *planText) more(indent, n int, noun string) {
	if n > 0 {
		t.say(indent, plain, "", "and "+plural(n, noun))
	}
}

func (t *planText) summary() {
	s := summarize(t.View)
	t.say(0, bold, fmt.Sprintf("%s, %s, %s pending", plural(s.Nodes, "node"), plural(s.Pods, "pod"), thousands(s.Pending)), "")
	cost := "Cost a month: " + monthly(s.HourlyCost, s.CostEstimated)
	if s.PlannedHourlyCost != s.HourlyCost {
		cost += " now, " + monthly(s.PlannedHourlyCost, s.CostEstimated) + " as planned"
	}
	t.say(0, plain, "", cost+choose(s.CostEstimated, " (~ is an estimate)", ""))
	if saved := savingOf(t.View); saved != nil {
		t.say(0, plain, "", saved.sentence())
	}
	t.say(0, plain, "", "As of "+t.Time.UTC().Format("2006-01-02 15:04 UTC"))
	if h := t.Plan.Halted; h != nil {
		t.line("")
		t.say(0, red, "Halted: ", sentence(*h))
	}
	if s.Paused {
		t.line("")
		t.say(0, yellow, "Paused: ", sentence(PauseFinding(t.Snapshot.Pause)))
	}
}

// herd is nodes that have something in common.
type herd []*plan.NodeVerdict

func (h herd) cost() (hourly float64, estimated bool) {
	for _, n := range h {
		hourly, estimated = hourly+n.Price.Hourly, estimated || n.Price.Estimated
	}
	return round(hourly), estimated
}

// split divides the nodes by a key, the costliest part first.
func (h herd) split(key func(*plan.NodeVerdict) string) []herd {
	parts := groupBy(h, key)
	slices.SortStableFunc(parts, func(a, b herd) int {
		costA, _ := a.cost()
		costB, _ := b.cost()
		return cmp.Or(cmp.Compare(costB, costA), len(b)-len(a))
	})
	return parts
}

// groupBy divides items by a key, and keeps their order.
func groupBy[S ~[]T, T any, K comparable](items S, key func(T) K) []S {
	var parts []S
	index := map[K]int{}
	for _, item := range items {
		i, ok := index[key(item)]
		if !ok {
			i, index[key(item)] = len(parts), len(parts)
			parts = append(parts, nil)
		}
		parts[i] = append(parts[i], item)
	}
	return parts
}

func pick[T any](items []T, wanted func(*T) bool) []*T {
	var picked []*T
	for i := range items {
		if wanted(&items[i]) {
			picked = append(picked, &items[i])
		}
	}
	return picked
}

func nodeReason(n *plan.NodeVerdict) string { return string(n.Reason) }

func (t *planText) blockers() {
	held := herd(pick(t.Plan.Nodes, blocked))
	if len(held) == 0 {
		return
	}
	t.heading(fmt.Sprintf("Blockers hold %s, costing %s a month", plural(len(held), "node"), monthly(held.cost())))
	var rows []row
	for _, h := range held.split(nodeReason) {
		cells := []string{nodeReason(h[0]), thousands(len(h)), monthly(h.cost())}
		rows = append(rows, row{cells, yellow, func() { t.causes(h, len(held) <= small) }})
	}
	t.table("lrr", []string{"REASON", "NODES", "A MONTH"}, rows)
}

// causes explains the nodes of one reason. Those that one fix would free count as one cause.
func (t *planText) causes(h herd, all bool) {
	causes := h.split(func(n *plan.NodeVerdict) string { return cmp.Or(n.Fix, n.Message) })
	if !all {
		causes = causes[:min(2, len(causes))]
	}
	left := len(h)
	for _, cause := range causes {
		left -= len(cause)
		wordings := groupBy(cause, func(n *plan.NodeVerdict) string { return n.Message })
		if !all {
			t.say(detail, plain, "", fmt.Sprintf("%s: %s", nameAndOthers(cause[0].Node.Name, len(cause)), cause[0].Message))
			wordings = nil
		}
		for _, alike := range wordings {
			var names []string
			for _, n := range alike {
				names, t.explained[n.Node.Name] = append(names, n.Node.Name), true
			}
			t.say(detail, plain, "", strings.Join(names, ", ")+": "+alike[0].Message)
		}
		t.fix(cause[0].Finding)
	}
	t.more(detail, left, "more node")
}

func nameAndOthers(name string, all int) string {
	return name + choose(all > 1, " and "+thousands(all-1)+" like it", "")
}

func (t *planText) stuckPods() {
	stuck := pick(t.Plan.Pods, func(p *plan.PodVerdict) bool { return p.Outcome == plan.Stuck })
	if len(stuck) == 0 {
		return
	}
	t.heading(plural(len(stuck), "pod") + choose(len(stuck) == 1, " is", " are") + " stuck")
	parts, left := groupBy(stuck, func(p *plan.PodVerdict) cluster.Finding { return p.Finding }), len(stuck)
	slices.SortStableFunc(parts, func(a, b []*plan.PodVerdict) int { return len(b) - len(a) })
	for _, part := range parts[:min(len(parts), t.shown(len(stuck), few))] {
		p := part[0]
		left -= len(part)
		t.say(2, red, string(p.Reason)+"  ", nameAndOthers(p.Pod.Key, len(part)))
		t.explain(p.Finding)
		if t.Wide {
			for _, r := range p.Rejections {
				t.say(detail, plain, "", r.Group+": "+sentence(r.Finding))
			}
		}
	}
	t.more(2, left, "more pod")
}

func (t *planText) actions() {
	p := t.Plan
	going := removals(p)
	leaving := herd(pick(p.Nodes, func(n *plan.NodeVerdict) bool { return n.Reason == plan.ReasonLeaving }))
	t.heading("Actions")
	if len(p.ScaleUps)+len(p.Rollbacks)+len(going)+len(leaving)+len(p.Descheduling.Moves) == 0 {
		t.line("  none")
	}
	shown := t.shown(len(p.ScaleUps), few)
	for _, buy := range p.ScaleUps[:shown] {
		cost := monthly(float64(buy.To-buy.From)*buy.Price.Hourly, buy.Price.Estimated)
		t.say(2, green, "+ ", fmt.Sprintf("grow %s from %d to %d, for %s a month", buy.Group, buy.From, buy.To, cost))
		t.explain(buy.Finding)
	}
	t.more(2, len(p.ScaleUps)-shown, "more purchase")

	shown = t.shown(len(p.Rollbacks), few)
	for _, r := range p.Rollbacks[:shown] {
		t.say(2, red, "x ", fmt.Sprintf("give up on %s of %s", plural(rollbackOf(r).Machines, "machine"), r.Group))
		t.explain(r.Finding)
	}
	t.more(2, len(p.Rollbacks)-shown, "more roll-back")
	t.removals(going)
	if len(leaving) > 0 {
		t.say(2, yellow, "- ", fmt.Sprintf("finish removing %s, saving %s a month", nameAndOthers(leaving[0].Node.Name, len(leaving)), monthly(leaving.cost())))
	}
	t.moves()
}

func (t *planText) removals(going []plan.Disruption) {
	shown := t.shown(len(going), few)
	var rest herd
	moves := 0
	for i, r := range going {
		at, _ := slices.BinarySearchFunc(t.Plan.Nodes, r.Node, func(n plan.NodeVerdict, name string) int { return cmp.Compare(n.Node.Name, name) })
		n := &t.Plan.Nodes[at]
		if i >= shown {
			rest, moves = append(rest, n), moves+len(r.Moves)
			continue
		}
		t.explained[r.Node] = r.Finding == n.Finding
		t.say(2, yellow, "- ", fmt.Sprintf("remove %s, saving %s a month", r.Node, monthly(n.Price.Hourly, n.Price.Estimated)))
		t.explain(r.Finding)
		listed := len(r.Moves)
		if !t.Wide && listed > few {
			listed, t.abridged = few-2, true
		}
		for _, m := range r.Moves[:listed] {
			t.say(detail, plain, "", choose(m.To == "", "evict "+m.Pod.Key, "move "+m.Pod.Key+" to "+m.To))
		}
		t.more(detail, len(r.Moves)-listed, "more pod")
	}
	if len(rest) > 0 {
		t.say(2, yellow, "- ", fmt.Sprintf("remove %s with %s to move, saving %s a month", plural(len(rest), "more node"), plural(moves, "pod"), monthly(rest.cost())))
	}
}
