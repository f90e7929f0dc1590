// Package awstest is a fake of Auto Scaling, with the parts of EC2, EKS and the price list that the provider reads.
// Start at [New].
//
// Where AWS's behaviour is unconfirmed, the fake takes the more harmful answer: a second termination of an instance
// lowers the desired capacity again, and reads can trail writes. A group that has too many instances ends its oldest.
package awstest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

// What the fake's account is like.
const (
	Region     = "us-east-1"
	ClusterTag = "k8s.io/cluster-autoscaler/"
	SoldOut    = "We currently do not have sufficient m5.large capacity in the Availability Zone you requested. " +
		"Launching EC2 instance failed."
)

// Group is an Auto Scaling group with its launch template, which has the group's name. Only Name must be set.
type Group struct {
	Name              string
	Min, Max, Desired int      // Max is 10 by default
	Zones             []string // us-east-1a by default
	Cluster           string   // prod by default; it gives the usual tags
	Tags              map[string]string
	Suspended         []string
	Protected         bool // new instances are protected from scale-in
	// XML is any further content of the group's description, such as a MixedInstancesPolicy.
	XML string

	Type       string // m5.large by default
	Version    int    // of the launch template, which the group names as $Latest; 1 by default
	LaunchXML  string // further launchTemplateData
	NoTemplate bool   // the launch template has been deleted
	// Nodegroup, as JSON, makes it an EKS managed node group.
	Nodegroup  string
	Refreshing bool

	// Failure is the message with which launches fail, in FailingZones or else in all.
	Failure      string
	FailingZones []string
	// Slow keeps the group from launching, until it is unset.
	Slow bool

	Instances  []*Instance // oldest first
	Activities []Activity
	// Victims are the instances that the group has ended by its own choice.
	Victims  []string
	launched int
}

// Instance is one of a group's.
type Instance struct {
	ID, Zone, State      string
	Version              int
	Protected, Unhealthy bool
	Hooked               bool // a lifecycle hook holds its termination
}

// ProviderID is that of its node.
func (in *Instance) ProviderID() string { return "aws:///" + in.Zone + "/" + in.ID }

// Activity is one launch.
type Activity struct {
	Start                 time.Time
	Status, Message, Zone string
}

// Cloud is an http.Handler for all of the services. Its methods may be called from any goroutine.
type Cloud struct {
	// Before, if set, is called with the name of each call before it is served. Set it before the first.
	Before func(action string)

	mu        sync.Mutex
	groups    map[string]*Group
	frozen    map[string]string // each group's description, while reads lag
	calls     map[string]int
	refusals  map[string]string
	replies   map[string]string
	forms     map[string]string
	loseReply bool
}

// New has no groups, and like the usual IAM policies, it refuses to tell prices.
func New() *Cloud {
	return &Cloud{
		groups: map[string]*Group{}, calls: map[string]int{}, replies: map[string]string{}, forms: map[string]string{},
		refusals: map[string]string{"GetProducts": "AccessDenied", "DescribeSpotPriceHistory": "AccessDenied"},
	}
}

// Config sends every call to an address through a client. It makes one try for each.
func Config(address string, client *http.Client) sdk.Config {
	return sdk.Config{
		Region: Region, BaseEndpoint: &address, HTTPClient: client, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	}
}

// Add makes a group and its instances, and returns its name.
func (c *Cloud) Add(g Group) string {
	g.Max, g.Version = cmp.Or(g.Max, 10), cmp.Or(g.Version, 1)
	g.Type, g.Cluster = cmp.Or(g.Type, "m5.large"), cmp.Or(g.Cluster, "prod")
	if g.Zones == nil {
		g.Zones = []string{Region + "a"}
	}
	tags := map[string]string{
		ClusterTag + "enabled": "true", ClusterTag + g.Cluster: "owned", "kubernetes.io/cluster/" + g.Cluster: "owned",
	}
	if g.Nodegroup != "" {
		tags["eks:cluster-name"], tags["eks:nodegroup-name"] = g.Cluster, g.Name
	}
	maps.Copy(tags, g.Tags)
	g.Tags = tags
	c.mu.Lock()
	defer c.mu.Unlock()
	c.groups[g.Name] = &g
	for range g.Desired {
		g.Launch()
	}
	g.Activities = nil
	return g.Name
}

