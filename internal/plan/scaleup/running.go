package scaleup

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// ScaleUps turns a request into one scale-up for each group that it adds to. It is how nodes are added for pods that
// are running, whoever has chosen them.
func (c *Request) ScaleUps(purpose plan.Purpose, why func(o *Option, nodes int) cluster.Finding) (all []plan.ScaleUp) {
	for _, o := range c.catalog.Options {
		if n := c.Counts[o.Index]; n > 0 {
			g := o.Group
			all = append(all, plan.ScaleUp{Finding: why(o, n), For: purpose, Group: g.ID, From: g.Target, To: g.Target + n, Price: g.NodePrice})
		}
	}
	return all
}

// Merge adds the scale-ups for running pods to those for demand, as far as both fit within the limits.
func Merge(c *state.Cluster, purchases, wanted []plan.ScaleUp) []plan.ScaleUp {
	m := NewCatalog(c)
	counts := make([]int, len(m.Options))
	offerOf := func(p plan.ScaleUp) *Option {
		return m.Options[slices.IndexFunc(m.Options, func(o *Option) bool { return o.Group.ID == p.Group })]
	}
	for _, p := range purchases {
		counts[offerOf(p).Index] = p.To - p.From
	}
	cart := m.NewRequest(counts)
	for _, w := range wanted {
		o := offerOf(w)
		for n := w.To - w.From; n > 0 && cart.Allows(o); n-- {
			cart.Add(o)
		}
		if i := slices.IndexFunc(purchases, func(p plan.ScaleUp) bool { return p.Group == w.Group }); i >= 0 {
			purchases[i].To = o.Group.Target + cart.Counts[o.Index]
			purchases[i].Message += "; and " + w.Message
		} else if w.To = o.Group.Target + cart.Counts[o.Index]; w.To > w.From {
			purchases = append(purchases, w)
		}
	}
	slices.SortFunc(purchases, func(a, b plan.ScaleUp) int { return cmp.Compare(a.Group, b.Group) })
	return purchases
}
