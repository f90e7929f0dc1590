package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// burst is some 600 pods of 40 Deployments, and twelve groups priced by capacity. It returns the worth of the pods'
// requests too, which no fleet can cost less than.
func burst(seed uint64, boot time.Duration) (scenario string, floor float64) {
	var b strings.Builder
	b.WriteString("version: 1\nduration: 4m\nflags: [--scale-down-enabled=false, --nominate-nodes=false]\ngroups:\n")
	for _, zone := range []string{"a", "b", "c"} {
		for i, m := range []struct{ cores, gib, size int }{{4, 16, 1}, {16, 32, 0}, {16, 64, 0}, {8, 64, 0}} {
			fmt.Fprintf(&b, "  - {name: type%d-%s, zone: %[2]s, size: %d, max: 100, cpu: %d, memory: %dGi, price: %g, boot: %s}\n",
				i, zone, m.size, m.cores, m.gib, 0.032*float64(m.cores)+0.004*float64(m.gib), boot)
		}
	}
	b.WriteString("workloads:\n")
	dice := rand.New(rand.NewPCG(seed, 0))
	for i := range 40 {
		replicas := 1 + dice.IntN(30)
		milliCPU := []int{100, 250, 250, 500, 500, 1000, 1500, 2000, 3000}[dice.IntN(9)]
		mib, rule := milliCPU*[]int{1, 2, 2, 4, 4, 8}[dice.IntN(6)], ""
		if roll := dice.IntN(10); roll < 2 {
			rule = ", spread: zone"
		} else if roll < 3 {
			replicas = min(replicas, 7)
			rule = ", onePerNode: true"
		}
		fmt.Fprintf(&b, "  - {name: app%02d, replicas: %d, cpu: %dm, memory: %dMi%s}\n", i, replicas, milliCPU, mib, rule)
		floor += float64(replicas) * (0.032*float64(milliCPU)/1000 + 0.004*float64(mib)/1024)
	}
	return b.String(), floor
}

// Package bursts has the steered ones.
func TestAnUnsteeredBurstCostsLittleMoreThanItsPodsAreWorth(t *testing.T) {
	const seeds = 6
	for _, c := range []struct {
		name string
		boot time.Duration
		// The means over the seeds of the fleet's price as a multiple of the floor, and of the share of the pods that
		// the first scale-up leaves over.
		mostCost, mostLate float64
	}{
		{"nodes open together", time.Millisecond, 1.15, 0.05},
		{"nodes open one by one", time.Minute, 1.25, 0.10},
	} {
		t.Run(c.name, func(t *testing.T) {
			var cost, late float64
			for seed := uint64(1); seed <= seeds; seed++ {
				scenario, floor := burst(seed, c.boot)
				r := begin(t, mustParse(t, scenario), seed)
				pods, result := r.waiting(), r.finish()
				if result.Totals.Pending > 0 {
					t.Errorf("seed %d: %d pods are still pending", seed, result.Totals.Pending)
				}
				for _, g := range r.groups {
					cost += float64(g.totals.Peak) * g.spec.Price / floor / seeds
				}
				for _, wait := range r.waits {
					if wait > slices.Min(r.waits)+c.boot/2 {
						late += 1 / float64(pods) / seeds
					}
				}
			}
			t.Logf("fleets cost %.3f times the floor, and %.3f of the pods wait for a second boot", cost, late)
			if cost > c.mostCost || late > c.mostLate {
				t.Errorf("want at most %g and %g", c.mostCost, c.mostLate)
			}
		})
	}
}
