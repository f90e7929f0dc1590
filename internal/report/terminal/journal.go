package terminal

import (
	"io"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/report/journal"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// WriteJournal writes the Journal for a person, under a heading for each day.
func WriteJournal(w io.Writer, j journal.Journal, l Layout) error {
	p := newPrinter(w, l)
	for i, day := range list.GroupBy(j, func(e journal.Entry) string { return e.Time.UTC().Format(time.DateOnly) }) {
		p.line(text.Either(i > 0, "\n", "") + p.paint(bold, day[0].Time.UTC().Format("2006-01-02 (UTC)")))
		for _, e := range day {
			p.say(2, colorOf(e), e.Time.UTC().Format(time.TimeOnly)+"  ", e.Title())
			p.explain(cluster.Finding{Message: e.Detail(), Fix: e.Fix, Command: e.Command})
		}
	}
	return p.out.Flush()
}

func colorOf(e journal.Entry) color {
	switch {
	case e.Outcome == report.Failed:
		return red
	case e.Action == report.ScaleUp:
		return green
	}
	return yellow
}
