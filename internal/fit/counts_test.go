package fit

import (
	"math/rand/v2"
	"testing"
)

func TestCountsAgreeWithAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, domains := range []int{3, 40, 5000} {
		var got counts
		want := map[domain]int32{}
		for range 20_000 {
			d, change := domain(1+rng.IntN(domains)), int32(1)
			if want[d] > 0 && rng.IntN(3) > 0 {
				change = -1
			}
			*got.of(d) += change
			want[d] += change
			if other := domain(1 + rng.IntN(domains)); got.slot(other).count != want[other] {
				t.Fatalf("domain %d of %d counts %d, want %d", other, domains, got.slot(other).count, want[other])
			}
		}
	}
}

func TestALeapVisitsEveryWordOnce(t *testing.T) {
	for n := 1; n <= 200; n++ {
		seen := map[int]bool{}
		for i := range n {
			seen[i*leapOver(n)%n] = true
		}
		if len(seen) != n || leapOver(n) > n {
			t.Errorf("a leap of %d visits %d of %d", leapOver(n), len(seen), n)
		}
	}
}
