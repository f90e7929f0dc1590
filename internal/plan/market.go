package plan

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// market is what can be bought, and within which limits.
type market struct {
	*census

	offers []*offer // the groups that have a template, by ID
	size   totals
}

type offer struct {
	*group

	index  int               // in market.offers, and in every list of counts
	free   cluster.Resources // of a new node, once its daemons are there
	closed *Refusal          // why nothing can be bought here at all
	rank   int               // lower is better, whatever the price
}

func (c *census) market() *market {
	m := &market{census: c, size: c.totals()}
	for _, g := range c.groups {
		if g.template != nil {
			m.offers = append(m.offers, &offer{
				group: g, index: len(m.offers), free: g.template.Allocatable.Plus(g.template.Requested, -1), closed: c.closed(g),
			})
		}
	}
	return m
}

// takes is a quick test of whether an empty node of the group could hold a pod of the class.
func (o *offer) takes(c *cluster.Class) bool {
	return mayHold(o.free, c) && fit.Admits(c, o.template)
}

// mayHold leaves extended resources to the engine, since a device class may provide them.
func mayHold(free cluster.Resources, c *cluster.Class) bool {
	r := &c.Requests
	return r.CPU <= max(0, free.CPU) && r.Memory <= max(0, free.Memory) && r.Ephemeral <= max(0, free.Ephemeral) && free.Pods > 0
}

// overdueFor counts the groups that could take the pod and whose machines are overdue.
func (m *market) overdueFor(p *cluster.Pod) (n int) {
	for _, o := range m.offers {
		if o.overdue > 0 && o.takes(p.Class) {
			n++
		}
	}
	return n
}

// cart is a set of new nodes that keeps within every limit.
type cart struct {
	*market

	counts []int // by offer
	added  int
	size   totals
}

func (m *market) cart(counts []int) *cart {
	c := &cart{market: m, counts: slices.Clone(counts), size: m.size.clone()}
	for i, n := range counts {
		if n > 0 {
			c.size.add(m.offers[i].template, n)
			c.added += n
		}
	}
	return c
}

// step is how many nodes the next purchase from a group must be.
func (c *cart) step(o *offer) int {
	if o.Atomic {
		return max(1, o.Max-o.Target-c.counts[o.index])
	}
	return 1
}

func (c *cart) add(o *offer) {
	n := c.step(o)
	c.counts[o.index] += n
	c.added += n
	c.size.add(o.template, n)
}

// allows is the quick form of refusal.
func (c *cart) allows(o *offer) bool {
	return o.closed == nil && o.Target+c.counts[o.index] < o.Max && !c.overfull(o) && c.Options.Limits.above(c.size, o.template, c.step(o)) == nil
}

func (c *cart) overfull(o *offer) bool {
	most := c.Options.Grow.MaxNodesPerScaleUp
	return most > 0 && c.counts[o.index] >= most
}

// refusal says why the group cannot add to the cart, or is nil.
func (c *cart) refusal(o *offer) *Refusal {
	switch b := c.Options.Limits.above(c.size, o.template, c.step(o)); {
	case o.closed != nil:
		return o.closed
	case o.Target+c.counts[o.index] >= o.Max:
		return atMaximum(o.group)
	case b != nil:
		summary := `exceeded quota: "cluster-wide", resources: ` + b.resource
		if b.resource == "nodes" {
			summary = "max total nodes in cluster reached"
		}
		return o.refuse(summary, fixed(finding(ReasonClusterLimit, "one more node would pass %s", b), "raise %s", b.flag))
	case c.overfull(o):
		return o.refuse(notReady, finding(ReasonClusterLimit, "it grows by --max-nodes-per-scaleup (%d) now, and further in the next decision", c.counts[o.index]))
	}
	return nil
}

func (m *market) cost(counts []int) (sum float64) {
	for i, n := range counts {
		sum += float64(n) * m.offers[i].price.Hourly
	}
	return sum
}
