package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
)

// Costs divides the price of today's nodes, by the month. Requested, Stranded and Idle add up to all of it.
//
// A node's price is spread over its CPU, memory and GPUs in the proportions of [plan.EstimatedCost]. So a pod costs the
// price of what it requests, and what no pod requests is stranded or idle.
type Costs struct {
	By        string     `json:"by"`
	Requested float64    `json:"monthlyRequested"`
	Stranded  float64    `json:"monthlyStranded"`
	Idle      float64    `json:"monthlyIdle"`
	Estimated bool       `json:"costEstimated"`
	Shares    []Share    `json:"shares"`   // the dearest first
	Strands   []Stranded `json:"stranded"` // likewise
}

// Share is the pods of one namespace, or with one value of a label.
type Share struct {
	Name     string            `json:"name"`
	Pods     int               `json:"pods"`
	Requests cluster.Resources `json:"requests"`
	Monthly  float64           `json:"monthlyCost"`
	// HeldNodes counts the nodes that its pods' blockers keep. The price of each is divided among all who keep it.
	HeldNodes int     `json:"heldNodes"`
	Held      float64 `json:"monthlyHeld"`
}

// Stranded is a resource that no pod can have, since its nodes are full in another.
type Stranded struct {
	Resource corev1.ResourceName `json:"resource"`
	Beside   corev1.ResourceName `json:"beside"`
	Amount   string              `json:"amount"`
	Nodes    int                 `json:"nodes"`
	Monthly  float64             `json:"monthlyCost"`

	amount int64
}

// exhausted is the share of a resource above which a node is full in it.
const exhausted = 0.9

// unlabelled is the Share of the pods that lack the label. No label can have this value.
const unlabelled = "(none)"

// CostsOf is nil unless the View says what to divide by.
func CostsOf(v *report.View) *Costs {
	if v.CostsBy == "" {
		return nil
	}
	l := ledger{
		View: v, Costs: Costs{By: v.CostsBy},
		shares: map[string]*Share{}, strands: map[[2]corev1.ResourceName]*Stranded{},
	}
	for i := range v.Plan.Nodes {
		n := &v.Plan.Nodes[i]
		l.Estimated = l.Estimated || n.Price.Estimated
		l.addNode(n)
		if report.Blocked(n) {
			l.addHolders(n)
		}
	}
	c := l.Costs
	c.Requested, c.Stranded, c.Idle = report.Round(c.Requested), report.Round(c.Stranded), max(0, report.Round(c.Idle))
	c.Shares = list.Map(slices.Collect(maps.Values(l.shares)), func(s *Share) Share {
		s.Monthly, s.Held = report.Round(s.Monthly), report.Round(s.Held)
		return *s
	})
	slices.SortFunc(c.Shares, func(a, b Share) int {
		return cmp.Or(cmp.Compare(b.Monthly+b.Held, a.Monthly+a.Held), cmp.Compare(a.Name, b.Name))
	})
	c.Strands = list.Map(slices.Collect(maps.Values(l.strands)), func(s *Stranded) Stranded {
		s.Monthly, s.Amount = report.Round(s.Monthly), cluster.Amount(s.Resource, s.amount)
		return *s
	})
	slices.SortFunc(c.Strands, func(a, b Stranded) int {
		return cmp.Or(cmp.Compare(b.Monthly, a.Monthly),
			cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Beside, b.Beside))
	})
	return &c
}

type ledger struct {
	*report.View
	Costs

	shares  map[string]*Share
	strands map[[2]corev1.ResourceName]*Stranded
}

// shareOf goes by a pod's label or, failing that, its namespace's.
func (l *ledger) shareOf(p *cluster.Pod) *Share {
	name := p.Namespace
	if key, byLabel := strings.CutPrefix(l.By, "label="); byLabel {
		name = cmp.Or(p.Labels[key], l.Snapshot.Namespaces[p.Namespace][key], unlabelled)
	}
	if l.shares[name] == nil {
		l.shares[name] = &Share{Name: name}
	}
	return l.shares[name]
}

