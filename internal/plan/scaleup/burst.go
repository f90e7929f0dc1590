package scaleup

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

const (
	// leastBurst is the number of pods from which their sizes even out, and a few of them may wait for a second boot.
	leastBurst = 50
	// hugeBurst is the number of pods beyond which the sure search is made only if the lean one fails. It is slow
	// there, and does not win.
	hugeBurst = 1500
	// mayWait is the share of a burst that may be expected to wait. A bad order doubles it, which is one pod in twenty.
	mayWait = 0.025
	// topUpPremium is what leftover pods cost, as a multiple of the others' rate. They are large and alike, and so
	// pack badly.
	topUpPremium = 1.35
	// impatience is the share of the fleet's price that it is worth to spare a like share of the pods a wait, beyond
	// mayWait.
	impatience = 2
)

// forecast is a trial and what it is expected to cost in the end.
type forecast struct {
	*trial

	waiting  float64 // the share of the pods that are left for a second purchase
	shortage float64 // the share of their worth
	expected float64
}

// cheapestForBurst is shop, except for a burst of many unlike pods.
//
// A set that is sure to take a whole burst is a fifth dearer than need be: it keeps room on every node for large
// pods that may come last. So a burst gets a set that holds all of it on paper, and of which the scheduler is expected
// to leave only a few pods over. Those get nodes of their own once it is known which they are.
func (s *search) cheapestForBurst() *trial {
	arriving := slices.ContainsFunc(s.catalog.Options, func(o *Option) bool { return o.Group.Counts.Arriving > 0 })
	if passedOver := s.alreadyWaited(); len(s.pods) < leastBurst || !s.mixed() || passedOver && !arriving {
		s.secondTry = passedOver
		return s.cheapest()
	}
	s.burst = binPackingOrder(s.pods)
	nothing := s.simulate(s.catalog.emptyTrial().counts, false)
	if len(nothing.left) == 0 {
		return nothing
	}
	unbought := nothing
	if tight := s.simulate(nothing.counts, true); tight.better(nothing) {
		unbought = tight
	}
	if len(unbought.left) == 0 {
		return unbought
	}
	s.rank(nothing.left)
	s.workLeft = workLimit(len(s.pods))
	best := s.lean()
	if best == nil {
		s.workLeft = workLimit(len(s.pods))
		return s.improveFrom(nothing)
	}
	if len(s.pods) <= hugeBurst {
		// The larger the burst, the less likely a sure set is to win, and the less is spent on looking for one.
		cutShort := s.cutShort
		s.workLeft = workLimit(len(s.pods)) * leastBurst / len(s.pods)
		if sure := s.forecast(s.improveFrom(nothing)); sure.better(best) {
			best = sure
		} else {
			s.cutShort = cutShort
		}
	}
	if len(unbought.left) <= len(best.left) {
		return unbought
	}
	return best.trial
}

// binPackingOrder orders pods so that they pack well: those that need a node to themselves, then those that cannot take just
// any node, and within each by the largest share that they ask of any resource.
func binPackingOrder(pods []*cluster.Pod) []*cluster.Pod {
	var total cluster.Resources
	for _, p := range pods {
		total = total.Plus(p.Requests, 1)
	}
	type sized struct {
		*cluster.Pod
		choosy bool
		share  float64
	}
	all := make([]sized, len(pods))
	for i, p := range pods {
		all[i] = sized{Pod: p, choosy: p.Affinity != nil || len(p.NodeSelector)+len(p.Disks)+len(p.Ports) > 0}
		for name, want := range p.Requests.All {
			if name != corev1.ResourcePods && want > 0 {
				all[i].share = max(all[i].share, float64(want)/float64(total.Get(name)))
			}
		}
	}
	slices.SortStableFunc(all, func(a, b sized) int {
		return cmp.Or(plan.TrueFirst(plan.OnePerNode(a.Class), plan.OnePerNode(b.Class)), plan.TrueFirst(a.choosy, b.choosy), cmp.Compare(b.share, a.share))
	})
	ordered := make([]*cluster.Pod, len(all))
	for i, p := range all {
		ordered[i] = p.Pod
	}
	return ordered
}

