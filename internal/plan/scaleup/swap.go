package scaleup

import (
	"cmp"
	"iter"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
)

// swap gives up one or two nodes for none, one or two others.
type swap struct {
	out, in []*Option
	saving  float64
}

// shortlist is how many of the offers, those in use first, the search for a cheaper mix looks at.
const shortlist = 16

// cheaperSwaps yields the cheaper sets of nodes that are one swap away from a trial and still have the raw capacity
// for its pods, the largest saving first.
func (s *search) cheaperSwaps(t *trial) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		if s.workLeft <= 0 {
			s.cutShort = true
			return
		}
		slack := t.slack(s)
		for _, w := range s.swaps(t) {
			spare := slack
			counts := slices.Clone(t.counts)
			for _, o := range w.out {
				counts[o.Index]--
				spare = spare.Plus(o.Free, -1)
			}
			for _, o := range w.in {
				spare = spare.Plus(o.Free, 1)
			}
			if spare.CPU < 0 || spare.Memory < 0 || spare.Pods < 0 {
				continue
			}
			cart, allowed := s.catalog.NewRequest(counts), true
			for _, o := range w.in {
				allowed = allowed && cart.Allows(o)
				cart.Add(o)
			}
			if allowed && !yield(cart.Counts) {
				return
			}
		}
	}
}

// slack is the room that a trial's pods leave on the nodes that are starting, on their way or bought.
func (t *trial) slack(s *search) (room cluster.Resources) {
	s.sim.Undo(s.start)
	for id := range s.sim.Starting.All {
		room = room.Plus(s.sim.Free(id), 1)
	}
	for _, a := range t.arrivals {
		room = room.Plus(a.option.Free, 1)
	}
	for _, at := range t.placed {
		if !s.sim.Ready.Has(at.Node) {
			room = room.Plus(at.Pod.Requests, -1)
		}
	}
	return room
}

func (s *search) swaps(t *trial) []swap {
	var held, others []*Option
	for _, o := range s.catalog.Options {
		switch {
		case o.Group.Atomic || o.Blocked != nil:
		case t.counts[o.Index] > 0:
			held = append(held, o)
		case slices.ContainsFunc(t.placed[:min(len(t.placed), 200)], func(at place.Placement) bool { return o.MayFit(at.Pod.Class) }):
			others = append(others, o)
		}
	}
	slices.SortStableFunc(others, func(a, b *Option) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Group.NodePrice.Hourly, b.Group.NodePrice.Hourly))
	})
	held = held[:min(len(held), shortlist)]
	wanted := slices.Concat(held, others)
	wanted = wanted[:min(len(wanted), shortlist)]
	if s.state.Options.ScaleUp.Balance.Enabled {
		wanted = nil // a swap would upset the balance
	}
	var swaps []swap
	for _, out := range pairs(held) {
		if len(out) == 2 && out[0] == out[1] && t.counts[out[0].Index] < 2 {
			continue
		}
		for _, in := range append(pairs(wanted), nil) {
			w := swap{out: out, in: in}
			rank := min(out[0].Rank, out[len(out)-1].Rank)
			for _, o := range out {
				w.saving += o.Group.NodePrice.Hourly
			}
			for _, o := range in {
				w.saving -= o.Group.NodePrice.Hourly
			}
			if w.saving > 1e-9 && !slices.ContainsFunc(in, func(o *Option) bool { return o.Rank > rank || slices.Contains(out, o) }) {
				swaps = append(swaps, w)
			}
		}
	}
	slices.SortStableFunc(swaps, func(a, b swap) int { return cmp.Compare(b.saving, a.saving) })
	return swaps
}

// pairs returns every choice of one or two offers, with repeats.
func pairs(offers []*Option) (all [][]*Option) {
	for i, a := range offers {
		all = append(all, []*Option{a})
		for _, b := range offers[i:] {
			all = append(all, []*Option{a, b})
		}
	}
	return all
}
