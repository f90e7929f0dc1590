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

// A trial assumes that nodes become ready one at a time, and that the scheduler starts at the head of its queue. This
// file simulates the other ways that it may go. Nodes become ready together or in batches, and the scheduler, which
// keeps cycling through the pending pods, may be anywhere in its queue at that moment.

// leftoverCost prices the further pods that would be left over in those other orders. When the scheduler spreads early
// pods over all nodes, none has room for a late large one; the smaller the nodes, the likelier that is.
func (s *search) leftoverCost(t *trial) float64 {
	if t.leftoverCost >= 0 {
		return t.leftoverCost
	}
	t.leftoverCost = 0
	left, all := plan.CostOfPods(t.left), plan.CostOfPods(s.pods)
	for bad := range s.badOrders(t) {
		// At the rate that the trial pays for the pods that it places.
		t.leftoverCost += max(0, plan.CostOfPods(bad.left)-left) * t.cost / max(all-left, 1e-9)
	}
	return t.leftoverCost
}

// coverBadOrders adds nodes until no order leaves a further pod over. It does so only on a second try.
func (s *search) coverBadOrders(t *trial, preferred *Option) *trial {
	const rounds = 6
	for round := 0; s.secondTry && round < rounds; round++ {
		counts := t.counts
		for bad := range s.badOrders(t) {
			counts = s.pack(bad, preferred)
			break
		}
		if slices.Equal(counts, t.counts) {
			break
		}
		t = s.simulate(counts, false)
	}
	return t
}

// badOrders yields the outcome of each order that leaves more pods over than the trial does, while that outcome is in
// the simulation. It tries a single order, or several on a second try.
func (s *search) badOrders(t *trial) iter.Seq[*trial] {
	const mostBatches = 8
	return func(yield func(*trial) bool) {
		if len(t.among) == 0 || !s.orderMatters() {
			return
		}
		orders := 1
		if s.secondTry {
			orders = s.orderCount(2, 12)
		}
		for i := range orders {
			batches := 1 + i%2*min(len(t.upcoming), mostBatches)
			outcome := s.simulateOrder(t.counts, s.rotatedQueue(i, orders), batches, uint64(i))
			if len(outcome.left) > len(t.left) && !yield(outcome) {
				return
			}
		}
	}
}

// simulateOrder has the scheduler spread a queue over the nodes on their way, and then over the added ones as they
// become ready in so many batches.
func (s *search) simulateOrder(counts []int, queue []*cluster.Pod, batches int, seed uint64) *trial {
	t := s.addNodes(counts)
	s.workLeft -= len(s.pods) // scoring is more work than filtering
	var ready fit.Set
	var added []fit.NodeID
	for id := range t.among.All {
		if t.upcoming[id].added {
			added = append(added, id)
		} else {
			ready.Add(id)
		}
	}
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a fixed sample, not a secret
	random.Shuffle(len(added), func(i, j int) { added[i], added[j] = added[j], added[i] })
	t.left = queue
	for batch := range batches + 1 {
		for _, id := range added[:batch*len(added)/batches] {
			ready.Add(id)
		}
		var placed []place.Placement
		placed, t.left = s.sim.ScheduleByScore(t.left, ready, seed<<40+uint64(batch)<<32)
		t.placed = append(t.placed, placed...)
	}
	s.retryOnReadyNodes(t)
	return t
}

// orderCount is how many orders to simulate. With more pods each takes longer, and they differ less.
func (s *search) orderCount(least, most int) int {
	const podsInAll = 2000
	return min(max(podsInAll/len(s.pods), least), most)
}

// rotatedQueue is the queue, starting i/n of the way through. On a second try, half of the orders are also reversed.
// Pods of higher priority still come first.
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

// orderMatters reports whether the pods are of more than one class.
func (s *search) orderMatters() bool {
	return slices.ContainsFunc(s.pods, func(p *cluster.Pod) bool { return p.Class != s.pods[0].Class })
}

// alreadyWaited reports whether most of the pods have stayed pending through a scale-up and the arrival of its nodes.
func (s *search) alreadyWaited() bool {
	var grown []*Option
	for _, o := range s.catalog.Options {
		if m := &o.Group.Memory; !m.Actions.Add.IsZero() && !m.LastArrival.IsZero() {
			grown = append(grown, o)
		}
	}
	waited := 0
	for _, p := range s.pods {
		waitedFor := func(o *Option) bool {
			m := &o.Group.Memory
			return p.Created.Before(m.Actions.Add) && p.Created.Before(m.LastArrival) && mayHold(o.Free, p.Class)
		}
		if slices.ContainsFunc(grown, waitedFor) {
			waited++
		}
	}
	return 2*waited > len(s.pods)
}