// lean tries the cheapest blends, with a wider margin each time, until few enough pods are expected to wait. It
// returns nil if a limit leaves pods out, since the order of the queue must then decide which.
func (s *search) lean() (best *forecast) {
	const (
		rounds, choices = 8, 4
		// spareRounds may overdraw the budget while twice as many pods as may wait are expected to.
		spareRounds = 2
		leastStep   = 0.02
	)
	_, wanting := s.sim.ScheduleByScore(s.pods, s.addNodes(s.catalog.emptyTrial().counts).among, 0)
	needs, margin := podSetsWithConflicts(wanting), 0.0
	var tried [][]int
	for round := range rounds {
		shortage := math.Inf(1)
		for choice := range choices {
			if best != nil && s.workLeft <= 0 && (choice > 0 || round > spareRounds || best.waiting <= 2*mayWait) {
				s.cutShort = true
				break
			}
			counts := s.estimate(needs, choice, margin)
			seen := slices.ContainsFunc(tried, func(c []int) bool { return slices.Equal(c, counts) })
			if seen || best != nil && s.catalog.cost(counts) > best.expected {
				continue
			}
			tried = append(tried, counts)
			t := s.complete(counts, nil, true)
			if best == nil && len(t.left) > 0 {
				if s.limited(t) {
					return nil
				}
				needs = podSetsWithConflicts(less(wanting, t.left)) // no node would help these, so none is to be meant for them
				t = s.complete(s.estimate(needs, choice, margin), nil, true)
			}
			o := s.forecast(t)
			shortage = min(shortage, o.shortage)
			if best == nil || o.better(best) {
				best = o
			}
		}
		if best.waiting <= mayWait && round > 0 {
			break
		}
		// Room shortens the wait by more than its own size, since it also lets pods use the gaps that there were.
		margin += leastStep
		if !math.IsInf(shortage, 1) {
			margin += shortage / 4
		}
	}
	return best
}

// less takes as many pods of each kind out of a list as there are in another.
func less(pods, others []*cluster.Pod) []*cluster.Pod {
	surplus := map[plan.Equivalence]int{}
	for _, p := range others {
		surplus[plan.EquivalenceOf(p)]++
	}
	return slices.DeleteFunc(slices.Clone(pods), func(p *cluster.Pod) bool {
		surplus[plan.EquivalenceOf(p)]--
		return surplus[plan.EquivalenceOf(p)] >= 0
	})
}

// limited reports whether a group that a leftover pod could use has reached a limit.
func (s *search) limited(t *trial) bool {
	cart, needs := s.catalog.NewRequest(t.counts), PodSetsOf(t.left)
	return slices.ContainsFunc(cart.catalog.Options, func(o *Option) bool {
		return o.Blocked == nil && !cart.Allows(o) && slices.ContainsFunc(needs, func(n *PodSet) bool { return n.FitsOption(o, len(cart.catalog.Options)) })
	})
}

// forecast plays the scheduler on a trial's nodes a few times. Its queue goes round and round while pods wait, so each
// play starts elsewhere in it.
func (s *search) forecast(t *trial) *forecast {
	plays := s.orderCount(1, 4)
	all, lost, short := costOfPods(s.pods)-costOfPods(t.left), 0.0, 0.0
	for i := range plays {
		left := s.simulateOrder(t.counts, s.rotatedQueue(i, plays), 1+i%2, uint64(i)).left
		lost = lost + float64(len(left)-len(t.left))
		short = short + costOfPods(left) - costOfPods(t.left)
	}
	o := &forecast{trial: t, waiting: max(0, lost) / float64(plays*len(s.pods)), shortage: max(0, short) / float64(plays) / max(all, 1e-9)}
	fleet := 0.0
	for _, offer := range s.catalog.Options {
		fleet += float64(offer.Group.Counts.Arriving+t.counts[offer.Index]) * offer.Group.NodePrice.Hourly
	}
	o.expected = t.cost + fleet*(topUpPremium*o.shortage+impatience*max(0, o.waiting-mayWait))
	return o
}

func (o *forecast) better(than *forecast) bool {
	a, b := *o.trial, *than.trial
	a.cost, b.cost = o.expected, than.expected
	return a.better(&b)
}
