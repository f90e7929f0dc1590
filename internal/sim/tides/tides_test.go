package tides

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/sim"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

var (
	seeds = flag.Int("seeds", 3, "how many seeds each tide is played on")
	extra = flag.String("flags", "", "further flags for Bellows, with spaces between")
)

var (
	fast  = tide{period: 4 * time.Minute, length: 8 * time.Minute, boot: 9500 * time.Millisecond, timers: 20 * time.Second}
	mixed = tide{period: 20 * time.Minute, length: 20 * time.Minute, boot: 14 * time.Second, timers: 20 * time.Second,
		uneven: true}
	slow = tide{period: 20 * time.Minute, length: 20 * time.Minute, boot: 14 * time.Second, timers: 20 * time.Second,
		prices: []float64{0.27, 0.62, 0.70, 0.60}}
	day = tide{period: 12 * time.Hour, length: 12 * time.Hour, boot: 90 * time.Second, timers: 10 * time.Minute,
		uneven: true, step: 5 * time.Minute}
)

// bill is what a tide cost after its warm-up, or the mean of several.
type bill struct {
	cost    float64 // the mean hourly price, over the mean floor
	evicted float64
	waited  float64 // pod-seconds
}

func (b bill) String() string {
	return fmt.Sprintf("%.3f times the floor, %.0f evictions, %.0f pod-seconds waited", b.cost, b.evicted, b.waited)
}

func play(t *testing.T, traffic tide, seed uint64, args []string) bill {
	t.Helper()
	text, floor := traffic.draw(seed)
	sc, err := scenario.Parse("tide.yaml", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	settings, err := flags.Parse(append(sc.Flags, args...))
	if err != nil {
		t.Fatal(err)
	}
	total := func(length time.Duration) sim.Totals {
		cut := *sc
		cut.Duration = length
		result, err := sim.New(&cut, &settings.Control, seed).Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return result.Totals
	}
	before, after := total(traffic.warmUp()), total(sc.Duration)
	if after.Killed > 0 {
		t.Errorf("seed %d: %d pods were killed", seed, after.Killed)
	}
	return bill{
		cost:    (after.Cost - before.Cost) / traffic.length.Hours() / floor,
		evicted: float64(after.Evictions - before.Evictions),
		waited:  after.WaitSeconds - before.WaitSeconds,
	}
}

// The bounds are the figures in docs/internals/bill.md, with room for chance.
func TestTheBillOverTime(t *testing.T) {
	for _, c := range []struct {
		name    string
		traffic tide
		flags   string
		most    bill
	}{
		{"fast/default", fast, "", bill{1.44, 110, 2300}},
		{"fast/deletion-cost", fast, "--pod-deletion-cost", bill{1.41, 70, 2700}},
		{"slow/default", slow, "", bill{1.33, 105, 550}},
		{"slow/deletion-cost", slow, "--pod-deletion-cost", bill{1.30, 80, 550}},
		{"slow/consolidate", slow, "--consolidate", bill{1.22, 240, 700}},
		{"mixed/default", mixed, "", bill{1.32, 100, 1200}},
		{"day/default", day, "", bill{1.28, 100, 5800}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var mean bill
			for seed := 1; seed <= *seeds; seed++ {
				b := play(t, c.traffic, uint64(seed), strings.Fields(c.flags+" "+*extra))
				t.Logf("seed %d: %s", seed, b)
				mean.cost += b.cost / float64(*seeds)
				mean.evicted += b.evicted / float64(*seeds)
				mean.waited += b.waited / float64(*seeds)
			}
			t.Logf("mean: %s", mean)
			if mean.cost > c.most.cost || mean.evicted > c.most.evicted || mean.waited > c.most.waited {
				t.Errorf("want at most %s", c.most)
			}
		})
	}
}
