package kit

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Base is the polling half of a provider whose cloud stores a size for each group. L is the provider's ledger: what it
// knows of one group beyond the last read, such as writes that do not show yet. Its zero value must be usable.
type Base[L any] struct {
	// A cloud's rate limit is shared with others. So the groups are read at the Idle interval, at the Busy one while
	// machines come or go, and at the Eager one just after a scale-up.
	Idle, Busy, Eager time.Duration
	Poller            *Poller

	cache *Optional

	mu      sync.Mutex
	ledgers map[string]*L
	used    map[string]time.Time
}

// NewBase paces itself by --scan-interval, which may be zero. The refresh is to call [ReadGroups].
func NewBase[L any](scanInterval time.Duration, refresh Refresh, cache *Optional) *Base[L] {
	scan := cmp.Or(scanInterval, defaultInterval)
	b := &Base[L]{
		Idle: min(6*scan, time.Minute), Busy: min(scan, defaultInterval), Eager: min(scan, busyInterval),
		Poller: NewPoller(refresh), cache: cache, ledgers: map[string]*L{}, used: map[string]time.Time{},
	}
	cache.soonest = b.Eager
	return b
}

// Fleet reads the groups again if that is due, or one has been written to.
func (b *Base[L]) Fleet(ctx context.Context) (*cluster.Fleet, error) { return b.Poller.Fleet(ctx) }

// Wait returns when the next poll is due.
func (b *Base[L]) Wait(ctx context.Context) { b.Poller.Wait(ctx, b.Eager/4) }

// Update runs a function on a group's ledger, under a lock.
func (b *Base[L]) Update(group string, do func(*L)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ledgers[group] == nil {
		b.ledgers[group] = new(L)
	}
	b.used[group] = time.Now()
	do(b.ledgers[group])
}

// ReadGroups makes a Fleet of a cloud's groups, which it describes in parallel, and says how long that stays good.
// Describe must set the Reader's Group, and Update its ledger: one that has long had no use is dropped. Noun is the
// cloud's word for a group.
func ReadGroups[L, G any](b *Base[L], noun string, groups []G, describe func(G, *Reader)) (*cluster.Fleet, time.Duration) {
	began := time.Now()
	readers := make([]*Reader, len(groups))
	var work []func()
	for i, g := range groups {
		readers[i] = &Reader{cache: b.cache, next: b.Idle}
		work = append(work, func() { describe(g, readers[i]) })
	}
	InParallel(work, func(do func()) { do() })

	fleet := &cluster.Fleet{Unmatched: Finding(cluster.ReasonNoMachine,
		"if it should be autoscaled, cover its "+noun+" with --nodes or --node-group-auto-discovery",
		"it is in none of the %ss that are autoscaled", noun)}
	life := b.Idle
	for _, r := range readers {
		r.report(fleet)
		life = min(life, r.next)
	}

	b.cache.sweep(began)
	b.mu.Lock()
	defer b.mu.Unlock()
	unused := func(group string) bool { return began.Sub(b.used[group]) > ChangeLife }
	maps.DeleteFunc(b.ledgers, func(group string, _ *L) bool { return unused(group) })
	maps.DeleteFunc(b.used, func(group string, _ time.Time) bool { return unused(group) })
	return fleet, life
}

// Known returns a group as the last Fleet had it, with what only a whole refresh finds out. It is never nil.
func (b *Base[L]) Known(group string) *cluster.Group {
	return cmp.Or(FindGroup(b.Poller.Last(), group), &cluster.Group{})
}

// BeforeRemoval refreshes the Fleet, since an upgrade may have begun since the last poll, and lists the nodes.
func (b *Base[L]) BeforeRemoval(ctx context.Context, c Cluster) (*LiveNodes, error) {
	b.Poller.Invalidate()
	if _, err := b.Fleet(ctx); err != nil {
		return nil, err
	}
	return ListNodes(ctx, c)
}

// CheckResize refuses a Resize from a stale target, and one that would let the cloud choose a machine to delete. Target
// and machines are from a fresh read.
func CheckResize(group string, from, to, target, machines int) error {
	switch {
	case target != from:
		return Fail(cluster.Retry, "the target of %s is now %d, not %d", group, target, from)
	case to != from && to < machines:
		return Fail(cluster.Retry, "%s has %d machines, and at a size of %d the cloud would choose which to delete",
			group, machines, to)
	}
	return nil
}
