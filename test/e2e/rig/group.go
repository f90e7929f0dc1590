package rig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Group describes a group of machines. Only Name and Max must be set.
//
// Left to itself, its controller deletes the oldest machine first.
type Group struct {
	Name string
	// Kind is MachineDeployment by default, or MachineSet in the Machine API.
	Kind string
	// PoolKind is the infrastructure of a MachinePool: AWSPool or DockerPool.
	PoolKind           string
	Min, Max, Replicas int
	CPU, Memory        string // 4 and 16Gi by default
	Labels             map[string]string
	Taints             []corev1.Taint
	// StartupTaint is the key of a taint that Cluster API puts on each node once, for another to lift.
	StartupTaint string
	// PreDrainHook holds up the deletion of each Machine, until [MachineGroup.ReleaseHooks].
	PreDrainHook bool
	// Annotations go on the scalable object, over those that the other fields yield.
	Annotations map[string]string
	Boot        time.Duration // 200ms by default
	// Jitter is the most that a boot takes longer, at random.
	Jitter time.Duration
	// NotReady is how long a new node keeps the not-ready taint, unless [Cluster.OpenNode] lifts it sooner.
	NotReady time.Duration
	Supply   Supply
	// ProviderID gives a machine's ID from its name. The default is rig:///NAME.
	ProviderID func(machine string) string
}

const (
	capacityPrefix = "capacity.cluster-autoscaler.kubernetes.io/"
	// GroupLabel has the group's name, on its scalable object and on its Machines.
	GroupLabel = "e2e.bellows.io/group"
	// HookName is the name of the pre-drain hook.
	HookName       = "backup"
	hookAnnotation = "pre-drain.delete.hook.machine.cluster.x-k8s.io/" + HookName
)

// MachineGroup is a group that exists.
type MachineGroup struct {
	// ID is its name in plans, logs and events.
	ID string

	m    *Machines
	spec Group

	// Guarded by m.mu:
	sizes     []int
	serial    int
	instances map[string]*instance
}

// Add makes a group, and waits until the nodes of its first machines are usable. Those are always in stock.
func (m *Machines) Add(spec Group) *MachineGroup {
	m.management.t.Helper()
	if !m.api.openShift() && !m.hasCluster {
		m.createPlainCluster()
	}
	return m.add(spec, (*MachineGroup).create)
}

func (m *Machines) add(spec Group, create func(*MachineGroup)) *MachineGroup {
	c := m.management
	c.t.Helper()
	spec.Kind = cmp.Or(spec.Kind, m.api.groupKinds()[0])
	spec.CPU = cmp.Or(spec.CPU, "4")
	spec.Memory = cmp.Or(spec.Memory, "16Gi")
	if spec.ProviderID == nil {
		spec.ProviderID = func(machine string) string { return "rig:///" + machine }
	}
	g := &MachineGroup{ID: spec.Kind + "/" + m.api.Namespace + "/" + spec.Name, m: m, spec: spec,
		sizes: []int{spec.Replicas}, instances: map[string]*instance{}}
	g.spec.Supply, g.spec.Boot = InStock, 0
	g.spec.Jitter, g.spec.NotReady = 0, 0
	m.change(func() { m.groups = append(m.groups, g) })

	create(g)
	m.waitObserved(m.api.object(m.api.kind(spec.Kind), spec.Name))
	if !m.api.openShift() {
		g.publishCapacity()
	}
	c.Eventually("the nodes of "+g.ID, func() error { return g.usable(spec.Replicas) })
	spec.Boot = cmp.Or(spec.Boot, 200*time.Millisecond)
	m.change(func() {
		g.spec.Supply, g.spec.Boot = spec.Supply, spec.Boot
		g.spec.Jitter, g.spec.NotReady = spec.Jitter, spec.NotReady
	})
	return g
}

// waitObserved waits until an object exists and its controller has written its status.
func (m *Machines) waitObserved(o *unstructured.Unstructured) {
	c := m.management
	c.t.Helper()
	c.Eventually("the controller of "+o.GetKind()+" "+o.GetName(), func() error {
		err := c.Client.Get(c.ctx, client.ObjectKeyFromObject(o), o)
		observed, _, _ := unstructured.NestedInt64(o.Object, "status", "observedGeneration")
		return errors.Join(err, Equal(observed > 0, true))
	})
}

