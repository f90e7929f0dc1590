// Package azure scales virtual machine scale sets, uniform and flexible, among them those of AKS. Start at [New].
//
// A scale set meets a capacity below its number of VMs by deleting VMs of its own choice, undrained, and the capacity
// that it reports may lag in either direction. So this provider takes VMs only by ID, and never writes a capacity
// below the one that it has just read, nor below the VMs that it has just listed. ledger.go has those rules, and
// write.go applies them to a fresh read, whose ETag goes with the write.
package azure

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// Provider is a provider.Provider that polls Azure Resource Manager.
type Provider struct {
	config    Config
	api       *api
	selection selection
	// The sets are read at the idle interval, at the busy one while VMs come or go, and at the eager one just after a
	// scale-up. The VMs of a set that shows no change are listed only once in vmLife.
	idle, busy, eager, vmLife time.Duration

	poller *kit.Poller
	cache  *kit.Optional

	mu      sync.Mutex
	ledgers map[string]*ledger // by the set's name in lower case
}

// New checks the settings. It makes no call.
func New(c Config) (*Provider, error) {
	s, err := parseSelection(c.Nodes, c.Discovery)
	if err != nil {
		return nil, err
	}
	api, err := newAPI(&c)
	if err != nil {
		return nil, err
	}
	scan := cmp.Or(c.ScanInterval, 10*time.Second)
	p := &Provider{
		config: c, api: api, selection: s, ledgers: map[string]*ledger{},
		idle: cmp.Or(c.SetLife, min(6*scan, time.Minute)), busy: min(scan, 10*time.Second), eager: min(scan, 2*time.Second),
		vmLife: cmp.Or(c.VMLife, min(30*scan, 5*time.Minute)),
	}
	p.cache = &kit.Optional{Soonest: p.eager, Classify: func(_ context.Context, permission string, err error) *cluster.Failure {
		return api.failure(permission, err)
	}}
	p.poller = kit.NewPoller(p.read)
	return p, nil
}

// Fleet reads the sets again if that is due, or one has been written to.
func (p *Provider) Fleet(ctx context.Context) (*cluster.Fleet, error) { return p.poller.Fleet(ctx) }

// Wait returns when the next poll is due.
func (p *Provider) Wait(ctx context.Context) { p.poller.Wait(ctx, p.eager/4) }

// update runs a function on a set's ledger.
func (p *Provider) update(set string, do func(*ledger)) {
	set = strings.ToLower(set)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ledgers[set] == nil {
		p.ledgers[set] = &ledger{ended: map[string]deletion{}}
	}
	do(p.ledgers[set])
}

func (p *Provider) view(s *scaleSet, vms []vm) (v *view) {
	p.update(s.name, func(l *ledger) { v = l.view(s, vms, time.Now()) })
	return v
}
