// Package podspec reads from a pod what the scheduler reads, in Kubernetes' own types, with the defaults that an API
// server would have filled in. Package cluster makes a Class of the results. No function changes the pod.
package podspec

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Disk drops the users, keyrings and Secrets of an inline disk, and keeps what names it.
func Disk(v corev1.Volume) corev1.Volume {
	switch {
	case v.ISCSI != nil:
		v.ISCSI = &corev1.ISCSIVolumeSource{IQN: v.ISCSI.IQN, ReadOnly: v.ISCSI.ReadOnly}
	case v.RBD != nil:
		v.RBD = &corev1.RBDVolumeSource{CephMonitors: v.RBD.CephMonitors, RBDPool: v.RBD.RBDPool,
			RBDImage: v.RBD.RBDImage, ReadOnly: v.RBD.ReadOnly}
	case v.Cinder != nil:
		v.Cinder = &corev1.CinderVolumeSource{VolumeID: v.Cinder.VolumeID, ReadOnly: v.Cinder.ReadOnly}
	case v.AzureFile != nil:
		v.AzureFile = &corev1.AzureFileVolumeSource{}
	case v.VsphereVolume != nil:
		v.VsphereVolume = &corev1.VsphereVirtualDiskVolumeSource{}
	}
	return v
}

// Priority knows the two built-in classes, for templates, which admission has not seen.
func Priority(spec *corev1.PodSpec) int32 {
	switch {
	case spec.Priority != nil:
		return *spec.Priority
	case spec.PriorityClassName == "system-node-critical":
		return 2_000_001_000
	case spec.PriorityClassName == "system-cluster-critical":
		return 2_000_000_000
	}
	return 0
}

// HostPorts returns the ports that a running pod holds on its node.
func HostPorts(spec *corev1.PodSpec) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	add := func(c *corev1.Container) {
		for _, p := range c.Ports {
			if spec.HostNetwork && p.HostPort == 0 {
				p.HostPort = p.ContainerPort
			}
			if p.HostPort > 0 {
				ports = append(ports, corev1.ContainerPort{HostPort: p.HostPort, HostIP: p.HostIP,
					Protocol: cmp.Or(p.Protocol, corev1.ProtocolTCP)})
			}
		}
	}
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			add(c)
		}
	}
	for i := range spec.Containers {
		add(&spec.Containers[i])
	}
	return ports
}

// ClaimNames returns the names of a pod's ResourceClaims. One that has yet to be made has the empty name.
func ClaimNames(o *corev1.Pod) []string {
	var names []string
	for _, claim := range o.Spec.ResourceClaims {
		name := claim.ResourceClaimName
		made := o.Status.ResourceClaimStatuses
		if i := slices.IndexFunc(made,
			func(s corev1.PodResourceClaimStatus) bool { return s.Name == claim.Name }); name == nil && i >= 0 {
			if name = made[i].ResourceClaimName; name == nil {
				continue // the controller found that none is needed
			}
		}
		names = append(names, ptr.Deref(name, ""))
	}
	return names
}

// CloneEach copies a slice of API values in depth. The copy of an empty slice is nil.
func CloneEach[T any, P interface {
	*T
	DeepCopyInto(*T)
}](values []T) []T {
	if len(values) == 0 {
		return nil
	}
	clones := make([]T, len(values))
	for i := range values {
		P(&values[i]).DeepCopyInto(&clones[i])
	}
	return clones
}
