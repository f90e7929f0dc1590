package dump

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// resources are what the operator reads beside the machine groups. Their own groups hold much else.
var resources = []string{"kubedeschedulers.operator.openshift.io", "infrastructures.config.openshift.io",
	"schedulers.config.openshift.io"}

// schedulerShape is what a snapshot keeps of OpenShift's Scheduler.
var schedulerShape = only("apiVersion kind").and("metadata", only("name")).and("spec", only("profile"))

func (r *reader) takeResource(o object) error {
	u := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(o.json, &u.Object); err != nil {
		return err
	}
	if u.GetName() == "" {
		return errNoName
	}
	u.SetAPIVersion(o.apiVersion)
	u.SetKind(o.kind)
	if !r.outdated(o.objectType, u) {
		r.Resources = keep(r.Resources, u, func(old *unstructured.Unstructured) bool {
			return old.GetKind() == u.GetKind() && sameName(old, u)
		})
	}
	r.noteTimes(o.json)
	return nil
}

// notePolicy keeps a ConfigMap that a KubeDescheduler may name.
func (r *reader) notePolicy(c *corev1.ConfigMap) {
	holdsOne := slices.ContainsFunc(slices.Collect(maps.Values(c.Data)), func(file string) bool {
		return strings.Contains(file, "DeschedulerPolicy")
	})
	if holdsOne || strings.Contains(c.Namespace+c.Name, "descheduler") {
		r.Policies = keep(r.Policies, c, func(old *corev1.ConfigMap) bool { return sameName(old, c) })
	}
}

func sameName(a, b metav1.Object) bool {
	return a.GetNamespace() == b.GetNamespace() && a.GetName() == b.GetName()
}

// keep adds an object to a bounded list, in the place of any earlier copy.
func keep[T any](list []T, o T, earlier func(T) bool) []T {
	list = slices.DeleteFunc(list, earlier)
	if len(list) < maxAside {
		return append(list, o)
	}
	return list
}
