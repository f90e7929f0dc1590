package rig

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// API is one version of an API for machines.
type API struct {
	Name string // for subtests
	// Provider is the value of --cloud-provider that speaks it.
	Provider string
	// Version is the one that bellows is to use.
	Group, Version, Namespace string
}

// The APIs whose controllers the rig runs.
var (
	ClusterAPI = API{"ClusterAPI", "clusterapi", "cluster.x-k8s.io", "v1beta2", "fleet"}
	// ClusterAPIV1beta1 goes through Cluster API's conversion webhook.
	ClusterAPIV1beta1 = API{"ClusterAPIV1beta1", "clusterapi", "cluster.x-k8s.io", "v1beta1", "fleet"}
	MachineAPI        = API{"MachineAPI", "openshift", "machine.openshift.io", "v1beta1", "openshift-machine-api"}
	// MigratingMachineAPI has the feature gate and the fields with which OpenShift hands machines over to Cluster API.
	MigratingMachineAPI = API{"MigratingMachineAPI", "openshift", "machine.openshift.io", "v1beta1", "openshift-machine-api"}
)

// The kinds of object that can be a group.
const (
	MachineDeployment = "MachineDeployment"
	MachineSet        = "MachineSet"
	MachinePool       = "MachinePool"
)

const (
	machineKind = "Machine"
	clusterName = "rig"
)

func (a API) openShift() bool { return a.Group == MachineAPI.Group }

// groupKinds returns the scalable kinds, the usual one first.
func (a API) groupKinds() []string {
	if a.openShift() {
		return []string{MachineSet}
	}
	return []string{MachineDeployment, MachineSet, MachinePool}
}

// kind returns a kind at the version that is stored, which is the one that the rig reads and writes.
func (a API) kind(name string) schema.GroupVersionKind {
	if a.openShift() {
		return schema.GroupVersionKind{Group: a.Group, Version: a.Version, Kind: name}
	}
	return schema.GroupVersionKind{Group: a.Group, Version: ClusterAPI.Version, Kind: name}
}

func (a API) object(kind schema.GroupVersionKind, name string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(kind)
	o.SetNamespace(a.Namespace)
	o.SetName(name)
	return o
}

// Machine is what tests read of a Machine.
type Machine struct {
	Name, ProviderID string
	Node             string // empty until it has one
	Deleting         bool
	// Marked means that it is annotated to be deleted first.
	Marked bool

	created time.Time
}

func (a API) machine(o *unstructured.Unstructured) Machine {
	m := Machine{Name: o.GetName(), ProviderID: text(o, "spec", "providerID"), Node: text(o, "status", "nodeRef", "name"),
		Deleting: o.GetDeletionTimestamp() != nil, created: o.GetCreationTimestamp().Time}
	annotations := o.GetAnnotations()
	if a.openShift() {
		m.Marked = annotations[a.Group+"/delete-machine"] != "" || annotations[a.Group+"/cluster-api-delete-machine"] != ""
	} else {
		_, m.Marked = annotations[a.Group+"/delete-machine"]
	}
	return m
}

// byAge puts the oldest first. Times are in whole seconds, and a tie goes by name, as it does in Cluster API.
func byAge(a, b Machine) int {
	return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.Name, b.Name))
}

// text returns a field of an object, or nothing.
func text(o *unstructured.Unstructured, path ...string) string {
	s, _, _ := unstructured.NestedString(o.Object, path...)
	return s
}

func replicas(o *unstructured.Unstructured) int {
	n, _, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
	return int(n)
}
