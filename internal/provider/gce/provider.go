// Package gce scales the zonal managed instance groups of Compute Engine, which GKE's node pools are made of.
package gce

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/api/compute/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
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

	selection
	config   *cloudConfig
	api      *api
	mayWrite func() error
	pace     pace
	random   func(n int) string

	// reading is held for the whole of a refresh, and guards what only a refresh touches. It is a channel so that a
	// caller who waits for it can give up.
	reading      chan struct{}
	home         []place // where prefixes are looked for
	survey       cached[[]*manager]
	templates    shelf[string, *template]
	machineTypes shelf[ref, *compute.MachineType]
	owner        owner
	cordoned     cached[[]string]
	seen         map[ref]*mig // every group that the flags select, whoever it belongs to

	mu      sync.Mutex
	fleet   *cluster.Fleet
	due     time.Time
	ours    map[string]*mig // by ID: the groups of fleet, which alone may be written to
	written map[ref]bool    // since the last refresh began
	grown   map[ref]bool    // ever, by this process
	unseen  map[ref][]change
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
	return &Provider{
		Nodes: NodesOf(nil), selection: s, config: config, api: api, mayWrite: c.MayWrite, pace: usualPace,
		random: random, reading: make(chan struct{}, 1),
		templates: shelf[string, *template]{}, machineTypes: shelf[ref, *compute.MachineType]{},
		written: map[ref]bool{}, grown: map[ref]bool{}, unseen: map[ref][]change{},
	}, nil
}

// Fleet reads the groups again if that is due, or one has been written to.
func (p *Provider) Fleet(ctx context.Context) (*cluster.Fleet, error) {
	select {
	case p.reading <- struct{}{}:
		defer func() { <-p.reading }()
	case <-ctx.Done():
		return nil, &cluster.Failure{Kind: cluster.Retry, Message: "reading the groups: " + ctx.Err().Error()}
	}
	p.mu.Lock()
	if len(p.written) == 0 && time.Now().Before(p.due) {
		defer p.mu.Unlock()
		return p.fleet, nil
	}
	r := &refresh{Provider: p, began: time.Now(), stale: p.written, bought: maps.Clone(p.grown), changes: maps.Clone(p.unseen)}
	p.written, p.due = map[ref]bool{}, time.Time{}
	p.mu.Unlock()

	fleet, ours, err := r.run(ctx)

	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		maps.Copy(p.written, r.stale)
		return nil, err
	}
	for group := range r.changes {
		// Changes are only ever added at the end, so those past the ones that we took came during the refresh.
		left := slices.Concat(r.stillUnseen(group), p.unseen[group][len(r.changes[group]):])
		if p.unseen[group] = left; len(left) == 0 {
			delete(p.unseen, group)
		}
	}
	p.fleet, p.ours, p.due = fleet, make(map[string]*mig, len(ours)), r.began.Add(p.pace.idle)
	for _, m := range ours {
		if p.ours[m.id()] = m; m.busy() || len(r.changes[m.ref]) > 0 {
			p.due = r.began.Add(p.pace.busy)
		}
	}
	return fleet, nil
}

// Wait returns when the next poll is due.
func (p *Provider) Wait(ctx context.Context) {
	for sleep(ctx, p.pace.busy/4) {
		p.mu.Lock()
		due := !time.Now().Before(p.due)
		p.mu.Unlock()
		if due {
			return
		}
	}
}

// sleep reports whether the time passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
