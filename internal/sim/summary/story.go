package summary

import (
	"fmt"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// passage is a note, or a run of like decisions on one group told as one.
type passage struct {
	from, to time.Time
	note     string

	example *report.Record // the largest, whose reason is given
	steps   int
	nodes   int
	cost    float64
	evicted int
	largest int
}

// story folds a run's records into passages, in order of time. Like decisions fold together while each follows the
// last within the gap, and until a note or another kind of decision on their group comes between.
func (r run) story(gap time.Duration) []*passage {
	var passages []*passage
	open := map[string][]*passage{} // by group
	evicted := map[string]int{}     // by node
	notes := r.Notes
	tell := func(until time.Time) {
		for ; len(notes) > 0 && !notes[0].Time.After(until); notes = notes[1:] {
			passages = append(passages, &passage{from: notes[0].Time, to: notes[0].Time, note: notes[0].Text})
			clear(open)
		}
	}
	for i := range r.Decisions {
		d := &r.Decisions[i]
		if d.Action == report.Evict && d.Outcome == report.Done && d.Strategy == "" && !d.Pods[0].Daemon {
			evicted[d.Node]++
		}
		if routine(d) {
			continue
		}
		tell(d.Time)
		at := slices.IndexFunc(open[d.Group], func(p *passage) bool {
			return p.example.Action == d.Action && p.example.Outcome == d.Outcome &&
				p.example.Strategy == d.Strategy && d.Time.Sub(p.to) <= gap
		})
		if at < 0 {
			p := &passage{from: d.Time}
			passages = append(passages, p)
			open[d.Group] = slices.DeleteFunc(open[d.Group], func(o *passage) bool {
				return opposed(o.example.Action, d.Action)
			})
			at = len(open[d.Group])
			open[d.Group] = append(open[d.Group], p)
		}
		if d.Strategy != "" || d.Outcome == report.Warned { // a drain's evictions belong to its node's removal
			open[d.Group][at].add(d, 0)
			continue
		}
		open[d.Group][at].add(d, evicted[d.Node])
		delete(evicted, d.Node)
	}
	tell(r.End)
	return passages
}

// routine reports whether a record is only a step of something that another record tells.
func routine(d *report.Record) bool {
	return d.Outcome == report.Started || d.Action == report.Release || d.Action == report.Steer ||
		d.Action == report.ScheduleReplacement && d.Outcome == report.Done ||
		d.Action == report.Evict && (d.Strategy == "" || d.Outcome == report.Skipped)
}

func opposed(a, b report.Action) bool {
	pairs := map[report.Action]report.Action{report.ScaleUp: report.Remove, report.Pause: report.Resume}
	return pairs[a] == b || pairs[b] == a
}

func (p *passage) add(d *report.Record, evicted int) {
	nodes := max(d.To-d.From, len(d.Instances), 1)
	if d.Node == "" {
		nodes = max(nodes, d.From-d.To)
	}
	if nodes > p.largest {
		p.example, p.largest = d, nodes
	}
	p.to = d.Time
	p.steps++
	p.nodes += nodes
	p.cost += d.HourlyCost
	p.evicted += evicted
	if d.Outcome == report.DryRun && d.Action == report.ScaleUp { // nothing came of the last, so each restates the whole need
		p.nodes, p.cost = p.largest, p.example.HourlyCost
	}
}

// headline is a mark and what was done: "+", "add 3 nodes to standard".
func (p *passage) headline() (mark, what string) {
	d, nodes := p.example, text.Count(p.nodes, "node")
	switch d.Action {
	case report.ScaleUp:
		mark = "+"
		what = fmt.Sprintf("add %s to %s", nodes, d.Group)
	case report.Remove:
		mark = "-"
		what = fmt.Sprintf("remove %s from %s", nodes, d.Group)
	case report.Evict:
		mark = ">"
		what = fmt.Sprintf("evict %s for %s", text.Count(p.steps, "pod"), d.Strategy)
	case report.BackOff:
		return "!", "back off for " + string(d.Reason)
	case report.Pause:
		return "!", "pause"
	case report.Resume:
		return "!", "resume"
	case report.ScheduleReplacement:
		return "!", text.Count(p.steps, "pod") + " missed the predicted node"
	case report.Restore:
		mark = "!"
		what = "give up on replacing " + text.Count(p.steps, "pod") + " first"
	case report.RollBack:
		mark = "!"
		what = fmt.Sprintf("give up on %s of %s", text.Count(p.nodes, "machine"), d.Group)
	case report.Close:
		mark = "-"
		what = fmt.Sprintf("close %s of %s", nodes, d.Group)
	case report.CancelScaleDown:
		mark = "!"
		what = fmt.Sprintf("keep %s of %s after all", nodes, d.Group)
	default:
		mark = "!"
		what = fmt.Sprintf("%s %s of %s", d.Action, nodes, d.Group)
	}
	switch d.Outcome {
	case report.Done:
	case report.DryRun:
		what = "would " + what
	default:
		mark = "!"
		what = fmt.Sprintf("%s: %s", what, d.Outcome)
	}
	if p.evicted > 0 {
		what += ", moving " + text.Count(p.evicted, "pod")
	}
	return mark, what
}
