package state

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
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

// awaited says what a young node lacks that a pending pod asks for, or is empty. Such a promise may simply be wrong, so
// it does not hold up a node that is of use without it, and the node has not failed if it never comes true.
func (c *Cluster) awaited(n *cluster.Node, expected *shape) string {
	if len(c.Snapshot.Pending) == 0 && !slices.ContainsFunc(c.Demands, plan.Demand.Named) {
		return ""
	}
	asked := c.askedOfNodes()
	for _, key := range slices.Sorted(maps.Keys(expected.promisedLabels())) {
		if asked.labels.Has(key) && !n.Labels.Has(key) {
			return "it lacks its group's label " + key
		}
	}
	for _, s := range expected.Allocatable.Scalars {
		if has := n.Allocatable.Get(s.Name); asked.resources.Has(s.Name) && has < s.Value {
			return fmt.Sprintf("it has advertised %d of its %d %s", has, s.Value, s.Name)
		}
	}
	return ""
}

// missingLabels reports the labels that a group defines, that its nodes do not get, and that a pending pod asks for.
func (c *Cluster) missingLabels(g *Group) *cluster.Finding {
	if len(g.missing) == 0 {
		return nil
	}
	keys := slices.DeleteFunc(slices.Clone(g.missing), func(key string) bool { return !c.askedOfNodes().labels.Has(key) })
	if len(keys) == 0 {
		return nil
	}
	return new(cluster.Findingf(plan.ReasonLabelsMissing, "%s defines the label %s, and its nodes did not get it",
		g.ID, text.Some(keys, ", ")).
		WithFix("have the kubelet or a controller set the label on the group's nodes"))
}

// asked is the node labels and extended resources on which the placement of some pending pod or other demand depends.
type asked struct {
	labels    sets.Set[string]
	resources sets.Set[corev1.ResourceName]
}

func (c *Cluster) askedOfNodes() *asked {
	if c.asked != nil {
		return c.asked
	}
	s := c.Snapshot
	a := &asked{labels: sets.New[string](), resources: sets.New[corev1.ResourceName]()}
	seen := sets.New[plan.Equivalence]()
	pods := slices.Clip(s.Pending)
	for _, d := range c.Demands {
		if d.Named() {
			pods = append(pods, d.Pods...)
		}
	}
	for _, p := range pods {
		if k := plan.EquivalenceOf(p); !p.Daemon && !seen.Has(k) {
			seen.Insert(k)
			a.addClass(p.Class)
			a.addVolumes(&s.Storage, p)
		}
	}
	c.asked = a
	return a
}

func (a *asked) addClass(c *cluster.Class) {
	for _, s := range c.Requests.Scalars {
		if cluster.IsExtended(s.Name) {
			a.resources.Insert(s.Name)
		}
	}
	for key := range c.NodeSelector {
		a.labels.Insert(key)
	}
	for _, s := range c.Spread {
		if s.WhenUnsatisfiable == corev1.DoNotSchedule {
			a.labels.Insert(s.TopologyKey)
		}
	}
	if c.Affinity == nil {
		return
	}
	if c.Affinity.NodeAffinity != nil {
		a.addSelector(c.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	if c.Affinity.PodAffinity != nil {
		for _, term := range c.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			a.labels.Insert(term.TopologyKey)
		}
	}
}

func (a *asked) addVolumes(s *cluster.Storage, p *cluster.Pod) {
	for i := range p.Disks {
		claim := s.Claims[p.ClaimKey(&p.Disks[i])]
		if claim == nil {
			continue
		}
		if pv := s.Volumes[claim.Spec.VolumeName]; pv != nil && pv.Spec.NodeAffinity != nil {
			a.addSelector(pv.Spec.NodeAffinity.Required)
		}
		if class := s.Classes[ptr.Deref(claim.Spec.StorageClassName, "")]; class != nil {
			for _, term := range class.AllowedTopologies {
				for _, e := range term.MatchLabelExpressions {
					a.labels.Insert(e.Key)
				}
			}
		}
	}
}

func (a *asked) addSelector(s *corev1.NodeSelector) {
	if s == nil {
		return
	}
	for _, term := range s.NodeSelectorTerms {
		for _, e := range term.MatchExpressions {
			a.labels.Insert(e.Key)
		}
	}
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
