package scaleup

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// While pods come a few at a time, the cheapest node for each few is the smallest, and DaemonSets take much of it. So
// while demand grows, more is expected to come, in proportion to what has come. A trial is judged by its mean price
// over that stream, if nodes like its own go on being added.
//
// Say that a small node at 0.10 takes 2 pods and a large one at 0.40 takes 14, and that two pods are pending. Over a
// stream of 4 more, small nodes cost 0.25 on average, and are chosen. Over 20 they cost 0.65, and large ones 0.56.
// Should growth end there and then, the loss is part of one node, until scale-down removes it. It could not remove one
// with a pod that stays and may not be evicted, so such pods neither get a node for a stream nor count towards one.

const (
	// streamLength is how long the stream is, as a multiple of the growth so far. As much again is expected, and the
	// nodes to stay for as long once it has ended. That weighs their price as half as many pods more would.
	streamLength = 1.5
	// streamTypes is how many machine types are tried for a stream.
	streamTypes = 3
	// leastStreamSaving is the share of the mean price that dearer nodes must save, since the stream may not come.
	leastStreamSaving = 0.07
	// mostStreamDelay is how much longer the pods may be known to wait for nodes that suit the stream.
	mostStreamDelay = time.Minute
)

// stream is the pods that are expected to follow those that are pending.
type stream struct {
	growth *state.Growth
	now    time.Time
	// pod is the typical one. It is as large as the mean of those pending, with CPU and memory as in the growth.
	pod cluster.Resources
	// pods is how many are expected in the topology domains that the scale-up is in.
	pods float64
}

func (st *stream) String() string {
	return fmt.Sprintf("the lowest price for useful capacity, since requests in the groups that fit have grown by "+
		"%.1f cores and %.1f GiB in %s", float64(st.growth.Whole.CPU)/1000, float64(st.growth.Whole.Memory)/(1<<30),
		text.Duration(st.now.Sub(st.growth.Since).Round(time.Minute)))
}

// forStream returns the trial with the lowest mean price over the stream, if demand is growing.
func (d *decision) forStream(s *search, t *trial) *trial {
	if sum(t.counts) == 0 || s.secondTry || s.burst != nil {
		return t
	}
	sets := PodSetsOf(t.onAddedNodes())
	st := s.expectStream(t, sets)
	if st == nil {
		return t
	}
	best := t
	lowest := st.meanPrice(s.catalog, t) * (1 - leastStreamSaving)
	longestBoot := cmp.Or(s.catalog.bootTime(t), math.MaxInt64-mostStreamDelay) + mostStreamDelay
	for _, preferred := range st.typesToPrefer(s.catalog, sets, longestBoot) {
		other := s.complete(s.catalog.noNodes(), preferred, false)
		if s.catalog.bootTime(other) > longestBoot {
			continue
		}
		price := st.meanPrice(s.catalog, other)
		if price < lowest && len(other.left) <= len(t.left) && other.spreadDomains >= t.spreadDomains {
			best = other
			lowest = price
			d.stream = st
		}
	}
	return best
}

// bootTime is the longest that any of a trial's nodes is known to take, or zero.
func (c *Catalog) bootTime(t *trial) (longest time.Duration) {
	for _, o := range c.Options {
		if t.counts[o.Index] > 0 {
			longest = max(longest, o.bootTime())
		}
	}
	return longest
}

func (o *Option) bootTime() time.Duration {
	return time.Duration(o.Group.Memory.BootSeconds) * time.Second
}

// expectStream returns the stream that follows the pods for which a trial adds nodes, or nil if there is none.
func (s *search) expectStream(t *trial, sets []*PodSet) *stream {
	var requests cluster.Resources
	count := 0
	for _, set := range sets {
		if s.state.KeepsNodeForGood(set.Pods[0]) {
			return nil
		}
		if !set.OnePerNode && !spreadOverNodes(set.Class) { // a larger node would take no more of those
			requests = requests.Plus(set.Requests, int64(len(set.Pods)))
			count += len(set.Pods)
		}
	}
	var groups []*state.Group
	for _, o := range s.catalog.Options {
		if fitsAll(sets, o) {
			groups = append(groups, o.Group)
		}
	}
	size := state.Load{CPU: requests.CPU, Memory: requests.Memory}.Size()
	if size == 0 {
		return nil
	}
	growth := s.state.Growth(groups)
	if growth == nil {
		return nil
	}
	s.leaveOutUnmovable(growth, groups)
	if growth.Size() <= 0 {
		return nil
	}
	st := &stream{growth: growth, now: s.state.Now, pods: growth.Size() / size * float64(count)}
	st.pod = cluster.Resources{
		CPU:       int64(float64(growth.CPU) / st.pods),
		Memory:    int64(float64(growth.Memory) / st.pods),
		Ephemeral: requests.Ephemeral / int64(count),
		Pods:      1,
	}
	for _, scalar := range requests.Scalars {
		scalar.Value = (scalar.Value + int64(count) - 1) / int64(count)
		st.pod.Scalars = append(st.pod.Scalars, scalar)
	}
	st.pods *= streamLength
	if domains, _ := s.catalog.domains(sets); len(domains) > sum(t.counts) {
		st.pods *= float64(sum(t.counts)) / float64(len(domains))
	}
	return st
}

