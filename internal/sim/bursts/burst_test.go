package bursts

import (
	"flag"
	"slices"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/report"
)

var seeds = flag.Uint64("seeds", 3, "how many bursts each case plays")

const (
	scheduler     = "scheduler: {rate: 100}\n"
	deafScheduler = "scheduler: {rate: 100, ignoresNominations: true}\n"
	unsteered     = "--nominate-nodes=false"
)

// means plays the seeds. It returns the fleet's price over the floor, and the share of the pods that are late.
func means(t *testing.T, c cloud, flags ...string) (cost, late float64) {
	t.Helper()
	for seed := range *seeds {
		o := play(t, c, seed+1, scheduler, flags...)
		t.Logf("seed %d %v: %s", seed+1, flags, o)
		cost += o.cost / float64(*seeds)
		late += float64(o.late) / float64(o.pods) / float64(*seeds)
		if steered := len(o.notes) > 0; steered == slices.Contains(flags, unsteered) {
			t.Errorf("seed %d: steered is %t", seed+1, steered)
		}
	}
	return cost, late
}

func TestASteeredBurstCostsLessAndWaitsLess(t *testing.T) {
	for name, c := range map[string]cloud{"together": together, "staggered": staggered, "slow": slow} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const leastSaving = 0.03
			cost, late := means(t, c)
			costWithout, lateWithout := means(t, c, unsteered)
			t.Logf("%.3f times the floor with %.3f of the pods late, against %.3f and %.3f", cost, late, costWithout, lateWithout)
			if cost > costWithout-leastSaving || late > lateWithout {
				t.Errorf("want at least %g of the floor saved, and no more pods late", leastSaving)
			}
		})
	}
}

func TestSteeringBacksOffIfTheSchedulerIgnoresIt(t *testing.T) {
	t.Parallel()
	o := play(t, staggered, 1, deafScheduler)
	t.Log(o)
	if len(o.notes) != 1 || o.notes[0].Reason != report.ReasonNominationsIgnored {
		t.Errorf("got %s, want one back-off and no more steering", o)
	}
}
