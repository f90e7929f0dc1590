package cluster

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// table is a map that is copied on the first write after it has been shared. Its values never change.
type table[K comparable, V any] struct {
	rows   map[K]V
	shared bool // a Snapshot holds rows
	dirty  bool // written since it was last read or shared
}

func (t *table[K, V]) put(key K, value V) Change {
	if old, ok := t.rows[key]; ok && reflect.DeepEqual(old, value) {
		return Unchanged
	}
	t.own()[key] = value
	return Changed
}

func (t *table[K, V]) remove(key K) Change {
	if _, ok := t.rows[key]; !ok {
		return Unchanged
	}
	delete(t.own(), key)
	return Changed
}

func (t *table[K, V]) own() map[K]V {
	if t.rows == nil {
		t.rows = map[K]V{}
	} else if t.shared {
		t.rows = maps.Clone(t.rows)
	}
	t.shared, t.dirty = false, true
	return t.rows
}

// read returns the rows to a caller that does not keep them.
func (t *table[K, V]) read() map[K]V {
	t.dirty = false
	return t.rows
}

// share returns the rows for good.
func (t *table[K, V]) share() map[K]V {
	t.shared = true
	return t.read()
}

// SameMap reports whether two Snapshots share one of their maps, which then has the same content in both.
func SameMap[M ~map[K]V, K comparable, V any](a, b M) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
}

// byNamespace groups values keyed "namespace/name", in the order of their names.
func byNamespace[V any](rows map[string]V) map[string][]V {
	groups := map[string][]V{}
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		namespace, _, _ := strings.Cut(key, "/")
		groups[namespace] = append(groups[namespace], rows[key])
	}
	return groups
}
