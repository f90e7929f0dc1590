package podstatus

import corev1 "k8s.io/api/core/v1"

// OwnCostAnnotation repeats the deletion cost that Bellows has set on a pod. If the two differ, the cost is a user's.
const OwnCostAnnotation = "bellows.io/deletion-cost"

// DeletionCost says who has set a pod's annotation controller.kubernetes.io/pod-deletion-cost.
type DeletionCost uint8

// Who may have set it.
const (
	NoCost DeletionCost = iota
	UsersCost
	OwnCost
)

// DeletionCostOf reads a pod's annotations.
func DeletionCostOf(o *corev1.Pod) DeletionCost {
	switch cost, set := o.Annotations[corev1.PodDeletionCost]; {
	case !set:
		return NoCost
	case cost != "" && cost == o.Annotations[OwnCostAnnotation]:
		return OwnCost
	}
	return UsersCost
}
