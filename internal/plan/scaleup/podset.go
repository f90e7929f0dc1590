package scaleup

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup/load"
)

// PodSet is a number of equivalent pods that still need a node. It may be used with the options of one Catalog only.
type PodSet struct {
	*cluster.Class

	Pods       []*cluster.Pod
	OnePerNode bool // no two of them can be expected to share a node

	value           float64     // of placing one pod: the estimated cost of its requests
	dependsOnOthers bool        // placing another pod can make room for these
	conflictKey     string      // set only by podSetsWithConflicts
	fits            []fitResult // the cache of FitsOption, by Option.Index
}

type fitResult int8

const (
	fitsUnknown fitResult = iota
	fitsMaybe
	fitsNot
)

// PodSetsOf groups equivalent pods. The sets are in the order of their first pods.
func PodSetsOf(pods []*cluster.Pod) []*PodSet {
	const leastValue = 1e-4 // a pod that requests nothing is still worth placing
	var sets []*PodSet
	byKey := map[plan.Equivalence]*PodSet{}
	for _, p := range pods {
		key := plan.EquivalenceOf(p)
		set := byKey[key]
		if set == nil {
			set = &PodSet{
				Class:           p.Class,
				OnePerNode:      plan.OnePerNode(p.Class),
				value:           plan.EstimatedCost(p.Requests) + leastValue,
				dependsOnOthers: plan.DependsOnOthers(p.Class),
			}
			byKey[key] = set
			sets = append(sets, set)
		}
		set.Pods = append(set.Pods, p)
	}
	return sets
}

// FitsOption is [Option.MayFit] with a cache. It also checks extended resources, unless the node has devices that may
// provide them.
func (set *PodSet) FitsOption(o *Option) bool {
	set.makeCache(o.catalog)
	if set.fits[o.Index] == fitsUnknown {
		set.fits[o.Index] = fitsNot
		if o.MayFit(set.Class) && (len(o.Group.NewNode.Slices) > 0 || o.Free.Holds(set.Requests, 1) == 1) {
			set.fits[o.Index] = fitsMaybe
		}
	}
	return set.fits[o.Index] == fitsMaybe
}

// makeCache makes the cache of FitsOption, which later copies of the set share.
func (set *PodSet) makeCache(c *Catalog) {
	if set.fits == nil {
		set.fits = make([]fitResult, len(c.Options))
	}
}

func (set *PodSet) empty() bool { return len(set.Pods) == 0 }

// perNode is how many of the pods fit into so much free room, going by resources.
func (set *PodSet) perNode(free cluster.Resources) int64 {
	if set.OnePerNode {
		return free.Holds(set.Requests, 1)
	}
	return free.Holds(set.Requests, int64(len(set.Pods)))
}

// placeNext takes the first pod out of the set and puts it on a node.
func (set *PodSet) placeNext(sim *place.Simulation, id fit.NodeID) place.Placement {
	at := place.Placement{Pod: set.Pods[0], Node: id}
	sim.Place(at.Pod, id)
	set.Pods = set.Pods[1:]
	return at
}

// scheduleNodeByNode simulates the scheduler's queue on nodes that become ready one after the other. It differs from
// ScheduleFirstFit for pods that must wait for a later node, as spread pods do for another zone's. Meanwhile the pods
// behind them take the room.
func scheduleNodeByNode(
	sim *place.Simulation, pods []*cluster.Pod, nodes fit.Set,
) (placed []place.Placement, left []*cluster.Pod) {
	if !slices.ContainsFunc(pods, func(p *cluster.Pod) bool { return plan.DependsOnOthers(p.Class) }) {
		return sim.ScheduleFirstFit(pods, nodes)
	}
	sets := PodSetsOf(pods)
	var ready fit.Set
	for id := range nodes.All {
		ready.Add(id)
		placed = append(placed, fill(sim, id, sets, ready)...)
		sets = slices.DeleteFunc(sets, (*PodSet).empty)
	}
	late, left := sim.ScheduleFirstFit(place.Without(pods, placed), nodes)
	return append(placed, late...), left
}

// fill places pods from each set in turn on a node that has just become ready. Under a spread constraint or affinity, a
// pod that it takes may let the next of its set on to one of the other nodes.
func fill(sim *place.Simulation, id fit.NodeID, sets []*PodSet, others fit.Set) (placed []place.Placement) {
	free := sim.Free(id)
	for _, set := range sets {
		if set.empty() || !mayHold(free, set.Class) {
			continue
		}
		next := id
		fits := sim.Fits(set.Pods[0], id)
		for fits {
			placed = append(placed, set.placeNext(sim, next))
			free = sim.Free(id)
			switch {
			case set.empty():
				fits = false
			case set.dependsOnOthers && !sim.State.SchedulerDisagrees(set.Pods[0]):
				next, fits = sim.First(set.Pods[0], others)
			default:
				fits = sim.Fits(set.Pods[0], id)
			}
		}
	}
	return placed
}

// podSetsWithConflicts is PodSetsOf, with each set's conflictKey filled in.
func podSetsWithConflicts(pods []*cluster.Pod) []*PodSet {
	sets := PodSetsOf(pods)
	for _, set := range sets {
		set.conflictKey = load.ConflictKey(set.Class)
	}
	return sets
}
