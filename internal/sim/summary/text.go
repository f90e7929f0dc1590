// Package summary tells the Result of a simulation as text: its decisions, a chart and the totals.
package summary

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/bellows-autoscaler/bellows/internal/sim"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	width       = 80
	maxPassages = 24
	maxVerdicts = 5
	day         = 24 * time.Hour
)

// page is text that fits the width.
type page struct{ strings.Builder }

func (p *page) printf(format string, args ...any) { fmt.Fprintf(p, format, args...) }

// wrap writes a paragraph after a lead, with its later lines indented as far.
func (p *page) wrap(lead, paragraph string) {
	indent := utf8.RuneCountInString(lead)
	line, used := lead, indent
	for word := range strings.FieldsSeq(paragraph) {
		word = text.Escape(word)
		length := utf8.RuneCountInString(word)
		if used > indent && used+1+length > width {
			p.printf("%s\n", line)
			line = strings.Repeat(" ", indent)
			used = indent
		}
		if used > indent {
			line, used = line+" ", used+1
		}
		line, used = line+word, used+length
	}
	if used > indent {
		p.printf("%s\n", line)
	}
}

// run is a Result to be told.
type run struct{ *sim.Result }

// Write writes a result for a terminal of 80 columns.
func Write(w io.Writer, result *sim.Result) error {
	r := run{result}
	var p page
	p.wrap("", fmt.Sprintf("%s (%s of virtual time, seed %d)", r.Scenario, text.Span(r.End.Sub(r.Start)), r.Seed))
	p.wrap("", r.Description)
	r.writeDecisions(&p)
	r.writeVerdicts(&p, "STILL PENDING", "pod", r.Pending)
	r.writeVerdicts(&p, "VIOLATIONS THAT ARE LEFT ALONE", "violation", r.Violations)
	r.writeVerdicts(&p, "WHY THE LAST NODES STAY", "node", r.Nodes)
	r.writeChart(&p)
	r.writeTotals(&p)
	_, err := io.WriteString(w, p.String())
	return err
}

func (r run) writeDecisions(p *page) {
	p.printf("\nDECISIONS\n")
	length := r.End.Sub(r.Start)
	passages := r.story(length / 12)
	if len(r.Decisions) == 0 {
		p.printf("None: no node was added or removed.\n")
	}
	for _, passage := range passages[:min(len(passages), maxPassages)] {
		when := r.stamp(passage.from)
		if passage.note != "" {
			p.wrap(when+"  * ", passage.note)
			continue
		}
		mark, headline := passage.headline()
		why := passage.example.Message
		if node := passage.example.Node; node != "" {
			why = node + ": " + why
		}
		if f := passage.example.Failure; f != nil && !strings.Contains(why, f.Message) {
			why = f.Message
		}
		if passage.steps > 1 {
			why = "e.g. " + why
		}
		if passage.cost != 0 {
			headline += fmt.Sprintf(" (%+.2f/h)", passage.cost)
		}
		if last := r.stamp(passage.to); last != when {
			headline += ", until " + last
		}
		p.wrap(when+"  "+mark+" ", headline)
		p.wrap(strings.Repeat(" ", len(when)+6), why)
	}
	if rest := len(passages) - maxPassages; rest > 0 {
		p.printf("... and %d more from %s on; -o json lists every decision.\n", rest, r.stamp(passages[maxPassages].from))
	}
}

// writeVerdicts gives one example of each reason, in order of first appearance.
func (r run) writeVerdicts(p *page, title, noun string, verdicts []sim.Verdict) {
	var examples []sim.Verdict
	counts := map[string]int{}
	for _, v := range verdicts {
		counts[string(v.Strategy+v.Reason)]++
		if counts[string(v.Strategy+v.Reason)] == 1 {
			examples = append(examples, v)
		}
	}
	if len(examples) > 0 {
		p.printf("\n%s\n", title)
	}
	for _, v := range examples[:min(len(examples), maxVerdicts)] {
		who := v.Name
		if others := counts[string(v.Strategy+v.Reason)] - 1; others > 0 {
			who += " (and " + text.Count(others, "more "+noun) + ")"
		}
		p.wrap("  ", who+prefixed(", under ", string(v.Strategy))+": "+v.Message)
		p.wrap("    fix: ", v.Fix)
	}
	if rest := len(examples) - maxVerdicts; rest > 0 {
		p.printf("  ... and %s; -o json lists them.\n", text.Count(rest, "more reason"))
	}
}

