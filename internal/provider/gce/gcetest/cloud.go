// Package gcetest is a stateful fake of the Compute API and of the metadata server, on loopback.
package gcetest

import (
	"cmp"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/api/compute/v1"
)

// What the fake's one project is called, where its metadata server is, and two secrets that nothing may print.
const (
	Project = "demo"
	Region  = "us-central1"
	Zone    = Region + "-a"
	Token   = "ya29.secret-token"
	Secret  = "secret-kubelet-key"

	base = "https://www.googleapis.com/compute/v1/projects/" + Project
)

// Zones are those of the Region.
var Zones = []string{Zone, Region + "-b", Region + "-c"}

// Group describes a managed instance group and its template. Only Name must be set.
type Group struct {
	Name, Zone string
	Size       int
	// Template is the name of a template that groups may share. The first of them defines it by the fields below.
	Template    string
	Cluster     string // "prod" if empty; "-" for a template with no kube-env
	Pool        string
	MachineType string // e2-standard-4 if empty
	Labels      string // more of node_labels
	Edit        func(*compute.InstanceTemplate)
	// Slice, if set, is the only size but zero that the group takes. It then refuses requests that name machines.
	Slice int
}

// VM is a machine that has booted.
type VM struct{ Name, ProviderID, Pool string }

// Cloud is one project. Set its fields before the first request.
type Cloud struct {
	// HostCluster is the metadata server's cluster-name, if it has one.
	HostCluster string
	// Booted and Deleted are told of each VM that a request makes or takes away.
	Booted, Deleted func(VM)
	// PageSize is the most items in a reply.
	PageSize int

	mu         sync.Mutex
	groups     map[string]*group // by ID
	templates  map[string]*compute.InstanceTemplate
	operations map[string]*operation // by name, which holds the request ID
	calls      []string
	refusals   map[string]Refusal
	lose       int
	serial     uint64
	held       map[string]bool // by provider ID: deletions that do not end
}

type group struct {
	Group

	manager  *compute.InstanceGroupManager
	members  []*compute.ManagedInstance
	failWith *compute.ManagedInstanceLastAttemptErrorsErrors
}

// New returns an empty project, which is an http.Handler for both the API and the metadata server.
func New() *Cloud {
	return &Cloud{
		Booted: func(VM) {}, Deleted: func(VM) {}, PageSize: 500, refusals: map[string]Refusal{}, held: map[string]bool{},
		groups: map[string]*group{}, templates: map[string]*compute.InstanceTemplate{}, operations: map[string]*operation{},
	}
}

// Serve listens until the test ends. It returns the value for GCE_METADATA_HOST, and a file for --cloud-config that
// holds the API's address and then the given lines.
func (c *Cloud) Serve(t testing.TB, lines ...string) (metadataHost, cloudConfig string) {
	t.Helper()
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	cloudConfig = filepath.Join(t.TempDir(), "gce.conf")
	content := "[global]\napi-endpoint = " + server.URL + "/compute/v1/\n" + strings.ReplaceAll(strings.Join(lines, "\n"), "$URL", server.URL)
	if err := os.WriteFile(cloudConfig, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return server.Listener.Addr().String(), cloudConfig
}

// ID is the URL of a group.
func ID(zone, name string) string { return base + "/zones/" + zone + "/instanceGroups/" + name }

// Add makes a group of running machines, and returns its ID.
func (c *Cloud) Add(spec Group) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	spec.Zone, spec.Cluster, spec.Pool = cmp.Or(spec.Zone, Zone), cmp.Or(spec.Cluster, "prod"), cmp.Or(spec.Pool, spec.Name)
	c.serial++
	g := &group{Group: spec, manager: &compute.InstanceGroupManager{
		Id: c.serial, Name: spec.Name, Zone: base + "/zones/" + spec.Zone, BaseInstanceName: strings.TrimSuffix(spec.Name, "-grp"),
		SelfLink: base + "/zones/" + spec.Zone + "/instanceGroupManagers/" + spec.Name, InstanceTemplate: c.define(spec),
		TargetSize: int64(spec.Size), Status: &compute.InstanceGroupManagerStatus{},
	}}
	for i := range spec.Size {
		in := g.newMember(fmt.Sprintf("%s-%04d", g.manager.BaseInstanceName, i))
		in.CurrentAction, in.InstanceStatus = "NONE", "RUNNING"
	}
	c.groups[ID(spec.Zone, spec.Name)] = g
	return ID(spec.Zone, spec.Name)
}

func (c *Cloud) define(spec Group) (url string) {
	name := cmp.Or(spec.Template, spec.Name)
	if c.templates[name] == nil {
		c.serial++
		t := &compute.InstanceTemplate{Id: c.serial, Name: name, Properties: &compute.InstanceProperties{
			MachineType: cmp.Or(spec.MachineType, "e2-standard-4"), Metadata: &compute.Metadata{},
			Disks: []*compute.AttachedDisk{{Boot: true, InitializeParams: &compute.AttachedDiskInitializeParams{DiskSizeGb: 100}}},
		}}
		if spec.Cluster != "-" {
			t.Properties.Metadata.Items = []*compute.MetadataItems{{Key: "kube-env", Value: new(fmt.Sprintf(
				"AUTOSCALER_ENV_VARS: kube_reserved=cpu=80m,memory=2662Mi,ephemeral-storage=41Gi;node_labels=cloud.google.com/gke-nodepool=%s,%s;"+
					"arch=amd64;os=linux;os_distribution=cos;evictionHard=memory.available=100Mi,nodefs.available=10%%\nCLUSTER_NAME: %s\nKUBELET_KEY: %s\n",
				spec.Pool, spec.Labels, spec.Cluster, Secret))}}
		}
		if c.templates[name] = t; spec.Edit != nil {
			spec.Edit(t)
		}
	}
	return base + "/global/instanceTemplates/" + name
}

