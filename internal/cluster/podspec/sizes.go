package podspec

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	helpers "k8s.io/component-helpers/resource"
)

// Requests is the library's sum of a pod's requests. Most pods have one container and so nothing to add up. The result
// must not be changed.
func Requests(o *corev1.Pod, options helpers.PodResourcesOptions) corev1.ResourceList {
	spec := &o.Spec
	if len(spec.Containers) == 1 && len(spec.InitContainers)+len(spec.Overhead) == 0 && spec.Resources == nil &&
		!options.UseStatusResources && len(options.NonMissingContainerRequests) == 0 {
		return spec.Containers[0].Resources.Requests
	}
	return helpers.PodRequests(o, options)
}

// Defaulted reports whether the library can measure the pod as it stands.
func Defaulted(spec *corev1.PodSpec) bool {
	for _, containers := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range containers {
			r := &containers[i].Resources
			for name := range r.Limits {
				if _, ok := r.Requests[name]; !ok {
					return false
				}
			}
			if !inBounds(r.Requests) {
				return false
			}
		}
	}
	return spec.Resources == nil && inBounds(spec.Overhead)
}

// Sizes copies what decides a pod's size, with bounded quantities and with limits standing in for missing requests.
func Sizes(o *corev1.Pod) *corev1.Pod {
	p := &corev1.Pod{Spec: corev1.PodSpec{
		Containers:     containerSizes(o.Spec.Containers),
		InitContainers: containerSizes(o.Spec.InitContainers),
		Overhead:       Bounded(o.Spec.Overhead),
	}}
	if r := o.Spec.Resources; r != nil {
		// A pod-level limit stands in only for what no container requests, except for huge pages.
		requests, summed := Bounded(r.Limits), helpers.AggregateContainerRequests(p, helpers.PodResourcesOptions{})
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			if _, ok := summed[name]; ok {
				delete(requests, name)
			}
		}
		maps.Copy(requests, Bounded(r.Requests))
		p.Spec.Resources = &corev1.ResourceRequirements{Requests: requests}
	}
	return p
}

func containerSizes(containers []corev1.Container) []corev1.Container {
	sizes := make([]corev1.Container, len(containers))
	for i := range containers {
		c := &containers[i]
		requests := Bounded(c.Resources.Limits)
		maps.Copy(requests, Bounded(c.Resources.Requests))
		sizes[i] = corev1.Container{Name: c.Name, RestartPolicy: c.RestartPolicy,
			Resources: corev1.ResourceRequirements{Requests: requests}}
	}
	return sizes
}

// Resize returns the sizes in a bound pod's spec and status if they may differ, and otherwise nil.
func Resize(o *corev1.Pod) *corev1.Pod {
	podLevel := o.Spec.Resources != nil && o.Status.Resources != nil
	if o.Spec.NodeName == "" || Oversized(&o.Spec) || !podLevel &&
		settled(o.Spec.Containers, o.Status.ContainerStatuses) &&
		settled(o.Spec.InitContainers, o.Status.InitContainerStatuses) {
		return nil
	}
	p := Sizes(o)
	for _, s := range slices.Concat(o.Status.ContainerStatuses, o.Status.InitContainerStatuses) {
		status := corev1.ContainerStatus{Name: s.Name}
		status.AllocatedResources, status.Resources = statusSizes(s.AllocatedResources, s.Resources)
		p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, status)
	}
	p.Status.AllocatedResources, p.Status.Resources = statusSizes(o.Status.AllocatedResources, o.Status.Resources)
	if helpers.IsPodResizeInfeasible(o) {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
	}
	return p
}

// statusSizes copies a status's two sizes. The library tells nil from empty in both.
func statusSizes(allocated corev1.ResourceList, actuated *corev1.ResourceRequirements) (corev1.ResourceList, *corev1.ResourceRequirements) {
	if allocated != nil {
		allocated = Bounded(allocated)
	}
	switch {
	case actuated == nil:
		return allocated, nil
	case actuated.Requests == nil:
		return allocated, &corev1.ResourceRequirements{}
	}
	return allocated, &corev1.ResourceRequirements{Requests: Bounded(actuated.Requests)}
}

// settled reports whether every container has just what it asks for.
func settled(containers []corev1.Container, statuses []corev1.ContainerStatus) bool {
	for i := range statuses {
		s := &statuses[i]
		for j := range containers {
			if c := &containers[j]; c.Name == s.Name {
				if !agrees(s.AllocatedResources, c.Resources.Requests) ||
					s.Resources != nil && !agrees(s.Resources.Requests, c.Resources.Requests) {
					return false
				}
			}
		}
	}
	return true
}

func agrees(status, spec corev1.ResourceList) bool {
	return status == nil || maps.EqualFunc(status, spec, func(a, b resource.Quantity) bool {
		return a == b || BoundedQuantity(a).Equal(BoundedQuantity(b))
	})
}

// PeakByContainer gives each container the largest of its sizes, which is how schedulers up to 1.36 count a resize.
// The library sums each size over the containers first: two that swap 1 and 2 CPUs hold 3 there, and 4 here.
func PeakByContainer(resize *corev1.Pod) *corev1.Pod {
	p := resize.DeepCopy()
	infeasible := helpers.IsPodResizeInfeasible(p)
	var statuses []corev1.ContainerStatus
	for _, containers := range [][]corev1.Container{p.Spec.Containers, p.Spec.InitContainers} {
		for i := range containers {
			c := &containers[i]
			for _, s := range p.Status.ContainerStatuses {
				if s.Name != c.Name || s.Resources == nil {
					continue
				}
				if infeasible {
					clear(c.Resources.Requests)
				}
				raise(c.Resources.Requests, s.Resources.Requests)
				raise(c.Resources.Requests, s.AllocatedResources)
			}
			statuses = append(statuses, corev1.ContainerStatus{Name: c.Name, AllocatedResources: c.Resources.Requests})
		}
	}
	p.Status.ContainerStatuses = statuses
	if p.Spec.Resources == nil {
		p.Status.AllocatedResources, p.Status.Resources = nil, nil
	}
	return p
}

func raise(list, floor corev1.ResourceList) {
	for name, q := range floor {
		if q.Cmp(list[name]) > 0 {
			list[name] = q
		}
	}
}
