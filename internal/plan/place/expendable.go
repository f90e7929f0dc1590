package place

import (
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

func (b *Simulation) evictExpendable(n *state.Node) {
	if sketch := b.State.Snapshot.Sketch(int(n.ID)); sketch != nil && int(sketch.Lowest) >= b.State.Options.ExpendableBelow {
		return
	}
	for _, p := range n.Pods {
		// A drain that counted on the room of a pod with Karpenter's mark would have the scheduler preempt it.
		if _, protected := p.Undisruptable(b.State.Now); b.State.Expendable(p.Class) && !protected {
			b.Evict(p, n.ID)
			b.displaced[n.ID] = append(b.displaced[n.ID], p)
		}
	}
}

// withoutPreemption says why a pod that never preempts does not fit beside a node's expendable pods, or is nil.
func (b *Simulation) withoutPreemption(p *cluster.Pod, id fit.NodeID) *fit.Rejection {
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
func (b *Simulation) chooseWithoutPreemption(p *cluster.Pod, among fit.Set, choose func(fit.Set) (fit.NodeID, bool)) (fit.NodeID, bool) {
	among = slices.Clone(among)
	for {
		id, ok := choose(among)
		if !ok || b.withoutPreemption(p, id) == nil {
			return id, ok
		}
		among.Delete(id)
	}
}

func (b *Simulation) Fits(p *cluster.Pod, id fit.NodeID) bool {
	return b.Engine.Fits(p, id) && b.withoutPreemption(p, id) == nil
}

func (b *Simulation) Why(p *cluster.Pod, id fit.NodeID) *fit.Rejection {
	if why := b.Engine.Why(p, id); why != nil {
		return why
	}
	why := b.withoutPreemption(p, id)
	if why != nil {
		why.Detail += ", as it does not preempt expendable pods"
	}
	return why
}

func (b *Simulation) First(p *cluster.Pod, among fit.Set) (fit.NodeID, bool) {
	if !p.NeverPreempts || len(b.displaced) == 0 {
		return b.Engine.First(p, among)
	}
	return b.chooseWithoutPreemption(p, among, func(rest fit.Set) (fit.NodeID, bool) { return b.Engine.First(p, rest) })
}

func (b *Simulation) Best(p *cluster.Pod, among fit.Set, seed uint64) (fit.NodeID, bool) {
	return b.BestOf(p, among, seed, math.MaxInt)
}

func (b *Simulation) BestOf(p *cluster.Pod, among fit.Set, seed uint64, most int) (fit.NodeID, bool) {
	if !p.NeverPreempts || len(b.displaced) == 0 {
		return b.Engine.BestOf(p, among, seed, most)
	}
	return b.chooseWithoutPreemption(p, among, func(rest fit.Set) (fit.NodeID, bool) { return b.Engine.BestOf(p, rest, seed, most) })
}
