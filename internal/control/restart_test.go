package control

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/mark"
)

func startsWith(prefix string) func(string) bool {
	return func(s string) bool { return strings.HasPrefix(s, prefix) }
}

func taintedByUpstream(n *corev1.Node) {
	n.Spec.Unschedulable = true
	n.Spec.Taints = []corev1.Taint{{Key: cluster.HardTaint, Value: "1767600000", Effect: corev1.TaintEffectNoSchedule}}
}

func TestMarkVersion1(t *testing.T) {
	const sample = `{"version":1,"taint":"1767600000","stage":"draining","cordon":true}`
	if got, ok := mark.Parse(sample); !ok || got != (mark.Mark{Version: 1, Taint: "1767600000", Stage: mark.Draining, Cordon: true}) {
		t.Errorf("read as %+v, %t", got, ok)
	}
	n := newNode("n1", "4")
	if err := errors.Join(mark.Taint(n, mark.Mark{Taint: "1767600000", Cordon: true}), mark.SetStage(n, "1767600000", mark.Draining)); err != nil {
		t.Fatal(err)
	}
	if got := n.Annotations[cluster.RemovalAnnotation]; got != sample {
		t.Errorf("written as %s", got)
	}
	const drained = `{"version":1,"taint":"1767600000","stage":"deleting","cordon":true,"drained":true}`
	if err := mark.SetStage(n, "1767600000", mark.Deleting); err != nil || n.Annotations[cluster.RemovalAnnotation] != drained {
		t.Errorf("written as %s: %v", n.Annotations[cluster.RemovalAnnotation], err)
	}
}

func TestARemovalSurvivesAKillAtEveryCall(t *testing.T) {
	// play kills the Controller at one call, and returns how many calls there were.
	play := func(t *testing.T, kill int, takesEffect, marksOnly bool) int {
		w := newFleet(t, "n2", "n3")
		w.groups[0].Min, w.marksOnly = 1, marksOnly
		w.editNode("n2", func(n *corev1.Node) { n.Spec.Unschedulable = true })
		w.pod("db-1", "n2", "3")
		w.pod("web-1", "n3", "1")
		w.pod("web-2", "n3", "100m")
		w.pod("csi-1", "n3", "10m")
		killer := func(string) error {
			if len(w.calls) != kill {
				return nil
			}
			w.restart()
			return errors.New("killed")
		}
		w.hook = killer
		if takesEffect {
			w.hook, w.after = nil, killer
		}
		if marksOnly {
			w.in(time.Minute, func() { w.deleteMachine("n3") })
		}
		w.run(2 * time.Minute)
		if w.nodes["n3"] != nil || nodeState(w.nodes["n2"]) != "cordon" || w.groups[0].Target != 1 ||
			slices.Contains(w.calls, "update n3 open") {
			t.Errorf("the target is %d after %q:\n%s", w.groups[0].Target, w.calls, w.journal())
		}
		return len(w.calls)
	}
	for kill := range play(t, 0, false, false) {
		for _, takesEffect := range []bool{false, true} {
			for _, marksOnly := range []bool{false, true} {
				t.Run(fmt.Sprint(kill+1, takesEffect, marksOnly), func(t *testing.T) { play(t, kill+1, takesEffect, marksOnly) })
			}
		}
	}
}

func TestMarksFoundAtTheStart(t *testing.T) {
	const ours = `{"version":1,"taint":"1767600000","stage":"closed","cordon":true}`
	for name, tc := range map[string]struct {
		node, annotation string
		untainted        bool
		cordonedBy       []string
		withTheTaint     bool
		want             string
	}{
		"ours, on a node that must now stay":  {node: "n1", annotation: ours, want: "open"},
		"ours, on a node that left its group": {node: "base", annotation: ours, want: "open"},
		"ours, with another's cordon":         {node: "n1", annotation: strings.Replace(ours, "true", "false", 1), want: "cordon"},
		"ours, without its taint":             {node: "n1", annotation: ours, untainted: true, want: "cordon"},
		"garbled":                             {node: "n1", annotation: "{", want: "cordon"},
		"of a later version":                  {node: "n1", annotation: strings.Replace(ours, ":1,", ":2,", 1), want: "cordon"},
		"cluster-autoscaler's":                {node: "n1", cordonedBy: []string{"cluster-autoscaler"}, want: "open"},
		"its own, under another name":         {node: "n1", cordonedBy: []string{"scaler"}, withTheTaint: true, want: "open"},
		"its taint, and another's cordon":     {node: "n1", cordonedBy: []string{"kubectl"}, want: "cordon"},
		"its taint, and a shared cordon":      {node: "n1", cordonedBy: []string{"cluster-autoscaler", "kured"}, want: "cordon"},
		"its taint, and nobody's cordon":      {node: "n1", want: "cordon"},
		"on a node that is not managed":       {node: "base", want: "taint+cordon"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFleet(t, "n1")
			w.pod("db-1", "n1", "1", protected)
			w.editNode(tc.node, func(n *corev1.Node) {
				taintedByUpstream(n)
				wrote := metav1.Unix(1767500000, 0)
				if tc.withTheTaint {
					wrote = metav1.Unix(1767600001, 0)
				}
				for _, manager := range tc.cordonedBy {
					n.ManagedFields = append(n.ManagedFields, metav1.ManagedFieldsEntry{
						Manager: manager, Time: &wrote, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:unschedulable":{}}}`),
					})
				}
				if tc.untainted {
					n.Spec.Taints = nil
				}
				if tc.annotation != "" {
					n.Annotations = map[string]string{cluster.RemovalAnnotation: tc.annotation}
				}
			})
			w.run(time.Second)
			if got := nodeState(w.nodes[tc.node]); got != tc.want {
				t.Errorf("left %s, want %s:\n%s", got, tc.want, w.journal())
			}
		})
	}
}

