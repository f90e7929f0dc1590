// Package trim copies the objects of storage and devices without the fields that the model does not read.
package trim

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster/podspec"
)

// keptAnnotations are the domains of the annotations that bear on where a volume or device can be used.
var keptAnnotations = []string{
	"pv.kubernetes.io", "volume.kubernetes.io", "volume.beta.kubernetes.io", "storageclass.kubernetes.io",
	"resource.kubernetes.io", "bellows.io",
}

func meta(m *metav1.ObjectMeta, namespace string) metav1.ObjectMeta {
	trimmed := metav1.ObjectMeta{
		Name: m.Name, Namespace: namespace, UID: m.UID, CreationTimestamp: m.CreationTimestamp,
		DeletionTimestamp: m.DeletionTimestamp.DeepCopy(), OwnerReferences: podspec.CloneEach(m.OwnerReferences),
	}
	for key, value := range m.Annotations {
		if domain, _, _ := strings.Cut(key, "/"); slices.Contains(keptAnnotations, domain) {
			metav1.SetMetaDataAnnotation(&trimmed, key, value)
		}
	}
	return trimmed
}

// VolumeClaim keeps a claim's spec and phase.
func VolumeClaim(o *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	c := &corev1.PersistentVolumeClaim{
		ObjectMeta: meta(&o.ObjectMeta, cmp.Or(o.Namespace, metav1.NamespaceDefault)),
		Spec:       *o.Spec.DeepCopy(),
		Status:     corev1.PersistentVolumeClaimStatus{Phase: o.Status.Phase},
	}
	c.Spec.Resources.Requests = podspec.Bounded(c.Spec.Resources.Requests)
	return c
}

// Volume drops a volume's mount options and its driver's attributes, which may hold secrets.
func Volume(o *corev1.PersistentVolume) *corev1.PersistentVolume {
	v := &corev1.PersistentVolume{
		ObjectMeta: meta(&o.ObjectMeta, ""),
		Spec:       *o.Spec.DeepCopy(),
		Status:     corev1.PersistentVolumeStatus{Phase: o.Status.Phase},
	}
	v.Labels, v.Spec.MountOptions, v.Spec.Capacity = maps.Clone(o.Labels), nil, podspec.Bounded(v.Spec.Capacity)
	if csi := v.Spec.CSI; csi != nil {
		v.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: csi.Driver, VolumeHandle: csi.VolumeHandle}
	}
	if flex := v.Spec.FlexVolume; flex != nil {
		flex.Options = nil
	}
	return v
}

// StorageClass drops a class's parameters.
func StorageClass(o *storagev1.StorageClass) *storagev1.StorageClass {
	return &storagev1.StorageClass{
		ObjectMeta:        meta(&o.ObjectMeta, ""),
		Provisioner:       o.Provisioner,
		VolumeBindingMode: new(ptr.Deref(o.VolumeBindingMode, storagev1.VolumeBindingImmediate)),
		AllowedTopologies: podspec.CloneEach(o.AllowedTopologies),
	}
}

// Capacity drops all metadata but the name.
func Capacity(o *storagev1.CSIStorageCapacity) *storagev1.CSIStorageCapacity {
	c := o.DeepCopy()
	c.TypeMeta = metav1.TypeMeta{}
	c.ObjectMeta = metav1.ObjectMeta{Name: o.Name, Namespace: cmp.Or(o.Namespace, metav1.NamespaceDefault)}
	return c
}

// DeviceClaim drops the drivers' own configuration and status, which may hold secrets.
func DeviceClaim(o *resourcev1.ResourceClaim) *resourcev1.ResourceClaim {
	c := &resourcev1.ResourceClaim{
		ObjectMeta: meta(&o.ObjectMeta, cmp.Or(o.Namespace, metav1.NamespaceDefault)),
		Spec:       *o.Spec.DeepCopy(),
		Status: resourcev1.ResourceClaimStatus{Allocation: o.Status.Allocation.DeepCopy(),
			ReservedFor: slices.Clone(o.Status.ReservedFor)},
	}
	c.Spec.Devices.Config = nil
	if a := c.Status.Allocation; a != nil {
		a.Devices.Config = nil
	}
	return c
}

// DeviceClass drops the drivers' own configuration.
func DeviceClass(o *resourcev1.DeviceClass) *resourcev1.DeviceClass {
	c := &resourcev1.DeviceClass{ObjectMeta: meta(&o.ObjectMeta, ""), Spec: *o.Spec.DeepCopy()}
	c.Spec.Config = nil
	return c
}

// TaintRule drops the status, which changes with each pod that the rule evicts.
func TaintRule(o *resourcev1.DeviceTaintRule) *resourcev1.DeviceTaintRule {
	return &resourcev1.DeviceTaintRule{ObjectMeta: metav1.ObjectMeta{Name: o.Name}, Spec: *o.Spec.DeepCopy()}
}
