package scaleup

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup/stream"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

const (
	// streamTypes is how many machine types are tried for a stream.
	streamTypes = 3
	// leastStreamSaving is the share of the mean price that dearer nodes must save, since the stream may not come.
	leastStreamSaving = 0.07
	// mostStreamDelay is how much longer the pods may be known to wait for nodes that suit the stream.
	mostStreamDelay = time.Minute
)

// forStream returns the trial with the lowest mean price over the stream, if one is expected.
func (d *decision) forStream(s *search, t *trial) *trial {
	if sum(t.counts) == 0 || s.burst != nil {
		return t
	}
	pods := t.onAddedNodes()
	sets := PodSetsOf(pods)
	st := s.expectStream(t, pods, sets)
	if st == nil {
		return t
	}
	best := t
	// A larger node would also take pods from those that are on their way, which then have that room to spare.
	pending := stream.Size(pods...)
	meanPrice := func(t *trial) float64 { return st.MeanPrice(sum(t.counts), t.cost, s.catalog.room(st, t), pending) }
	lowest := meanPrice(t) * (1 - leastStreamSaving)
	longestBoot := cmp.Or(s.catalog.bootTime(t), math.MaxInt64-mostStreamDelay) + mostStreamDelay
	for _, preferred := range s.catalog.typesForStream(st, sets, longestBoot) {
		other := s.coverBadOrders(s.complete(s.catalog.noNodes(), preferred, false), preferred)
		if s.catalog.bootTime(other) > longestBoot {
			continue
		}
		price := meanPrice(other)
		if price < lowest && len(other.left) <= len(t.left) && other.spreadDomains >= t.spreadDomains {
			best = other
			lowest = price
			d.stream = st
		}
	}
	return s.savingSlots(best, func(t *trial) int { return st.NodesFor(s.catalog.room(st, t) / float64(sum(t.counts))) })
}

// bootTime is the longest that any of a trial's nodes is known to take, or zero.
func (c *Catalog) bootTime(t *trial) (longest time.Duration) {
	for _, o := range c.Options {
		if t.counts[o.Index] > 0 {
			longest = max(longest, o.Group.BootTime())
		}
	}
	return longest
}

// expectStream returns the stream that follows the pods for which a trial adds nodes, or nil if there is none.
func (s *search) expectStream(t *trial, pods []*cluster.Pod, sets []*PodSet) *stream.Stream {
	var groups []*state.Group
	for _, o := range s.catalog.Options {
		if fitsAll(sets, o) {
			groups = append(groups, o.Group)
		}
	}
	domains, _ := s.catalog.Domains(sets)
	return stream.Expect(s.state, groups, pods, min(1, float64(sum(t.counts))/float64(len(domains))))
}

// room is how much of the stream a trial's nodes take.
func (c *Catalog) room(st *stream.Stream, t *trial) (room float64) {
	for _, o := range c.Options {
		if t.counts[o.Index] > 0 {
			room += float64(t.counts[o.Index]) * st.Room(o.Group)
		}
	}
	return room
}

func fitsAll(sets []*PodSet, o *Option) bool {
	return !slices.ContainsFunc(sets, func(set *PodSet) bool { return !set.FitsOption(o) })
}

// typesForStream returns an option for each of the few machine types that promise the lowest mean price.
func (c *Catalog) typesForStream(st *stream.Stream, sets []*PodSet, longestBoot time.Duration) (types []*Option) {
	for _, o := range c.Options {
		fits := func(set *PodSet) bool { return set.FitsOption(o) }
		if o.Blocked == nil && o.Group.Target < o.Group.Max && slices.ContainsFunc(sets, fits) &&
			o.Group.BootTime() <= longestBoot && !slices.ContainsFunc(types, o.sameType) {
			types = append(types, o)
		}
	}
	promise := func(o *Option) float64 { return st.MeanPrice(1, o.price(), st.Room(o.Group), 0) }
	slices.SortStableFunc(types, func(a, b *Option) int { return cmp.Compare(promise(a), promise(b)) })
	return types[:min(len(types), streamTypes)]
}

// BlockOutgrown keeps running pods from being moved to the kind of node that steady growth has left behind. Otherwise a
// large node that is still filling would be replaced by small ones, and be added again minutes later. It blocks the
// groups that are smaller and dearer for their useful capacity than the last to be scaled up, or too small to hold
// the growth within --max-nodes-total, and says so. Without growth, or without such groups, it returns nil.
func (c *Catalog) BlockOutgrown() *cluster.Finding {
	const recheck = 5 * time.Minute // growth ends with no event
	growth := c.state.Growth(c.state.Groups)
	if len(c.Options) == 0 || growth == nil {
		return nil
	}
	last := slices.MaxFunc(c.Options, func(a, b *Option) int {
		return a.Group.Memory.Actions.Add.Compare(b.Group.Memory.Actions.Add)
	})
	useful := func(o *Option) float64 { return max(plan.EstimatedCost(o.Free), 1e-9) }
	why := cluster.Findingf(plan.ReasonNoCheaperFleet,
		"demand is growing, so no node that is smaller than those of %s replaces it, if it is dearer for its capacity "+
			"or too many would be needed", last.Group.ID)
	var blocked *cluster.Finding
	for _, o := range c.Options {
		dearer := o.price()/useful(o)*(1-leastStreamSaving) > last.price()/useful(last)
		tooMany := c.EmptyRequest().lacksSlots(o, int(stream.Ahead(growth)/max(o.size(), 1e-9)))
		if o.Blocked == nil && (dearer || tooMany) && useful(o) < useful(last) {
			o.Blocked = o.Group.Reject(state.NotReadyForScaleUp, why)
			blocked = &why
			c.state.Before(c.state.Now.Add(recheck))
		}
	}
	return blocked
}
