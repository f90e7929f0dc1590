package cluster

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// daemonTemplate is a DaemonSet as its spec alone describes it.
type daemonTemplate struct {
	DaemonSet
	generation string // of the template; its pods carry it as a label
}

const daemonGenerationLabel = "pod-template-generation"

func (s *Store) putDaemonSet(o *appsv1.DaemonSet) Change {
	key := keyOf(&o.ObjectMeta)
	owner := builtinOwner(DaemonSets, key)
	change := s.setWorkload(owner, Workload{Replicas: int(o.Status.DesiredNumberScheduled)})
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
		live := s.classes.daemons[t.Owner].UnsortedList()
		d := &DaemonSet{Owner: t.Owner, Class: t.admitted(live), NodeName: t.NodeName}
		for _, c := range live {
			if c.Requests.Equal(d.Class.Requests) {
				continue
			}
			if own := t.admitted([]*Class{c}); !own.Requests.Equal(d.Class.Requests) {
				if d.Sizes == nil {
					d.Sizes = map[uint64]*Class{}
				}
				d.Sizes[c.Hash] = own
			}
		}
		same := func(a, b *Class) bool { return a.Hash == b.Hash }
		old := known[d.Owner]
		if old != nil && same(old.Class, d.Class) && old.NodeName == d.NodeName &&
			maps.EqualFunc(old.Sizes, d.Sizes, same) {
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