func TestATaintThatSomeoneSetsLaterStays(t *testing.T) {
	w := newFleet(t, "n1")
	w.pod("db-1", "n1", "3")
	w.run(time.Second)
	w.editNode("n1", taintedByUpstream)
	w.run(time.Hour)
	w.want(writes)
}

func TestRestartsKeepTheUnneededTimer(t *testing.T) {
	w := newFleet(t, "n1")
	w.opts.SoftTaints = 10
	w.opts.Plan.ScaleDown.UnneededTime = 10 * time.Minute
	for range 4 {
		w.hook = failing("fleet", 2, errors.New("broken"))
		w.restart()
		w.run(3 * time.Minute)
	}
	if at := w.at["remove n1"]; at < 10*time.Minute || at > 11*time.Minute {
		t.Errorf("removed after %s:\n%s", at, w.journal())
	}
}

func TestAKillJustAfterACancelledScaleDownEndsNoTimerEarly(t *testing.T) {
	w := newClosedFleet(t, 10, "n1")
	w.after = on("update n1", 1, func() error {
		w.restart()
		return errors.New("killed")
	})
	w.pause()
	w.run(time.Minute)
	w.unpause()
	w.run(8 * time.Minute)
	w.want("evict")
	w.run(2 * time.Minute)
	w.want("evict", "evict web-1")
}

func TestARestartWithoutTheProviderKeepsNoNodeTainted(t *testing.T) {
	for reason, wait := range map[string]time.Duration{"Paused": time.Second, "ProviderUnreadable": 61 * time.Second} {
		w := newClosedFleet(t, 0, "n1")
		w.hook = failing("fleet", 1e6, errors.New("broken"))
		w.restart()
		w.run(time.Second)
		w.wantRecords(0, "cancel-scale-down")
		if reason == "Paused" {
			w.pause()
		}
		w.run(wait)
		w.wantRecords(1, "cancel-scale-down done n1 "+reason)
		w.wantOpen("n1")
	}
}

func TestANodeWhoseMachineMayBeGoingStaysTaintedWithoutTheProvider(t *testing.T) {
	w := newFleet(t, "n1")
	w.hook = on("remove", 1, func() error {
		w.hook = failing("fleet", 1e6, errors.New("broken"))
		w.restart()
		return errors.New("killed")
	})
	w.run(10 * time.Minute)
	w.want("remove", "remove n1")
	w.wantRecords(0, "cancel-scale-down")
}

func TestARestartRemembersThatANodeWasDrained(t *testing.T) {
	w := newFleet(t, "n1")
	w.pod("web-1", "n1", "1")
	w.pod("csi-1", "n1", "10m")
	w.hook = on("evict csi-1", 1, func() error {
		w.restart()
		return errors.New("killed")
	})
	w.run(3 * time.Minute)
	w.want("evict remove", "evict web-1", "evict csi-1", "evict csi-1", "remove n1")
}

func TestAPDBThatWasSpentBeforeARestartEndsNoTimer(t *testing.T) {
	w := newFleet(t, "n1", "n2")
	w.opts.Plan.ScaleDown.UnneededTime = 10 * time.Minute
	w.opts.SoftTaints = 10
	w.podsLinger = true
	w.pod("web-1", "n1", "1")
	w.pod("web-2", "n2", "1")
	w.pod("db-1", "n2", "2")
	w.budget(1)
	w.in(5*time.Minute, func() { w.endPod("db-1") })
	w.after = on("evict web-1", 1, func() error {
		w.budget(0)
		w.in(20*time.Second, func() { w.endPod("web-1"); w.budget(1) })
		w.restart()
		return errors.New("killed")
	})
	w.run(16 * time.Minute)
	w.want("evict", "evict web-1", "evict web-2")
}
