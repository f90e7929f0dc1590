package plan

import (
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// Expendable pods are taken off the board, since the scheduler preempts them for any other pod. It does not for a pod
// whose preemptionPolicy is Never, so the methods here stand in for the Engine's and put them back for such a pod.

func (c *census) expendable(class *cluster.Class) bool {
	return int(class.Priority) < c.Options.ExpendableBelow
}

func (b *board) evictExpendable(n *node) {
	if sketch := b.Snapshot.Sketch(int(n.id)); sketch != nil && int(sketch.Lowest) >= b.Options.ExpendableBelow {
		return
	}
	for _, p := range n.Pods {
		// A drain that counted on the room of a pod with Karpenter's mark would have the scheduler preempt it.
		if b.expendable(p.Class) && b.doNotDisrupt(p) == nil {
			b.Evict(p, n.id)
			put(&b.displaced, n.id, append(b.displaced[n.id], p))
		}
	}
}

// withoutPreemption says why a pod that never preempts does not fit beside a node's expendable pods, or is nil.
func (b *board) withoutPreemption(p *cluster.Pod, id fit.NodeID) *fit.Rejection {
	if !p.NeverPreempts || len(b.displaced[id]) == 0 {
		return nil
	}
	defer b.Undo(b.Mark())
	for _, expendable := range b.displaced[id] {
		b.Place(expendable, id)
	}
	return b.Engine.Why(p, id)
}

// chooseWithoutPreemption chooses again until the pod needs no preemption on the chosen node.
func (b *board) chooseWithoutPreemption(p *cluster.Pod, among fit.Set, choose func(fit.Set) (fit.NodeID, bool)) (fit.NodeID, bool) {
	among = slices.Clone(among)
	for {
		id, ok := choose(among)
		if !ok || b.withoutPreemption(p, id) == nil {
			return id, ok
		}
		among.Delete(id)
	}
}

func (b *board) Fits(p *cluster.Pod, id fit.NodeID) bool {
	return b.Engine.Fits(p, id) && b.withoutPreemption(p, id) == nil
}

func (b *board) Why(p *cluster.Pod, id fit.NodeID) *fit.Rejection {
	if why := b.Engine.Why(p, id); why != nil {
		return why
	}
	why := b.withoutPreemption(p, id)
	if why != nil {
		why.Detail += ", as it does not preempt expendable pods"
	}
	return why
}

func (b *board) First(p *cluster.Pod, among fit.Set) (fit.NodeID, bool) {
	if !p.NeverPreempts || b.displaced == nil {
		return b.Engine.First(p, among)
	}
	return b.chooseWithoutPreemption(p, among, func(rest fit.Set) (fit.NodeID, bool) { return b.Engine.First(p, rest) })
}

func (b *board) Best(p *cluster.Pod, among fit.Set, seed uint64) (fit.NodeID, bool) {
	return b.BestOf(p, among, seed, math.MaxInt)
}

func (b *board) BestOf(p *cluster.Pod, among fit.Set, seed uint64, most int) (fit.NodeID, bool) {
	if !p.NeverPreempts || b.displaced == nil {
		return b.Engine.BestOf(p, among, seed, most)
	}
	return b.chooseWithoutPreemption(p, among, func(rest fit.Set) (fit.NodeID, bool) { return b.Engine.BestOf(p, rest, seed, most) })
}
