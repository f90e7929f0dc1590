// Package rbac is the one table of the permissions that Bellows needs. The chart's rules, the running controller's
// check and doctor all come from it. Every row of scaling, unless Optional, fits inside the role that
// cluster-autoscaler's chart grants.
package rbac

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Feature is the part of Bellows that needs a permission.
type Feature string

// The features.
const (
	Planning         Feature = "planning"
	Volumes          Feature = "volumes"
	Devices          Feature = "devices"
	PriorityExpander Feature = "priority expander"
	ScaleDown        Feature = "scale-down"
	Events           Feature = "events"
	Status           Feature = "status"
	LeaderElection   Feature = "leader election"
	Steering         Feature = "steering"
	Machines         Feature = "machines"
	ScaleIn          Feature = "steering scale-in"
	ReplaceFirst     Feature = "replacing pods first"
)

// Permission is one row of the table.
type Permission struct {
	Group    string
	Resource string // with its subresource, if any: "pods/eviction"
	Verbs    []string
	// Namespace, if set, is the only one in which it is needed, so that a Role is enough.
	Namespace string
	// Name, if set, is the only object on which it is needed.
	Name string
	// Kind is set if the row is for one of the model's watches.
	Kind    cluster.Kind
	Feature Feature
	// Without says what is held back while the permission is missing.
	Without string
	// Optional marks a row that most clusters can do without. Its lack is no fault: whatever it holds back says so.
	Optional bool
	// Finished has the watch of pods take in those that have Succeeded or Failed.
	Finished bool
}

// Setup is what an installation does. The zero value, given a namespace, only reads.
type Setup struct {
	Namespace        string
	PriorityExpander bool
	// Acts is false for a plan or a dry run.
	Acts bool
	// Lease and StatusConfigMap are names, and empty where the feature is off.
	Lease, StatusConfigMap string
	// ClusterAPI and MachineAPI add the rows of those providers, which apply to the management cluster.
	ClusterAPI, MachineAPI bool
	// Provider holds the rows that the provider has registered.
	Provider []Permission
	// Policy is nil without descheduling.
	Policy *Policy
	// LeaseNamespace is where the Lease is, if not in Namespace.
	LeaseNamespace string
	Capacity       Capacity
	// ReplacePodsFirst, unless nil, is that flag. It adds the rows of ReplacingFirst.
	ReplacePodsFirst *bool
	DeletionCost     bool // --pod-deletion-cost
}

// Needs lists the permissions of a Setup.
func Needs(s Setup) []Permission {
	needs := append(watches(), podGroups()...)
	if s.Policy != nil {
		needs = s.Policy.watches(needs)
	}
	if s.PriorityExpander {
		p := watch("", cluster.ConfigMaps, PriorityExpander, "groups are chosen without their priorities")
		p.Namespace, p.Name = s.Namespace, cluster.PriorityConfigMap
		needs = append(needs, p)
	}
	if s.Acts {
		needs = append(needs, writes(s)...)
	}
	if s.Acts && s.DeletionCost {
		needs = append(needs, row("", "pods", "patch", ScaleIn, "no pod gets a deletion cost, so scale-in is not steered"))
	}
	if s.Acts && s.ReplacePodsFirst != nil && (s.Policy == nil || !s.Policy.Alone) {
		needs = append(needs, ReplacingFirst(*s.ReplacePodsFirst)...)
	}
	return slices.Concat(needs, s.Capacity.needs(s.Acts), s.Provider, machines(s))
}

func watches() []Permission {
	const (
		all      = "no node is added or removed"
		claims   = "pods with volume claims are not moved, and may get no new node"
		devices  = "pods with resource claims are not moved, and may get no new node"
		storage  = "storage.k8s.io"
		resource = "resource.k8s.io"
	)
	taintRules := watch(resource, cluster.DeviceTaintRules, Devices, "pods with resource claims are not moved")
	taintRules.Optional = true
	return []Permission{
		watch("", cluster.Nodes, Planning, all),
		watch("", cluster.Pods, Planning, all),
		watch("", cluster.Namespaces, Planning, "no node is removed and no pod is moved, since a pause cannot be seen"),
		watch("", cluster.Services, Planning, "the scheduler's default spreading is predicted less well"),
		watch("", cluster.ReplicationControllers, Planning, "pods of ReplicationControllers may keep their nodes"),
		watch("apps", cluster.ReplicaSets, Planning, "pods of ReplicaSets may keep their nodes"),
		watch("apps", cluster.StatefulSets, Planning, "pods of StatefulSets may keep their nodes"),
		watch("apps", cluster.DaemonSets, Planning, "the room that DaemonSets take on a new node may be underestimated"),
		watch("batch", cluster.Jobs, Planning, "pods of Jobs may keep their nodes"),
		watch("policy", cluster.PDBs, ScaleDown, "no node is drained"),
		watch("", cluster.Volumes, Volumes, claims),
		watch("", cluster.VolumeClaims, Volumes, claims),
		watch(storage, cluster.StorageClasses, Volumes, claims),
		watch(storage, cluster.CSINodes, Volumes, claims),
		watch(storage, cluster.CSIDrivers, Volumes, claims),
		watch(storage, cluster.StorageCapacities, Volumes, claims),
		watch(storage, cluster.VolumeAttachments, Volumes, "attachments are read from each node's status, which can lag"),
		watch(resource, cluster.ResourceClaims, Devices, devices),
		watch(resource, cluster.ResourceSlices, Devices, devices),
		watch(resource, cluster.DeviceClasses, Devices, devices),
		taintRules,
	}
}

