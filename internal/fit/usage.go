package fit

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// weight is what scoring reads of a node, kept beside it.
type weight struct {
	cpu, memory int64 // allocatable
	// What the scheduler assumes on top of the pods' requests, for containers that make none.
	assumedCPU, assumedMemory int64
	tainted, pulled           bool // it has taints; it has images
}

func (w *weight) add(p *cluster.Pod, n int64) {
	w.assumedCPU += n * p.Unsized.CPU
	w.assumedMemory += n * p.Unsized.Memory
}

func (e *Engine) weigh(id NodeID) {
	n := &e.nodes[id]
	if n.weighed {
		return
	}
	n.weighed = true
	n.weight = weight{cpu: n.def.Allocatable.CPU, memory: n.def.Allocatable.Memory, tainted: len(n.def.Taints) > 0, pulled: len(n.def.Images) > 0}
	for _, p := range n.pods {
		n.weight.add(p, +1)
	}
}

// usage returns how much of a resource is requested on a weighed node, and how much it has.
func (n *node) usage(name corev1.ResourceName) (used, allocatable int64) {
	switch name {
	case corev1.ResourceCPU:
		return n.weight.cpu - n.free.CPU, n.weight.cpu
	case corev1.ResourceMemory:
		return n.weight.memory - n.free.Memory, n.weight.memory
	}
	allocatable = n.def.Allocatable.Get(name)
	return allocatable - n.free.Get(name), allocatable
}

// demand is a resource that a scorer looks at, and the pod's request for it.
type demand struct {
	resourceWeight
	request int64
}

// demands leaves out the extended resources that the pod does not ask for.
func demands(into []demand, list []resourceWeight, c *cluster.Class) []demand {
	for _, r := range list {
		request := c.Requests.Get(r.Name)
		if request > 0 || r.Name == corev1.ResourceCPU || r.Name == corev1.ResourceMemory || r.Name == corev1.ResourceEphemeralStorage {
			into = append(into, demand{r, request})
		}
	}
	return into
}

func (e *Engine) scoreResources(q *query, nodes []NodeID, raw []int64) bool {
	list := demands(make([]demand, 0, 4), q.profile.scored, q.Class)
	cpu, memory := q.Unsized.CPU, q.Unsized.Memory
	for i, id := range nodes {
		n := &e.nodes[id]
		var sum, weights int64
		for _, d := range list {
			used, allocatable := n.usage(d.Name)
			if allocatable == 0 {
				continue
			}
			switch used += d.request; d.Name {
			case corev1.ResourceCPU:
				used += n.weight.assumedCPU + cpu
			case corev1.ResourceMemory:
				used += n.weight.assumedMemory + memory
			}
			score := q.profile.rate(min(used, allocatable), allocatable)
			if score > 0 || q.profile.strategy != requestedToCapacityRatio {
				sum, weights = sum+score*d.Weight, weights+d.Weight
			}
		}
		if q.profile.strategy == requestedToCapacityRatio {
			sum += weights / 2 // it alone rounds to the nearest
		}
		raw[i] = sum / max(weights, 1)
	}
	return true
}

// rate scores the use of one resource.
func (p *profile) rate(used, allocatable int64) int64 {
	switch p.strategy {
	case leastAllocated:
		return (allocatable - used) * maxScore / allocatable
	case mostAllocated:
		return used * maxScore / allocatable
	}
	const stretch = maxScore / 10
	utilization := used * 100 / allocatable
	i := slices.IndexFunc(p.shape, func(s shapePoint) bool { return utilization <= s.Utilization })
	switch i {
	case -1:
		return stretch * p.shape[len(p.shape)-1].Score
	case 0:
		return stretch * p.shape[0].Score
	}
	a, b := p.shape[i-1], p.shape[i]
	return stretch*a.Score + stretch*(b.Score-a.Score)*(utilization-a.Utilization)/(b.Utilization-a.Utilization)
}

func (e *Engine) scoreBalance(q *query, nodes []NodeID, raw []int64) bool {
	list := demands(make([]demand, 0, 4), q.profile.balanced, q.Class)
	if e.version >= 33 && !slices.ContainsFunc(list, func(d demand) bool { return d.request > 0 }) {
		return false
	}
	for i, id := range nodes {
		raw[i] = balance(&e.nodes[id], list, 1)
		if e.version >= 36 {
			raw[i] = maxScore/2 + (maxScore/2+raw[i]-balance(&e.nodes[id], list, 0))/2
		}
	}
	return true
}

// balance scores how evenly a node's resources are used with this many more pods on it.
func balance(n *node, list []demand, pods int64) int64 {
	fractions := make([]float64, 0, 4)
	var sum, deviation float64
	for _, d := range list {
		if used, allocatable := n.usage(d.Name); allocatable != 0 {
			fraction := float64(min(used+pods*d.request, allocatable)) / float64(allocatable)
			fractions, sum = append(fractions, fraction), sum+fraction
		}
	}
	if count := float64(len(fractions)); count == 2 {
		deviation = math.Abs((fractions[0] - fractions[1]) / 2)
	} else if count > 2 {
		for _, f := range fractions {
			deviation += (f - sum/count) * (f - sum/count)
		}
		deviation = math.Sqrt(deviation / count)
	}
	return int64((1 - deviation) * maxScore)
}
