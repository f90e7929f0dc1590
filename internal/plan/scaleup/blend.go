package scaleup

import (
	"cmp"
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// leftOutPremium is what pods that a fleet is not meant for are taken to cost, as a multiple of the others' rate. The
// scheduler will not keep to such a division.
const leftOutPremium = 1.5

// leastSaving is the share of a fleet's cost that a saving by arithmetic must reach to be believed.
const leastSaving = 0.01

// machineType is the offers of one room, price and rank, as one type's are in several zones.
type machineType []*Option

// blend is a fleet of one type or two, sized by arithmetic.
type blend struct {
	main, other machineType
	share       float64 // of the nodes that are of the other type
	nodes, cost float64
}

// blend sizes a fleet for the load and a margin on top of it.
func (l *load) blend(main, other machineType, share, margin float64) blend {
	a, b := main[0], other[0]
	mean := func(x, y float64) float64 { return (1-share)*x + share*y }
	nodes := float64(l.hosts)
	for name, want := range l.total.All {
		if room := mean(l.usable(a, name), l.usable(b, name)); room > 0 { // otherwise a device class provides it
			nodes = max(nodes, (1+margin)*float64(want)/room)
		}
	}
	cost := nodes * mean(a.Group.NodePrice.Hourly, b.Group.NodePrice.Hourly)
	if x, y := plan.EstimatedCost(a.Free), plan.EstimatedCost(b.Free); share > 0 && x > 0 && y > 0 {
		// Room on a few huge nodes is no use to pods that keep apart, so each doubling in size must earn its place.
		cost *= 1 + leastSaving*math.Abs(math.Log2(x/y))
	}
	return blend{main: main, other: other, share: share, nodes: nodes, cost: cost}
}

// cheapest returns the best blend of two types. It tries each eighth, and the share at which the nodes that the load
// must have anyway are just large enough.
func (l *load) cheapest(main, other machineType, margin float64) blend {
	const parts, halvings = 8, 10
	at := func(share float64) blend { return l.blend(main, other, share, margin) }
	best := at(0)
	for i := 1; i < parts; i++ {
		if b := at(float64(i) / parts); b.cost < best.cost {
			best = b
		}
	}
	suffices := func(b blend) bool { return b.nodes <= float64(l.hosts) }
	enough, short := at(0), at(1)
	if suffices(short) {
		enough, short = short, enough
	}
	if !suffices(enough) || suffices(short) {
		return best
	}
	for range halvings {
		if b := at((enough.share + short.share) / 2); suffices(b) {
			enough = b
		} else {
			short = b
		}
	}
	if best.cost < (1-leastSaving)*enough.cost {
		return best
	}
	return enough
}

func cheaperBlend(a, b blend) int {
	return cmp.Or(cmp.Compare(math.Round(1e6*a.cost), math.Round(1e6*b.cost)), cmp.Compare(a.nodes, b.nodes))
}

// types returns the types that can be bought and that take any of the needs. Only those of the best rank count.
func (c *Request) types(needs []*PodSet) (types []machineType) {
	for _, o := range c.catalog.Options {
		useful := func(n *PodSet) bool { return len(n.Pods) > 0 && n.FitsOption(o, len(c.catalog.Options)) }
		if o.Group.Atomic || !c.Allows(o) || len(types) > 0 && o.Rank > types[0][0].Rank || !slices.ContainsFunc(needs, useful) {
			continue
		}
		if len(types) > 0 && o.Rank < types[0][0].Rank {
			types = nil
		}
		if i := slices.IndexFunc(types, func(t machineType) bool { return o.sameShape(t[0]) }); i >= 0 {
			types[i] = append(types[i], o)
		} else {
			types = append(types, machineType{o})
		}
	}
	return types
}

// blends returns, cheapest first, each type alone, and the best of them with each other type that makes it cheaper.
func (c *Request) blends(needs []*PodSet, margin float64) []blend {
	types := c.types(needs)
	if len(types) == 0 {
		return nil
	}
	all, loads := make([]blend, 0, len(types)), make([]load, len(types))
	rate, most := math.Inf(1), 0.0
	for i, t := range types {
		loads[i] = c.catalog.loadOn(t, needs)
		all = append(all, loads[i].blend(t, t, 0, margin))
		rate = min(rate, all[i].cost/loads[i].worth)
		most = max(most, loads[i].worth)
	}
	charged := func(b blend, l *load) blend {
		b.cost += leftOutPremium * rate * (most - l.worth)
		return b
	}
	first := 0
	for i := range types {
		all[i] = charged(all[i], &loads[i])
		if cheaperBlend(all[i], all[first]) < 0 {
			first = i
		}
	}
	const nearlyAll = 0.9 // of the first type's pods, which a second must take too
	l := &loads[first]
	for i, t := range types {
		if i == first || loads[i].worth < nearlyAll*l.worth {
			continue
		}
		if b := charged(l.cheapest(types[first], t, margin), l); b.cost < (1-leastSaving)*all[first].cost {
			// The scheduler does not hand each type the pods that suit it, so half as much of it may do better.
			all = append(all, b, charged(l.blend(b.main, t, b.share/2, margin), l))
		}
	}
	slices.SortStableFunc(all, cheaperBlend)
	return all
}
