package consolidate

import (
	"cmp"
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup"
)

// mostGroupsTried is how many groups are tried as the replacement for any nodes.
const mostGroupsTried = 9

// improve makes one change after another to a fleet, for as long as one gains and work is left. Each kind of change
// returns a better fleet or nil, and is tried only if the simpler ones have found nothing.
func (s *search) improve(f fleet, work int) fleet {
	s.run.workLeft = max(work, leastTrials*s.moved(f))
	s.seen.proven = s.capacity(f)
	f = s.thin(f)
	for s.run.workLeft > 0 {
		next := s.drop(f)
		if next == nil {
			next = s.swap(f)
		}
		if next == nil {
			next = s.merge(f)
		}
		if next == nil {
			next = s.split(f)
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
		doubled := before.towards(after, 2)
		if !s.beats(doubled, after) {
			return after
		}
		after = doubled
	}
}

// thin removes many nodes at once. It lines up those that the free room could make up for, the dearest for their
// capacity first, and finds by bisection how many of them can go.
func (s *search) thin(f fleet) fleet {
	var line []fleet
	for last := s.withoutDearest(f); last != nil; last = s.withoutDearest(last) {
		line = append(line, last)
	}
	for len(line) > 1 {
		middle := len(line) / 2
		if s.beats(line[middle], f) {
			f, line = line[middle], line[middle+1:]
		} else {
			line = line[:middle]
		}
	}
	return f
}

// withoutDearest returns the fleet with one more candidate removed, or nil if the limits or the room allow none.
func (s *search) withoutDearest(f fleet) (best fleet) {
	worth := math.Inf(-1)
	for i, p := range s.pools {
		if f[i] > 0 || -f[i] == len(p.candidates) || p.candidates[-f[i]].Worth <= worth {
			continue
		}
		if next := f.with(i, -1); s.hasRoom(next) && s.allows(next) {
			best, worth = next, p.candidates[-f[i]].Worth
		}
	}
	return best
}

// enlarged makes a change that gains too little to be simulated as many times as it takes.
func (s *search) enlarged(before, after fleet) fleet {
	step := s.gain(after) - s.gain(before)
	if step <= 0 {
		return after
	}
	times := min(math.Ceil(s.leastStep(before)/step), float64(len(s.state.Nodes)))
	return before.towards(after, int(times))
}

// drop removes one node.
func (s *search) drop(f fleet) fleet {
	for _, i := range s.shrinkablePools(f) {
		if next := s.enlarged(f, f.with(i, -1)); s.beats(next, f) {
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
	enough := least + s.leastStep(f)
	worthTrying := func(next fleet) bool {
		next = s.enlarged(f, next)
		return s.gain(next) >= enough && s.worthSimulating(next)
	}
	var affordable []int
	for i, p := range s.pools {
		if i == shrunk || p.option == nil {
			continue
		}
		for nodes := 1; nodes <= s.mostNew() && s.gain(short.with(i, nodes)) > least; nodes++ {
			if worthTrying(short.with(i, nodes)) {
				affordable = append(affordable, i)
				break
			}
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
		counts := []int{nodes, nodes + 1, nodes + 2}
		lost := s.capacity(f) - s.capacity(short)
		if even := int(math.Round(lost / max(1, s.run.capacityOf(o.Free)))); even > 0 && !slices.Contains(counts, even) {
			counts = append(counts, even)
		}
		for _, count := range counts {
			if next := short.with(i, count); worthTrying(next) {
				found = append(found, s.enlarged(f, next))
			}
		}
	}
	slices.SortStableFunc(found, func(a, b fleet) int { return cmp.Compare(s.gain(b), s.gain(a)) })
	return found[:min(len(found), 2*mostGroupsTried)]
}

// merge adds one node, and then removes as many others as it can, from any pools.
func (s *search) merge(f fleet) fleet {
	for _, i := range s.bestValuePools(f) {
		if price := s.pools[i].price(); price > 0 && price < s.leastStep(f) {
			continue // in so large a fleet, one node makes no difference that is worth a simulation for each that goes
		}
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

// split replaces one node with nodes of several pools, as when the cheapest pool is near its maximum or cannot take one
// of the pods. For as long as pods are stranded, it adds a node of the best value that would take one of them.
func (s *search) split(f fleet) fleet {
	enough := s.gain(f) + s.leastStep(f)
	for _, out := range s.shrinkablePools(f) {
		next := f.with(out, -1)
		growable := slices.DeleteFunc(s.bestValuePools(f), func(i int) bool { return i == out })
		if len(growable) < 2 || s.run.workLeft <= 0 {
			continue
		}
		best := s.pools[growable[0]]
		nodes := (s.capacity(f) - s.capacity(next)) / max(1, s.run.capacityOf(best.option.Free))
		if s.gain(next)-math.Floor(nodes)*best.price() < enough {
			continue
		}
		stranded := s.strandedPods(next)
		for len(stranded) > 0 && s.run.workLeft > 0 {
			at := slices.IndexFunc(growable, func(i int) bool {
				fits := func(set *scaleup.PodSet) bool { return set.FitsOption(s.pools[i].option) }
				larger := next.with(i, 1)
				return s.gain(larger) >= enough && s.allows(larger) && slices.ContainsFunc(scaleup.PodSetsOf(stranded), fits)
			})
			if at < 0 {
				break
			}
			next = next.with(growable[at], 1)
			stranded = s.strandedPods(next)
		}
		if len(stranded) == 0 && s.beats(next, f) {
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
					if out != i && s.gain(swapped) > s.gain(next)+s.leastStep(next) && s.slack(swapped) > s.slack(f) &&
						s.worthSimulating(swapped) && s.drainsSucceedOnce(swapped) {
						next = swapped
						again = true
					}
				}
			}
		}
		if s.beats(next, f) {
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
