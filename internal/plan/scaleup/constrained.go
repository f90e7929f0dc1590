package scaleup

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// constrainedFirst shops again where a limit has left pods out, with the pods that fewest groups can take at the head of
// the queue. Otherwise pods that could run anywhere use up the one group that others need. It returns a trial only
// if that places more pods, at no pod's expense.
func (s *search) constrainedFirst(t *trial) (*search, *trial) {
	if len(t.left) == 0 || len(t.placed) == 0 || s.question != nil {
		return nil, nil
	}
	choices := map[*cluster.Class]int{}
	for _, n := range PodSetsOf(s.pods) {
		takers := 0
		for _, o := range s.catalog.Options {
			if (o.Blocked == nil || o.Group.Counts.Arriving > 0) && n.FitsOption(o, len(s.catalog.Options)) {
				takers++
			}
		}
		choices[n.Class] = takers
	}
	most := 0
	for _, at := range t.placed {
		most = max(most, choices[at.Pod.Class])
	}
	if !slices.ContainsFunc(t.left, func(p *cluster.Pod) bool { return choices[p.Class] > 0 && choices[p.Class] < most }) {
		return nil, nil
	}
	s.sim.Undo(s.start)
	other := newSearch(s.sim, s.catalog, slices.SortedStableFunc(slices.Values(s.pods), func(a, b *cluster.Pod) int {
		return cmp.Compare(choices[a.Class], choices[b.Class])
	}))
	better, gained := other.cheapest(), map[*cluster.Class]int{}
	for _, p := range t.left {
		gained[p.Class]++
	}
	for _, p := range better.left {
		gained[p.Class]--
		if gained[p.Class] < 0 {
			return nil, nil
		}
	}
	if len(better.left) == len(t.left) {
		return nil, nil
	}
	return other, better
}
