package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Machines stands in for the controllers of a machine API, and for the cloud beneath them.
type Machines struct {
	api                  API
	management, workload *Cluster
	wake                 chan struct{}

	mu     sync.Mutex // held throughout a pass
	groups []*MachineGroup
}

// Machines installs a machine API, and starts its stand-in.
func (c *Cluster) Machines(api API) *Machines {
	c.t.Helper()
	return c.MachinesOf(c, api)
}

// MachinesOf is [Cluster.Machines] for a management cluster, whose machines join another.
func (c *Cluster) MachinesOf(workload *Cluster, api API) *Machines {
	c.t.Helper()
	c.Namespace(api.Namespace)
	c.Define(api.definitions()...)
	m := &Machines{api: api, management: c, workload: workload, wake: make(chan struct{}, 1)}

	informers := dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(c.Config), 0)
	for _, kind := range append(api.groupKinds(), machineKind) {
		_, err := informers.ForResource(api.kind(kind).GroupVersion().WithResource(plural(kind))).Informer().AddEventHandler(
			cache.ResourceEventHandlerFuncs{AddFunc: m.observe, UpdateFunc: func(_, o any) { m.observe(o) }, DeleteFunc: func(any) { m.nudge() }})
		c.must(err)
	}
	informers.Start(c.ctx.Done())
	c.standIns.Go(func() {
		defer informers.Shutdown()
		for {
			select {
			case <-c.ctx.Done():
				return
			case <-m.wake:
			}
			if err := m.pass(); err != nil {
				c.noteTrouble(err)
				time.AfterFunc(poll, m.nudge)
			}
		}
	})
	return m
}

func (m *Machines) nudge() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// change alters the stand-in's state between two passes.
func (m *Machines) change(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
	m.nudge()
}

// observe records each target that a group passes through.
func (m *Machines) observe(changed any) {
	o := changed.(*unstructured.Unstructured)
	m.change(func() {
		for _, g := range m.groups {
			if o.GetKind() == g.spec.Kind && o.GetName() == g.spec.Name {
				g.sizes = slices.Compact(append(g.sizes, replicas(o)))
			}
		}
	})
}

func replicas(o *unstructured.Unstructured) int {
	n, _, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
	return int(n)
}

// list reads machines by name, which within a set is by age.
func (m *Machines) list(options ...client.ListOption) ([]Machine, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(m.api.kind(machineKind + "List"))
	err := m.management.Client.List(m.management.ctx, &list, options...)
	machines := make([]Machine, len(list.Items))
	for i := range list.Items {
		machines[i] = m.api.machine(&list.Items[i])
	}
	return machines, err
}

// pass takes every group one step towards its target. Each write wakes the next pass.
func (m *Machines) pass() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var errs []error
	for _, g := range m.groups {
		errs = append(errs, g.reconcile())
	}
	return errors.Join(errs...)
}

