// Package hetzner scales pools of Hetzner Cloud servers, with cluster-autoscaler's settings and labels.
package hetzner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// Seconds between reads. All that uses a project shares 3,600 requests an hour, and these keep an idle hour within a
// tenth of that: 120 for servers, 30 for stock and 6 for each name in the settings.
const (
	serversEvery = 30 // for each page
	typesEvery   = 120
	clusterEvery = 120 // of the cluster, not of Hetzner
	recipesEvery = 600
	afterFailure = 15
	wakeEvery    = 5
)

// staleAfter is how long the last list of servers stands in for one that cannot be had.
const staleAfter = 3 * time.Minute

// Provider is a provider.Provider for one Hetzner project.
type Provider struct {
	*Config
	// Collector has the SDK's metrics of requests.
	prometheus.Collector

	life    context.Context // of the work that outlasts a call
	api     *hcloud.Client
	gate    *gate
	actions *actions
	changed chan struct{}
	toLabel chan struct{} // wakes labelMembers
	writers kit.Semaphore

	// turn is held while reading, so that an older list never replaces a newer. It guards the fields below it.
	turn                                          kit.Semaphore
	clusterFeed, typeFeed, recipeFeed, serverFeed feed
	types                                         map[string]*hcloud.ServerType
	pins                                          map[lookup]string // the ID that each name in the settings has led to

	mu             sync.Mutex
	identity       identity
	nodes          nodeFacts
	labelsDue      bool                   // the nodes have been read since labelMembers was last woken
	oldestNode     *server                // nil unless the project has it
	attached       map[string]attachments // by pool
	recipes        map[string]*recipe     // by pool
	recipeWarnings []cluster.Finding
	networkID      int64                // of HCLOUD_NETWORK, or zero
	recipesWrong   bool                 // the API has refused one, or the nodes contradict it
	shortages      map[string]*shortage // by pool
	servers        map[int64]server
	orders         map[string]*order // by server name
}

// feed is the state of something that is polled.
type feed struct {
	due, read time.Time
	err       error
}

// New reads the project once, and fails if the token or the endpoint is wrong. No write is sent while mayWrite
// returns an error. The provider lasts as long as the context.
func New(ctx context.Context, c *Config, version string, mayWrite func() error) (*Provider, error) {
	const waiting = "waiting for earlier requests to Hetzner"
	metrics := prometheus.NewRegistry()
	p := &Provider{
		Config: c, Collector: metrics, life: ctx, gate: &gate{next: c.Transport, mayWrite: mayWrite},
		changed: make(chan struct{}, 1), writers: kit.NewSemaphore(parallelWrites, waiting), turn: kit.NewSemaphore(1, waiting),
		shortages: map[string]*shortage{}, servers: map[int64]server{}, orders: map[string]*order{},
		toLabel: make(chan struct{}, 1), pins: map[lookup]string{}, attached: map[string]attachments{},
		recipes: map[string]*recipe{},
	}
	if c.Cluster != nil {
		p.identity = identity{Identity: kit.NewIdentity(c.Random()), standing: map[int64]standing{}}
	}
	p.api = hcloud.NewClient(
		hcloud.WithEndpoint(c.endpoint), hcloud.WithToken(c.token), hcloud.WithApplication("bellows", version),
		hcloud.WithHTTPClient(&http.Client{Transport: p.gate, Timeout: requestTimeout}), hcloud.WithInstrumentation(metrics),
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}), // it would repeat a create without looking
	)
	p.actions = newActions(&p.api.Action, c.second)
	err := p.refresh(ctx)
	if kind := kit.KindOf(err); kind == cluster.Denied || kind == cluster.Configuration {
		return nil, fmt.Errorf("%w; fix: %s", err, kit.FailureOf(err).Fix)
	}
	go p.actions.run(ctx)
	go p.labelMembers(ctx)
	return p, nil
}

