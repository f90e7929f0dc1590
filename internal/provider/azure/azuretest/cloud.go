// Package azuretest is a fake of Azure's scale sets, with the traps of the real ones. Start at [New].
//
// It serves Resource Manager, the sign-in and the price list over HTTP. Its replies are written without the SDK's types.
package azuretest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

// Where everything is.
const (
	Subscription  = "00000000-0000-0000-0000-000000000000"
	ResourceGroup = "MC_shop_prod_eastus"
	Location      = "eastus"
	// Discovery is the flag's value that finds the sets of the cluster "prod".
	Discovery = "label:cluster-autoscaler-enabled=true,cluster-autoscaler-name=prod"
	// SoldOut is the message of a failed allocation.
	SoldOut = "Allocation failed. We do not have sufficient capacity for the requested VM size in this zone."

	compute = "/subscriptions/" + Subscription + "/resourceGroups/" + ResourceGroup + "/providers/Microsoft.Compute/"
)

// StockOut is what a failed allocation leaves behind. Azure has been reported to do each.
type StockOut int

// The kinds of stock-out.
const (
	InStock StockOut = iota
	FailedVMs
	CapacityFallsBack
	CapacityStays
)

// Set is a scale set. Only Name is required.
type Set struct {
	Name, Size     string
	Cluster        string // "prod" if empty
	Capacity       int
	Flexible, Spot bool
	Zones          []string
	Tags           map[string]string // beside those for discovery, and limits of 0 and 10; an empty value removes one
	Image          string
	Properties     map[string]any // further ones
	Pool           map[string]any // the properties of its AKS node pool

	Stock StockOut
	Quota int  // the highest capacity that is granted, if not zero
	Slow  bool // a scale-up makes no VM until this is cleared
	// CountsDeleting keeps a VM in the capacity until it has gone. CapacityLag is only added to what reads show.
	CountsDeleting bool
	CapacityLag    int
	ReusesIDs      bool
	RefusesForce   bool

	VMs []*VM
	// Victims are the VMs that Azure has chosen to delete, to meet a capacity.
	Victims []string

	etag, made int
	pending    *operation
	failed     bool
}

// VM is a machine of a set.
type VM struct {
	// ID is the provider's Instance.ID, and Hostname is that too unless it is changed.
	ID, Hostname, ProviderID string
	State, Power             string
	Status, Message          string // of a failure
	Size, Zone, Image        string
	Protected, OldModel      bool
	Held                     bool // its deletion does not end
	NoResourceID             bool
	Inactive                 bool // it has gone, and only listings still show it

	name, instanceID, uniqueID, path string
	created                          time.Time
}

type operation struct{ status, code, message string }

// Cloud is one resource group.
type Cloud struct {
	// Before, if set, is called before each request is served, with its [Action].
	Before func(action string)

	mu         sync.Mutex
	sets       map[string]*Set // by name in lower case
	operations []*operation
	replies    map[string]reply
	calls      map[string]int
	loseReply  bool
}

// New has no sets, and refuses what a role on the node resource group does not cover.
func New() *Cloud {
	c := &Cloud{sets: map[string]*Set{}, replies: map[string]reply{}, calls: map[string]int{}}
	c.Refuse(ListSizes, 403, "AuthorizationFailed", "The client does not have authorization over the subscription.")
	return c
}

// Options point the SDK at an endpoint.
func Options(endpoint string, transport policy.Transporter) azcore.ClientOptions {
	return azcore.ClientOptions{Transport: transport, Cloud: cloud.Configuration{
		ActiveDirectoryAuthorityHost: endpoint,
		Services:                     map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: endpoint, Audience: endpoint}},
	}}
}

// Credential has the fake's token without asking for it.
type Credential struct{}

// GetToken implements azcore.TokenCredential.
func (Credential) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: token, ExpiresOn: time.Now().Add(time.Hour)}, nil
}

