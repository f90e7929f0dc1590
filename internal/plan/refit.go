package plan

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

const (
	// refitBudget bounds the search for a fleet, in nodes scored. It is about a second of work.
	refitBudget = 30_000_000
	// mostTrials is how many orders and tie-breaks a fleet must survive. The search looks at hundreds of fleets, so
	// with only a few it would end on one that was lucky.
	mostTrials = 16
	// mostSellers is how many groups are tried in the place of any nodes.
	mostSellers = 9
)

// improve looks for a cheaper fleet near this one, again and again, for as long as the budget lasts.
//
// Take three nodes of 16 cores at 0.80 whose pods request 20 cores, and a group of 4 cores at 0.20. Dropping one node
// works. Dropping another strands 4 cores of pods, so one small node is tried in its place, and then two.
func (r *refit) improve(f fleet) fleet {
	for r.budget > 0 {
		next := r.drop(f)
		if next == nil {
			next = r.swap(f)
		}
		if next == nil {
			next = r.merge(f)
		}
		if next == nil {
			next = r.loosen(f)
		}
		if next == nil {
			break
		}
		f = r.repeat(f, next)
	}
	return f
}

// repeat makes the same change again, twice as often each time, while that works.
func (r *refit) repeat(before, after fleet) fleet {
	for {
		further := make(fleet, len(after))
		for i := range further {
			further[i] = 2*after[i] - before[i]
		}
		if !r.beats(further, after) {
			return after
		}
		after = further
	}
}

// losers returns the pools that can do with one node fewer than in the fleet, those that gain most by it first.
func (r *refit) losers(f fleet) (pools []int) {
	gains := make([]float64, len(f))
	for i, p := range r.pools {
		switch {
		case f[i] > 0:
			gains[i] = p.price.Hourly
		case -f[i] < len(p.spares):
			gains[i] = p.spares[-f[i]].gain
		default:
			continue
		}
		pools = append(pools, i)
	}
	slices.SortStableFunc(pools, func(a, b int) int { return cmp.Compare(gains[b], gains[a]) })
	return pools
}

// drop does without one node.
func (r *refit) drop(f fleet) fleet {
	for _, i := range r.losers(f) {
		if next := f.with(i, -1); r.beats(next, f) {
			return next
		}
	}
	return nil
}

// swap does without a few nodes of one pool, and makes up for them from another.
func (r *refit) swap(f fleet) fleet {
	for lost := 1; lost <= 3; lost++ {
		for _, i := range r.losers(f) {
			short := f.with(i, -lost)
			if -short[i] > len(r.pools[i].spares) || r.budget <= 0 {
				continue
			}
			for _, next := range r.repairs(f, short, i) {
				if r.beats(next, f) {
					return next
				}
			}
		}
	}
	return nil
}

