package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// board is the cluster as the scheduler is about to see it: starting nodes as they will be once open, leaving nodes
// closed, and expendable pods out of the way.
type board struct {
	*census
	*fit.Engine

	open     fit.Set // ready now
	starting fit.Set
	// displaced are the expendable pods that were taken off each node.
	displaced map[fit.NodeID][]*cluster.Pod
}

func (c *census) board() *board {
	b := &board{census: c, Engine: fit.New(c.Snapshot, c.Options.Scheduler)}
	for _, n := range c.nodes {
		b.evictExpendable(n)
		switch {
		case n.state == NodeReady:
			b.open.Add(n.id)
		case n.state == NodeLeaving:
			b.Close(n.id)
		case n.state == NodeStarting && n.from != nil && n.from.template != nil:
			b.finishStarting(n)
		}
	}
	return b
}

// finishStarting gives a starting node what its template has and it still lacks.
func (b *board) finishStarting(n *node) {
	t, opened := n.from.template, *n.Node
	opened.Unschedulable = t.Unschedulable
	opened.Labels, opened.Taints = labels.Merge(t.Labels, n.Labels), t.Taints
	if opened.Allocatable = withScalars(n.Allocatable, t.Allocatable); n.Allocatable.CPU == 0 {
		opened.Allocatable = t.Allocatable
	}
	if driverCount(n.CSI) < driverCount(t.CSI) {
		opened.CSI = t.CSI
	}
	if deviceDrivers(n.Slices) < deviceDrivers(t.Slices) {
		opened.Slices = t.Slices
	}
	b.Replace(n.id, &opened)
	for _, daemon := range t.Pods {
		same := func(p *cluster.Pod) bool { return p.Mirror == daemon.Mirror && (p.Mirror || p.Owner == daemon.Owner) }
		if !slices.ContainsFunc(n.Pods, same) {
			b.Place(standIn(daemon.Class), n.id)
		}
	}
	b.starting.Add(n.id)
}

// reopen takes back the closing of a node that we are removing.
func (b *board) reopen(n *node) {
	opened := *n.Node
	opened.Unschedulable = n.Unschedulable && !n.CordonedForRemoval()
	opened.Taints = slices.DeleteFunc(slices.Clone(n.Taints), func(t corev1.Taint) bool {
		return t.Key == cluster.HardTaint || t.Key == corev1.TaintNodeUnschedulable
	})
	b.Replace(n.id, &opened)
}

func (b *board) liftSoftTaint(id fit.NodeID) {
	if n := b.Node(id); n.Taint(cluster.SoftTaint) != nil {
		lifted := *n
		lifted.Taints = slices.DeleteFunc(slices.Clone(n.Taints), func(t corev1.Taint) bool { return t.Key == cluster.SoftTaint })
		b.Replace(id, &lifted)
	}
}

func union(sets ...fit.Set) fit.Set {
	var all fit.Set
	for _, s := range sets {
		for i, word := range s {
			if i == len(all) {
				all = append(all, 0)
			}
			all[i] |= word
		}
	}
	return all
}
