package hetzner

import (
	"context"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// The stock list can be wrong, so a pool that it shows as sold out is opened for the last trialTime of each trialCycle.
const (
	trialCycle = 6 * time.Minute
	trialTime  = time.Minute
)

// shortage is a time in which a pool's type is listed as sold out.
type shortage struct {
	since time.Time
	// disproved is set if the pool's last create worked all the same.
	disproved bool
}

func typeAt(t *hcloud.ServerType, location string) *hcloud.ServerTypeLocation {
	i := slices.IndexFunc(t.Locations, func(l hcloud.ServerTypeLocation) bool { return l.Location.Name == location })
	if i >= 0 {
		return &t.Locations[i]
	}
	return nil
}

func (p *Provider) readTypes(ctx context.Context) error {
	all, err := p.api.ServerType.All(ctx)
	if err != nil {
		return p.readFailure("listing server types", err)
	}
	p.types = map[string]*hcloud.ServerType{}
	anyStock := false // a list that has nothing at all in stock does not report stock
	for _, t := range all {
		p.types[t.Name] = t
		anyStock = anyStock || slices.ContainsFunc(t.Locations, func(l hcloud.ServerTypeLocation) bool { return l.Available })
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pool := range p.pools {
		var at *hcloud.ServerTypeLocation
		if t := p.types[pool.serverType]; t != nil {
			at = typeAt(t, pool.location)
		}
		if at == nil || at.Available || !anyStock {
			delete(p.shortages, pool.name)
		} else if p.shortages[pool.name] == nil {
			p.shortages[pool.name] = &shortage{since: time.Now()}
		}
	}
	return nil
}

// soldOut needs the lock.
func (p *Provider) soldOut(pool *pool) *cluster.Finding {
	s := p.shortages[pool.name]
	if s == nil || s.disproved || time.Since(s.since)%trialCycle >= trialCycle-trialTime {
		return nil
	}
	return kit.Finding(ReasonSoldOut, "add a pool of another server type or location",
		"Hetzner lists %s as sold out in %s; it is tried all the same every %.0f minutes", pool.serverType, pool.location,
		trialCycle.Minutes())
}
