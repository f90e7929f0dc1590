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
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// Provider is a provider.Provider that polls Azure Resource Manager.
type Provider struct {
	*kit.Base[ledger]

	api       *api
	config    Config
	selection selection
	// vmLife is how long the VMs of a set that shows no change go unlisted.
	vmLife time.Duration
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
	p := &Provider{api: api, config: c, selection: s}
	classify := func(_ context.Context, permission string, err error) *cluster.Failure {
		return api.failure(permission, err)
	}
	p.Base = kit.NewBase[ledger](c.ScanInterval, p.read, &kit.Optional{Classify: classify})
	p.vmLife = cmp.Or(c.VMLife, 5*p.Idle)
	p.Idle = cmp.Or(c.SetLife, p.Idle)
	return p, nil
}

// update is Update for names that have no letter case.
func (p *Provider) update(set string, do func(*ledger)) { p.Update(strings.ToLower(set), do) }

func (p *Provider) view(s *scaleSet, vms []vm) (v *view) {
	p.update(s.name, func(l *ledger) { v = l.view(s, vms, time.Now()) })
	return v
}
