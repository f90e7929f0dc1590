// Package replace replaces nodes one at a time: it adds a node, waits until that is usable, and has the old one drained.
//
// [Source] proposes the nodes that are unhealthy, asked for, outdated or too old, and [Gate] leaves alone those that
// something else replaces. [Choose] takes every candidate that wants capacity first, whatever its source, and gives the
// first that nothing holds back its next step:
//
//  1. If its pods fit on the nodes that are not to be replaced, it is drained.
//  2. Otherwise its own group gets a node.
//  3. If the group is at a limit, or a new node would not help, it is drained if its pods fit anywhere.
//
// A node is held back while many around it are unhealthy (health.go), or its group's new nodes do not work (trial.go).
package replace

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// mostTries is how many of a group's nodes one decision looks for a step for. Each takes a few simulations.
const mostTries = 10

// Decision is one run of Choose.
type Decision struct {
	round  *disrupt.Round
	state  *state.Cluster
	trials map[*state.Group]*trial
	// staying are the ready nodes that are not to be replaced, so that no pod has to move twice.
	staying fit.Set
	tries   map[*state.Group]int // has an entry for each group with a candidate
	// taken says that a node has the turn, and awaiting that it waits for new nodes.
	taken, awaiting bool
	added           []plan.ScaleUp
	waiting         map[*disrupt.Candidate]cluster.Finding
}

// Choose takes one step for the candidates that want capacity first. It returns the others, and those that must wait but
// are also unneeded. Once they have been chosen among, the caller calls Finish.
func Choose(round *disrupt.Round, candidates []*disrupt.Candidate) (*Decision, []*disrupt.Candidate) {
	c := round.State
	d := &Decision{
		round: round, state: c, trials: map[*state.Group]*trial{}, staying: slices.Clone(round.Sim.Ready),
		tries: map[*state.Group]int{}, taken: c.Memory.RemovalUnderWay(),
		waiting: map[*disrupt.Candidate]cluster.Finding{},
	}
	var due []*disrupt.Candidate
	for _, n := range candidates {
		if n.Proposal.CapacityFirst {
			due = append(due, n)
			d.staying.Delete(n.Node.ID)
			d.tries[n.Node.Group] = 0
		}
	}
	for _, g := range c.Groups {
		_, remembered := c.Memory.Trials[g.ID]
		if _, wanted := d.tries[g]; wanted || remembered {
			d.trials[g] = newTrial(round, g)
		}
	}
	if len(due) == 0 {
		return d, candidates
	}
	health := surveyHealth(c)
	slices.SortStableFunc(due, mostPressing)
	for _, n := range due {
		why := cmp.Or(n.Hold, round.Timers(n), health.tooManyUnhealthy(n.Node), d.trials[n.Node.Group].holds(n))
		if why == nil {
			why = d.advance(n)
		}
		if why != nil {
			d.waiting[n] = *why
		}
	}
	// A machine that may never join lets no other cause take a working node of a group at its minimum.
	for g, t := range d.trials {
		if !t.Added.IsZero() {
			round.Going[g] += arriving(g)
		}
	}
	return d, slices.DeleteFunc(candidates, func(n *disrupt.Candidate) bool {
		_, waits := d.waiting[n]
		return n.Proposal.CapacityFirst && (!waits || !round.Demote(n))
	})
}

// mostPressing orders candidates by their cause, and then oldest first.
func mostPressing(a, b *disrupt.Candidate) int {
	causes := plan.ReplacementCauses()
	return cmp.Or(
		cmp.Compare(slices.Index(causes, a.Proposal.Reason), slices.Index(causes, b.Proposal.Reason)),
		a.Node.Created.Compare(b.Node.Created),
		cmp.Compare(a.Node.ID, b.Node.ID))
}

// advance takes a candidate's next step. It says what the node waits for, or returns nil if its drain is announced.
func (d *Decision) advance(n *disrupt.Candidate) *cluster.Finding {
	g := n.Node.Group
	switch {
	case g.Atomic && len(g.Nodes) > 1:
		return new(cluster.Findingf(plan.ReasonAtomicGroup, "%s scales only as a whole, so no one node is replaced", g.ID))
	case d.taken || d.tries[g] == mostTries:
		return new(cluster.Findingf(plan.ReasonReplacementQueued, "nodes are replaced one at a time, and others go first"))
	}
	d.tries[g]++
	if g.Removable(d.round.Going[g]+g.Counts.Arriving) > 0 {
		if d.round.CanGo(n, d.staying) && d.drain(n) {
			return nil
		}
		if !lacksCapacity(n.Verdict.Reason) {
			return new(n.Verdict.Finding)
		}
	}
	return d.addCapacity(n)
}

