package waste

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// reference is the cheapest fleet that two plain methods find for the pods that run now.
func (j *judge) reference() fleet {
	best := j.shrunk(j.fleet())
	// With priorities, which groups may replace a node is the user's choice, and not a matter of price.
	if !j.rules.consolidate || j.rules.ranked {
		return best
	}
	for _, g := range j.groups {
		repacked, ok := j.repacked(g.Group)
		if ok && repacked.cost() < best.cost() {
			best = repacked
		}
	}
	return best
}

// movable reports whether every pod of a node may be evicted.
func (j *judge) movable(f fleet, h *host) bool {
	for a := range h.pods {
		if a.Kind == scenario.BarePod || a.SafeToEvict != nil && !*a.SafeToEvict || a.disruptions(f.running(a)) <= 0 {
			return false
		}
	}
	return !j.group(h.group.Name).Rollout && h.group.Managed
}

// podsOf lists the pods of some nodes, largest first, but last those that need another's company.
func (j *judge) podsOf(hosts ...*host) (pods []*app) {
	for _, a := range j.apps {
		pods = append(pods, slices.Repeat([]*app{a}, fleet(hosts).running(a))...)
	}
	slices.SortStableFunc(pods, func(a, b *app) int {
		return cmp.Or(cmp.Compare(a.beside(), b.beside()), cmp.Compare(b.requests[gpus], a.requests[gpus]),
			cmp.Compare(b.requests[cpu], a.requests[cpu]), cmp.Compare(b.requests[memory], a.requests[memory]))
	})
	return pods
}

// shrunk takes the nodes from the emptiest up, and removes each that is under its threshold and whose pods fit on the
// rest. With consolidation no threshold holds.
func (j *judge) shrunk(f fleet) fleet {
	slices.SortStableFunc(f, func(a, b *host) int { return cmp.Compare(b.utilization(), a.utilization()) })
	for i := range slices.Backward(f) { // f is replaced as nodes go, and those before i keep their places
		h, threshold := f[i], j.rules.threshold
		if h.capacity[gpus] > 0 {
			threshold = j.rules.gpuThreshold
		}
		candidate := j.rules.consolidate || len(h.pods) == 0 || h.utilization() < threshold
		if !candidate || !j.movable(f, h) || f.size(h.group.Name) <= j.group(h.group.Name).Min {
			continue
		}
		trial := f.clone()
		trial[i].closed, trial[i].pods = true, nil
		stranded := slices.ContainsFunc(j.podsOf(h), func(a *app) bool { return !trial.firstFit(a) })
		if !stranded {
			f = slices.Delete(trial, i, i+1)
		}
	}
	return f
}

// repacked places every movable pod anew by first fit, largest first. A pod that fits nowhere gets a node like the
// favourite if one will do, and otherwise the cheapest that will. It reports false if some pod gets none.
func (j *judge) repacked(favourite *scenario.Group) (fleet, bool) {
	now := j.fleet()
	var f, emptied fleet
	for _, h := range now {
		// A hard spread over nodes depends on the order of the drains, which a packing knows nothing of.
		spread := slices.ContainsFunc(j.podsOf(h), func(a *app) bool { return a.Spread == "node" })
		if j.movable(now, h) && !spread {
			emptied = append(emptied, h)
		} else {
			f = append(f, h)
		}
	}
	open := func(g *group) *host { return newHost(fmt.Sprint("new-", len(f)), g.Group, g.Price, j.apps) }
	for _, g := range j.groups {
		for f.size(g.Name) < min(g.Min, now.size(g.Name)) {
			f = append(f, open(g))
		}
	}
	// A zone stays a domain of every spread while its last node drains.
	for _, h := range emptied {
		if !slices.ContainsFunc(f, func(o *host) bool { return o.closed && o.group.Name == h.group.Name }) {
			f = append(f, &host{name: h.name, group: h.group, closed: true})
		}
	}
	isOpen := func(h *host) bool { return !h.closed }
	choices := slices.Clone(j.groups)
	unlike := func(g *group) int {
		if amountsOf(&g.Amounts, 0) == amountsOf(&favourite.Amounts, 0) && g.Price == favourite.Price {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(choices, func(a, b *group) int {
		return cmp.Or(unlike(a)-unlike(b), cmp.Compare(a.Price, b.Price))
	})
	for _, a := range j.podsOf(emptied...) {
		if f.firstFit(a) {
			continue
		}
		i := slices.IndexFunc(choices, func(g *group) bool {
			most := max(now.size(g.Name), min(g.Max, int(g.Stock)))
			return g.Managed && fleet(filter(f, isOpen)).size(g.Name) < most && f.fits(a, open(g))
		})
		if i < 0 {
			return nil, false
		}
		h := open(choices[i])
		h.add(a, 1)
		f = append(f, h)
	}
	return filter(f, isOpen), true
}

func filter[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(x T) bool { return !keep(x) })
}