// repairs returns the likeliest ways to give a fleet that is short the room that it lacks, the cheapest first.
func (r *refit) repairs(f, short fleet, from int) (found []fleet) {
	least := r.gain(f)
	helps := func(i int) bool { return i != from && r.pools[i].offer != nil && r.gain(short.with(i, 1)) > least }
	var sellers []int
	for i := range r.pools {
		if helps(i) {
			sellers = append(sellers, i)
		}
	}
	if len(sellers) == 0 {
		return nil
	}
	mark := r.Mark()
	stranded := r.stage(short).play(largestFirst, 0, nil)
	r.Undo(mark)
	lack, classes := requestsOf(stranded), needsOf(stranded)
	for _, i := range sellers {
		o := r.pools[i].offer
		if slices.ContainsFunc(classes, func(n *need) bool { return !n.takenBy(o, len(r.market.offers)) }) {
			continue
		}
		nodes := max(1, int(max(share(lack.CPU, o.free.CPU), share(lack.Memory, o.free.Memory), share(lack.Pods, o.free.Pods))))
		for _, n := range classes {
			if n.solitary {
				nodes = max(nodes, len(n.pods))
			}
		}
		for extra := range 3 {
			if next := short.with(i, nodes+extra); r.gain(next) > least && r.hopeful(next) {
				found = append(found, next)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b fleet) int { return cmp.Compare(r.gain(b), r.gain(a)) })
	return found[:min(len(found), 2*mostSellers)]
}

// merge adds one node, and then does without as many others as it can, from any pools.
func (r *refit) merge(f fleet) fleet {
	for _, i := range r.bargains(f) {
		next, lost := f.with(i, 1), 0
		for _, j := range r.losers(f) {
			for j != i && -next[j] < len(r.pools[j].spares) && r.hopeful(next.with(j, -1)) && r.glance(next.with(j, -1)) {
				next, lost = next.with(j, -1), lost+1
			}
		}
		if lost > 0 && r.beats(next, f) {
			return next
		}
	}
	return nil
}

// loosen adds one node, and uses the room to swap nodes one for one for cheaper ones of another shape. A fleet that
// is packed tight survives no such swap, though several together may pay for the node.
func (r *refit) loosen(f fleet) fleet {
	sellers := r.bargains(f)
	for _, i := range sellers {
		next := f.with(i, 1)
		for swapped := r.allows(next); swapped; {
			swapped = false
			for _, out := range r.losers(next) {
				for _, in := range sellers {
					if g := next.with(out, -1).with(in, 1); out != i && r.gain(g) > r.gain(next) && r.slack(g) > r.slack(f) && r.beats(g, next) {
						next, swapped = g, true
					}
				}
			}
		}
		if r.gain(next) > r.gain(f)+tidiness/2 {
			return next
		}
	}
	return nil
}

// bargains returns the pools that could add a node for some of the pods that may move, the best value first.
func (r *refit) bargains(f fleet) (pools []int) {
	var pods []*cluster.Pod
	for _, i := range r.losers(f) {
		if p := r.pools[i]; len(p.spares) > 0 {
			pods = append(pods, p.spares[max(0, -f[i])].movable...)
		}
	}
	for i, p := range r.pools {
		takes := func(pod *cluster.Pod) bool { return p.offer.takes(pod.Class) }
		if f[i] < 0 && p.offer != nil || p.sells && (f.buys() > 0 || slices.ContainsFunc(pods, takes)) {
			pools = append(pools, i)
		}
	}
	rate := func(i int) float64 { return r.pools[i].price.Hourly / max(worth(r.pools[i].offer.free), tidiness) }
	slices.SortStableFunc(pools, func(a, b int) int { return cmp.Compare(rate(a), rate(b)) })
	return pools[:min(len(pools), mostSellers)]
}

// hopeful is all that can be said of a fleet without a rehearsal.
func (r *refit) hopeful(f fleet) bool {
	return r.budget > 0 && !slices.ContainsFunc(r.failed, f.within) && r.allows(f) && r.roomy(f)
}

// beats reports whether a fleet gains more than another, and can be reached.
func (r *refit) beats(f, other fleet) bool {
	if r.gain(f) < r.gain(other)+tidiness/2 || !r.hopeful(f) {
		return false
	}
	ok := r.survives(f, 0)
	if !ok {
		r.failed = append(r.failed, f)
	}
	return ok
}

// holds reports whether a fleet that was chosen earlier is still good. Half of the trials will do, or the mere
// chance of the next sample would overturn it.
func (r *refit) holds(f fleet) bool { return r.gain(f) > 0 && r.allows(f) && r.survives(f, 0.5) }

// glance is one rehearsal.
func (r *refit) glance(f fleet) bool {
	defer r.Undo(r.Mark())
	s := r.stage(f)
	return slices.ContainsFunc(s.orders, func(order evictOrder) bool { return len(s.play(order, 0, nil)) == 0 })
}

// survives reports whether the way to a fleet strands no pod in all but a share of its trials, and upholds the policy.
func (r *refit) survives(f fleet, leeway float64) bool {
	defer r.Undo(r.Mark())
	s := r.stage(f)
	trials := min(max(refitBudget/40/max(1, s.work), 2), mostTrials)
	if s.pods <= 1 {
		trials = 1
	}
	works := func(order evictOrder) bool {
		for seed, failures := 0, 0; seed < trials; seed++ {
			if len(s.play(order, uint64(seed), nil)) > 0 {
				if failures++; float64(failures) > leeway*float64(trials) {
					return false
				}
			}
		}
		return true
	}
	if !slices.ContainsFunc(s.orders, works) || !s.passesRecheck(r.victims(f)) {
		return false
	}
	if r.enforcer == nil {
		return true
	}
	r.Undo(s.bought)
	defer func(open fit.Set) { r.open = open }(r.open)
	r.open = s.among
	victims := r.victims(f)
	return len(r.uphold(victims)) == len(victims)
}

// assign gives the victims of a fleet the moves of a rehearsal that strands no pod.
func (r *refit) assign(f fleet) {
	defer r.Undo(r.Mark())
	s := r.stage(f)
	for i := range mostTrials * len(s.orders) {
		moves := map[string][]Move{}
		stranded := s.play(s.orders[i%len(s.orders)], uint64(i/len(s.orders)), func(p *cluster.Pod, to fit.NodeID) {
			moves[p.Node] = append(moves[p.Node], Move{Pod: p, From: p.Node, To: cmp.Or(s.names[to], r.Node(to).Name), Reason: ReasonNodeRemoval})
		})
		if len(stranded) == 0 {
			for _, v := range r.victims(f) {
				v.moves = moves[v.Name]
			}
			return
		}
	}
}

// staging is a fleet on the board, with its new nodes open and its victims closed.
type staging struct {
	*refit

	among  fit.Set
	names  map[fit.NodeID]string
	bought fit.Mark // before the victims were closed
	// drains are the pods of each victim, in the order in which the nodes get their turn. Others are the pods of
	// nodes that someone else is removing, which take room if they find any.
	drains     [][]*cluster.Pod
	others     []*cluster.Pod
	orders     []evictOrder
	pods, work int // of one rehearsal
}

func (r *refit) stage(f fleet) *staging {
	s := &staging{refit: r, among: slices.Clone(r.open), names: maps.Clone(r.names)}
	for i, p := range r.pools {
		for range f[i] {
			id := r.Add(p.template)
			s.among.Add(id)
			s.names[id] = p.ID
		}
	}
	s.bought = r.Mark()
	for _, v := range slices.Concat(r.leaving, r.victims(f)) {
		if v.state != NodeLeaving {
			r.Close(v.id)
			s.among.Delete(v.id)
		}
		if s.pods += len(v.movable); v.state == NodeLeaving && r.Memory.Removing[v.Name] == 0 {
			s.others = append(s.others, v.movable...)
		} else if len(v.movable) > 0 {
			s.drains = append(s.drains, v.movable)
		}
	}
	slices.SortStableFunc(s.drains, DrainFirst)
	s.orders = evictOrders(s.drains...)
	const overhead = 30 // of placing a pod or closing a node, in nodes scored
	s.work = s.pods*(overhead+min(len(r.nodes), max(100, len(r.nodes)/10))) + overhead*len(s.drains)
	return s
}

// play is one rehearsal. The nodes are drained so many at a time. Each batch loses its pods hardest first, as
// Pace will see to wherever the order matters.
func (s *staging) play(hardest evictOrder, seed uint64, moved func(*cluster.Pod, fit.NodeID)) (stranded []*cluster.Pod) {
	defer s.Undo(s.Mark())
	s.budget -= s.work
	s.relocate(s.others, s.among, seed, nil)
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a fixed sample, not a secret
	var order []*cluster.Pod
	for _, pods := range s.Options.Consolidate.batches(s.drains) {
		if seed > 0 {
			random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
		}
		slices.SortStableFunc(pods, hardest)
		order = append(order, pods...)
	}
	return s.relocate(order, s.among, seed, moved)
}

// passesRecheck reports whether each drain would be let begin. Recheck tries one node's pods in one order, and may
// refuse a fleet that works in another. Its new nodes would then idle for ever beside the victims.
func (s *staging) passesRecheck(victims []*candidate) bool {
	s.budget -= s.work
	return !slices.ContainsFunc(victims, func(v *candidate) bool {
		defer s.Undo(s.Mark())
		for i, next := range s.evictAll(v.movable, v.id) {
			to, ok := s.Best(next, s.among, uint64(i))
			if !ok {
				return true
			}
			s.Place(next, to)
		}
		return false
	})
}
