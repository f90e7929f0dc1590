package rig

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// API is one version of an API for machines.
type API struct {
	Name string // for subtests
	// Provider is the value of --cloud-provider that speaks it.
	Provider                  string
	Group, Version, Namespace string
}

// The APIs that have stand-ins.
var (
	ClusterAPI        = API{"ClusterAPI", "clusterapi", "cluster.x-k8s.io", "v1beta2", "fleet"}
	ClusterAPIV1beta1 = API{"ClusterAPIV1beta1", "clusterapi", "cluster.x-k8s.io", "v1beta1", "fleet"}
	MachineAPI        = API{"MachineAPI", "openshift", "machine.openshift.io", "v1beta1", "openshift-machine-api"}
)

// The kinds of object that can be a group.
const (
	MachineDeployment = "MachineDeployment"
	MachineSet        = "MachineSet"
	MachinePool       = "MachinePool"
)

const (
	machineKind         = "Machine"
	templateKind        = "RigMachineTemplate"
	infrastructureGroup = "infrastructure.cluster.x-k8s.io"
	clusterName         = "rig"
)

// groupKinds returns the scalable kinds, the usual one first.
func (a API) groupKinds() []string {
	if a == MachineAPI {
		return []string{MachineSet}
	}
	return []string{MachineDeployment, MachineSet, MachinePool}
}

func (a API) kind(name string) schema.GroupVersionKind {
	if name == templateKind {
		return schema.GroupVersionKind{Group: infrastructureGroup, Version: a.Version, Kind: name}
	}
	return schema.GroupVersionKind{Group: a.Group, Version: a.Version, Kind: name}
}

func (a API) definitions() []*unstructured.Unstructured {
	all := []*unstructured.Unstructured{definition(a.kind(machineKind), false)}
	for _, kind := range a.groupKinds() {
		all = append(all, definition(a.kind(kind), true))
	}
	if a != MachineAPI {
		all = append(all, definition(a.kind(templateKind), false))
	}
	return all
}

func (a API) object(kind, name string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(a.kind(kind))
	o.SetNamespace(a.Namespace)
	o.SetName(name)
	return o
}

// failedStatus is the status of a machine that the cloud would not make.
func (a API) failedStatus() object {
	switch a {
	case MachineAPI:
		return object{"phase": "Failed", "errorReason": "InsufficientResources", "errorMessage": SoldOutMessage}
	case ClusterAPIV1beta1:
		return object{"phase": "Failed", "failureReason": "InsufficientResources", "failureMessage": SoldOutMessage}
	}
	return object{"phase": "Failed", "deprecated": object{"v1beta1": object{"failureReason": "InsufficientResources", "failureMessage": SoldOutMessage}}}
}

func (a API) runningStatus(node string) object {
	if a == ClusterAPI {
		return object{"phase": "Running", "nodeRef": object{"name": node}}
	}
	return object{"phase": "Running", "nodeRef": object{"apiVersion": "v1", "kind": "Node", "name": node}}
}

// nodeAnnotations lead from a node to its machine.
func (a API) nodeAnnotations(machine string) map[string]string {
	if a == MachineAPI {
		return map[string]string{a.Group + "/machine": a.Namespace + "/" + machine}
	}
	return map[string]string{a.Group + "/machine": machine, a.Group + "/cluster-namespace": a.Namespace, a.Group + "/cluster-name": clusterName}
}

// Machine is what tests and stand-ins read of a Machine.
type Machine struct {
	Name, ProviderID string
	Node             string // empty until it has one
	Failed, Deleting bool
	// Marked means that it is annotated to be deleted first.
	Marked bool

	owner string
}

func (a API) machine(o *unstructured.Unstructured) Machine {
	text := func(path ...string) string {
		s, _, _ := unstructured.NestedString(o.Object, path...)
		return s
	}
	m := Machine{Name: o.GetName(), ProviderID: text("spec", "providerID"), Node: text("status", "nodeRef", "name"),
		Failed: text("status", "phase") == "Failed", Deleting: o.GetDeletionTimestamp() != nil}
	for _, owner := range o.GetOwnerReferences() {
		m.owner = owner.Name
	}
	annotations := o.GetAnnotations()
	if a == MachineAPI {
		m.Marked = annotations[a.Group+"/delete-machine"] != "" || annotations[a.Group+"/cluster-api-delete-machine"] != ""
	} else {
		_, m.Marked = annotations[a.Group+"/delete-machine"]
	}
	return m
}

// counted returns the machines that count towards a set's replicas.
func (a API) counted(machines []Machine) []Machine {
	return slices.DeleteFunc(slices.Clone(machines), func(m Machine) bool { return m.Deleting && a == MachineAPI })
}

// byDeletionOrder sorts machines, given oldest first, as the API's controller picks its victims. Where the real one
// may pick either, this takes the one that the autoscaler did not mean.
func (a API) byDeletionOrder(machines []Machine, policy string) {
	rank := func(m Machine) int {
		if a == MachineAPI {
			// Failed machines tie with marked ones.
			return slices.Index([]bool{m.Failed, m.Marked, m.Node == "" && cmp.Or(policy, "Random") == "Random", true}, true)
		}
		return slices.Index([]bool{m.Deleting, m.Marked, m.Failed || m.Node == "", true}, true)
	}
	if policy == "Newest" {
		slices.Reverse(machines)
	}
	slices.SortStableFunc(machines, func(x, y Machine) int { return rank(x) - rank(y) })
}
