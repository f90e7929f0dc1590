package terminal

import (
	"io"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// WriteAnswer writes an Answer for a person.
func WriteAnswer(w io.Writer, a *explain.Answer, l Layout) error {
	p := newPrinter(w, l)
	p.say(0, bold, a.String()+" "+a.Headline(), "")
	if facts := a.Facts(); facts != "" {
		p.say(0, plain, "", facts)
	}
	for _, part := range a.Passages() {
		p.heading(part.Title)
		for _, pt := range part.Points {
			if pt.Reason == "" && pt.About == "" {
				p.say(2, plain, "", pt.Message)
				continue
			}
			p.say(2, yellow, text.Either(pt.Reason == "", "", string(pt.Reason)+"  "), pt.About)
			p.explain(cluster.Finding{Message: pt.Message, Fix: pt.Fix, Command: pt.Command})
		}
	}
	if len(a.Warnings) > 0 {
		p.heading("Warnings")
	}
	for _, warning := range a.Warnings {
		p.say(2, yellow, "! ", warning)
	}
	p.line("")
	if a.Source == explain.FromController {
		p.say(0, plain, "", "The running controller decided this at "+report.Stamp(a.Time)+".")
	} else {
		p.say(0, plain, "", "Planned here from the "+a.Source+" as of "+report.Stamp(a.Time)+
			", with unneeded times and scale-down delays taken as served.")
	}
	return p.out.Flush()
}
