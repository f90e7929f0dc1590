// Package terminal writes the output of the commands for a person: [WritePlan], [WriteAnswer], [WriteJournal] and
// [WriteCheckup]. All text is escaped on its way out, and folded to a [Layout].
package terminal

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// color is a terminal's code for a colour or weight.
type color string

const (
	plain  color = ""
	bold   color = "1"
	red    color = "31"
	green  color = "32"
	yellow color = "33"
	cyan   color = "36"
)

// printer lays text out for a terminal. All text is escaped here, on its way out. Errors surface in Flush.
type printer struct {
	out    *bufio.Writer
	layout Layout
}

func newPrinter(w io.Writer, l Layout) printer { return printer{out: bufio.NewWriter(w), layout: l} }

func (p *printer) paint(i color, s string) string {
	if !p.layout.Color || i == plain || s == "" {
		return s
	}
	return "\x1b[" + string(i) + "m" + s + "\x1b[0m"
}

func (p *printer) line(s string) { fmt.Fprintln(p.out, strings.TrimRight(s, " ")) }

func (p *printer) heading(title string) { p.line("\n" + p.paint(bold, title)) }

// say writes a lead-in and then text, folded at the edge. A word is never broken, so that names
// can be copied.
func (p *printer) say(indent int, i color, lead, s string) {
	lead = text.Escape(lead)
	used := indent + columns(lead)
	p.fold(strings.Repeat(" ", indent)+p.paint(i, lead), used, min(used, indent+2), s)
}

// fold goes on from a line that has used some columns, and starts each further one at hang.
func (p *printer) fold(line string, used, hang int, s string) {
	var b strings.Builder
	b.WriteString(line)
	gap := ""
	for word := range strings.FieldsSeq(text.Escape(s)) {
		if !p.layout.Wide && gap != "" && used+len(gap)+columns(word) > p.layout.Width {
			p.line(b.String())
			b.Reset()
			b.WriteString(strings.Repeat(" ", hang))
			used = hang
			gap = ""
		}
		b.WriteString(gap)
		b.WriteString(word)
		used += len(gap) + columns(word)
		gap = " "
	}
	p.line(b.String())
}

// detail is the indent of what is written under a row.
const detail = 4

func (p *printer) explain(f cluster.Finding) {
	p.say(detail, plain, "", f.Message)
	p.fix(f)
}

// shellWord finds the words of a command.
var shellWord = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)

// fix writes a fix, if there is one. A command that is too long is folded as a shell allows, so that it can be pasted.
func (p *printer) fix(f cluster.Finding) {
	const lead = "fix: "
	if f.Fix == "" {
		return
	}
	words, command := f.SplitFix()
	if command == "" || p.layout.Wide || detail+columns(lead+f.Fix) <= p.layout.Width {
		p.say(detail, cyan, lead, f.Fix)
		return
	}
	p.say(detail, cyan, lead, text.Either(words == "", "run", words+":"))
	p.command(detail+2, command)
}

func (p *printer) command(indent int, command string) {
	margin := strings.Repeat(" ", indent-1)
	line := margin
	for _, word := range shellWord.FindAllString(text.Escape(command), -1) {
		if line != margin && columns(line+" "+word+` \`) > p.layout.Width {
			p.line(line + ` \`)
			line = margin + "  "
		}
		line += " " + word
	}
	p.line(line)
}

// row is one line of a table, and what is written under it.
type row struct {
	cells []string
	color color // of the first cell
	under func()
}

// table writes rows under a header. In align, 'r' sets a column right. A first cell that would push its row past
// the edge gets a line of its own.
func (p *printer) table(align string, header []string, rows []row) {
	rows = append([]row{{cells: header}}, rows...)
	widths := make([]int, len(header))
	for _, r := range rows {
		for i := range r.cells {
			r.cells[i] = text.Escape(r.cells[i])
			widths[i] = max(widths[i], columns(r.cells[i]))
		}
	}
	rest := 0
	for _, w := range widths[1:] {
		rest += 2 + w
	}
	if room := p.layout.Width - 2 - rest; !p.layout.Wide && widths[0] > room {
		widths[0] = max(room, columns(header[0]))
	}
	for _, r := range rows {
		line := "  " + p.paint(r.color, r.cells[0])
		pad := widths[0] - columns(r.cells[0])
		if pad < 0 {
			p.line(line)
			line, pad = "  ", widths[0]
		}
		for i := 1; i < len(r.cells); i++ {
			before, after := 0, widths[i]-columns(r.cells[i])
			if align[i] == 'r' {
				before, after = after, 0
			}
			line += strings.Repeat(" ", pad+2+before) + r.cells[i]
			pad = after
		}
		p.line(line)
		if r.under != nil {
			r.under()
		}
	}
}

func columns(s string) int { return utf8.RuneCountInString(s) }

// Layout says how text is to look.
type Layout struct {
	Width int // in columns
	Color bool
	// Wide leaves nothing out, and gives each node, pod and group one line however long.
	Wide bool
}
