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
}

func (c *census) board() *board {
	b := &board{census: c, Engine: fit.New(c.Snapshot, c.Options.Scheduler)}
	for _, n := range c.nodes {
		for _, p := range n.Pods {
			if c.expendable(p.Class) {
				b.Evict(p, n.id)
			}
		}
		switch {
		case n.state == NodeReady:
			b.open.Add(n.id)
		case n.state == NodeLeaving:
			b.Close(n.id)
		case n.state == NodeStarting && n.group != nil && n.group.template != nil:
			b.finishStarting(n)
		}
	}
	return b
}

// finishStarting gives a starting node what its template has and it still lacks.
func (b *board) finishStarting(n *node) {
	t, opened := n.group.template, *n.Node
	opened.Labels, opened.Taints = labels.Merge(t.Labels, n.Labels), t.Taints
	if opened.Allocatable = withScalars(n.Allocatable, t.Allocatable); n.Allocatable.CPU == 0 {
		opened.Allocatable = t.Allocatable
	}
	if driverCount(n.CSI) < driverCount(t.CSI) {
		opened.CSI = t.CSI
	}
	if len(n.Slices) == 0 {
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
	opened.Unschedulable = false
	opened.Taints = slices.DeleteFunc(slices.Clone(n.Taints), func(t corev1.Taint) bool {
		return t.Key == cluster.HardTaint || t.Key == corev1.TaintNodeUnschedulable
	})
	b.Replace(n.id, &opened)
}

// placement is a pod and the node that it was given.
type placement struct {
	pod  *cluster.Pod
	node fit.NodeID
}

// settle replays the scheduler's queue against nodes that open one after the other: each pod, in order, takes the
// first node that has room. Pods that wait on other pods get another turn for as long as any is placed.
func (b *board) settle(pods []*cluster.Pod, among fit.Set) (placed []placement, left []*cluster.Pod) {
	if len(among) == 0 {
		return nil, pods
	}
	full := map[kin]bool{}
	for again := true; again; pods = left {
		before := len(placed)
		left, again = nil, false
		for _, p := range pods {
			k := kinOf(p)
			if !full[k] {
				if id, ok := b.First(p, among); ok {
					b.Place(p, id)
					placed = append(placed, placement{p, id})
					continue
				}
				full[k] = true
			}
			left = append(left, p)
		}
		for k := range full {
			if coupled(k.class) && len(placed) > before {
				delete(full, k)
				again = true
			}
		}
	}
	return placed, left
}

// kin is equal for pods that fit the same nodes.
type kin struct {
	class *cluster.Class
	pod   string // set where a pod has claims of its own that its class does not name
}

func kinOf(p *cluster.Pod) kin {
	if slices.ContainsFunc(p.Disks, func(v corev1.Volume) bool { return v.Ephemeral != nil }) {
		return kin{p.Class, p.Key}
	}
	return kin{class: p.Class}
}

// coupled reports whether placing one pod can make room for a pod of this class.
func coupled(c *cluster.Class) bool {
	hard := func(s corev1.TopologySpreadConstraint) bool { return s.WhenUnsatisfiable == corev1.DoNotSchedule }
	return slices.ContainsFunc(c.Spread, hard) ||
		(c.Affinity != nil && c.Affinity.PodAffinity != nil && len(c.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0)
}

// solitary reports whether a node can be expected to take only one pod of the class.
func solitary(c *cluster.Class) bool {
	return len(c.Ports) > 0 ||
		(c.Affinity != nil && c.Affinity.PodAntiAffinity != nil && len(c.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0)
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
