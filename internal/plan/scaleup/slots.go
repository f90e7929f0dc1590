package scaleup

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// slotPremium is how many times the lowest price for capacity a machine type may cost, to be chosen for its size.
const slotPremium = 1.25

// savingSlots gives a trial larger nodes if --max-nodes-total would leave no room for the nodes that are to follow it.
// A small node counts against that limit as a large one does, and the pods that come later would wait for ever.
func (s *search) savingSlots(t *trial, toFollow func(*trial) int) *trial {
	if s.state.Options.Limits.MaxNodes == 0 || sum(t.counts) == 0 {
		return t
	}
	for _, o := range s.smallestFirst() {
		if !s.catalog.newRequest(t.counts).lacksSlots(o, toFollow(t)) {
			break
		}
		other := s.complete(s.catalog.noNodes(), o, t.binPacked)
		if len(other.left) <= len(t.left) && s.catalog.sizeOf(other) > s.catalog.sizeOf(t) {
			t = other
		}
	}
	return t
}

// lacksSlots reports whether so many more nodes would pass --max-nodes-total.
func (r *Request) lacksSlots(o *Option, nodes int) bool {
	limit := r.Size.AboveMaximum(&r.catalog.state.Options.Limits, o.Group.NewNode, nodes)
	return limit != nil && limit.Resource == "nodes"
}

// oneForEachDomain is the nodes of a burst's second scale-up.
func oneForEachDomain(t *trial) int { return max(1, t.spreadDomains) }

// smallestFirst returns an option for each machine type that is a fair price for its CPU and memory.
func (s *search) smallestFirst() (options []*Option) {
	for _, machine := range s.catalog.EmptyRequest().machineTypes(PodSetsOf(s.pods)) {
		options = append(options, machine[0])
	}
	rate := func(o *Option) float64 { return o.price() / max(o.size(), 1e-9) }
	fair := slices.DeleteFunc(slices.Clone(options), func(o *Option) bool {
		return slices.ContainsFunc(options, func(other *Option) bool { return rate(o) > slotPremium*rate(other) })
	})
	slices.SortStableFunc(fair, func(a, b *Option) int { return cmp.Compare(a.size(), b.size()) })
	return fair
}

func (o *Option) size() float64 { return state.Load{CPU: o.Free.CPU, Memory: o.Free.Memory}.Size() }

// sizeOf is the mean size of the nodes that a trial adds.
func (c *Catalog) sizeOf(t *trial) (mean float64) {
	for i, n := range t.counts {
		mean += float64(n) * c.Options[i].size() / float64(max(1, sum(t.counts)))
	}
	return mean
}
