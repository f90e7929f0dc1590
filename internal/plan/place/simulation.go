// Package place is the simulated cluster. A [Simulation] is the fit engine loaded with the cluster as the scheduler is
// about to see it. It plays the scheduler's queue, sets room aside for demand, and holds the one simulation of a drain.
// Mark and Undo make any of that a what-if.
package place

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// Simulation is the cluster as the scheduler is about to see it: starting nodes as they will be once ready, leaving nodes
// tainted, and expendable pods out of the way.
type Simulation struct {
	State *state.Cluster
	*fit.Engine

	Ready    fit.Set // ready now
	Starting fit.Set
	// displaced are the expendable pods that were taken off each node.
	displaced map[fit.NodeID][]*cluster.Pod
	// honouring is the cache of fitsIfTaintsWereHonoured.
	honouring map[*cluster.Class]*cluster.Class
}

// New starts a simulation from the cluster state.
func New(c *state.Cluster) *Simulation {
	s := Unprepared(c)
	s.Prepare()
	return s
}

// Unprepared is New without its visit to every node. Until Prepare is called, it can answer only questions about a pod
// alone, such as Unmodelled.
func Unprepared(c *state.Cluster) *Simulation {
	return &Simulation{
		State: c, Engine: c.Engine(),
		displaced: map[fit.NodeID][]*cluster.Pod{}, honouring: map[*cluster.Class]*cluster.Class{},
	}
}

// Prepare does the rest of New.
func (s *Simulation) Prepare() {
	c := s.State
	for _, n := range c.Nodes {
		s.evictExpendable(n)
		switch {
		case c.Interrupted(n.Node):
			s.interrupt(n)
		case n.State == plan.NodeReady:
			s.Ready.Add(n.ID)
		case n.State == plan.NodeLeaving:
			s.Close(n.ID)
		case n.State == plan.NodeStarting && n.From != nil && n.From.NewNode != nil:
			s.finishStarting(n)
		}
	}
}

// interrupt closes a node that has been given notice. Its pods then keep none of their replacements out of a zone.
func (s *Simulation) interrupt(n *state.Node) {
	s.Close(n.ID)
	for _, p := range n.Pods {
		if plan.IsWorkload(p) {
			s.Evict(p, n.ID)
		}
	}
}

// finishStarting gives a starting node what its template has and it still lacks.
func (s *Simulation) finishStarting(n *state.Node) {
	t, ready := n.From.NewNode, *n.Node
	ready.Unschedulable = t.Unschedulable
	ready.Labels = labels.Merge(t.Labels, n.Labels)
	ready.Taints = t.Taints
	ready.Allocatable = state.WithScalars(n.Allocatable, t.Allocatable)
	if n.Allocatable.CPU == 0 {
		ready.Allocatable = t.Allocatable
	}
	if state.DriverCount(n.CSI) < state.DriverCount(t.CSI) {
		ready.CSI = t.CSI
	}
	if state.DeviceDrivers(n.Slices) < state.DeviceDrivers(t.Slices) {
		ready.Slices = t.Slices
	}
	s.Replace(n.ID, &ready)
	for _, daemon := range t.Pods {
		same := func(p *cluster.Pod) bool { return p.Mirror == daemon.Mirror && (p.Mirror || p.Owner == daemon.Owner) }
		if !slices.ContainsFunc(n.Pods, same) {
			s.Place(plan.Placeholder(daemon.Class), n.ID)
		}
	}
	s.Starting.Add(n.ID)
}

// Untaint makes a node that we are removing schedulable again.
func (s *Simulation) Untaint(n *state.Node) {
	ready := *n.Node
	ready.Unschedulable = n.Unschedulable && !n.CordonedForRemoval()
	ready.Taints = slices.DeleteFunc(slices.Clone(n.Taints), func(t corev1.Taint) bool {
		return t.Key == cluster.HardTaint || t.Key == corev1.TaintNodeUnschedulable ||
			t.Key == cluster.SoftTaint && n.Closed()
	})
	s.Replace(n.ID, &ready)
}

// LiftSoftTaint takes our soft taint, whatever its effect, off a node, in the simulation.
func (s *Simulation) LiftSoftTaint(id fit.NodeID) {
	if n := s.Node(id); n.Taint(cluster.SoftTaint) != nil {
		lifted := *n
		lifted.Taints = slices.DeleteFunc(slices.Clone(n.Taints), func(t corev1.Taint) bool {
			return t.Key == cluster.SoftTaint
		})
		s.Replace(id, &lifted)
	}
}

// NodeNames returns the nodes' names, once each.
func (s *Simulation) NodeNames(ids []fit.NodeID) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = s.Node(id).Name
	}
	slices.Sort(names)
	return slices.Compact(names)
}