func writes(s Setup) []Permission {
	needs := []Permission{
		row("", "nodes", "get update", ScaleDown, "no node is removed"),
		row("", "pods/eviction", "create", ScaleDown, "no node is drained"),
		row("", "events", "create", Events, "no events are recorded"),
	}
	for _, p := range []Permission{
		row("", "pods", "get", Steering, "bursts are not steered"),
		row("", "pods/status", "update", Steering, "bursts are not steered"),
	} {
		p.Optional = true
		needs = append(needs, p)
	}
	if s.Policy != nil && s.Policy.Alone {
		needs = s.Policy.movesOnlyWrites()
	}
	// RBAC cannot limit a create by name, so each object of our own takes two rows.
	own := func(group, resource, namespace, name string, f Feature, without string) {
		create := row(group, resource, "create", f, without)
		keep := row(group, resource, "get update", f, without)
		create.Namespace = namespace
		keep.Namespace = namespace
		keep.Name = name
		needs = append(needs, create, keep)
	}
	if s.StatusConfigMap != "" {
		own("", "configmaps", s.Namespace, s.StatusConfigMap, Status,
			"the status is not written, and a restart forgets back-offs")
	}
	if s.Lease != "" {
		own("coordination.k8s.io", "leases", cmp.Or(s.LeaseNamespace, s.Namespace), s.Lease, LeaderElection,
			"this replica cannot lead, so it does nothing")
	}
	return needs
}

// ReplacingFirst is the rows for starting a pod's replacement first. No role has them unless the user asks, and they
// are optional unless the flag is set. Where OwnerReferencesPermissionEnforcement is on, as in OpenShift, a change to
// a pod's owners needs delete.
func ReplacingFirst(flag bool) []Permission {
	const without = "pods whose replacements must start first are not moved"
	needs := []Permission{
		row("", "pods", "patch delete", ReplaceFirst, without),
		row("apps", "deployments", "get", ReplaceFirst, without),
	}
	for i := range needs {
		needs[i].Optional = !flag
	}
	return needs
}

const clusterAPI, machineAPI = "cluster.x-k8s.io", "machine.openshift.io"

const healthChecks = "machinehealthchecks"

func machines(s Setup) []Permission {
	var needs []Permission
	add := func(api string, scalables ...string) {
		needs = append(needs, FindGroups(api, "machines"))
		for _, resource := range scalables {
			needs = append(needs, FindGroups(api, resource))
			if s.Acts {
				needs = append(needs, ResizeGroups(api, resource))
			}
		}
		if s.Acts {
			needs = append(needs, MarkMachines(api))
		}
	}
	if s.ClusterAPI {
		add(clusterAPI, "machinedeployments", "machinesets", "machinepools")
		needs = append(needs,
			row("infrastructure."+clusterAPI, "*", "list watch", Machines, "empty groups need capacity annotations"))
	}
	if s.MachineAPI {
		add(machineAPI, "machinesets")
		needs = append(needs, FindGroups(machineAPI, healthChecks))
	}
	return needs
}

// FindGroups is the row for watching one resource of a machine API.
func FindGroups(api, resource string) Permission {
	if resource == healthChecks {
		p := row(api, resource, "list watch", Machines, "--repair-nodes repairs no node")
		p.Optional = true
		return p
	}
	return row(api, resource, "list watch", Machines, "the groups that rest on them are not scaled")
}

// ResizeGroups is the row for setting the replicas of one resource of a machine API. Writing either the object or
// its scale will do; the row names the way that cluster-autoscaler's role for that API allows.
func ResizeGroups(api, resource string) Permission {
	const without = "those groups cannot be resized"
	if api == machineAPI {
		return row(api, resource+"/scale", "patch", Machines, without)
	}
	return row(api, resource, "update", Machines, without)
}

// MarkMachines is the row for choosing which machine of a group goes.
func MarkMachines(api string) Permission {
	return row(api, "machines", "get update", Machines, "no machine is removed")
}

func row(group, resource, verbs string, f Feature, without string) Permission {
	return Permission{Group: group, Resource: resource, Verbs: strings.Fields(verbs), Feature: f, Without: without}
}

func watch(group string, kind cluster.Kind, f Feature, without string) Permission {
	p := row(group, string(kind), "list watch", f, without)
	p.Kind = kind
	return p
}
