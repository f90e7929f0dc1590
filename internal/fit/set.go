package fit

import (
	"math/bits"
)

// Set is a set of nodes. The zero value is empty.
type Set []uint64

// Add puts a node in the set.
func (s *Set) Add(id NodeID) {
	for int(id>>6) >= len(*s) {
		*s = append(*s, 0)
	}
	(*s)[id>>6] |= 1 << (id & 63)
}

// Delete takes a node out of the set.
func (s Set) Delete(id NodeID) {
	if int(id>>6) < len(s) {
		s[id>>6] &^= 1 << (id & 63)
	}
}

// Has reports whether a node is in the set.
func (s Set) Has(id NodeID) bool { return int(id>>6) < len(s) && s[id>>6]&(1<<(id&63)) != 0 }

// All yields the nodes in rising order.
func (s Set) All(yield func(NodeID) bool) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			if !yield(NodeID(i<<6 + bits.TrailingZeros64(word))) {
				return
			}
		}
	}
}

func Union(sets ...Set) Set {
	var all Set
	for _, s := range sets {
		for i, word := range s {
			if i == len(all) {
				all = append(all, 0)
			}
			all[i] |= word
		}
	}
	return all
}
