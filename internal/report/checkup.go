package report

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Checkup is what doctor found. It is also doctor's JSON.
type Checkup struct {
	// Counts has the number of checks with each result.
	Counts        map[Result]int `json:"counts"`
	Installations []Examined     `json:"installations"`
}

// Examined is one installation and its checks.
type Examined struct {
	Job            string  `json:"job"`
	Kind           string  `json:"kind"`
	Namespace      string  `json:"namespace"`
	Name           string  `json:"name"`
	ServiceAccount string  `json:"serviceAccount"`
	Image          string  `json:"image,omitempty"`
	InPod          bool    `json:"inPod"`
	Checks         []Check `json:"checks"`
}

// Result is how a check came out.
type Result string

// The results.
const (
	OK         Result = "ok"
	NotChecked Result = "not checked"
	Warning    Result = "warning"
	Fault      Result = "fault"
)

// Check is one answer. A check that finds several things gives one for each.
type Check struct {
	Name    string         `json:"check"`
	Result  Result         `json:"result"`
	Reason  cluster.Reason `json:"reason,omitempty"`
	Message string         `json:"message"`
	Details []string       `json:"details,omitempty"`
	Fix     string         `json:"fix,omitempty"`
	// Command carries the fix out in a POSIX shell. Its lines may be indented, and those that start with kubectl folded.
	Command string `json:"command,omitempty"`
}

// CheckupText writes a Checkup for a person.
func CheckupText(w io.Writer, c *Checkup, l Layout) error {
	p := page{bufio.NewWriter(w), l}
	for _, e := range c.Installations {
		p.say(0, bold, fmt.Sprintf("%s %s/%s", e.Kind, e.Namespace, e.Name), "")
		p.say(2, plain, "", fmt.Sprintf("%s, as service account %s%s", e.Job, e.ServiceAccount, choose(e.Image == "", "", ", from "+e.Image)))
		p.line("")
		for i, check := range e.Checks {
			if p.check(check); check.Command != "" || i == len(e.Checks)-1 {
				p.line("")
			}
		}
	}
	summary := []string{choose(c.Counts[Fault] == 0, "No fault found", plural(c.Counts[Fault], "fault"))}
	if n := c.Counts[Warning]; n > 0 {
		summary = append(summary, plural(n, "warning"))
	}
	if n := c.Counts[NotChecked]; n > 0 {
		summary = append(summary, fmt.Sprintf("%d not checked", n))
	}
	p.line(p.paint(bold, strings.Join(summary, ", ")+"."))
	return p.out.Flush()
}

func (p *page) check(c Check) {
	const margin = len("  " + NotChecked + "  ")
	color := map[Result]ink{OK: green, Warning: yellow, Fault: red}[c.Result]
	label := choose(c.Result == Fault, "FAULT", string(c.Result))
	p.fold("  "+p.paint(color, label)+strings.Repeat(" ", margin-2-len(label)), margin, margin, c.Name+": "+c.Message)
	for _, d := range c.Details {
		p.say(margin, plain, "- ", d)
	}
	if c.Fix != "" {
		p.say(margin, cyan, "fix: ", c.Fix+choose(c.Command == "", "", ":"))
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
