package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// searchBudget is the number of pod placements that the search for a cheaper mix may spend. It falls for the largest
// bursts, where a trial is dear and the odd half-empty node matters least.
func searchBudget(pods int) int { return 60_000 * 700 / max(700, pods) }

// shopper looks for the cheapest set of new nodes.
//
// A set is judged by replaying the scheduler on it, never by a packing of our own, which the scheduler would not
// follow. Take pods of 1, 1, 3 and 3 cores, in that order, and nodes of 4. On paper two nodes do. But the first node
// to open takes both small pods, so the replay asks for three, and the pods wait for one boot and not for two.
//
// The next decision replays the same pods on the same nodes, now on their way, and so adds nothing.
type shopper struct {
	*board

	market *market
	pods   []*cluster.Pod
	start  fit.Mark
	budget int
	// spreadKeys are the labels that the pods must or would rather be apart on.
	spreadKeys []string
	// cutShort says that the budget ran out before the search did.
	cutShort bool
	// wary is set for pods that nodes have already come for in vain. They are not to wait for a third boot.
	wary bool
	// burst is nil unless some pods may wait for a second purchase. It then holds the pods, hardest to place first.
	burst []*cluster.Pod

	question Question // for the gRPC expander, if it has yet to answer
	advice   *advice  // its answers, if it has
}

// trial is a set of new nodes and the outcome of its replay.
type trial struct {
	counts []int // by offer
	tight  bool  // the pods were placed largest first
	cost   float64
	reach  int // the domains that the pods can spread over
	// regret is the worth of the pods that would be left over if the nodes opened all at once. Negative until known.
	regret   float64
	arrivals map[fit.NodeID]arrival
	among    fit.Set // every node that the pods could take
	placed   []placement
	left     []*cluster.Pod
}

type arrival struct {
	offer  *offer
	bought bool // by this decision
}

func (m *market) empty() *trial { return &trial{counts: make([]int, len(m.offers))} }

func newShopper(b *board, m *market, pods []*cluster.Pod) *shopper {
	return &shopper{board: b, market: m, pods: pods, start: b.Mark(), budget: searchBudget(len(pods)), spreadKeys: spreadKeys(pods)}
}

// replay lets the pods settle on the nodes on their way and the counted ones. All stay on the board until the next.
func (s *shopper) replay(counts []int, tight bool) *trial {
	t := s.deliver(counts)
	switch t.tight = tight; {
	case tight && s.burst != nil:
		t.placed, t.left = s.scatter(s.burst, t.among, 0)
	case tight:
		t.placed, t.left = s.settle(slices.SortedStableFunc(slices.Values(s.pods), hardestFirst), t.among)
	default:
		t.placed, t.left = s.oneByOne(s.pods, t.among)
	}
	s.free(t)
	return t
}

// free offers the open nodes to leftover pods: a new node can bring a topology domain, or a pod to be near, that lets
// them in where they were refused.
func (s *shopper) free(t *trial) {
	if len(t.placed) > 0 && slices.ContainsFunc(t.left, s.freed) {
		t.among = union(t.among, s.open)
		freed, _ := s.settle(slices.DeleteFunc(slices.Clone(t.left), func(p *cluster.Pod) bool { return !s.freed(p) }), t.among)
		t.placed, t.left = append(t.placed, freed...), without(t.left, freed)
	}
}

// deliver puts the nodes on their way and the counted ones on the board, a node from each group in turn as clouds
// deliver them.
func (s *shopper) deliver(counts []int) *trial {
	s.Undo(s.start)
	t := &trial{counts: counts, cost: s.market.cost(counts), reach: s.reach(counts), regret: -1, arrivals: map[fit.NodeID]arrival{}, among: slices.Clone(s.starting)}
	delivering := slices.Clone(s.market.offers)
	for round := 0; len(delivering) > 0; round++ {
		delivering = slices.DeleteFunc(delivering, func(o *offer) bool { return round >= o.onTime+counts[o.index] })
		for _, o := range delivering {
			id := s.Add(o.template)
			t.arrivals[id] = arrival{offer: o, bought: round >= o.onTime}
			t.among.Add(id)
		}
	}
	s.budget -= len(s.pods) + len(t.arrivals)
	return t
}

