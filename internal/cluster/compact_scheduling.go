package cluster

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"
	featuretypes "k8s.io/component-helpers/nodedeclaredfeatures/types"
	helpers "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster/podspec"
)

// ImageID stands for the name of a container image. Images only sway a score, so a short hash will do.
type ImageID int64

// Image is one name of an image that a node has pulled.
type Image struct {
	ID   ImageID
	Size int64
}

func imageID(name string) ImageID {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name))
	return ImageID(h.Sum64() >> 1)
}

func nodeImages(o *corev1.Node) []Image {
	var images []Image
	for _, image := range o.Status.Images {
		for _, name := range image.Names {
			images = append(images, Image{imageID(name), image.SizeBytes})
		}
	}
	slices.SortFunc(images, func(a, b Image) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Clone(images) // without the spare capacity
}

func podImages(spec *corev1.PodSpec) []ImageID {
	images := make([]ImageID, 0, len(spec.InitContainers)+len(spec.Containers))
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			name := containers[i].Image
			if strings.LastIndexByte(name, ':') <= strings.LastIndexByte(name, '/') {
				name += ":latest"
			}
			images = append(images, imageID(name))
		}
	}
	return images
}

func featuresOf(spec *corev1.PodSpec) (names []string) {
	info := &featuretypes.PodInfo{Spec: spec}
	for _, f := range features.AllFeatures {
		if f.InferForScheduling(info) {
			names = append(names, f.Name())
		}
	}
	return names
}

func otherOwners(o *corev1.Pod) (kinds []string) {
	for i := range o.OwnerReferences {
		if ref := &o.OwnerReferences[i]; !ptr.Deref(ref.Controller, false) {
			kinds = append(kinds, ref.Kind)
		}
	}
	return kinds
}

// OwnedBy reports whether any owner of the pods, their controller or another, is of one of these kinds.
func (c *Class) OwnedBy(kinds ...string) bool {
	return slices.ContainsFunc(kinds, func(kind string) bool {
		return kind == c.Owner.Kind && kind != "" || slices.Contains(c.OtherOwners, kind)
	})
}

// Size is a pod's size as in Class.
type Size struct{ Requests, Unsized Resources }

func containersSize(o *corev1.Pod) *Size {
	if o.Spec.Resources == nil {
		return nil
	}
	o = podspec.Sizes(o)
	o.Spec.Resources = nil
	return new(sizeOf(o))
}

// sizeOf returns an incoming pod's requests, and what the scheduler's scoring assumes on top of them.
func sizeOf(o *corev1.Pod) Size {
	if !podspec.Defaulted(&o.Spec) {
		o = podspec.Sizes(o)
	}
	asked := measure(o, helpers.PodResourcesOptions{})
	lacking := func(c corev1.Container) bool {
		_, cpu := c.Resources.Requests[corev1.ResourceCPU]
		_, memory := c.Resources.Requests[corev1.ResourceMemory]
		return !cpu || !memory
	}
	if !slices.ContainsFunc(o.Spec.Containers, lacking) && !slices.ContainsFunc(o.Spec.InitContainers, lacking) {
		return Size{Requests: asked}
	}
	assumed := measure(o, helpers.PodResourcesOptions{NonMissingContainerRequests: corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(100, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(200<<20, resource.BinarySI),
	}})
	return Size{asked, Resources{CPU: assumed.CPU - asked.CPU, Memory: assumed.Memory - asked.Memory}}
}
