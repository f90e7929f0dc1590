package scaleup

import (
	"cmp"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Under a spread constraint or pod affinity, one group's nodes may be of use only together with another's. Such a
// scale-up is made in two stages if that other group is in doubt.
//
// Say that pods must be spread evenly over zones a, b and c, and need nine nodes in each. Without c's, one node each
// in a and b takes a pod and sixteen stay empty. So the first stage is one node in each zone. If c has failed lately,
// the rest follow once its node has joined. Otherwise they follow once its machine is made, which takes a moment.
// That machine may have been c's last, so they follow in steps: three more in each zone, and then the last five.

const (
	// leastAtStake is how many nodes must depend on a group that has not failed for a first stage to be worth its delay.
	// Fewer do if they have leastCPUAtStake. They must also be half of all that the other groups add.
	leastAtStake, leastCPUAtStake = 4, 32_000
	// makeTime is how long a first stage waits for any of its machines to be made. Some providers tell only much later.
	makeTime = 5 * time.Second
	// stockLife is how long a machine that was made shows that its group has stock.
	stockLife = 10 * time.Minute
	// stockFactor is how many more machines each of those vouches for.
	stockFactor = 3
	// mostDoubted bounds the simulations, which are one for each group in doubt.
	mostDoubted = 6
)

// firstStage cuts a trial down to the nodes that are of use whatever the groups in doubt deliver, and those that show
// what they deliver. It gives their verdicts to the pods that must wait for the second stage.
func (d *decision) firstStage(s *search, t *trial) *trial {
	dependent := func(at place.Placement) bool { return plan.DependsOnOthers(at.Pod.Class) }
	if sum(t.counts) == 0 || !slices.ContainsFunc(t.placed, dependent) {
		return t
	}
	counts, doubted := s.untilFailedDeliver(t)
	if len(doubted) == 0 && !d.state.Eventually {
		counts, doubted = s.untilMade(t, leastAtStake, nil)
	}
	if len(doubted) == 0 {
		return t
	}
	if !d.state.Eventually { // what is left may count on an untried group in the place of those in doubt
		fewer, untried := s.untilMade(s.simulate(counts, t.binPacked), 1, doubted)
		for _, o := range doubted {
			fewer[o.Index] = counts[o.Index]
		}
		counts, doubted = fewer, append(doubted, untried...)
	}
	var names []string
	for _, o := range doubted {
		names = append(names, o.Group.ID)
		d.probes[o] = "without its nodes, those of other groups would stay empty"
	}
	waits := cluster.Findingf(plan.ReasonAwaitingProbe,
		"it gets a node once there is seen to be stock in %s, without which its constraints would leave new nodes empty",
		text.Some(names, ", "))
	first := s.simulate(counts, t.binPacked)
	stuck := sets.New(t.left...)
	var left []*cluster.Pod
	for _, p := range first.left {
		if stuck.Has(p) {
			left = append(left, p)
		} else {
			d.verdict(p, plan.Fits, "", waits)
		}
	}
	first.left = left
	return first
}

// untilFailedDeliver returns the first stage of a trial in which nodes depend on groups that have failed lately, and
// the groups that are waited for. Each gets one node while it is short. It then gets its nodes ahead of the others',
// but for those that depend on a group that is still short.
func (s *search) untilFailedDeliver(t *trial) (counts []int, awaited []*Option) {
	var failed []*Option
	others := sum(t.counts)
	for _, o := range s.catalog.Options {
		g := o.Group
		unconfirmed := t.counts[o.Index] > 0 || !g.Delivery.UnmadeSince.IsZero() || g.Short() && g.OnTime > 0
		if g.Memory.Backoff != nil && unconfirmed {
			failed = append(failed, o)
			others -= t.counts[o.Index]
		}
	}
	if len(failed) == 0 {
		return nil, nil
	}
	counts = s.usefulWithout(t, failed...)
	short := slices.DeleteFunc(slices.Clone(failed), func(o *Option) bool { return o.Group.Atomic || !o.Group.Short() })
	neededByOthers := func(o *Option) bool {
		return len(failed) > 1 && sum(s.usefulWithout(t, o)) < sum(t.counts)-t.counts[o.Index]
	}
	if sum(counts) == others && !slices.ContainsFunc(short[:min(len(short), mostDoubted)], neededByOthers) {
		return nil, nil
	}
	useful := t.counts
	awaited = failed
	if len(short) > 0 {
		useful = s.usefulWithout(t, short...)
		awaited = short
	}
	for _, o := range failed {
		switch {
		case !slices.Contains(short, o):
			counts[o.Index] = useful[o.Index]
		case o.Group.Counts.Arriving == 0:
			counts[o.Index] = 1
		case o.ration > 0: // its time for smaller scale-ups ends before that node comes
			counts[o.Index] = s.usefulWithout(t, slices.DeleteFunc(slices.Clone(short), func(x *Option) bool { return x == o })...)[o.Index]
		}
	}
	return counts, awaited
}

// untilMade returns the first stage of a trial in which at least so many nodes depend on groups that have made too few
// machines lately, and those that have made the fewest. Each gets as many as all have shown stock for, or its first.
// The groups that are awaited already are left aside.
func (s *search) untilMade(t *trial, least int, awaited []*Option) (counts []int, doubted []*Option) {
	counts = slices.Clone(t.counts)
	if sum(counts) < least {
		return counts, nil
	}
	step := math.MaxInt
	for _, o := range s.unconfirmed(t) {
		if slices.Contains(awaited, o) {
			continue
		}
		useful := s.usefulWithout(t, o)
		others := sum(t.counts) - t.counts[o.Index]
		var cpu int64
		for _, other := range s.catalog.Options {
			if other != o {
				cpu += int64(t.counts[other.Index]-useful[other.Index]) * plan.CapacityOf(other.Group.NewNode).CPU
			}
		}
		if atStake := others - sum(useful); atStake < least && cpu < leastCPUAtStake || 2*atStake < others {
			continue
		}
		doubted = append(doubted, o)
		step = min(step, s.shownStock(o))
		for i, n := range useful {
			counts[i] = min(counts[i], n)
		}
	}
	for _, o := range doubted {
		counts[o.Index] = step
		if o.Group.Counts.Arriving == 0 && s.shownStock(o) == 0 {
			counts[o.Index] = 1
		}
	}
	return counts, slices.DeleteFunc(doubted, func(o *Option) bool { return s.shownStock(o) > step })
}

// shownStock is how many more machines a group is trusted to make. It has no bound if the provider dates none.
func (s *search) shownStock(o *Option) (n int) {
	g := o.Group
	if !g.Delivery.UnmadeSince.IsZero() || g.Counts.Arriving == 0 && s.state.Now.Sub(g.Delivery.LastMade) > stockLife {
		return 0
	}
	for i := range g.Instances {
		if m := &g.Instances[i]; m.ProviderID != "" && s.state.Now.Sub(m.Created) <= stockLife {
			n += stockFactor
		}
	}
	return cmp.Or(n, math.MaxInt)
}

// unconfirmed returns the groups that a trial counts on, and of which a machine is worth waiting to see made.
func (s *search) unconfirmed(t *trial) []*Option {
	options := slices.DeleteFunc(slices.Clone(s.catalog.Options), func(o *Option) bool {
		return o.Group.Atomic || t.counts[o.Index]+o.Group.OnTime == 0
	})
	var found []*Option
	for _, o := range options {
		g := o.Group
		asked := g.Delivery.UnmadeSince
		madeSince := func(o *Option) bool { return o.Group.Delivery.LastMade.After(asked.Add(-makeTime)) }
		doubted := t.counts[o.Index]/2 >= s.shownStock(o) // a step must hold back as many as it adds
		if !asked.IsZero() {
			// Only if every group has been asked, and none is ahead of this one, is the provider one that tells late.
			unasked := func(o *Option) bool { return o.Group.Delivery.UnmadeSince.IsZero() }
			doubted = !madeSince(o) && slices.ContainsFunc(options, madeSince) || slices.ContainsFunc(options, unasked) ||
				s.state.Before(asked.Add(makeTime))
		}
		if doubted && len(found) < mostDoubted {
			found = append(found, o)
		}
	}
	return found
}

// usefulWithout counts the nodes of a trial that get a pod if some groups deliver no more machines.
func (s *search) usefulWithout(t *trial, missing ...*Option) []int {
	s.missing = missing
	defer func() { s.missing = nil }()
	return s.simulate(t.counts, false).usedCounts()
}

func sum(counts []int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}
