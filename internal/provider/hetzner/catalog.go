package hetzner

import (
	"context"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// MachineTypes lists the server types of a pool's location. Shared cores stand in only for shared ones.
func (p *Provider) MachineTypes(ctx context.Context, group string) (all []plan.MachineType, _ error) {
	i := slices.IndexFunc(p.pools, func(o *pool) bool { return o.name == group })
	if i < 0 {
		return nil, nil
	}
	pool := p.pools[i]
	err := p.turn.Do(ctx, func() error {
		own := p.types[pool.serverType]
		if own == nil {
			return p.typeFeed.err
		}
		for _, t := range p.types {
			at := typeAt(t, pool.location)
			unfit := at != nil && (at.IsDeprecated() || !at.Available) ||
				t.CPUType == hcloud.CPUTypeShared && own.CPUType != hcloud.CPUTypeShared
			for _, price := range t.Pricings {
				if price.Location.Name == pool.location {
					all = append(all, plan.MachineType{
						Name: t.Name, Arch: goArch(t.Architecture), Hourly: kit.ParsePrice(price.Hourly.Net),
						Size:    cluster.Resources{CPU: 1000 * int64(t.Cores), Memory: int64(float64(t.Memory) * (1 << 30))},
						Special: unfit && t != own,
					})
				}
			}
		}
		return nil
	})
	return all, err
}
