package machines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/management"
)

// templateWait is how long New waits for infrastructure templates. Later ones arrive through Wait.
const templateWait = 5 * time.Second

// markDelay is the head start that marks get over the change of replicas: a controller learns of the two through
// separate watches.
const markDelay = 500 * time.Millisecond

// Provider is the groups of a live management cluster.
type Provider struct {
	scope  *scope
	client management.Client
	done   <-chan struct{}
	news   chan struct{} // holds a token when Wait should return

	mu     sync.Mutex
	feeds  []*feed
	doubts map[key]doubt
	world  *world // nil when out of date
	// routes holds how the objects of a namespace may be written. An empty list means not at all, and none that we do
	// not know.
	routes       map[management.Collection][]management.Route
	histories    map[key]*history
	leavingSince map[key]time.Time // by Machine
	timer        *time.Timer       // it fires at alarm, when the world goes out of date with no event
	alarm        time.Time
}

var (
	_ provider.Provider = (*Provider)(nil)
	_ provider.Releaser = (*Provider)(nil)
)

// New watches a management cluster until the context ends. It returns once each kind has been listed or has failed
// to be: a missing permission is a finding in the Fleet, not an error.
func New(ctx context.Context, config *rest.Config, c Config) (*Provider, error) {
	s, err := newScope(c)
	if err != nil {
		return nil, err
	}
	p := &Provider{
		scope: s, done: ctx.Done(), news: make(chan struct{}, 1),
		doubts: map[key]doubt{}, routes: map[management.Collection][]management.Route{}, histories: map[key]*history{},
		timer: time.NewTimer(0),
	}
	p.timer.Stop()
	if p.client, err = management.NewClient(config); err != nil {
		return nil, fmt.Errorf("connecting to the management cluster: %w", err)
	}
	collections, err := p.collections(ctx)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	for _, col := range collections {
		for _, namespace := range s.namespaces(col.API) {
			p.start(ctx, &feed{Collection: col.In(namespace)})
		}
	}
	p.mu.Unlock()

	settled := func(templates bool) func() bool {
		return func() bool {
			return !slices.ContainsFunc(p.feeds, func(f *feed) bool { return f.template == templates && !f.settled() })
		}
	}
	for !p.await(ctx, time.Minute, settled(false)) {
		if ctx.Err() != nil {
			return nil, fmt.Errorf("listing machines: %w", ctx.Err())
		}
	}
	p.await(ctx, templateWait, settled(true))
	p.reviewGroups(ctx)
	go p.tend(ctx)
	return p, nil
}

// collections finds the kinds in view. The API that a flavour names must be served.
func (p *Provider) collections(ctx context.Context) ([]management.Collection, error) {
	var all []management.Collection
	for i, api := range p.scope.apis() {
		version, name := "", api
		if api == cmp.Or(p.scope.config.Group, ClusterAPIGroup) && p.scope.config.Version != "" {
			version, name = p.scope.config.Version, api+"/"+p.scope.config.Version
		}
		found, err := p.client.Discover(ctx, api, version, p.scope.kinds(api)...)
		switch {
		case errors.Is(err, management.ErrNotServed) && (p.scope.config.Flavour == Served || i > 0):
		case errors.Is(err, management.ErrNotServed):
			return nil, fmt.Errorf(
				"the management cluster serves no Machines of %s: check --cloud-provider, --cloud-config, "+
					"CAPI_GROUP and CAPI_VERSION", name)
		case err != nil:
			return nil, fmt.Errorf("asking the management cluster about %s: %w", name, err)
		}
		all = append(all, found...)
	}
	return all, nil
}

// await polls a condition on the cache, with p.mu held, and reports whether it came true in time.
func (p *Provider) await(ctx context.Context, limit time.Duration, condition func() bool) bool {
	return wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, limit, true, func(context.Context) (bool, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		return condition(), nil
	}) == nil
}

// change makes an edit to the cache, which reports whether it alters the Fleet.
func (p *Provider) change(edit func() bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if edit() {
		p.world = nil
		select {
		case p.news <- struct{}{}:
		default:
		}
	}
}

// learn lays what a read or write returned over the cache.
func (p *Provider) learn(entries ...entry) {
	p.change(func() (changed bool) {
		for _, e := range entries {
			if f := p.feedOf(e.key); f != nil && f.put(e) {
				changed = true
			}
		}
		return changed
	})
}

// feedOf returns the feed that covers an object, or nil. The caller holds p.mu.
func (p *Provider) feedOf(k key) *feed {
	for _, f := range p.feeds {
		if f.API == k.api && f.Kind == k.kind && (f.Namespace == "" || f.Namespace == k.namespace) {
			return f
		}
	}
	return nil
}

// Wait returns once something that the Fleet is made of has changed.
func (p *Provider) Wait(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-p.news:
	}
}

// Fleet makes no request, and returns the same value until something changes.
func (p *Provider) Fleet(context.Context) (*cluster.Fleet, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current().fleet, nil
}

// current returns the cached world. The caller holds p.mu.
func (p *Provider) current() *world {
	if p.world != nil {
		return p.world
	}
	w := newWorld(p.scope)
	for _, f := range p.feeds {
		for _, e := range f.entries {
			e.object.addTo(w)
		}
	}
	for k, d := range p.doubts {
		if s := w.scalables[k]; s != nil && d.assumed > 0 && p.feedOf(k).entries[k].version == d.version {
			assumed := *s
			assumed.replicas = &d.assumed
			w.scalables[k] = &assumed
		}
	}
	for _, f := range p.feeds {
		if f.fault == nil || f.API == ClusterAPIGroup && !w.needsClusterAPI() {
			continue
		}
		if f.seen == "" {
			w.unread[key{f.API, f.Kind, f.Namespace, ""}] = f.fault
		}
		if !f.template {
			w.warn(f.fault)
		}
	}
	w.build()
	p.restrain(w)
	p.world = w
	return w
}

// needsClusterAPI is false on an OpenShift cluster that serves that API and has no set in it, where the autoscaler
// may well have no access to it.
func (w *world) needsClusterAPI() bool {
	for _, s := range w.scalables {
		if s.handedOver || s.key.api == ClusterAPIGroup {
			return true
		}
	}
	return w.config.Flavour != OpenShift
}