// beats is better, with what a second purchase might cost counted in.
func (s *shopper) beats(t, best *trial) bool {
	if len(t.left) != len(best.left) || t.cost > best.cost+s.regret(best) {
		return t.better(best)
	}
	a, b := *t, *best
	a.cost, b.cost = a.cost+s.regret(t), b.cost+s.regret(best)
	return a.better(&b)
}

func (s *shopper) freed(p *cluster.Pod) bool { return coupled(p.Class) && !s.doubted(p) }

// hardestFirst orders pods by how few places they have: those that need a node to themselves, then by size.
func hardestFirst(a, b *cluster.Pod) int {
	if a.Class == b.Class {
		return 0
	}
	return cmp.Or(trueFirst(solitary(a.Class), solitary(b.Class)), cmp.Compare(worth(b.Requests), worth(a.Requests)))
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// better prefers the trial that places more pods, then the cheaper one, then the one that lets them spread further,
// then the one with fewer nodes.
func (t *trial) better(than *trial) bool {
	const noise = 1e-9
	if len(t.left) != len(than.left) {
		return len(t.left) < len(than.left)
	}
	if math.Abs(t.cost-than.cost) > noise {
		return t.cost < than.cost
	}
	return cmp.Or(cmp.Compare(than.reach, t.reach), cmp.Compare(len(t.arrivals), len(than.arrivals))) < 0
}

// shop returns the best trial that it finds.
func (s *shopper) shop() *trial {
	nothing := s.replay(s.market.empty().counts, false)
	if len(nothing.left) == 0 {
		return nothing
	}
	s.rank(nothing.left)
	return s.search(nothing)
}

// search looks for the cheapest set whose replay places every pod, given the trial of buying nothing.
func (s *shopper) search(nothing *trial) *trial {
	favourites := s.favourites(nothing.left)
	best := s.complete(nothing.counts, favourites[0], false)
	if !best.better(nothing) {
		return nothing
	}
	// While nodes arrive, each decision is one more sample of the scheduler. Buying for the worst of them would
	// only ever add, so pods that can fit at all wait to see.
	if len(nothing.among) > 0 {
		if tight := s.replay(nothing.counts, true); len(tight.left) <= len(best.left) {
			return tight
		}
	}
	best = s.insure(best, favourites[0])
	for _, favourite := range favourites[1:] {
		if s.budget <= searchBudget(len(s.pods))/2 {
			s.cutShort = true
			break
		}
		if t := s.insure(s.complete(nothing.counts, favourite, false), favourite); s.beats(t, best) {
			best = t
		}
	}
	return s.refine(best)
}

// complete adds nodes to a set until its replay places every pod that can be placed, then drops those left empty.
func (s *shopper) complete(counts []int, favourite *offer, tight bool) *trial {
	const rounds = 12
	t := s.replay(counts, tight)
	best := t
	for round := 0; round < rounds && len(t.left) > 0; round++ {
		if counts = s.pack(t, favourite); slices.Equal(counts, t.counts) {
			break
		}
		if t = s.replay(counts, tight); t.better(best) {
			best = t
		}
	}
	if used := best.used(); !slices.Equal(used, best.counts) {
		if t = s.replay(used, tight); t.better(best) {
			best = t
		}
	}
	return best
}

// used counts the bought nodes that got a pod.
func (t *trial) used() []int {
	counts, seen := make([]int, len(t.counts)), map[fit.NodeID]bool{}
	for _, at := range t.placed {
		if a := t.arrivals[at.node]; a.bought && !seen[at.node] {
			seen[at.node] = true
			if counts[a.offer.index]++; a.offer.Atomic {
				counts[a.offer.index] = t.counts[a.offer.index]
			}
		}
	}
	return counts
}

// refine takes the first neighbour that is better, for as long as there is one and the budget lasts.
func (s *shopper) refine(best *trial) *trial {
	for improved := true; improved; {
		improved = false
		for counts := range s.neighbours(best) {
			if s.budget <= 0 {
				s.cutShort = true
				return best
			}
			if t := s.replay(counts, false); s.beats(t, best) {
				best, improved = t, true
				break
			}
		}
	}
	return best
}