// Edit changes a group, which then acts on the change.
func (c *Cloud) Edit(name string, change func(*Group)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(c.groups[name])
	c.groups[name].reconcile()
}

// Get returns a copy of a group, which shares its instances.
func (c *Cloud) Get(name string) *Group {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := *c.groups[name]
	g.Instances = slices.Clone(g.Instances)
	return &g
}

// Lag makes the listing of groups show them as they are now, until it is called with false.
func (c *Cloud) Lag(on bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.frozen = map[string]string{}
	for name, g := range c.groups {
		if on {
			c.frozen[name] = g.describe()
		}
	}
}

// Refuse makes a call fail with AccessDenied, Throttling or another code. The empty code ends that.
func (c *Cloud) Refuse(action, code string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusals[action] = code
}

// Reply gives a read a fixed answer.
func (c *Cloud) Reply(action, body string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusals[action], c.replies[action] = "", body
}

// LoseReply lets the next write take effect, and answers it with a server error.
func (c *Cloud) LoseReply() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loseReply = true
}

// Calls counts the requests so far, by action.
func (c *Cloud) Calls() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.calls)
}

// LastRequest returns the body of an action's latest request.
func (c *Cloud) LastRequest(action string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.forms[action]
}

// Live returns the instances that count towards the desired capacity.
func (g *Group) Live() []*Instance {
	return slices.DeleteFunc(slices.Clone(g.Instances), func(in *Instance) bool {
		return in.State != "InService" && !strings.HasPrefix(in.State, "Pending")
	})
}

// IDs returns those of the Live instances.
func (g *Group) IDs() (ids []string) {
	for _, in := range g.Live() {
		ids = append(ids, in.ID)
	}
	return ids
}

// NextID is the ID of the instance that will be launched after so many more.
func (g *Group) NextID(after int) string { return fmt.Sprintf("i-%s-%03d", g.Name, g.launched+after+1) }

// zonesBySize returns the zones, the emptiest first, and their sizes.
func (g *Group) zonesBySize() ([]string, map[string]int) {
	sizes := map[string]int{}
	for _, in := range g.Live() {
		sizes[in.Zone]++
	}
	return slices.SortedStableFunc(slices.Values(g.Zones), func(a, b string) int { return sizes[a] - sizes[b] }), sizes
}

// Launch tries the zones in turn, whatever the desired capacity, and reports whether it made an instance.
func (g *Group) Launch() bool {
	zones, _ := g.zonesBySize()
	for _, zone := range zones {
		if g.Failure != "" && (g.FailingZones == nil || slices.Contains(g.FailingZones, zone)) {
			g.Activities = append(g.Activities, Activity{time.Now(), "Failed", g.Failure, zone})
			continue
		}
		in := &Instance{ID: g.NextID(0), Zone: zone, State: "InService", Version: g.Version, Protected: g.Protected}
		g.Instances = append(g.Instances, in)
		g.Activities = append(g.Activities, Activity{time.Now(), "Successful", "", zone})
		g.launched++
		return true
	}
	return false
}

// endOldest ends an unprotected instance of the fullest zone that has one.
func (g *Group) endOldest() bool {
	zones, _ := g.zonesBySize()
	for _, zone := range slices.Backward(zones) {
		for _, in := range g.Live() {
			if in.Zone == zone && !in.Protected {
				in.State = "Terminating:Wait"
				g.Victims = append(g.Victims, in.ID)
				return true
			}
		}
	}
	return false
}

// reconcile does what the group would do by itself. During a refresh, it keeps instances beyond its desired capacity.
func (g *Group) reconcile() {
	launches := !g.Slow && !slices.Contains(g.Suspended, "Launch")
	for acting := true; acting; {
		zones, sizes := g.zonesBySize()
		uneven := sizes[zones[len(zones)-1]]-sizes[zones[0]] > 1 && !slices.Contains(g.Suspended, "AZRebalance")
		switch live := len(g.Live()); {
		case live > g.Desired:
			acting = !g.Refreshing && g.endOldest()
		default:
			acting = launches && (live < g.Desired || uneven && g.Failure == "") && g.Launch()
		}
	}
	g.Instances = slices.DeleteFunc(g.Instances, func(in *Instance) bool { return in.State == "Terminating:Wait" && !in.Hooked })
}
