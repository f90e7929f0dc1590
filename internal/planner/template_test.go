package planner_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

func tainted(key string) func(*corev1.Node) {
	return func(n *corev1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
}

func tolerating(key string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Tolerations = []corev1.Toleration{{Key: key, Operator: corev1.TolerationOpExists}}
	}
}

func TestAPodThatToleratesAYoungNodesTaintDoesNotShowThatItStays(t *testing.T) {
	for _, key := range []string{"", "example.com/network"} {
		w := newWorld(t)
		w.group("std", "4", "16Gi", 1)
		w.group("other", "8", "32Gi", 0)
		tainted("example.com/network")(w.node("std-1"))
		w.node("std-1").CreationTimestamp = metav1.NewTime(w.now.Add(-20 * time.Second))
		w.app("agent", "100m", "1Gi", on("std-1"), tolerating(key))
		w.app("web", "3", "1Gi", pending(1))
		wantScaleUps(t, w.plan(), nil)
	}
}

func TestAYoungNodeIsNotHeldToALaterDefinition(t *testing.T) {
	w := newWorld(t)
	g := w.group("std", "4", "16Gi", 1, tainted("dedicated"))
	w.node("std-1").CreationTimestamp = metav1.NewTime(w.now.Add(-2 * time.Minute))
	g.Definition = "tainted"
	w.decide(0)
	g.Definition, g.Template.Taints = "plain", nil
	w.app("web", "3", "1Gi", pending(1))
	wantScaleUps(t, w.decide(time.Minute), nodesAdded{"std": 1})
}

func TestATaintThatCameAfterThePods(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world)
		want   nodesAdded
	}{
		"is in the definition":     {func(*world) {}, nil},
		"has no definition to ask": {func(w *world) { w.groups[0].Template = nil }, nil},
		"is not in the definition": {func(w *world) { w.groups[0].Template.Taints = nil }, nodesAdded{"std": 1}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.group("std", "4", "16Gi", 1, tainted("dedicated"))
			w.app("web", "3", "1Gi", on("std-1", ""))
			c.change(w)
			wantScaleUps(t, w.plan(), c.want)
		})
	}
}

func TestWithoutDaemonSetsAnEmptyGroupGetsTheDaemonsOfEveryNode(t *testing.T) {
	w := newWorld(t)
	w.group("full", "4", "16Gi", 2).Max = 2
	w.group("empty", "4", "16Gi", 0)
	everywhere := ct.DaemonSet("shop/logs", "1", "1Gi")
	rare := ct.DaemonSet("shop/driver", "1", "1Gi")
	w.objects = append(w.objects, ct.DaemonPod(everywhere, "full-1"), ct.DaemonPod(everywhere, "full-2"), ct.DaemonPod(rare, "full-1"))
	w.app("base", "3", "1Gi", on("full-1", "full-2"))
	w.app("web", "1", "1Gi", pending(12))
	in := w.input()
	in.Snapshot.Access[cluster.DaemonSets] = cluster.Absent
	wantScaleUps(t, planner.Default().Make(in), nodesAdded{"empty": 4})
}

func TestADaemonIsSizedAsOnTheGroupsOwnNodes(t *testing.T) {
	for _, size := range []int{1, 0} {
		w := newWorld(t)
		w.group("std", "4", "16Gi", size)
		w.group("small", "2", "8Gi", 1).Max = 1
		w.group("large", "64", "256Gi", 1).Max = 1
		agent := ct.DaemonSet("shop/agent", "100m", "1Gi")
		grown := ct.DaemonPod(agent, "large-1")
		grown.Spec.Containers[0].Resources.Requests = ct.Resources("2", "1Gi")
		w.objects = append(w.objects, agent, grown, ct.DaemonPod(agent, "small-1"))
		w.app("base", "62", "1Gi", on("large-1"))
		if size > 0 {
			w.objects = append(w.objects, ct.DaemonPod(agent, "std-1"))
			w.app("api", "3", "1Gi", on("std-1"))
		}
		w.app("web", "3", "1Gi", pending(1))
		wantScaleUps(t, w.plan(), nodesAdded{"std": 1})
	}
}
