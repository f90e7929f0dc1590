package sim

import (
	"context"
	"fmt"
	"path"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// openProvider reports false if the provider fails to start, which ends a process.
func (p *replica) openProvider() bool {
	a := access{p.request, &p.fence, p.random(fmt.Sprint("names ", len(p.replicas))), p.api}
	err := p.await("open", func(context.Context) (err error) {
		p.provider, err = p.fake.open(p.life, a)
		return err
	})
	if err != nil {
		p.tell("the provider does not start: %v", err)
		p.kill()
		return false
	}
	return true
}

func (p *replica) followProvider() {
	p.after(0, func() { go p.followFleet(func() { p.post(control.FleetChanged{}) }) })
}

// cloud is what a replica's effects call.
func (p *replica) cloud() provider.Provider {
	if p.fake == nil {
		return cloud{p}
	}
	if _, ok := p.provider.(provider.Releaser); ok {
		return realReleaser{realCloud{p}}
	}
	return realCloud{p}
}

// realCloud stands between a replica and its real provider, and shows the oracle what is asked.
type realCloud struct{ *replica }

func (realCloud) Wait(context.Context) {}

func (c realCloud) Fleet(context.Context) (*cluster.Fleet, error) {
	var fleet *cluster.Fleet
	t := c.task
	err := c.await("fleet", func(ctx context.Context) (err error) {
		fleet, err = c.provider.Fleet(ctx)
		return err
	})
	if err != nil {
		c.tell("the provider gives no groups: %v", err)
		c.trouble(0)
		return nil, err
	}
	// A provider answers from its cache. Its answer counts as a read of now only if it is still true.
	if c.agrees(fleet) {
		t.fleetAt = c.elapsed
	} else {
		c.trouble(0)
	}
	c.noteFleet(fleet, c.elapsed)
	return fleet, nil
}

// agrees reports whether a Fleet has exactly our machines, and finds no fault with a group.
func (r *trial) agrees(fleet *cluster.Fleet) bool {
	listed := map[string]bool{}
	for _, g := range fleet.Groups {
		if g.Fault != nil {
			return false
		}
		for _, in := range g.Instances {
			name := path.Base(in.ID)
			m := r.machines[name]
			if in.State != cluster.Deleting && !r.foreign[name] && (m == nil || m.state == cluster.Deleting) {
				return false
			}
			listed[name] = in.State != cluster.Deleting
		}
	}
	for _, m := range r.machines {
		if m.group.spec.Managed && m.state != cluster.Deleting && !listed[m.name] {
			return false
		}
	}
	return true
}

// write passes the fence first, as in bellows run.
func (c realCloud) write(what string, call func(context.Context) error) error {
	if err := c.fence.Check(); err != nil {
		return failure(cluster.Retry, "%v", err)
	}
	c.tell("ask to %s", what)
	err := c.await(what, call)
	if err != nil {
		c.tell("the provider does not %s: %v", what, err)
	}
	return err
}

func (c realCloud) Resize(_ context.Context, id string, from, to int) error {
	g := c.group(path.Base(id))
	if g == nil {
		c.breaks(7, "%s is another cluster's, and is resized", id)
		return errKilled
	}
	asked := &intent{at: c.elapsed, knownAt: c.fleetAt, replaces: c.replaces(g, from, to)}
	c.resizes[g], c.removes[g] = asked, asked
	c.askedToResize(g, from, to)
	err := c.write(fmt.Sprintf("resize %s from %d to %d", g.spec.Name, from, to), func(ctx context.Context) error {
		return c.provider.Resize(ctx, id, from, to)
	})
	if to > from {
		c.scaleUpEnded(g, asked.at, asked, err)
	}
	return err
}

func (c realCloud) Remove(_ context.Context, id string, instances []string) error {
	var names []string
	for _, instance := range instances {
		names = append(names, path.Base(instance))
	}
	c.removes[c.group(path.Base(id))] = &intent{at: c.elapsed, knownAt: c.fleetAt}
	c.askedToRemove(names)
	return c.write(fmt.Sprint("remove ", names), func(ctx context.Context) error { return c.provider.Remove(ctx, id, instances) })
}

type realReleaser struct{ realCloud }

func (c realReleaser) Release(_ context.Context, id string, instances []string) error {
	return c.write(fmt.Sprint("release ", instances), func(ctx context.Context) error {
		return c.provider.(provider.Releaser).Release(ctx, id, instances)
	})
}

// sentAs is the call by which a provider makes a common write. The machine APIs remove by marking and resizing.
func sentAs(provider string, v verb) verb {
	if v == removeMachines && (provider == "clusterapi" || provider == "openshift") {
		return markMachines
	}
	return v
}