func (d *Decision) drain(n *disrupt.Candidate) bool {
	if d.round.Require(n) {
		d.trials[n.Node.Group].draining(n)
		d.taken = true
	}
	return d.taken
}

func arriving(g *state.Group) int { return g.Counts.Arriving + g.Overdue }

// lacksCapacity reports whether a new node could change such a verdict.
func lacksCapacity(verdict cluster.Reason) bool {
	return slices.Contains([]cluster.Reason{
		plan.ReasonNoPlace, plan.ReasonTightFit, plan.ReasonWouldViolate, plan.ReasonAtMinimum, plan.ReasonClusterMinimum,
	}, verdict)
}

// addCapacity is the second and third step.
func (d *Decision) addCapacity(n *disrupt.Candidate) *cluster.Finding {
	c, g, t := d.state, n.Node.Group, d.trials[n.Node.Group]
	if d.replacementArriving() {
		d.taken, d.awaiting = true, true
		return new(cluster.Findingf(plan.ReasonAwaitingNewNodes, "it goes once the nodes on their way are usable"))
	}
	if why := d.backedOff(n.Node); why != nil {
		return noNewNode(g, why)
	}
	if len(n.Movable) > 0 {
		if why := c.NoWindowToReplace(n.Node, g); why != nil {
			return why
		}
	}
	var up plan.ScaleUp
	var why *cluster.Finding
	if idle := t.unused(); idle != nil {
		why = new(cluster.Findingf(plan.ReasonDoesNotFit, "the last one, %s, cannot take its pods", idle.Name))
	} else {
		up, why = scaleup.Replace(c, n.Node, plan.Demand{Cause: n.Proposal.Reason, Pods: n.Movable}, d.staying)
	}
	if why == nil {
		t.adding()
		d.added, d.taken, d.awaiting = []plan.ScaleUp{up}, true, true
		return new(cluster.Findingf(plan.ReasonAwaitingNewNodes, "it goes once %s can take its pods",
			text.Count(up.To-up.From, "new node")))
	}
	if d.drain(n) {
		return nil
	}
	return noNewNode(g, why)
}

// replacementArriving reports whether a node is on its way that may be meant to replace another.
func (d *Decision) replacementArriving() bool {
	return slices.ContainsFunc(d.state.Groups, func(g *state.Group) bool {
		return arriving(g) > 0 && (d.trials[g] != nil || d.state.Consolidating())
	})
}

// backedOff says why a group's new nodes cannot be counted on. It then gives up no old ones in the hope of them.
func (d *Decision) backedOff(n *state.Node) *cluster.Finding {
	g, added := n.Group, n.Group.Memory.ForFleet
	if why := d.state.WhyNoScaleUp(g); why != nil {
		return &why.Finding
	}
	asked, _ := requestedAt(n)
	if retry := added.Failed.After(added.Added) && asked.After(added.Failed); !retry && d.state.Before(added.Until) {
		return new(cluster.Findingf(plan.ReasonBackoff, "its last new node ran no pod, so the next is not added before %s",
			text.Clock(added.Until)))
	}
	return nil
}

// noNewNode turns the reason why a group gets no node into a verdict on the node that needs one. It keeps the fix.
func noNewNode(g *state.Group, why *cluster.Finding) *cluster.Finding {
	f := *why
	f.Reason = plan.ReasonNoNewNode
	f.Message = g.ID + " must add a node first, but " + why.Message
	return &f
}

// Finish adds the new nodes to the plan, ahead of any saving, and says what each node that stays is waiting for.
func (d *Decision) Finish() {
	p := &d.round.Plan
	d.round.AddNodesFirst(d.added)
	p.UsesNewNodes = p.UsesNewNodes || d.awaiting
	for g, t := range d.trials {
		if t.worthKeeping() {
			p.Trials[g.ID] = t.Trial
		}
	}
	going := map[string]bool{}
	for _, disruption := range p.Disruptions {
		going[disruption.Node] = true
	}
	for n, why := range d.waiting {
		if !going[n.Node.Name] {
			why.Message = n.Verdict.Replace.Message + "; " + why.Message
			n.Verdict.Finding, n.Verdict.Also = why, nil
		}
	}
}
