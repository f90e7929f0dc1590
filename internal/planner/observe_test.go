package planner_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup"
	pendingpods "github.com/bellows-autoscaler/bellows/internal/plan/scaleup/pending"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

// ScaleUp plans on the state that it observed if it learned nothing, and reads the nodes' sketches. Its twin works the
// state out anew, from the nodes themselves.
func TestScaleUpIsThatOfAFreshState(t *testing.T) {
	for seed := range uint64(20) {
		dice := rand.New(rand.NewPCG(seed, 0))
		w := fullGroups(t, 1, 1.5, 2)
		for step := range 25 {
			w.now = w.now.Add(time.Duration(dice.IntN(4)) * 50 * time.Second)
			w.change(dice, step)
			in := w.input()
			got := planner.Default().ScaleUp(in)

			plain := *in.Snapshot
			plain.Sketches = nil
			in.Snapshot = &plain
			in.Demands = append(in.Demands, pendingpods.Pods(&in)...)
			if want := scaleup.Plan(state.New(in)); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, step %d: got\n%+v\nwant\n%+v", seed, step, got, want)
			}
			for _, up := range got.ScaleUps {
				w.memory.ScaledUp(up, w.now)
				w.groups[up.Group[1]-'0'].Target = up.To
			}
		}
	}
}

// change adds pods, or has machines made, fail or join, or does nothing.
func (w *world) change(dice *rand.Rand, step int) {
	g := w.groups[dice.IntN(len(w.groups))]
	last := &g.Instances[len(g.Instances)-1]
	unjoined := len(g.Instances) > 1 && last.NodeName == "" && last.Failure == nil
	switch roll := dice.IntN(6); {
	case roll == 0:
		w.app(fmt.Sprint("app", step), "2", "1Gi", pending(2))
	case roll == 1:
		w.makeMachines()
	case roll == 2 && unjoined:
		last.State = cluster.Failed
		last.Failure = &cluster.Failure{Kind: cluster.StockOut}
	case roll == 3 && unjoined:
		n := ct.Node(last.ID, "4", "16Gi")
		n.Spec.ProviderID = last.ProviderID
		n.CreationTimestamp = metav1.NewTime(w.now)
		n.Labels[corev1.LabelArchStable] = []string{"amd64", "arm64"}[dice.IntN(2)]
		last.NodeName = n.Name
		w.objects = append(w.objects, n)
	}
}