func (l *ledger) addNode(n *plan.NodeVerdict) {
	price, node := n.Price.Hourly*report.HoursAMonth, n.Node
	var free cluster.Resources
	for name, has := range node.Allocatable.All {
		free = free.With(name, max(0, has-node.Requested.Get(name)))
	}
	rate := 0.0
	if whole := plan.EstimatedCost(node.Requested) + plan.EstimatedCost(free); whole > 0 {
		rate = price / whole
	}
	l.Idle += price
	for _, p := range node.Pods {
		s, cost := l.shareOf(p), rate*plan.EstimatedCost(*p.Holds)
		s.Pods++
		s.Requests = s.Requests.Plus(*p.Holds, 1)
		s.Monthly += cost
		l.Requested += cost
		l.Idle -= cost
	}

	isFull := func(name corev1.ResourceName) bool {
		return plan.Share(node.Requested.Get(name), node.Allocatable.Get(name)) >= exhausted
	}
	needed := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods} // by any pod
	at := slices.IndexFunc(needed, isFull)
	if at < 0 {
		return
	}
	for name, amount := range free.All {
		cost := rate * plan.EstimatedCost(cluster.Resources{}.With(name, amount))
		if cost == 0 || isFull(name) {
			continue
		}
		key := [2]corev1.ResourceName{name, needed[at]}
		if l.strands[key] == nil {
			l.strands[key] = &Stranded{Resource: name, Beside: needed[at]}
		}
		s := l.strands[key]
		s.Nodes++
		s.amount += amount
		s.Monthly += cost
		l.Stranded += cost
		l.Idle -= cost
	}
}

// addHolders charges a blocked node to those whose pods keep it.
func (l *ledger) addHolders(n *plan.NodeVerdict) {
	var holders []*Share
	for _, p := range n.Node.Pods {
		keeps := func(f cluster.Finding) bool { return f.IsAboutPod(p.Key) }
		if s := l.shareOf(p); (keeps(n.Finding) || slices.ContainsFunc(n.Also, keeps)) && !slices.Contains(holders, s) {
			holders = append(holders, s)
		}
	}
	for _, s := range holders {
		s.HeldNodes++
		s.Held += n.Price.Hourly * report.HoursAMonth / float64(len(holders))
	}
}

// Money writes one of the monthly amounts.
func (c *Costs) Money(monthly float64) string {
	return report.Monthly(monthly/report.HoursAMonth, c.Estimated && monthly > 0)
}

// Sentence says where all the money goes.
func (c *Costs) Sentence() string {
	return fmt.Sprintf("Of the monthly cost, pods request %s, %s is stranded and %s is idle.",
		c.Money(c.Requested), c.Money(c.Stranded), c.Money(c.Idle))
}

// What names the resource and what strands it.
func (s Stranded) What() string { return fmt.Sprintf("%s beside full %s", s.Resource, s.Beside) }

func (c *Costs) passages() []Passage {
	shares := list.Map(c.Shares, func(s Share) Point {
		said := fmt.Sprintf("%s a month is requested by %s", c.Money(s.Monthly), report.Plural(s.Pods, "pod"))
		if s.HeldNodes > 0 {
			said += fmt.Sprintf(", and its blockers keep %s for %s", report.Plural(s.HeldNodes, "node"), c.Money(s.Held))
		}
		return Point{About: s.Name, Message: said}
	})
	return []Passage{
		{"Cost by " + c.By, append([]Point{{Message: c.Sentence()}}, shares...)},
		{"Stranded capacity", list.Map(c.Strands, func(s Stranded) Point {
			said := fmt.Sprintf("%s on %s, for %s a month", s.Amount, report.Plural(s.Nodes, "node"), c.Money(s.Monthly))
			return Point{About: s.What(), Message: said}
		})},
	}
}
