package scaleup

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
)

// This file plays the other ways in which a purchase may go: nodes open together or in lots, and the scheduler's queue,
// which goes round and round while pods wait, may be anywhere at that moment.

// leftoverCost is the worth of the pods that would be left over if the nodes opened together and the scheduler spread the
// queue over them. Early pods then leave no node with room for a late large one, the more so the smaller the nodes.
func (s *search) leftoverCost(t *trial) float64 {
	if t.leftoverCost >= 0 {
		return t.leftoverCost
	}
	t.leftoverCost = 0
	lost, all := costOfPods(t.left), costOfPods(s.pods)
	for played := range s.badOrders(t) {
		t.leftoverCost += max(0, costOfPods(played.left)-lost) * t.cost / max(all-lost, 1e-9) // at the rate that this set pays
	}
	return t.leftoverCost
}

// badOrders yields the plays that leave more pods over than the trial does, each while it is on the board. There is
// one play unless the shopper is wary.
func (s *search) badOrders(t *trial) iter.Seq[*trial] {
	return func(yield func(*trial) bool) {
		if len(t.among) == 0 || !s.mixed() {
			return
		}
		plays := 1
		if s.secondTry {
			plays = s.orderCount(2, 12)
		}
		for i := range plays {
			const mostLots = 8
			lots := 1 + i%2*min(len(t.arrivals), mostLots)
			if played := s.simulateOrder(t.counts, s.rotatedQueue(i, plays), lots, uint64(i)); len(played.left) > len(t.left) && !yield(played) {
				return
			}
		}
	}
}

// orderCount is how often to play a set. The more pods there are, the dearer a play is, and the less the next one differs.
func (s *search) orderCount(least, most int) int {
	const podsInAll = 2000
	return min(max(podsInAll/len(s.pods), least), most)
}

// coverBadOrders adds nodes, for a wary shopper, until no play leaves a pod over.
func (s *search) coverBadOrders(t *trial, favourite *Option) *trial {
	const rounds = 6
	for round := 0; s.secondTry && round < rounds; round++ {
		counts := t.counts
		for played := range s.badOrders(t) {
			counts = s.pack(played, favourite)
			break
		}
		if slices.Equal(counts, t.counts) {
			break
		}
		t = s.simulate(counts, false)
	}
	return t
}

// simulateOrder has the scheduler spread a queue over the nodes on their way, and then over the counted ones as they open in
// so many lots.
func (s *search) simulateOrder(counts []int, queue []*cluster.Pod, lots int, seed uint64) *trial {
	t := s.addNodes(counts)
	s.workLeft -= len(s.pods) // scoring is dearer than filtering
	var open fit.Set
	var bought []fit.NodeID
	for id := range t.among.All {
		if t.arrivals[id].added {
			bought = append(bought, id)
		} else {
			open.Add(id)
		}
	}
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(bought), func(i, j int) { bought[i], bought[j] = bought[j], bought[i] }) //nolint:gosec // a fixed sample, not a secret
	t.left = queue
	for lot := range lots + 1 {
		for _, id := range bought[:lot*len(bought)/lots] {
			open.Add(id)
		}
		var placed []place.Placement
		placed, t.left = s.sim.ScheduleByScore(t.left, open, seed<<40+uint64(lot)<<32)
		t.placed = append(t.placed, placed...)
	}
	s.retryOnReadyNodes(t)
	return t
}

// rotatedQueue is the queue once it has gone round by i nths. A wary shopper also tries it backwards. Priority still
// comes first.
func (s *search) rotatedQueue(i, n int) []*cluster.Pod {
	if i == 0 {
		return s.pods
	}
	at := i * len(s.pods) / n
	queue := slices.Concat(s.pods[at:], s.pods[:at])
	if s.secondTry && i%4 >= 2 {
		slices.Reverse(queue)
	}
	slices.SortStableFunc(queue, func(a, b *cluster.Pod) int { return cmp.Compare(b.Priority, a.Priority) })
	return queue
}

// mixed reports whether the order of the queue can matter.
func (s *search) mixed() bool {
	return slices.ContainsFunc(s.pods, func(p *cluster.Pod) bool { return p.Class != s.pods[0].Class })
}

// alreadyWaited reports whether most of the pods have seen a purchase made and its nodes arrive.
func (s *search) alreadyWaited() bool {
	var served []*Option
	for _, o := range s.catalog.Options {
		if m := &o.Group.Memory; !m.Actions.Add.IsZero() && !m.LastArrival.IsZero() {
			served = append(served, o)
		}
	}
	old := 0
	for _, p := range s.pods {
		if slices.ContainsFunc(served, func(o *Option) bool {
			return p.Created.Before(o.Group.Memory.Actions.Add) && p.Created.Before(o.Group.Memory.LastArrival) && mayHold(o.Free, p.Class)
		}) {
			old++
		}
	}
	return 2*old > len(s.pods)
}

func costOfPods(pods []*cluster.Pod) (sum float64) {
	for _, p := range pods {
		sum += plan.EstimatedCost(p.Requests)
	}
	return sum
}