func (r run) writeTotals(p *page) {
	p.printf("\n")
	table := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	for _, row := range GroupRows(r.Result) {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // a page cannot fail
	p.printf("\n")
	for _, total := range Totals(r.Result) {
		p.wrap(fmt.Sprintf("%-11s", total.Label), total.Text)
	}
}

// GroupRows is the table of what each group did, with its headings first.
func GroupRows(r *sim.Result) [][]string {
	rows := [][]string{{"GROUP", "ADDED", "REMOVED", "PEAK", "AT END", "HOURS", "COST"}}
	for _, g := range r.Groups {
		rows = append(rows, []string{
			text.Escape(g.Name), strconv.Itoa(g.Added), strconv.Itoa(g.Removed), strconv.Itoa(g.Peak), strconv.Itoa(g.Size),
			fmt.Sprintf("%.1f", g.BilledHours), fmt.Sprintf("%.2f", g.Cost),
		})
	}
	return rows
}

// Total is one of a run's totals in words. The first word of its Text is the figure.
type Total struct{ Label, Text string }

// Totals sums up a run, for the terminal and for the web page.
func Totals(r *sim.Result) []Total {
	t := r.Totals
	cost := fmt.Sprintf("%.2f", t.Cost)
	if t.CostEstimated {
		cost += " (estimated from capacity)"
	}
	if fixed := t.FixedFleetCost; t.Cost < fixed*0.99 && t.Pending == 0 { // that fleet would run every pod
		cost += fmt.Sprintf(", %.0f%% less than a fixed fleet sized for the peak (%.2f)", 100*(1-t.Cost/fixed), fixed)
	}
	waiting := fmt.Sprintf("none of %s waited for a node", text.Count(t.Pods, "pod"))
	if t.Waited > 0 {
		waiting = fmt.Sprintf("%d of %s waited for a node: median %s, longest %s",
			t.Waited, text.Count(t.Pods, "pod"), seconds(t.MedianWaitSeconds), seconds(t.LongestWaitSeconds))
	}
	if t.Pending > 0 {
		waiting += fmt.Sprintf("; %d still pending", t.Pending)
	}
	killed := "no pod"
	if t.Killed > 0 {
		killed = text.Count(t.Killed, "pod")
	}
	totals := []Total{
		{"Cost", cost}, {"Waiting", waiting},
		{"Evictions", fmt.Sprintf("%d, and %s killed without one", t.Evictions, killed)},
	}
	if lost := time.Duration(t.LostJobSeconds) * time.Second; lost > 0 {
		totals = append(totals, Total{"Jobs", text.Duration(lost) + " of their work was thrown away"})
	}
	if t.Preempted > 0 {
		totals = append(totals, Total{"Preempted", text.Count(t.Preempted, "pod") + ", by the scheduler"})
	}
	return totals
}

// stamp writes a time as finely as the run's length calls for: 00:10:05, 09:30 or 2d 09:30.
func (r run) stamp(t time.Time) string {
	switch length := r.End.Sub(r.Start); {
	case length <= 3*time.Hour:
		return t.Format(time.TimeOnly)
	case length <= day:
		return t.Format("15:04")
	default:
		return fmt.Sprintf("%dd %s", t.Sub(r.Start.Truncate(day))/day, t.Format("15:04"))
	}
}

func seconds(s float64) string { return text.Span(time.Duration(s * float64(time.Second))) }

func prefixed(prefix, s string) string {
	if s == "" {
		return ""
	}
	return prefix + s
}
