package consolidate

import (
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
)

const (
	// Tidiness is what it is worth an hour to have one node fewer, so that idle nodes go even if they cost nothing. It
	// is too small to outweigh any real price.
	Tidiness = 1e-7
	// leastNewNodes is how many nodes one fleet may add, however few are drained at once. They are idle until the
	// drains reach them.
	leastNewNodes = 20
)

// fleet is a set of nodes that the cluster could have, written as a change to each of a search's pools. A positive
// number adds so many nodes, and a negative one removes so many of the pool's first candidates.
type fleet []int

// with returns a copy with one pool changed.
func (f fleet) with(pool, change int) fleet {
	f = slices.Clone(f)
	f[pool] += change
	return f
}

// towards returns the fleet that makes the change to another so many times.
func (f fleet) towards(other fleet, times int) fleet {
	f = slices.Clone(f)
	for i := range f {
		f[i] += times * (other[i] - f[i])
	}
	return f
}

func (f fleet) newNodes() (n int) {
	for _, change := range f {
		n += max(0, change)
	}
	return n
}

// within reports whether no pool is larger than in the other fleet.
func (f fleet) within(other fleet) bool {
	for i := range f {
		if f[i] > other[i] {
			return false
		}
	}
	return true
}

// without is the fleet that removes as many nodes from each pool as match.
func (s *search) without(match func(*disrupt.Candidate) bool) fleet {
	f := make(fleet, len(s.pools))
	for i, p := range s.pools {
		for _, n := range p.candidates {
			if match(n) {
				f[i]--
			}
		}
	}
	return f
}

// sizes returns the size of each group in a fleet, by ID. Unlike a fleet, that means the same to a later search.
func (s *search) sizes(f fleet) map[string]int {
	sizes := make(map[string]int, len(f))
	for i, p := range s.pools {
		sizes[p.group.ID] = s.run.staying(p.group) + f[i]
	}
	return sizes
}

// nearest is the fleet that comes nearest to the sizes.
func (s *search) nearest(sizes map[string]int) fleet {
	f := make(fleet, len(s.pools))
	for i, p := range s.pools {
		if size, ok := sizes[p.group.ID]; ok {
			f[i] = max(size-s.run.staying(p.group), -len(p.candidates))
		}
	}
	return f
}

// removed returns the nodes that a fleet removes.
func (s *search) removed(f fleet) (all []*disrupt.Candidate) {
	for i, p := range s.pools {
		all = append(all, p.candidates[:max(0, -f[i])]...)
	}
	return all
}

// moved is how many pods a fleet moves.
func (s *search) moved(f fleet) (pods int) {
	for _, n := range s.removed(f) {
		pods += len(n.Movable)
	}
	return pods
}

// gain is what a fleet saves an hour, less the disruption cost of the pods that move. It is minus infinity for a fleet
// that grows a pool that cannot grow, or removes more nodes than a pool has candidates.
func (s *search) gain(f fleet) (sum float64) {
	for i, p := range s.pools {
		switch {
		case f[i] > 0 && p.canGrow:
			sum -= float64(f[i]) * (s.run.newNodePrice(p) + 2*Tidiness)
		case f[i] > 0 || -f[i] > len(p.candidates):
			return math.Inf(-1)
		default:
			for _, n := range p.candidates[:-f[i]] {
				sum += n.Gain
			}
		}
	}
	return sum
}

func (s *search) mostNew() int { return max(leastNewNodes, 2*s.state.Options.Consolidate.MaxNodes) }

