package cluster

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Object returns the node as an API object, for programs that read those. It has the node's identity, size, labels,
// taints and readiness, and shares memory with the node.
func (n *Node) Object() *corev1.Node {
	o := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, UID: n.UID, Labels: n.Labels,
			CreationTimestamp: metav1.NewTime(n.Created)},
		Spec: corev1.NodeSpec{ProviderID: n.ProviderID, Taints: n.Taints, Unschedulable: n.Unschedulable},
		Status: corev1.NodeStatus{
			Capacity: n.Capacity.list(), Allocatable: n.Allocatable.list(),
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: statusOf(n.Unready == ""),
				LastTransitionTime: metav1.NewTime(n.ReadySince)}},
		},
	}
	if n.ScaleDownDisabled {
		metav1.SetMetaDataAnnotation(&o.ObjectMeta, upstreamPrefix+"scale-down-disabled", "true")
	}
	return o
}

// Object returns the pod as an API object, for programs that read those. One container has all its requests and host
// ports. It shares memory with the pod.
func (p *Pod) Object() *corev1.Pod {
	requests := p.Requests.With(corev1.ResourcePods, 0).list()
	o := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name(), UID: p.UID, Labels: p.Labels,
			CreationTimestamp: metav1.NewTime(p.Created)},
		Spec: corev1.PodSpec{
			NodeName: p.Node, SchedulerName: p.Scheduler, Priority: new(p.Priority),
			NodeSelector: p.NodeSelector, Affinity: p.Affinity,
			Tolerations: p.Tolerations, TopologySpreadConstraints: p.Spread, Volumes: p.Disks,
			Containers: []corev1.Container{{Name: "all",
				Ports: p.Ports, Resources: corev1.ResourceRequirements{Requests: requests}}},
		},
		Status: corev1.PodStatus{
			Phase: p.Phase, NominatedNodeName: p.Nominated, Conditions: []corev1.PodCondition{{Type: corev1.PodReady,
				Status: statusOf(p.Ready)}},
		},
	}
	if p.Unschedulable {
		o.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse,
			Reason: corev1.PodReasonUnschedulable}}
	}
	if p.Terminating() {
		o.DeletionTimestamp = new(metav1.NewTime(p.Deadline))
	}
	if p.Owner.Kind != "" {
		o.OwnerReferences = []metav1.OwnerReference{{Kind: p.Owner.Kind, Name: p.Owner.Name, Controller: new(true)}}
		for _, c := range controllers {
			if c.listed == p.Owner.Listed {
				o.OwnerReferences[0].APIVersion = strings.TrimPrefix(c.group+"/v1", "/")
			}
		}
	}
	if p.Mirror {
		metav1.SetMetaDataAnnotation(&o.ObjectMeta, corev1.MirrorPodAnnotationKey, "")
	}
	if p.ReplaceFirst != nil {
		metav1.SetMetaDataAnnotation(&o.ObjectMeta, ReplaceFirstAnnotation, strconv.FormatBool(*p.ReplaceFirst))
	}
	if p.SafeToEvict != "" {
		metav1.SetMetaDataAnnotation(&o.ObjectMeta, upstreamPrefix+"safe-to-evict", string(p.SafeToEvict))
	}
	return o
}

func statusOf(holds bool) corev1.ConditionStatus {
	if holds {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

func (r Resources) list() corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, amount := range r.All {
		switch name {
		case corev1.ResourceCPU:
			list[name] = *resource.NewMilliQuantity(amount, resource.DecimalSI)
		case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
			list[name] = *resource.NewQuantity(amount, resource.BinarySI)
		default:
			list[name] = *resource.NewQuantity(amount, resource.DecimalSI)
		}
	}
	return list
}
