package scaleup

import (
	"cmp"
	"iter"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
)

// swap replaces one or two of a trial's nodes with none, one or two others.
type swap struct {
	out, in []*Option
	saving  float64
}

// shortlist is how many options a swap may draw on. Those that the trial already uses come first.
const shortlist = 16

// cheaperSwaps yields the cheaper counts that are one swap away from a trial's, and whose nodes still have the total
// capacity for its pods. The largest saving comes first.
func (s *search) cheaperSwaps(t *trial) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		if s.workLeft <= 0 {
			s.cutShort = true
			return
		}
		slack := s.slack(t)
		for _, change := range s.swaps(t) {
			spare := slack
			counts := slices.Clone(t.counts)
			for _, o := range change.out {
				counts[o.Index]--
				spare = spare.Plus(o.Free, -1)
			}
			for _, o := range change.in {
				spare = spare.Plus(o.Free, 1)
			}
			if spare.CPU < 0 || spare.Memory < 0 || spare.Pods < 0 {
				continue
			}
			request := s.catalog.newRequest(counts)
			allowed := true
			for _, o := range change.in {
				allowed = allowed && request.Allows(o)
				request.Add(o)
			}
			if allowed && !yield(request.Counts) {
				return
			}
		}
	}
}

// slack is the room that a trial's pods leave on the nodes that are starting, on their way or added. It resets the
// simulation.
func (s *search) slack(t *trial) (room cluster.Resources) {
	s.sim.Undo(s.start)
	for id := range s.sim.Starting.All {
		room = room.Plus(s.sim.Free(id), 1)
	}
	for _, n := range t.upcoming {
		room = room.Plus(n.option.Free, 1)
	}
	var requested cluster.Resources
	for _, at := range t.placed {
		if !s.sim.Ready.Has(at.Node) {
			requested = requested.Plus(at.Pod.Requests, 1)
		}
	}
	room = room.Plus(requested, -1)
	if s.steered {
		room.CPU -= int64(packingLoss * float64(requested.CPU))
		room.Memory -= int64(packingLoss * float64(requested.Memory))
	}
	return room
}

// swaps returns the swaps that save money and bring in no option of a worse rank, the largest saving first.
func (s *search) swaps(t *trial) []swap {
	sample := t.placed[:min(len(t.placed), 200)]
	var inUse, others []*Option
	for _, o := range s.catalog.Options {
		switch {
		case o.Group.Atomic || o.Blocked != nil:
		case t.counts[o.Index] > 0:
			inUse = append(inUse, o)
		case slices.ContainsFunc(sample, func(at place.Placement) bool { return o.MayFit(at.Pod.Class) }):
			others = append(others, o)
		}
	}
	slices.SortStableFunc(others, func(a, b *Option) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.price(), b.price()))
	})
	inUse = inUse[:min(len(inUse), shortlist)]
	addable := slices.Concat(inUse, others)
	addable = addable[:min(len(addable), shortlist)]
	if s.state.Options.ScaleUp.Balance.Enabled {
		addable = nil // bringing in another group would upset the balance
	}
	var swaps []swap
	for _, out := range onesAndPairs(inUse) {
		if len(out) == 2 && out[0] == out[1] && t.counts[out[0].Index] < 2 {
			continue
		}
		rank := min(out[0].Rank, out[len(out)-1].Rank)
		excluded := func(o *Option) bool { return o.Rank > rank || slices.Contains(out, o) }
		for _, in := range append(onesAndPairs(addable), nil) {
			change := swap{out: out, in: in}
			for _, o := range out {
				change.saving += o.price()
			}
			for _, o := range in {
				change.saving -= o.price()
			}
			if change.saving > 1e-9 && !slices.ContainsFunc(in, excluded) {
				swaps = append(swaps, change)
			}
		}
	}
	slices.SortStableFunc(swaps, func(a, b swap) int { return cmp.Compare(b.saving, a.saving) })
	return swaps
}

// onesAndPairs returns every choice of one or two options. A pair may have the same option twice.
func onesAndPairs(options []*Option) (all [][]*Option) {
	for i, a := range options {
		all = append(all, []*Option{a})
		for _, b := range options[i:] {
			all = append(all, []*Option{a, b})
		}
	}
	return all
}
