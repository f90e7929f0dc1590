package cluster

import (
	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/resource"

	"github.com/bellows-autoscaler/bellows/internal/cluster/podspec"
)

func measure(o *corev1.Pod, options helpers.PodResourcesOptions) Resources {
	r := ResourcesOf(podspec.Requests(o, options))
	r.Pods = 1
	return r
}

// holds returns what a pod takes from its node, given the result of podspec.Resize.
func holds(c *Class, resize *corev1.Pod, v Version) *Resources {
	if resize == nil {
		return &c.Requests
	}
	if v != 0 && v <= 36 {
		resize = podspec.PeakByContainer(resize)
	}
	r := measure(resize, helpers.PodResourcesOptions{
		UseStatusResources: true,
		InPlacePodLevelResourcesVerticalScalingEnabled: v == 0 || v >= 36,
	})
	if r.Equal(c.Requests) {
		return &c.Requests
	}
	return &r
}
