package place

import (
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// Expendable pods are taken out of the simulation, since the scheduler preempts them for any other pod. It does not for
// a pod whose preemptionPolicy is Never, so the methods here stand in for the Engine's and put them back for such a
// pod.

func (s *Simulation) evictExpendable(n *state.Node) {
	if sketch := s.State.Snapshot.Sketch(int(n.ID)); sketch != nil &&
		int(sketch.Lowest) >= s.State.Options.ExpendableBelow {
		return
	}
	for _, p := range n.Pods {
		// A drain that counted on the room of a pod with Karpenter's mark would have the scheduler preempt it.
		if _, protected := p.Undisruptable(s.State.Now); s.State.Expendable(p.Class) && !protected {
			s.Evict(p, n.ID)
			s.displaced[n.ID] = append(s.displaced[n.ID], p)
		}
	}
}

// withoutPreemption says why a pod that never preempts does not fit beside a node's expendable pods, or is nil.
func (s *Simulation) withoutPreemption(p *cluster.Pod, id fit.NodeID) *fit.Rejection {
	if !p.NeverPreempts || len(s.displaced[id]) == 0 {
		return nil
	}
	defer s.Undo(s.Mark())
	for _, expendable := range s.displaced[id] {
		s.Place(expendable, id)
	}
	return s.Engine.Why(p, id)
}

// chooseWithoutPreemption chooses again until the pod needs no preemption on the chosen node.
func (s *Simulation) chooseWithoutPreemption(
	p *cluster.Pod, among fit.Set, choose func(fit.Set) (fit.NodeID, bool),
) (fit.NodeID, bool) {
	among = slices.Clone(among)
	for {
		id, ok := choose(among)
		if !ok || s.withoutPreemption(p, id) == nil {
			return id, ok
		}
		among.Delete(id)
	}
}

// Fits reports whether the scheduler could put the pod on the node.
func (s *Simulation) Fits(p *cluster.Pod, id fit.NodeID) bool {
	return s.Engine.Fits(p, id) && s.withoutPreemption(p, id) == nil
}

// Why says why the pod does not fit the node, or is nil.
func (s *Simulation) Why(p *cluster.Pod, id fit.NodeID) *fit.Rejection {
	if why := s.Engine.Why(p, id); why != nil {
		return why
	}
	why := s.withoutPreemption(p, id)
	if why != nil {
		why.Detail += ", as it does not preempt expendable pods"
	}
	return why
}

// First returns the first of the nodes that the pod fits.
func (s *Simulation) First(p *cluster.Pod, among fit.Set) (fit.NodeID, bool) {
	if !p.NeverPreempts || len(s.displaced) == 0 {
		return s.Engine.First(p, among)
	}
	return s.chooseWithoutPreemption(p, among, func(rest fit.Set) (fit.NodeID, bool) { return s.Engine.First(p, rest) })
}

// Best returns the node that the scheduler would score highest. The seed breaks ties.
func (s *Simulation) Best(p *cluster.Pod, among fit.Set, seed uint64) (fit.NodeID, bool) {
	return s.BestOf(p, among, seed, math.MaxInt)
}

// BestOf is Best, but scores at most so many nodes.
func (s *Simulation) BestOf(p *cluster.Pod, among fit.Set, seed uint64, most int) (fit.NodeID, bool) {
	if !p.NeverPreempts || len(s.displaced) == 0 {
		return s.Engine.BestOf(p, among, seed, most)
	}
	return s.chooseWithoutPreemption(p, among, func(rest fit.Set) (fit.NodeID, bool) {
		return s.Engine.BestOf(p, rest, seed, most)
	})
}
