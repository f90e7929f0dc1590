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
