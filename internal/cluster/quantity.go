package cluster

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bellows-autoscaler/bellows/internal/cluster/podspec"
)

// ResourcesOf converts a list, dropping the names that the scheduler does not count. Amounts are rounded up, and kept
// between zero and podspec.MaxAmount.
func ResourcesOf(list corev1.ResourceList) Resources {
	var r Resources
	for name, q := range list {
		if name == corev1.ResourceCPU || counted(name) {
			r = r.With(name, AmountOf(name, q))
		}
	}
	return r
}

// AmountOf converts one quantity as ResourcesOf does, whatever its name.
func AmountOf(name corev1.ResourceName, q resource.Quantity) int64 {
	q = podspec.BoundedQuantity(q)
	if name == corev1.ResourceCPU {
		return min(q.MilliValue(), podspec.MaxAmount)
	}
	return q.Value()
}

func counted(name corev1.ResourceName) bool {
	s := string(name)
	return name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || name == corev1.ResourcePods ||
		strings.HasPrefix(s, corev1.ResourceHugePagesPrefix) ||
		strings.HasPrefix(s, corev1.ResourceAttachableVolumesPrefix) ||
		strings.Contains(s, "kubernetes.io/") ||
		strings.Contains(s, "/") && !strings.HasPrefix(s, corev1.DefaultResourceRequestsPrefix)
}

// With returns r with the amount of one resource replaced.
func (r Resources) With(name corev1.ResourceName, value int64) Resources {
	switch name {
	case corev1.ResourceCPU:
		r.CPU = value
	case corev1.ResourceMemory:
		r.Memory = value
	case corev1.ResourceEphemeralStorage:
		r.Ephemeral = value
	case corev1.ResourcePods:
		r.Pods = value
	default:
		return r.Plus(Resources{Scalars: []Scalar{{name, value - r.Get(name)}}}, 1)
	}
	return r
}

// Equal reports whether the two have the same amount of everything.
func (r Resources) Equal(o Resources) bool {
	return r.CPU == o.CPU && r.Memory == o.Memory && r.Ephemeral == o.Ephemeral && r.Pods == o.Pods &&
		slices.Equal(r.Scalars, o.Scalars)
}

// Amount writes an amount of a resource as people do: 1500m, 4, 12Gi. Bytes that make no round figure get at most two
// decimals: 15.25Gi.
func Amount(name corev1.ResourceName, value int64) string {
	switch {
	case name == corev1.ResourceCPU && value%1000 == 0:
		return strconv.FormatInt(value/1000, 10)
	case name == corev1.ResourceCPU:
		return strconv.FormatInt(value, 10) + "m"
	case name == corev1.ResourceMemory, name == corev1.ResourceEphemeralStorage, name == corev1.ResourceStorage,
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix):
		return bytesAmount(value)
	}
	return strconv.FormatInt(value, 10)
}

func bytesAmount(value int64) string {
	size, unit := float64(value), ""
	for _, next := range []string{"Ki", "Mi", "Gi", "Ti", "Pi", "Ei"} {
		if max(size, -size) < 1024 {
			break
		}
		size, unit = size/1024, next
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(size, 'f', 2, 64), "0"), ".") + unit
}
