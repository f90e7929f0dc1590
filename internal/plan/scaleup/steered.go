package scaleup

import (
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/steer"
)

// misshapen is how many times the cost of the best machine type another must have, for it to suit only sorted pods.
const misshapen = 1.15

// packingLoss is the share of the requests that even a good packing loses in gaps. Nodes with less to spare are not
// worth a trial.
const packingLoss = 0.01

// onSteeredNodes places the pods that are being steered to a node, and returns the rest in order.
func (d *decision) onSteeredNodes(pods []*cluster.Pod) []*cluster.Pod {
	kept := steer.Keep(d.sim, pods)
	if len(kept) == 0 {
		return pods
	}
	for _, at := range kept {
		reason := plan.ReasonFitsArriving
		if d.sim.Ready.Has(at.Node) {
			reason = plan.ReasonFitsExisting
		}
		d.verdict(at.Pod, plan.Fits, d.groupOf(at.Node), cluster.Findingf(reason,
			"it fits on %s, and is steered there", d.sim.Node(at.Node).Name))
	}
	return place.Without(pods, kept)
}

// cheapestSteered returns the cheapest nodes that hold a burst when it is bin-packed. It returns nil if the burst is
// not to be steered or has no need of it, or if a limit leaves pods out, since the order of the queue must then decide
// which.
//
// The margin is asked for only until nodes begin to register. From then on it is there to be used up.
func (s *search) cheapestSteered(waited bool) *trial {
	if !steer.Applies(s.state, s.pods) {
		return nil
	}
	pods := s.pods
	if !waited && len(s.sim.Starting) == 0 {
		pods = slices.Concat(pods, spares(s.burst))
	}
	needy := s.simulate(s.catalog.noNodes(), false).left
	if len(needy) == 0 {
		needy = s.pods // the spares may still need nodes
	}
	s.rank(needy)
	defer s.catalog.demoteMisshapen(s.pods)()
	s.sim.Undo(s.start)
	padded := newSearch(s.sim, s.catalog, pods)
	padded.burst = place.BinPackingOrder(pods)
	padded.steered = true
	best := padded.cheapestPacking()
	if best == nil {
		return nil
	}
	if len(pods) > len(s.pods) && sum(best.counts) > 0 && s.sureForLess(best.cost) {
		return nil
	}
	s.steered = true
	s.cutShort = padded.cutShort
	return s.simulate(best.counts, true)
}

// demoteMisshapen ranks last among their equals the machine types that would be dear if they took the pods unsorted.
// It returns a function that undoes this.
//
// A packing can give the pods that need much CPU to one type, and those that need much memory to another. But each
// nomination that is missed then strands CPU on the first or memory on the second, and more spare room only strands more.
func (c *Catalog) demoteMisshapen(pods []*cluster.Pod) (undo func()) {
	sets := podSetsWithConflicts(pods)
	types := c.EmptyRequest().machineTypes(sets)
	for _, o := range c.Options {
		o.Rank *= 2
	}
	alone, loads := eachAlone(types, sets, 0)
	for i, t := range types {
		for k := range types {
			if loads[k].Value >= loads[i].Value && alone[i].cost > misshapen*alone[k].cost {
				for _, o := range t {
					o.Rank++
				}
				break
			}
		}
	}
	return func() {
		for _, o := range c.Options {
			o.Rank /= 2
		}
	}
}

// sureForLess reports whether cheaper nodes take the pods in whichever order the scheduler tries them.
func (s *search) sureForLess(cost float64) bool {
	t := s.complete(s.catalog.noNodes(), nil, false)
	return sum(t.counts) > 0 && len(t.left) == 0 && t.cost < cost && s.forecast(t).waiting == 0
}

// spares returns copies of an even sample of the pods, which are in bin-packing order. They are the burst's margin: some
// pods take another's room while the scheduler has cleared that one's nomination, and the rest must be packed anew. Chance
// evens out in a larger burst, so 100 pods get 5 spares and 900 get 15.
func spares(pods []*cluster.Pod) (copies []*cluster.Pod) {
	step := int(2 * math.Sqrt(float64(len(pods))))
	for i := step / 2; i < len(pods); i += step {
		if !plan.OnePerNode(pods[i].Class) { // a copy of such a pod would ask for a whole node
			copies = append(copies, plan.Placeholder(pods[i].Class))
		}
	}
	return copies
}

// cheapestPacking completes each of the cheapest mixes until it holds the pods, and refines the best.
func (s *search) cheapestPacking() *trial {
	const choices = 4
	nothing := s.simulate(s.catalog.noNodes(), true)
	if len(nothing.left) == 0 {
		return nothing
	}
	best := s.complete(nothing.counts, nil, true)
	if len(best.left) > 0 && s.limited(best) {
		return nil
	}
	// Bin-packing leaves the smallest pods out, so the order of the queue gives a fairer sample of what needs nodes.
	_, unplaced := s.sim.ScheduleByScore(s.pods, s.addNodes(nothing.counts).among, 0)
	sets := podSetsWithConflicts(subtract(unplaced, best.left))
	for choice := range choices {
		if t := s.complete(s.estimate(sets, choice, 0), nil, true); t.better(best) {
			best = t
		}
	}
	if len(best.left) >= len(nothing.left) {
		return nothing
	}
	return s.savingSlots(s.refine(best), oneForEachDomain)
}