// Add makes a set with running VMs, and returns its name.
func (c *Cloud) Add(s Set) string {
	tags := map[string]string{
		"cluster-autoscaler-enabled": "true", "cluster-autoscaler-name": cmp.Or(s.Cluster, "prod"), "min": "0", "max": "10",
	}
	maps.Copy(tags, s.Tags)
	maps.DeleteFunc(tags, func(_, value string) bool { return value == "" })
	s.Tags, s.Size, s.Image = tags, cmp.Or(s.Size, "Standard_D2s_v3"), cmp.Or(s.Image, "/images/1")
	for range s.Capacity {
		s.addVM()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sets[strings.ToLower(s.Name)] = &s
	return s.Name
}

// Edit changes a set, and lets Azure act on that. It does not move the ETag.
func (c *Cloud) Edit(name string, change func(*Set)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sets[strings.ToLower(name)]
	change(s)
	s.settle()
}

// Scale is someone else's write of a capacity.
func (c *Cloud) Scale(name string, capacity int) {
	c.Edit(name, func(s *Set) { c.scale(s, capacity) })
}

// Get returns a copy of a set.
func (c *Cloud) Get(name string) (copied Set) {
	c.Edit(name, func(s *Set) {
		copied, copied.VMs = *s, nil
		for _, m := range s.VMs {
			copied.VMs = append(copied.VMs, new(*m))
		}
	})
	return copied
}

// Live lists the VMs that are not being deleted.
func (s Set) Live() []*VM {
	return slices.DeleteFunc(slices.Clone(s.VMs), func(m *VM) bool { return m.State == "Deleting" || m.Inactive })
}

// IDs are those of the live VMs.
func (s Set) IDs() (ids []string) {
	for _, m := range s.Live() {
		ids = append(ids, m.ID)
	}
	return ids
}

// Delete begins the deletion of a VM by its ID, as an eviction does too.
func (s *Set) Delete(id string) {
	for _, m := range s.Live() {
		if m.ID == id {
			m.State = "Deleting"
			if !s.CountsDeleting {
				s.Capacity--
			}
		}
	}
}

func (s *Set) addVM() *VM {
	number := s.made
	if s.ReusesIDs {
		for number = 0; slices.ContainsFunc(s.VMs, func(m *VM) bool { return m.instanceID == strconv.Itoa(number) }); {
			number++
		}
	}
	s.made++
	m := &VM{
		State: "Succeeded", Power: "running", Size: s.Size, Image: s.Image, created: time.Now(),
		name: fmt.Sprint(s.Name, "_", number), instanceID: strconv.Itoa(number), uniqueID: fmt.Sprintf("%08x", s.made),
	}
	m.path = compute + "virtualMachineScaleSets/" + s.Name + "/virtualMachines/" + m.instanceID
	if s.Flexible {
		m.name = s.Name + "_" + m.uniqueID
		m.instanceID, m.path = m.name, compute+"virtualMachines/"+m.name
	}
	if len(s.Zones) > 0 {
		m.Zone = s.Zones[number%len(s.Zones)]
	}
	m.ID = m.name + "@" + m.uniqueID
	m.Hostname, m.ProviderID = m.ID, "azure://"+strings.Replace(m.path, ResourceGroup, strings.ToLower(ResourceGroup), 1)
	s.VMs = append(s.VMs, m)
	return m
}

// size is what Azure holds against the capacity.
func (s *Set) size() int {
	if s.CountsDeleting {
		return len(s.VMs)
	}
	return len(s.Live())
}

// scale takes a capacity, and returns the number of its operation.
func (c *Cloud) scale(s *Set, capacity int) int {
	if capacity != s.Capacity {
		s.etag++
	}
	if s.pending != nil {
		*s.pending = operation{"Canceled", "OperationPreempted", "Operation execution has been preempted."}
	}
	s.Capacity, s.pending, s.failed = capacity, &operation{status: "InProgress"}, false
	for s.size() > capacity && len(s.Live()) > 0 {
		victim := s.Live()[len(s.Live())-1]
		s.Victims = append(s.Victims, victim.ID)
		s.VMs = slices.DeleteFunc(s.VMs, func(m *VM) bool { return m == victim })
	}
	c.operations = append(c.operations, s.pending)
	return len(c.operations) - 1
}

// settle ends the deletions and the scale-up that nothing holds. A capacity is filled only by its own operation.
func (s *Set) settle() {
	before := len(s.VMs)
	s.VMs = slices.DeleteFunc(s.VMs, func(m *VM) bool { return m.State == "Deleting" && !m.Held })
	if s.CountsDeleting {
		s.Capacity -= before - len(s.VMs)
	}
	if s.pending == nil || s.Slow {
		return
	}
	s.pending.status = "Succeeded"
	for range s.Capacity - s.size() {
		switch s.Stock {
		case InStock:
			s.addVM()
			continue
		case FailedVMs:
			m := s.addVM()
			m.State, m.Power, m.Status, m.Message = "Failed", "", "ZonalAllocationFailed", SoldOut
		case CapacityFallsBack:
			s.Capacity--
		case CapacityStays:
		}
		*s.pending, s.failed = operation{"Failed", "ZonalAllocationFailed", SoldOut}, true
	}
	s.pending = nil
}
