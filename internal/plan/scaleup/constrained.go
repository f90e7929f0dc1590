package scaleup

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// constrainedFirst searches again if a limit has left pods out, now with the pods that the fewest groups can take at
// the head of the queue. Otherwise pods that could run anywhere use up the one group that others need. It returns the
// new search and its trial only if that places more pods, and no fewer of any class.
func (s *search) constrainedFirst(t *trial) (*search, *trial) {
	if len(t.left) == 0 || len(t.placed) == 0 || s.question != nil {
		return nil, nil
	}
	choices := map[*cluster.Class]int{} // how many groups can take a class
	for _, set := range PodSetsOf(s.pods) {
		groups := 0
		for _, o := range s.catalog.Options {
			if (o.Blocked == nil || o.Group.Counts.Arriving > 0) && set.FitsOption(o) {
				groups++
			}
		}
		choices[set.Class] = groups
	}
	most := 0
	for _, at := range t.placed {
		most = max(most, choices[at.Pod.Class])
	}
	crowdedOut := func(p *cluster.Pod) bool { return choices[p.Class] > 0 && choices[p.Class] < most }
	if !slices.ContainsFunc(t.left, crowdedOut) {
		return nil, nil
	}

	s.sim.Undo(s.start)
	queue := slices.SortedStableFunc(slices.Values(s.pods), func(a, b *cluster.Pod) int {
		return cmp.Compare(choices[a.Class], choices[b.Class])
	})
	other := newSearch(s.sim, s.catalog, queue)
	found := other.cheapest()
	gained := map[*cluster.Class]int{}
	for _, p := range t.left {
		gained[p.Class]++
	}
	for _, p := range found.left {
		gained[p.Class]--
		if gained[p.Class] < 0 {
			return nil, nil
		}
	}
	if len(found.left) == len(t.left) {
		return nil, nil
	}
	return other, found
}
