package terminal

import (
	"cmp"

	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// outlooks is what a plan can say of nodes that nothing scales.
func (t *planPrinter) outlooks() {
	title, all := report.Outlooks(t.Plan)
	if len(all) == 0 {
		return
	}
	t.heading(title)
	if len(all) > 1 {
		t.say(2, plain, "", report.OutlookCaveat)
	}
	if t.layout.Wide { // the table of nodes has the rest
		return
	}
	shown := t.shown(len(all), few)
	rows := list.Map(all[:shown], func(o report.Outlook) row {
		r := row{cells: []string{
			o.Node.Node.Name, report.Percent(o.Node.Utilization), text.Either(o.Fits, "yes", "no"), cmp.Or(o.KeptBy, "-"),
		}}
		if !o.Fits {
			r.under = func() { t.explain(o.Finding) }
		}
		return r
	})
	t.table("lrll", []string{"NAME", "REQUESTED", "FITS", "ALSO KEPT BY"}, rows)
	t.more(2, len(all)-shown, "more node")
}