// leaveOutUnmovable takes from the growth of some groups the pods that have come with it and keep their nodes for good.
func (s *search) leaveOutUnmovable(growth *state.Growth, groups []*state.Group) {
	for _, g := range groups {
		for _, n := range g.Nodes {
			for _, p := range n.Pods {
				if p.Created.After(growth.Since) && s.state.KeepsNodeForGood(p) {
					growth.CPU = max(0, growth.CPU-p.Requests.CPU)
					growth.Memory = max(0, growth.Memory-p.Requests.Memory)
				}
			}
		}
	}
}

// spreadOverNodes reports whether the pods must be spread evenly over nodes.
func spreadOverNodes(class *cluster.Class) bool {
	return slices.ContainsFunc(class.Spread, func(c corev1.TopologySpreadConstraint) bool {
		return c.TopologyKey == corev1.LabelHostname && c.WhenUnsatisfiable == corev1.DoNotSchedule
	})
}

func fitsAll(sets []*PodSet, o *Option) bool {
	return !slices.ContainsFunc(sets, func(set *PodSet) bool { return !set.FitsOption(o) })
}

// room is how many of the stream's pods a new node takes.
func (st *stream) room(o *Option) float64 {
	free := o.Free
	// The typical pod is a mean, and to miss by a hair is not to lose a whole pod.
	free.CPU += st.pod.CPU / 20
	free.Memory += st.pod.Memory / 20
	return float64(max(1, free.Holds(st.pod, math.MaxInt32)))
}

// typesToPrefer returns an option for each of the few machine types that promise the lowest mean price.
func (st *stream) typesToPrefer(c *Catalog, sets []*PodSet, longestBoot time.Duration) (types []*Option) {
	for _, o := range c.Options {
		fits := func(set *PodSet) bool { return set.FitsOption(o) }
		if o.Blocked == nil && o.Group.Target < o.Group.Max && slices.ContainsFunc(sets, fits) &&
			o.bootTime() <= longestBoot && !slices.ContainsFunc(types, o.sameType) {
			types = append(types, o)
		}
	}
	promise := func(o *Option) float64 { return o.price() * meanNodes(st.pods, st.room(o)) }
	slices.SortStableFunc(types, func(a, b *Option) int { return cmp.Compare(promise(a), promise(b)) })
	return types[:min(len(types), streamTypes)]
}

// meanPrice is the mean hourly price, while the stream comes, of a trial's nodes and of the like ones that follow.
func (st *stream) meanPrice(c *Catalog, t *trial) float64 {
	nodes := float64(sum(t.counts))
	if nodes == 0 {
		return math.Inf(1)
	}
	room := 0.0
	for _, o := range c.Options {
		room += float64(t.counts[o.Index]) * st.room(o)
	}
	spare := max(0, room-float64(len(t.onAddedNodes())))
	beyond := max(0, st.pods-spare)
	return t.cost + t.cost/nodes*meanNodes(beyond, room/nodes)*beyond/st.pods
}

// meanNodes is the mean number of nodes in use while so many pods come at an even pace.
func meanNodes(pods, perNode float64) float64 {
	if pods <= 0 {
		return 0
	}
	full := math.Floor(pods / perNode)
	return (full + 1) * (1 - full*perNode/pods/2)
}

// BlockOutgrown keeps running pods from being moved to the kind of node that steady growth has left behind. Otherwise a
// large node that is still filling would be replaced by small ones, and be added again minutes later. It blocks the
// groups that are smaller and dearer for their useful capacity than the last to be scaled up, and says so. Without
// growth, or without such groups, it returns nil.
func (c *Catalog) BlockOutgrown() *cluster.Finding {
	const recheck = 5 * time.Minute // growth ends with no event
	if len(c.Options) == 0 || c.state.Growth(c.state.Groups) == nil {
		return nil
	}
	last := slices.MaxFunc(c.Options, func(a, b *Option) int {
		return a.Group.Memory.Actions.Add.Compare(b.Group.Memory.Actions.Add)
	})
	useful := func(o *Option) float64 { return max(plan.EstimatedCost(o.Free), 1e-9) }
	why := cluster.Findingf(plan.ReasonNoCheaperFleet,
		"demand is growing, so no node that is smaller than those of %s and dearer for its capacity replaces it",
		last.Group.ID)
	var blocked *cluster.Finding
	for _, o := range c.Options {
		dearer := o.price()/useful(o)*(1-leastStreamSaving) > last.price()/useful(last)
		if o.Blocked == nil && dearer && useful(o) < useful(last) {
			o.Blocked = o.Group.Reject(state.NotReadyForScaleUp, why)
			blocked = &why
			c.state.Before(c.state.Now.Add(recheck))
		}
	}
	return blocked
}
