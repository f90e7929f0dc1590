package gce

import (
	"maps"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const parallelCalls = 16

// inParallel returns once it has done something to each item.
func inParallel[T any](items []T, do func(T)) {
	var calls errgroup.Group
	calls.SetLimit(parallelCalls)
	for _, item := range items {
		calls.Go(func() error { do(item); return nil })
	}
	_ = calls.Wait() // none fails
}

// cached is the result of a read.
type cached[V any] struct {
	value V
	err   error
	at    time.Time // of the last success
}

// get reads again unless the value is younger than life. An old value outlasts a failure that may pass.
func (c *cached[V]) get(life time.Duration, read func() (V, error)) (V, error) {
	if c.err == nil && time.Since(c.at) < life {
		return c.value, nil
	}
	if value, err := read(); err == nil {
		*c = cached[V]{value: value, at: time.Now()}
	} else if c.at.IsZero() || failureIn(err).Kind != cluster.Retry {
		*c = cached[V]{err: err}
	}
	return c.value, c.err
}

// shelf holds what many groups share, so that each thing is read once.
type shelf[K comparable, V any] map[K]*cached[V]

// stock makes the shelf hold these keys and no others.
func (s shelf[K, V]) stock(keys []K, life time.Duration, read func(K) (V, error)) {
	wanted := map[K]bool{}
	var distinct []K
	for _, key := range keys {
		if !wanted[key] {
			wanted[key], distinct = true, append(distinct, key)
		}
		if s[key] == nil {
			s[key] = &cached[V]{}
		}
	}
	maps.DeleteFunc(s, func(key K, _ *cached[V]) bool { return !wanted[key] })
	inParallel(distinct, func(key K) {
		_, _ = s[key].get(life, func() (V, error) { return read(key) }) // the result stays on the shelf
	})
}
