package layered

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestEveryMapKeepsWhatAPlainCopyWouldHave(t *testing.T) {
	const keys = 60
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0))
		var b Builder[int, int]
		var shared []Map[int, int]
		var copies []map[int]int
		plain := map[int]int{}
		for step := range 500 {
			switch key := r.IntN(keys); r.IntN(4) {
			case 0:
				shared, copies = append(shared, b.Share()), append(copies, maps.Clone(plain))
			case 1:
				b.Delete(key)
				delete(plain, key)
			default:
				b.Put(key, step)
				plain[key] = step
			}
		}
		for i, m := range shared {
			yielded := 0
			for range m.All() {
				yielded++
			}
			if got := maps.Collect(m.All()); !maps.Equal(got, copies[i]) || yielded != len(got) {
				t.Fatalf("seed %d: map %d is %v in %d entries, want %v", seed, i, got, yielded, copies[i])
			}
			for key := range keys {
				want, wanted := copies[i][key]
				if got, found := m.Lookup(key); got != want || found != wanted {
					t.Fatalf("seed %d: map %d gives %d, %t for %d, want %d, %t", seed, i, got, found, key, want, wanted)
				}
			}
		}
	}
}
