package explain

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// WritePlanJSON writes a View for scripts, with further warnings about its input. docs/reference/plan.md describes the
// fields, which are stable. Lists are never null, and are sorted by name.
func WritePlanJSON(w io.Writer, v *report.View, warnings []string) error {
	p := v.Plan
	doc := document{
		Time:       v.Time.UTC(),
		Summary:    Summarize(v),
		Saving:     SavingOf(v),
		Halted:     p.Halted,
		ScaleUp:    list.Map(p.ScaleUps, scaleUpOf),
		RollBack:   list.Map(p.Rollbacks, RollbackOf),
		Remove:     []string{},
		Evict:      list.Map(p.Descheduling.Moves, evictionOf),
		Nodes:      list.Map(p.Nodes, nodeOf),
		Pods:       podsOf(p.Pods),
		Groups:     list.Map(p.Groups, groupOf),
		Demands:    list.Map(p.Demands, demandOf),
		Quotas:     list.Map(p.Quotas, quotaOf),
		Violations: list.Map(p.Descheduling.Violations, report.ViolationOf),
		Warnings:   warningsOf(v, warnings),
		Risks:      RisksOf(v),
		Costs:      CostsOf(v),
	}
	doc.Added, doc.Suggested = AlternativesOf(v)
	for i := range p.Nodes {
		if n := &p.Nodes[i]; n.Remove {
			doc.Remove = append(doc.Remove, n.Node.Name)
		}
	}
	for _, r := range report.DueDisruptions(p) {
		doc.Evict = append(doc.Evict, list.Map(r.Moves, evictionOf)...)
	}
	slices.Sort(doc.Warnings)
	slices.SortFunc(doc.Evict, func(a, b eviction) int { return cmp.Compare(a.Pod, b.Pod) })
	return WriteJSON(w, doc)
}

// WriteJSON writes what a command prints with -o json, by the rules of encoding/json but without holding it whole.
func WriteJSON(w io.Writer, value any) error {
	out := bufio.NewWriterSize(w, 64<<10)
	encoder := jsontext.NewEncoder(text.JSONWriter(out),
		jsonv1.DefaultOptionsV1(), jsontext.WithIndent("  "), jsontext.EscapeForHTML(false))
	return cmp.Or(json.MarshalEncode(encoder, value), out.Flush())
}

type document struct {
	Time       time.Time               `json:"time"`
	Summary    Summary                 `json:"summary"`
	Saving     *Saving                 `json:"consolidation,omitempty"`
	Halted     *cluster.Finding        `json:"halted,omitempty"`
	ScaleUp    []scaleUp               `json:"scaleUp"`
	RollBack   []Rollback              `json:"rollBack"`
	Remove     []string                `json:"remove"`
	Evict      []eviction              `json:"evict"`
	Risks      []Risk                  `json:"risks"`
	Costs      *Costs                  `json:"costs,omitempty"`
	Added      *Alternative            `json:"addedGroups,omitempty"`
	Suggested  []Alternative           `json:"suggestedGroups,omitzero"`
	Nodes      []nodeEntry             `json:"nodes"`
	Pods       []podEntry              `json:"pods"`
	Groups     []groupEntry            `json:"groups"`
	Demands    []demandEntry           `json:"demands"`
	Quotas     []quotaEntry            `json:"quotas,omitempty"`
	Violations []report.ViolationEntry `json:"violations"`
	Warnings   []string                `json:"warnings"`
}

// Summary is the size and the cost of a cluster.
type Summary struct {
	Nodes             int     `json:"nodes"`
	Pods              int     `json:"pods"`
	Pending           int     `json:"pending"`
	HourlyCost        float64 `json:"hourlyCost"`
	PlannedHourlyCost float64 `json:"plannedHourlyCost"`
	CostEstimated     bool    `json:"costEstimated"`
	Paused            bool    `json:"paused"`
	// Partial says that a later plan may cost less than PlannedHourlyCost. Deferred counts the nodes left to it.
	Partial  bool `json:"partial"`
	Deferred int  `json:"deferred"`
}

// Caveat is what must stand beside the planned cost, or "" if the plan is whole.
func (s Summary) Caveat() string {
	switch {
	case s.Deferred > 0:
		return "partial: " + report.Plural(s.Deferred, "node") + " left for a later plan"
	case s.Partial:
		return "partial: a later plan may save more"
	}
	return ""
}

// Summarize counts the nodes and pods of a View.
func Summarize(v *report.View) Summary {
	s, b := v.Snapshot, report.CostOf(v.Plan)
	pods := len(s.Pending) + s.Orphans
	for _, n := range s.Nodes {
		pods += len(n.Pods)
	}
	deferred := len(list.Pick(v.Plan.Nodes, report.Deferred))
	return Summary{
		Nodes: len(s.Nodes), Pods: pods, Pending: len(s.Pending), Paused: s.Pause.Active(v.Time),
		HourlyCost: b.Now, PlannedHourlyCost: b.Planned, CostEstimated: b.Estimated,
		Partial: v.Plan.Partial || deferred > 0, Deferred: deferred,
	}
}

// price is that of one node.
type price struct {
	Hourly    float64 `json:"hourlyPrice"`
	Estimated bool    `json:"priceEstimated"`
}

