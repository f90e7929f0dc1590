package gce

import (
	"slices"

	"google.golang.org/api/compute/v1"
)

// withUpkeep returns a group's members, each with whether it is outdated and what else would replace it.
func (m *mig) withUpkeep() []member {
	var updatedBy, repairedBy string
	if m.UpdatePolicy != nil && m.UpdatePolicy.Type == "PROACTIVE" {
		updatedBy = "its instance group's updater"
	}
	if slices.ContainsFunc(m.AutoHealingPolicies, func(p *compute.InstanceGroupManagerAutoHealingPolicy) bool {
		return p.HealthCheck != ""
	}) {
		repairedBy = "its instance group's autohealing"
	}
	// The Compute API does not show whether a pool's auto-repair is on, as it is by default. A group whose template
	// is unknown may be a pool too.
	if m.template == nil || m.template.labels[poolLabel] != "" {
		updatedBy, repairedBy = "GKE's upgrades", "GKE's auto-repair"
	}
	members := slices.Clone(m.members)
	for i := range members {
		vm := &members[i]
		vm.UpdatedBy, vm.RepairedBy = updatedBy, repairedBy
		canary := slices.ContainsFunc(m.Versions, func(v *compute.InstanceGroupManagerVersion) bool {
			return lastSegment(v.InstanceTemplate) == lastSegment(vm.template)
		})
		if m.outdated(*vm) && !canary {
			vm.Outdated = "its instance template is " + lastSegment(vm.template) + ", not " + lastSegment(templateOf(m.manager))
		}
	}
	return members
}
