package state

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// Quota is a CapacityQuota with what the cluster uses of it. It binds by its spec, whatever its status says.
type Quota struct {
	Object *custom.CapacityQuota
	// Invalid, unless nil, says why it limits nothing.
	Invalid error

	selector labels.Selector
	limits   []quotaLimit // by resource
}

type quotaLimit struct {
	resource corev1.ResourceName
	most     int64
	// registered is what the Node objects show. Expected adds what is yet to come of starting nodes and machines.
	registered, expected int64
}

// Quotas returns the CapacityQuotas by name, if they are turned on.
func (c *Cluster) Quotas() []*Quota {
	if c.quotas == nil && c.Options.Capacity.Kinds.Quotas {
		for _, o := range custom.All[*custom.CapacityQuota](c.Snapshot.Custom) {
			q := &Quota{Object: o}
			if q.Invalid = q.parse(); q.Invalid == nil {
				q.count(c)
			}
			c.quotas = append(c.quotas, q)
		}
	}
	return c.quotas
}

func (q *Quota) parse() (err error) {
	spec := &q.Object.Spec
	q.selector = labels.Everything()
	if spec.Selector != nil {
		if q.selector, err = metav1.LabelSelectorAsSelector(spec.Selector); err != nil {
			return fmt.Errorf("its selector: %w", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Limits.Resources)) {
		most, err := spec.Limits.Resources[name].Quantity()
		if err != nil {
			return fmt.Errorf("its limit on %s: %w", name, err)
		}
		q.limits = append(q.limits, quotaLimit{resource: name, most: cluster.AmountOf(name, most)})
	}
	return nil
}

func (q *Quota) count(c *Cluster) {
	for _, n := range c.Nodes {
		registered := q.covers(n.Node)
		// A starting node may have yet to get its labels and its devices.
		var template *cluster.Node
		if n.State == plan.NodeStarting && n.From != nil && n.From.NewNode != nil && q.covers(n.From.NewNode) {
			template = n.From.NewNode
		}
		for i := range q.limits {
			limit := &q.limits[i]
			var has, gets int64
			if registered {
				has = limit.usedBy(n.Node)
			}
			if template != nil {
				gets = limit.usedBy(template)
			}
			limit.registered += has
			limit.expected += max(has, gets)
		}
	}
	for _, g := range c.Groups {
		if g.NewNode != nil && q.covers(g.NewNode) {
			// A machine may have a node that nothing ties to its group yet, and that lacks the group's labels.
			coming := g.coming() + max(0, len(g.resembled)-len(g.joining))
			for i := range q.limits {
				q.limits[i].expected += int64(coming) * q.limits[i].usedBy(g.NewNode)
			}
		}
	}
}

func (q *Quota) covers(n *cluster.Node) bool { return q.selector.Matches(n.Labels) && !n.Virtual() }

// usedBy is a node's part in a limit, which may name nodes, a type of GPU or any resource.
func (l *quotaLimit) usedBy(n *cluster.Node) int64 {
	switch string(l.resource) {
	case "nodes":
		return 1
	case n.GPUType:
		return max(n.Capacity.GPUs(), n.Allocatable.GPUs())
	}
	return max(n.Capacity.Get(l.resource), n.Allocatable.Get(l.resource))
}

// passedBy reports whether so many more nodes would take a use of the limit past it.
func (l *quotaLimit) passedBy(used int64, n *cluster.Node, times int64) bool {
	more := times * l.usedBy(n)
	return more > 0 && used+more > l.most
}

func (l *quotaLimit) amount(used int64) custom.Amount {
	amount := resource.NewQuantity(used, resource.DecimalSI)
	switch l.resource {
	case corev1.ResourceCPU:
		amount.SetMilli(used)
	case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
		amount.Format = resource.BinarySI
	default:
	}
	return custom.Amount(amount.String())
}

// Used is the use of each limit: by the nodes that have registered, and once those on their way have too.
func (q *Quota) Used() (registered, expected custom.Amounts) {
	registered, expected = custom.Amounts{}, custom.Amounts{}
	for _, l := range q.limits {
		registered[l.resource] = l.amount(l.registered)
		expected[l.resource] = l.amount(l.expected)
	}
	return registered, expected
}

// Unmatched returns the resources that it limits and that no node has, nor any group's new node. They may be misspelt.
func (q *Quota) Unmatched(c *Cluster) (names []string) {
	for _, l := range q.limits {
		inGroup := func(g *Group) bool { return g.NewNode != nil && l.usedBy(g.NewNode) > 0 }
		onNode := func(n *Node) bool { return l.usedBy(n.Node) > 0 }
		if l.expected == 0 && !slices.ContainsFunc(c.Groups, inGroup) && !slices.ContainsFunc(c.Nodes, onNode) {
			names = append(names, string(l.resource))
		}
	}
	return names
}

// Stops reports whether one more node of a group would pass the quota.
func (q *Quota) Stops(g *Group) bool {
	return g.NewNode != nil && q.covers(g.NewNode) &&
		slices.ContainsFunc(q.limits, func(l quotaLimit) bool { return l.passedBy(l.expected, g.NewNode, 1) })
}

// quotaUse is a limit of a quota, and what a Totals has of it.
type quotaUse struct {
	quota *Quota
	limit *quotaLimit
	used  int64
}

// TotalsForGrowth is Totals with the use of each CapacityQuota, which only a scale-up has to heed.
func (c *Cluster) TotalsForGrowth() Totals {
	t := c.Totals()
	for _, q := range c.Quotas() {
		for i := 0; i < len(q.limits) && q.Invalid == nil; i++ {
			t.quotas = append(t.quotas, quotaUse{q, &q.limits[i], q.limits[i].expected})
		}
	}
	return t
}

func (t *Totals) addToQuotas(n *cluster.Node, times int64) {
	for i := range t.quotas {
		if use := &t.quotas[i]; use.quota.covers(n) {
			use.used += times * use.limit.usedBy(n)
		}
	}
}

// aboveQuota returns the limit of a quota that so many more nodes would cross, or nil.
func (t *Totals) aboveQuota(n *cluster.Node, times int64) *LimitBreach {
	for _, use := range t.quotas {
		if use.limit.passedBy(use.used, n, times) && use.quota.covers(n) {
			return &LimitBreach{Resource: string(use.limit.resource), Quota: use.quota.Object, use: use}
		}
	}
	return nil
}

// AboveQuota is why a group cannot grow past a quota's limit.
func AboveQuota(g *Group, b *LimitBreach) *plan.Rejection {
	name, most := b.Quota.Name, b.Quota.Spec.Limits.Resources[corev1.ResourceName(b.Resource)]
	why := cluster.Findingf(plan.ReasonCapacityQuota, "one more node would pass the CapacityQuota %s (%s: %s)",
		name, b.Resource, most).WithFix("raise the limit on %s in the CapacityQuota %s", b.Resource, name)
	return g.Reject(fmt.Sprintf(`exceeded quota: "CapacityQuota/%s", resources: %s`, name, b.Resource), why)
}