// usable is a check that the group has n nodes, and that the controllers have done with each.
func (g *MachineGroup) usable(n int) error {
	names := g.Nodes()
	for _, node := range g.m.workload.Nodes() {
		if slices.Contains(names, node.Name) && node.Annotations[g.m.api.Group+"/machine"] == "" {
			return fmt.Errorf("node %s does not name its Machine", node.Name)
		}
	}
	return Equal(len(names), n)
}

// publishCapacity does what lets an infrastructure provider's groups grow from zero.
func (g *MachineGroup) publishCapacity() {
	c := g.m.management
	c.t.Helper()
	ref, _, _ := unstructured.NestedStringMap(g.Object().Object, "spec", "template", "spec", "infrastructureRef")
	source := g.m.api.object(infrastructure(ref["kind"]), ref["name"])
	c.must(c.Client.Status().Patch(c.ctx, source, mergePatch(object{"status": object{
		"capacity": object{"cpu": g.spec.CPU, "memory": g.spec.Memory},
		"nodeInfo": object{"architecture": "amd64", "operatingSystem": "linux"},
	}})))
}

// annotations give the group's limits, and what the API has no field for.
func (g *MachineGroup) annotations() map[string]string {
	api, spec := g.m.api, g.spec
	a := map[string]string{
		api.Group + "/cluster-api-autoscaler-node-group-min-size": strconv.Itoa(spec.Min),
		api.Group + "/cluster-api-autoscaler-node-group-max-size": strconv.Itoa(spec.Max),
	}
	if api.openShift() {
		capacity := resources(spec.CPU, spec.Memory)
		a[api.Group+"/vCPU"] = spec.CPU
		a[api.Group+"/memoryMb"] = strconv.FormatInt(capacity.Memory().Value()>>20, 10)
	} else {
		a[capacityPrefix+"labels"] = labels.Set(spec.Labels).String()
		a[capacityPrefix+"taints"] = strings.Join(Marks(&corev1.Node{Spec: corev1.NodeSpec{Taints: spec.Taints}}), ",")
		maps.DeleteFunc(a, func(_, value string) bool { return value == "" })
	}
	maps.Copy(a, spec.Annotations)
	return a
}

func (g *MachineGroup) selector() map[string]string {
	return map[string]string{GroupLabel: g.spec.Name}
}

func (g *MachineGroup) create() {
	api := g.m.api
	g.m.management.t.Helper()
	o := api.object(api.kind(g.spec.Kind), g.spec.Name)
	o.SetLabels(g.selector())
	o.SetAnnotations(g.annotations())
	var spec object
	if api.openShift() {
		spec = object{"template": g.machineAPITemplate(), "deletePolicy": "Oldest"}
	} else {
		spec = object{"template": g.clusterAPITemplate(), "clusterName": clusterName, "deletion": object{"order": "Oldest"}}
	}
	spec["replicas"] = g.spec.Replicas
	spec["selector"] = object{"matchLabels": g.selector()} // a MachinePool drops this, and the order
	o.Object["spec"] = spec
	g.m.management.Create(o)
}

func (g *MachineGroup) machineAPITemplate() object {
	machineLabels := g.selector()
	machineLabels[g.m.api.Group+"/cluster-api-cluster"] = clusterName
	spec := object{"metadata": object{"labels": g.spec.Labels}, "taints": g.spec.Taints,
		"providerSpec": object{"value": g.instanceSpec()}}
	if g.spec.PreDrainHook {
		spec["lifecycleHooks"] = object{"preDrain": []any{object{"name": HookName, "owner": "rig"}}}
	}
	return object{"metadata": object{"labels": machineLabels}, "spec": spec}
}

// clusterAPITemplate also makes the provider's object that the template refers to.
func (g *MachineGroup) clusterAPITemplate() object {
	g.m.management.t.Helper()
	var source *unstructured.Unstructured
	if g.spec.Kind == MachinePool {
		g.m.management.define(providerDefinition(infrastructure(g.spec.PoolKind), nil))
		source = g.m.create(infrastructure(g.spec.PoolKind), g.spec.Name, object{})
	} else {
		source = g.m.create(infrastructure(templateKind), g.spec.Name, object{"template": object{"spec": g.instanceSpec()}})
	}
	machineLabels := g.selector()
	for key, value := range g.spec.Labels {
		if copiedByClusterAPI(key) {
			machineLabels[key] = value
		}
	}
	metadata := object{"labels": machineLabels}
	if g.spec.PreDrainHook {
		metadata["annotations"] = object{hookAnnotation: "rig"}
	}
	spec := object{"clusterName": clusterName, "bootstrap": object{"dataSecretName": "none"}, "infrastructureRef": referenceTo(source)}
	if g.spec.StartupTaint != "" {
		spec["taints"] = []any{object{"key": g.spec.StartupTaint, "effect": "NoSchedule", "propagation": "OnInitialization"}}
	}
	return object{"metadata": metadata, "spec": spec}
}