// reconcile reads targets before machines, so a mark made before a target was lowered is always seen.
func (g *MachineGroup) reconcile() error {
	top := g.m.api.object(g.spec.Kind, g.spec.Name)
	for _, o := range append([]*unstructured.Unstructured{top}, g.sets...) {
		if err := g.m.management.Client.Get(g.m.management.ctx, client.ObjectKeyFromObject(o), o); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	all, err := g.m.list(client.MatchingLabels(g.labels(g.spec.Kind, g.spec.Name)))
	if err != nil {
		return err
	}
	var errs []error
	if g.spec.Kind == MachineDeployment {
		errs = append(errs, g.shareOut(replicas(top)), g.publish(top, all))
	}
	for _, set := range g.sets {
		machines := slices.DeleteFunc(slices.Clone(all), func(m Machine) bool { return m.owner != set.GetName() })
		errs = append(errs, g.resize(set, machines), g.publish(set, machines))
	}
	for _, machine := range all {
		errs = append(errs, client.IgnoreNotFound(g.advance(machine)))
	}
	return errors.Join(errs...)
}

// shareOut divides a MachineDeployment's target among its sets.
func (g *MachineGroup) shareOut(target int) error {
	shares := []int{target, 0}
	if g.rolling {
		const surge = 1
		old := min(replicas(g.sets[0]), target+surge)
		shares = []int{old, target + surge - old}
	}
	for i, set := range g.sets {
		if err := g.m.patch(set, "spec", "replicas", int64(shares[i])); err != nil {
			return err
		}
	}
	return nil
}

// patch sets one field, unless it has that value. Like a real controller's write, it changes the resourceVersion
// under the autoscaler.
func (m *Machines) patch(o *unstructured.Unstructured, section, field string, value any) error {
	before := o.DeepCopy()
	if err := unstructured.SetNestedField(o.Object, value, section, field); err != nil || equality.Semantic.DeepEqual(before, o) {
		return err
	}
	c := m.management
	if section == "status" {
		return c.Client.Status().Patch(c.ctx, o, client.MergeFrom(before))
	}
	return c.Client.Patch(c.ctx, o, client.MergeFrom(before))
}

// publish writes what a scalable object says of its machines.
func (g *MachineGroup) publish(o *unstructured.Unstructured, machines []Machine) error {
	if o.GetKind() == MachinePool {
		ids := []any{}
		for _, m := range machines {
			if m.Node != "" {
				ids = append(ids, m.ProviderID)
			}
		}
		if err := g.m.patch(o, "spec", "providerIDList", ids); err != nil {
			return err
		}
	}
	return g.m.patch(o, "status", "replicas", int64(len(g.m.api.counted(machines))))
}

// resize makes or deletes machines until a set has as many as it should.
func (g *MachineGroup) resize(set *unstructured.Unstructured, machines []Machine) error {
	c, api := g.m.management, g.m.api
	machines = api.counted(machines)
	for range replicas(set) - len(machines) {
		g.serial++
		o := api.object(machineKind, fmt.Sprintf("%s-%03d", g.spec.Name, g.serial))
		o.SetLabels(g.labels(set.GetKind(), set.GetName()))
		o.SetFinalizers([]string{api.Group + "/machine"})
		o.Object["spec"] = g.machineSpec()
		own(set, o)
		if err := c.Client.Create(c.ctx, o); err != nil {
			return err
		}
		g.born[o.GetName()] = time.Now()
		time.AfterFunc(g.spec.Boot, g.m.nudge)
	}
	api.byDeletionOrder(machines, g.spec.DeletePolicy)
	for _, victim := range machines[:max(0, len(machines)-replicas(set))] {
		if err := c.Client.Delete(c.ctx, api.object(machineKind, victim.Name)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// advance takes a machine one step through its life.
func (g *MachineGroup) advance(m Machine) error {
	c, api := g.m.management, g.m.api
	o := api.object(machineKind, m.Name)
	switch {
	case m.Deleting:
		if err := g.m.workload.MachineDeleted(m.Name); err != nil {
			return err
		}
		return c.Client.Patch(c.ctx, o, mergePatch(object{"metadata": object{"finalizers": nil}}))
	case m.Node != "", m.Failed, g.spec.Supply == Silent, time.Since(g.born[m.Name]) < g.spec.Boot:
		return nil
	case g.spec.Supply == SoldOut:
		return c.Client.Status().Patch(c.ctx, o, mergePatch(object{"status": api.failedStatus()}))
	}

	node := Node(m.Name, g.spec.CPU, g.spec.Memory)
	maps.Copy(node.Labels, g.spec.Labels)
	node.Annotations, node.Spec.Taints, node.Spec.ProviderID = api.nodeAnnotations(m.Name), g.spec.Taints, g.spec.ProviderID(m.Name)
	if err := c.Client.Patch(c.ctx, o, mergePatch(object{"spec": object{"providerID": node.Spec.ProviderID}})); err != nil {
		return err
	}
	if err := g.m.workload.MachineBooted(node); err != nil {
		return err
	}
	return c.Client.Status().Patch(c.ctx, o, mergePatch(object{"status": api.runningStatus(node.Name)}))
}

// mergePatch is a JSON merge patch.
type mergePatch object

func (mergePatch) Type() types.PatchType { return types.MergePatchType }

func (p mergePatch) Data(client.Object) ([]byte, error) { return json.Marshal(p) }