func (g *group) newMember(name string) *compute.ManagedInstance {
	in := &compute.ManagedInstance{
		Name: name, Instance: g.manager.Zone + "/instances/" + name, CurrentAction: "CREATING",
		Version: &compute.ManagedInstanceVersion{InstanceTemplate: g.manager.InstanceTemplate},
	}
	g.members = append(g.members, in)
	return in
}

func (g *group) vm(in *compute.ManagedInstance) VM {
	return VM{in.Name, "gce://" + Project + "/" + g.Zone + "/" + in.Name, g.Pool}
}

// advance finishes what the group was doing. It runs after each listing of its machines, so every state is seen.
func (c *Cloud) advance(g *group) {
	g.members = slices.DeleteFunc(g.members, func(in *compute.ManagedInstance) bool {
		switch {
		case in.CurrentAction == "DELETING" && c.held[g.vm(in).ProviderID]:
			return false
		case in.CurrentAction == "DELETING" && in.InstanceStatus != "":
			c.Deleted(g.vm(in))
		case in.CurrentAction != "CREATING":
		case g.failWith != nil:
			in.LastAttempt = &compute.ManagedInstanceLastAttempt{Errors: &compute.ManagedInstanceLastAttemptErrors{
				Errors: []*compute.ManagedInstanceLastAttemptErrorsErrors{g.failWith}}}
		default:
			in.CurrentAction, in.InstanceStatus = "NONE", "RUNNING"
			c.Booted(g.vm(in))
		}
		return in.CurrentAction == "DELETING"
	})
}

func (c *Cloud) with(id string, do func(*group)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do(c.groups[id])
}

// Fail makes every new machine of a group fail with an error.
func (c *Cloud) Fail(id, code, message string) {
	c.with(id, func(g *group) {
		g.failWith = &compute.ManagedInstanceLastAttemptErrorsErrors{Code: code, Message: message}
	})
}

// SoldOut is the message of SellOut.
const SoldOut = "The zone does not have enough resources available to fulfill the request"

// SellOut makes every new machine of a group fail for lack of stock.
func (c *Cloud) SellOut(id string) { c.Fail(id, "ZONE_RESOURCE_POOL_EXHAUSTED", SoldOut+".") }

// Edit changes a group or its machines behind the client's back.
func (c *Cloud) Edit(id string, edit func(*compute.InstanceGroupManager, []*compute.ManagedInstance)) {
	c.with(id, func(g *group) { edit(g.manager, g.members) })
}

// Retemplate gives a group a new template with the same contents, as an upgrade does.
func (c *Cloud) Retemplate(id, name string) {
	c.with(id, func(g *group) { g.Template = name; g.manager.InstanceTemplate = c.define(g.Group) })
}

// Hold keeps a machine's deletion from ending until release is called.
func (c *Cloud) Hold(providerID string) (release func()) {
	c.with("", func(*group) { c.held[providerID] = true })
	return func() { c.with("", func(*group) { delete(c.held, providerID) }) }
}

// DeleteTemplate takes an instance template away.
func (c *Cloud) DeleteTemplate(name string) { c.with("", func(*group) { delete(c.templates, name) }) }

// EditTemplate changes an instance template, which the real cloud does not allow: do it before the first request.
func (c *Cloud) EditTemplate(name string, edit func(*compute.InstanceTemplate)) {
	c.with("", func(*group) { edit(c.templates[name]) })
}

// Delete takes a group away.
func (c *Cloud) Delete(id string) { c.with(id, func(*group) { delete(c.groups, id) }) }

// Size returns a group's target.
func (c *Cloud) Size(id string) (n int) {
	c.with(id, func(g *group) { n = int(g.manager.TargetSize) })
	return n
}

// Machines returns the provider IDs of a group's machines that are not being deleted.
func (c *Cloud) Machines(id string) (ids []string) {
	c.with(id, func(g *group) {
		for _, in := range g.members {
			if in.CurrentAction != "DELETING" {
				ids = append(ids, g.vm(in).ProviderID)
			}
		}
	})
	return ids
}

// LoseReplies lets the next n writes take effect, and drops their connections.
func (c *Cloud) LoseReplies(n int) { c.with("", func(*group) { c.lose = n }) }

// Refusal is an HTTP error.
type Refusal struct {
	Status          int
	Reason, Message string
}

// Refuse answers so to each call whose line in Calls has this text. A zero Refusal ends that.
func (c *Cloud) Refuse(text string, r Refusal) { c.with("", func(*group) { c.refusals[text] = r }) }

// Calls counts the requests to the API whose line has this text. A line is the API's name for the method and the
// path, such as "instanceGroupManagers.get zones/us-central1-a/instanceGroupManagers/a".
func (c *Cloud) Calls(text string) (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, line := range c.calls {
		if strings.Contains(line, text) {
			n++
		}
	}
	return n
}

// Writes counts the requests to change a group.
func (c *Cloud) Writes() int {
	return c.Calls(".createInstances ") + c.Calls(".deleteInstances ") + c.Calls(".resize ")
}
