package control

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

func TestALargePlanRestsButItsSoftTaintsAndTimersDoNot(t *testing.T) {
	var names []string
	for i := range 20 {
		names = append(names, fmt.Sprint("n", i))
	}
	w := newFleet(t, names...)
	w.opts.SoftTaints, w.opts.Plan.ScaleDown.UnneededTime = 2, 55*time.Second
	w.editNode("base", func(n *corev1.Node) { n.Status.Allocatable["pods"] = resource.MustParse("5000") })
	for i := range 2000 { // which makes for a rest of 40 s
		w.pod(fmt.Sprint("web-", i), names[i%len(names)], "10m")
	}
	w.run(35 * time.Second)
	if at := w.c.scaleDown.at.Sub(epoch); at > time.Second {
		t.Errorf("a plan was made at %s", at)
	}
	if got := w.called("update"); len(got) != 8 {
		t.Errorf("four scans made %q", got)
	}
	w.run(10 * time.Second)
	if at := w.c.scaleDown.at.Sub(epoch); at < 40*time.Second {
		t.Errorf("the last plan was made at %s", at)
	}
	w.wantRecords(0, "remove started")
	w.run(12 * time.Second)
	w.wantRecords(len(names), "remove started")
}

func TestAPendingPodThatThePlanDidNotSeeKeepsItsRoom(t *testing.T) {
	for late, started := range map[bool]int{false: 1, true: 0} {
		w := newFleet(t, "n1")
		w.shrinkTakes = 2 * time.Second
		w.pod("web-1", "n1", "1")
		w.pod("db-1", "base", "62500m")
		w.pod("db-huge", "", "100")
		w.run(time.Second)
		if late {
			w.pod("db-2", "", "1")
		}
		w.run(2 * time.Second)
		w.wantRecords(started, "remove started")
	}
}

func TestAPlanStandsWhileOnlyBusyNodesChange(t *testing.T) {
	const scan, minute = 10 * time.Second, time.Minute
	for name, c := range map[string]struct {
		change   func(*world)
		unneeded time.Duration
		want     time.Duration // when the next plan is made
	}{
		"a busy node gains a pod":            {func(w *world) { w.pod("db-9", "busy", "500m") }, 10 * minute, minute},
		"a busy node stays busy":             {func(w *world) { w.endPod("db-2") }, 10 * minute, minute},
		"an unneeded node loses a pod":       {func(w *world) { w.endPod("web-1") }, 10 * minute, minute},
		"the unneeded time is short":         {func(w *world) { w.endPod("db-2") }, 3 * minute, scan},
		"a busy node falls to the threshold": {func(w *world) { w.endPod("db-1") }, 10 * minute, scan},
		"an unneeded node gains a pod":       {func(w *world) { w.pod("web-2", "idle", "100m") }, 10 * minute, scan},
		"a kept node loses its pod":          {func(w *world) { w.endPod("db-3") }, 10 * minute, scan},
		"a pod waits":                        {func(w *world) { w.pod("db-9", "", "100") }, 10 * minute, scan},
		"a node changes": {func(w *world) {
			w.editNode("busy", func(n *corev1.Node) { n.Spec.Unschedulable = true })
		}, 10 * minute, scan},
	} {
		w := newFleet(t, "busy", "idle", "kept")
		w.opts.Plan.ScaleDown.UnneededTime = c.unneeded
		w.pod("db-1", "busy", "2500m")
		w.pod("db-2", "busy", "500m")
		w.pod("web-1", "idle", "1")
		w.pod("db-3", "kept", "1", func(p *corev1.Pod) { p.OwnerReferences = nil })
		w.run(time.Second)
		first := w.c.scaleDown.at
		c.change(w)
		for w.c.scaleDown.at.Equal(first) {
			w.run(time.Second)
		}
		if got := w.c.scaleDown.at.Sub(first); got != c.want {
			t.Errorf("when %s, the next plan is made after %s, want %s", name, got, c.want)
		}
	}
}

func TestANodeWhosePodsHadNoPlaceIsJudgedAtTheNextScan(t *testing.T) {
	w := newFleet(t, "busy", "idle")
	w.opts.Plan.ScaleDown.UnneededTime = 10 * time.Minute
	w.pod("db-1", "base", "64")
	w.pod("db-2", "busy", "3")
	w.pod("db-3", "busy", "1")
	w.pod("web-1", "idle", "1")
	w.run(time.Second)
	w.endPod("db-3")
	w.run(10 * time.Second)
	if _, unneeded := w.c.memory.Unneeded["idle"]; !unneeded {
		t.Errorf("its timer has not started: %s", w.c.verdictOn("idle").Message)
	}
}

// The scale-down plan may begin between a pod's end and the scale-up decision that takes back its promise.
func TestANodeGoesOnceItIsNoLongerPromisedToAPod(t *testing.T) {
	w := newFleet(t, "n1")
	w.pod("web-1", "n1", "3")
	w.run(5 * time.Second)
	w.pod("db-huge", "", "100")
	w.run(100 * time.Millisecond)
	promised := w.c.store.Pod("shop/db-huge")
	w.endPod("db-huge")
	w.run(2 * time.Second)
	w.c.scaleUp.last.Promised = map[string]*cluster.Pod{"n1": promised}
	w.endPod("web-1")
	w.run(5 * time.Second)
	if v := w.c.verdictOn("n1"); v.Reason != plan.ReasonWantedByPending {
		t.Fatalf("the promise does not keep it: %s", v.Message)
	}
	w.run(time.Minute)
	w.wantRecords(1, "remove started")
}
