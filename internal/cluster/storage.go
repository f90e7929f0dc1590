package cluster

import (
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// Storage holds the objects that decide where a volume can be used. They keep their API types, which the
// scheduler's libraries take, and lose the fields that nothing reads. Keys are "namespace/name", or the name alone.
type Storage struct {
	Claims     map[string]*corev1.PersistentVolumeClaim
	Volumes    map[string]*corev1.PersistentVolume
	Classes    map[string]*storagev1.StorageClass
	Drivers    map[string]*storagev1.CSIDriver
	Capacities map[string]*storagev1.CSIStorageCapacity
}

// Devices holds the objects of dynamic resource allocation, kept and keyed as in Storage.
type Devices struct {
	Claims  map[string]*resourcev1.ResourceClaim
	Classes map[string]*resourcev1.DeviceClass
	Slices  map[string]*resourcev1.ResourceSlice // those not local to one node; the rest are in Node.Slices
	// TaintRules taint devices beyond what their slices say. The slices do not show these taints.
	TaintRules map[string]*resourcev1.DeviceTaintRule
}
