// Package load sums up what many pods request, with enough about their sizes to estimate how well they pack.
package load

import (
	"cmp"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// Load is the sum. The zero value has no pods.
type Load struct {
	Total      cluster.Resources
	Value      float64 // the sum of the pods' values
	LeastNodes int     // the most pods of which no two can share a node

	cpu, memory requestSizes
	conflicting map[string]int // pods, by ConflictKey
}

// Add counts pods that are alike, each with the given requests, value and ConflictKey.
func (l *Load) Add(pods int, requests cluster.Resources, value float64, conflictKey string) {
	l.Total = l.Total.Plus(requests, int64(pods))
	l.Value += float64(pods) * value
	l.cpu.add(requests.CPU, pods)
	l.memory.add(requests.Memory, pods)
	if conflictKey == "" {
		return
	}
	if l.conflicting == nil {
		l.conflicting = map[string]int{}
	}
	l.conflicting[conflictKey] += pods
	l.LeastNodes = max(l.LeastNodes, l.conflicting[conflictKey])
}

// Usable is how much of one resource the load can be expected to fill, on a node that has so much free.
func (l *Load) Usable(free cluster.Resources, name corev1.ResourceName) float64 {
	switch room := float64(free.Get(name)); name {
	case corev1.ResourceCPU:
		return l.cpu.usable(room)
	case corev1.ResourceMemory:
		return l.memory.usable(room)
	default:
		return room
	}
}

// requestSizes sums up the requests for one resource.
type requestSizes struct {
	least, divisor int64 // the smallest request, and the greatest common divisor of all
	sum, squares   float64
}

// add counts n requests of one size.
func (r *requestSizes) add(size int64, n int) {
	if size == 0 {
		return
	}
	r.least = min(cmp.Or(r.least, size), size)
	for rest := size; rest != 0; {
		r.divisor, rest = rest, r.divisor%rest
	}
	r.sum += float64(n) * float64(size)
	r.squares += float64(n) * float64(size) * float64(size)
}

// usable is how much of a node's room such requests can be expected to fill. Large ones leave gaps.
func (r *requestSizes) usable(room float64) float64 {
	// The gap is half a typical request when all are that large, and less when smaller ones can fill it.
	const gapShare = 0.35
	if r.sum == 0 {
		return room
	}
	typical := r.squares / r.sum
	return max(room/2, room-math.Mod(room, float64(r.divisor))-gapShare*(typical-float64(r.least)))
}

// ConflictKey is equal for classes whose pods cannot share a node, because of a host port or of anti-affinity. It is
// empty for a class whose own pods can.
func ConflictKey(class *cluster.Class) string {
	if !plan.OnePerNode(class) {
		return ""
	}
	if len(class.Ports) > 0 {
		port := class.Ports[0]
		return fmt.Sprint(port.HostIP, port.Protocol, port.HostPort)
	}
	for _, term := range class.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		if err == nil && term.TopologyKey == corev1.LabelHostname && selector.Matches(class.Labels) {
			return class.Namespace + "/" + selector.String()
		}
	}
	return ""
}