// allows reports whether a fleet keeps within every limit. New nodes come before old ones go, so the maximums must have
// room for both. No node is replaced by one that the priority expander ranks lower.
func (s *search) allows(f fleet) bool {
	if math.IsInf(s.gain(f), -1) || s.exposesToSpot(f) {
		return false
	}
	round, options := s.run.round, s.state.Options
	request := s.run.catalog.EmptyRequest()
	worstAdded := math.Inf(-1) // priority
	for i, p := range s.pools {
		if f[i] > 0 && p.group.Target+f[i] > s.run.most(p.group) {
			return false
		}
		for range f[i] {
			if !request.Allows(p.option) || request.Added >= s.mostNew() {
				// The nodes that this plan removes will make room under the limit, so a later plan may save more.
				if s.hasRoom(f) {
					round.Plan.Partial = true
					s.run.noteLimit(request.Rejection(p.option))
				}
				return false
			}
			request.Add(p.option)
			worstAdded = max(worstAdded, p.priority)
		}
	}

	// The minimums must hold without the machines that are late and the nodes that are leaving.
	size := &request.Size
	for _, p := range s.pools {
		if late := p.group.Unusable - p.group.Counts.Failed; late > 0 && p.group.NewNode != nil {
			size.Add(p.group.NewNode, -late)
		}
	}
	for _, n := range s.run.leaving {
		size.Add(n.Node.Node, -1)
	}
	for i, p := range s.pools {
		g := p.group
		removed := max(0, -f[i])
		splitsAtomic := g.Atomic && removed+g.Counts.Leaving < len(g.Nodes)
		if removed > 0 && (removed > g.Removable(round.Going[g]) || splitsAtomic) {
			return false
		}
		for _, n := range p.candidates[:removed] {
			if size.BelowMinimum(&options.Limits, n.Node.Node) != nil || p.priority < worstAdded {
				return false
			}
			size.Add(n.Node.Node, -1)
		}
	}
	return true
}

// hasRoom is a quick test of whether a fleet's total free room covers the total requests of the pods that move.
func (s *search) hasRoom(f fleet) bool { return s.slack(f) >= 0 }

// slack is the room that a fleet would have left in its scarcest resource, as a share of what is requested.
func (s *search) slack(f fleet) float64 {
	free := s.free
	for i, p := range s.pools {
		if f[i] > 0 {
			free = free.Plus(basic(p.option.Free), int64(f[i]))
		}
		for _, n := range p.candidates[:max(0, -f[i])] {
			free = free.Plus(s.run.rooms[n.Node.ID], -1)
		}
	}
	return min(
		plan.Share(free.CPU, s.requested.CPU+1),
		plan.Share(free.Memory, s.requested.Memory+1),
		plan.Share(free.Pods, s.requested.Pods+1))
}

// worthSimulating makes every test of a fleet that needs no simulated drain.
func (s *search) worthSimulating(f fleet) bool {
	return s.run.workLeft > 0 && !math.IsInf(s.gain(f), -1) && s.promising(f) && s.hasRoom(f) && s.allows(f)
}

// leastStep is the least that a change to a fleet must gain to be worth simulating all its drains again. It is next to
// nothing for a few pods, and rises with their number to a hundredth of the fleet's gain or of its price, if less.
func (s *search) leastStep(f fleet) float64 {
	const share, atPods = 0.01, 10_000
	gain := s.gain(f)
	return max(Tidiness/2, share*min(1, float64(s.moved(f))/atPods)*min(gain, s.run.price-gain))
}

// beats reports whether a fleet gains enough more than another, and can be reached.
func (s *search) beats(f, other fleet) bool {
	if s.gain(f) < s.gain(other)+s.leastStep(other) || s.putsOff(f, other) || !s.worthSimulating(f) {
		return false
	}
	works := s.drainsSucceed(f, 0)
	s.learn(f, works)
	return works
}

// putsOff reports whether a fleet gives up a saving that another makes now, for that of nodes which are held. Those may
// wait for hours, as for their jobs, and the room for their pods would be kept empty meanwhile.
func (s *search) putsOff(f, other fleet) bool {
	parts := func(f fleet) (free, held float64) {
		for _, n := range s.removed(f) {
			if n.Free() {
				free += n.Gain
			} else {
				held += n.Gain
			}
		}
		return free, held
	}
	free, held := parts(f)
	otherFree, otherHeld := parts(other)
	return free < otherFree-Tidiness/2 && s.gain(f)-held < s.gain(other)-otherHeld
}

// stillWorks reports whether a fleet that was chosen earlier is still good. Only half of its simulated drains need to
// succeed, or one unlucky sample would overturn it.
func (s *search) stillWorks(f fleet) bool {
	return s.gain(f) > 0 && s.allows(f) && s.drainsSucceed(f, 0.5)
}
