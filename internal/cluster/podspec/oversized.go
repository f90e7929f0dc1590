package podspec

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// MaxRules bounds how much of a pod's spec is modelled. The API server admits tens of thousands of terms, ports
	// or resources in one pod, and some of the work on them grows with their square.
	MaxRules = 1000
	// valuesPerRule is how many values of a selector count as one rule.
	valuesPerRule = 10
)

// Oversized reports whether a spec has more than MaxRules entries that bear on scheduling.
func Oversized(spec *corev1.PodSpec) bool {
	rules := len(spec.NodeSelector) + len(spec.Tolerations) + len(spec.Volumes) + len(spec.ResourceClaims) + len(spec.Overhead)
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			c := &containers[i]
			rules += max(1, len(c.Resources.Requests), len(c.Resources.Limits))
			for j := range c.Ports {
				if spec.HostNetwork || c.Ports[j].HostPort > 0 {
					rules++
				}
			}
		}
	}
	for i := range spec.Volumes {
		if rbd := spec.Volumes[i].RBD; rbd != nil {
			rules += len(rbd.CephMonitors)
		}
	}
	if r := spec.Resources; r != nil {
		rules += max(len(r.Requests), len(r.Limits))
	}
	for i := range spec.TopologySpreadConstraints {
		c := &spec.TopologySpreadConstraints[i]
		rules += 1 + len(c.MatchLabelKeys) + selectorRules(c.LabelSelector)
	}
	for _, t := range AffinityTerms(spec.Affinity) {
		rules += 1 + len(t.Namespaces) + len(t.MatchLabelKeys) + len(t.MismatchLabelKeys)
		rules += selectorRules(t.LabelSelector) + selectorRules(t.NamespaceSelector)
	}
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil {
		rules += nodeRules(a.NodeAffinity)
	}
	return rules > MaxRules
}

func selectorRules(s *metav1.LabelSelector) (rules int) {
	if s == nil {
		return 0
	}
	for _, r := range s.MatchExpressions {
		rules += 1 + len(r.Values)/valuesPerRule
	}
	return rules + len(s.MatchLabels)
}

func nodeRules(a *corev1.NodeAffinity) (rules int) {
	count := func(t corev1.NodeSelectorTerm) {
		rules += 1 + len(t.MatchFields)
		for _, r := range t.MatchExpressions {
			rules += 1 + len(r.Values)/valuesPerRule
		}
	}
	if required := a.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		for _, t := range required.NodeSelectorTerms {
			count(t)
		}
	}
	for _, t := range a.PreferredDuringSchedulingIgnoredDuringExecution {
		count(t.Preference)
	}
	return rules
}

// Outline returns an oversized pod with what it takes from a node in CPU, memory and disk, and with no rules.
func Outline(o *corev1.Pod) *corev1.Pod {
	basic := func(list corev1.ResourceList) corev1.ResourceList {
		list = maps.Clone(list)
		maps.DeleteFunc(list, func(name corev1.ResourceName, _ resource.Quantity) bool {
			return name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage
		})
		return list
	}
	sizes := func(r corev1.ResourceRequirements) corev1.ResourceRequirements {
		return corev1.ResourceRequirements{Requests: basic(r.Requests), Limits: basic(r.Limits)}
	}
	p := *o
	spec := &p.Spec
	spec.InitContainers, spec.Containers = slices.Clone(spec.InitContainers), slices.Clone(spec.Containers)
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			containers[i].Resources, containers[i].Ports = sizes(containers[i].Resources), nil
		}
	}
	if spec.Resources != nil {
		spec.Resources = new(sizes(*spec.Resources))
	}
	spec.Overhead, spec.Volumes = basic(spec.Overhead), slices.Clone(spec.Volumes[:min(len(spec.Volumes), MaxRules)])
	for i := range spec.Volumes {
		if v := &spec.Volumes[i]; v.RBD != nil {
			v.RBD = &corev1.RBDVolumeSource{} // with no monitors, it clashes with no other
		}
	}
	spec.NodeSelector, spec.Tolerations, spec.Affinity = nil, nil, nil
	spec.TopologySpreadConstraints, spec.ResourceClaims = nil, nil
	return &p
}
