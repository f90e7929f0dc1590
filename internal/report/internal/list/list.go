// Package list has the operations on slices that the renderers share.
package list

import (
	"fmt"
)

// Map converts a list, and never returns nil.
func Map[A, B any](from []A, convert func(A) B) []B {
	to := make([]B, len(from))
	for i, a := range from {
		to[i] = convert(a)
	}
	return to
}

// FirstFew names up to limit items, and then says how many more there are.
func FirstFew[T any](items []T, limit int, name func(T) string) []string {
	var names []string
	for _, item := range items[:min(limit, len(items))] {
		names = append(names, name(item))
	}
	if more := len(items) - limit; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return names
}

// GroupBy divides items by a key, and keeps their order.
func GroupBy[S ~[]T, T any, K comparable](items S, key func(T) K) []S {
	var parts []S
	index := map[K]int{}
	for _, item := range items {
		i, ok := index[key(item)]
		if !ok {
			i = len(parts)
			index[key(item)] = i
			parts = append(parts, nil)
		}
		parts[i] = append(parts[i], item)
	}
	return parts
}

// Pick returns pointers to the items that are wanted.
func Pick[T any](items []T, wanted func(*T) bool) []*T {
	var picked []*T
	for i := range items {
		if wanted(&items[i]) {
			picked = append(picked, &items[i])
		}
	}
	return picked
}
