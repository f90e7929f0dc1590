package consolidate

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup"
)

// mostGroupsTried is how many groups are tried as the replacement for any nodes.
const mostGroupsTried = 9

// improve makes one change after another to a fleet, for as long as one gains and work is left. Each kind of change
// returns a better fleet or nil, and is tried only if the simpler ones have found nothing.
func (s *search) improve(f fleet) fleet {
	for s.run.workLeft > 0 {
		next := s.drop(f)
		if next == nil {
			next = s.swap(f)
		}
		if next == nil {
			next = s.merge(f)
		}
		if next == nil {
			next = s.loosen(f)
		}
		if next == nil {
			break
		}
		f = s.repeat(f, next)
	}
	return f
}

// repeat doubles a change for as long as that gives a better fleet.
func (s *search) repeat(before, after fleet) fleet {
	for {
		doubled := make(fleet, len(after))
		for i := range doubled {
			doubled[i] = 2*after[i] - before[i]
		}
		if !s.beats(doubled, after) {
			return after
		}
		after = doubled
	}
}

// drop removes one node.
func (s *search) drop(f fleet) fleet {
	for _, i := range s.shrinkablePools(f) {
		if next := f.with(i, -1); s.beats(next, f) {
			return next
		}
	}
	return nil
}

// swap removes up to three nodes of one pool, and makes up for them with nodes of another.
func (s *search) swap(f fleet) fleet {
	for removed := 1; removed <= 3; removed++ {
		for _, i := range s.shrinkablePools(f) {
			short := f.with(i, -removed)
			if -short[i] > len(s.pools[i].candidates) || s.run.workLeft <= 0 {
				continue
			}
			for _, next := range s.replacements(f, short, i) {
				if s.beats(next, f) {
					return next
				}
			}
		}
	}
	return nil
}

// replacements returns the likeliest ways to give the short fleet the room that it lacks from a pool other than the one
// that shrank. Each gains more than f, and the one that gains most comes first.
func (s *search) replacements(f, short fleet, shrunk int) (found []fleet) {
	least := s.gain(f)
	var affordable []int
	for i, p := range s.pools {
		if i != shrunk && p.option != nil && s.gain(short.with(i, 1)) > least {
			affordable = append(affordable, i)
		}
	}
	if len(affordable) == 0 {
		return nil
	}
	stranded := s.strandedPods(short)
	requests := requestsOf(stranded)
	sets := scaleup.PodSetsOf(stranded)
	for _, i := range affordable {
		o := s.pools[i].option
		if slices.ContainsFunc(sets, func(set *scaleup.PodSet) bool { return !set.FitsOption(o) }) {
			continue
		}
		byRequests := max(
			plan.Share(requests.CPU, o.Free.CPU),
			plan.Share(requests.Memory, o.Free.Memory),
			plan.Share(requests.Pods, o.Free.Pods))
		nodes := max(1, int(byRequests))
		for _, set := range sets {
			if set.OnePerNode {
				nodes = max(nodes, len(set.Pods))
			}
		}
		for extra := range 3 {
			if next := short.with(i, nodes+extra); s.gain(next) > least && s.worthSimulating(next) {
				found = append(found, next)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b fleet) int { return cmp.Compare(s.gain(b), s.gain(a)) })
	return found[:min(len(found), 2*mostGroupsTried)]
}

// merge adds one node, and then removes as many others as it can, from any pools.
func (s *search) merge(f fleet) fleet {
	for _, i := range s.bestValuePools(f) {
		next := f.with(i, 1)
		removed := 0
		for _, j := range s.shrinkablePools(f) {
			for j != i && -next[j] < len(s.pools[j].candidates) {
				smaller := next.with(j, -1)
				if !s.worthSimulating(smaller) || !s.drainsSucceedOnce(smaller) {
					break
				}
				next = smaller
				removed++
			}
		}
		if removed > 0 && s.beats(next, f) {
			return next
		}
	}
	return nil
}

// loosen adds one node, and uses its room to swap nodes one for one with cheaper ones of another type. In a tightly
// packed fleet each such swap fails by itself, though several together may pay for the extra node.
func (s *search) loosen(f fleet) fleet {
	growable := s.bestValuePools(f)
	for _, i := range growable {
		next := f.with(i, 1)
		for again := s.allows(next); again; {
			again = false
			for _, out := range s.shrinkablePools(next) {
				for _, in := range growable {
					swapped := next.with(out, -1).with(in, 1)
					if out != i && s.gain(swapped) > s.gain(next) && s.slack(swapped) > s.slack(f) &&
						s.beats(swapped, next) {
						next = swapped
						again = true
					}
				}
			}
		}
		if s.gain(next) > s.gain(f)+Tidiness/2 {
			return next
		}
	}
	return nil
}

// shrinkablePools returns the pools that can have one node fewer than in the fleet. Those that gain most by it come
// first.
func (s *search) shrinkablePools(f fleet) (pools []int) {
	gains := make([]float64, len(f))
	for i, p := range s.pools {
		switch {
		case f[i] > 0:
			gains[i] = p.price()
		case -f[i] < len(p.candidates):
			gains[i] = p.candidates[-f[i]].Gain
		default:
			continue
		}
		pools = append(pools, i)
	}
	slices.SortStableFunc(pools, func(a, b int) int { return cmp.Compare(gains[b], gains[a]) })
	return pools
}

// bestValuePools returns the pools that could have one node more than in the fleet, by removing one fewer or by adding
// one that may be of use. Those with the lowest price for their capacity come first.
func (s *search) bestValuePools(f fleet) (pools []int) {
	var pods []*cluster.Pod // of each pool's next node to be removed
	for _, i := range s.shrinkablePools(f) {
		if p := s.pools[i]; len(p.candidates) > 0 {
			pods = append(pods, p.candidates[max(0, -f[i])].Movable...)
		}
	}
	for i, p := range s.pools {
		fits := func(pod *cluster.Pod) bool { return p.option.MayFit(pod.Class) }
		if f[i] < 0 && p.option != nil || p.canGrow && (f.newNodes() > 0 || slices.ContainsFunc(pods, fits)) {
			pools = append(pools, i)
		}
	}
	rate := func(i int) float64 {
		p := s.pools[i]
		return p.price() / max(plan.EstimatedCost(p.option.Free), Tidiness)
	}
	slices.SortStableFunc(pools, func(a, b int) int { return cmp.Compare(rate(a), rate(b)) })
	return pools[:min(len(pools), mostGroupsTried)]
}
