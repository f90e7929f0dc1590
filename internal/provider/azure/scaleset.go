package azure

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// of reads one of the SDK's fields, any of which may be nil.
func of[T any](p *T) (value T) {
	if p != nil {
		return *p
	}
	return value
}

// scaleSet is one read of a set.
type scaleSet struct {
	armcompute.VirtualMachineScaleSetProperties

	id, name, location, etag string
	state                    string // of provisioning, in lower case
	owner                    string // set only by a refresh
	sku                      armcompute.SKU
	capacity                 int
	flexible                 bool
	zones, sizes             []string
	tags                     map[string]string
	profile                  armcompute.VirtualMachineScaleSetVMProfile
}

func newScaleSet(raw armcompute.VirtualMachineScaleSet) *scaleSet {
	p := of(raw.Properties)
	s := &scaleSet{
		VirtualMachineScaleSetProperties: p, id: of(raw.ID), name: of(raw.Name), etag: of(raw.Etag),
		location: strings.ToLower(strings.ReplaceAll(of(raw.Location), " ", "")), state: strings.ToLower(of(p.ProvisioningState)),
		sku: of(raw.SKU), capacity: int(of(of(raw.SKU).Capacity)), tags: map[string]string{},
		flexible: of(p.OrchestrationMode) == armcompute.OrchestrationModeFlexible, profile: of(p.VirtualMachineProfile),
	}
	for key, value := range raw.Tags {
		s.tags[key] = of(value)
	}
	for _, zone := range raw.Zones {
		s.zones = append(s.zones, of(zone))
	}
	slices.Sort(s.zones)
	for _, size := range of(p.SKUProfile).VMSizes {
		s.sizes = append(s.sizes, of(of(size).Name))
	}
	if len(s.sizes) == 0 {
		s.sizes = []string{of(s.sku.Name)}
	}
	return s
}

