package sim

import (
	"cmp"
	"maps"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// nodeCritical is the priority of system-node-critical. DaemonSet pods get it, so that they are first on a new node.
const nodeCritical = 2000001000

// placeholderPriority is below any ordinary pod's, and not below the default --expendable-pods-priority-cutoff.
const placeholderPriority = -10

var spreadKeys = map[string]string{"zone": corev1.LabelTopologyZone, "node": corev1.LabelHostname}

func (w *Workload) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": cmp.Or(w.Labels["app"], w.Name)}}
}

// podTemplate lays the short fields over the raw spec, and adds the API server's defaults.
func (w *Workload) podTemplate() corev1.PodTemplateSpec {
	if w.replayed != nil {
		return w.replayed.template
	}
	t := corev1.PodTemplateSpec{Spec: *w.Spec.DeepCopy()}
	t.Labels = w.selector().MatchLabels
	t.Annotations = map[string]string{}
	if w.Kind == Deployment {
		t.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = templateHash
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
	w.addTo(spec.Containers[0].Resources.Requests)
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
			LabelSelector: w.selector(),
		})
	}
	if w.OnePerNode {
		spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
		spec.Affinity.PodAntiAffinity = cmp.Or(spec.Affinity.PodAntiAffinity, &corev1.PodAntiAffinity{})
		terms := &spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		*terms = append(*terms, corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: w.selector()})
	}
}

// pinnedTo is the affinity that the DaemonSet controller gives a pod.
func pinnedTo(node string, from *corev1.Affinity) *corev1.Affinity {
	a := *cmp.Or(from, &corev1.Affinity{})
	a.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
		}}},
	}}
	return &a
}

// controller returns the object that owns the workload's pods, or nil. A Deployment is just its ReplicaSet.
func (w *workload) controller() (apiObject, schema.GroupVersionKind) {
	meta := metav1.ObjectMeta{Namespace: w.spec.Namespace, Name: w.spec.Name}
	replicas := new(int32(w.replicas))
	switch w.spec.Kind {
	case Deployment:
		spec := appsv1.ReplicaSetSpec{Replicas: replicas, Selector: w.spec.selector(), Template: w.template}
		rollout := cluster.Rollout{Deployment: w.spec.Name, Surge: w.surge()}
		return rollsOut(&appsv1.ReplicaSet{ObjectMeta: meta, Spec: spec}, rollout),
			appsv1.SchemeGroupVersion.WithKind("ReplicaSet")
	case StatefulSet:
		spec := appsv1.StatefulSetSpec{Replicas: replicas, Selector: w.spec.selector(), Template: w.template}
		return &appsv1.StatefulSet{ObjectMeta: meta, Spec: spec}, appsv1.SchemeGroupVersion.WithKind("StatefulSet")
	case DaemonSet:
		spec := appsv1.DaemonSetSpec{Selector: w.spec.selector(), Template: w.template}
		return &appsv1.DaemonSet{ObjectMeta: meta, Spec: spec}, appsv1.SchemeGroupVersion.WithKind("DaemonSet")
	case Job:
		spec := batchv1.JobSpec{Parallelism: replicas, Selector: w.spec.selector(), Template: w.template}
		return &batchv1.Job{ObjectMeta: meta, Spec: spec}, batchv1.SchemeGroupVersion.WithKind("Job")
	default:
		return nil, schema.GroupVersionKind{}
	}
}

func (w *Workload) pdb() *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: w.selector(), MinAvailable: w.PDB.MinAvailable, MaxUnavailable: w.PDB.MaxUnavailable,
		},
	}
}