func priceOf(p cluster.Price) price { return price{report.Round(p.Hourly), p.Estimated} }

type scaleUp struct {
	Group string `json:"group"`
	Add   int    `json:"add"`
	From  int    `json:"from"`
	To    int    `json:"to"`
	report.Why
	price
}

func scaleUpOf(p plan.ScaleUp) scaleUp {
	return scaleUp{p.Group, p.To - p.From, p.From, p.To, report.WhyOf(p.Finding), priceOf(p.Price)}
}

// Rollback is the JSON of machines that are given up on.
type Rollback struct {
	Group     string   `json:"group"`
	Machines  int      `json:"machines"`
	Instances []string `json:"instances"`
	report.Why
}

// RollbackOf converts a roll-back.
func RollbackOf(r plan.Rollback) Rollback {
	instances := append([]string{}, r.Instances...)
	slices.Sort(instances)
	return Rollback{r.Group, max(len(instances), r.From-r.To), instances, report.WhyOf(r.Finding)}
}

type eviction struct {
	Pod     string         `json:"pod"`
	From    string         `json:"from"`
	To      string         `json:"to"`
	Reason  cluster.Reason `json:"reason"`
	Profile string         `json:"profile,omitempty"`
	Message string         `json:"message,omitempty"`
	// ReplaceFirst says that the pod is evicted only once its replacement is ready.
	ReplaceFirst bool `json:"replaceFirst,omitempty"`
}

func evictionOf(m plan.Move) eviction {
	return eviction{m.Pod.Key, m.From, m.To, m.Reason, m.Profile, m.Message, m.Surge > 0}
}

type nodeEntry struct {
	Name    string `json:"name"`
	Group   string `json:"group"`
	Verdict string `json:"verdict"`
	report.Why
	Also        []report.Why   `json:"also"`
	State       plan.NodeState `json:"state"`
	Utilization float64        `json:"utilization"`
	Replace     cluster.Reason `json:"replace,omitempty"`
	price
}

func nodeOf(n plan.NodeVerdict) nodeEntry {
	also := list.Map(n.Also, report.WhyOf)
	return nodeEntry{
		Name: n.Node.Name, Group: n.Group, Verdict: report.VerdictWord(n.Remove), Why: report.WhyOf(n.Finding),
		Also: also, State: n.State, Utilization: report.Round(n.Utilization), price: priceOf(n.Price),
		Replace: report.ReplacedFor(&n),
	}
}

type podEntry struct {
	Name    string          `json:"name"`
	Verdict plan.PodOutcome `json:"verdict"`
	report.Why
	Group      string      `json:"group,omitempty"`
	Rejections []rejection `json:"refusals,omitempty"`
	// Like names an earlier pod that lists the same rejections, which would otherwise grow as pods × groups.
	Like string `json:"like,omitempty"`
}

type rejection struct {
	Group string `json:"group"`
	report.Why
}

func podsOf(verdicts []plan.PodVerdict) []podEntry {
	lists := rejectionLists{byAddress: map[*plan.Rejection]string{}, byContent: map[[sha256.Size]byte]string{}}
	return list.Map(verdicts, func(p plan.PodVerdict) podEntry {
		e := podEntry{Name: p.Pod.Key, Verdict: p.Outcome, Why: report.WhyOf(p.Finding), Group: p.Group}
		if len(p.Rejections) == 0 {
			return e
		}
		if first := lists.firstWith(&p); first != p.Pod.Key {
			e.Like = first
		} else {
			e.Rejections = rejectionsOf(&p)
		}
		return e
	})
}

// rejectionLists has the first pod with each list of rejections. Replicas share the very list, which spares reading it.
type rejectionLists struct {
	byAddress map[*plan.Rejection]string
	byContent map[[sha256.Size]byte]string
}

func (l rejectionLists) firstWith(p *plan.PodVerdict) string {
	if first, known := l.byAddress[&p.Rejections[0]]; known {
		return first
	}
	var content []byte
	for _, r := range p.Rejections {
		for _, field := range []string{r.Group, string(r.Reason), r.Message, r.Fix} {
			content = append(append(content, field...), 0)
		}
	}
	sum := sha256.Sum256(content)
	first := cmp.Or(l.byContent[sum], p.Pod.Key)
	l.byContent[sum] = first
	l.byAddress[&p.Rejections[0]] = first
	return first
}

type groupEntry struct {
	Name string `json:"name"`
	Min  int    `json:"min"`
	Max  int    `json:"max"`
	Size int    `json:"size"`
	report.Why
	Ready        int          `json:"ready"`
	Arriving     int          `json:"arriving"`
	BackoffUntil time.Time    `json:"backoffUntil,omitzero"`
	Warnings     []report.Why `json:"warnings"`
	price
}

func groupOf(g plan.GroupVerdict) groupEntry {
	e := groupEntry{
		Name: g.Group.ID, Min: g.Group.Min, Max: g.Group.Max, Size: g.Group.Target, Why: report.WhyOf(g.Finding),
		Ready: g.Counts.Ready, Arriving: g.Counts.Arriving, price: priceOf(g.Price),
		Warnings: list.Map(report.GroupWarnings(g), report.WhyOf),
	}
	if g.Backoff != nil {
		e.BackoffUntil = g.Backoff.Until.UTC()
	}
	return e
}
