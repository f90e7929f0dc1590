package disrupt

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// ChooseRequired chooses and announces the candidates that have a deadline, with every other node as a destination. It
// returns the other candidates, which must then leave room for their pods. It also returns the first node that is due,
// wants capacity first and cannot go without it, or nil.
func (r *Round) ChooseRequired(candidates []*Candidate) (others []*Candidate, wanting *Candidate) {
	var required []*Candidate
	for _, c := range candidates {
		if c.Proposal.Deadline.IsZero() {
			others = append(others, c)
		} else {
			required = append(required, c)
		}
	}
	if len(required) == 0 {
		return others, nil
	}
	mark := r.Sim.Mark()
	chosen := r.Choose(slices.Clone(required))
	r.Sim.Undo(mark)
	r.AnnounceAll(chosen)
	for _, c := range chosen {
		r.Sim.Close(c.Node.ID)
		r.Sim.Ready.Delete(c.Node.ID)
	}
	r.required = chosen
	lacksCapacity := []cluster.Reason{plan.ReasonNoPlace, plan.ReasonTightFit, plan.ReasonAtMinimum,
		plan.ReasonClusterMinimum}
	for _, c := range required {
		if !c.Proposal.CapacityFirst || !slices.Contains(lacksCapacity, c.Verdict.Reason) {
			continue
		}
		if c.Hold != nil {
			// The hold is what keeps it: without one, the capacity would be added.
			c.Verdict.Also = []cluster.Finding{c.Verdict.Finding}
			c.Verdict.Finding = *c.Hold
		} else if wanting == nil && r.Timers(c) == nil {
			wanting = c
		}
	}
	return others, wanting
}
