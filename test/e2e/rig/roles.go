package rig

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
)

// Role is a list of permissions. Those here are cluster-autoscaler's, written out apart from the product's own table
// so that a change to that table cannot loosen them.
type Role []rbacv1.PolicyRule

// Allow returns a role with one rule.
func Allow(group string, verbs []string, resources ...string) Role {
	return Role{{APIGroups: []string{group}, Verbs: verbs, Resources: resources}}
}

func (r Role) named(name string) Role {
	r[0].ResourceNames = []string{name}
	return r
}

// Without returns the role with no rule for the given resources.
func (r Role) Without(resources ...string) (less Role) {
	for _, rule := range r {
		rule.Resources = slices.DeleteFunc(slices.Clone(rule.Resources), func(s string) bool { return slices.Contains(resources, s) })
		if len(rule.Resources) > 0 {
			less = append(less, rule)
		}
	}
	return less
}

func verbs(v ...string) []string { return v }

// WorkloadRole is what cluster-autoscaler's chart grants on the cluster that it scales, whatever the provider.
func WorkloadRole() Role {
	read := verbs("get", "list", "watch")
	return slices.Concat(
		Allow("", read, "nodes", "pods", "namespaces", "services", "replicationcontrollers", "podtemplates",
			"persistentvolumes", "persistentvolumeclaims", "configmaps"),
		Allow("apps", read, "daemonsets", "replicasets", "statefulsets"),
		Allow("batch", read, "jobs", "cronjobs"),
		Allow("storage.k8s.io", read, "storageclasses", "csinodes", "csidrivers", "csistoragecapacities", "volumeattachments"),
		Allow("resource.k8s.io", read, "resourceslices", "resourceclaims", "deviceclasses"),
		Allow("policy", verbs("list", "watch"), "poddisruptionbudgets"),

		Allow("", verbs("update"), "nodes", "pods/status"),
		Allow("", verbs("create"), "pods/eviction", "configmaps"),
		Allow("", verbs("create", "patch"), "events"),
		Allow("", verbs("update", "delete"), "configmaps").named("cluster-autoscaler-status"),
		Allow("coordination.k8s.io", verbs("create"), "leases"),
		Allow("coordination.k8s.io", verbs("get", "update"), "leases").named("cluster-autoscaler"),
	)
}

// ManagementRole is what cluster-autoscaler has on the cluster that holds the machines.
func (a API) ManagementRole() Role {
	if a == MachineAPI {
		return slices.Concat(
			Allow(a.Group, verbs("list", "watch"), "machinesets"),
			Allow(a.Group, verbs("get", "patch"), "machinesets/scale"),
			Allow(a.Group, verbs("get", "list", "watch", "update"), "machines"),
		)
	}
	return slices.Concat( // machinesets/scale is not among them
		Allow(a.Group, verbs("get", "list", "watch", "update"), "machines", "machinesets", "machinedeployments", "machinepools"),
		Allow(a.Group, verbs("get", "patch", "update"), "machinedeployments/scale", "machinepools/scale"),
		Allow(infrastructureGroup, verbs("get", "list", "watch"), "*"),
	)
}

// Role is all that cluster-autoscaler has on a cluster that holds its own machines.
func (a API) Role() Role { return slices.Concat(WorkloadRole(), a.ManagementRole()) }

// DeschedulerRole is what the descheduler's manifests grant.
func DeschedulerRole() Role {
	read := verbs("get", "list", "watch")
	return slices.Concat(
		Allow("", read, "nodes", "pods", "namespaces", "persistentvolumeclaims"),
		Allow("scheduling.k8s.io", read, "priorityclasses"),
		Allow("policy", read, "poddisruptionbudgets"),
		Allow("metrics.k8s.io", verbs("get", "list"), "nodes", "pods"),

		Allow("", verbs("create"), "pods/eviction"),
		Allow("events.k8s.io", verbs("create", "update"), "events"),
		Allow("coordination.k8s.io", verbs("create", "update"), "leases"),
		Allow("coordination.k8s.io", verbs("get", "patch", "delete"), "leases").named("descheduler"),
	)
}
