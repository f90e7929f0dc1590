package machines

import (
	"cmp"
	"context"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// departureWait is how long a scale-up or removal waits for the controller to take machines that were removed before it.
const departureWait = 3 * time.Second

// Resize raises replicas in one request, unless the cache is behind or a Machine is being deleted. It lowers them only
// as far as the number of machines that exist.
func (p *Provider) Resize(ctx context.Context, id string, from, to int) error {
	if to < from {
		return result(p.withdraw(ctx, id, from, to))
	}
	return result(p.raise(ctx, id, from, to))
}

func (p *Provider) raise(ctx context.Context, id string, from, to int) *cluster.Failure {
	// Raising replicas before the controller has acted on a removal would keep the drained machine and add none.
	if failure := p.awaitDepartures(ctx, id); failure != nil {
		return failure
	}
	p.awaitQuickDeletions(ctx, id)
	r, failure := p.cached(id)
	if failure != nil {
		return failure
	}
	if r.group.size != from || r.assumed() {
		_, failure = p.reread(ctx, r.group.key)
		if failure != nil {
			return failure
		}
	}
	for range attempts {
		r, failure = p.cached(id)
		if failure == nil && len(r.group.held) > 0 {
			r, failure = p.live(ctx, id)
		}
		if failure == nil {
			failure = r.check(from, to)
		}
		if failure != nil || from == to {
			return failure
		}
		// At the maximum some of the machines may have to wait for the held ones. The Fleet then says so.
		replicas := min(to+len(r.group.held), r.group.public.Max)
		failure = p.write(ctx, r, replicas)
		if failure == nil && len(r.group.held) > 0 {
			p.fallBack(ctx, id, r.group.target(), replicas)
		}
		if !isConflict(failure) {
			break
		}
	}
	return failure
}

// awaitDepartures waits until the controller has taken the machines for which replicas has been lowered.
func (p *Provider) awaitDepartures(ctx context.Context, id string) *cluster.Failure {
	departed := func() bool {
		g := p.current().groups[id]
		return g == nil || len(g.leaving) == 0 || g.uncertainRollout() != nil // a rollout's surplus may last
	}
	if !p.await(ctx, departureWait, departed) {
		return fail(cluster.Retry, "the controller of %s has yet to delete the machines that were removed", id)
	}
	return nil
}

// assumed reports whether the group's target includes an unclear scale-up.
func (r reading) assumed() bool {
	s, ok := r.entry.object.(*scalable)
	return !ok || s.target() != r.group.target()
}

// check refuses a resize. Only the limit that lies ahead counts, so a group outside its limits can step towards them.
func (r reading) check(from, to int) *cluster.Failure {
	switch g := r.group.public; {
	case g.Fault != nil:
		return refuse(g.Fault)
	case g.Target != from:
		return fail(cluster.Retry, "%s has %d replicas, no longer %d", g.ID, g.Target, from)
	case to > from && g.NoGrow != nil:
		return refuse(g.NoGrow)
	case to > from && to > g.Max:
		return fail(cluster.Other, "%s cannot grow to %d: its maximum is %d", g.ID, to, g.Max)
	case to < from && to < g.Min:
		return fail(cluster.Other, "%s cannot shrink to %d: its minimum is %d", g.ID, to, g.Min)
	}
	return nil
}

// withdraw lowers replicas for machines that the controller has not made. If it were making one just then, it would
// go on to delete one of its own choice, so the count must first be seen to stand still.
func (p *Provider) withdraw(ctx context.Context, id string, from, to int) (failure *cluster.Failure) {
	count := -1
	for range attempts {
		r, unread := p.live(ctx, id)
		if unread != nil {
			return unread
		}
		if failure := r.check(from, to); failure != nil {
			return failure
		}
		if why := cmp.Or(r.group.writer, r.group.undoer, r.group.rollout()); why != nil {
			return refuse(why)
		}
		exist := r.group.staying
		if r.group.key.kind == kindPool {
			exist = max(exist, r.group.observed)
		}
		if to < exist {
			return fail(cluster.Other, "%s cannot shrink to %d without naming machines: %d exist", id, to, exist)
		}
		if exist != count {
			count = exist
			failure = fail(cluster.Retry, "the controller of %s may still be making machines", id)
			if sleep(ctx, markDelay) != nil {
				break
			}
			continue
		}
		failure = p.write(ctx, r, r.group.replicasFor(to))
		if !isConflict(failure) {
			break
		}
	}
	return failure
}
