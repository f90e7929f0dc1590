package consolidate

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup"
)

const (
	// searchWork bounds the search for a fleet, in nodes scored. It is about a second of work.
	searchWork = 30_000_000
	// mostTrials is how many orders and tie-breaks a fleet must survive. The search looks at hundreds of fleets, so
	// with only a few it would end on one that was lucky.
	mostTrials = 16
	// mostGroupsTried is how many groups are tried in the place of any nodes.
	mostGroupsTried = 9
)

// improve looks for a cheaper fleet near this one, again and again, for as long as the budget lasts.
//
// Take three nodes of 16 cores at 0.80 whose pods request 20 cores, and a group of 4 cores at 0.20. Dropping one node
// works. Dropping another strands 4 cores of pods, so one small node is tried in its place, and then two.
func (r *search) improve(f fleet) fleet {
	for r.run.workLeft > 0 {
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
func (r *search) repeat(before, after fleet) fleet {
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

// shrinkablePools returns the pools that can do with one node fewer than in the fleet, those that gain most by it first.
func (r *search) shrinkablePools(f fleet) (pools []int) {
	gains := make([]float64, len(f))
	for i, p := range r.pools {
		switch {
		case f[i] > 0:
			gains[i] = p.group.NodePrice.Hourly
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

// drop does without one node.
func (r *search) drop(f fleet) fleet {
	for _, i := range r.shrinkablePools(f) {
		if next := f.with(i, -1); r.beats(next, f) {
			return next
		}
	}
	return nil
}

// swap does without a few nodes of one pool, and makes up for them from another.
func (r *search) swap(f fleet) fleet {
	for lost := 1; lost <= 3; lost++ {
		for _, i := range r.shrinkablePools(f) {
			short := f.with(i, -lost)
			if -short[i] > len(r.pools[i].candidates) || r.run.workLeft <= 0 {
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
func (r *search) repairs(f, short fleet, from int) (found []fleet) {
	least := r.gain(f)
	helps := func(i int) bool { return i != from && r.pools[i].option != nil && r.gain(short.with(i, 1)) > least }
	var sellers []int
	for i := range r.pools {
		if helps(i) {
			sellers = append(sellers, i)
		}
	}
	if len(sellers) == 0 {
		return nil
	}
	mark := r.sim.Mark()
	_, left := r.stage(short).run(plan.LargestFirst, 0)
	r.sim.Undo(mark)
	stranded := make([]*cluster.Pod, len(left))
	for i, o := range left {
		stranded[i] = o.Pod
	}
	lack, classes := requestsOf(stranded), scaleup.PodSetsOf(stranded)
	for _, i := range sellers {
		o := r.pools[i].option
		if slices.ContainsFunc(classes, func(n *scaleup.PodSet) bool { return !n.FitsOption(o) }) {
			continue
		}
		nodes := max(1, int(max(plan.Share(lack.CPU, o.Free.CPU), plan.Share(lack.Memory, o.Free.Memory), plan.Share(lack.Pods, o.Free.Pods))))
		for _, n := range classes {
			if n.OnePerNode {
				nodes = max(nodes, len(n.Pods))
			}
		}
		for extra := range 3 {
			if next := short.with(i, nodes+extra); r.gain(next) > least && r.hopeful(next) {
				found = append(found, next)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b fleet) int { return cmp.Compare(r.gain(b), r.gain(a)) })
	return found[:min(len(found), 2*mostGroupsTried)]
}

// merge adds one node, and then does without as many others as it can, from any pools.
func (r *search) merge(f fleet) fleet {
	for _, i := range r.bestValuePools(f) {
		next, lost := f.with(i, 1), 0
		for _, j := range r.shrinkablePools(f) {
			for j != i && -next[j] < len(r.pools[j].candidates) && r.hopeful(next.with(j, -1)) && r.simulateOnce(next.with(j, -1)) {
				next = next.with(j, -1)
				lost = lost + 1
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
func (r *search) loosen(f fleet) fleet {
	sellers := r.bestValuePools(f)
	for _, i := range sellers {
		next := f.with(i, 1)
		for swapped := r.allows(next); swapped; {
			swapped = false
			for _, out := range r.shrinkablePools(next) {
				for _, in := range sellers {
					if g := next.with(out, -1).with(in, 1); out != i && r.gain(g) > r.gain(next) && r.slack(g) > r.slack(f) && r.beats(g, next) {
						next, swapped = g, true
					}
				}
			}
		}
		if r.gain(next) > r.gain(f)+Tidiness/2 {
			return next
		}
	}
	return nil
}

// bestValuePools returns the pools that could add a node for some of the pods that may move, the best value first.
func (r *search) bestValuePools(f fleet) (pools []int) {
	var pods []*cluster.Pod
	for _, i := range r.shrinkablePools(f) {
		if p := r.pools[i]; len(p.candidates) > 0 {
			pods = append(pods, p.candidates[max(0, -f[i])].Movable...)
		}
	}
	for i, p := range r.pools {
		takes := func(pod *cluster.Pod) bool { return p.option.MayFit(pod.Class) }
		if f[i] < 0 && p.option != nil || p.canGrow && (f.newNodes() > 0 || slices.ContainsFunc(pods, takes)) {
			pools = append(pools, i)
		}
	}
	rate := func(i int) float64 {
		return r.pools[i].group.NodePrice.Hourly / max(plan.EstimatedCost(r.pools[i].option.Free), Tidiness)
	}
	slices.SortStableFunc(pools, func(a, b int) int { return cmp.Compare(rate(a), rate(b)) })
	return pools[:min(len(pools), mostGroupsTried)]
}

// hopeful is all that can be said of a fleet without a rehearsal.
func (r *search) hopeful(f fleet) bool {
	return r.run.workLeft > 0 && !slices.ContainsFunc(r.failed, f.within) && r.allows(f) && r.hasRoom(f)
}

// beats reports whether a fleet gains more than another, and can be reached.
func (r *search) beats(f, other fleet) bool {
	if r.gain(f) < r.gain(other)+Tidiness/2 || !r.hopeful(f) {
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
func (r *search) holds(f fleet) bool { return r.gain(f) > 0 && r.allows(f) && r.survives(f, 0.5) }
