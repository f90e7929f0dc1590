// Package gce scales the zonal managed instance groups of Compute Engine, which GKE's node pools are made of.
package gce

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"google.golang.org/api/compute/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// pace is how long what was read stays good.
type pace struct {
	busy, idle time.Duration // the lists of groups, while machines come or go and while none do
	nodes      time.Duration // the cluster's nodes, when they are needed at all
	members    time.Duration // the machines of a group that looks unchanged
	survey     time.Duration // the groups of the whole project
	definition time.Duration // templates and machine types
	unseen     time.Duration // a write that no read shows
}

var usualPace = pace{
	busy: 2 * time.Second, idle: 10 * time.Second, nodes: 30 * time.Second, members: time.Minute,
	survey: 10 * time.Minute, definition: time.Hour, unseen: 2 * time.Minute,
}

// Provider is a provider.Provider that polls the Compute API.
type Provider struct {
	// Nodes tells this cluster's groups from those of others. Set it before the first call.
	Nodes Nodes

	selection selection
	config    *cloudConfig
	api       *api
	mayWrite  func() error
	pace      pace
	random    func(n int) string

	// The poller's Turn guards the fields below it, which only a refresh touches.
	poller       *kit.Poller
	home         []place // where prefixes are looked for
	survey       kit.Cached[[]*manager]
	templates    kit.Shelf[string, *template]
	machineTypes kit.Shelf[ref, *compute.MachineType]
	owner        owner
	cordoned     kit.Cached[[]string]
	seen         map[ref]*mig // every group that the flags select, whoever it belongs to

	mu      sync.Mutex
	ours    map[string]*mig // by ID: the groups of the Fleet, which alone may be written to; nil until it is read
	written map[ref]bool    // since the last refresh began
	grown   map[ref]bool    // ever, by this process
	unseen  kit.Writes[ref]
}

// New checks the settings and finds credentials. It does not call the Compute API.
func New(ctx context.Context, c Config) (*Provider, error) {
	s, err := c.selection()
	if err != nil {
		return nil, err
	}
	config, err := readCloudConfig(c.CloudConfig)
	if err != nil {
		return nil, err
	}
	if zone := config.Global.LocalZone; validRegion.MatchString(zone) && !c.Regional && len(s.prefixes) > 0 {
		return nil, fmt.Errorf("--cloud-config: local-zone %s is a region: name a zone, or give --regional", zone)
	}
	client := c.Client
	if client == nil {
		client, err = authorized(ctx, config)
		if err != nil {
			return nil, err
		}
	}
	api, err := newAPI(ctx, client, config.Global.APIEndpoint, c.UserAgent)
	if err != nil {
		return nil, fmt.Errorf("setting up the Compute client: %w", err)
	}
	random := c.Random
	if random == nil {
		random = rand.String
	}
	p := &Provider{
		Nodes: NodesOf(nil), selection: s, config: config, api: api, mayWrite: c.MayWrite, pace: usualPace,
		random:    random,
		templates: kit.Shelf[string, *template]{}, machineTypes: kit.Shelf[ref, *compute.MachineType]{},
		written: map[ref]bool{}, grown: map[ref]bool{}, unseen: kit.Writes[ref]{},
	}
	p.poller = kit.NewPoller(p.read)
	return p, nil
}

// Fleet reads the groups again if that is due, or one has been written to.
func (p *Provider) Fleet(ctx context.Context) (*cluster.Fleet, error) { return p.poller.Fleet(ctx) }

// Wait returns when the next poll is due.
func (p *Provider) Wait(ctx context.Context) { p.poller.Wait(ctx, p.pace.busy/4) }

// read runs one refresh, and settles the changes that it has seen.
func (p *Provider) read(ctx context.Context, began time.Time) (*cluster.Fleet, time.Duration, error) {
	p.mu.Lock()
	r := &refresh{Provider: p, began: began, stale: p.written, grew: maps.Clone(p.grown), changes: maps.Clone(p.unseen)}
	p.written = map[ref]bool{}
	p.mu.Unlock()

	fleet, ours, err := r.run(ctx)

	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		maps.Copy(p.written, r.stale)
		return nil, 0, err
	}
	for group, taken := range r.changes {
		p.unseen.Settle(group, taken, r.stillUnseen(group))
	}
	life := p.pace.idle
	p.ours = make(map[string]*mig, len(ours))
	for _, m := range ours {
		p.ours[m.ref.id()] = m
		if m.busy() || len(r.changes[m.ref]) > 0 {
			life = p.pace.busy
		}
	}
	return fleet, life, nil
}
