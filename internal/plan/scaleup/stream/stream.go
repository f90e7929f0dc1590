// Package stream prices new nodes for the pods that are expected to follow those that are pending. Start with [Expect].
//
// While pods come a few at a time, the cheapest node for each few is the smallest, or one whose shape suits just those.
// DaemonSets and gaps then take much of it. So from a cluster's second scale-up on, more is expected to come, like what
// has come and in proportion to it. New nodes are judged by their mean price over that stream, if their like go on being
// added.
//
// Say that a small node at 0.10 takes 2 pods and a large one at 0.40 takes 14, and that two pods are pending. Over a
// stream of 4 more, small nodes cost 0.25 on average, and are chosen. Over 20 they cost 0.65, and large ones 0.56.
// Should growth end there and then, the loss is part of one node, until scale-down removes it. It could not remove one
// with a pod that stays and may not be evicted, so such pods neither get a node for a stream nor count towards one.
package stream

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	// length is how long the stream is, as a multiple of the growth so far. As much again is expected, and the nodes to
	// stay for as long once it has ended. That weighs their price as half as many pods more would.
	length = 1.5
	// leastLength is the least that it is, as a share of what is running. A cluster that needs nodes again and again
	// soon fills one that is small beside it.
	leastLength = 0.25
	// mostSampled bounds the pods that stand for the stream.
	mostSampled = 256
	// A node is filled from the sample so many times, each time until so many pods have not fitted.
	fills, misses = 16, 3
)

// Stream is the pods that are expected to follow those that are pending. Its sizes are estimated costs of requests.
type Stream struct {
	growth state.Growth // zero if none has shown yet
	now    time.Time
	// sample is drawn from the pods that have come with the growth, and those that are pending.
	sample []*cluster.Class
	size   float64
	// pins is how many pods that keep their nodes for good are expected among the stream.
	pins float64
	// lag is how much of it comes while a node boots.
	lag   float64
	rooms map[*state.Group]float64 // the cache of Room
}

// Expect returns the stream that follows some pending pods into the groups that they fit, or nil if there is none. Share
// is how much of a spread workload comes to the topology domains that the scale-up is in.
func Expect(c *state.Cluster, groups []*state.Group, pending []*cluster.Pod, share float64) *Stream {
	var growth state.Growth
	last := c.Memory.Actions.Add
	cameSince := func(p *cluster.Pod) bool { return !last.IsZero() && p.Created.After(last) }
	if g := c.Growth(groups); g != nil {
		growth = *g
	} else if !slices.ContainsFunc(pending, cameSince) {
		return nil
	}
	if slices.ContainsFunc(pending, c.KeepsNodeForGood) {
		return nil
	}
	recent := slices.Clone(pending)
	size := growth.Size()
	running, pinned, pins := 0.0, 0.0, 0.0
	for _, g := range groups {
		for _, n := range g.Nodes {
			for _, p := range n.Pods {
				if !plan.IsWorkload(p) {
					continue
				}
				running += Size(p)
				came, stays := p.Created.After(growth.Since), c.KeepsNodeForGood(p)
				if stays {
					pins++
					pinned += Size(p)
				}
				switch {
				case came && stays:
					size -= Size(p)
				case came:
					recent = append(recent, p)
				}
			}
		}
	}
	size = max(size*length, (running-pinned)*leastLength)
	if size <= 0 || running == 0 {
		return nil
	}
	st := &Stream{growth: growth, now: c.Now, rooms: map[*state.Group]float64{}}
	sampled := min(len(recent), mostSampled)
	for i := range sampled {
		st.sample = append(st.sample, recent[i*len(recent)/sampled].Class)
	}
	st.size = size * (1 - spreadShare(st.sample)*(1-share))
	for _, g := range groups {
		st.lag = max(st.lag, growth.Pace*g.BootTime().Seconds())
	}
	st.pins = pins * st.size / running
	return st
}

// Ahead is how much more is expected to come after some growth.
func Ahead(g *state.Growth) float64 { return g.Size() * length }

// spreadShare is the share of the classes' size that must be spread over zones or the like. The rest goes wherever
// there is room.
func spreadShare(classes []*cluster.Class) float64 {
	var all, spread float64
	for _, c := range classes {
		all += sizeOf(c)
		if plan.SpreadKey(c) != "" {
			spread += sizeOf(c)
		}
	}
	return spread / max(all, math.SmallestNonzeroFloat64)
}

