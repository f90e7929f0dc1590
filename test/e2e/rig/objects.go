package rig

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// appLabel ties a pod to its controller and its budget.
const appLabel = "app"

func resources(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

// Node returns a ready node with room for 110 pods.
func Node(name, cpu, memory string) *corev1.Node {
	capacity := resources(cpu, memory)
	capacity[corev1.ResourcePods] = resource.MustParse("110")
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		}},
		Status: corev1.NodeStatus{Capacity: capacity, Allocatable: capacity.DeepCopy(), Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now()},
		}},
	}
}

// Marks returns a node's taints, and "cordoned" if it is.
func Marks(n *corev1.Node) (marks []string) {
	for _, taint := range n.Spec.Taints {
		marks = append(marks, taint.ToString())
	}
	if n.Spec.Unschedulable {
		marks = append(marks, "cordoned")
	}
	return marks
}

// Pod returns a pod in the default namespace, with one container and the label app=name.
func Pod(name, cpu, memory string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault, Labels: map[string]string{appLabel: name}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Requests: resources(cpu, memory)}},
		}},
	}
}

func namedAfter(p *corev1.Pod) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: p.Name, Namespace: p.Namespace}
}

func selecting(p *corev1.Pod) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{appLabel: p.Labels[appLabel]}}
}

func templateOf(p *corev1.Pod) corev1.PodTemplateSpec {
	p = p.DeepCopy()
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: p.Labels, Annotations: p.Annotations}, Spec: p.Spec}
}

// ReplicaSet returns a ReplicaSet of copies of a pod, under the pod's name.
func ReplicaSet(p *corev1.Pod, replicas int) *appsv1.ReplicaSet {
	return &appsv1.ReplicaSet{ObjectMeta: namedAfter(p),
		Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(replicas)), Selector: selecting(p), Template: templateOf(p)}}
}

// DaemonSet returns a DaemonSet of copies of a pod, under the pod's name.
func DaemonSet(p *corev1.Pod) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{ObjectMeta: namedAfter(p), Spec: appsv1.DaemonSetSpec{Selector: selecting(p), Template: templateOf(p)}}
}

// Budget returns a PodDisruptionBudget for the copies of a pod, under the pod's name.
func Budget(p *corev1.Pod, minAvailable int) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: namedAfter(p),
		Spec: policyv1.PodDisruptionBudgetSpec{Selector: selecting(p), MinAvailable: new(intstr.FromInt(minAvailable))}}
}

// Place runs a ReplicaSet whose first pods are on the given nodes, one for each time that a node is named. Their
// replacements go wherever the scheduler likes.
func (c *Cluster) Place(p *corev1.Pod, nodes ...string) *appsv1.ReplicaSet {
	c.t.Helper()
	for i, node := range nodes {
		bound := p.DeepCopy()
		bound.Name, bound.Spec.NodeName = fmt.Sprint(p.Name, "-", i), node
		c.Create(bound)
	}
	c.WaitRunning(p.Name, len(nodes))
	set := ReplicaSet(p, len(nodes))
	c.Create(set)
	c.Eventually("the ReplicaSet to adopt its pods", func() error {
		pods := c.Pods(p.Name)
		for _, pod := range pods {
			if len(pod.OwnerReferences) == 0 {
				return fmt.Errorf("%s has no owner", pod.Name)
			}
		}
		return Equal(len(pods), len(nodes))
	})
	return set
}

// Protect creates a [Budget], and waits until it says how many disruptions it allows.
func (c *Cluster) Protect(p *corev1.Pod, minAvailable int) *policyv1.PodDisruptionBudget {
	c.t.Helper()
	budget := Budget(p, minAvailable)
	c.Create(budget)
	c.Eventually("the budget's status", func() error {
		current, err := c.Kube.PolicyV1().PodDisruptionBudgets(p.Namespace).Get(c.ctx, p.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return Equal(current.Status.ObservedGeneration, current.Generation)
	})
	return budget
}

// Scale changes the size of a ReplicaSet.
func (c *Cluster) Scale(set *appsv1.ReplicaSet, replicas int) {
	c.t.Helper()
	c.Update(set, func() { set.Spec.Replicas = new(int32(replicas)) })
}
