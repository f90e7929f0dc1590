package custom

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// The IDs of the three kinds that are called PodGroup.
const (
	PodGroups             = "podgroups.scheduling.k8s.io"
	CoschedulingPodGroups = "podgroups.scheduling.x-k8s.io"
	VolcanoPodGroups      = "podgroups.scheduling.volcano.sh"
)

// How a pod names its PodGroup, where its spec has no field for that.
const (
	coschedulingLabel = "scheduling.x-k8s.io/pod-group"
	volcanoAnnotation = "scheduling.k8s.io/group-name"
)

// PodGroupOf returns the ID of the kind and the name of the PodGroup that a pod is in. Both are empty if it is in none.
func PodGroupOf(o *corev1.Pod) (id, name string) {
	switch g := o.Spec.SchedulingGroup; {
	case g != nil && g.PodGroupName != nil && *g.PodGroupName != "":
		return PodGroups, *g.PodGroupName
	case o.Annotations[volcanoAnnotation] != "":
		return VolcanoPodGroups, o.Annotations[volcanoAnnotation]
	case o.Labels[coschedulingLabel] != "":
		return CoschedulingPodGroups, o.Labels[coschedulingLabel]
	}
	return "", ""
}

// Join puts a pod into a PodGroup. It is the reverse of PodGroupOf.
func Join(o *corev1.Pod, id, name string) {
	switch id {
	case PodGroups:
		o.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &name}
	case VolcanoPodGroups:
		metav1.SetMetaDataAnnotation(&o.ObjectMeta, volcanoAnnotation, name)
	case CoschedulingPodGroups:
		metav1.SetMetaDataLabel(&o.ObjectMeta, coschedulingLabel, name)
	}
}

// GangPolicy is what a PodGroup of any kind asks of its scheduler.
type GangPolicy struct {
	// Min is how many of its pods must have a node before any is bound. Zero means that they are scheduled one by one.
	Min int
	// Succeeded counts the pods that have ended and still count towards Min.
	Succeeded int
	// Constrained is set if it must also keep to one topology domain, or is part of a larger group.
	Constrained bool
}

// Gang is a PodGroup of any kind.
type Gang interface {
	Object
	Policy() GangPolicy
}

// PodGroup is Kubernetes' own.
type PodGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Policy struct {
			Gang struct {
				MinCount int32 `json:"minCount"`
			} `json:"gang,omitzero"`
		} `json:"schedulingPolicy"`
		Constraints struct {
			Topology []struct {
				Key string `json:"key"`
			} `json:"topology,omitempty"`
		} `json:"schedulingConstraints,omitzero"`
		Parent string `json:"parentCompositePodGroupName,omitempty"`
	} `json:"spec"`
}

// Policy implements Gang.
func (o *PodGroup) Policy() GangPolicy {
	return GangPolicy{
		Min:         max(0, int(o.Spec.Policy.Gang.MinCount)),
		Constrained: len(o.Spec.Constraints.Topology) > 0 || o.Spec.Parent != "",
	}
}

// MemberSpec is the spec of a PodGroup of the coscheduling plugin or of Volcano.
type MemberSpec struct {
	MinMember int32 `json:"minMember"`
}

// minimum takes a minimum of one for none, since Volcano gives such a PodGroup to every workload that has no other.
func (s MemberSpec) minimum() int {
	if s.MinMember <= 1 {
		return 0
	}
	return int(s.MinMember)
}

// CoschedulingPodGroup is that of the scheduler plugin Coscheduling.
type CoschedulingPodGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec MemberSpec `json:"spec"`
}

// Policy implements Gang.
func (o *CoschedulingPodGroup) Policy() GangPolicy { return GangPolicy{Min: o.Spec.minimum()} }

// VolcanoPodGroup is Volcano's.
type VolcanoPodGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   MemberSpec `json:"spec"`
	Status struct {
		Succeeded int32 `json:"succeeded"`
	} `json:"status,omitzero"`
}

// Policy implements Gang.
func (o *VolcanoPodGroup) Policy() GangPolicy {
	return GangPolicy{Min: o.Spec.minimum(), Succeeded: max(0, int(o.Status.Succeeded))}
}

// DeepCopyObject implements runtime.Object.
func (o *PodGroup) DeepCopyObject() runtime.Object { return deepCopy(o) }

// DeepCopyObject implements runtime.Object.
func (o *CoschedulingPodGroup) DeepCopyObject() runtime.Object { return deepCopy(o) }

// DeepCopyObject implements runtime.Object.
func (o *VolcanoPodGroup) DeepCopyObject() runtime.Object { return deepCopy(o) }
