package sim

import (
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// uninitializedTaint stands for the taint of some machine controller that Bellows has never heard of.
const uninitializedTaint = "example.com/uninitialized"

// boot takes the group's boot time, give or take its jitter, to make a machine a usable node. As in a real cluster, the
// node is registered and Ready well before that. In a boot of a minute:
//
//	36 s  the kubelet registers it, with the uninitialized taint and only the kubelet's own labels
//	42 s  it is Ready
//	51 s  the cloud controller gives it its provider ID, its zone and its instance type
//	60 s  the taint is lifted, and it gets the group's labels and devices
//
// Where the group has labels or devices, the taint goes at 57 s, so that for a moment nothing shows what is missing.
// The group's notReady stretches or shrinks the time from the first step to the last.
func (s *Simulation) boot(m *machine) {
	jitter := ptr.Deref(m.spec.Jitter, m.spec.Boot/10)
	took := time.Duration(float64(m.spec.Boot) + float64(jitter)*(2*m.group.boots.Float64()-1)).Round(time.Millisecond)
	notReady := min(took, ptr.Deref(m.spec.NotReady, took/100*40))
	at := func(percent int, step func()) {
		s.after(took-notReady/40*time.Duration(100-percent), func() {
			if m.state != cluster.Deleting {
				step()
			}
		})
	}
	whole := m.node()
	edit := func(change func(*corev1.Node)) func() { return func() { s.editNode(m.name, change) } }
	lift := func(n *corev1.Node) { dropTaint(n, uninitializedTaint) }
	at(60, func() { s.register(m, uninitialized(whole)) })
	at(70, edit(func(n *corev1.Node) {
		if !m.down {
			s.setCondition(n, corev1.ConditionTrue)
		}
	}))
	at(85, edit(func(n *corev1.Node) {
		n.Spec.ProviderID = whole.Spec.ProviderID
		for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelInstanceTypeStable} {
			if whole.Labels[key] != "" && m.spec.Labels[key] == "" {
				n.Labels[key] = whole.Labels[key]
			}
		}
		s.registerDrivers(m)
	}))
	if len(m.spec.Labels) > 0 || len(withoutDevices(whole.Status.Capacity)) < len(whole.Status.Capacity) {
		at(95, edit(lift))
	}
	at(100, func() {
		s.editNode(m.name, func(n *corev1.Node) {
			lift(n)
			maps.Copy(n.Labels, whole.Labels)
			n.Status.Capacity = whole.Status.Capacity
			n.Status.Allocatable = whole.Status.Allocatable
		})
		s.setReady(m, !m.down)
		s.tellMachine(MachineUsable, m)
	})
}

// node is a machine's node once it has all that it will ever get.
func (m *machine) node() *corev1.Node {
	joins := &m.spec.Joins
	n := m.spec.NewNode(m.name)
	joins.AddTo(n.Status.Allocatable)
	joins.ApplyTo(n)
	for name, q := range n.Status.Allocatable {
		if q.Cmp(n.Status.Capacity[name]) > 0 {
			n.Status.Capacity[name] = q
		}
	}
	n.Spec.ProviderID = m.id
	if joins.ProviderID != "" {
		n.Spec.ProviderID = joins.ProviderID + m.name
	}
	return n
}

// uninitialized is as much of a node as its kubelet knows.
func uninitialized(whole *corev1.Node) *corev1.Node {
	n := whole.DeepCopy()
	n.Spec.ProviderID = ""
	n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: uninitializedTaint, Effect: corev1.TaintEffectNoSchedule})
	maps.DeleteFunc(n.Labels, func(key, _ string) bool {
		return key != corev1.LabelHostname && key != corev1.LabelOSStable && key != corev1.LabelArchStable
	})
	n.Status.Capacity, n.Status.Allocatable = withoutDevices(n.Status.Capacity), withoutDevices(n.Status.Allocatable)
	return n
}

func withoutDevices(list corev1.ResourceList) corev1.ResourceList {
	list = maps.Clone(list)
	for name := range list {
		if strings.Contains(string(name), "/") {
			delete(list, name)
		}
	}
	return list
}

// register stores a new node, which is not ready yet.
func (s *Simulation) register(m *machine, n *corev1.Node) {
	s.setCondition(n, corev1.ConditionFalse)
	m.state = cluster.Running
	s.putNode(n)
	s.tracef("node %s registers", m.name)
	s.fleetChanged()
}

// backdate makes a machine one that has long been a usable node.
func (s *Simulation) backdate(m *machine) {
	m.created = Epoch.Add(-openingAge)
	m.state = cluster.Running
	s.make(m)
	n := m.node()
	n.CreationTimestamp = metav1.NewTime(m.created.Add(min(m.spec.Boot, openingAge)))
	s.setCondition(n, corev1.ConditionTrue)
	if m.spec.Joins.TaintsFor > 0 {
		m.liftTaints(n)
	}
	s.putNode(n)
	s.registerDrivers(m)
	s.tellMachine(MachineUsable, m)
}

// liftTaints takes off those that the node joined with.
func (m *machine) liftTaints(n *corev1.Node) {
	for _, t := range m.spec.Joins.Taints {
		dropTaint(n, t.Key)
	}
}