// Size measures pods as the growth is measured, by their CPU and memory.
func Size(pods ...*cluster.Pod) (sum float64) {
	for _, p := range pods {
		sum += sizeOf(p.Class)
	}
	return sum
}

func sizeOf(c *cluster.Class) float64 {
	return state.Load{CPU: c.Requests.CPU, Memory: c.Requests.Memory}.Size()
}

func (st *Stream) String() string {
	if st.growth.Since.IsZero() {
		return "the lowest price for useful capacity, since the cluster has needed nodes before and is likely to use the room"
	}
	return fmt.Sprintf("the lowest price for useful capacity, since requests in the groups that fit have grown by "+
		"%.1f cores and %.1f GiB in %s", float64(st.growth.Whole.CPU)/1000, float64(st.growth.Whole.Memory)/(1<<30),
		text.Duration(st.now.Sub(st.growth.Since).Round(time.Second)))
}

// Room is how much of the stream a new node of the group takes on average. It fills the node with pods drawn from the
// sample, so it counts the CPU or memory that they strand, and the gap that large ones leave.
func (st *Stream) Room(g *state.Group) float64 {
	if room, known := st.rooms[g]; known {
		return room
	}
	empty := g.NewNode.Allocatable.Plus(g.NewNode.Requested, -1)
	fitting := slices.DeleteFunc(slices.Clone(st.sample), func(c *cluster.Class) bool {
		return empty.Holds(c.Requests, 1) == 0 || !fit.Admits(c, g.NewNode)
	})
	room := 0.0
	for seed := 0; seed < fills && len(fitting) > 0; seed++ {
		room += fill(empty, fitting, uint64(seed)) / fills
	}
	st.rooms[g] = room
	return room
}

// fill returns the size of the pods that one node takes.
func fill(free cluster.Resources, classes []*cluster.Class, seed uint64) (size float64) {
	const mostPods = 1000                    // a node may claim any number of slots
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a fixed sample, not a secret
	var apart []*cluster.Class
	for drawn, missed := 0, 0; missed < misses && drawn < mostPods; drawn++ {
		c := classes[random.IntN(len(classes))]
		switch {
		case slices.Contains(apart, c):
			continue
		case free.Holds(c.Requests, 1) == 0:
			missed++
			continue
		case keepsApart(c):
			apart = append(apart, c)
		}
		free = free.Plus(c.Requests, -1)
		size += sizeOf(c)
	}
	return size
}

// keepsApart reports whether the pods need a node each, or must be spread evenly over nodes.
func keepsApart(class *cluster.Class) bool {
	return plan.OnePerNode(class) || slices.ContainsFunc(class.Spread, func(c corev1.TopologySpreadConstraint) bool {
		return c.TopologyKey == corev1.LabelHostname && c.WhenUnsatisfiable == corev1.DoNotSchedule
	})
}

// NodesFor is how many whole nodes with so much Room the stream would fill. It is zero until growth has shown.
func (st *Stream) NodesFor(room float64) int {
	if st.growth.Since.IsZero() || room == 0 {
		return 0
	}
	return int(st.size / room)
}

// MeanPrice is the mean hourly price, while the stream comes, of some new nodes and of the like ones that follow. They
// have the given cost and Room in all, and pending pods of the given size take some of that. A node that is
// expected to get a pod which keeps it for good counts twice, since it will outlast the demand. The pods that wait
// count as if they ran, which tells against a node that is full by the time that it has booted.
func (st *Stream) MeanPrice(count int, cost, room, pending float64) float64 {
	if room == 0 {
		return math.Inf(1)
	}
	nodes := float64(count)
	beyond := max(0, st.size-max(0, room-pending))
	all := nodes + beyond/(room/nodes)
	pinned := all * (1 - math.Exp(-st.pins/all))
	waiting := st.waiting(room/nodes) / (room / nodes)
	return cost + cost/nodes*(meanNodes(beyond, room/nodes)*beyond/st.size+pinned+waiting)
}

// waiting is how much of the stream is pending on average, if a node with so much room is added when all are full.
func (st *Stream) waiting(room float64) float64 {
	if st.lag > room {
		return st.lag - room/2
	}
	return st.lag * st.lag / room / 2
}

// meanNodes is the mean number of nodes in use while so much comes at an even pace.
func meanNodes(size, perNode float64) float64 {
	if size <= 0 {
		return 0
	}
	full := math.Floor(size / perNode)
	return (full + 1) * (1 - full*perNode/size/2)
}
