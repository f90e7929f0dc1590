package kit_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// This file is a whole provider, for a cloud whose SDK is the type sdk. In a package of its own, it would need only
// its import in package all.

func init() {
	provider.Register(provider.Registration{
		Name: "toy", Open: connect, ReadsNodes: true,
		Flags: []provider.Flag{{Name: "toy-zone", Form: "ZONE", Default: "a", Help: "On toy, the zone of new machines"}},
	})
}

func connect(_ context.Context, env provider.Env) (provider.Provider, error) {
	c := &toy{api: newSDK(), zone: env.Flags["toy-zone"]} // a real SDK takes its credentials here
	for _, spec := range env.Nodes {
		g, err := kit.ParseNodes(spec)
		if err != nil {
			return nil, err
		}
		c.groups = append(c.groups, g)
	}
	return kit.New(c, env), nil
}

type toy struct {
	api    *sdk
	zone   string
	groups []kit.Group
}

func (c *toy) Groups(context.Context) (groups []kit.Group, _ error) {
	for _, g := range c.groups {
		if size, ok := c.api.machineType(g.ID); ok {
			g.Node = &kit.NodeSpec{Zone: c.zone, Arch: "amd64", CPUs: size.cpus, MemoryBytes: size.gib << 30}
			g.HourlyPrice = size.price
		} else {
			g.NoGrow = kit.Finding("BadPool", "correct --nodes", "the cloud has no machine type %s", g.ID)
		}
		groups = append(groups, g)
	}
	return groups, nil
}

func (c *toy) List(_ context.Context, group string) (instances []cluster.Instance, _ error) {
	states := map[string]cluster.InstanceState{"booting": cluster.Creating, "up": cluster.Running, "going": cluster.Deleting}
	vms, err := c.api.list(group)
	for _, vm := range vms {
		instances = append(instances, cluster.Instance{
			ID: vm.name, ProviderID: "toy://" + vm.name, State: states[vm.status], Owner: vm.clusterTag,
		})
	}
	return instances, err
}

func (c *toy) Create(_ context.Context, group, name, owner string) error {
	return c.api.create(vm{name: name, groupTag: group, clusterTag: owner})
}

func (c *toy) Delete(_ context.Context, _, name string) error { return c.api.delete(name) }

func (c *toy) Classify(err error) cluster.Failure {
	e, answered := errors.AsType[*apiError](err)
	switch {
	case !answered:
		return cluster.Failure{Kind: cluster.Unclear}
	case e.code == "sold_out":
		return cluster.Failure{Kind: cluster.StockOut, Code: e.code, Fix: "add a group of another machine type"}
	}
	return cluster.Failure{Kind: kit.KindOfStatus(e.status), Code: e.code}
}

func Example() {
	ctx := context.Background()
	env := provider.Env{Nodes: []string{"0:5:small"}, MayWrite: func() error { return nil }}
	p, err := provider.Lookup("toy").Open(ctx, env)
	if err != nil {
		panic(err)
	}
	fmt.Println(p.Resize(ctx, "small", 0, 2))
	fmt.Println(p.Resize(ctx, "small", 0, 2))
	fleet, err := p.Fleet(ctx)
	if err != nil {
		panic(err)
	}
	g := fleet.Groups[0]
	fmt.Printf("%s: %d machines with %dm CPU each\n", g.ID, g.Target, g.Template.Allocatable.CPU)
	// Output:
	// <nil>
	// small has 2 machines, not 0
	// small: 2 machines with 2000m CPU each
}
