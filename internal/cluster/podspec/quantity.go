package podspec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// MaxAmount bounds every amount that is read from an object, so that thousands of them can be added, or one turned
// into a percentage, without overflow. It is 1 PiB, or a trillion cores.
const MaxAmount = 1 << 50

// BoundedQuantity keeps a quantity between zero and MaxAmount. Exact arithmetic on one such as 1e999999999 would not
// end, so it looks only at an approximation.
func BoundedQuantity(q resource.Quantity) resource.Quantity {
	switch f := q.AsApproximateFloat64(); {
	case f > MaxAmount:
		return *resource.NewQuantity(MaxAmount, resource.BinarySI)
	case f > 0:
		return q
	}
	return resource.Quantity{}
}

func inBounds(list corev1.ResourceList) bool {
	for _, q := range list {
		if f := q.AsApproximateFloat64(); !(f > 0 && f <= MaxAmount) {
			return false
		}
	}
	return true
}

// Bounded returns a bounded copy of a list, which is never nil.
func Bounded(list corev1.ResourceList) corev1.ResourceList {
	c := make(corev1.ResourceList, len(list))
	for name, q := range list {
		c[name] = BoundedQuantity(q).DeepCopy()
	}
	return c
}
