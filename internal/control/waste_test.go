package control

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// newHalfDrainable has pods whose evictions are always refused, and on the same nodes pods that keep coming back.
func newHalfDrainable(t *testing.T, nodes ...string) *world {
	w := newFleet(t, nodes...)
	w.opts.Plan.ScaleDown.DelayAfterFailure = 3 * time.Minute
	for _, n := range nodes {
		w.pod("db-"+n, n, "100m")
		w.pod("web-"+n, n, "1")
	}
	w.hook = failing("evict db", -1, apierrors.NewTooManyRequests("no", 0))
	w.after = func(call string) error {
		if n, ok := strings.CutPrefix(call, "evict web-"); ok {
			w.in(150*time.Second, func() { w.pod("web-"+n, n, "1") })
		}
		return nil
	}
	return w
}

func (w *world) runHours(hours int) {
	for range 6 * hours {
		w.run(10 * time.Minute)
	}
}

func TestADrainThatKeepsFailingIsBackedOff(t *testing.T) {
	w := newHalfDrainable(t, "n1", "n2")
	w.run(4 * time.Minute)
	w.wantRecords(2, "remove failed")
	w.wantRecords(0, "back-off") // they failed together
	w.runHours(4)
	// Then after the delay of 3 minutes, and after that and 10, 20, 40 and 80 more.
	w.wantRecords(6, "evict done n1")
	w.wantRecords(5, "back-off warned n1 RepeatedFailedDrain")
	w.wantRecords(0, "remove done")

	w.endPod("db-n1")
	w.endPod("web-n1")
	w.run(time.Minute)
	w.want("remove", "remove n1")
}

func TestADrainThatEvictedNothingIsNoWaste(t *testing.T) {
	w := newHalfDrainable(t, "n1")
	w.endPod("web-n1")
	w.runHours(1)
	w.wantRecords(0, "back-off")
}

// newUselessGroup has a pending pod, and nodes that join with a taint which it does not tolerate.
func newUselessGroup(t *testing.T, joined func(w *world, node string)) *world {
	w := newFleet(t)
	w.dropNode("base")
	w.groups = w.groups[:1]
	w.opts.Plan.ScaleDown.DelayAfterAdd = time.Minute
	w.opts.Plan.Health.StartupTime = time.Minute
	w.pod("web-1", "", "3")
	count := 0
	w.after = func(call string) error {
		if !strings.HasPrefix(call, "resize") {
			return nil
		}
		w.in(10*time.Second, func() {
			count++
			n := newNode(fmt.Sprint("new", count), "4")
			n.CreationTimestamp = metav1.NewTime(w.now)
			n.Spec.Taints = []corev1.Taint{{Key: "surprise", Effect: corev1.TaintEffectNoSchedule}}
			g := w.groups[0]
			g.Instances = append(g.Instances[:g.Target-1], cluster.Instance{ID: n.Name, ProviderID: n.Spec.ProviderID})
			w.putNode(n)
			w.fleetChanged()
			joined(w, n.Name)
		})
		return nil
	}
	return w
}

func TestNodesThatKeepGoingUnusedBackTheirGroupOff(t *testing.T) {
	w := newUselessGroup(t, func(*world, string) {})
	w.runHours(2)
	if !strings.Contains(w.journal(), "RepeatedUnusedNodes: nodes of cheap were added and removed without taking a pod") {
		t.Fatalf("no warning in:\n%s", w.journal())
	}
	if b := w.views[len(w.views)-1].SavedState(); !strings.Contains(string(b), "shop/web-1 is still pending") {
		t.Errorf("the group is not backed off: %s", b)
	}
}

func TestANodeIsNoWasteIfItRanAPodOrItsPodsHaveGone(t *testing.T) {
	for name, joined := range map[string]func(*world, string){
		"a short job ran": func(w *world, node string) {
			w.pod("db-job", node, "1")
			w.endPod("db-job")
		},
		"each pod gave up": func(w *world, node string) {
			for name := range w.pods {
				w.endPod(name)
			}
			w.in(5*time.Minute, func() { w.pod("web-after"+node, "", "3") })
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newUselessGroup(t, joined)
			w.runHours(2)
			if removed := w.called("remove"); len(removed) < 3 {
				t.Fatalf("only %q", removed)
			}
			w.wantRecords(0, "back-off")
		})
	}
}

func TestPodsThatAreMovedBackAndForthAreLeftAlone(t *testing.T) {
	w := newDescheduler(t)
	w.pod("web-0", "old", "1")
	w.after = func(call string) error {
		if !strings.HasPrefix(call, "evict") {
			return nil
		}
		from, to := "old", "base"
		if len(w.evictions)%2 == 0 {
			from, to = to, from
		}
		w.pod(fmt.Sprint("web-", len(w.evictions)), to, "1")
		w.in(30*time.Second, func() { // the taint follows the pod
			taints := w.nodes[from].Spec.Taints
			w.editNode(from, func(n *corev1.Node) { n.Spec.Taints = nil })
			w.editNode(to, func(n *corev1.Node) { n.Spec.Taints = taints })
		})
		return nil
	}
	w.run(11 * time.Minute)
	w.wantRecords(3, "evict done")
	w.wantRecords(1, "RepeatedMoves: pods of ReplicaSet shop/web were moved and soon evicted again 2 times")
	w.run(40 * time.Minute)
	w.wantRecords(5, "evict done") // after 10 and 20 more minutes
}
