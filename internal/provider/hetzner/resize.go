package hetzner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const (
	parallelWrites = 20
	// acceptTime is how long Resize waits for the first reply to each create.
	acceptTime = 5 * time.Second
)

// readPool lists a pool's servers afresh, as each write does first.
func (p *Provider) readPool(ctx context.Context, group string) error {
	return p.turn.Do(ctx, func() error { return p.readServers(ctx, group) })
}

func (p *Provider) recipeOf(group string) (*recipe, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r := p.recipes[group]; r != nil {
		return r, nil
	}
	return nil, kit.Fail(cluster.Configuration, "--nodes names no pool %s", group)
}

// Resize orders servers. Each is a machine of the pool from then on, so none is ever left to withdraw by number.
func (p *Provider) Resize(ctx context.Context, group string, from, to int) error {
	r, err := p.recipeOf(group)
	if err != nil {
		return err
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
	if why := cmp.Or(r.noGrow, p.lacks(r)); why != nil {
		return nil, kit.Refuse(cluster.Configuration, why)
	}
	switch now := kit.Alive(p.instances()[r.pool.name]); {
	case now != from:
		return nil, kit.Fail(cluster.Retry, "pool %s has %d servers, not %d", r.pool.name, now, from)
	case to < from:
		return nil, kit.Fail(cluster.Other, "pool %s shrinks only by the removal of named servers", r.pool.name)
	}
	for range to - from {
		orders = append(orders, p.start(r, r.pool.newName(p.Random()), p.create))
	}
	return orders, nil
}

// denied turns orders that were all refused for their token into the failure of the scale-up itself.
func (p *Provider) denied(orders []*order) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	notDenied := func(o *order) bool { return o.failure == nil || o.failure.Kind != cluster.Denied || o.mayExist }
	if len(orders) == 0 || slices.ContainsFunc(orders, notDenied) {
		return nil
	}
	for _, o := range orders {
		delete(p.orders, o.serverName)
	}
	return orders[0].failure
}
