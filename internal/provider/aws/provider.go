// Package aws scales EC2 Auto Scaling groups, among them those of EKS managed node groups and of kOps. Start at [New].
//
// An Auto Scaling group meets a lower desired capacity by ending instances of its own choice, undrained. So this
// provider takes instances only by ID, and lowers the capacity by number only where no working node could be chosen.
// view.go has those rules, and write.go applies them to a fresh read before each write.
package aws

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// Provider is a provider.Provider that polls Auto Scaling.
type Provider struct {
	api         *api
	selection   selection
	staticTypes bool
	mayWrite    func() error
	cluster     kit.Cluster
	// All Auto Scaling calls of an account share one rate limit. So the groups are read at the idle interval, at the
	// busy one while instances come or go, and at the eager one just after a scale-up.
	idle, busy, eager time.Duration

	poller *kit.Poller
	cache  *kit.Optional

	mu       sync.Mutex
	ledgers  map[string]*ledger // by group
	lastRead time.Time
}

// New checks the settings. It makes no call.
func New(ctx context.Context, c Config) (*Provider, error) {
	s, err := c.selection()
	if err != nil {
		return nil, err
	}
	overrides, err := readOverrides(c.CloudConfig, c.SDK.Region)
	if err != nil {
		return nil, fmt.Errorf("--cloud-config: %w", err)
	}
	api, err := newAPI(ctx, c.SDK, overrides)
	if err != nil {
		return nil, err
	}
	scan := cmp.Or(c.ScanInterval, 10*time.Second)
	p := &Provider{
		api: api, selection: s, staticTypes: c.StaticTypes, mayWrite: c.MayWrite, cluster: c.Cluster,
		idle: min(6*scan, time.Minute), busy: min(scan, 10*time.Second), eager: min(scan, 2*time.Second),
		ledgers: map[string]*ledger{}, lastRead: time.Now().Add(-time.Minute),
	}
	p.cache = &kit.Optional{Classify: api.failure, Soonest: p.eager, MainService: "autoscaling"}
	p.poller = kit.NewPoller(p.read)
	return p, nil
}

// Fleet reads the groups again if that is due, or one has been written to.
func (p *Provider) Fleet(ctx context.Context) (*cluster.Fleet, error) { return p.poller.Fleet(ctx) }

// Wait returns when the next poll is due.
func (p *Provider) Wait(ctx context.Context) { p.poller.Wait(ctx, p.eager/4) }

// update runs a function on a group's ledger.
func (p *Provider) update(group string, do func(*ledger)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ledgers[group] == nil {
		p.ledgers[group] = &ledger{ended: map[string]termination{}}
	}
	do(p.ledgers[group])
}

func (p *Provider) view(g *asg) (v *view) {
	p.update(g.name, func(l *ledger) { v = l.view(g, time.Now(), p.lastRead) })
	return v
}
