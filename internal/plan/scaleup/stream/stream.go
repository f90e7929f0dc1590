// Package stream prices new nodes for the pods that are expected to follow those that are pending. Start with [Expect].
//
// While pods come a few at a time, the cheapest node for each few is the smallest, and DaemonSets take much of it. So
// while demand grows, more is expected to come, in proportion to what has come. A trial is judged by its mean price
// over that stream, if nodes like its own go on being added.
//
// Say that a small node at 0.10 takes 2 pods and a large one at 0.40 takes 14, and that two pods are pending. Over a
// stream of 4 more, small nodes cost 0.25 on average, and are chosen. Over 20 they cost 0.65, and large ones 0.56.
// Should growth end there and then, the loss is part of one node, until scale-down removes it. It could not remove one
// with a pod that stays and may not be evicted, so such pods neither get a node for a stream nor count towards one.
package stream

import (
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

// streamLength is how long the stream is, as a multiple of the growth so far. As much again is expected, and the
// nodes to stay for as long once it has ended. That weighs their price as half as many pods more would.
const streamLength = 1.5

// Stream is the pods that are expected to follow those that are pending.
type Stream struct {
	growth *state.Growth
	now    time.Time
	// pod is the typical one. It is as large as the mean of those pending, with CPU and memory as in the growth.
	pod cluster.Resources
	// pods is how many are expected in the topology domains that the scale-up is in.
	pods float64
}

func (st *Stream) String() string {
	return fmt.Sprintf("the lowest price for useful capacity, since requests in the groups that fit have grown by "+
		"%.1f cores and %.1f GiB in %s", float64(st.growth.Whole.CPU)/1000, float64(st.growth.Whole.Memory)/(1<<30),
		text.Duration(st.now.Sub(st.growth.Since).Round(time.Minute)))
}

// Expect returns the stream that follows some pending pods into the groups that they fit, or nil if there is none. Share
// is how much of it comes to the topology domains that the scale-up is in.
func Expect(c *state.Cluster, groups []*state.Group, pending []*cluster.Pod, share float64) *Stream {
	var requests cluster.Resources
	count := 0
	for _, p := range pending {
		if c.KeepsNodeForGood(p) {
			return nil
		}
		if !plan.OnePerNode(p.Class) && !spreadOverNodes(p.Class) { // a larger node would take no more of those
			requests = requests.Plus(p.Requests, 1)
			count++
		}
	}
	size := state.Load{CPU: requests.CPU, Memory: requests.Memory}.Size()
	if size == 0 {
		return nil
	}
	growth := c.Growth(groups)
	if growth == nil {
		return nil
	}
	leaveOutUnmovable(c, growth, groups)
	if growth.Size() <= 0 {
		return nil
	}
	st := &Stream{growth: growth, now: c.Now, pods: growth.Size() / size * float64(count)}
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
	st.pods *= streamLength * share
	return st
}

// leaveOutUnmovable takes from the growth of some groups the pods that have come with it and keep their nodes for good.
func leaveOutUnmovable(c *state.Cluster, growth *state.Growth, groups []*state.Group) {
	for _, g := range groups {
		for _, n := range g.Nodes {
			for _, p := range n.Pods {
				if p.Created.After(growth.Since) && c.KeepsNodeForGood(p) {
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

// Room is how many of the stream's pods a new node takes.
func (st *Stream) Room(free cluster.Resources) float64 {
	// The typical pod is a mean, and to miss by a hair is not to lose a whole pod.
	free.CPU += st.pod.CPU / 20
	free.Memory += st.pod.Memory / 20
	return float64(max(1, free.Holds(st.pod, math.MaxInt32)))
}

// MeanNodes is the mean number of nodes in use while the stream comes, if each new one has so much free.
func (st *Stream) MeanNodes(free cluster.Resources) float64 { return meanNodes(st.pods, st.Room(free)) }

// MeanPrice is the mean hourly price, while the stream comes, of some new nodes and of the like ones that follow. They
// have the given cost and Room in all, and pending pods take some of that.
func (st *Stream) MeanPrice(count int, cost, room float64, pending int) float64 {
	nodes := float64(count)
	if nodes == 0 {
		return math.Inf(1)
	}
	spare := max(0, room-float64(pending))
	beyond := max(0, st.pods-spare)
	return cost + cost/nodes*meanNodes(beyond, room/nodes)*beyond/st.pods
}

// meanNodes is the mean number of nodes in use while so many pods come at an even pace.
func meanNodes(pods, perNode float64) float64 {
	if pods <= 0 {
		return 0
	}
	full := math.Floor(pods / perNode)
	return (full + 1) * (1 - full*perNode/pods/2)
}
