package kit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// EvictionMiB is the free memory below which the kubelet evicts.
const EvictionMiB = 100

// Size is that of a node of one machine type. What is unknown is zero.
type Size struct {
	CPUs, MemoryMiB, DiskGiB, Pods int64 // nominal
	Extended                       map[corev1.ResourceName]int64
	// ReservedMilliCPU and ReservedMiB, which includes EvictionMiB, are kept from pods.
	ReservedMilliCPU, ReservedMiB int64
}

// resources takes 7.5% off the nominal memory, as Karpenter does. The kubelet evicts at a tenth of the disk, and keeps
// 1 GiB of it.
func (s Size) resources() (capacity, allocatable cluster.Resources) {
	capacity = cluster.Resources{CPU: s.CPUs * 1000, Memory: s.MemoryMiB << 20 * 925 / 1000, Pods: s.Pods}
	capacity = capacity.With(corev1.ResourceEphemeralStorage, s.DiskGiB<<30)
	for name, amount := range s.Extended {
		if amount > 0 {
			capacity = capacity.With(name, amount)
		}
	}
	allocatable = capacity.With(corev1.ResourceEphemeralStorage, max(0, s.DiskGiB<<30*9/10-1<<30))
	allocatable.CPU -= s.ReservedMilliCPU
	allocatable.Memory = max(0, allocatable.Memory-s.ReservedMiB<<20)
	return capacity, allocatable
}

// SizeToLeast gives a Template the least of each resource over its group's machine types, so that a pod which fits it
// fits whichever the cloud picks. An amount in a tag is the user's word on what pods can have. It reports false if that
// leaves no CPU or no memory.
func SizeToLeast[T any](n *cluster.Node, tags *NodeTags, types []T, size func(T) Size) bool {
	for i, t := range types {
		capacity, allocatable := size(t).resources()
		capacity, allocatable = tags.override(capacity), tags.override(allocatable)
		if i > 0 {
			capacity, allocatable = lesser(capacity, n.Capacity), lesser(allocatable, n.Allocatable)
		}
		n.Capacity, n.Allocatable = capacity, allocatable
	}
	return n.Allocatable.CPU > 0 && n.Allocatable.Memory > 0
}

func lesser(a, b cluster.Resources) (least cluster.Resources) {
	for name, amount := range a.All {
		if amount = min(amount, b.Get(name)); amount > 0 {
			least = least.With(name, amount)
		}
	}
	return least
}

// VolumeLimits is a group's: the least limit of its machine types for one CSI driver, or nil if any is unknown.
func VolumeLimits[T any](driver string, types []T, limit func(T) int64) map[string]int32 {
	if len(types) == 0 {
		return nil
	}
	least := limit(slices.MinFunc(types, func(a, b T) int { return cmp.Compare(limit(a), limit(b)) }))
	if least == 0 {
		return nil
	}
	return map[string]int32{driver: int32(least)}
}
