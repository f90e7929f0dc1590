package gce

import (
	"context"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// MachineTypes lists those of a group's zone. One that the price list lacks has no price.
func (p *Provider) MachineTypes(ctx context.Context, group string) (all []plan.MachineType, _ error) {
	m := anyGroupURL.FindStringSubmatch(group)
	if m == nil {
		return nil, nil
	}
	types, err := p.api.machineTypes(ctx, place{m[1], m[2]})
	for _, t := range types {
		listed := plan.MachineType{
			Name: t.Name, Arch: t.Architecture, Size: cluster.Resources{CPU: 1000 * t.GuestCpus, Memory: t.MemoryMb << 20},
			Special: t.IsSharedCpu || t.Deprecated != nil || len(t.Accelerators) > 0 || t.BundledLocalSsds != nil ||
				tpuChips(t.Name) > 0,
		}
		if listed.Arch != "ARM64" { // older types name none
			listed.Arch = "X86_64"
		}
		if price, exact := listPrices().of(&template{}, t); exact {
			listed.Hourly = price.Regular
		}
		all = append(all, listed)
	}
	return all, err
}
