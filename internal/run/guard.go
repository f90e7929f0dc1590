package run

import (
	"context"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// guard puts a provider's writes behind the fence, and reports its refusals as faults. The result is a Releaser
// if the provider is one.
func guard(p provider.Provider, fence *kube.Fence, faults *faults) provider.Provider {
	g := guarded{Provider: p, fence: fence, faults: faults}
	if r, ok := p.(provider.Releaser); ok {
		return guardedReleaser{Provider: g, guard: g, releaser: r}
	}
	return g
}

type guarded struct {
	provider.Provider

	fence  *kube.Fence
	faults *faults
}

func (g guarded) Fleet(ctx context.Context) (*cluster.Fleet, error) {
	fleet, err := g.Provider.Fleet(ctx)
	g.faults.answered(call{verb: "list"}, err)
	if err == nil {
		g.faults.keepGroups(fleet.Groups)
	}
	return fleet, err
}

func (g guarded) Resize(ctx context.Context, group string, from, to int) error {
	return g.write(call{"resize", group}, func() error { return g.Provider.Resize(ctx, group, from, to) })
}

func (g guarded) Remove(ctx context.Context, group string, instances []string) error {
	return g.write(call{"remove", group}, func() error { return g.Provider.Remove(ctx, group, instances) })
}

func (g guarded) write(c call, do func() error) error {
	if err := g.fence.Check(); err != nil {
		return &cluster.Failure{Kind: cluster.Retry, Message: err.Error()}
	}
	err := do()
	g.faults.answered(c, err)
	return err
}

type guardedReleaser struct {
	provider.Provider

	guard    guarded
	releaser provider.Releaser
}

func (g guardedReleaser) Release(ctx context.Context, group string, instances []string) error {
	return g.guard.write(call{"release", group}, func() error { return g.releaser.Release(ctx, group, instances) })
}
