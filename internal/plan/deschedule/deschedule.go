package deschedule

import (
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// Descheduler is a policy's part in one decision on scale-down.
type Descheduler struct {
	round *disrupt.Round
	// enforcer judges the Round's own simulation. It is nil unless scale-down must obey the policy.
	enforcer *policy.Judge
	// rules has the simulation in which moves are tried. It is nil until the first cycle.
	rules *disrupt.Rules
	// unmoved is the state of that simulation before any move.
	unmoved fit.Mark
}

// New joins a Round whose Input has a policy.
func New(round *disrupt.Round) *Descheduler {
	d := &Descheduler{round: round}
	if round.State.EnforcesPolicy() {
		d.enforcer = policy.NewJudge(round.State.Policy, sceneOf(round.Sim, nil))
	}
	return d
}

// PlanMoves adds one cycle of moves to the Round's plan, for the cluster as its disruptions will leave it. If the moves
// need new nodes, those come ahead of any that consolidation would add.
func (d *Descheduler) PlanMoves() {
	result := &d.round.Plan
	cy := d.nextCycle()
	going := cy.applyDisruptions(result.Disruptions)
	cy.begin(going, d.enforcer)
	cy.Skipped = cy.judge.Skipped
	cy.taintByLoad()
	if cy.tooFewNodes() {
		all := len(cy.judge.Rules)
		cy.judge.Rules = rulesUpTo(cy.judge, policy.SoftSpread) // a second node may be added for these
		if d.enforcer == nil {
			cy.judge.Rules = nil
		}
		if len(cy.judge.Rules) < all {
			cy.Skipped = append(cy.Skipped,
				"descheduling strategies are skipped: the policy sees fewer than two ready nodes")
		}
	}
	cy.fix(cy.judge.Rules, cycleWork)
	if d.enforcer != nil {
		cy.addNodes()
	}
	cy.reportViolations(result.Nodes)
	result.Descheduling = cy.Descheduling
	d.round.AddNodesFirst(cy.scaleUps)
}

// nextCycle starts a cycle. It reuses the simulation of the last, if there was one, for the sake of its caches.
func (d *Descheduler) nextCycle() *cycle {
	if d.rules == nil {
		cy := newCycle(d.round.State)
		d.rules = cy.rules
		d.unmoved = cy.sim.Mark()
		return cy
	}
	d.rules.Sim.Undo(d.unmoved)
	return cycleOn(d.rules)
}
