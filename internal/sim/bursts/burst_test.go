package bursts

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/plan"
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

// Without its reserve, or on types that suit only sorted pods, most of these leave pods for a second scale-up.
func TestASteeredBurstTakesOneBoot(t *testing.T) {
	for name, c := range map[string]cloud{"together": together, "staggered": staggered} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const bursts, mostLate, mostCost = 8, 2, 1.14
			late, cost := 0, 0.0
			for seed := range uint64(bursts) {
				o := play(t, c, seed+1, scheduler)
				t.Logf("seed %d: %s", seed+1, o)
				late += min(1, o.late)
				cost += o.cost / bursts
			}
			if late > mostLate || cost > mostCost {
				t.Errorf("%d bursts took two boots, at %.3f times the floor; want at most %d and %g", late, cost, mostLate, mostCost)
			}
		})
	}
}

func TestTheReserveFollowsTheBurstOnceInEachZone(t *testing.T) {
	t.Parallel()
	var lastOther time.Time
	var groups []string
	for _, r := range play(t, slow, 1, scheduler).added {
		switch {
		case isReserve(r):
			groups = append(groups, r.Group)
			if gap := r.Time.Sub(lastOther); gap < 5*time.Second {
				t.Errorf("%s grew %s after the burst's last scale-up", r.Group, gap)
			}
		case groups == nil:
			lastOther = r.Time
		}
	}
	slices.Sort(groups)
	if want := []string{"small-a", "small-b", "small-c"}; !slices.Equal(groups, want) {
		t.Errorf("got a reserve in %v, want %v", groups, want)
	}
	if slices.ContainsFunc(play(t, slow, 1, scheduler, unsteered).added, isReserve) {
		t.Error("a burst that is not steered got a reserve")
	}
}

func TestDearNodesMakeASmallerReserve(t *testing.T) {
	t.Parallel()
	dear := together
	dear.smallPrice = 0.5
	var reserve, all float64
	for _, r := range play(t, dear, 2, scheduler).added {
		all += r.HourlyCost
		if isReserve(r) {
			reserve += r.HourlyCost
		}
	}
	if reserve == 0 || reserve > 0.06*all {
		t.Errorf("the reserve costs %.2f of %.2f, want some and at most 6%%", reserve, all)
	}
}

func isReserve(r report.Record) bool { return r.Reason == plan.ReasonZoneReserve }
