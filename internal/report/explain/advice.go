package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Risk is an eviction that takes a workload down or restarts a job.
type Risk struct {
	Subject // the workload

	Pod  string `json:"pod"`
	Node string `json:"node"`
	report.Why
}

// RisksOf is never nil.
func RisksOf(v *report.View) []Risk {
	return list.Map(v.Plan.Advice.Risks, func(r plan.Risk) Risk {
		w := Subject{Kind: r.Workload.Kind, Name: r.Workload.Namespace + "/" + r.Workload.Name}
		return Risk{w, r.Move.Pod.Key, r.Move.From, report.WhyOf(r.Finding)}
	})
}

// RiskSentence sums up a plan's risks on one line, or is empty.
func RiskSentence(v *report.View) string {
	count := map[cluster.Reason]int{}
	for _, r := range v.Plan.Advice.Risks {
		count[r.Reason]++
	}
	var parts []string
	if lone := count[plan.ReasonOnlyReplica]; lone > 0 {
		whose := text.Either(lone == 1, "its", "their")
		parts = append(parts, report.Plural(lone, "workload")+" would lose "+whose+" only replica")
	}
	if whole := count[plan.ReasonAllReplicas]; whole > 0 {
		parts = append(parts, report.Plural(whole, "workload")+" could lose all replicas at once")
	}
	if jobs := count[plan.ReasonJobRestarts]; jobs > 0 {
		parts = append(parts, report.Plural(jobs, "job pod")+" could restart")
	}
	if last := len(parts) - 1; last > 0 {
		parts[last] = "and " + parts[last]
	}
	return strings.Join(parts, ", ")
}

// Alternative is what further groups would save, beyond what --consolidate does.
type Alternative struct {
	Name      string  `json:"name"`
	Nodes     int     `json:"nodes"`
	Hourly    float64 `json:"hourlySaving"`
	Monthly   float64 `json:"monthlySaving"`
	Estimated bool    `json:"costEstimated"`
	Unstuck   int     `json:"unstuck"`
	Partial   bool    `json:"partial"`
	// Flags would add a suggested type's groups.
	Flags []string `json:"flags,omitempty"`
}

func alternativeOf(a plan.Alternative) Alternative {
	return Alternative{
		Name: a.Name, Nodes: a.Nodes, Hourly: report.Round(a.Hourly), Monthly: report.Round(a.Hourly * report.HoursAMonth),
		Estimated: a.Estimated, Unstuck: a.Unstuck, Partial: a.Partial, Flags: a.Flags,
	}
}

// AlternativesOf returns what --add-group and --suggest-groups came to. Each is nil without its flag.
func AlternativesOf(v *report.View) (added *Alternative, suggested []Alternative) {
	a := &v.Plan.Advice
	if a.Added != nil {
		added = new(alternativeOf(*a.Added))
	}
	if a.Suggested != nil {
		suggested = list.Map(a.Suggested, alternativeOf)
	}
	return added, suggested
}

// NoSuggestion says why --suggest-groups names no machine type.
func NoSuggestion(v *report.View) string {
	if compared := v.Plan.Advice.Compared; compared > 0 {
		return "No cheaper machine type was found for the " + report.Plural(compared, "group") + " compared"
	}
	return "No machine types were compared; a warning says why"
}

// Sentence says on one line what the groups change.
func (a *Alternative) Sentence() string {
	said := "With --consolidate, " + a.Name + " would get "
	switch nodes := report.Plural(a.Nodes, "node"); {
	case a.Nodes == 0:
		said += "no node"
	case a.Hourly < 0:
		said += fmt.Sprintf("%s and cost %s a month more", nodes, report.Monthly(-a.Hourly, a.Estimated))
	default:
		said += fmt.Sprintf("%s and save a further %s a month", nodes, report.Monthly(a.Hourly, a.Estimated))
	}
	if a.Unstuck > 0 {
		said += ", with room for " + report.Plural(a.Unstuck, "stuck pod")
	}
	return said + text.Either(a.Partial, " ("+partialSaving+")", "")
}

// advicePassages is all of a plan's advice, for the page.
func advicePassages(v *report.View) []Passage {
	var machines []Point
	added, suggested := AlternativesOf(v)
	if added != nil {
		machines = append(machines, Point{Message: added.Sentence()})
	}
	for _, a := range suggested {
		machines = append(machines, Point{Message: a.Sentence(), Fix: "try it with " + strings.Join(a.Flags, " ")})
	}
	if suggested != nil && len(suggested) == 0 {
		machines = append(machines, Point{Message: NoSuggestion(v)})
	}
	all := []Passage{
		{"At risk", list.Map(RisksOf(v), func(r Risk) Point { return about(r.Why, r.Kind+" "+r.Name) })},
		{"Other machines", machines},
	}
	if c := CostsOf(v); c != nil {
		all = append(all, c.passages()...)
	}
	return slices.DeleteFunc(all, func(p Passage) bool { return len(p.Points) == 0 })
}
