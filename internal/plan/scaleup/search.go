package scaleup

import (
	"cmp"
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// workLimit is the number of pod placements that the search for a cheaper mix may spend. It falls for the largest
// bursts, where a trial is dear and the odd half-empty node matters least.
func workLimit(pods int) int { return 60_000 * 700 / max(700, pods) }

// search looks for the cheapest set of new nodes.
//
// A set is judged by replaying the scheduler on it, never by a packing of our own, which the scheduler would not
// follow. Take pods of 1, 1, 3 and 3 cores, in that order, and nodes of 4. On paper two nodes do. But the first node
// to open takes both small pods, so the replay asks for three, and the pods wait for one boot and not for two.
//
// The next decision replays the same pods on the same nodes, now on their way, and so adds nothing.
type search struct {
	state *state.Cluster
	sim   *place.Simulation

	catalog  *Catalog
	pods     []*cluster.Pod
	start    fit.Mark
	workLeft int
	// spreadKeys are the labels that the pods must or would rather be apart on.
	spreadKeys []string
	// cutShort says that the budget ran out before the search did.
	cutShort bool
	// secondTry is set for pods that nodes have already come for in vain. They are not to wait for a third boot.
	secondTry bool
	// burst is nil unless some pods may wait for a second purchase. It then holds the pods, hardest to place first.
	burst []*cluster.Pod

	question plan.ExpanderRequest   // for the gRPC expander, if it has yet to answer
	answers  *state.ExpanderAnswers // its answers, if it has
}

// trial is a set of new nodes and the outcome of its replay.
type trial struct {
	counts        []int // by offer
	tight         bool  // the pods were placed largest first
	cost          float64
	spreadDomains int // the domains that the pods can spread over
	// leftoverCost is the worth of the pods that would be left over if the nodes opened all at once. Negative until known.
	leftoverCost float64
	arrivals     map[fit.NodeID]arrival
	among        fit.Set // every node that the pods could take
	placed       []place.Placement
	left         []*cluster.Pod
}

type arrival struct {
	option *Option
	added  bool // by this decision
}

func (m *Catalog) emptyTrial() *trial { return &trial{counts: make([]int, len(m.Options))} }

func newSearch(b *place.Simulation, m *Catalog, pods []*cluster.Pod) *search {
	return &search{state: b.State, sim: b, catalog: m, pods: pods, start: b.Mark(), workLeft: workLimit(len(pods)), spreadKeys: spreadKeys(pods)}
}

// simulate lets the pods settle on the nodes on their way and the counted ones. All stay on the board until the next.
func (s *search) simulate(counts []int, tight bool) *trial {
	t := s.addNodes(counts)
	t.tight = tight
	switch {
	case tight && s.burst != nil:
		t.placed, t.left = s.sim.ScheduleByScore(s.burst, t.among, 0)
	case tight:
		t.placed, t.left = s.sim.ScheduleFirstFit(slices.SortedStableFunc(slices.Values(s.pods), plan.HardestFirst), t.among)
	default:
		t.placed, t.left = oneByOne(s.sim, s.pods, t.among)
	}
	s.retryOnReadyNodes(t)
	return t
}

// retryOnReadyNodes offers the open nodes to leftover pods: a new node can bring a topology domain, or a pod to be near, that lets
// them in where they were refused.
func (s *search) retryOnReadyNodes(t *trial) {
	if len(t.placed) > 0 && slices.ContainsFunc(t.left, s.mayBeUnblocked) {
		t.among = fit.Union(t.among, s.sim.Ready)
		freed, _ := s.sim.ScheduleFirstFit(slices.DeleteFunc(slices.Clone(t.left), func(p *cluster.Pod) bool { return !s.mayBeUnblocked(p) }), t.among)
		t.placed, t.left = append(t.placed, freed...), place.Without(t.left, freed)
	}
}

// addNodes puts the nodes on their way and the counted ones on the board, a node from each group in turn as clouds
// deliver them.
func (s *search) addNodes(counts []int) *trial {
	s.sim.Undo(s.start)
	t := &trial{counts: counts, cost: s.catalog.cost(counts), spreadDomains: s.spreadDomains(counts), leftoverCost: -1, arrivals: map[fit.NodeID]arrival{}, among: slices.Clone(s.sim.Starting)}
	delivering := slices.Clone(s.catalog.Options)
	for round := 0; len(delivering) > 0; round++ {
		delivering = slices.DeleteFunc(delivering, func(o *Option) bool {
			return round >= o.Group.OnTime+counts[o.Index]
		})
		for _, o := range delivering {
			id := s.sim.Add(o.Group.NewNode)
			t.arrivals[id] = arrival{option: o, added: round >= o.Group.OnTime}
			t.among.Add(id)
		}
	}
	s.workLeft -= len(s.pods) + len(t.arrivals)
	return t
}

// beats is better, with what a second purchase might cost counted in.
func (s *search) beats(t, best *trial) bool {
	if len(t.left) != len(best.left) || t.cost > best.cost+s.leftoverCost(best) {
		return t.better(best)
	}
	a, b := *t, *best
	a.cost = a.cost + s.leftoverCost(t)
	b.cost = b.cost + s.leftoverCost(best)
	return a.better(&b)
}

func (s *search) mayBeUnblocked(p *cluster.Pod) bool {
	return plan.DependsOnOthers(p.Class) && !s.state.SchedulerDisagrees(p)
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
	return cmp.Or(cmp.Compare(than.spreadDomains, t.spreadDomains), cmp.Compare(len(t.arrivals), len(than.arrivals))) < 0
}

// cheapest returns the best trial that it finds.
func (s *search) cheapest() *trial {
	nothing := s.simulate(s.catalog.emptyTrial().counts, false)
	if len(nothing.left) == 0 {
		return nothing
	}
	s.rank(nothing.left)
	return s.improveFrom(nothing)
}

// improveFrom looks for the cheapest set whose replay places every pod, given the trial of buying nothing.
func (s *search) improveFrom(nothing *trial) *trial {
	favourites := s.favourites(nothing.left)
	best := s.complete(nothing.counts, favourites[0], false)
	if !best.better(nothing) {
		return nothing
	}
	// While nodes arrive, each decision is one more sample of the scheduler. Buying for the worst of them would
	// only ever add, so pods that can fit at all wait to see.
	if len(nothing.among) > 0 {
		if tight := s.simulate(nothing.counts, true); len(tight.left) <= len(best.left) {
			return tight
		}
	}
	best = s.coverBadOrders(best, favourites[0])
	for _, favourite := range favourites[1:] {
		if s.workLeft <= workLimit(len(s.pods))/2 {
			s.cutShort = true
			break
		}
		if t := s.coverBadOrders(s.complete(nothing.counts, favourite, false), favourite); s.beats(t, best) {
			best = t
		}
	}
	return s.refine(best)
}

// complete adds nodes to a set until its replay places every pod that can be placed, then drops those left empty.
func (s *search) complete(counts []int, favourite *Option, tight bool) *trial {
	const rounds = 12
	t := s.simulate(counts, tight)
	best := t
	for round := 0; round < rounds && len(t.left) > 0; round++ {
		counts = s.pack(t, favourite)
		if slices.Equal(counts, t.counts) {
			break
		}
		t = s.simulate(counts, tight)
		if t.better(best) {
			best = t
		}
	}
	if used := best.used(); !slices.Equal(used, best.counts) {
		t = s.simulate(used, tight)
		if t.better(best) {
			best = t
		}
	}
	return best
}

// used counts the bought nodes that got a pod.
func (t *trial) used() []int {
	counts, seen := make([]int, len(t.counts)), map[fit.NodeID]bool{}
	for _, at := range t.placed {
		if a := t.arrivals[at.Node]; a.added && !seen[at.Node] {
			seen[at.Node] = true
			counts[a.option.Index]++
			if a.option.Group.Atomic {
				counts[a.option.Index] = t.counts[a.option.Index]
			}
		}
	}
	return counts
}

// refine takes the first neighbour that is better, for as long as there is one and the budget lasts.
func (s *search) refine(best *trial) *trial {
	for improved := true; improved; {
		improved = false
		for counts := range s.cheaperSwaps(best) {
			if s.workLeft <= 0 {
				s.cutShort = true
				return best
			}
			if t := s.simulate(counts, false); s.beats(t, best) {
				best, improved = t, true
				break
			}
		}
	}
	return best
}
