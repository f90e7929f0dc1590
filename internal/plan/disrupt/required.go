package disrupt

import (
	"maps"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// ChooseRequired chooses and announces the candidates that have a deadline, with every other node as a destination. It
// returns the other candidates, which must then leave room for their pods.
func (r *Round) ChooseRequired(candidates []*Candidate) (others []*Candidate) {
	var required []*Candidate
	for _, c := range candidates {
		if c.Proposal.Deadline.IsZero() {
			others = append(others, c)
		} else {
			required = append(required, c)
		}
	}
	if len(required) > 0 {
		r.Require(required...)
	}
	return others
}

// Require announces those of the candidates that can go together, ahead of any that are chosen later. It reports
// whether there are any, and gives the others their verdicts.
func (r *Round) Require(candidates ...*Candidate) bool {
	mark, going := r.Sim.Mark(), maps.Clone(r.Going)
	chosen := r.Choose(slices.Clone(candidates))
	r.Sim.Undo(mark)
	r.Going = going
	r.AnnounceAll(chosen)
	for _, c := range chosen {
		r.Going[c.Node.Group]++
		r.Sim.Close(c.Node.ID)
		r.Sim.Ready.Delete(c.Node.ID)
	}
	r.required = append(r.required, chosen...)
	return len(chosen) > 0
}

// CanGo reports whether a candidate could go if only these nodes took pods. If not, it gets its verdict.
func (r *Round) CanGo(c *Candidate, destinations fit.Set) bool {
	defer r.Sim.Undo(r.Sim.Mark())
	ready, going := r.Sim.Ready, r.Going
	r.Sim.Ready, r.Going = slices.Clone(destinations), maps.Clone(going)
	chosen := r.Choose([]*Candidate{c})
	r.Sim.Ready, r.Going = ready, going
	return len(chosen) > 0
}

// Demote gives a candidate that must wait for its replacement the cause that it would have without one. It reports
// whether there is such a cause. So the wait keeps no node that the cluster can do without.
func (r *Round) Demote(c *Candidate) bool {
	g := c.Node.Group
	if c.otherwise == nil || g.Removable(r.Going[g]) <= 0 {
		return false
	}
	demoted := *c
	demoted.Proposal = *c.otherwise
	if awaitedJobs(r.State, &demoted) != nil { // no job is evicted to save money
		return false
	}
	c.Proposal = demoted.Proposal
	c.Hold = hold(r.State, r.gates, c.Proposal.Reason, c.Node, c.Contents)
	return true
}

// propose asks the sources in turn, and reports whether any wants the node gone. After a proposal that has capacity
// come first, it goes on to the first that does not.
func (r *Round) propose(c *Candidate, sources []Source) (proposed bool) {
	for _, source := range sources {
		switch d := source(r.State, c); {
		case d == nil, proposed && d.CapacityFirst:
		case proposed:
			c.otherwise = d
			return true
		case !d.CapacityFirst:
			c.Proposal = *d
			return true
		default:
			c.Proposal, proposed = *d, true
			c.Verdict.Replace = &d.Finding
			if d.Deadline.IsZero() {
				c.Proposal.Deadline = r.State.Now
			}
			if state.EndsNoPod(d.Reason, c.Node.Node) {
				c.Contents = r.Rules.Inspect(state.WithoutTerminating(c.Node.Pods))
			}
		}
	}
	return proposed
}
