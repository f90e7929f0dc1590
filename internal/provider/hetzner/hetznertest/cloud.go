// Package hetznertest is a fake of the part of the Hetzner Cloud API that Bellows uses.
package hetznertest

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// The tokens of the project.
const (
	Token         = "secret-read-write-token"
	ReadOnlyToken = "secret-read-only-token"
)

const poolLabel = "hcloud/node-group"

// Cloud is one project. Set its fields before the first request, or inside [Cloud.Change].
type Cloud struct {
	Types           []schema.ServerType
	Images          []schema.Image
	Networks        []schema.Network
	Firewalls       []schema.Firewall
	SSHKeys         []schema.SSHKey
	PlacementGroups []schema.PlacementGroup

	// Stock is how many more servers can be made, by "type/location", whatever Types says. No entry is no limit.
	Stock map[string]int
	// FailLate has a create without stock succeed, and its action fail.
	FailLate bool
	// Undeletable has the names of servers that stay in the status deleting, until DropServer.
	Undeletable map[string]bool
	// ActionTime is how long each action runs, and Latency how long each request takes.
	ActionTime, Latency time.Duration
	// Booted and Deleted, if set, are told of each server that starts or goes.
	Booted, Deleted func(schema.Server)
	// Before, if set, is called before each request is served.
	Before func(*http.Request)

	routes *http.ServeMux
	hooks  sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	lastID   int64
	servers  map[int64]*schema.Server
	actions  map[int64]*schema.Action
	creates  []schema.ServerCreateRequest
	requests []string
	faults   []Fault
	// full is when the budget of requests will have refilled, at one a second.
	full    time.Time
	refused int
}

// Fault spoils one request.
type Fault struct {
	// Request is the start of the method and path, such as "POST /servers".
	Request string
	// Applied lets the request take effect first.
	Applied bool
	// Status and Code are the reply. With no Code it has no JSON body, and with no Status the connection is cut.
	Status        int
	Code, Details string
}

// New returns a project with the types cx23 (2 cores, 4 GB), cx33 (4, 8) and cax21 (4, 8, Arm) in fsn1 and, a
// little dearer, nbg1, and with the image ubuntu-24.04.
func New(t testing.TB) *Cloud {
	c := &Cloud{
		Types: []schema.ServerType{serverType(1, "cx23", "x86", 2, 0.005), serverType(2, "cx33", "x86", 4, 0.008), serverType(3, "cax21", "arm", 4, 0.01)},
		Images: []schema.Image{
			{ID: 11, Name: new("ubuntu-24.04"), Type: "system", Status: "available", Architecture: "x86"},
			{ID: 12, Name: new("ubuntu-24.04"), Type: "system", Status: "available", Architecture: "arm"},
		},
		Stock: map[string]int{}, ActionTime: 10 * time.Second,
		lastID: 1 << 33, servers: map[int64]*schema.Server{}, actions: map[int64]*schema.Action{},
	}
	c.route()
	t.Cleanup(func() {
		c.Change(func() { c.closed = true })
		c.hooks.Wait()
	})
	return c
}

func serverType(id int64, name, arch string, cores int, price float64) schema.ServerType {
	t := schema.ServerType{ID: id, Name: name, Architecture: arch, Cores: cores, Memory: float32(2 * cores), Disk: 20 * cores}
	for i, location := range []string{"fsn1", "nbg1"} {
		net := price + float64(i)/1000
		t.Locations = append(t.Locations, schema.ServerTypeLocation{ID: int64(i + 1), Name: location, Available: true})
		t.Prices = append(t.Prices, schema.PricingServerTypePrice{Location: location,
			PriceHourly: schema.Price{Net: fmt.Sprintf("%.10f", net), Gross: fmt.Sprintf("%.16f", net*1.19)}})
	}
	return t
}

