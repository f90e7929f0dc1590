package control

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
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
