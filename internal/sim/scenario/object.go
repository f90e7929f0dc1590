package scenario

import (
	"maps"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/document"
)

// APIObject is whatever the API server can store.
type APIObject interface {
	runtime.Object
	metav1.Object
}

// Object is a Kubernetes object as a manifest gives it.
type Object struct{ APIObject }

type kindInfo struct {
	kind       cluster.Kind
	namespaced bool
	raw        bool // a scenario may give it as a manifest; the rest come from groups and workloads
}

var kinds = withCustomKinds(map[reflect.Type]kindInfo{
	reflect.TypeFor[corev1.Node]():                  {kind: cluster.Nodes},
	reflect.TypeFor[corev1.Pod]():                   {kind: cluster.Pods},
	reflect.TypeFor[appsv1.ReplicaSet]():            {kind: cluster.ReplicaSets},
	reflect.TypeFor[appsv1.StatefulSet]():           {kind: cluster.StatefulSets},
	reflect.TypeFor[appsv1.DaemonSet]():             {kind: cluster.DaemonSets},
	reflect.TypeFor[batchv1.Job]():                  {kind: cluster.Jobs},
	reflect.TypeFor[storagev1.CSINode]():            {kind: cluster.CSINodes},
	reflect.TypeFor[storagev1.VolumeAttachment]():   {kind: cluster.VolumeAttachments},
	reflect.TypeFor[corev1.Namespace]():             {kind: cluster.Namespaces, raw: true},
	reflect.TypeFor[schedulingv1.PriorityClass]():   {kind: cluster.PriorityClasses, raw: true},
	reflect.TypeFor[corev1.PersistentVolume]():      {kind: cluster.Volumes, raw: true},
	reflect.TypeFor[storagev1.StorageClass]():       {kind: cluster.StorageClasses, raw: true},
	reflect.TypeFor[storagev1.CSIDriver]():          {kind: cluster.CSIDrivers, raw: true},
	reflect.TypeFor[corev1.Service]():               {kind: cluster.Services, raw: true, namespaced: true},
	reflect.TypeFor[corev1.ConfigMap]():             {kind: cluster.ConfigMaps, raw: true, namespaced: true},
	reflect.TypeFor[corev1.PersistentVolumeClaim](): {kind: cluster.VolumeClaims, raw: true, namespaced: true},
	reflect.TypeFor[policyv1.PodDisruptionBudget](): {kind: cluster.PDBs, raw: true, namespaced: true},
	reflect.TypeFor[storagev1.CSIStorageCapacity](): {kind: cluster.StorageCapacities, raw: true, namespaced: true},
	reflect.TypeFor[corev1.PodTemplate]():           {kind: cluster.PodTemplates, raw: true, namespaced: true},
	reflect.TypeFor[corev1.ResourceQuota]():         {kind: cluster.ResourceQuotas, raw: true, namespaced: true},
})

func withCustomKinds(all map[reflect.Type]kindInfo) map[reflect.Type]kindInfo {
	for _, t := range custom.Types {
		all[t.Go] = kindInfo{kind: cluster.Kind(t.ID), raw: true, namespaced: !t.ClusterScoped}
	}
	return all
}

// Kinds lists those of which a simulated cluster can have objects, in no order.
func Kinds() (all []cluster.Kind) {
	for _, info := range kinds {
		all = append(all, info.kind)
	}
	return all
}

// KindOf returns the kind that an object is watched as.
func KindOf(o APIObject) cluster.Kind { return kinds[reflect.TypeOf(o).Elem()].kind }

// Decode implements document.Decodable.
func (o *Object) Decode(d *document.Decoder, n *yaml.Node, path string) error {
	var apiVersion, kind string
	err := d.Pairs(n, path, func(key, value *yaml.Node, _ string) error {
		switch key.Value {
		case "apiVersion":
			apiVersion = value.Value
		case "kind":
			kind = value.Value
		}
		return nil
	})
	if err != nil {
		return err
	}
	raw := map[string]reflect.Type{}
	for t, info := range kinds {
		if info.raw {
			raw[t.Name()] = t
		}
	}
	if c := custom.ByKind(apiVersion, kind); c != nil { // two groups may have kinds of one name
		raw[kind] = c.Go
	}
	t, ok := raw[kind]
	if !ok {
		return document.Faultf(path+".kind", "%.60q cannot be given as an object; %s", kind,
			document.Suggest(kind, slices.Sorted(maps.Keys(raw))))
	}
	v := reflect.New(t)
	if err := d.Into(n, v.Elem(), path); err != nil {
		return err
	}
	o.APIObject, _ = v.Interface().(APIObject)
	switch {
	case !kinds[t].namespaced:
		o.SetNamespace("")
	case o.GetNamespace() == "":
		o.SetNamespace(metav1.NamespaceDefault)
	}
	return nil
}
