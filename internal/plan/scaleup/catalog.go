package scaleup

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// Catalog lists the node groups that nodes could be added to.
type Catalog struct {
	// Options has one entry for each group that has a template, in order of ID.
	Options []*Option

	state *state.Cluster
	size  state.Totals // of the cluster before any scale-up
	// unpaced leaves --max-nodes-per-scaleup to the caller, so that it spreads a scale-up out and does not refuse it.
	unpaced bool
}

// Option is a node group as a choice for a scale-up.
type Option struct {
	Group   *state.Group
	Index   int               // in Catalog.Options, and in every list of counts
	Free    cluster.Resources // of a new node, once its DaemonSet pods are there
	Blocked *plan.Rejection   // why the group cannot grow at all, or nil
	Rank    int               // by the expanders and recent failures; lower is better, whatever the price

	catalog *Catalog
	// unproven says that several groups are silent, and that this one lags too, or has shown no stock while others have.
	unproven bool
	// ration is the most that one scale-up asks for, if the group has just refused a larger one. It then ranks last.
	ration int
}

// NewCatalog lists a cluster's options for the pods that run. They all have the same Rank until they are ranked.
func NewCatalog(c *state.Cluster) *Catalog {
	catalog := newCatalog(c)
	for _, o := range catalog.Options {
		if o.Blocked == nil && c.Before(o.Group.Memory.DeclinedUntil) {
			o.Blocked = declined(o)
		}
	}
	return catalog
}

// catalogForDemand lists a cluster's options for pods that wait. Those may also have what little stock a group has left.
func catalogForDemand(c *state.Cluster) *Catalog {
	catalog := newCatalog(c)
	for _, o := range catalog.Options {
		o.ration = c.SmallerScaleUp(o.Group)
		if o.ration > 0 {
			o.Blocked = nil
		}
	}
	return catalog
}

func newCatalog(c *state.Cluster) *Catalog {
	catalog := &Catalog{state: c, size: c.TotalsForGrowth()}
	for _, g := range c.Groups {
		if g.NewNode == nil {
			continue
		}
		catalog.Options = append(catalog.Options, &Option{
			Group:   g,
			Index:   len(catalog.Options),
			Free:    g.NewNode.Allocatable.Plus(g.NewNode.Requested, -1),
			Blocked: c.WhyNoScaleUp(g),
			catalog: catalog,
		})
	}
	return catalog
}

// Rank sets each option's Rank for some pods.
func (c *Catalog) Rank(sim *place.Simulation, pods ...*cluster.Pod) {
	s := &search{state: sim.State, sim: sim, catalog: c}
	s.rank(pods)
}

// optionOf returns a group's option, or nil if the group has no template.
func (c *Catalog) optionOf(g *state.Group) *Option {
	for _, o := range c.Options {
		if o.Group == g {
			return o
		}
	}
	return nil
}

// noNodes returns a count of zero for each option.
func (c *Catalog) noNodes() []int { return make([]int, len(c.Options)) }

// cost is the hourly price of so many nodes of each option.
func (c *Catalog) cost(counts []int) (sum float64) {
	for i, n := range counts {
		sum += float64(n) * c.Options[i].price()
	}
	return sum
}

// price is what one new node costs an hour.
func (o *Option) price() float64 { return o.Group.NodePrice.Hourly }

// sameType reports whether two groups' nodes have the same size and price, as one instance type has in several zones.
func (o *Option) sameType(other *Option) bool {
	return other != nil && o.Free.CPU == other.Free.CPU && o.Free.Memory == other.Free.Memory &&
		o.price() == other.price()
}

// MayFit is a quick test of whether a new node of the group could hold a pod of the class. Only a no is certain.
func (o *Option) MayFit(class *cluster.Class) bool {
	return mayHold(o.Free, class) && fit.Admits(class, o.Group.NewNode)
}

// mayHold compares only the resources that every node has. Extended resources are left to the fit engine, since a
// device class may provide them.
func mayHold(free cluster.Resources, class *cluster.Class) bool {
	r := &class.Requests
	return r.CPU <= max(0, free.CPU) && r.Memory <= max(0, free.Memory) && r.Ephemeral <= max(0, free.Ephemeral) &&
		free.Pods > 0
}
