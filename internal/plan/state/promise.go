package state

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state/asked"
	"github.com/bellows-autoscaler/bellows/internal/plan/state/taint"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// A node reports Ready before it is usable: controllers and plugins lift its taints, copy its labels and advertise its
// devices only later. Until it is what its group promised, a young node counts as on its way, so that no pod gets a
// second one.

// shortfall says what makes a young node unusable, or is empty. A node that still lacks it after the provision time has
// failed to start.
func (c *Cluster) shortfall(n *cluster.Node, expected *shape) string {
	for _, t := range n.Taints {
		if t.Effect == corev1.TaintEffectPreferNoSchedule || t.Key == corev1.TaintNodeUnschedulable ||
			taint.IsEnding(t.Key) {
			continue
		}
		if !taint.Has(expected.Taints, t) && !cameLater(n, t) {
			return fmt.Sprintf("it has the taint %s, which its group does not define", t.ToString())
		}
	}
	for _, s := range expected.Allocatable.Scalars {
		if cluster.IsExtended(s.Name) && n.Allocatable.Get(s.Name) == 0 {
			return fmt.Sprintf("it has not advertised %s", s.Name)
		}
	}
	if c.Snapshot.Access[cluster.CSINodes] == cluster.Known && DriverCount(n.CSI) < DriverCount(expected.CSI) {
		return "not all of its storage drivers have registered"
	}
	if c.Snapshot.Access[cluster.ResourceSlices] == cluster.Known &&
		DeviceDrivers(n.Slices) < DeviceDrivers(expected.Slices) {
		return "it has not published its devices"
	}
	return ""
}

// awaited says what a young node lacks that a pending pod asks for, or a running one if the node waits for those, or is
// empty. Such a promise may simply be wrong, so it does not hold up a node that is of use without it, and the node has
// not failed if it never comes true.
func (c *Cluster) awaited(n *Node, expected *shape) string {
	demand := len(c.Snapshot.Pending) > 0 || slices.ContainsFunc(c.Demands, plan.Demand.Named)
	running := n.awaitsRunningPods()
	if !demand && !running {
		return ""
	}
	for _, key := range slices.Sorted(maps.Keys(expected.promisedLabels())) {
		if !n.Labels.Has(key) && (c.askedByDemand().Labels.Has(key) || running && c.askedByRunning().Labels.Has(key)) {
			return "it lacks its group's label " + key
		}
	}
	for _, s := range expected.Allocatable.Scalars {
		if has := n.Allocatable.Get(s.Name); has < s.Value &&
			(c.askedByDemand().Resources.Has(s.Name) || running && c.askedByRunning().Resources.Has(s.Name)) {
			return fmt.Sprintf("it has advertised %d of its %d %s", has, s.Value, s.Name)
		}
	}
	return ""
}

// awaitsRunningPods reports whether a node came of a scale-up for pods that are to move, and has none yet.
func (n *Node) awaitsRunningPods() bool {
	m := &n.From.Memory
	return (m.ForFleet.Has(n.Node) || m.ForMoves.Has(n.Node)) && !plan.InUse(n.Node)
}

// missingLabels reports the labels that a group defines, that its nodes do not get, and that a pending pod asks for.
func (c *Cluster) missingLabels(g *Group) *cluster.Finding {
	if len(g.missing) == 0 {
		return nil
	}
	keys := slices.DeleteFunc(slices.Clone(g.missing), func(key string) bool { return !c.askedByDemand().Labels.Has(key) })
	if len(keys) == 0 {
		return nil
	}
	return new(cluster.Findingf(plan.ReasonLabelsMissing, "%s defines the label %s, and its nodes did not get it",
		g.ID, text.Some(keys, ", ")).
		WithFix("have the kubelet or a controller set the label on the group's nodes"))
}

// askedByDemand is what the pending pods and the other demands ask of a node.
func (c *Cluster) askedByDemand() *asked.Set {
	if c.byDemand == nil {
		lists := [][]*cluster.Pod{c.Snapshot.Pending}
		for _, d := range c.Demands {
			if d.Named() {
				lists = append(lists, d.Pods)
			}
		}
		c.byDemand = asked.By(&c.Snapshot.Storage, lists...)
	}
	return c.byDemand
}

// askedByRunning is what the pods that have a node would ask of another.
func (c *Cluster) askedByRunning() *asked.Set {
	if c.byRunning == nil {
		lists := make([][]*cluster.Pod, len(c.Snapshot.Nodes))
		for i, n := range c.Snapshot.Nodes {
			lists[i] = n.Pods
		}
		c.byRunning = asked.By(&c.Snapshot.Storage, lists...)
	}
	return c.byRunning
}

// cameLater reports whether a taint was put on a node that was in use, as a pod that does not tolerate it shows.
func cameLater(n *cluster.Node, t corev1.Taint) bool {
	return t.Effect != corev1.TaintEffectPreferNoSchedule && slices.ContainsFunc(n.Pods, func(p *cluster.Pod) bool {
		return plan.IsWorkload(p) && !fit.Tolerates(p.Tolerations, &t)
	})
}

// DriverCount is the number of CSI drivers on a node.
func DriverCount(csi *cluster.CSINode) int {
	if csi == nil {
		return 0
	}
	return len(csi.Drivers)
}

// DeviceDrivers counts the drivers that have published devices.
func DeviceDrivers(published []*resourcev1.ResourceSlice) int {
	drivers := sets.New[string]()
	for _, s := range published {
		drivers.Insert(s.Spec.Driver)
	}
	return len(drivers)
}
