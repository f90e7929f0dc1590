package control

import (
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

func TestForeignMachinesAreLeftOutOfSizesAndNeverRemoved(t *testing.T) {
	w := newWorld(t)
	w.groups[0].Target = 1
	w.groups[0].Instances = []cluster.Instance{{ID: "theirs", Owner: "another", Created: epoch.Add(-time.Hour)}}
	w.pod("web-1", "", "3")
	w.run(16 * time.Minute)
	w.want("resize", "resize cheap 1 2", "resize dear 0 1")
	w.want("remove", "remove cheap-1")
	if r := w.records[0]; r.From != 0 || r.To != 1 {
		t.Errorf("the scale-up is recorded as from %d to %d", r.From, r.To)
	}
}

func TestWhereNoMachineHasAnOwnerOnlyThoseThatWeAskedForAreRemoved(t *testing.T) {
	w := newFleet(t, "n1")
	w.anonymous = true
	w.dropNode("base")
	lateMachine(w)
	w.pod("db-1", "n1", "3")
	w.pod("web-1", "", "3")
	w.run(16 * time.Minute)
	w.want("remove", "remove cheap-2")
}
