package bursts

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/sim"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// outcome is what a burst came to.
type outcome struct {
	cost  float64 // of the fleet, over the floor
	pods  int
	late  int           // pods that were bound after a node of a second scale-up could have come
	last  time.Duration // when the last was bound
	notes []report.Record
	added []report.Record // the scale-ups
}

func (o outcome) String() string {
	s := fmt.Sprintf("%.3f times the floor; %d of %d pods late, the last at %.0f s", o.cost, o.late, o.pods, o.last.Seconds())
	parts := []string{s}
	for _, r := range o.notes {
		parts = append(parts, r.Message)
	}
	return strings.Join(parts, "; ")
}

// play runs a burst. More is added to the scenario's text.
func play(t *testing.T, c cloud, seed uint64, more string, args ...string) (o outcome) {
	t.Helper()
	text, floor := c.draw(seed)
	sc, err := scenario.Parse("burst.yaml", strings.NewReader(text+more))
	if err != nil {
		t.Fatal(err)
	}
	settings, err := flags.Parse(append(args, "--scale-down-enabled=false"))
	if err != nil {
		t.Fatal(err)
	}
	var firstUsable time.Duration
	secondBoot := scenario.Never
	result, err := sim.NewObserved(sc, &settings.Control, seed, func(f sim.Fact) {
		switch {
		case f.Kind == sim.MachineUsable && firstUsable == 0:
			firstUsable = f.At
		case f.Kind == sim.MachineMade:
			o.cost += f.Price / floor
			if firstUsable > 0 {
				secondBoot = min(secondBoot, f.At+c.boot-c.jitter)
			}
		case f.Kind == sim.PodBound && f.Workload.Kind != scenario.DaemonSet:
			o.pods++
			o.last = f.At
			if f.At >= secondBoot {
				o.late++
			}
		}
	}).Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if result.Totals.Pending > 0 {
		t.Errorf("seed %d: %d pods are still pending", seed, result.Totals.Pending)
	}
	for _, r := range result.Decisions {
		if r.Action == report.Steer || r.Action == report.BackOff {
			o.notes = append(o.notes, r)
		}
		if r.Action == report.ScaleUp {
			o.added = append(o.added, r)
		}
	}
	return o
}
