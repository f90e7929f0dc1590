// Package clustertest builds API objects, groups and Snapshots for tests. Builders return plain objects, to be
// changed further by the caller.
package clustertest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Now is the present of a test. Every object was created a day before it.
var Now = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

var created = metav1.NewTime(Now.Add(-24 * time.Hour))

// Meta returns the metadata of an object with this key, "namespace/name" or a name alone.
func Meta(key string) metav1.ObjectMeta {
	m := metav1.ObjectMeta{Name: key, UID: types.UID("uid-" + key), CreationTimestamp: created}
	if namespace, name, ok := strings.Cut(key, "/"); ok {
		m.Namespace, m.Name = namespace, name
	}
	return m
}

// Resources returns a list of CPU and memory. An empty amount is left out.
func Resources(cpu, memory string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, amount := range map[corev1.ResourceName]string{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory} {
		if amount != "" {
			list[name] = resource.MustParse(amount)
		}
	}
	return list
}

// Node returns a ready node with room for 110 pods and the provider ID "test:///NAME".
func Node(name, cpu, memory string) *corev1.Node {
	size := Resources(cpu, memory)
	size[corev1.ResourcePods] = resource.MustParse("110")
	n := &corev1.Node{
		ObjectMeta: Meta(name),
		Spec:       corev1.NodeSpec{ProviderID: "test:///" + name},
		Status: corev1.NodeStatus{
			Capacity:    size,
			Allocatable: size.DeepCopy(),
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: created}},
		},
	}
	n.Labels = map[string]string{corev1.LabelHostname: name}
	return n
}

// Pod returns a pod without an owner. It is running and ready on the node or, if that is "", refused by the scheduler.
func Pod(key, node, cpu, memory string) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: Meta(key),
		Spec: corev1.PodSpec{
			NodeName:   node,
			Containers: []corev1.Container{{Name: "main", Image: "main", Resources: corev1.ResourceRequirements{Requests: Resources(cpu, memory)}}},
		},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
	if node == "" {
		p.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
		}}
	}
	return p
}

// Owned gives the pod a controller of a built-in kind, and the label app=NAME. It returns the pod.
func Owned(p *corev1.Pod, kind, name string) *corev1.Pod {
	version := "apps/v1"
	switch kind {
	case "Job":
		version = "batch/v1"
	case "ReplicationController":
		version = "v1"
	}
	p.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: version, Kind: kind, Name: name, UID: Meta(p.Namespace + "/" + name).UID, Controller: new(true),
	}}
	metav1.SetMetaDataLabel(&p.ObjectMeta, "app", name)
	return p
}

func app(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

// ReplicaSet returns a ReplicaSet that selects app=NAME.
func ReplicaSet(key string, replicas int32) *appsv1.ReplicaSet {
	m := Meta(key)
	return &appsv1.ReplicaSet{ObjectMeta: m, Spec: appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: app(m.Name)}}
}

// DaemonSet returns a DaemonSet for every untainted node, whose pods have the label app=NAME.
func DaemonSet(key, cpu, memory string) *appsv1.DaemonSet {
	m := Meta(key)
	return &appsv1.DaemonSet{ObjectMeta: m, Spec: appsv1.DaemonSetSpec{
		Selector: app(m.Name),
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: app(m.Name).MatchLabels}, Spec: Pod(key, "", cpu, memory).Spec},
	}}
}

// DaemonPod returns the DaemonSet's pod on a node, pinned to it as the controller does.
func DaemonPod(d *appsv1.DaemonSet, node string) *corev1.Pod {
	p := Owned(Pod(d.Namespace+"/"+d.Name+"-"+node, node, "", ""), "DaemonSet", d.Name)
	p.Spec = *d.Spec.Template.Spec.DeepCopy()
	p.Spec.NodeName = node
	p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		}}},
	}}
	return p
}

// PDB returns a budget over app=NAME that allows so many disruptions.
func PDB(key string, allowed int32) *policyv1.PodDisruptionBudget {
	m := Meta(key)
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: m,
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: app(m.Name)},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed, CurrentHealthy: 1 + allowed, DesiredHealthy: 1},
	}
}

// Group returns a group of these nodes, at its target. Its template has the given size, and each machine's ID is its
// node's name.
func Group(id string, minSize, maxSize int, cpu, memory string, nodes ...*corev1.Node) *cluster.Group {
	g := &cluster.Group{ID: id, Min: minSize, Max: maxSize, Target: len(nodes), Template: cluster.NewNode(Node("template-"+id, cpu, memory))}
	for _, n := range nodes {
		g.Instances = append(g.Instances, cluster.Instance{ID: n.Name, ProviderID: n.Spec.ProviderID, Created: n.CreationTimestamp.Time})
	}
	return g
}

// Fleet returns copies of the groups as a provider would that marks its machines. Those without an Owner become this
// cluster's.
func Fleet(groups ...*cluster.Group) *cluster.Fleet {
	f := &cluster.Fleet{Owner: "this-cluster"}
	for _, g := range groups {
		g = new(*g)
		g.Instances = slices.Clone(g.Instances)
		for i := range g.Instances {
			g.Instances[i].Owner = cmp.Or(g.Instances[i].Owner, f.Owner)
		}
		f.Groups = append(f.Groups, g)
	}
	return f
}

// Store returns a Store in the namespace kube-system with these groups and objects, and with every kind Known.
func Store(groups []*cluster.Group, objects ...runtime.Object) *cluster.Store {
	s := cluster.NewStore(metav1.NamespaceSystem)
	s.Apply(cluster.FleetSeen{Fleet: Fleet(groups...)})
	for _, o := range objects {
		s.Apply(cluster.Put{Object: o})
	}
	for _, kind := range cluster.Kinds() {
		s.Apply(cluster.Listed{Kind: kind})
	}
	return s
}

// Snapshot returns the Snapshot of such a Store.
func Snapshot(groups []*cluster.Group, objects ...runtime.Object) *cluster.Snapshot {
	return Store(groups, objects...).Snapshot()
}
