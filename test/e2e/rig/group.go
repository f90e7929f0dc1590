package rig

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Group describes a group of machines. Only Name and Max must be set.
type Group struct {
	Name string
	// Kind is MachineDeployment by default, or MachineSet in the Machine API.
	Kind               string
	Min, Max, Replicas int
	CPU, Memory        string // 4 and 16Gi by default
	Labels             map[string]string
	Taints             []corev1.Taint
	// Annotations go on the scalable object, over those that the other fields yield.
	Annotations map[string]string
	// DeletePolicy is Random (the default), Oldest or Newest.
	DeletePolicy string
	Boot         time.Duration // 200ms by default
	Supply       Supply
	// ProviderID gives a machine's ID from its name. The default is rig:///NAME.
	ProviderID func(machine string) string
}

// Supply is what the cloud does when it is asked for one more machine.
type Supply int

// The kinds of supply.
const (
	InStock Supply = iota
	SoldOut        // the Machine fails with SoldOutMessage
	Silent         // the Machine waits, and boots if stock comes back
)

// SoldOutMessage is the cloud's excuse.
const SoldOutMessage = "insufficient capacity for this machine type"

const (
	revisionAnnotation = "machinedeployment.clusters.x-k8s.io/revision"
	capacityPrefix     = "capacity.cluster-autoscaler.kubernetes.io/"
)

// MachineGroup is a group that exists.
type MachineGroup struct {
	// ID is its name in plans, logs and events.
	ID string

	m    *Machines
	spec Group

	// Guarded by m.mu:
	sizes []int
	// sets own the machines, oldest first: the group itself, or a MachineDeployment's MachineSets.
	sets    []*unstructured.Unstructured
	rolling bool
	serial  int
	born    map[string]time.Time
}

// Add makes a group, and waits for the nodes of its first machines. Those are always in stock.
func (m *Machines) Add(spec Group) *MachineGroup {
	c := m.management
	c.t.Helper()
	spec.Kind, spec.Boot = cmp.Or(spec.Kind, m.api.groupKinds()[0]), cmp.Or(spec.Boot, 200*time.Millisecond)
	spec.CPU, spec.Memory = cmp.Or(spec.CPU, "4"), cmp.Or(spec.Memory, "16Gi")
	if spec.ProviderID == nil {
		spec.ProviderID = func(machine string) string { return "rig:///" + machine }
	}
	g := &MachineGroup{ID: spec.Kind + "/" + m.api.Namespace + "/" + spec.Name, m: m, spec: spec,
		sizes: []int{spec.Replicas}, born: map[string]time.Time{}}
	g.spec.Supply, g.spec.Boot = InStock, 0

	if m.api != MachineAPI {
		template := m.api.object(templateKind, spec.Name)
		c.Create(template)
		template.Object["status"] = object{"capacity": object{"cpu": spec.CPU, "memory": spec.Memory},
			"nodeInfo": object{"architecture": "amd64", "operatingSystem": "linux"}}
		c.must(c.Client.Status().Update(c.ctx, template))
	}
	top := g.scalable(spec.Kind, spec.Name, spec.Replicas)
	top.SetAnnotations(g.annotations())
	c.Create(top)
	if spec.Kind == MachineDeployment {
		top = g.createSet(1, spec.Replicas)
	}
	g.sets = append(g.sets, top)
	m.change(func() { m.groups = append(m.groups, g) })
	c.Eventually("the nodes of "+g.ID, func() error { return Equal(len(g.Nodes()), spec.Replicas) })
	m.change(func() { g.spec.Supply, g.spec.Boot = spec.Supply, spec.Boot })
	return g
}

// annotations give the group's limits, and what the API has no field for.
func (g *MachineGroup) annotations() map[string]string {
	api, spec := g.m.api, g.spec
	a := map[string]string{
		api.Group + "/cluster-api-autoscaler-node-group-min-size": strconv.Itoa(spec.Min),
		api.Group + "/cluster-api-autoscaler-node-group-max-size": strconv.Itoa(spec.Max),
	}
	if api == MachineAPI {
		capacity := resources(spec.CPU, spec.Memory)
		a[api.Group+"/vCPU"], a[api.Group+"/memoryMb"] = spec.CPU, strconv.FormatInt(capacity.Memory().Value()>>20, 10)
	} else {
		a[capacityPrefix+"labels"] = labels.Set(spec.Labels).String()
		a[capacityPrefix+"taints"] = strings.Join(Marks(&corev1.Node{Spec: corev1.NodeSpec{Taints: spec.Taints}}), ",")
		maps.DeleteFunc(a, func(_, value string) bool { return value == "" })
	}
	if spec.Kind == MachineDeployment {
		a[revisionAnnotation] = "1"
	}
	maps.Copy(a, spec.Annotations)
	return a
}

