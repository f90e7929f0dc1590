package machines

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/claim"
)

// FleetOf returns the groups among the objects of a dump. Objects of other kinds are skipped, and of two copies of
// one the later counts. It fails only on a bad Config.
func FleetOf(objects []*unstructured.Unstructured, c Config) (*cluster.Fleet, error) {
	s, err := newScope(c)
	if err != nil {
		return nil, err
	}
	byKey := map[key]*unstructured.Unstructured{}
	for _, u := range objects {
		byKey[key{u.GroupVersionKind().Group, u.GetKind(), u.GetNamespace(), u.GetName()}] = u
	}
	w := newWorld(s)
	add := func(k key) { entryOf(k.api, k.kind, byKey[k]).object.addTo(w) }
	var autoscalers []*unstructured.Unstructured
	groups := map[key]*unstructured.Unstructured{}
	for k, u := range byKey {
		switch {
		case k.api == "autoscaling.openshift.io" && k.kind == "MachineAutoscaler" && u.GetDeletionTimestamp() == nil:
			autoscalers = append(autoscalers, u)
		case k.api != ClusterAPIGroup && k.api != MachineAPIGroup && k.api != cmp.Or(c.Group, ClusterAPIGroup):
		case k.kind == kindMachine, k.kind == kindHealthCheck && k.api == MachineAPIGroup:
			add(k)
		case k.kind == kindSet, k.kind == kindDeployment, k.kind == kindPool:
			groups[k] = editable(u)
			if bad, ok := entryOf(k.api, k.kind, u).object.(*malformed); ok {
				delete(groups, k)
				bad.addTo(w)
			}
		}
	}
	w.fleet.Warnings = append(w.fleet.Warnings, claim.ApplyAll(autoscalers, slices.Collect(maps.Values(groups)))...)
	for k, u := range groups {
		entryOf(k.api, k.kind, u).object.addTo(w)
	}
	templates := map[key]bool{}
	for _, s := range w.scalables {
		templates[s.infra] = s.infra.name != "" && byKey[s.infra] != nil
	}
	for k, present := range templates {
		if present {
			add(k)
		}
	}
	w.build()
	return w.fleet, nil
}

// editable returns a copy of an object whose annotations can be replaced without a change to the original.
func editable(u *unstructured.Unstructured) *unstructured.Unstructured {
	object := maps.Clone(u.Object)
	if metadata, ok := object["metadata"].(map[string]any); ok {
		object["metadata"] = maps.Clone(metadata)
	}
	return &unstructured.Unstructured{Object: object}
}
