package plan

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// This file plays the other ways in which a purchase may go: nodes open together or in lots, and the scheduler's queue,
// which goes round and round while pods wait, may be anywhere at that moment.

// regret is the worth of the pods that would be left over if the nodes opened together and the scheduler spread the
// queue over them. Early pods then leave no node with room for a late large one, the more so the smaller the nodes.
func (s *shopper) regret(t *trial) float64 {
	if t.regret >= 0 {
		return t.regret
	}
	t.regret = 0
	lost, all := worthOf(t.left), worthOf(s.pods)
	for played := range s.mishaps(t) {
		t.regret += max(0, worthOf(played.left)-lost) * t.cost / max(all-lost, 1e-9) // at the rate that this set pays
	}
	return t.regret
}

// mishaps yields the plays that leave more pods over than the trial does, each while it is on the board. There is
// one play unless the shopper is wary.
func (s *shopper) mishaps(t *trial) iter.Seq[*trial] {
	return func(yield func(*trial) bool) {
		if len(t.among) == 0 || !s.mixed() {
			return
		}
		plays := 1
		if s.wary {
			plays = s.plays(2, 12)
		}
		for i := range plays {
			const mostLots = 8
			lots := 1 + i%2*min(len(t.arrivals), mostLots)
			if played := s.play(t.counts, s.turned(i, plays), lots, uint64(i)); len(played.left) > len(t.left) && !yield(played) {
				return
			}
		}
	}
}

// plays is how often to play a set. The more pods there are, the dearer a play is, and the less the next one differs.
func (s *shopper) plays(least, most int) int {
	const podsInAll = 2000
	return min(max(podsInAll/len(s.pods), least), most)
}

// insure adds nodes, for a wary shopper, until no play leaves a pod over.
func (s *shopper) insure(t *trial, favourite *offer) *trial {
	const rounds = 6
	for round := 0; s.wary && round < rounds; round++ {
		counts := t.counts
		for played := range s.mishaps(t) {
			counts = s.pack(played, favourite)
			break
		}
		if slices.Equal(counts, t.counts) {
			break
		}
		t = s.replay(counts, false)
	}
	return t
}

// play has the scheduler spread a queue over the nodes on their way, and then over the counted ones as they open in
// so many lots.
func (s *shopper) play(counts []int, queue []*cluster.Pod, lots int, seed uint64) *trial {
	t := s.deliver(counts)
	s.budget -= len(s.pods) // scoring is dearer than filtering
	var open fit.Set
	var bought []fit.NodeID
	for id := range t.among.All {
		if t.arrivals[id].bought {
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
		var placed []placement
		placed, t.left = s.scatter(t.left, open, seed<<40+uint64(lot)<<32)
		t.placed = append(t.placed, placed...)
	}
	s.free(t)
	return t
}

// turned is the queue once it has gone round by i nths. A wary shopper also tries it backwards. Priority still
// comes first.
func (s *shopper) turned(i, n int) []*cluster.Pod {
	if i == 0 {
		return s.pods
	}
	at := i * len(s.pods) / n
	queue := slices.Concat(s.pods[at:], s.pods[:at])
	if s.wary && i%4 >= 2 {
		slices.Reverse(queue)
	}
	slices.SortStableFunc(queue, func(a, b *cluster.Pod) int { return cmp.Compare(b.Priority, a.Priority) })
	return queue
}

// mixed reports whether the order of the queue can matter.
func (s *shopper) mixed() bool {
	return slices.ContainsFunc(s.pods, func(p *cluster.Pod) bool { return p.Class != s.pods[0].Class })
}

// passedOver reports whether most of the pods have seen a purchase made and its nodes arrive.
func (s *shopper) passedOver() bool {
	var served []*offer
	for _, o := range s.market.offers {
		if m := &o.memory; !m.actions.Add.IsZero() && !m.lastArrival.IsZero() {
			served = append(served, o)
		}
	}
	old := 0
	for _, p := range s.pods {
		if slices.ContainsFunc(served, func(o *offer) bool {
			return p.Created.Before(o.memory.actions.Add) && p.Created.Before(o.memory.lastArrival) && mayHold(o.free, p.Class)
		}) {
			old++
		}
	}
	return 2*old > len(s.pods)
}

func worthOf(pods []*cluster.Pod) (sum float64) {
	for _, p := range pods {
		sum += worth(p.Requests)
	}
	return sum
}
