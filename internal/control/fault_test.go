package control

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// These are the smallest forms of what the fault simulation in internal/sim looks for.

// lateMachine gives "cheap" a machine that is about to be given up on.
func lateMachine(w *world) {
	g := w.groups[0]
	g.Target++
	g.Instances = append(g.Instances, cluster.Instance{
		ID: "late", ProviderID: "fake://late", Hostname: "late", State: cluster.Creating, Created: epoch.Add(-time.Hour),
	})
}

func TestAMachineThatJoinsAheadOfTheWatchIsNotRolledBack(t *testing.T) {
	w := newFleet(t)
	lateMachine(w)
	w.run(20 * time.Second)
	w.lagging = true
	w.putNode(newNode("late", "4"))
	w.run(time.Minute)
	w.want(writes)
	w.wantRecords(1, "roll-back warned")
}

func TestNothingIsRolledBackWhileAPauseMayBeUnread(t *testing.T) {
	w := newFleet(t)
	lateMachine(w)
	w.run(time.Second)
	w.observe(cluster.Unreadable{Kind: cluster.Namespaces, Access: cluster.Loading})
	w.run(time.Minute)
	w.want(writes)
	w.observe(cluster.Listed{Kind: cluster.Namespaces})
	w.run(time.Minute)
	w.want(writes, "remove late")
}

func TestARollbackMakesNoRoomUnderALimitUntilItIsCertain(t *testing.T) {
	w := newWorld(t)
	lateMachine(w)
	w.opts.Plan.Limits.MaxNodes = 1
	w.pod("web-1", "", "3")
	w.hook, w.slow = failing("remove", 1000, errors.New("no reply")), taking("remove", 20*time.Second)
	w.run(2 * time.Minute)
	w.want("resize")
	w.hook = nil
	w.run(2 * time.Minute)
	w.want("resize", "resize dear 0 1")
}

func TestAScaleDownIsCancelledWhenTheClusterHasFallenToItsMinimum(t *testing.T) {
	w := newFleet(t, "n1", "n2")
	w.opts.Plan.Limits.Cores.Min = 64 + 4
	w.pod("db-1", "n2", "3")
	w.run(time.Second)
	w.groups[0].Target--
	w.deleteMachine("n2")
	w.run(time.Minute)
	w.want(writes, "update n1 closed+taint+cordon", "update n1 deleting+taint+cordon", "update n1 open")
}

func TestANodeThatAnotherCordonedIsNotUncordonedForAPendingPod(t *testing.T) {
	w := newFleet(t, "n1")
	w.editNode("n1", func(n *corev1.Node) { n.Spec.Unschedulable = true })
	w.pod("db-1", "base", "64")
	w.run(time.Second)
	w.pod("web-1", "", "3")
	w.run(time.Minute)
	w.want("resize remove", "resize cheap 1 2", "remove n1")
}

func TestARestartRewritesNoSoftTaint(t *testing.T) {
	w := newFleet(t, "n1")
	w.opts.SoftTaints, w.opts.Plan.ScaleDown.UnneededTime = 10, time.Hour
	w.run(time.Minute)
	w.restart()
	w.run(time.Minute)
	w.want(writes, "update n1 soft")
}

func TestAnUnneededTimerDoesNotWaitForAClockThatWasSetBack(t *testing.T) {
	w := newFleet(t, "n1")
	w.opts.Plan.ScaleDown.UnneededTime = 10 * time.Minute
	w.run(time.Minute)
	w.now = w.now.Add(-time.Hour)
	w.c.scaleDown.urgent = true
	w.fleetChanged()
	w.run(11 * time.Minute)
	w.want("remove", "remove n1")
}
