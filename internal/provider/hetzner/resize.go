package hetzner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const (
	parallelWrites = 20
	// acceptTime is how long Resize waits for the first reply to each create.
	acceptTime = 5 * time.Second
)

func refusal(kind cluster.FailureKind, format string, args ...any) *cluster.Failure {
	return &cluster.Failure{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// readPool lists a pool's servers afresh, as each write does first.
func (p *Provider) readPool(ctx context.Context, group string) error {
	return holding(ctx, p.turn, func() error { return p.readServers(ctx, group) })
}

func (p *Provider) recipeOf(group string) (*recipe, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch r := p.recipes[group]; {
	case r != nil:
		return r, nil
	case p.recipes == nil && len(p.pools) > 0:
		return nil, refusal(cluster.Retry, "the Hetzner project has not been read yet")
	}
	return nil, refusal(cluster.Configuration, "--nodes names no pool %s", group)
}

// Resize orders servers. Each is a machine of the pool from then on, so none is ever left to withdraw by number.
func (p *Provider) Resize(ctx context.Context, group string, from, to int) error {
	r, err := p.recipeOf(group)
	if err != nil {
		return err
	}
	if r.fault != nil {
		return &cluster.Failure{Kind: cluster.Configuration, Message: r.fault.Message, Fix: r.fault.Fix}
	}
	if err := p.readPool(ctx, group); err != nil {
		return err
	}
	orders, err := p.place(r, from, to)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, acceptTime)
	defer cancel()
	for _, o := range orders {
		select {
		case <-o.answered:
		case <-ctx.Done():
		}
	}
	return p.denied(orders)
}

func (p *Provider) place(r *recipe, from, to int) (orders []*order, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch now := target(p.instances()[r.name]); {
	case now != from:
		return nil, refusal(cluster.Retry, "pool %s has %d servers, not %d", r.name, now, from)
	case to < from:
		return nil, refusal(cluster.Other, "pool %s shrinks only by the removal of named servers", r.name)
	case to > r.max:
		return nil, refusal(cluster.Other, "pool %s has a maximum of %d", r.name, r.max)
	}
	for range to - from {
		orders = append(orders, p.start(r, r.newName(p.Random()), p.create))
	}
	return orders, nil
}

// denied turns orders that were all refused for their token into the failure of the purchase itself.
func (p *Provider) denied(orders []*order) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(orders) == 0 || slices.ContainsFunc(orders, func(o *order) bool { return o.failure == nil || o.failure.Kind != cluster.Denied || o.mayExist }) {
		return nil
	}
	for _, o := range orders {
		delete(p.orders, o.serverName)
	}
	return orders[0].failure
}

// Remove calls off orders and deletes servers, by name. A server that does not have the pool's label just now stays.
func (p *Provider) Remove(ctx context.Context, group string, instances []string) error {
	if _, err := p.recipeOf(group); err != nil {
		return err
	}
	names, err := p.callOff(ctx, group, instances)
	if err != nil || len(names) == 0 {
		return err
	}
	if err := p.readPool(ctx, group); err != nil {
		return err
	}
	var victims []server
	p.mu.Lock()
	for _, s := range p.servers {
		if s.pool == group && slices.Contains(names, s.name) && !s.deleting() && !p.foreign(s) {
			victims = append(victims, s)
		}
	}
	for _, name := range names {
		if o := p.orders[name]; o != nil && o.pool.name == group && !slices.ContainsFunc(victims, func(s server) bool { return s.name == name }) {
			delete(p.orders, name)
		}
	}
	p.mu.Unlock()

	var deletes sync.WaitGroup
	errs := make([]error, len(victims))
	for i, s := range victims {
		deletes.Go(func() { errs[i] = holding(ctx, p.writers, func() error { return p.deleteServer(ctx, s) }) })
	}
	deletes.Wait()
	return cmp.Or(errs...)
}

// callOff stops the orders among some machines, and returns the names under which a server may exist.
func (p *Provider) callOff(ctx context.Context, group string, instances []string) (names []string, err error) {
	var orders []*order
	p.mu.Lock()
	for _, name := range instances {
		if o := p.orders[name]; o != nil && o.pool.name == group {
			o.cancel()
			orders = append(orders, o)
		} else {
			names = append(names, name)
		}
	}
	p.mu.Unlock()
	for _, o := range orders {
		select {
		case <-o.ended:
		case <-ctx.Done():
			return nil, refusal(cluster.Retry, "a request for server %s is still under way", o.serverName)
		}
		p.mu.Lock()
		if o.mayExist {
			names = append(names, o.serverName)
		} else {
			delete(p.orders, o.serverName)
		}
		p.mu.Unlock()
	}
	return names, nil
}

func (p *Provider) deleteServer(ctx context.Context, s server) error {
	_, _, err := p.api.Server.DeleteWithResult(ctx, &hcloud.Server{ID: s.id})
	if err != nil && !hcloud.IsError(err, hcloud.ErrorCodeNotFound) {
		f := p.failure("deleting server "+s.name, err)
		if f.Kind == cluster.Unclear {
			_ = p.readPool(ctx, s.pool) // if this fails too, the caller's next Remove reads again
		}
		return f
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if known, ok := p.servers[s.id]; ok {
		known.deleted = time.Now()
		p.servers[s.id] = known
	}
	delete(p.orders, s.name)
	return nil
}
