package scalein_test

import (
	"context"
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podstatus"
	"github.com/bellows-autoscaler/bellows/internal/control/scalein"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// server holds one pod.
type server struct{ pod *corev1.Pod }

func (s *server) PodsOn(context.Context, string) ([]corev1.Pod, error) {
	return []corev1.Pod{*s.pod}, nil
}

func (s *server) PatchPod(_ context.Context, _, to *corev1.Pod) error {
	s.pod = to
	return nil
}

func TestCostsFollowThePlanAndLeaveAUsersAlone(t *testing.T) {
	type annotations = map[string]string
	ours := annotations{corev1.PodDeletionCost: "-40", podstatus.OwnCostAnnotation: "-40"}
	users := annotations{corev1.PodDeletionCost: "7"}
	edited := annotations{corev1.PodDeletionCost: "7", podstatus.OwnCostAnnotation: "-40"}
	for _, c := range []struct {
		name, surplus, kind         string
		cached, live, sibling, want annotations
		spread                      []corev1.TopologySpreadConstraint
	}{
		{name: "on a surplus node", surplus: "a", kind: "ReplicaSet", want: ours},
		{name: "on a node that stays", kind: "ReplicaSet"},
		{name: "on a node that is needed again", kind: "ReplicaSet", cached: ours, live: ours},
		{name: "of a StatefulSet", surplus: "a", kind: "StatefulSet"},
		{name: "with a user's cost", surplus: "a", kind: "ReplicaSet", cached: users, live: users, want: users},
		{name: "with one that the cache lacks", surplus: "a", kind: "ReplicaSet", live: users, want: users},
		{name: "with one over ours", kind: "ReplicaSet", cached: ours, live: edited, want: edited},
		{name: "whose sibling has one", surplus: "a", kind: "ReplicaSet", cached: ours, live: ours, sibling: users},
		{name: "that is spread", surplus: "a", kind: "ReplicaSet", spread: []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway},
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			pod := func(name, node string, a annotations) *corev1.Pod {
				p := ct.Owned(ct.Pod("shop/"+name, node, "1", "1Gi"), c.kind, "web")
				p.UID, p.Annotations, p.Spec.TopologySpreadConstraints = types.UID(name), a, c.spread
				return p
			}
			s := ct.Store(nil, []runtime.Object{
				ct.Node("a", "4", "16Gi"), ct.Node("b", "4", "16Gi"), pod("web-1", "a", c.cached), pod("web-2", "b", c.sibling),
			}...).Snapshot()
			p := &plan.ScaleDownPlan{
				Surplus: []string{c.surplus}, Nodes: []plan.NodeVerdict{{Node: s.Node("a"), Utilization: 0.6}},
			}
			api := &server{pod("web-1", "a", c.live)}
			for _, change := range scalein.Changes(s, p) {
				if err := change.Write(t.Context(), api); err != nil {
					t.Fatal(err)
				}
			}
			if !maps.Equal(api.pod.Annotations, c.want) {
				t.Errorf("the annotations are %v, want %v", api.pod.Annotations, c.want)
			}
		})
	}
}