// Fleet reports the pools.
func (p *Provider) Fleet(ctx context.Context) (*cluster.Fleet, error) {
	if err := p.refresh(ctx); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.identity.Ready(); err != nil {
		return nil, err
	}
	p.resume()
	p.repeatDeletes()
	if p.labelsDue && p.gate.mayWrite() == nil {
		p.labelsDue = false
		raise(p.toLabel)
	}
	instances := p.instances()
	fleet := &cluster.Fleet{
		Owner: p.identity.Owner, GPULabel: gpuLabel,
		Warnings: slices.Concat(p.warnings, p.recipeWarnings, p.identity.Warnings("server")), Strays: p.strays(),
		Unmatched: kit.Finding(ReasonNotInPool, "if it is a cloud server that should be autoscaled, give the server that label",
			"it is no Hetzner Cloud server with a pool's name in the label %s", poolLabel),
	}
	for _, stray := range fleet.Strays {
		if !slices.Contains(fleet.Warnings, stray.Why) {
			fleet.Warnings = append(fleet.Warnings, stray.Why)
		}
	}
	for _, pool := range p.pools {
		r := p.recipes[pool.name]
		fleet.Groups = append(fleet.Groups, &cluster.Group{
			ID: pool.name, Min: pool.min, Max: pool.max, Target: kit.Alive(instances[pool.name]),
			Instances: instances[pool.name],
			Template:  r.template, Definition: pool.definition, Price: r.price, BillingPeriod: time.Hour,
			NoGrow: cmp.Or(r.noGrow, p.lacks(r), p.soldOut(pool)), Settings: pool.settings,
		})
		delete(instances, pool.name)
	}
	for _, name := range slices.Sorted(maps.Keys(instances)) {
		why := kit.Finding(ReasonNotInPool, "add the pool to --nodes",
			"its server is labelled for pool %s, which --nodes does not name", name)
		for _, in := range instances[name] {
			fleet.Strays = append(fleet.Strays, cluster.Stray{Instance: in, Why: *why})
		}
	}
	return fleet, nil
}

// Wait returns when an order has moved on, or a read may be due.
func (p *Provider) Wait(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-p.changed:
	case <-time.After(wakeEvery * p.second):
	}
}

func raise(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// refresh reads what is due. It fails only if the servers are unknown: the rest is needed only to grow.
func (p *Provider) refresh(ctx context.Context) error {
	if len(p.pools) == 0 {
		return nil
	}
	return p.turn.Do(ctx, func() error {
		if p.Cluster != nil {
			p.poll(ctx, &p.clusterFeed, clusterEvery, p.readCluster)
		}
		p.mu.Lock()
		pages := max(1, (len(p.servers)+pageSize-1)/pageSize)
		if p.recipesWrong {
			p.typeFeed.due = time.Time{}
			p.recipeFeed.due = time.Time{}
			p.recipesWrong = false
		}
		p.mu.Unlock()
		p.poll(ctx, &p.typeFeed, typesEvery, p.readTypes)
		if !p.typeFeed.read.IsZero() {
			p.poll(ctx, &p.recipeFeed, recipesEvery, p.readRecipes)
		}
		if p.recipeFeed.read.IsZero() {
			p.setUnread(cmp.Or(p.recipeFeed.err, p.typeFeed.err))
		}
		f, every := &p.serverFeed, serversEvery*pages
		p.poll(ctx, f, every, func(ctx context.Context) error { return p.readServers(ctx, "") })
		if kit.KindOf(f.err) == cluster.Retry && time.Since(f.read) < time.Duration(every)*p.second+staleAfter {
			return nil
		}
		return f.err
	})
}

func (p *Provider) poll(ctx context.Context, f *feed, seconds int, read func(context.Context) error) {
	if time.Now().Before(f.due) {
		return
	}
	f.err = read(ctx)
	if f.err == nil {
		f.read = time.Now()
	} else if f.read.IsZero() {
		seconds = afterFailure
	}
	f.due = time.Now().Add(time.Duration(seconds) * p.second)
}
