package state

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/nodestatus"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state/taint"
)

// shape is what the nodes of a group have in common. It is part of the saved state.
type shape struct {
	Labels      labels.Set                  `json:"labels,omitempty"`
	Taints      []corev1.Taint              `json:"taints,omitempty"`
	Capacity    cluster.Resources           `json:"capacity"`
	Allocatable cluster.Resources           `json:"allocatable"`
	Static      cluster.Resources           `json:"staticPods,omitzero"`
	Features    []string                    `json:"features,omitempty"`
	GPUType     string                      `json:"gpuType,omitempty"`
	CSI         *cluster.CSINode            `json:"csi,omitempty"`
	Slices      []*resourcev1.ResourceSlice `json:"slices,omitempty"`
	// SizedAt is when the node that showed the size was made.
	SizedAt time.Time `json:"sizedAt,omitzero"`
	// Missing are the labels that the group's definition has and its nodes did not get, as of MissedAt.
	Missing  []string  `json:"missing,omitempty"`
	MissedAt time.Time `json:"missedAt,omitzero"`

	// complete says that the labels are those of nodes that have had time to get all of theirs.
	complete bool
}

// samples is how many of a group's newest nodes are compared, so that what is true of one alone is left out.
const samples = 5

// buildTemplate judges a group's nodes and works out its template. Real nodes outrank what was learned from earlier ones,
// and that outranks the provider's word. Young nodes are first measured against what the others lead us to expect.
func (c *Cluster) buildTemplate(g *Group) {
	expected := c.remembered(g)
	var old, young []*Node
	youngSince := c.Now.Add(-g.provisionTime)
	for _, n := range g.Nodes {
		if n.Created.After(youngSince) {
			young = append(young, n)
		} else if c.setState(n, expected); g.teaches(n) {
			old = keepNewest(old, n)
		}
	}
	if len(old) > 0 {
		expected = c.commonShape(old, g.Template)
		expected.complete = true
		c.addDefinedLabels(expected, g, old[0])
	}
	settled := old
	for _, n := range young {
		c.setState(n, expected)
		if g.teaches(n) {
			settled = keepNewest(settled, n)
		}
	}
	for _, n := range g.joining {
		c.setState(n, expected)
	}
	g.countNodes()

	best := expected
	if !slices.Equal(settled, old) {
		best = c.commonShape(settled, g.Template)
		if expected != nil { // young nodes may have labels to come
			best.Labels = labels.Merge(expected.Labels, best.Labels)
			best.Missing = expected.Missing
			best.MissedAt = expected.MissedAt
			best.complete = expected.complete
		}
	}
	if len(settled) > 0 {
		c.keepLaterSize(best, g.Memory.Learned)
		// An idle node's taints may be those of a plugin that failed to start: no lesson to keep once it is gone.
		if len(best.Taints) == 0 || slices.ContainsFunc(settled, func(n *Node) bool { return plan.InUse(n.Node) }) {
			g.learned = best
		}
	}
	best = c.withNewestSize(best, g, slices.Concat(young, g.joining))
	if best != nil {
		g.NewNode = c.newNode(g, best, settled)
		g.missing = best.Missing
	}
	g.NodePrice = plan.PriceOf(g.Price, g.NewNode)
}

// remembered is what a group's nodes should be like before any of them is looked at, or nil.
func (c *Cluster) remembered(g *Group) *shape {
	switch {
	case g.Memory.Learned != nil:
		s := *g.Memory.Learned
		s.complete = false
		c.addDefinedLabels(&s, g, nil)
		return &s
	case g.Template != nil:
		return c.shapeOf(g.Template)
	}
	return nil
}

// teaches reports whether a node shows what the next one will be like.
func (g *Group) teaches(n *Node) bool {
	return n.State == plan.NodeReady && n.Stalled == "" && !n.Created.Before(g.Memory.DefinedAt)
}

func keepNewest(nodes []*Node, n *Node) []*Node {
	if len(nodes) == samples && newestFirst(nodes[samples-1], n) < 0 {
		return nodes
	}
	i, _ := slices.BinarySearchFunc(nodes, n, newestFirst)
	nodes = slices.Insert(slices.Clip(nodes), i, n)
	return nodes[:min(len(nodes), samples)]
}

func (g *Group) countNodes() {
	for _, n := range g.Nodes {
		switch n.State {
		case plan.NodeReady:
			g.Counts.Ready++
		case plan.NodeStarting:
			g.Counts.Starting++
		case plan.NodeUnready:
			g.Counts.Unready++
		case plan.NodeSuspended:
			g.Counts.Suspended++
		case plan.NodeLeaving:
			g.Counts.Leaving++
		}
	}
}

func (c *Cluster) shapeOf(n *cluster.Node) *shape {
	s := &shape{
		Labels: cloneLabels(n.Labels), Taints: taint.Own(&c.Options.Health, n),
		Capacity: n.Capacity, Allocatable: n.Allocatable,
		Features: n.Features, GPUType: n.GPUType, CSI: n.CSI, Slices: n.Slices,
	}
	delete(s.Labels, corev1.LabelHostname)
	delete(s.Labels, nodestatus.MaintenanceLabel)
	delete(s.Labels, nodestatus.MaintenanceTimeLabel)
	for _, p := range n.Pods {
		if p.Mirror || p.Node == "" {
			s.Static = s.Static.Plus(p.Requests, 1)
		}
	}
	return s
}

