package scaleup

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// load is what a number of pods ask for together, as if they were sand.
type load struct {
	total       cluster.Resources
	worth       float64
	hosts       int // the most pods that each need a node of their own
	cpu, memory requestSizes
}

// requestSizes describes the sizes of requests for one resource.
type requestSizes struct {
	least, divisor int64
	sum, squares   float64
}

func (g *requestSizes) add(size int64, n int) {
	if size == 0 {
		return
	}
	g.least = min(cmp.Or(g.least, size), size)
	for rest := size; rest != 0; {
		g.divisor, rest = rest, g.divisor%rest
	}
	g.sum = g.sum + float64(n)*float64(size)
	g.squares = g.squares + float64(n)*float64(size)*float64(size)
}

// usable is how much of a node's room such requests can be expected to fill. Large ones leave gaps behind.
func (g *requestSizes) usable(room float64) float64 {
	// The gap is half a typical request when all are that large, and less when smaller ones can fill it.
	const gapShare = 0.35
	if g.sum == 0 {
		return room
	}
	return max(room/2, room-math.Mod(room, float64(g.divisor))-gapShare*(g.squares/g.sum-float64(g.least)))
}

// loadOn sums the needs that a type takes.
func (m *Catalog) loadOn(t machineType, needs []*PodSet) (l load) {
	rivals := map[string]int{}
	for _, n := range needs {
		if len(n.Pods) == 0 || !slices.ContainsFunc(t, func(o *Option) bool { return n.FitsOption(o, len(m.Options)) }) {
			continue
		}
		l.total = l.total.Plus(n.Requests, int64(len(n.Pods)))
		l.worth = l.worth + float64(len(n.Pods))*n.value
		l.cpu.add(n.Requests.CPU, len(n.Pods))
		l.memory.add(n.Requests.Memory, len(n.Pods))
		if n.conflictKey != "" {
			rivals[n.conflictKey] += len(n.Pods)
			l.hosts = max(l.hosts, rivals[n.conflictKey])
		}
	}
	return l
}

// podSetsWithConflicts is needsOf for loadOn, which must know the needs that cannot share a node.
func podSetsWithConflicts(pods []*cluster.Pod) []*PodSet {
	needs := PodSetsOf(pods)
	for _, n := range needs {
		n.conflictKey = conflictKey(n.Class)
	}
	return needs
}

// conflictKey is equal for classes whose pods cannot share a node, and empty for a class whose own pods can.
func conflictKey(c *cluster.Class) string {
	if !plan.OnePerNode(c) {
		return ""
	}
	if len(c.Ports) > 0 {
		return fmt.Sprint(c.Ports[0].HostIP, c.Ports[0].Protocol, c.Ports[0].HostPort)
	}
	for _, term := range c.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		if err == nil && term.TopologyKey == corev1.LabelHostname && selector.Matches(c.Labels) {
			return c.Namespace + "/" + selector.String()
		}
	}
	return ""
}

// usable is how much of one resource the load can be expected to fill on a new node.
func (l *load) usable(o *Option, name corev1.ResourceName) float64 {
	switch room := float64(o.Free.Get(name)); name {
	case corev1.ResourceCPU:
		return l.cpu.usable(room)
	case corev1.ResourceMemory:
		return l.memory.usable(room)
	default:
		return room
	}
}
