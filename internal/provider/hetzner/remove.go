package hetzner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// deleteTime is how long an accepted deletion has to show in the server's status, before it is sent again.
const deleteTime = 2 * time.Minute

// Remove calls off orders and deletes servers, by name. A server that does not have the pool's label just now stays.
func (p *Provider) Remove(ctx context.Context, group string, instances []string) error {
	if _, err := p.recipeOf(group); err != nil {
		return err
	}
	p.mu.Lock()
	shown := maps.Clone(p.servers)
	p.mu.Unlock()
	names, err := p.callOff(ctx, group, instances)
	if err != nil || len(names) == 0 {
		return err
	}
	if err := p.readPool(ctx, group); err != nil {
		return err
	}
	chosen, refused := p.toDelete(group, names, shown)
	var providerIDs []string
	for _, s := range chosen {
		providerIDs = append(providerIDs, s.providerID())
	}
	if err := kit.CheckDrained(ctx, p.Cluster, "server", providerIDs); err != nil {
		return err
	}

	var deletes sync.WaitGroup
	errs := make([]error, len(chosen))
	for i, s := range chosen {
		deletes.Go(func() { errs[i] = p.writers.Do(ctx, func() error { return p.deleteServer(ctx, s) }) })
	}
	deletes.Wait()
	return cmp.Or(cmp.Or(errs...), refused)
}

// toDelete finds the servers to delete under some names, and drops the orders that have none. A name can pass to
// another server, so the caller's proof holds only for those that it may have been shown under that name.
func (p *Provider) toDelete(group string, names []string, shown map[int64]server) (chosen []server, refused error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wrongCluster, found := p.wrongCluster(), map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(p.servers)) {
		s := p.servers[id]
		meant := slices.Contains(names, s.name) && (shown[id].name == s.name || p.identity.made(s))
		if !meant || s.pool != group || s.deleting() || p.stray(s) {
			continue
		}
		found[s.name] = true
		if why := p.keep(s, wrongCluster); why != nil {
			refused = &cluster.Failure{Kind: cluster.Other, Code: string(why.Reason), Message: why.Message, Fix: why.Fix}
		} else {
			chosen = append(chosen, s)
		}
	}
	for _, name := range names {
		if o := p.orders[name]; o != nil && o.pool.name == group && !found[name] {
			delete(p.orders, name)
		}
	}
	return chosen, refused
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
			return nil, kit.Fail(cluster.Retry, "a request for server %s is still under way", o.serverName)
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

// repeatDeletes sends again the deletions that Hetzner accepted and did not carry out. It needs the lock.
func (p *Provider) repeatDeletes() {
	for id, s := range p.servers {
		if s.deleted.IsZero() || s.status == hcloud.ServerStatusDeleting || time.Since(s.deleted) < deleteTime {
			continue
		}
		s.deleted = time.Now()
		p.servers[id] = s
		go func() { _ = p.deleteServer(p.life, s) }() // until one works, the server is reported as held
	}
}
