package cluster

// Kind is a type of object that the model reads, named as RBAC names it.
type Kind string

// The kinds that a Store takes.
const (
	Nodes                  Kind = "nodes"
	Pods                   Kind = "pods"
	Namespaces             Kind = "namespaces"
	Services               Kind = "services"
	ConfigMaps             Kind = "configmaps"
	ReplicationControllers Kind = "replicationcontrollers"
	ReplicaSets            Kind = "replicasets"
	StatefulSets           Kind = "statefulsets"
	DaemonSets             Kind = "daemonsets"
	Jobs                   Kind = "jobs"
	PDBs                   Kind = "poddisruptionbudgets"
	Volumes                Kind = "persistentvolumes"
	VolumeClaims           Kind = "persistentvolumeclaims"
	StorageClasses         Kind = "storageclasses"
	CSINodes               Kind = "csinodes"
	CSIDrivers             Kind = "csidrivers"
	StorageCapacities      Kind = "csistoragecapacities"
	VolumeAttachments      Kind = "volumeattachments"
	ResourceClaims         Kind = "resourceclaims"
	ResourceSlices         Kind = "resourceslices"
	DeviceClasses          Kind = "deviceclasses"
	DeviceTaintRules       Kind = "devicetaintrules"
	PriorityClasses        Kind = "priorityclasses"
	PodTemplates           Kind = "podtemplates"
	Deployments            Kind = "deployments"
	ResourceQuotas         Kind = "resourcequotas"
)

// Kinds lists every Kind that is built into Kubernetes. The ID of each custom.Type is a Kind too.
func Kinds() []Kind {
	return []Kind{
		Nodes, Pods, Namespaces, Services, ConfigMaps, ReplicationControllers, ReplicaSets, StatefulSets, DaemonSets, Jobs,
		PDBs, Volumes, VolumeClaims, StorageClasses, CSINodes, CSIDrivers, StorageCapacities, VolumeAttachments,
		ResourceClaims, ResourceSlices, DeviceClasses, DeviceTaintRules, PriorityClasses,
		PodTemplates, Deployments, ResourceQuotas,
	}
}

// Access says how far the objects of a kind are known.
type Access int

const (
	// Absent means that the dump holds none of the kind. It reads as "there are none", with a warning.
	Absent Access = iota
	// Known means that the kind has been listed in full.
	Known
	// Unserved means that the server has no such API.
	Unserved
	// Forbidden means that objects may exist that we are not allowed to see.
	Forbidden
	// Loading means that the first list has yet to succeed.
	Loading
	// Partial means that a dump holds some of the kind, and that others may exist.
	Partial
)

// Blind reports whether objects may exist that the Snapshot lacks.
func (a Access) Blind() bool { return a == Forbidden || a == Loading }
