package control

import (
	"slices"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// newSlowDeletion has asked for the machine of n1, and leaves the rest to the test.
func newSlowDeletion(t *testing.T) *world {
	t.Helper()
	w := newFleet(t, "n1")
	w.marksOnly = true
	w.after = on("remove n1", 1, func() error {
		w.instance("n1").State = cluster.Deleting
		w.instance("n1").Held = &cluster.Finding{Message: "a finalizer holds it"}
		return nil
	})
	w.run(time.Minute)
	w.want("remove", "remove n1")
	return w
}

func (w *world) dropNode(name string) {
	delete(w.nodes, name)
	w.observe(cluster.Gone{Kind: cluster.Nodes, Key: name})
}

func (w *world) dropMachine(id string) {
	for _, g := range w.groups {
		g.Instances = slices.DeleteFunc(g.Instances, func(i cluster.Instance) bool { return i.ID == id })
	}
	w.fleetChanged()
}

func TestARemovalIsDoneOnlyOnceItsMachineHasGone(t *testing.T) {
	for name, nodeGoesFirst := range map[string]bool{"the node stays": false, "the node goes first": true} {
		t.Run(name, func(t *testing.T) {
			w := newSlowDeletion(t)
			if nodeGoesFirst {
				w.dropNode("n1")
			}
			w.run(time.Hour)
			w.wantRecords(0, "remove done")
			w.wantRecords(1, "remove warned n1 DeletionStuck: machine n1 is still there after 5m0s: a finalizer holds it")
			w.dropMachine("n1")
			w.run(time.Second)
			w.wantRecords(1, "remove done")
		})
	}
}

func TestANodeThatGoesWithoutItsMachineIsNoFinishedRemoval(t *testing.T) {
	w := newSlowDeletion(t)
	*w.instance("n1") = cluster.Instance{ID: "n1", ProviderID: "fake://n1"}
	w.groups[0].Target++
	w.fleetChanged()
	w.dropNode("n1")
	w.run(time.Minute)
	w.wantRecords(0, "remove done")
	w.wantRecords(1, "remove failed n1 MachineStayed")
}

func TestAStuckDeletionHoldsUpNoConsolidation(t *testing.T) {
	for name, happen := range map[string]func(*world){
		"the machine stays": func(*world) {},
		"the Node stays":    func(w *world) { w.dropMachine("n1") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newFleet(t, "n1")
			w.opts.Plan.Consolidate.Enabled, w.marksOnly = true, true
			w.after = on("remove n1", 1, func() error { w.instance("n1").State = cluster.Deleting; return nil })
			w.dropNode("base")
			w.run(time.Minute)
			happen(w)
			dear := w.groups[1]
			w.putNode(newNode("d1", "4"))
			w.pod("db-1", "d1", "3")
			dear.Target = 1
			dear.Instances = []cluster.Instance{{ID: "d1", ProviderID: "fake://d1"}}
			w.fleetChanged()
			w.run(5 * time.Minute)
			w.wantRecords(1, "remove warned n1 DeletionStuck")
			w.want("resize", "resize cheap 0 1")
		})
	}
}

func TestAControllerThatTakesNoDeletionUpIsReportedAfterAMinute(t *testing.T) {
	w := newSlowDeletion(t)
	w.instance("n1").Held = &cluster.Finding{Reason: cluster.ReasonAwaitingController}
	w.fleetChanged()
	w.run(15 * time.Second)
	w.wantRecords(1, "remove warned n1 AwaitingController")
}
