package report

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// JSON writes a View for scripts, with further warnings about its input. docs/reference/plan.md describes the fields,
// which are stable. Lists are never null, and are sorted by name.
func JSON(w io.Writer, v *View, warnings []string) error {
	p := v.Plan
	doc := document{
		Time: v.Time.UTC(), Summary: summarize(v), Saving: savingOf(v), Halted: p.Halted,
		ScaleUp: mapped(p.ScaleUps, purchaseOf), RollBack: mapped(p.Rollbacks, rollbackOf), Remove: []string{}, Evict: mapped(p.Descheduling.Moves, evictionOf),
		Nodes: mapped(p.Nodes, nodeOf), Pods: podsOf(p.Pods), Groups: mapped(p.Groups, groupOf),
		Violations: mapped(p.Descheduling.Violations, violationOf), Warnings: append([]string{}, slices.Concat(warnings, v.Warnings(), p.Descheduling.Skipped, pauseWarnings(v))...),
	}
	for i := range p.Nodes {
		if n := &p.Nodes[i]; n.Remove {
			doc.Remove = append(doc.Remove, n.Node.Name)
		}
	}
	for _, r := range removals(p) {
		doc.Evict = append(doc.Evict, mapped(r.Moves, evictionOf)...)
	}
	slices.Sort(doc.Warnings)
	slices.SortFunc(doc.Evict, func(a, b eviction) int { return cmp.Compare(a.Pod, b.Pod) })
	return WriteJSON(w, doc)
}

// WriteJSON writes what a command prints with -o json.
func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(text.JSONWriter(w))
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

type document struct {
	Time       time.Time        `json:"time"`
	Summary    summary          `json:"summary"`
	Saving     *saving          `json:"consolidation,omitempty"`
	Halted     *cluster.Finding `json:"halted,omitempty"`
	ScaleUp    []purchase       `json:"scaleUp"`
	RollBack   []rollback       `json:"rollBack"`
	Remove     []string         `json:"remove"`
	Evict      []eviction       `json:"evict"`
	Nodes      []nodeEntry      `json:"nodes"`
	Pods       []podEntry       `json:"pods"`
	Groups     []groupEntry     `json:"groups"`
	Violations []violationEntry `json:"violations"`
	Warnings   []string         `json:"warnings"`
}

type summary struct {
	Nodes             int     `json:"nodes"`
	Pods              int     `json:"pods"`
	Pending           int     `json:"pending"`
	HourlyCost        float64 `json:"hourlyCost"`
	PlannedHourlyCost float64 `json:"plannedHourlyCost"`
	CostEstimated     bool    `json:"costEstimated"`
	Paused            bool    `json:"paused"`
}

func summarize(v *View) summary {
	s, b := v.Snapshot, billOf(v.Plan)
	pods := len(s.Pending) + s.Orphans
	for _, n := range s.Nodes {
		pods += len(n.Pods)
	}
	return summary{len(s.Nodes), pods, len(s.Pending), b.now, b.planned, b.estimated, s.Pause.Active(v.Time)}
}

// why is a Finding whose fix is present even when empty.
type why struct {
	Reason  cluster.Reason `json:"reason"`
	Message string         `json:"message"`
	Fix     string         `json:"fix"`
	Command string         `json:"command,omitempty"`
}

func whyOf(f cluster.Finding) why {
	_, command := f.SplitFix()
	return why{Reason: f.Reason, Message: f.Message, Fix: f.Fix, Command: command}
}

// price is that of one node.
type price struct {
	Hourly    float64 `json:"hourlyPrice"`
	Estimated bool    `json:"priceEstimated"`
}

func priceOf(p cluster.Price) price { return price{round(p.Hourly), p.Estimated} }

type purchase struct {
	Group string `json:"group"`
	Add   int    `json:"add"`
	From  int    `json:"from"`
	To    int    `json:"to"`
	why
	price
}

func purchaseOf(p plan.ScaleUp) purchase {
	return purchase{p.Group, p.To - p.From, p.From, p.To, whyOf(p.Finding), priceOf(p.Price)}
}

type rollback struct {
	Group     string   `json:"group"`
	Machines  int      `json:"machines"`
	Instances []string `json:"instances"`
	why
}

func rollbackOf(r plan.Rollback) rollback {
	instances := append([]string{}, r.Instances...)
	slices.Sort(instances)
	return rollback{r.Group, max(len(instances), r.From-r.To), instances, whyOf(r.Finding)}
}

type eviction struct {
	Pod     string         `json:"pod"`
	From    string         `json:"from"`
	To      string         `json:"to"`
	Reason  cluster.Reason `json:"reason"`
	Profile string         `json:"profile,omitempty"`
	Message string         `json:"message,omitempty"`
}

func evictionOf(m plan.Move) eviction {
	return eviction{m.Pod.Key, m.From, m.To, m.Reason, m.Profile, m.Message}
}

type nodeEntry struct {
	Name    string `json:"name"`
	Group   string `json:"group"`
	Verdict string `json:"verdict"`
	why
	Also        []why          `json:"also"`
	State       plan.NodeState `json:"state"`
	Utilization float64        `json:"utilization"`
	price
}

func nodeOf(n plan.NodeVerdict) nodeEntry {
	also := mapped(n.Also, whyOf)
	return nodeEntry{n.Node.Name, n.Group, verdict(n.Remove), whyOf(n.Finding), also, n.State, round(n.Utilization), priceOf(n.Price)}
}

type podEntry struct {
	Name    string          `json:"name"`
	Verdict plan.PodOutcome `json:"verdict"`
	why
	Group    string    `json:"group,omitempty"`
	Refusals []refusal `json:"refusals,omitempty"`
	// Like names the pod of the same class that lists the refusals, which would otherwise grow as pods × groups.
	Like string `json:"like,omitempty"`
}

type refusal struct {
	Group string `json:"group"`
	why
}

func podsOf(verdicts []plan.PodVerdict) []podEntry {
	first := map[*cluster.Class]string{}
	return mapped(verdicts, func(p plan.PodVerdict) podEntry {
		e := podEntry{Name: p.Pod.Key, Verdict: p.Outcome, why: whyOf(p.Finding), Group: p.Group}
		if len(p.Rejections) == 0 {
			return e
		}
		if e.Like = first[p.Pod.Class]; e.Like == "" {
			first[p.Pod.Class] = p.Pod.Key
			e.Refusals = mapped(p.Rejections, func(r plan.Rejection) refusal { return refusal{r.Group, whyOf(r.Finding)} })
		}
		return e
	})
}

type groupEntry struct {
	Name string `json:"name"`
	Min  int    `json:"min"`
	Max  int    `json:"max"`
	Size int    `json:"size"`
	why
	Ready        int       `json:"ready"`
	Arriving     int       `json:"arriving"`
	BackoffUntil time.Time `json:"backoffUntil,omitzero"`
	Warnings     []why     `json:"warnings"`
	price
}

func groupOf(g plan.GroupVerdict) groupEntry {
	e := groupEntry{
		Name: g.Group.ID, Min: g.Group.Min, Max: g.Group.Max, Size: g.Group.Target, why: whyOf(g.Finding),
		Ready: g.Counts.Ready, Arriving: g.Counts.Arriving, price: priceOf(g.Price), Warnings: mapped(groupWarnings(g), whyOf),
	}
	if g.Backoff != nil {
		e.BackoffUntil = g.Backoff.Until.UTC()
	}
	return e
}

// mapped converts a list, and never returns nil.
func mapped[A, B any](from []A, convert func(A) B) []B {
	to := make([]B, len(from))
	for i, a := range from {
		to[i] = convert(a)
	}
	return to
}
