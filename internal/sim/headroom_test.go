package sim

import (
	"fmt"
	"testing"
)

const morningRise = `
version: 1
duration: 2d
flags: [%s]
groups:
  - {name: a, size: 2, max: 30, cpu: 8, memory: 32Gi, price: 0.4, boot: 4m}
workloads:
  - {name: web, replicas: 10, cpu: 1, memory: 2Gi}
events:
  - {at: 8h, every: 1d, workload: web, replicas: 50}
  - {at: 18h, every: 1d, workload: web, replicas: 10}
  - {at: 1d 07:52, restart: 1m}
`

func TestARiseThatAWindowCoversHasNoPodWaiting(t *testing.T) {
	totals := func(flag string) Totals {
		return begin(t, mustParse(t, fmt.Sprintf(morningRise, flag)), 1).finish().Totals
	}
	none := totals("")
	always := totals(`"--headroom=replicas=40,cpu=1,memory=2Gi"`)
	covered := totals(`"--headroom=replicas=40,cpu=1,memory=2Gi,during=08:00-08:05"`)
	t.Logf("neither %+v\nalways %+v\nwindow %+v", none, always, covered)
	if none.Waited < 60 || covered.Waited > 0 {
		t.Errorf("%d pods wait with the window, and %d without", covered.Waited, none.Waited)
	}
	if covered.Cost > 1.1*none.Cost || covered.Cost > 0.6*always.Cost {
		t.Errorf("the window costs %.2f, against %.2f for none and %.2f for always", covered.Cost, none.Cost, always.Cost)
	}
}

const swingingDay = `
version: 1
duration: 1d
flags: [%s]
groups:
  - {name: a, size: 4, max: 40, cpu: 8, memory: 32Gi, price: 0.4, boot: 3m}
workloads:
  - {name: web, cpu: 2, memory: 4Gi, noise: 0.1, traffic: {0h: 6, 8h: 8, 11h: 22, 17h: 20, 22h: 6}}
  - {name: api, cpu: 2, memory: 4Gi, noise: 0.1, traffic: {0h: 4, 6h: 4, 14h: 16, 20h: 6}}
  - {name: pause, placeholder: true, replicas: %d, cpu: 2, memory: 4Gi, startup: 1s, shutdown: 1s}
`

// The room is in the size of the pods that take it. Smaller pods would break it up, which placeholders prevent.
// Both keep the same room, so on a single day chance can decide which costs less.
func TestHeadroomBeatsPlaceholderPods(t *testing.T) {
	saved := 0.0
	for seed := uint64(1); seed <= 3; seed++ {
		pods := begin(t, mustParse(t, fmt.Sprintf(swingingDay, "", 4)), seed).finish().Totals
		room := begin(t, mustParse(t, fmt.Sprintf(swingingDay, `"--headroom=replicas=4,cpu=2,memory=4Gi"`, 0)), seed).
			finish().Totals
		t.Logf("seed %d\nplaceholders %+v\nheadroom     %+v", seed, pods, room)
		saved += pods.Cost - room.Cost
		if room.WaitSeconds >= pods.WaitSeconds {
			t.Errorf("seed %d: headroom is not quicker", seed)
		}
	}
	if saved <= 0 {
		t.Errorf("headroom costs %.2f more over all days", -saved)
	}
}
