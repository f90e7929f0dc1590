package scaleup

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// Catalog is what can be bought, and within which limits.
type Catalog struct {
	state *state.Cluster

	Options []*Option // the groups that have a template, by ID
	size    state.Totals
}

type Option struct {
	Group *state.Group

	Index   int               // in market.offers, and in every list of counts
	Free    cluster.Resources // of a new node, once its daemons are there
	Blocked *plan.Rejection   // why nothing can be bought here at all
	Rank    int               // lower is better, whatever the price
}

func NewCatalog(c *state.Cluster) *Catalog {
	m := &Catalog{state: c, size: c.Totals()}
	for _, g := range c.Groups {
		if g.NewNode != nil {
			m.Options = append(m.Options, &Option{
				Group: g, Index: len(m.Options), Free: g.NewNode.Allocatable.Plus(g.NewNode.Requested, -1), Blocked: c.WhyNoScaleUp(g),
			})
		}
	}
	return m
}

// MayFit is a quick test of whether an empty node of the group could hold a pod of the class.
func (o *Option) MayFit(c *cluster.Class) bool {
	return mayHold(o.Free, c) && fit.Admits(c, o.Group.NewNode)
}

// mayHold leaves extended resources to the engine, since a device class may provide them.
func mayHold(free cluster.Resources, c *cluster.Class) bool {
	r := &c.Requests
	return r.CPU <= max(0, free.CPU) && r.Memory <= max(0, free.Memory) && r.Ephemeral <= max(0, free.Ephemeral) && free.Pods > 0
}

// overdueFor counts the groups that could take the pod and whose machines are overdue.
func (m *Catalog) overdueFor(p *cluster.Pod) (n int) {
	for _, o := range m.Options {
		if o.Group.Overdue > 0 && o.MayFit(p.Class) {
			n++
		}
	}
	return n
}

// Request is a set of new nodes that keeps within every limit.
type Request struct {
	catalog *Catalog

	Counts []int // by offer
	Added  int
	Size   state.Totals
}

func (m *Catalog) NewRequest(counts []int) *Request {
	c := &Request{catalog: m, Counts: slices.Clone(counts), Size: m.size.Clone()}
	for i, n := range counts {
		if n > 0 {
			c.Size.Add(m.Options[i].Group.NewNode, n)
			c.Added += n
		}
	}
	return c
}

// step is how many nodes the next purchase from a group must be.
func (c *Request) step(o *Option) int {
	if o.Group.Atomic {
		return max(1, o.Group.Max-o.Group.Target-c.Counts[o.Index])
	}
	return 1
}

func (c *Request) Add(o *Option) {
	n := c.step(o)
	c.Counts[o.Index] += n
	c.Added += n
	c.Size.Add(o.Group.NewNode, n)
}

// Allows is the quick form of refusal.
func (c *Request) Allows(o *Option) bool {
	return o.Blocked == nil && o.Group.Target+c.Counts[o.Index] < o.Group.Max && !c.overfull(o) && c.Size.AboveMaximum(&c.catalog.state.Options.Limits, o.Group.NewNode, c.step(o)) == nil
}

func (c *Request) overfull(o *Option) bool {
	most := c.catalog.state.Options.ScaleUp.MaxNodesPerScaleUp
	return most > 0 && c.Counts[o.Index] >= most
}

// Rejection says why the group cannot add to the cart, or is nil.
func (c *Request) Rejection(o *Option) *plan.Rejection {
	switch b := c.Size.AboveMaximum(&c.catalog.state.Options.Limits, o.Group.NewNode, c.step(o)); {
	case o.Blocked != nil:
		return o.Blocked
	case o.Group.Target+c.Counts[o.Index] >= o.Group.Max:
		return state.AtMaximum(o.Group)
	case b != nil:
		summary := `exceeded quota: "cluster-wide", resources: ` + b.Resource
		if b.Resource == "nodes" {
			summary = "max total nodes in cluster reached"
		}
		return o.Group.Reject(summary, cluster.Findingf(plan.ReasonClusterLimit, "one more node would pass %s", b).WithFix("raise %s", b.Flag))
	case c.overfull(o):
		return o.Group.Reject(state.NotReadyForScaleUp, cluster.Findingf(plan.ReasonClusterLimit, "it grows by --max-nodes-per-scaleup (%d) now, and further in the next decision", c.Counts[o.Index]))
	}
	return nil
}

func (m *Catalog) cost(counts []int) (sum float64) {
	for i, n := range counts {
		sum += float64(n) * m.Options[i].Group.NodePrice.Hourly
	}
	return sum
}

// EmptyRequest returns a request for no nodes.
func (m *Catalog) EmptyRequest() *Request { return m.NewRequest(make([]int, len(m.Options))) }

// OptionOf returns a group's option, or nil if it is unknown what its new nodes are like.
func (m *Catalog) OptionOf(g *state.Group) *Option {
	for _, o := range m.Options {
		if o.Group == g {
			return o
		}
	}
	return nil
}

// Rank sets each option's Rank for one pod.
func (m *Catalog) Rank(sim *place.Simulation, p *cluster.Pod) {
	(&search{state: sim.State, sim: sim, catalog: m}).rank([]*cluster.Pod{p})
}
