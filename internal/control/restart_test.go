package control

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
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
	if got, ok := parseMark(sample); !ok || got != (mark{Version: 1, Taint: "1767600000", Stage: markDraining, Cordon: true}) {
		t.Errorf("read as %+v, %t", got, ok)
	}
	n := newNode("n1", "4")
	if err := errors.Join(closeNode(n, "1767600000", true), setStage(n, "1767600000", markDraining)); err != nil {
		t.Fatal(err)
	}
	if got := n.Annotations[cluster.RemovalAnnotation]; got != sample {
		t.Errorf("written as %s", got)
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
		if w.hook = killer; takesEffect {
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
		want             string
	}{
		"ours, on a node that must now stay":  {node: "n1", annotation: ours, want: "open"},
		"ours, on a node that left its group": {node: "base", annotation: ours, want: "open"},
		"ours, with another's cordon":         {node: "n1", annotation: strings.Replace(ours, "true", "false", 1), want: "cordon"},
		"ours, without its taint":             {node: "n1", annotation: ours, untainted: true, want: "cordon"},
		"garbled":                             {node: "n1", annotation: "{", want: "cordon"},
		"of a later version":                  {node: "n1", annotation: strings.Replace(ours, ":1,", ":2,", 1), want: "cordon"},
		"cluster-autoscaler's":                {node: "n1", want: "open"},
		"on a node that is not managed":       {node: "base", want: "taint+cordon"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFleet(t, "n1")
			w.pod("db-1", "n1", "1", protected)
			w.editNode(tc.node, func(n *corev1.Node) {
				if taintedByUpstream(n); tc.untainted {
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
	w.opts.SoftTaints, w.opts.Plan.Shrink.UnneededTime = 10, 10*time.Minute
	for range 4 {
		w.hook = failing("fleet", 2, errors.New("broken"))
		w.restart()
		w.run(3 * time.Minute)
	}
	if at := w.at["remove n1"]; at < 10*time.Minute || at > 11*time.Minute {
		t.Errorf("removed after %s:\n%s", at, w.journal())
	}
}
