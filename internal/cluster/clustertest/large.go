package clustertest

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Large describes a generated cluster of 16-core nodes, about half full, in nine groups over three zones. Each node
// has three daemon pods and 27 others. These belong to ReplicaSets of 20, of which a fifth spread over zones, a fifth
// avoid each other and a tenth have a budget.
type Large struct{ Nodes int }

const (
	largeGroups   = 9
	largeDaemons  = 3
	largeOthers   = 27
	largeReplicas = 20
)

func (Large) node(i int) *corev1.Node {
	n := Node(fmt.Sprintf("node-%05d", i), "16", "64Gi")
	n.Labels[corev1.LabelTopologyZone] = fmt.Sprintf("zone-%d", i%3)
	n.Labels[corev1.LabelOSStable], n.Labels["pool"] = "linux", fmt.Sprintf("pool-%d", i%largeGroups)
	return n
}

// Groups returns the cluster's groups, each with room to double.
func (l Large) Groups() []*cluster.Group {
	var groups []*cluster.Group
	for g := range largeGroups {
		var nodes []*corev1.Node
		for i := g; i < l.Nodes; i += largeGroups {
			nodes = append(nodes, l.node(i))
		}
		group := Group(fmt.Sprintf("pool-%d", g), 0, 2*len(nodes)+1, "16", "64Gi", nodes...)
		group.Template.Labels = l.node(g).Labels
		group.Template.Labels[corev1.LabelHostname] = group.Template.Name
		groups = append(groups, group)
	}
	return groups
}

// Objects yields the cluster's objects, making each as it is asked for.
func (l Large) Objects(yield func(runtime.Object) bool) {
	more := true
	emit := func(o runtime.Object) { more = more && yield(o) }
	for i := 0; i < l.Nodes && more; i++ {
		emit(l.node(i))
	}
	for d := range largeDaemons {
		set := DaemonSet(fmt.Sprintf("kube-system/agent-%d", d), "50m", "64Mi")
		emit(set)
		for i := 0; i < l.Nodes && more; i++ {
			emit(DaemonPod(set, fmt.Sprintf("node-%05d", i)))
		}
	}
	for i := 0; i < l.Nodes*largeOthers && more; i++ {
		p := l.Pod(i)
		if key := p.Namespace + "/" + p.Labels["app"]; i%largeReplicas == 0 {
			emit(ReplicaSet(key, largeReplicas))
			if i/largeReplicas%10 == 0 {
				emit(PDB(key, 1))
			}
		}
		emit(p)
	}
}

// Pod returns one of the pods that belong to ReplicaSets.
func (l Large) Pod(i int) *corev1.Pod {
	set := i / largeReplicas
	name := fmt.Sprintf("app-%d", set)
	p := Owned(Pod(fmt.Sprintf("team-%d/%s-%d", set%100, name, i%largeReplicas), fmt.Sprintf("node-%05d", i%l.Nodes),
		fmt.Sprintf("%dm", 100+set%9*50), fmt.Sprintf("%dMi", 256+set%7*256)), "ReplicaSet", name)
	p.Labels["pod-template-hash"] = fmt.Sprintf("%010x", set)
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		p.Spec.Tolerations = append(p.Spec.Tolerations, corev1.Toleration{
			Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: ptr.To[int64](300),
		})
	}
	switch set % 5 {
	case 1:
		p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 2, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: app(name),
		}}
	case 2:
		p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: app(name)}},
		}}
	}
	return p
}

// Store returns a Store that holds the whole cluster.
func (l Large) Store() *cluster.Store {
	s := Store(l.Groups())
	for o := range l.Objects {
		s.Apply(cluster.Put{Object: o})
	}
	return s
}
