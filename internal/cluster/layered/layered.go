// Package layered has a map that can be shared after every change without being copied whole each time. Start at
// [Builder].
package layered

import (
	"iter"
	"maps"
)

// Map never changes. The zero value is empty.
type Map[K comparable, V any] struct {
	base   map[K]V
	recent map[K]*V // overrides base; nil stands for a removal
}

// Of wraps a map.
func Of[K comparable, V any](m map[K]V) Map[K, V] { return Map[K, V]{base: m} }

// Lookup returns a key's value, and whether it has one.
func (m Map[K, V]) Lookup(key K) (value V, found bool) {
	switch changed, ok := m.recent[key]; {
	case !ok:
		value, found = m.base[key]
	case changed != nil:
		value, found = *changed, true
	}
	return value, found
}

// Get returns a key's value, or the zero value.
func (m Map[K, V]) Get(key K) V {
	value, _ := m.Lookup(key)
	return value
}

// All yields every entry, in no particular order.
func (m Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for key, value := range m.base {
			if _, changed := m.recent[key]; !changed && !yield(key, value) {
				return
			}
		}
		for key, value := range m.recent {
			if value != nil && !yield(key, *value) {
				return
			}
		}
	}
}

// Builder makes one Map after another. It copies only the recent changes, until there are so many that to merge them is
// cheaper. So a change between any two Maps costs about the square root of their size. The zero value is ready.
type Builder[K comparable, V any] struct {
	m                        Map[K, V]
	baseShared, recentShared bool
}

// Lookup is the next Map's.
func (b *Builder[K, V]) Lookup(key K) (V, bool) { return b.m.Lookup(key) }

// Share returns the present content.
func (b *Builder[K, V]) Share() Map[K, V] {
	b.baseShared, b.recentShared = true, true
	return b.m
}

// Put sets a key's value.
func (b *Builder[K, V]) Put(key K, value V) { b.write(key, &value) }

// Delete removes a key.
func (b *Builder[K, V]) Delete(key K) { b.write(key, nil) }

func (b *Builder[K, V]) write(key K, value *V) {
	if n := len(b.m.recent); b.m.base == nil || b.baseShared && n*n >= len(b.m.base) {
		base := make(map[K]V, len(b.m.base))
		maps.Insert(base, b.m.All())
		*b = Builder[K, V]{m: Of(base)}
	}
	switch {
	case b.baseShared:
		if b.recentShared {
			recent := make(map[K]*V, len(b.m.recent)+1)
			maps.Copy(recent, b.m.recent)
			b.m.recent, b.recentShared = recent, false
		}
		b.m.recent[key] = value
	case value == nil:
		delete(b.m.base, key)
	default:
		b.m.base[key] = *value
	}
}
