package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// packer opens nodes one at a time for the pods that a trial left over.
type packer struct {
	*board

	cart      *cart
	favourite *offer
	needs     []*need
	spreading bool
	nodes     fit.Set
	load      map[*offer]float64 // scratch for candidates
}

// pack returns the trial's counts with nodes added for its leftover pods. The trial must be on the board.
//
// The first pod in the queue picks, of the groups that can really take it, the one whose node would carry most of
// the queue for its price. The node is then filled, as the scheduler will fill it, and the next pod picks.
func (s *shopper) pack(t *trial, favourite *offer) []int {
	k := &packer{
		board: s.board, cart: s.market.cart(t.counts), favourite: favourite, needs: needsOf(t.left),
		nodes: union(t.among, s.open), load: map[*offer]float64{},
		spreading: len(s.spreadKeys) > 0,
	}
	s.budget -= len(t.left)
	for again := true; again; {
		again = false
		waiting := false // for another pod to be placed
		for i, n := range k.needs {
			for len(n.pods) > 0 && (k.squeeze(n) || k.open(i)) {
				again = again || waiting
			}
			waiting = waiting || (n.coupled && len(n.pods) > 0)
		}
		k.needs = slices.DeleteFunc(k.needs, func(n *need) bool { return len(n.pods) == 0 || !n.coupled })
	}
	return k.cart.counts
}

// squeeze places a pod on a node that refused it before other pods were placed.
func (k *packer) squeeze(n *need) bool {
	if !n.coupled || k.doubted(n.pods[0]) {
		return false
	}
	id, ok := k.First(n.pods[0], k.nodes)
	if ok {
		k.place(n, id)
	}
	return ok
}

// open buys a node for the first pod of a need, and fills it.
func (k *packer) open(i int) bool {
	n := k.needs[i]
	for _, o := range k.candidates(i) {
		if !k.fitsNew(n.pods[0], o) {
			continue
		}
		o = k.balance(o, k.needs[i:])
		for range k.cart.step(o) {
			id := k.Add(o.template)
			k.nodes.Add(id)
			k.fill(id, k.needs[i:], k.nodes)
		}
		k.cart.add(o)
		return true
	}
	return false
}

func (b *board) fitsNew(p *cluster.Pod, o *offer) bool {
	defer b.Undo(b.Mark())
	return b.Fits(p, b.Add(o.template))
}

// candidates returns the offers that might take a need, the best first.
func (k *packer) candidates(i int) []*offer {
	var found []*offer
	for _, o := range k.cart.offers {
		if k.needs[i].takenBy(o, len(k.cart.offers)) && k.cart.allows(o) {
			found = append(found, o)
			// Rounded, so that groups of one price and size tie.
			k.load[o] = math.Round(1e6 * k.estimate(o, k.needs[i:]) / (max(o.price.Hourly, 1e-9) * float64(k.cart.step(o))))
		}
	}
	slices.SortStableFunc(found, func(a, b *offer) int {
		if c := cmp.Or(
			cmp.Compare(a.rank, b.rank),
			trueFirst(a.sameShape(k.favourite), b.sameShape(k.favourite)),
			cmp.Compare(k.load[b], k.load[a]),
			cmp.Compare(b.price.Hourly, a.price.Hourly), // at the same rate, fewer and larger nodes
		); c != 0 {
			return c
		}
		return cmp.Or(cmp.Compare(k.liking(k.needs[i], b), k.liking(k.needs[i], a)), k.amongEquals(a, b))
	})
	return found
}

// amongEquals keeps to one group, unless pods are to be spread: then room must open evenly, or other pods fill the
// first domain while these wait for the last.
func (k *packer) amongEquals(a, b *offer) int {
	x, y := a.onTime+k.cart.counts[a.index], b.onTime+k.cart.counts[b.index]
	if k.spreading {
		return cmp.Compare(x, y)
	}
	return trueFirst(x > 0, y > 0)
}

// lookahead is how far down the queue an estimate looks, in needs.
const lookahead = 48

// estimate is the worth of the pods that one node would take. It goes by resources alone, which is quick.
func (k *packer) estimate(o *offer, needs []*need) (value float64) {
	free, looked := o.free, 0
	for _, n := range needs {
		if len(n.pods) == 0 {
			continue
		}
		if looked++; looked > lookahead {
			break
		}
		if !mayHold(free, n.Class) || !n.takenBy(o, len(k.cart.offers)) {
			continue
		}
		taken := n.perNode(free)
		free, value = free.Plus(n.Requests, -taken), value+float64(taken)*n.value
	}
	return value
}

// perNode is how many of the need's pods fit into the room, given that one may.
func (n *need) perNode(free cluster.Resources) int64 {
	if n.solitary {
		return free.Holds(n.Requests, 1)
	}
	return free.Holds(n.Requests, int64(len(n.pods)))
}

// sameShape reports whether two groups' nodes have the same room and price, as one type's do in several zones.
func (o *offer) sameShape(other *offer) bool {
	return other != nil && o.free.CPU == other.free.CPU && o.free.Memory == other.free.Memory && o.price.Hourly == other.price.Hourly
}

// favourites returns what to pack by, the most promising first: an offer for each of the shapes that would serve the
// pods most cheaply if used alone, and nil for a free mix. One shape tends to win, since the scheduler hands every
// node the same blend of pods.
func (s *shopper) favourites(pods []*cluster.Pod) []*offer {
	const most = 6
	var shapes []option
	needs := needsOf(pods)
	for _, o := range s.market.offers {
		if o.closed == nil && !slices.ContainsFunc(shapes, func(seen option) bool { return o.sameShape(seen.offer) }) {
			if opt := optionOf(o, needs, len(s.market.offers)); opt.pods > 0 {
				shapes = append(shapes, opt)
			}
		}
	}
	if len(shapes) < 2 {
		return []*offer{nil}
	}
	slices.SortStableFunc(shapes, func(a, b option) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.rate(), b.rate())) })
	var offers []*offer
	for _, opt := range shapes[:min(len(shapes), most)] {
		offers = append(offers, opt.offer)
	}
	return slices.Insert(offers, 1, nil)
}
