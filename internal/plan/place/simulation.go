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

// Simulation is the cluster as the scheduler is about to see it: starting nodes as they will be once open, leaving nodes
// closed, and expendable pods out of the way.
type Simulation struct {
	State *state.Cluster
	*fit.Engine

	Ready    fit.Set // ready now
	Starting fit.Set
	// displaced are the expendable pods that were taken off each node.
	displaced map[fit.NodeID][]*cluster.Pod
}

func New(c *state.Cluster) *Simulation {
	b := &Simulation{State: c, Engine: fit.New(c.Snapshot, c.Options.Scheduler), displaced: map[fit.NodeID][]*cluster.Pod{}}
	for _, n := range c.Nodes {
		b.evictExpendable(n)
		switch {
		case n.State == plan.NodeReady:
			b.Ready.Add(n.ID)
		case n.State == plan.NodeLeaving:
			b.Close(n.ID)
		case n.State == plan.NodeStarting && n.From != nil && n.From.NewNode != nil:
			b.finishStarting(n)
		}
	}
	return b
}

// finishStarting gives a starting node what its template has and it still lacks.
func (b *Simulation) finishStarting(n *state.Node) {
	t, opened := n.From.NewNode, *n.Node
	opened.Unschedulable = t.Unschedulable
	opened.Labels = labels.Merge(t.Labels, n.Labels)
	opened.Taints = t.Taints
	opened.Allocatable = state.WithScalars(n.Allocatable, t.Allocatable)
	if n.Allocatable.CPU == 0 {
		opened.Allocatable = t.Allocatable
	}
	if state.DriverCount(n.CSI) < state.DriverCount(t.CSI) {
		opened.CSI = t.CSI
	}
	if state.DeviceDrivers(n.Slices) < state.DeviceDrivers(t.Slices) {
		opened.Slices = t.Slices
	}
	b.Replace(n.ID, &opened)
	for _, daemon := range t.Pods {
		same := func(p *cluster.Pod) bool { return p.Mirror == daemon.Mirror && (p.Mirror || p.Owner == daemon.Owner) }
		if !slices.ContainsFunc(n.Pods, same) {
			b.Place(plan.Placeholder(daemon.Class), n.ID)
		}
	}
	b.Starting.Add(n.ID)
}

// Untaint takes back the closing of a node that we are removing.
func (b *Simulation) Untaint(n *state.Node) {
	opened := *n.Node
	opened.Unschedulable = n.Unschedulable && !n.CordonedForRemoval()
	opened.Taints = slices.DeleteFunc(slices.Clone(n.Taints), func(t corev1.Taint) bool {
		return t.Key == cluster.HardTaint || t.Key == corev1.TaintNodeUnschedulable
	})
	b.Replace(n.ID, &opened)
}

func (b *Simulation) LiftSoftTaint(id fit.NodeID) {
	if n := b.Node(id); n.Taint(cluster.SoftTaint) != nil {
		lifted := *n
		lifted.Taints = slices.DeleteFunc(slices.Clone(n.Taints), func(t corev1.Taint) bool { return t.Key == cluster.SoftTaint })
		b.Replace(id, &lifted)
	}
}

// NodeNames returns the nodes' names, once each.
func (b *Simulation) NodeNames(ids []fit.NodeID) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = b.Node(id).Name
	}
	slices.Sort(names)
	return slices.Compact(names)
}