// labels are those of the named set's machines. A MachineDeployment's own leave the set out.
func (g *MachineGroup) labels(kind, name string) map[string]string {
	group := g.m.api.Group
	if g.m.api == MachineAPI {
		return map[string]string{group + "/cluster-api-cluster": clusterName, group + "/cluster-api-machineset": name}
	}
	key := map[string]string{MachineDeployment: "/deployment-name", MachineSet: "/set-name", MachinePool: "/pool-name"}
	return map[string]string{group + "/cluster-name": clusterName, group + key[g.spec.Kind]: g.spec.Name, group + key[kind]: name}
}

func (g *MachineGroup) machineSpec() object {
	api := g.m.api
	if api == MachineAPI {
		taints := []any{}
		for _, t := range g.spec.Taints {
			taints = append(taints, object{"key": t.Key, "value": t.Value, "effect": string(t.Effect)})
		}
		return object{"metadata": object{"labels": g.spec.Labels}, "taints": taints, "providerSpec": object{"value": object{}}}
	}
	template := object{"kind": templateKind, "name": g.spec.Name}
	if api == ClusterAPI {
		template["apiGroup"] = infrastructureGroup
	} else {
		template["apiVersion"] = api.kind(templateKind).GroupVersion().String()
	}
	return object{"clusterName": clusterName, "bootstrap": object{"dataSecretName": "none"}, "infrastructureRef": template}
}

func (g *MachineGroup) scalable(kind, name string, replicas int) *unstructured.Unstructured {
	api, selector := g.m.api, g.labels(kind, name)
	spec := object{"replicas": replicas, "template": object{"metadata": object{"labels": selector}, "spec": g.machineSpec()}}
	if api != MachineAPI {
		spec["clusterName"] = clusterName
	}
	if kind != MachinePool {
		spec["selector"] = object{"matchLabels": selector}
	}
	if policy := g.spec.DeletePolicy; policy != "" && api == ClusterAPI {
		spec["deletion"] = object{"order": policy}
	} else if policy != "" {
		spec["deletePolicy"] = policy
	}
	o := api.object(kind, name)
	o.SetLabels(selector)
	o.Object["spec"] = spec
	return o
}

func own(owner, o *unstructured.Unstructured) {
	o.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
}

func (g *MachineGroup) createSet(revision, replicas int) *unstructured.Unstructured {
	g.m.management.t.Helper()
	set := g.scalable(MachineSet, fmt.Sprint(g.spec.Name, "-r", revision), replicas)
	set.SetAnnotations(map[string]string{revisionAnnotation: strconv.Itoa(revision)})
	own(g.Object(), set)
	g.m.management.Create(set)
	return set
}

// Object reads the group's scalable object.
func (g *MachineGroup) Object() *unstructured.Unstructured {
	c := g.m.management
	c.t.Helper()
	o := g.m.api.object(g.spec.Kind, g.spec.Name)
	c.must(c.Client.Get(c.ctx, client.ObjectKeyFromObject(o), o))
	return o
}

// Replicas reads the group's target.
func (g *MachineGroup) Replicas() int {
	g.m.management.t.Helper()
	return replicas(g.Object())
}

// Sizes returns every target that the group has had, in order.
func (g *MachineGroup) Sizes() []int {
	g.m.mu.Lock()
	defer g.m.mu.Unlock()
	return slices.Clone(g.sizes)
}

// Machines reads the group's machines, oldest first.
func (g *MachineGroup) Machines() []Machine {
	g.m.management.t.Helper()
	machines, err := g.m.list(client.MatchingLabels(g.labels(g.spec.Kind, g.spec.Name)))
	g.m.management.must(err)
	return machines
}

// Nodes returns the names of the group's nodes, oldest first.
func (g *MachineGroup) Nodes() (names []string) {
	g.m.management.t.Helper()
	for _, m := range g.Machines() {
		if m.Node != "" {
			names = append(names, m.Node)
		}
	}
	return names
}

// SetSupply changes what becomes of machines that have not booted yet.
func (g *MachineGroup) SetSupply(s Supply) { g.m.change(func() { g.spec.Supply = s }) }

// StartRollout gives a MachineDeployment a second MachineSet with one more machine, and stalls there. Any change of
// the target lands on that set, until the function that it returns rolls back to the first.
func (g *MachineGroup) StartRollout() (rollBack func()) {
	c := g.m.management
	c.t.Helper()
	first, second := g.m.api.object(MachineSet, g.spec.Name+"-r1"), g.createSet(2, 0)
	g.m.change(func() { g.sets, g.rolling = append(g.sets, second), true })
	c.Eventually("the rollout's first node", func() error { return Equal(len(g.Nodes()), g.Replicas()+1) })
	return func() {
		c.t.Helper()
		c.Update(first, func() { first.SetAnnotations(map[string]string{revisionAnnotation: "3"}) })
		g.m.change(func() { g.rolling = false })
	}
}
