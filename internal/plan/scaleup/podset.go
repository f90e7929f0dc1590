package scaleup

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
)

// PodSet is a run of like pods that still want a node.
type PodSet struct {
	*cluster.Class

	Pods            []*cluster.Pod
	value           float64 // of one pod
	OnePerNode      bool
	dependsOnOthers bool
	conflictKey     string // set by rivalNeedsOf
	// fits caches offer.takes by the offer's index: 0 is unknown, 1 yes and -1 no.
	fits []int8
}

func PodSetsOf(pods []*cluster.Pod) []*PodSet {
	var needs []*PodSet
	byKin := map[plan.Equivalence]*PodSet{}
	for _, p := range pods {
		k := plan.EquivalenceOf(p)
		n := byKin[k]
		if n == nil {
			const slot = 1e-4 // a pod that requests nothing is still worth placing
			n = &PodSet{Class: p.Class, value: plan.EstimatedCost(p.Requests) + slot, OnePerNode: plan.OnePerNode(p.Class), dependsOnOthers: plan.DependsOnOthers(p.Class)}
			byKin[k] = n
			needs = append(needs, n)
		}
		n.Pods = append(n.Pods, p)
	}
	return needs
}

// prepare makes the cache, which copies of the need then share.
func (n *PodSet) prepare(offers int) {
	if n.fits == nil {
		n.fits = make([]int8, offers)
	}
}

func (n *PodSet) FitsOption(o *Option, offers int) bool {
	n.prepare(offers)
	if n.fits[o.Index] == 0 {
		n.fits[o.Index] = -1
		if o.MayFit(n.Class) && (len(o.Group.NewNode.Slices) > 0 || o.Free.Holds(n.Requests, 1) == 1) {
			n.fits[o.Index] = 1
		}
	}
	return n.fits[o.Index] == 1
}

func placeNext(b *place.Simulation, n *PodSet, id fit.NodeID) place.Placement {
	at := place.Placement{Pod: n.Pods[0], Node: id}
	b.Place(at.Pod, id)
	n.Pods = n.Pods[1:]
	return at
}

// fill offers a node that has just opened to each need in turn. A pod that it takes may let the next of its kind on
// to one of the other nodes.
func fill(b *place.Simulation, id fit.NodeID, needs []*PodSet, others fit.Set) (placed []place.Placement) {
	free := b.Free(id)
	for _, n := range needs {
		if len(n.Pods) == 0 || !mayHold(free, n.Class) {
			continue
		}
		for at, ok := id, b.Fits(n.Pods[0], id); ok; {
			placed = append(placed, placeNext(b, n, at))
			free = b.Free(id)
			ok = len(n.Pods) > 0
			if ok && n.dependsOnOthers && !b.State.SchedulerDisagrees(n.Pods[0]) {
				at, ok = b.First(n.Pods[0], others)
			} else if ok {
				ok = b.Fits(n.Pods[0], id)
			}
		}
	}
	return placed
}

// oneByOne replays the scheduler's queue against nodes that open one after the other. It differs from settle for pods
// that wait on a later node, as spread pods do for another zone's: meanwhile the pods behind them take the room.
func oneByOne(b *place.Simulation, pods []*cluster.Pod, nodes fit.Set) (placed []place.Placement, left []*cluster.Pod) {
	if !slices.ContainsFunc(pods, func(p *cluster.Pod) bool { return plan.DependsOnOthers(p.Class) }) {
		return b.ScheduleFirstFit(pods, nodes)
	}
	needs := PodSetsOf(pods)
	var opened fit.Set
	for id := range nodes.All {
		opened.Add(id)
		placed = append(placed, fill(b, id, needs, opened)...)
		needs = slices.DeleteFunc(needs, func(n *PodSet) bool { return len(n.Pods) == 0 })
	}
	late, left := b.ScheduleFirstFit(place.Without(pods, placed), nodes)
	return append(placed, late...), left
}
