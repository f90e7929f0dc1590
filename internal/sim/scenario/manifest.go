package scenario

import (
	"cmp"
	"maps"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// ServerVersion is the Kubernetes release that the simulated cluster claims to be.
const ServerVersion cluster.Version = 34

// TemplateHash is the pod-template-hash of every Deployment's pods.
const TemplateHash = "simulated"

// nodeCritical is the priority of system-node-critical. DaemonSet pods get it, so that they are first on a new node.
const nodeCritical = 2000001000

// placeholderPriority is below any ordinary pod's, and not below the default --expendable-pods-priority-cutoff.
const placeholderPriority = -10

var spreadKeys = map[string]string{"zone": corev1.LabelTopologyZone, "node": corev1.LabelHostname}

// Selector picks the workload's pods.
func (w *Workload) Selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": cmp.Or(w.Labels["app"], w.Name)}}
}

// PodTemplate lays the short fields over the raw spec, and adds the API server's defaults.
func (w *Workload) PodTemplate() corev1.PodTemplateSpec {
	if w.Replayed != nil {
		return w.Replayed.Template
	}
	t := corev1.PodTemplateSpec{Spec: *w.Spec.DeepCopy()}
	t.Labels = w.Selector().MatchLabels
	t.Annotations = map[string]string{}
	if w.Kind == Deployment {
		t.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = TemplateHash
	}
	maps.Copy(t.Labels, w.Labels)
	maps.Copy(t.Annotations, w.Annotations)
	if w.SafeToEvict != nil {
		t.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = strconv.FormatBool(*w.SafeToEvict)
	}
	spec := &t.Spec
	if len(spec.Containers) == 0 {
		spec.Containers = []corev1.Container{{Name: "main"}}
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			defaultContainer(&containers[i], spec.HostNetwork)
		}
	}
	w.AddTo(spec.Containers[0].Resources.Requests)
	w.constrain(spec)
	spec.SchedulerName = cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
	spec.TerminationGracePeriodSeconds = cmp.Or(spec.TerminationGracePeriodSeconds,
		new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	switch {
	case spec.Priority != nil || spec.PriorityClassName != "":
	case w.Kind == DaemonSet:
		spec.Priority = new(int32(nodeCritical))
	case w.Placeholder:
		spec.Priority = new(int32(placeholderPriority))
	}
	return t
}

func defaultContainer(c *corev1.Container, hostNetwork bool) {
	requests := corev1.ResourceList{}
	maps.Copy(requests, c.Resources.Limits)
	maps.Copy(requests, c.Resources.Requests)
	c.Resources.Requests = requests
	for i := range c.Ports {
		port := &c.Ports[i]
		port.Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
		if hostNetwork {
			port.HostPort = port.ContainerPort
		}
	}
}

func (w *Workload) constrain(spec *corev1.PodSpec) {
	for key, value := range w.NodeSelector {
		if spec.NodeSelector == nil {
			spec.NodeSelector = map[string]string{}
		}
		spec.NodeSelector[key] = value
	}
	for _, key := range w.Tolerates {
		if key == "*" {
			key = ""
		}
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
	if w.Spread != "" {
		spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
			MaxSkew: 1, TopologyKey: spreadKeys[w.Spread], WhenUnsatisfiable: corev1.DoNotSchedule,
			LabelSelector: w.Selector(),
		})
	}
	if w.OnePerNode {
		spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
		spec.Affinity.PodAntiAffinity = cmp.Or(spec.Affinity.PodAntiAffinity, &corev1.PodAntiAffinity{})
		terms := &spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		*terms = append(*terms, corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: w.Selector()})
	}
}

// NewPDB returns the object for the workload's PDB, which it must have.
func (w *Workload) NewPDB() *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: w.Selector(), MinAvailable: w.PDB.MinAvailable, MaxUnavailable: w.PDB.MaxUnavailable,
		},
	}
}

// Class returns that of the workload's pods. Only a replayed one has an Owner.
func (w *Workload) Class() *cluster.Class {
	if w.Replayed != nil {
		return w.Replayed.Class
	}
	t := w.PodTemplate()
	t.Namespace = w.Namespace
	return cluster.NewPod(&corev1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec}, ServerVersion).Class
}

// NewNode returns a node as the group promises it.
func (g *Group) NewNode(name string) *corev1.Node {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		corev1.LabelInstanceTypeStable: g.Name,
	}}}
	if g.Zone != "" {
		n.Labels[corev1.LabelTopologyZone] = g.Zone
	}
	n.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(110, resource.DecimalSI)}
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	g.AddTo(n.Status.Allocatable)
	g.ApplyTo(n)
	n.Status.Capacity = maps.Clone(n.Status.Allocatable)
	return n
}

// Template is NewNode as the planner sees it.
func (g *Group) Template() *cluster.Node { return cluster.NewNode(g.NewNode(MachineName(g.Name, 0))) }

// ApplyTo adds the labels, annotations and taints to a node.
func (s *Shape) ApplyTo(n *corev1.Node) {
	maps.Copy(n.Labels, s.Labels)
	for key, value := range s.Annotations {
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, key, value)
	}
	for _, t := range s.Taints {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint(t))
	}
}
