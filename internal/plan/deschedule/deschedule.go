// Package deschedule turns a descheduling policy into moves, each of which is made only if the scheduler will put the
// replacement pod somewhere better. Beside scaling, it also keeps scale-down from undoing what the policy enforces.
// Start with [Descheduler].
package deschedule

import (
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// Descheduler is a policy's part in one decision on scale-down.
type Descheduler struct {
	round *disrupt.Round
	// enforcer is nil unless scale-down must heed the policy.
	enforcer *policy.Judge
	// rules has the simulation on which moves are tried, if any have been, and unmoved is its state before them.
	rules   *disrupt.Rules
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

// nextCycle starts a cycle on the simulation of the last, if there was one. Its engine has cached much that still holds.
func (d *Descheduler) nextCycle() *cycle {
	if d.rules == nil {
		m := newCycle(d.round.State)
		d.rules = m.rules
		d.unmoved = m.sim.Mark()
		return m
	}
	d.rules.Sim.Undo(d.unmoved)
	return cycleOn(d.rules)
}

// PlanMoves adds one cycle of moves to the plan, for the cluster as its disruptions will leave it. Nodes that they need
// come before those that consolidation would add.
func (d *Descheduler) PlanMoves() {
	m, s := d.nextCycle(), d.round
	var going fit.Set
	for _, r := range s.Plan.Disruptions {
		from, _ := s.State.Snapshot.NodeIndex(r.Node)
		going.Add(fit.NodeID(from))
		if !r.Due {
			continue
		}
		for _, move := range r.Moves {
			if to, ok := s.State.Snapshot.NodeIndex(move.To); ok {
				m.sim.Place(m.sim.Evict(move.Pod, fit.NodeID(from)), fit.NodeID(to))
			}
		}
		m.sim.Drop(fit.NodeID(from))
		m.sim.Ready.Delete(fit.NodeID(from))
		m.among.Delete(fit.NodeID(from))
	}
	m.without(going, d.enforcer)
	m.Skipped = m.judge.Skipped
	if m.alone() {
		all := len(m.judge.Rules)
		m.judge.Rules = rulesUpTo(m.judge, policy.SoftSpread)
		if d.enforcer == nil { // a second node may be bought for those
			m.judge.Rules = nil
		}
		if len(m.judge.Rules) < all {
			m.Skipped = append(m.Skipped, "descheduling strategies are skipped: the policy sees fewer than two ready nodes")
		}
	}
	m.fix(m.judge.Rules, cycleWork)
	if d.enforcer != nil {
		m.addNodes()
	}
	m.report(s.Plan.Nodes)
	s.Plan.Descheduling = m.Descheduling
	if len(m.scaleUps) > 0 {
		s.Plan.ForRunningPods = m.scaleUps
	}
}
