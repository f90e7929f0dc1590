package disrupt

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
)

// The scheduler knows nothing of spare room, so drains are simulated without it. It is sought afterwards, as the next
// scale-up decision will seek it. A node that must go may use it up, and scale-up then refills it.

// spareTrials is how many simulated drains the spare room must outlast.
const spareTrials = 2

// neededFor is the verdict on a node whose room a pod of some demand needs.
func (r *Round) neededFor(p *cluster.Pod) cluster.Finding {
	if r.subjects == nil {
		r.subjects = map[*cluster.Pod]cluster.Subject{}
		for _, d := range r.State.Demands {
			for i := 0; d.Named() && i < len(d.Pods); i++ {
				r.subjects[d.Pods[i]] = d.Subject
			}
		}
	}
	of, named := r.subjects[p]
	switch {
	case !named || !plan.IsPlaceholder(p):
		return cluster.Findingf(plan.ReasonWantedByPending, "the pending pod %s fits on it", p.Key)
	case slices.Contains(r.SpareRoom, p):
		return cluster.Findingf(plan.ReasonSpareRoom, "without it, there would be too little room for %s", of).
			About(of.Kind, of.Name)
	}
	return cluster.Findingf(plan.ReasonReserved, "its room is reserved for %s", of).About(of.Kind, of.Name)
}

// findSpareRoom sets SpareRoom to what fits once the leaving nodes have gone, outside the groups that it yields.
func (r *Round) findSpareRoom(leaving []*Candidate) {
	var wanted []*cluster.Pod
	var yields []string // the same for all
	for _, d := range r.State.Demands {
		if d.Spare && r.State.KeepsRoom(d) {
			wanted = append(wanted, d.Pods...)
			if v := plan.VerdictOn(r.State.Verdicts, d.Subject); v != nil {
				yields = v.Yields
			}
		}
	}
	if len(wanted) == 0 {
		return
	}
	defer r.Sim.Undo(r.Sim.Mark())
	r.Sim.Drain(place.Drain{Evictions: evictionsOf(leaving), Among: r.Sim.Ready, WholeNodes: true})
	among := slices.Clone(r.Sim.Ready)
	for _, g := range r.State.Groups {
		if slices.Contains(yields, g.ID) {
			for _, n := range g.Nodes {
				among.Delete(n.ID)
			}
		}
	}
	placed, _ := r.Sim.ScheduleFirstFit(wanted, among)
	r.SpareRoom = make([]*cluster.Pod, len(placed))
	for i, at := range placed {
		r.SpareRoom[i] = at.Pod
	}
}

// leaveSpareRoom returns fewer of the chosen nodes if the spare room would not outlast their drains.
func (r *Round) leaveSpareRoom(leaving, chosen []*Candidate) []*Candidate {
	for seed := uint64(0); seed < spareTrials && len(r.SpareRoom) > 0 && slices.ContainsFunc(chosen, optional); seed++ {
		if kept := r.keepForSpareRoom(leaving, chosen, seed); len(kept) > 0 {
			return slices.DeleteFunc(slices.Clone(chosen), func(c *Candidate) bool { return kept[c] })
		}
	}
	return chosen
}

// keepForSpareRoom simulates the drains once, and keeps the least worthwhile nodes that make up for the room that is
// lost. Each counts as empty, since its pods would then leave as much room elsewhere.
func (r *Round) keepForSpareRoom(leaving, chosen []*Candidate, seed uint64) map[*Candidate]bool {
	sim := r.Sim
	defer sim.Undo(sim.Mark())
	among := slices.Clone(sim.Ready)
	open := make([]*cluster.Node, len(chosen))
	for i, c := range chosen {
		open[i] = sim.Node(c.Node.ID)
		among.Delete(c.Node.ID)
		sim.Close(c.Node.ID)
	}
	evictions := evictionsOf(slices.Concat(leaving, chosen))
	sim.Drain(place.Drain{Evictions: evictions, Among: among, WholeNodes: true, Seed: seed})
	_, lost := sim.ScheduleFirstFit(r.SpareRoom, among)
	kept := map[*Candidate]bool{}
	for i, c := range slices.Backward(chosen) {
		if len(lost) == 0 || !optional(c) || !sim.Ready.Has(c.Node.ID) {
			continue
		}
		sim.Replace(c.Node.ID, open[i])
		var only fit.Set
		only.Add(c.Node.ID)
		var placed []place.Placement
		if placed, lost = sim.ScheduleFirstFit(lost, only); len(placed) > 0 {
			c.Keep(r.neededFor(placed[0].Pod))
			kept[c] = true
		}
	}
	if len(lost) == 0 || len(kept) > 0 {
		return kept
	}
	// No chosen node could hold the room that is lost, so it is their pods that take it. Some of those stay.
	moving := slices.DeleteFunc(slices.Clone(chosen), func(c *Candidate) bool { return !optional(c) || len(c.Movable) == 0 })
	for _, c := range moving[len(moving)*3/4:] {
		c.Keep(r.neededFor(lost[0]))
		kept[c] = true
	}
	return kept
}

// optional reports whether a node would go only to save money.
func optional(c *Candidate) bool { return c.Proposal.Deadline.IsZero() }

func evictionsOf(nodes []*Candidate) (all []place.Eviction) {
	for _, c := range nodes {
		all = append(all, place.EvictionsFrom(c.Node.ID, c.Movable)...)
	}
	return all
}
