package control

import (
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/mark"
)

func TestASoftTaintThatCannotBeWrittenIsToldOnce(t *testing.T) {
	w := newFleet(t, "a")
	w.opts.SoftTaints, w.opts.Plan.ScaleDown.UnneededTime = 10, time.Hour
	w.hook = failing("update", 3, errors.New("denied by a webhook"))
	w.run(time.Minute)
	w.want("update", slices.Repeat([]string{"update a soft"}, 4)...)
	w.wantRecords(1, "denied by a webhook")
}

// Whatever the annotation says, giving a node back lifts our taint, and a cordon only if it is said to be ours.
func FuzzMark(f *testing.F) {
	f.Add(`{"version":1,"taint":"7","stage":"draining","cordon":true}`)
	f.Add(`{"version":1,"taint":"8","stage":"deleting","cordon":true}`)
	f.Add(`{"version":2,"taint":"7","stage":"closed","cordon":true}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, text string) {
		n := newNode("a", "4")
		n.Annotations = map[string]string{cluster.RemovalAnnotation: text}
		n.Spec.Unschedulable = true
		n.Spec.Taints = []corev1.Taint{{Key: cluster.HardTaint, Value: "7"}}
		m, readable := mark.Parse(text)
		ours := readable && m.Taint == "7"

		if err := mark.SetStage(n, "7", mark.Deleting); (err == nil) != ours {
			t.Errorf("the next stage of %+v: %v", m, err)
		}
		if next, _ := mark.Parse(n.Annotations[cluster.RemovalAnnotation]); ours && next != (mark.Mark{
			Version: 1, Taint: "7", Stage: mark.Deleting, Cordon: m.Cordon, Drained: m.Drained || m.Stage == mark.Draining,
			Cause: m.Cause, Batch: m.Batch,
		}) {
			t.Errorf("%+v became %+v", m, next)
		}
		mark.Untaint(n, "7", false)
		if len(n.Spec.Taints)+len(n.Annotations) > 0 || n.Spec.Unschedulable == (ours && m.Cordon) {
			t.Errorf("%+v leaves the node %s", m, nodeState(n))
		}
	})
}
