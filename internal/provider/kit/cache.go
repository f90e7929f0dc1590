package kit

import (
	"maps"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// ParallelCalls is how many calls [InParallel] has under way at once.
const ParallelCalls = 16

// InParallel returns once it has done something to each item.
func InParallel[T any](items []T, do func(T)) {
	var calls errgroup.Group
	calls.SetLimit(ParallelCalls)
	for _, item := range items {
		calls.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = calls.Wait() // none fails
}

// Cached is the result of a read. It has no lock, and is meant for what only a refresh touches.
type Cached[V any] struct {
	Value V
	Err   error
	at    time.Time // of the last success
}

// Get reads again unless the value is younger than life. An old value outlasts a failure of the kind Retry.
func (c *Cached[V]) Get(life time.Duration, read func() (V, error)) (V, error) {
	if c.Err == nil && time.Since(c.at) < life {
		return c.Value, nil
	}
	if value, err := read(); err == nil {
		*c = Cached[V]{Value: value, at: time.Now()}
	} else if c.at.IsZero() || KindOf(err) != cluster.Retry {
		*c = Cached[V]{Err: err}
	}
	return c.Value, c.Err
}

// Shelf caches what many groups share, such as machine types, so that each is read once.
type Shelf[K comparable, V any] map[K]*Cached[V]

// Stock makes the shelf hold these keys and no others. It reads those that are due, in parallel.
func (s Shelf[K, V]) Stock(keys []K, life time.Duration, read func(K) (V, error)) {
	wanted := map[K]bool{}
	var distinct []K
	for _, key := range keys {
		if !wanted[key] {
			wanted[key] = true
			distinct = append(distinct, key)
		}
		if s[key] == nil {
			s[key] = &Cached[V]{}
		}
	}
	maps.DeleteFunc(s, func(key K, _ *Cached[V]) bool { return !wanted[key] })
	InParallel(distinct, func(key K) {
		_, _ = s[key].Get(life, func() (V, error) { return read(key) }) // the result stays on the shelf
	})
}
