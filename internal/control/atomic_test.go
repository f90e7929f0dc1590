package control

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestAnAtomicGroupWaitsForItsLastNode(t *testing.T) {
	w := newFleet(t, "n1", "n2")
	w.groups[0].Atomic = true
	w.pod("web-1", "n1", "1")
	w.pod("db-1", "n2", "1", func(p *corev1.Pod) {
		p.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "on-completion"}
	})
	w.run(time.Minute)
	w.wantRecords(0, "remove")

	w.endPod("db-1")
	w.run(time.Minute)
	w.want("remove", "remove n2 n1")
}

func TestAnAtomicGroupsScaleDownIsCancelledAsAWhole(t *testing.T) {
	w := newFleet(t, "n1", "n2")
	w.groups[0].Atomic, w.opts.DelayAfterTaint = true, 30*time.Second
	w.pod("web-1", "n1", "1")
	w.pod("db-1", "n2", "1")
	w.budget(1)
	w.run(time.Second)
	w.jam()
	w.run(2 * time.Minute)
	w.want("evict")
	w.wantOpen("n1")
	w.wantOpen("n2")

	w.budget(1)
	w.run(time.Minute)
	w.want("remove", "remove n1 n2")
}

func TestAnAtomicGroupThatJoinedInPartGoesInOneCall(t *testing.T) {
	w := newFleet(t, "n1")
	w.groups[0].Atomic = true
	w.opts.Plan.ScaleDown.UnneededTime = time.Minute
	lateMachine(w)
	w.run(5 * time.Minute)
	w.want("remove", "remove late n1")
}