// copiedByClusterAPI reports whether a label reaches the node from its Machine.
func copiedByClusterAPI(label string) bool {
	return strings.HasPrefix(label, "node-role.kubernetes.io/")
}

// Object reads the group's scalable object.
func (g *MachineGroup) Object() *unstructured.Unstructured {
	c := g.m.management
	c.t.Helper()
	o := g.m.api.object(g.m.api.kind(g.spec.Kind), g.spec.Name)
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

// Made returns how many machines the cloud has made for the group, with those that have gone since.
func (g *MachineGroup) Made() int {
	g.m.mu.Lock()
	defer g.m.mu.Unlock()
	return len(g.instances)
}

// Machines reads the group's machines, oldest first.
func (g *MachineGroup) Machines() []Machine {
	g.m.management.t.Helper()
	machines, err := g.listMachines()
	g.m.management.must(err)
	return machines
}

func (g *MachineGroup) listMachines() (machines []Machine, err error) {
	all, err := g.m.list(g.m.api.kind(machineKind), client.MatchingLabels(g.selector()))
	for _, o := range all {
		machines = append(machines, g.m.api.machine(&o))
	}
	slices.SortFunc(machines, byAge)
	return machines, err
}

// Machine returns a Machine to read, update or delete. Its node has the same name.
func (g *MachineGroup) Machine(name string) *unstructured.Unstructured {
	return g.m.api.object(g.m.api.kind(machineKind), name)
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

// SetSupply changes what becomes of machines that are not yet usable.
func (g *MachineGroup) SetSupply(s Supply) { g.m.change(func() { g.spec.Supply = s }) }

// StartRollout changes a MachineDeployment's template, and waits for the first new Machine. No old one goes until
// that is ready, so the supply decides whether the rollout stalls.
func (g *MachineGroup) StartRollout() {
	c := g.m.management
	c.t.Helper()
	before := len(g.Machines())
	c.must(c.Client.Patch(c.ctx, g.Object(), mergePatch(object{"spec": object{"template": object{"spec": object{
		"bootstrap": object{"dataSecretName": "other"}}}}})))
	c.Eventually("the rollout's first Machine", func() error { return Equal(len(g.Machines()), before+1) })
}

// ReleaseHooks takes the pre-drain hook off the Machines that are being deleted.
func (g *MachineGroup) ReleaseHooks() {
	c := g.m.management
	c.t.Helper()
	patch := object{"metadata": object{"annotations": object{hookAnnotation: nil}}}
	if g.m.api.openShift() {
		patch = object{"spec": object{"lifecycleHooks": nil}}
	} else {
		// Cluster API would put it back from the template.
		c.must(c.Client.Patch(c.ctx, g.Object(), mergePatch(object{"spec": object{"template": patch}})))
	}
	for _, m := range g.Machines() {
		if m.Deleting {
			c.must(client.IgnoreNotFound(c.Client.Patch(c.ctx, g.Machine(m.Name), mergePatch(patch))))
		}
	}
}

// CheckHealth adds a MachineHealthCheck, which replaces a machine whose node has not been ready for a second.
func (g *MachineGroup) CheckHealth() {
	g.m.management.t.Helper()
	spec := object{"selector": object{"matchLabels": g.selector()}}
	if g.m.api.openShift() {
		spec["unhealthyConditions"] = []any{object{"type": "Ready", "status": "False", "timeout": "1s"}}
	} else {
		spec["clusterName"] = clusterName
		spec["checks"] = object{"unhealthyNodeConditions": []any{object{"type": "Ready", "status": "False", "timeoutSeconds": 1}}}
	}
	g.m.create(g.m.api.kind("MachineHealthCheck"), g.spec.Name, spec)
}
