package explain

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// room counts a demand's pods by where they have room.
type room struct {
	Wanted   int      `json:"wanted"`
	Ready    int      `json:"ready"`
	Arriving int      `json:"arriving"`
	Nodes    []string `json:"nodes"`
}

func roomOf(d *plan.DemandVerdict) *room {
	return &room{d.Wanted, d.Ready, d.Arriving, append([]string{}, d.Nodes...)}
}

type demandEntry struct {
	Subject

	Verdict plan.DemandState `json:"verdict"`
	report.Why
	Room *room `json:"room"`
	price
	MonthlyCost float64 `json:"monthlyCost"`
}

func demandOf(d plan.DemandVerdict) demandEntry {
	return demandEntry{
		Subject: Subject(d.Of), Verdict: d.State, Why: report.WhyOf(d.Finding), Room: roomOf(&d),
		price: priceOf(d.Price), MonthlyCost: report.Round(d.Price.Hourly * report.HoursAMonth),
	}
}

func demandAnswer(d *plan.DemandVerdict) Answer {
	return Answer{
		Subject: Subject(d.Of), Verdict: string(d.State), Why: report.WhyOf(d.Finding), Also: []report.Why{},
		Room: roomOf(d), HourlyPrice: report.Round(d.Price.Hourly), Estimated: d.Price.Estimated,
		Rejections: rejectionsOf(&plan.PodVerdict{Rejections: d.Rejections}),
	}
}

// demandTones are the page's colours, which are those of pending pods.
var demandTones = map[plan.DemandState]plan.PodOutcome{
	plan.DemandMet: plan.Fits, plan.DemandArriving: plan.NeedsNode, plan.DemandShort: plan.Stuck,
	plan.DemandIdle: plan.Ignored,
}

// addDemands gives each demand a card. Those that are short come first.
func (o *Overview) addDemands(p *plan.Plan) {
	for _, d := range ShortFirst(p.Demands) {
		o.Demands = append(o.Demands, o.cardOf(demandAnswer(&d), string(demandTones[d.State])))
	}
}

// ShortFirst returns a Plan's demands with those that cannot be met at the head.
func ShortFirst(demands []plan.DemandVerdict) []plan.DemandVerdict {
	return slices.SortedStableFunc(slices.Values(demands), func(a, b plan.DemandVerdict) int {
		return plan.TrueFirst(a.State == plan.DemandShort, b.State == plan.DemandShort)
	})
}
