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
}

func (w *weight) add(p *cluster.Pod, n int64) {
	w.assumedCPU += n * p.Unsized.CPU
	w.assumedMemory += n * p.Unsized.Memory
}

func (n *node) weigh() {
	if n.weighed {
		return
	}
	n.weighed = true
	n.weight = weight{cpu: n.def.Allocatable.CPU, memory: n.def.Allocatable.Memory}
	for _, p := range n.pods {
		n.weight.add(p, +1)
	}
}

// usage returns how much of a resource is requested on a weighed node, and how much it has.
func (n *node) usage(name corev1.ResourceName) (requested, allocatable int64) {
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
func demands(list []resourceWeight, requests cluster.Resources) (into []demand) {
	for _, r := range list {
		request := requests.Get(r.Name)
		if request > 0 || r.Name == corev1.ResourceCPU || r.Name == corev1.ResourceMemory ||
			r.Name == corev1.ResourceEphemeralStorage {
			into = append(into, demand{r, request})
		}
	}
	return into
}

// usageScores holds the two scores that depend only on a node's load and the size of the pod. Classes of one size
// share it, and it remembers each node's result once enough pods have asked.
type usageScores struct {
	profile          *profile
	scored, balanced []demand
	unsized          cluster.Resources
	relative         bool // balance scores the change that the pod makes

	asked int
	known []usageScore // by node
}

type usageScore struct {
	asOf  uint64
	total int64
}

func (e *Engine) usageScores(r *rules) *usageScores {
	size := cluster.Size{Requests: r.class.Requests, Unsized: r.class.Unsized}
	// Their resource score, unlike balance, overlooks its pod-level requests.
	if r.class.Containers != nil && e.version <= 34 {
		size = *r.class.Containers
	}
	key := appendResources(appendKey(make([]byte, 0, 128), r.profile.name), &r.class.Requests)
	key = appendResources(appendResources(key, &size.Requests), &size.Unsized)
	u := e.usage[string(key)]
	if u == nil {
		u = &usageScores{
			profile: r.profile, scored: demands(r.profile.scored, size.Requests),
			balanced: demands(r.profile.balanced, r.class.Requests),
			unsized:  size.Unsized, relative: e.version >= 36,
		}
		if e.version >= 33 && !slices.ContainsFunc(u.balanced, func(d demand) bool { return d.request > 0 }) {
			u.balanced = nil
		}
		e.usage[string(key)] = u
	}
	return u
}

// addUsage adds the weighted scores for resources and for balance to each node's total.
func (e *Engine) addUsage(u *usageScores, nodes []NodeID, totals []int64) {
	// Results take 16 bytes a node, so they are kept for a limited number of sizes, each of which has come up often.
	const often, mostSizes = 8, 256
	u.asked++
	if u.asked == often && e.usageKept < mostSizes {
		e.usageKept++
		u.known = []usageScore{}
	}
	if u.known == nil {
		for i, id := range nodes {
			totals[i] += u.total(&e.nodes[id])
		}
		return
	}
	u.known = grown(u.known, len(e.nodes))
	for i, id := range nodes {
		k := &u.known[id]
		if k.asOf != e.loaded.nodes[id] {
			*k = usageScore{e.loaded.nodes[id], u.total(&e.nodes[id])}
		}
		totals[i] += k.total
	}
}

func (u *usageScores) total(n *node) int64 {
	n.weigh()
	even := balance(n, u.balanced, 1)
	if u.relative {
		even = maxScore/2 + (maxScore/2+even-balance(n, u.balanced, 0))/2
	}
	return u.profile.weights[byResources]*u.resources(n) + u.profile.weights[byBalance]*even
}

func (u *usageScores) resources(n *node) int64 {
	var sum, weights int64
	ratio := u.profile.strategy == requestedToCapacityRatio
	for _, d := range u.scored {
		requested, allocatable := n.usage(d.Name)
		if allocatable == 0 {
			continue
		}
		requested += d.request
		switch d.Name {
		case corev1.ResourceCPU:
			requested += n.weight.assumedCPU + u.unsized.CPU
		case corev1.ResourceMemory:
			requested += n.weight.assumedMemory + u.unsized.Memory
		default:
		}
		if score := u.profile.rate(min(requested, allocatable), allocatable); score > 0 || !ratio {
			sum, weights = sum+score*d.Weight, weights+d.Weight
		}
	}
	if ratio {
		sum += weights / 2 // it alone rounds to the nearest
	}
	return sum / max(weights, 1)
}

// rate scores the use of one resource.
func (p *profile) rate(requested, allocatable int64) int64 {
	switch p.strategy {
	case leastAllocated:
		return (allocatable - requested) * maxScore / allocatable
	case mostAllocated:
		return requested * maxScore / allocatable
	}
	const stretch = maxScore / 10
	utilization := requested * 100 / allocatable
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

// balance scores how even a node's requests are across resources, with this many more pods on it.
func balance(n *node, list []demand, pods int64) int64 {
	fractions := make([]float64, 0, 4)
	var sum, deviation float64
	for _, d := range list {
		if requested, allocatable := n.usage(d.Name); allocatable != 0 {
			fraction := float64(min(requested+pods*d.request, allocatable)) / float64(allocatable)
			fractions = append(fractions, fraction)
			sum += fraction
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
