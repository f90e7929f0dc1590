package scaleup

import (
	"cmp"
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup/load"
)

// This file chooses machine types for a burst by arithmetic on total requests, without placing any pod.

const (
	// leftOutPremium is what the pods that a mix cannot take are assumed to cost, as a multiple of the others' rate.
	// They need other nodes, and the scheduler will not keep those for them alone.
	leftOutPremium = 1.5
	// leastSaving is the share of a mix's cost that a saving must reach to count. The arithmetic is no more exact.
	leastSaving = 0.01
)

// machineType is the options of the same size, price and rank, such as one instance type in several zones.
type machineType []*Option

// mix is a number of nodes of one machine type or two.
type mix struct {
	main, other machineType
	share       float64 // of the nodes that are of the other type
	nodes, cost float64
}

// mixes returns, cheapest first, each machine type alone, and the best of them mixed with each other type that makes
// it cheaper. The margin is spare capacity, as a share of the requests.
func (r *Request) mixes(sets []*PodSet, margin float64) []mix {
	types := r.machineTypes(sets)
	if len(types) == 0 {
		return nil
	}
	all, loads := eachAlone(types, sets, margin)
	bestRate, mostValue := math.Inf(1), 0.0
	for i, l := range loads {
		bestRate = min(bestRate, all[i].cost/l.Value)
		mostValue = max(mostValue, l.Value)
	}
	withLeftOut := func(m mix, l *load.Load) mix {
		m.cost += leftOutPremium * bestRate * (mostValue - l.Value)
		return m
	}
	best := 0
	for i := range types {
		all[i] = withLeftOut(all[i], loads[i])
		if cheaperMix(all[i], all[best]) < 0 {
			best = i
		}
	}
	const nearlyAll = 0.9 // of the best type's pods, which a second type must be able to take too
	l := loads[best]
	for i, t := range types {
		if i == best || loads[i].Value < nearlyAll*l.Value {
			continue
		}
		m := withLeftOut(cheapestMix(l, types[best], t, margin), l)
		if m.cost < (1-leastSaving)*all[best].cost {
			// The scheduler does not give each type the pods that suit it, so half the share may do better.
			all = append(all, m, withLeftOut(mixFor(l, m.main, t, m.share/2, margin), l))
		}
	}
	slices.SortStableFunc(all, cheaperMix)
	return all
}

// eachAlone returns, for each machine type, the load of the pods that it can take and the nodes that those would need.
func eachAlone(types []machineType, sets []*PodSet, margin float64) (nodes []mix, loads []*load.Load) {
	for _, t := range types {
		l := loadOn(t, sets)
		nodes, loads = append(nodes, mixFor(l, t, t, 0, margin)), append(loads, l)
	}
	return nodes, loads
}

// loadOn sums the pods that fit a machine type. The sets must come from podSetsWithConflicts.
func loadOn(t machineType, sets []*PodSet) *load.Load {
	l := &load.Load{}
	for _, set := range sets {
		if len(set.Pods) > 0 && slices.ContainsFunc(t, set.FitsOption) {
			l.Add(len(set.Pods), set.Requests, set.value, set.conflictKey)
		}
	}
	return l
}

// machineTypes returns the types that can grow and that take any of the pods. Only those of the best rank count.
func (r *Request) machineTypes(sets []*PodSet) (types []machineType) {
	for _, o := range r.catalog.Options {
		fits := func(set *PodSet) bool { return len(set.Pods) > 0 && set.FitsOption(o) }
		outranked := len(types) > 0 && o.Rank > types[0][0].Rank
		if o.Group.Atomic || !r.Allows(o) || outranked || !slices.ContainsFunc(sets, fits) {
			continue
		}
		if len(types) > 0 && o.Rank < types[0][0].Rank {
			types = nil
		}
		if i := slices.IndexFunc(types, func(t machineType) bool { return o.sameType(t[0]) }); i >= 0 {
			types[i] = append(types[i], o)
		} else {
			types = append(types, machineType{o})
		}
	}
	return types
}

// cheapestMix returns the best mix of two types. It tries the shares in eighths. Pods that each need their own node
// set a least number of nodes, so it also bisects for the share at which that many nodes are just large enough.
func cheapestMix(l *load.Load, main, other machineType, margin float64) mix {
	const parts, bisections = 8, 10
	at := func(share float64) mix { return mixFor(l, main, other, share, margin) }
	best := at(0)
	for i := 1; i < parts; i++ {
		if m := at(float64(i) / parts); m.cost < best.cost {
			best = m
		}
	}
	largeEnough := func(m mix) bool { return m.nodes <= float64(l.LeastNodes) }
	enough, short := at(0), at(1)
	if largeEnough(short) {
		enough, short = short, enough
	}
	if !largeEnough(enough) || largeEnough(short) {
		return best
	}
	for range bisections {
		if m := at((enough.share + short.share) / 2); largeEnough(m) {
			enough = m
		} else {
			short = m
		}
	}
	if best.cost < (1-leastSaving)*enough.cost {
		return best
	}
	return enough
}

// mixFor works out how many nodes, with this share of the other type, hold the load and a margin on top of it.
func mixFor(l *load.Load, main, other machineType, share, margin float64) mix {
	a, b := main[0], other[0]
	mean := func(x, y float64) float64 { return (1-share)*x + share*y }
	nodes := float64(l.LeastNodes)
	for name, requested := range l.Total.All {
		if room := mean(l.Usable(a.Free, name), l.Usable(b.Free, name)); room > 0 { // otherwise a device class provides it
			nodes = max(nodes, (1+margin)*float64(requested)/room)
		}
	}
	cost := nodes * mean(a.price(), b.price())
	sizeA, sizeB := plan.EstimatedCost(a.Free), plan.EstimatedCost(b.Free)
	if share > 0 && sizeA > 0 && sizeB > 0 {
		// Room on a few huge nodes is of no use to pods that keep apart, so types of unequal size must save more:
		// leastSaving for each doubling.
		cost *= 1 + leastSaving*math.Abs(math.Log2(sizeA/sizeB))
	}
	return mix{main: main, other: other, share: share, nodes: nodes, cost: cost}
}

func cheaperMix(a, b mix) int {
	return cmp.Or(cmp.Compare(math.Round(1e6*a.cost), math.Round(1e6*b.cost)), cmp.Compare(a.nodes, b.nodes))
}