func (s *scaleSet) tag(name string) string {
	for key, value := range s.tags {
		if strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}

func (s *scaleSet) onAKS() bool  { return s.tag("aks-managed-poolName") != "" }
func (s *scaleSet) pool() string { return cmp.Or(s.tag("aks-managed-poolName"), s.tag("poolName")) }
func (s *scaleSet) spot() bool {
	return of(s.profile.Priority) == armcompute.VirtualMachinePriorityTypesSpot
}

func (s *scaleSet) mostVMs() int {
	if of(s.SinglePlacementGroup) && !s.flexible {
		return 100
	}
	return 1000
}

func (s *scaleSet) clusterTag() string {
	return cmp.Or(s.tag("cluster-autoscaler-name"), s.tag("KubernetesCluster"))
}

// ownerAmong is the cluster that the set's VMs join, or empty if nothing says. An AKS cluster has a resource group to
// itself, which may also hold sets that a user has made and tagged like its pools.
func (s *scaleSet) ownerAmong(all []*scaleSet) string {
	name := s.clusterTag()
	if s.onAKS() || name != "" && slices.ContainsFunc(all, func(o *scaleSet) bool { return o.onAKS() && o.clusterTag() == name }) {
		return parseProviderID("azure://" + s.id).resourceGroup
	}
	return name
}

func imageName(storage *armcompute.ImageReference) string {
	i := of(storage)
	return strings.ToLower(cmp.Or(of(i.ID), of(i.SharedGalleryImageID), of(i.CommunityGalleryImageID), of(i.Version)))
}

// vm is one read of a VM.
type vm struct {
	// id has a part of the VM's unique ID, since Azure may give its name and its instanceID to a later one.
	id, instanceID, providerID, hostname string

	state, power      string // in lower case
	size, zone, image string
	created           time.Time
	failure           *cluster.Failure // unless it works, or may yet
	protected         bool
	oldModel          bool
}

var resourceGroupPart = regexp.MustCompile(`(?i)/resourceGroups/[^/]+`)

// newVM spells the provider ID as the cloud controller does.
func newVM(id, name string, uniqueID, state *string, zones []*string) vm {
	m := vm{id: name, state: strings.ToLower(of(state))}
	m.providerID = "azure://" + resourceGroupPart.ReplaceAllStringFunc(id, func(part string) string {
		return "/resourceGroups/" + strings.ToLower(part[len("/resourceGroups/"):])
	})
	if unique, _, _ := strings.Cut(of(uniqueID), "-"); unique != "" {
		m.id += "@" + unique
	}
	if len(zones) > 0 {
		m.zone = of(zones[0])
	}
	return m
}

func (s *scaleSet) uniformVM(raw armcompute.VirtualMachineScaleSetVM) vm {
	p, number := of(raw.Properties), of(raw.InstanceID)
	m := newVM(cmp.Or(of(raw.ID), s.id+"/virtualMachines/"+number), s.name+"_"+number, p.VMID, p.ProvisioningState, raw.Zones)
	m.instanceID, m.hostname, m.created = number, of(of(p.OSProfile).ComputerName), of(p.TimeCreated)
	m.size, m.image = cmp.Or(string(of(of(p.HardwareProfile).VMSize)), of(of(raw.SKU).Name)), imageName(of(p.StorageProfile).ImageReference)
	m.protected = of(of(p.ProtectionPolicy).ProtectFromScaleIn) || of(of(p.ProtectionPolicy).ProtectFromScaleSetActions)
	m.oldModel = p.LatestModelApplied != nil && !*p.LatestModelApplied
	s.readStatuses(&m, of(p.InstanceView).Statuses, s.spot())
	return m
}

// flexibleVM reports false for a VM of another set, or of none.
func (s *scaleSet) flexibleVM(raw armcompute.VirtualMachine) (vm, bool) {
	p, name := of(raw.Properties), of(raw.Name)
	provider, _, _ := strings.Cut(s.id, "/virtualMachineScaleSets/")
	m := newVM(cmp.Or(of(raw.ID), provider+"/virtualMachines/"+name), name, p.VMID, p.ProvisioningState, raw.Zones)
	m.instanceID, m.hostname, m.created = name, of(of(p.OSProfile).ComputerName), of(p.TimeCreated)
	m.size, m.image = string(of(of(p.HardwareProfile).VMSize)), imageName(of(p.StorageProfile).ImageReference)
	s.readStatuses(&m, of(p.InstanceView).Statuses, of(p.Priority) == armcompute.VirtualMachinePriorityTypesSpot)
	return m, strings.EqualFold(of(of(p.VirtualMachineScaleSet).ID), s.id)
}

// readStatuses finds the power state, and whether the VM has failed. One that runs has not, unless its boot script has:
// the state Failed then comes from a later update. A failure matters only while the VM has no node.
func (s *scaleSet) readStatuses(m *vm, statuses []*armcompute.InstanceViewStatus, spot bool) {
	why := refusal{Message: "its provisioning state is Failed"}
	for _, status := range statuses {
		switch parts := strings.Split(of(of(status).Code), "/"); {
		case len(parts) == 2 && strings.EqualFold(parts[0], "PowerState"):
			m.power = strings.ToLower(parts[1])
		case len(parts) == 3 && strings.EqualFold(parts[1], "failed"):
			why = refusal{Code: parts[2], Message: of(status.Message)}
		}
	}
	runs := m.power == "running" || m.power == "starting"
	switch {
	case m.state == "failed" && (!runs || strings.Contains(strings.ToLower(why.Message), "vmsscse")):
		m.failure = why.failure(cluster.Other, "")
	case m.deallocated() && spot && of(s.profile.EvictionPolicy) != armcompute.VirtualMachineEvictionPolicyTypesDelete:
		m.failure = &cluster.Failure{Kind: cluster.StockOut, Message: "Azure has evicted the spot VM, and left it deallocated"}
	}
}

func (m *vm) deallocated() bool {
	return m.state != "creating" && strings.HasPrefix(m.power, "deallocat")
}
