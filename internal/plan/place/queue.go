package place

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// Without returns the pods that have not been placed.
func Without(pods []*cluster.Pod, placed []Placement) []*cluster.Pod {
	gone := make(map[*cluster.Pod]bool, len(placed))
	for _, at := range placed {
		gone[at.Pod] = true
	}
	return slices.DeleteFunc(slices.Clone(pods), func(p *cluster.Pod) bool { return gone[p] })
}

// Placement is a pod and the node that it was given.
type Placement struct {
	Pod  *cluster.Pod
	Node fit.NodeID
}

// ScheduleFirstFit replays the scheduler's queue against nodes that join one after the other: each pod, in order, takes the
// first node that has room. Pods that wait on other pods get another turn for as long as any is placed.
func (s *Simulation) ScheduleFirstFit(pods []*cluster.Pod, among fit.Set) (placed []Placement, left []*cluster.Pod) {
	if len(among) == 0 {
		return nil, pods
	}
	return s.schedule(pods, func(p *cluster.Pod) (fit.NodeID, bool) { return s.First(p, among) })
}

// ScoredForEach is how many nodes are worth scoring for each of so many pods.
func ScoredForEach(pods int) int {
	const least, inAll = 12, 40_000
	return max(least, inAll/max(1, pods))
}

// ScheduleByScore replays the queue against nodes that are all schedulable: each pod takes the one with the best score.
// The longer the queue, the fewer nodes are scored for each pod.
func (s *Simulation) ScheduleByScore(
	pods []*cluster.Pod, among fit.Set, seed uint64,
) (placed []Placement, left []*cluster.Pod) {
	if len(among) == 0 {
		return nil, pods
	}
	most := ScoredForEach(len(pods))
	return s.schedule(pods, func(p *cluster.Pod) (fit.NodeID, bool) {
		seed++
		return s.BestOf(p, among, seed, most)
	})
}

// schedule gives each pod in turn the node that is chosen for it.
func (s *Simulation) schedule(
	pods []*cluster.Pod, choose func(*cluster.Pod) (fit.NodeID, bool),
) (placed []Placement, left []*cluster.Pod) {
	full := map[plan.Equivalence]bool{}
	for again := true; again; pods = left {
		before := len(placed)
		left, again = nil, false
		for _, p := range pods {
			k := plan.EquivalenceOf(p)
			if !full[k] {
				if id, ok := choose(p); ok {
					s.Place(p, id)
					placed = append(placed, Placement{p, id})
					continue
				}
				full[k] = true
			}
			left = append(left, p)
		}
		for k := range full {
			if plan.DependsOnOthers(k.Class) && len(placed) > before {
				delete(full, k)
				again = true
			}
		}
	}
	return placed, left
}

// ReserveForDaemons sets room aside for the DaemonSet pods that a node which has just become ready has yet to get.
func (s *Simulation) ReserveForDaemons() {
	daemons := slices.DeleteFunc(slices.Clone(s.State.Snapshot.Pending), func(p *cluster.Pod) bool {
		return !p.Daemon || s.State.Expendable(p.Class)
	})
	s.ScheduleFirstFit(daemons, s.Ready)
}

// ReserveForDemand gives room to the pods that have first claim on it, on the first set of nodes that can take them. It
// returns the pod that each node was given first. Spare room has no such claim, since real pods may take it.
func (s *Simulation) ReserveForDemand(sets ...fit.Set) map[fit.NodeID]*cluster.Pod {
	var pods []*cluster.Pod
	for _, d := range s.State.Demands {
		if !d.Spare && s.State.KeepsRoom(d) {
			pods = append(pods, d.Pods...)
		}
	}
	pods = slices.DeleteFunc(pods, func(p *cluster.Pod) bool {
		if plan.IsPlaceholder(p) {
			return false
		}
		return p.Daemon || p.Gated || s.State.Expendable(p.Class) || s.State.SchedulerDisagrees(p) || s.Unmodelled(p) != nil
	})
	wanted := map[fit.NodeID]*cluster.Pod{}
	pods = slices.DeleteFunc(pods, func(p *cluster.Pod) bool {
		i, nominated := s.State.Snapshot.NodeIndex(p.Nominated)
		if nominated {
			s.Place(p, fit.NodeID(i))
			wanted[fit.NodeID(i)] = p
		}
		return nominated
	})
	for _, among := range sets {
		var placed []Placement
		placed, pods = s.ScheduleFirstFit(pods, among)
		for _, at := range slices.Backward(placed) {
			wanted[at.Node] = at.Pod
		}
	}
	return wanted
}
