package terminal

import (
	"fmt"
	"io"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// WriteCheckup writes a Checkup for a person.
func WriteCheckup(w io.Writer, c *report.Checkup, l Layout) error {
	p := newPrinter(w, l)
	for _, e := range c.Installations {
		p.say(0, bold, fmt.Sprintf("%s %s/%s", e.Kind, e.Namespace, e.Name), "")
		p.say(2, plain, "", fmt.Sprintf("%s, as service account %s%s",
			e.Job, e.ServiceAccount, text.Either(e.Image == "", "", ", from "+e.Image)))
		p.line("")
		for i, check := range e.Checks {
			p.check(check)
			if check.Command != "" || i == len(e.Checks)-1 {
				p.line("")
			}
		}
	}
	summary := []string{"No fault found"}
	if n := c.Counts[report.Fault]; n > 0 {
		summary[0] = report.Plural(n, "fault")
	}
	if n := c.Counts[report.Warning]; n > 0 {
		summary = append(summary, report.Plural(n, "warning"))
	}
	if n := c.Counts[report.NotChecked]; n > 0 {
		summary = append(summary, fmt.Sprintf("%d not checked", n))
	}
	p.line(p.paint(bold, strings.Join(summary, ", ")+"."))
	return p.out.Flush()
}

func (p *printer) check(c report.Check) {
	const margin = len("  " + report.NotChecked + "  ")
	color := map[report.Result]color{report.OK: green, report.Warning: yellow, report.Fault: red}[c.Result]
	label := text.Either(c.Result == report.Fault, "FAULT", string(c.Result))
	p.fold("  "+p.paint(color, label)+strings.Repeat(" ", margin-2-len(label)), margin, margin, c.Name+": "+c.Message)
	for _, d := range c.Details {
		p.say(margin, plain, "- ", d)
	}
	if c.Fix != "" {
		p.say(margin, cyan, "fix: ", c.Fix+text.Either(c.Command == "", "", ":"))
	}
	if c.Command == "" {
		return
	}
	p.line("")
	for line := range strings.SplitSeq(c.Command, "\n") {
		if strings.HasPrefix(line, "kubectl ") {
			p.command(detail, line)
		} else {
			p.line(strings.Repeat(" ", detail) + text.Escape(line))
		}
	}
}
