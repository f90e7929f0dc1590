package cluster

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// Template is the shape of pods that do not exist: a PodTemplate's, or that of a workload which has no pods.
type Template struct {
	Class      *Class
	Generation int64
	Replicas   int // that a workload wants
}

// TemplateKey names what holds a Template.
type TemplateKey struct {
	Kind Kind
	Key  string // "namespace/name"
}

// templateSource is the part of an object that may hold a Template.
type templateSource struct {
	kind     Kind
	meta     *metav1.ObjectMeta
	pod      *corev1.PodTemplateSpec
	replicas *int32
	// wanted is false where pods show the shape, or where the object will have no more of them.
	wanted bool
}

func templateSourceOf(object runtime.Object) templateSource {
	switch o := object.(type) {
	case *corev1.PodTemplate:
		return templateSource{PodTemplates, &o.ObjectMeta, &o.Template, nil, true}
	case *appsv1.Deployment:
		return templateSource{Deployments, &o.ObjectMeta, &o.Spec.Template, o.Spec.Replicas, o.Status.Replicas == 0}
	case *appsv1.ReplicaSet:
		idle := o.Status.Replicas == 0 && metav1.GetControllerOfNoCopy(o) == nil // and so no Deployment's past
		return templateSource{ReplicaSets, &o.ObjectMeta, &o.Spec.Template, o.Spec.Replicas, idle}
	case *appsv1.StatefulSet:
		return templateSource{StatefulSets, &o.ObjectMeta, &o.Spec.Template, o.Spec.Replicas, o.Status.Replicas == 0}
	case *corev1.ReplicationController:
		idle := o.Status.Replicas == 0
		return templateSource{ReplicationControllers, &o.ObjectMeta, o.Spec.Template, o.Spec.Replicas, idle}
	case *batchv1.Job:
		idle := o.Status.Active+o.Status.Succeeded+o.Status.Failed == 0
		return templateSource{Jobs, &o.ObjectMeta, &o.Spec.Template, o.Spec.Parallelism, idle}
	}
	return templateSource{}
}

func (t templateSource) holdsOne() bool {
	return t.wanted && t.pod != nil && len(t.pod.Spec.Containers) > 0
}

// HoldsTemplate reports whether a Store keeps the object's pod template.
func HoldsTemplate(o runtime.Object) bool { return templateSourceOf(o).holdsOne() }

// putTemplate keeps an object's Template, or forgets it.
func (s *Store) putTemplate(o runtime.Object) Change {
	t := templateSourceOf(o)
	if t.kind == "" {
		return Unchanged
	}
	key := TemplateKey{t.kind, keyOf(t.meta)}
	if !t.holdsOne() {
		return s.templates.remove(key)
	}
	pod := &corev1.Pod{ObjectMeta: t.pod.ObjectMeta, Spec: t.pod.Spec}
	pod.Namespace = cmp.Or(t.meta.Namespace, metav1.NamespaceDefault)
	return s.templates.put(key, Template{
		Class: newClass(pod), Generation: t.meta.Generation, Replicas: int(ptr.Deref(t.replicas, 1)),
	})
}

// withTemplates extends a kind's shelf to its Templates.
func (s *Store) withTemplates(kind Kind, objects shelf) shelf {
	return shelf{
		keys: func() []string {
			keys := objects.keys()
			for k := range s.templates.rows {
				if k.Kind == kind {
					keys = append(keys, k.Key)
				}
			}
			return keys
		},
		remove: func(key string) Change { return max(objects.remove(key), s.templates.remove(TemplateKey{kind, key})) },
	}
}
