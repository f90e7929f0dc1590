package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// controllers are the built-in kinds that own pods.
var controllers = []struct {
	listed      Kind
	group, kind string
}{
	{ReplicaSets, "apps", "ReplicaSet"},
	{DaemonSets, "apps", "DaemonSet"},
	{StatefulSets, "apps", "StatefulSet"},
	{Jobs, "batch", "Job"},
	{ReplicationControllers, "", "ReplicationController"},
}

// builtinOwner names the built-in controller with this key.
func builtinOwner(listed Kind, key string) Owner {
	o := Owner{Listed: listed}
	o.Namespace, o.Name, _ = strings.Cut(key, "/")
	for _, c := range controllers {
		if c.listed == listed {
			o.Kind = c.kind
		}
	}
	return o
}

func ownerOf(m *metav1.ObjectMeta) Owner {
	ref := metav1.GetControllerOfNoCopy(m)
	if ref == nil {
		return Owner{}
	}
	o := Owner{Kind: ref.Kind, Namespace: namespaceOf(m), Name: ref.Name}
	group, _, named := strings.Cut(ref.APIVersion, "/")
	for _, c := range controllers {
		// Long-lived pods may still name the group that once served ReplicaSets and DaemonSets.
		if c.kind == ref.Kind && (!named || group == c.group || group == "extensions") {
			o.Listed = c.listed
		}
	}
	return o
}

func (s *Store) putWorkload(kind Kind, m *metav1.ObjectMeta, replicas *int32, selector *metav1.LabelSelector) Change {
	w := Workload{Replicas: int(ptr.Deref(replicas, 1))}
	if selector != nil {
		w.Selector = selectorOf(selector)
	}
	return s.workloads.put(builtinOwner(kind, keyOf(m)), w)
}

func (s *Store) workloadShelf(kind Kind) shelf {
	return shelf{
		keys: func() (keys []string) {
			for o := range s.workloads.rows {
				if o.Listed == kind {
					keys = append(keys, o.Namespace+"/"+o.Name)
				}
			}
			return keys
		},
		remove: func(key string) Change {
			if kind == DaemonSets {
				s.daemonSets.remove(key)
			}
			return s.workloads.remove(builtinOwner(kind, key))
		},
	}
}

// selectorOf reads a selector as the controllers do: one that does not parse matches nothing.
func selectorOf(s *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

func newBudget(o *policyv1.PodDisruptionBudget) *Budget {
	b := &Budget{
		Key:           keyOf(&o.ObjectMeta),
		Selector:      selectorOf(o.Spec.Selector),
		Allowed:       int(max(0, o.Status.DisruptionsAllowed)),
		Healthy:       int(o.Status.CurrentHealthy),
		Desired:       int(o.Status.DesiredHealthy),
		EvictsUnready: ptr.Deref(o.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow,
	}
	for _, at := range o.Status.DisruptedPods {
		if at.After(b.ChargedAt) {
			b.ChargedAt = at.Time
		}
	}
	// The Eviction API refuses while the status belongs to an older spec.
	if seen := o.Status.ObservedGeneration; seen != 0 && seen < o.Generation {
		b.Allowed = 0
	}
	return b
}

func (s *Store) putNamespace(o *corev1.Namespace) Change {
	change := s.namespaces.put(o.Name, labels.Merge(o.Labels, labels.Set{corev1.LabelMetadataName: o.Name}))
	if o.Name != s.namespace {
		return change
	}
	value, set := o.Annotations[PauseAnnotation]
	value = strings.TrimSpace(value)
	pause := Pause{Set: set && !strings.EqualFold(value, "false")}
	if until, err := time.Parse(time.RFC3339, value); err == nil {
		pause.Until = until.UTC()
	}
	return max(change, s.pauses.put(o.Name, pause))
}

// daemonTemplate is a DaemonSet as its spec alone describes it.
type daemonTemplate struct {
	DaemonSet
	generation string // of the template; its pods carry it as a label
}

const daemonGenerationLabel = "pod-template-generation"

func (s *Store) putDaemonSet(o *appsv1.DaemonSet) Change {
	key := keyOf(&o.ObjectMeta)
	owner := builtinOwner(DaemonSets, key)
	change := s.workloads.put(owner, Workload{Replicas: int(o.Status.DesiredNumberScheduled)})
	if o.DeletionTimestamp != nil {
		return max(change, s.daemonSets.remove(key))
	}
	pod := &corev1.Pod{ObjectMeta: o.Spec.Template.ObjectMeta, Spec: o.Spec.Template.Spec}
	pod.Namespace, pod.Spec.NodeName = owner.Namespace, ""
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: owner.Kind, Name: owner.Name, Controller: new(true)}}
	pod.Spec.Tolerations = daemonTolerations(&pod.Spec)
	return max(change, s.daemonSets.put(key, daemonTemplate{
		DaemonSet:  DaemonSet{Owner: owner, Class: newClass(pod), NodeName: o.Spec.Template.Spec.NodeName},
		generation: o.Annotations[appsv1.DeprecatedTemplateGeneration],
	}))
}

// daemonTolerations returns a template's tolerations with those that the DaemonSet controller adds.
func daemonTolerations(spec *corev1.PodSpec) []corev1.Toleration {
	all := slices.Clone(spec.Tolerations)
	add := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			t := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
			if i := slices.IndexFunc(all, func(have corev1.Toleration) bool { return have.MatchToleration(&t) }); i >= 0 {
				all[i] = t
			} else {
				all = append(all, t)
			}
		}
	}
	add(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	add(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure,
		corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if spec.HostNetwork {
		add(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return all
}

// buildDaemonSets joins each template to its live pods, and reuses the previous results that still hold.
func (s *Store) buildDaemonSets(previous []*DaemonSet) []*DaemonSet {
	known := make(map[Owner]*DaemonSet, len(previous))
	for _, d := range previous {
		known[d.Owner] = d
	}
	var all []*DaemonSet
	templates := s.daemonSets.read()
	for _, key := range slices.Sorted(maps.Keys(templates)) {
		t := templates[key]
		d := &DaemonSet{Owner: t.Owner, Class: t.admitted(s.classes.daemons[t.Owner].UnsortedList()), NodeName: t.NodeName}
		if old := known[d.Owner]; old != nil && old.Class.Hash == d.Class.Hash && old.NodeName == d.NodeName {
			d = old
		}
		all = append(all, d)
	}
	return all
}

// admitted returns the template's class with what admission gave to its largest live pod. A pod of an older template
// can raise a request but not lower it.
func (t daemonTemplate) admitted(live []*Class) *Class {
	if len(live) == 0 {
		return t.Class
	}
	current := func(c *Class) int {
		if t.generation == "" || c.Labels[daemonGenerationLabel] == t.generation {
			return 1
		}
		return 0
	}
	sample := slices.MaxFunc(live, func(a, b *Class) int {
		return cmp.Or(current(a)-current(b), cmp.Compare(a.Requests.CPU, b.Requests.CPU),
			cmp.Compare(a.Requests.Memory, b.Requests.Memory), cmp.Compare(a.Hash, b.Hash))
	})
	c := *t.Class
	c.Requests, c.Priority = sample.Requests, sample.Priority
	if current(sample) == 0 {
		for name, want := range t.Class.Requests.All {
			c.Requests = c.Requests.With(name, max(want, c.Requests.Get(name)))
		}
	}
	c.Hash = new(digester).digest(&c).hash()
	return &c
}
