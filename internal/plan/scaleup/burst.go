package scaleup

import (
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
)

const (
	// leastBurst is the number of pods from which their sizes average out, and a few may wait for a second scale-up.
	leastBurst = 50
	// hugeBurst is the number of pods beyond which the ordinary search runs only if bin-packing fails. At that size
	// it is slow, and does not win.
	hugeBurst = 1500
	// mayWait is the share of a burst that may be expected to wait for a second scale-up. An unlucky order of the
	// queue doubles it, to one pod in twenty.
	mayWait = 0.025
	// secondScaleUpPremium is what leftover pods cost, as a multiple of the others' rate. They are large and alike,
	// and so pack badly.
	secondScaleUpPremium = 1.35
	// waitPenalty prices waiting: each 1% of the pods that waits, beyond mayWait, counts as 2% of the nodes' price.
	waitPenalty = 2
)

// cheapestForBurst is cheapest, except for a burst of many pods that differ.
//
// Nodes that are sure to take a whole burst cost a fifth more than need be, since each keeps room for large pods that
// may come last. So a burst gets nodes that hold all of it when bin-packed, and on which the scheduler is expected to
// leave only a few pods over. Those get a second scale-up once it is known which they are.
func (s *search) cheapestForBurst() *trial {
	arriving := slices.ContainsFunc(s.catalog.Options, func(o *Option) bool { return o.Group.Counts.Arriving > 0 })
	waited := s.alreadyWaited()
	if len(s.pods) < leastBurst || !s.orderMatters() || waited && !arriving {
		s.secondTry = waited
		return s.cheapest()
	}
	s.burst = place.BinPackingOrder(s.pods)
	if t := s.cheapestSteered(waited); t != nil {
		return t
	}
	nothing := s.simulate(s.catalog.noNodes(), false)
	if len(nothing.left) == 0 {
		return nothing
	}
	bestWithout := nothing // the best that the pods can do without a scale-up
	if packed := s.simulate(nothing.counts, true); packed.better(nothing) {
		bestWithout = packed
	}
	if len(bestWithout.left) == 0 {
		return bestWithout
	}
	s.rank(nothing.left)
	s.workLeft = workLimit(len(s.pods))
	best := s.cheapestBinPacked()
	if best == nil {
		s.workLeft = workLimit(len(s.pods))
		return s.improveFrom(nothing)
	}
	if len(s.pods) <= hugeBurst {
		// The larger the burst, the less likely the ordinary search is to win, and the less work it is given.
		cutShort := s.cutShort
		s.workLeft = workLimit(len(s.pods)) * leastBurst / len(s.pods)
		ordinary := s.forecast(s.improveFrom(nothing))
		if ordinary.better(best) {
			best = ordinary
		} else {
			s.cutShort = cutShort
		}
	}
	if len(bestWithout.left) <= len(best.left) {
		return bestWithout
	}
	return s.savingSlots(best.trial, oneForEachDomain)
}

// cheapestBinPacked tries the cheapest mixes, with a wider margin in each round, until few enough pods are expected to
// wait. It returns nil if a limit leaves pods out, since the order of the queue must then decide which.
func (s *search) cheapestBinPacked() (best *forecast) {
	const (
		rounds, choices = 8, 4
		// extraRounds may go past the work limit, while more than twice mayWait of the pods are expected to wait.
		extraRounds = 2
		leastStep   = 0.02 // of the margin
	)
	upcoming := s.addNodes(s.catalog.noNodes())
	_, unplaced := s.sim.ScheduleByScore(s.pods, upcoming.among, 0)
	sets := podSetsWithConflicts(unplaced)
	margin := 0.0
	var tried [][]int
	for round := range rounds {
		shortage := math.Inf(1)
		for choice := range choices {
			if best != nil && s.workLeft <= 0 && (choice > 0 || round > extraRounds || best.waiting <= 2*mayWait) {
				s.cutShort = true
				break
			}
			counts := s.estimate(sets, choice, margin)
			seen := slices.ContainsFunc(tried, func(c []int) bool { return slices.Equal(c, counts) })
			if seen || best != nil && s.catalog.cost(counts) > best.expectedCost {
				continue
			}
			tried = append(tried, counts)
			t := s.complete(counts, nil, true)
			if best == nil && len(t.left) > 0 {
				if s.limited(t) {
					return nil
				}
				// No node would help the leftover pods, so the estimate must not count them.
				sets = podSetsWithConflicts(subtract(unplaced, t.left))
				t = s.complete(s.estimate(sets, choice, margin), nil, true)
			}
			f := s.forecast(t)
			shortage = min(shortage, f.shortage)
			if best == nil || f.better(best) {
				best = f
			}
		}
		if best.waiting <= mayWait && round > 0 {
			break
		}
		// A part of the shortage is enough, since more room also lets pods use the gaps that there were.
		margin += leastStep
		if !math.IsInf(shortage, 1) {
			margin += shortage / 4
		}
	}
	return best
}

// limited reports whether a group that a leftover pod could use has reached a limit.
func (s *search) limited(t *trial) bool {
	request := s.catalog.newRequest(t.counts)
	sets := PodSetsOf(t.left)
	return slices.ContainsFunc(s.catalog.Options, func(o *Option) bool {
		fits := func(set *PodSet) bool { return set.FitsOption(o) }
		return o.Blocked == nil && !request.Allows(o) && slices.ContainsFunc(sets, fits)
	})
}

// forecast is a trial and what is expected of it when the real scheduler places the pods.
type forecast struct {
	*trial

	waiting      float64 // the share of the pods that are left for a second scale-up
	shortage     float64 // the same share, by the cost of their requests
	expectedCost float64 // with the second scale-up and the penalty for waiting
}

// forecast simulates the scheduler on a trial's nodes a few times, each from another point in its queue.
func (s *search) forecast(t *trial) *forecast {
	orders := s.orderCount(1, 4)
	placedCost := plan.CostOfPods(s.pods) - plan.CostOfPods(t.left)
	var extraPods, extraCost float64 // left over beyond the trial's own, summed over the orders
	for i := range orders {
		left := s.simulateOrder(t.counts, s.rotatedQueue(i, orders), 1+i%2, uint64(i)).left
		extraPods += float64(len(left) - len(t.left))
		extraCost = extraCost + plan.CostOfPods(left) - plan.CostOfPods(t.left)
	}
	f := &forecast{
		trial:    t,
		waiting:  max(0, extraPods) / float64(orders*len(s.pods)),
		shortage: max(0, extraCost) / float64(orders) / max(placedCost, 1e-9),
	}
	nodesCost := 0.0
	for _, o := range s.catalog.Options {
		nodesCost += float64(o.Group.Counts.Arriving+t.counts[o.Index]) * o.price()
	}
	f.expectedCost = t.cost + nodesCost*(secondScaleUpPremium*f.shortage+waitPenalty*max(0, f.waiting-mayWait))
	return f
}

// better compares the trials by their expected cost.
func (f *forecast) better(than *forecast) bool {
	a, b := *f.trial, *than.trial
	a.cost = f.expectedCost
	b.cost = than.expectedCost
	return a.better(&b)
}

// subtract returns the pods without one equivalent pod for each of the others.
func subtract(pods, others []*cluster.Pod) []*cluster.Pod {
	toRemove := map[plan.Equivalence]int{}
	for _, p := range others {
		toRemove[plan.EquivalenceOf(p)]++
	}
	return slices.DeleteFunc(slices.Clone(pods), func(p *cluster.Pod) bool {
		key := plan.EquivalenceOf(p)
		toRemove[key]--
		return toRemove[key] >= 0
	})
}
