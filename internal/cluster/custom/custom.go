// Package custom holds the kinds that a cluster may or may not serve, and whose Go types are not client-go's. Each is
// a small struct with only the fields that Bellows reads, and a row in [Types]. That row is all that the watches,
// dumps, snapshots and scenarios need. Read a Snapshot's objects with [All] and [Get].
package custom

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Object is an object of one of the Types.
type Object interface {
	runtime.Object
	metav1.Object
}

// Type says where a kind is served, and which struct holds it.
type Type struct {
	// ID is its cluster.Kind: the resource, followed by the group where two kinds share a resource's name.
	ID              string
	Group, Resource string
	Kind            string   // as a manifest spells it
	Versions        []string // that the struct can hold, the preferred one first
	ClusterScoped   bool
	// Written is set if Bellows writes its status. Only then are its API version and resource version kept.
	Written bool
	Go      reflect.Type
}

// Types lists every kind.
var Types = []Type{
	{
		ID: ProvisioningRequests, Group: Autoscaling, Resource: ProvisioningRequests, Kind: "ProvisioningRequest",
		Versions: []string{"v1", "v1beta1"}, Written: true, Go: reflect.TypeFor[ProvisioningRequest](),
	},
	{
		ID: CapacityBuffers, Group: Autoscaling, Resource: CapacityBuffers, Kind: "CapacityBuffer",
		Versions: []string{"v1beta1", "v1alpha1"}, Written: true, Go: reflect.TypeFor[CapacityBuffer](),
	},
	{
		ID: CapacityQuotas, Group: Autoscaling, Resource: CapacityQuotas, Kind: "CapacityQuota", ClusterScoped: true,
		Versions: []string{"v1beta1", "v1alpha1"}, Written: true, Go: reflect.TypeFor[CapacityQuota](),
	},
	{
		ID: PodGroups, Group: "scheduling.k8s.io", Resource: "podgroups", Kind: "PodGroup",
		Versions: []string{"v1beta1", "v1alpha3", "v1alpha2"}, Go: reflect.TypeFor[PodGroup](),
	},
	{
		ID: CoschedulingPodGroups, Group: "scheduling.x-k8s.io", Resource: "podgroups", Kind: "PodGroup",
		Versions: []string{"v1alpha1"}, Go: reflect.TypeFor[CoschedulingPodGroup](),
	},
	{
		ID: VolcanoPodGroups, Group: "scheduling.volcano.sh", Resource: "podgroups", Kind: "PodGroup",
		Versions: []string{"v1beta1"}, Go: reflect.TypeFor[VolcanoPodGroup](),
	},
}

func find(matches func(*Type) bool) *Type {
	for i := range Types {
		if matches(&Types[i]) {
			return &Types[i]
		}
	}
	return nil
}

// ByID returns the Type of a cluster.Kind, or nil.
func ByID[ID ~string](id ID) *Type { return find(func(t *Type) bool { return t.ID == string(id) }) }

// ByKind returns the Type that a manifest names, or nil. Without an API version, it is the first of that kind.
func ByKind(apiVersion, kind string) *Type {
	group, _, _ := strings.Cut(apiVersion, "/")
	return find(func(t *Type) bool {
		return strings.EqualFold(t.Kind, kind) && (apiVersion == "" || strings.EqualFold(t.Group, group))
	})
}

// ByResource returns the Type that is served as a resource of a group, or nil.
func ByResource(group, resource string) *Type {
	return find(func(t *Type) bool { return t.Group == group && t.Resource == resource })
}

// TypeOf returns an object's Type, or nil. The object may be a nil pointer.
func TypeOf(o runtime.Object) *Type {
	goType := reflect.TypeOf(o).Elem()
	return find(func(t *Type) bool { return t.Go == goType })
}

// New returns an empty object.
func (t *Type) New() Object { return reflect.New(t.Go).Interface().(Object) }

// Key is an object's "namespace/name", or its name alone if the kind is cluster-scoped.
func (t *Type) Key(o metav1.Object) string {
	if t.ClusterScoped {
		return o.GetName()
	}
	return cmp.Or(o.GetNamespace(), metav1.NamespaceDefault) + "/" + o.GetName()
}

// Trim returns a shallow copy of an object, without the metadata that nothing reads.
func (t *Type) Trim(o Object) Object {
	trimmed := t.New()
	reflect.ValueOf(trimmed).Elem().Set(reflect.ValueOf(o).Elem())
	meta := metav1.ObjectMeta{
		Name: o.GetName(), UID: o.GetUID(), Generation: o.GetGeneration(),
		CreationTimestamp: o.GetCreationTimestamp(), DeletionTimestamp: o.GetDeletionTimestamp(),
	}
	if !t.ClusterScoped {
		meta.Namespace = cmp.Or(o.GetNamespace(), metav1.NamespaceDefault)
	}
	named := o.GetObjectKind().GroupVersionKind()
	named.Group, named.Kind = t.Group, t.Kind
	if t.Written {
		meta.ResourceVersion = o.GetResourceVersion()
	}
	if !t.Written || named.Version == "" {
		named.Version = t.Versions[0]
	}
	trimmed.GetObjectKind().SetGroupVersionKind(named)
	*trimmed.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta) = meta
	return trimmed
}

// Decode reads an object from its JSON.
func (t *Type) Decode(text []byte) (Object, error) {
	o := t.New()
	return o, json.Unmarshal(text, o)
}

// deepCopy is DeepCopyObject for every Type. Their structs are plain data, so neither step can fail.
func deepCopy[T any](o *T) *T {
	c := new(T)
	if text, err := json.Marshal(o); err == nil {
		_ = json.Unmarshal(text, c)
	}
	return c
}

// Objects holds objects by their Type's ID and then by Key.
type Objects map[string]map[string]Object

// Get returns the object with a key, or nil.
func Get[T Object](all Objects, key string) T {
	var none T
	o, _ := all[TypeOf(none).ID][key].(T)
	return o
}

// All returns the objects of a kind, by key.
func All[T Object](all Objects) []T {
	var none T
	rows := all[TypeOf(none).ID]
	found := make([]T, 0, len(rows))
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		found = append(found, rows[key].(T))
	}
	return found
}
