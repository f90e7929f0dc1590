package scaleup

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
)

// longQueue is the number of pods from which it pays to take out the hopeless ones before the search.
const longQueue = 500

// setAsideHopeless takes out of a long queue the pods that no scale-up and no node on its way can help, so that they
// use up none of the search's work limit.
func (d *decision) setAsideHopeless(pods []*cluster.Pod) (hopeful, hopeless []*cluster.Pod) {
	if len(pods) <= longQueue {
		return pods, nil
	}
	request := d.catalog.EmptyRequest()
	usable := slices.DeleteFunc(slices.Clone(d.catalog.Options), func(o *Option) bool {
		return o.Group.OnTime == 0 && !request.Allows(o)
	})
	room := mostRoom(d.sim)
	mayBePlaced := func(p *cluster.Pod) bool {
		if firstFitting(usable, p.Class) != nil || plan.DependsOnOthers(p.Class) && mayHold(room, p.Class) {
			return true
		}
		if len(d.sim.Starting) == 0 {
			return false
		}
		_, fits := d.sim.First(p, d.sim.Starting)
		return fits
	}
	cache := map[plan.Equivalence]bool{}
	for _, p := range pods {
		key := plan.EquivalenceOf(p)
		ok, known := cache[key]
		if !known {
			ok = mayBePlaced(p)
			cache[key] = ok
		}
		if ok {
			hopeful = append(hopeful, p)
		} else {
			hopeless = append(hopeless, p)
		}
	}
	return hopeful, hopeless
}

// mostRoom is the most that any ready or starting node has free, for each resource by itself.
func mostRoom(sim *place.Simulation) (most cluster.Resources) {
	for id := range fit.Union(sim.Ready, sim.Starting).All {
		free := sim.Free(id)
		most.CPU = max(most.CPU, free.CPU)
		most.Memory = max(most.Memory, free.Memory)
		most.Ephemeral = max(most.Ephemeral, free.Ephemeral)
		most.Pods = max(most.Pods, free.Pods)
	}
	return most
}

// firstFitting returns the first of the options that passes the quick test for a class, or nil.
func firstFitting(options []*Option, class *cluster.Class) *Option {
	set := PodSet{Class: class}
	for _, o := range options {
		if set.FitsOption(o) {
			return o
		}
	}
	return nil
}