// commonShape is the newest node's, less the labels and taints that another lacks.
// A taint that came later is left out only if a definition says so too: to guess wrong is to add a useless node.
func (c *Cluster) commonShape(nodes []*Node, defined *cluster.Node) *shape {
	s := c.shapeOf(nodes[0].Node)
	s.SizedAt = nodes[0].Created
	for _, n := range nodes[1:] {
		maps.DeleteFunc(s.Labels, func(key, _ string) bool { return !n.Labels.Has(key) })
		s.Taints = slices.DeleteFunc(s.Taints, func(t corev1.Taint) bool { return !taint.Has(n.Taints, t) })
	}
	if defined != nil {
		s.Taints = slices.DeleteFunc(s.Taints, func(t corev1.Taint) bool {
			return !taint.Has(defined.Taints, t) && slices.ContainsFunc(nodes, func(n *Node) bool {
				return cameLater(n.Node, t)
			})
		})
	}
	return s
}

// keepLaterSize lets a node that has gone outrank the older ones that are left. Otherwise one that came too small for
// its pod would be removed as empty and added again, for ever. In case it was a freak, the lesson fades as a failure does.
func (c *Cluster) keepLaterSize(s, learned *shape) {
	if learned != nil && learned.SizedAt.After(s.SizedAt) && !learned.Allocatable.Equal(s.Allocatable) &&
		c.Now.Sub(learned.SizedAt).Abs() < c.Options.Health.BackoffReset {
		c.Before(learned.SizedAt.Add(c.Options.Health.BackoffReset))
		s.Capacity = learned.Capacity
		s.Allocatable = learned.Allocatable
		s.SizedAt = learned.SizedAt
	}
}

// withNewestSize corrects a shape by a node that is still starting, whose size is known from its first moment. So a
// node that is smaller than promised has the difference added while the rest are still on their way.
func (c *Cluster) withNewestSize(s *shape, g *Group, young []*Node) *shape {
	if len(young) == 0 {
		return s
	}
	n := slices.MinFunc(young, newestFirst)
	if n.State != plan.NodeStarting || n.Allocatable.CPU == 0 || n.Created.Before(g.Memory.DefinedAt) {
		return s
	}
	if s == nil {
		s = c.shapeOf(n.Node)
		s.Taints = nil
		return s
	}
	sized := *s
	sized.Capacity, sized.Allocatable = WithScalars(n.Capacity, s.Capacity), WithScalars(n.Allocatable, s.Allocatable)
	return &sized
}

// WithScalars raises r's extended resources to those of from, and adds any other scalar that it lacks altogether.
func WithScalars(r, from cluster.Resources) cluster.Resources {
	for _, s := range from.Scalars {
		if has := r.Get(s.Name); has == 0 || (has < s.Value && cluster.IsExtended(s.Name)) {
			r = r.With(s.Name, s.Value)
		}
	}
	return r
}

// newNode is a node of the shape with the pods that will come with it.
func (c *Cluster) newNode(g *Group, s *shape, settled []*Node) *cluster.Node {
	const name = "new-node"
	t := &cluster.Node{
		Name: name, Labels: cloneLabels(s.promisedLabels()), Taints: s.Taints,
		Capacity: s.Capacity, Allocatable: s.Allocatable, Features: s.Features,
		GPUType: s.GPUType, CSI: s.CSI, Slices: s.Slices,
	}
	t.Labels[corev1.LabelHostname] = name
	moveToNextZone(t, g.Group)
	if t.CSI == nil {
		t.CSI = c.expectedDrivers(g.Group)
	}
	if !t.Labels.Has(corev1.LabelArchStable) {
		t.Labels[corev1.LabelArchStable] = c.commonArchitecture()
		t.Labels["beta.kubernetes.io/arch"] = c.commonArchitecture()
	}
	// With no other word on the group, nodes that are all cordoned may well have been born so.
	t.Unschedulable = !c.Options.ScaleUp.FromUnschedulable && g.Template == nil && len(settled) > 0 &&
		!slices.ContainsFunc(settled, func(n *Node) bool { return !n.Unschedulable || plan.InUse(n.Node) })
	add := func(class *cluster.Class) {
		t.Pods, t.Requested = append(t.Pods, plan.Placeholder(class)), t.Requested.Plus(class.Requests, 1)
	}
	if s.Static.Pods > 0 {
		add(&cluster.Class{Namespace: "kube-system", Mirror: true, Requests: s.Static})
	}
	for _, d := range c.Snapshot.DaemonSets {
		if fit.RunsOn(d, t) && !c.Expendable(d.Class) {
			add(c.daemonFor(d, g, t))
		}
	}
	// Only a real node can show the daemons of other controllers, and those whose DaemonSets we cannot see.
	if len(settled) > 0 {
		for _, p := range settled[0].Pods {
			if !p.Daemon || p.Terminating() || c.Expendable(p.Class) {
				continue
			}
			if _, listed := c.Snapshot.Workloads.Lookup(p.Owner); !listed || p.Owner.Listed != cluster.DaemonSets {
				add(p.Class)
			}
		}
	} else if c.Snapshot.Access[cluster.DaemonSets] == cluster.Absent {
		for _, class := range c.commonDaemons() {
			if fit.Admits(class, t) && !c.Expendable(class) {
				add(class)
			}
		}
	}
	return t
}
