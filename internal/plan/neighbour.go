package plan

import (
	"cmp"
	"iter"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// swap gives up one or two nodes for none, one or two others.
type swap struct {
	out, in []*offer
	saving  float64
}

// shortlist is how many of the offers, those in use first, the search for a cheaper mix looks at.
const shortlist = 16

// neighbours yields the cheaper sets of nodes that are one swap away from a trial and still have the raw capacity
// for its pods, the largest saving first.
func (s *shopper) neighbours(t *trial) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		if s.budget <= 0 {
			s.cutShort = true
			return
		}
		slack := t.slack(s)
		for _, w := range s.swaps(t) {
			spare := slack
			counts := slices.Clone(t.counts)
			for _, o := range w.out {
				counts[o.index]--
				spare = spare.Plus(o.free, -1)
			}
			for _, o := range w.in {
				spare = spare.Plus(o.free, 1)
			}
			if spare.CPU < 0 || spare.Memory < 0 || spare.Pods < 0 {
				continue
			}
			cart, allowed := s.market.cart(counts), true
			for _, o := range w.in {
				allowed = allowed && cart.allows(o)
				cart.add(o)
			}
			if allowed && !yield(cart.counts) {
				return
			}
		}
	}
}

// slack is the room that a trial's pods leave on the nodes that are starting, on their way or bought.
func (t *trial) slack(s *shopper) (room cluster.Resources) {
	s.Undo(s.start)
	for id := range s.starting.All {
		room = room.Plus(s.Free(id), 1)
	}
	for _, a := range t.arrivals {
		room = room.Plus(a.offer.free, 1)
	}
	for _, at := range t.placed {
		if !s.open.Has(at.node) {
			room = room.Plus(at.pod.Requests, -1)
		}
	}
	return room
}

func (s *shopper) swaps(t *trial) []swap {
	var held, others []*offer
	for _, o := range s.market.offers {
		switch {
		case o.Atomic || o.closed != nil:
		case t.counts[o.index] > 0:
			held = append(held, o)
		case slices.ContainsFunc(t.placed[:min(len(t.placed), 200)], func(at placement) bool { return o.takes(at.pod.Class) }):
			others = append(others, o)
		}
	}
	slices.SortStableFunc(others, func(a, b *offer) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.price.Hourly, b.price.Hourly))
	})
	held = held[:min(len(held), shortlist)]
	wanted := slices.Concat(held, others)
	if wanted = wanted[:min(len(wanted), shortlist)]; s.Options.Grow.Balance.Enabled {
		wanted = nil // a swap would upset the balance
	}
	var swaps []swap
	for _, out := range pairs(held) {
		if len(out) == 2 && out[0] == out[1] && t.counts[out[0].index] < 2 {
			continue
		}
		for _, in := range append(pairs(wanted), nil) {
			w, rank := swap{out: out, in: in}, min(out[0].rank, out[len(out)-1].rank)
			for _, o := range out {
				w.saving += o.price.Hourly
			}
			for _, o := range in {
				w.saving -= o.price.Hourly
			}
			if w.saving > 1e-9 && !slices.ContainsFunc(in, func(o *offer) bool { return o.rank > rank || slices.Contains(out, o) }) {
				swaps = append(swaps, w)
			}
		}
	}
	slices.SortStableFunc(swaps, func(a, b swap) int { return cmp.Compare(b.saving, a.saving) })
	return swaps
}

// pairs returns every choice of one or two offers, with repeats.
func pairs(offers []*offer) (all [][]*offer) {
	for i, a := range offers {
		all = append(all, []*offer{a})
		for _, b := range offers[i:] {
			all = append(all, []*offer{a, b})
		}
	}
	return all
}
