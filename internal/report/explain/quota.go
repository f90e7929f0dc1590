package explain

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

type quotaEntry struct {
	Name    string          `json:"name"`
	Verdict plan.QuotaState `json:"verdict"`
	report.Why
}

func quotaOf(q plan.QuotaVerdict) quotaEntry {
	return quotaEntry{q.Name, q.State, report.WhyOf(q.Finding)}
}

func quotaAnswer(q plan.QuotaVerdict) Answer {
	return Answer{
		Subject: Subject{Kind: plan.SubjectQuota, Name: q.Name}, Verdict: string(q.State),
		Why: report.WhyOf(q.Finding), Also: []report.Why{},
	}
}

func (x *explainer) quota(name string) Answer {
	return quotaAnswer(x.Plan.Quotas[slices.IndexFunc(x.Plan.Quotas, func(q plan.QuotaVerdict) bool { return q.Name == name })])
}

var quotaTones = map[plan.QuotaState]plan.PodOutcome{
	plan.QuotaWithin: plan.Fits, plan.QuotaReached: plan.Stuck, plan.QuotaInvalid: plan.Ignored,
}

// addQuotas gives each quota a card, after those of the demands that it limits.
func (o *Overview) addQuotas(p *plan.Plan) {
	for _, q := range p.Quotas {
		o.Demands = append(o.Demands, o.cardOf(quotaAnswer(q), string(quotaTones[q.State])))
	}
}
