package consolidate

import (
	"sync"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

func TestASharedSimulationIsMadeOnceAndCostsEachSearchItsWork(t *testing.T) {
	in := state.Input{
		Snapshot: clustertest.Snapshot(nil), Memory: new(state.Memory), Options: new(plan.Options), Shared: new(sync.Map),
	}
	made := 0
	for _, work := range []int{100, 50} {
		run := &consolidation{round: new(disrupt.Round), workLeft: work}
		got := once(&drainSimulation{run: run, sim: place.New(state.New(in))}, "question", func() int {
			run.workLeft -= 7
			made++
			return made
		})
		if got != 1 || run.workLeft != work-7 {
			t.Errorf("got the result of simulation %d, with %d of %d work left", got, run.workLeft, work)
		}
	}
}
