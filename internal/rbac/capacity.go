package rbac

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
)

// The features of cluster-autoscaler's own kinds. Each is off by default.
const (
	Requests Feature = "ProvisioningRequests"
	Buffers  Feature = "CapacityBuffers"
	Quotas   Feature = "CapacityQuotas"
)

// Capacity says which of those kinds are turned on.
type Capacity struct {
	Requests bool
	// BufferStatus resolves buffers and writes their status, and BufferRoom keeps room for them.
	BufferStatus, BufferRoom bool
	Quotas                   bool
}

func (c Capacity) needs(acts bool) (needs []Permission) {
	write := func(resource, verb string, f Feature, without string) {
		if acts {
			needs = append(needs, row(custom.Autoscaling, resource, verb, f, without))
		}
	}
	buffers := c.BufferStatus || c.BufferRoom
	if c.Requests || buffers {
		feature := Buffers
		if c.Requests {
			feature = Requests
		}
		needs = append(needs, watch("", cluster.PodTemplates, feature, "no room is kept for what names a PodTemplate"))
	}
	if c.Requests {
		needs = append(needs, watchCustom(custom.ProvisioningRequests, Requests, "no ProvisioningRequest is served"))
		write("provisioningrequests/status", "update", Requests, "no ProvisioningRequest is answered")
		write("provisioningrequests", "delete", Requests, "ProvisioningRequests that have ended are not deleted")
	}
	if buffers {
		needs = append(needs, watchCustom(custom.CapacityBuffers, Buffers, "no CapacityBuffer gets room"))
		write("capacitybuffers/status", "update", Buffers, "the status of CapacityBuffers is not written")
	}
	if c.BufferStatus {
		needs = append(needs,
			watch("apps", cluster.Deployments, Buffers, "the buffer of a Deployment that has no pods gets no room"),
			watch("", cluster.ResourceQuotas, Buffers, "ResourceQuotas do not limit CapacityBuffers"))
	}
	if c.Quotas {
		needs = append(needs, watchCustom(custom.CapacityQuotas, Quotas, "no CapacityQuota is enforced"))
		write("capacityquotas/status", "patch", Quotas, "the status of CapacityQuotas is not written")
	}
	return needs
}

// watchCustom is the row for watching the custom.Type with this ID.
func watchCustom(id string, f Feature, without string) Permission {
	t := custom.ByID(id)
	p := row(t.Group, t.Resource, "list watch", f, without)
	p.Kind = cluster.Kind(id)
	return p
}
