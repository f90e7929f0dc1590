package kit

import (
	"context"
	"sync"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Semaphore limits how many calls are under way. Unlike with a mutex, a caller who waits for it can give up.
type Semaphore struct {
	slots chan struct{}
	doing string
}

// NewSemaphore has so many slots. Doing starts the message of a caller who gives up.
func NewSemaphore(slots int, doing string) Semaphore {
	return Semaphore{make(chan struct{}, slots), doing}
}

// Acquire takes a slot, or fails with Retry once the context has ended. Release may be called more than once.
func (s Semaphore) Acquire(ctx context.Context) (release func(), _ error) {
	if ctx.Err() == nil {
		select {
		case s.slots <- struct{}{}:
			return sync.OnceFunc(func() { <-s.slots }), nil
		case <-ctx.Done():
		}
	}
	return nil, Fail(cluster.Retry, "%s: %v", s.doing, ctx.Err())
}

// Do holds a slot while it runs a function.
func (s Semaphore) Do(ctx context.Context, do func() error) error {
	release, err := s.Acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	return do()
}

// Sleep reports whether the time passed before the context ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Refresh reads the whole cloud, and says for how long after it began the result stays good.
type Refresh func(ctx context.Context, began time.Time) (*cluster.Fleet, time.Duration, error)

// Poller keeps the last Fleet, and refreshes it when it is due or has been written to.
type Poller struct {
	// Turn is held throughout a refresh, so that an older reading never replaces a newer. It also guards whatever only
	// a refresh touches.
	Turn Semaphore

	refresh Refresh

	mu    sync.Mutex
	fleet *cluster.Fleet
	due   time.Time
	// stale and wake record the calls of Invalidate and Wake since the latest refresh began.
	stale, wake bool
}

// NewPoller makes no call. The first refresh is due at once.
func NewPoller(refresh Refresh) *Poller {
	turn := NewSemaphore(1, "waiting for earlier calls to the cloud")
	return &Poller{Turn: turn, refresh: refresh, fleet: new(cluster.Fleet)}
}

// Fleet is provider.Provider's. After a refresh has failed, the next call tries again.
func (p *Poller) Fleet(ctx context.Context) (*cluster.Fleet, error) {
	release, err := p.Turn.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if !p.beginRefresh() {
		return p.Last(), nil
	}
	began := time.Now()
	fleet, life, err := p.refresh(ctx, began)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fleet, p.due = fleet, began.Add(life)
	return fleet, nil
}

// beginRefresh reports whether one is needed. It clears the marks first, so that a write made meanwhile leads to another.
func (p *Poller) beginRefresh() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.stale && time.Now().Before(p.due) {
		return false
	}
	p.stale, p.wake, p.due = false, false, time.Time{}
	return true
}

// Last returns the latest Fleet without a refresh. Before the first, it is empty.
func (p *Poller) Last() *cluster.Fleet {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fleet
}

// Invalidate makes the next Fleet refresh. Call it after each write, whatever the outcome.
func (p *Poller) Invalidate() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stale = true
}

// Wake is Invalidate that also ends a Wait.
func (p *Poller) Wake() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stale, p.wake = true, true
}

// Wait returns once a refresh is due, which it checks at each tick. It waits for at least one, so that a cloud
// which keeps failing is not called in a tight loop.
func (p *Poller) Wait(ctx context.Context, tick time.Duration) {
	for Sleep(ctx, tick) {
		p.mu.Lock()
		due := p.wake || !time.Now().Before(p.due)
		p.mu.Unlock()
		if due {
			return
		}
	}
}
