package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/report"
)

// variedWeek has five Deployments whose replicas change together every few hours, by a jump or along a ramp.
func variedWeek(seed uint64) string {
	var b strings.Builder
	b.WriteString(`version: 1
duration: 7d
groups:
  - {name: small, max: 60, cpu: 4, memory: 16Gi, price: 0.2}
  - {name: compute, max: 30, cpu: 16, memory: 32Gi, price: 0.6}
  - {name: general, max: 30, cpu: 16, memory: 64Gi, price: 0.75}
workloads:
  - {name: logs, kind: DaemonSet, cpu: 100m, memory: 128Mi}
`)
	dice := rand.New(rand.NewPCG(seed, 0))
	var turns [][2]int // the minutes at which a change starts and ends
	for at := 0; at < 7*24*60; {
		at += 120 + 60*dice.IntN(8)
		turns = append(turns, [2]int{at, at + []int{5, 5, 30}[dice.IntN(3)]})
	}
	for i := range 5 {
		milliCPU := []int{250, 500, 1000, 2000, 3000}[dice.IntN(5)]
		replicas := 4
		points := []string{fmt.Sprint("0m: ", replicas)}
		for _, turn := range turns {
			next := 1 + dice.IntN(14)
			points = append(points, fmt.Sprintf("%dm: %d, %dm: %d", turn[0], replicas, turn[1], next))
			replicas = next
		}
		fmt.Fprintf(&b, "  - {name: app%d, cpu: %dm, memory: %dMi, budget: {maxUnavailable: 2}, traffic: {%s}}\n",
			i, milliCPU, milliCPU<<dice.IntN(3), strings.Join(points, ", "))
	}
	return b.String()
}

// playWeek also returns the minutes in which some workload's replicas changed, and when the cloud was told to delete
// a machine.
func playWeek(t *testing.T, seed uint64, args ...string) (result *Result, changes, deletions []time.Time) {
	scenario := mustParse(t, variedWeek(seed))
	scenario.Flags = args
	r := begin(t, scenario, seed)
	was := make([]int, len(r.workloads))
	for at := time.Duration(0); at < scenario.Duration; at += time.Minute {
		r.until(at)
		for i, w := range r.workloads {
			if w.replicas != was[i] {
				was[i] = w.replicas
				changes = append(changes, Epoch.Add(at))
			}
		}
	}
	result = r.finish()
	for _, e := range r.transcript {
		if strings.HasPrefix(e.text, "call remove") {
			deletions = append(deletions, Epoch.Add(e.at))
		}
	}
	return result, changes, deletions
}

func TestOverAWeekConsolidationCostsLessAndDoesNotAddAgainWhatItRemoved(t *testing.T) {
	for seed := uint64(1); seed <= 3 && (seed == 1 || !testing.Short()); seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			plain, _, _ := playWeek(t, seed)
			lean, changes, deletions := playWeek(t, seed, "--consolidate")
			t.Logf("%.0f and %d evictions by default, %.0f and %d with --consolidate",
				plain.Totals.Cost, plain.Totals.Evictions, lean.Totals.Cost, lean.Totals.Evictions)
			if lean.Totals.Cost >= plain.Totals.Cost || lean.Totals.Pending > 0 {
				t.Errorf("want a lower cost than %.0f and no pod pending, got %+v", plain.Totals.Cost, lean.Totals)
			}
			var removed time.Time
			for _, d := range lean.Decisions {
				for len(deletions) > 0 && deletions[0].Before(d.Time) {
					removed, deletions = deletions[0], deletions[1:]
				}
				flat := func() bool {
					return !slices.ContainsFunc(changes, func(at time.Time) bool { return !at.Before(removed) && !at.After(d.Time) })
				}
				if d.Outcome == report.Done && d.Action == report.ScaleUp && d.Time.Sub(removed) < 10*time.Minute && flat() {
					t.Errorf("at %s, %s after a removal and with demand flat: %s", d.Time.Sub(Epoch), d.Time.Sub(removed), d.Message)
				}
			}
		})
	}
}