// Listen serves the API on loopback until the test ends, and returns the value for HCLOUD_ENDPOINT.
func (c *Cloud) Listen(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !c.serve(w, r) {
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

// RoundTrip serves a request with no socket, for tests in virtual time.
func (c *Cloud) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if !c.serve(w, r.Clone(r.Context())) {
		return nil, errors.New("connection reset by peer")
	}
	reply := w.Result()
	reply.Request = r
	return reply, nil
}

// Change runs a function while no request is being served.
func (c *Cloud) Change(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// Spoil queues faults. Each applies to the first request that it matches.
func (c *Cloud) Spoil(faults ...Fault) { c.Change(func() { c.faults = append(c.faults, faults...) }) }

// Exhaust uses up the budget of requests, as another client of the project might.
func (c *Cloud) Exhaust() { c.Change(func() { c.full = time.Now().Add(budget * time.Second) }) }

// Refused counts the requests that met the rate limit.
func (c *Cloud) Refused() (n int) {
	c.Change(func() { n = c.refused })
	return n
}

// Count returns how many requests so far start with a text, such as "POST /servers".
func (c *Cloud) Count(request string) (n int) {
	c.Change(func() {
		for _, r := range c.requests {
			if strings.HasPrefix(r, request) {
				n++
			}
		}
	})
	return n
}

// Creates returns the bodies of the requests that made a server.
func (c *Cloud) Creates() (all []schema.ServerCreateRequest) {
	c.Change(func() { all = slices.Clone(c.creates) })
	return all
}

// AddServer puts a running server in a pool, or in none, and returns its ID.
func (c *Cloud) AddServer(name, pool string, changes ...func(*schema.Server)) (id int64) {
	c.Change(func() {
		s := c.newServer(name)
		if s.Status, id = "running", s.ID; pool != "" {
			s.Labels = map[string]string{poolLabel: pool}
		}
		for _, change := range changes {
			change(s)
		}
	})
	return id
}

// DropServer takes a server away at once.
func (c *Cloud) DropServer(id int64) { c.Change(func() { delete(c.servers, id) }) }

// Age makes every server older.
func (c *Cloud) Age(by time.Duration) {
	c.Change(func() {
		for _, s := range c.servers {
			s.Created = s.Created.Add(-by)
		}
	})
}

// Servers returns a pool's servers that are not being deleted, oldest first.
func (c *Cloud) Servers(pool string) (servers []schema.Server) {
	c.Change(func() {
		servers = slices.DeleteFunc(c.allServers(), func(s schema.Server) bool { return s.Labels[poolLabel] != pool || s.Status == "deleting" })
	})
	return servers
}

func (c *Cloud) allServers() (servers []schema.Server) {
	for _, id := range slices.Sorted(maps.Keys(c.servers)) {
		servers = append(servers, *c.servers[id])
	}
	return servers
}

func (c *Cloud) newServer(name string) *schema.Server {
	c.lastID++
	s := &schema.Server{ID: c.lastID, Name: name, Created: time.Now().Truncate(time.Second)}
	s.PublicNet.IPv4.IP = fmt.Sprintf("198.18.%d.%d", s.ID>>8&255, s.ID&255)
	s.PublicNet.IPv6.IP = fmt.Sprintf("2001:db8:%x::/64", s.ID&0xffff)
	c.servers[s.ID] = s
	return s
}

// act starts an action that locks a server, and has its effect after so many times ActionTime.
func (c *Cloud) act(s *schema.Server, command string, turns int, effect func(*schema.Action)) schema.Action {
	c.lastID++
	a := &schema.Action{ID: c.lastID, Command: command, Status: "running", Started: time.Now(),
		Resources: []schema.ActionResourceReference{{ID: s.ID, Type: "server"}}}
	c.actions[a.ID], s.Locked = a, true
	time.AfterFunc(time.Duration(turns)*c.ActionTime, func() {
		c.Change(func() {
			a.Status, a.Progress, a.Finished, s.Locked = "success", 100, new(time.Now()), false
			effect(a)
		})
	})
	return *a
}

func (c *Cloud) tell(hook func(schema.Server), s schema.Server) {
	if hook != nil && !c.closed {
		c.hooks.Go(func() { hook(s) })
	}
}
