package rig

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Supply is what the cloud does when it is asked for one more machine.
type Supply int

// The kinds of supply. A machine that waits goes on when the supply changes.
const (
	InStock  Supply = iota
	SoldOut         // the cloud refuses it with SoldOutMessage
	BadImage        // the cloud refuses it with BadImageMessage
	Silent          // it waits to boot
	// Uninitialized machines register as Ready nodes, and wait for their provider ID and labels.
	Uninitialized
)

// The cloud's excuses.
const (
	SoldOutMessage  = "insufficient capacity for this machine type"
	BadImageMessage = "the image ubuntu-42 does not exist"
)

var refusals = map[Supply]string{SoldOut: SoldOutMessage, BadImage: BadImageMessage}

// instance is the cloud's record of a machine that it has accepted.
type instance struct {
	providerID           string
	accepted, registered time.Time
	boot                 time.Duration
	initialized, opened  bool
}

// startCloud plays the infrastructure provider, and the cloud controller manager and the kubelets of its machines.
func (m *Machines) startCloud() {
	c := m.management
	kinds := []schema.GroupVersionKind{infrastructure(instanceKind)}
	for _, kind := range m.api.groupKinds() {
		kinds = append(kinds, m.api.kind(kind))
	}
	informers := dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(c.Config), 0)
	for _, kind := range kinds {
		informer := informers.ForResource(kind.GroupVersion().WithResource(plural(kind.Kind))).Informer()
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    m.observe,
			UpdateFunc: func(_, o any) { m.observe(o) },
			DeleteFunc: func(any) { m.nudge() },
		})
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
}

func (m *Machines) nudge() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// change alters the cloud's state between two passes.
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

// pass takes every instance one step on. Each write wakes the next pass.
func (m *Machines) pass() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	all, err := m.list(infrastructure(instanceKind))
	if err != nil {
		return err
	}
	var errs []error
	for _, g := range m.groups {
		own := slices.DeleteFunc(slices.Clone(all), func(o unstructured.Unstructured) bool {
			return text(&o, "spec", "group") != g.spec.Name
		})
		if g.spec.Kind == MachinePool {
			errs = append(errs, client.IgnoreNotFound(g.resizePool(own)))
		}
		for _, o := range own {
			errs = append(errs, client.IgnoreNotFound(g.advance(&o)))
		}
	}
	return errors.Join(errs...)
}

// instanceSpec is what the group's instances are made from.
func (g *MachineGroup) instanceSpec() object { return object{"group": g.spec.Name} }

// advance takes an instance one step through its life.
func (g *MachineGroup) advance(o *unstructured.Unstructured) error {
	c, name := g.m.management, o.GetName()
	in, refusal := g.instances[name], refusals[g.spec.Supply]
	switch {
	case o.GetDeletionTimestamp() != nil:
		if err := g.m.workload.MachineDeleted(name); err != nil {
			return err
		}
		return c.Client.Patch(c.ctx, o, mergePatch(object{"metadata": object{"finalizers": nil}}))
	case text(o, "status", "refusal") != "", g.awaitsOwner(o):
		return nil
	case in == nil && refusal != "":
		return g.report(o, object{"refusal": refusal}, "False", "InstanceProvisionFailed", refusal)
	case in == nil:
		return g.accept(o)
	case in.registered.IsZero():
		if g.spec.Supply == Silent || time.Since(in.accepted) < in.boot {
			return nil
		}
		return g.boot(o, in)
	case in.initialized && !in.opened && time.Since(in.registered) >= g.spec.NotReady:
		err := g.m.workload.OpenNode(name)
		in.opened = err == nil
		return err
	case in.initialized, g.spec.Supply == Uninitialized, time.Since(in.registered) < initializeTime:
		return nil
	}
	err := g.m.workload.initialize(g.node(name, in))
	in.initialized = err == nil
	if !in.opened {
		time.AfterFunc(g.spec.NotReady-time.Since(in.registered), g.m.nudge)
	}
	return err
}

// awaitsOwner reports whether Cluster API is still making a Machine for the instance. A provider must wait for that: a
// write before then makes Cluster API start over with another instance.
func (g *MachineGroup) awaitsOwner(o *unstructured.Unstructured) bool {
	if g.m.api.openShift() || g.spec.Kind == MachinePool {
		return false
	}
	return !slices.ContainsFunc(o.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind == machineKind })
}

func (g *MachineGroup) accept(o *unstructured.Unstructured) error {
	c := g.m.management
	in := &instance{providerID: text(o, "spec", "providerID"), accepted: time.Now(),
		boot: g.spec.Boot + rand.N(g.spec.Jitter+1), opened: g.spec.NotReady == 0}
	if in.providerID == "" {
		in.providerID = g.spec.ProviderID(o.GetName())
	}
	err := c.Client.Patch(c.ctx, o, mergePatch(object{
		"metadata": object{"finalizers": []string{infrastructureGroup + "/instance"}},
		"spec":     object{"providerID": in.providerID},
	}))
	if err != nil {
		return err
	}
	// Real providers say this of a machine that is merely slow, and it is no failure.
	if err := g.report(o, object{}, "False", "InstanceNotReady", "the instance is pending"); err != nil {
		return err
	}
	g.instances[o.GetName()] = in
	time.AfterFunc(in.boot, g.m.nudge)
	return nil
}

func (g *MachineGroup) boot(o *unstructured.Unstructured, in *instance) error {
	if err := g.report(o, object{"initialization": object{"provisioned": true}}, "True", "Ready", ""); err != nil {
		return err
	}
	n := g.node(o.GetName(), in)
	if !in.opened {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	}
	if err := g.m.workload.register(n); err != nil {
		return err
	}
	in.registered = time.Now()
	time.AfterFunc(initializeTime, g.m.nudge)
	return nil
}

// report writes an instance's status, with its Ready condition.
func (g *MachineGroup) report(o *unstructured.Unstructured, status object, ready, reason, message string) error {
	c := g.m.management
	status["conditions"] = []any{object{"type": "Ready", "status": ready, "reason": reason, "message": message,
		"lastTransitionTime": time.Now().UTC().Format(time.RFC3339)}}
	return c.Client.Status().Patch(c.ctx, o, mergePatch(object{"status": status}))
}

// node returns what the kubelet and the cloud know of a node. The machine controllers add the rest.
func (g *MachineGroup) node(name string, in *instance) *corev1.Node {
	n := Node(name, g.spec.CPU, g.spec.Memory)
	n.Spec.ProviderID = in.providerID
	if g.m.api.openShift() {
		return n
	}
	// Without these Cluster API never calls a Machine available, and a rollout stalls.
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{Type: pressure, Status: corev1.ConditionFalse})
	}
	maps.Copy(n.Labels, g.spec.Labels)
	maps.DeleteFunc(n.Labels, func(key, _ string) bool { return copiedByClusterAPI(key) })
	n.Spec.Taints = append(slices.Clone(g.spec.Taints), corev1.Taint{Key: clusterAPITaint, Effect: corev1.TaintEffectNoSchedule})
	return n
}
