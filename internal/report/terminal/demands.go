package terminal

import (
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
)

// demands lists headroom, gangs, buffers and requests, with what their room costs.
func (t *planPrinter) demands() {
	all := explain.ShortFirst(t.Plan.Demands)
	if len(all) == 0 {
		return
	}
	t.heading("Room asked for")
	shown := t.shown(len(all), 2*few)
	header := []string{"NAME", "PODS", "A MONTH", "VERDICT"}
	t.inventory("lrrl", header, list.Map(all[:shown], func(d plan.DemandVerdict) entry {
		cost := report.Monthly(d.Price.Hourly, d.Price.Estimated)
		return entry{[]string{d.Of.String(), report.Thousands(d.Wanted), cost, string(d.State)}, d.Finding}
	}))
	t.more(2, len(all)-shown, "more demand")
}

// quotas lists the CapacityQuotas.
func (t *planPrinter) quotas() {
	all := t.Plan.Quotas
	if len(all) == 0 {
		return
	}
	t.heading("Capacity quotas")
	shown := t.shown(len(all), 2*few)
	t.inventory("ll", []string{"NAME", "VERDICT"}, list.Map(all[:shown], func(q plan.QuotaVerdict) entry {
		return entry{[]string{plan.SubjectQuota + "/" + q.Name, string(q.State)}, q.Finding}
	}))
	t.more(2, len(all)-shown, "more quota")
}
