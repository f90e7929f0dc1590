package planner

import (
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/consolidate"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// Weigh works out the Saving, whether or not the Input turns consolidation on. The Plan is the Input's own, and the
// other one is made here.
func (p Planner) Weigh(in state.Input, whole *plan.Plan) plan.Saving {
	in.Promised = whole.Promised
	in.Verdicts = whole.Demands
	in.Options = new(*in.Options)
	in.Options.Consolidate.Enabled = !in.Options.Consolidate.Enabled
	other, policy := p.chooseNodes(in)
	if in.EnforcesPolicy() { // its moves may need nodes
		policy.PlanMoves()
	}
	with, without := saving(&other.Plan), saving(&whole.ScaleDownPlan)
	if !in.Options.Consolidate.Enabled {
		with, without = without, with
	}
	if with.Hourly <= without.Hourly+consolidate.Tidiness {
		return plan.Saving{Partial: with.Partial}
	}
	return plan.Saving{
		Hourly: with.Hourly - without.Hourly, Estimated: with.Estimated, Partial: with.Partial,
		Removed: max(0, with.Removed-without.Removed), Added: max(0, with.Added-without.Added),
		Moved: max(0, with.Moved-without.Moved),
	}
}

// saving sums up all that a scale-down plan removes and replaces.
func saving(s *plan.ScaleDownPlan) plan.Saving {
	sum := plan.Saving{Partial: s.Partial}
	for i := range s.Nodes {
		if n := &s.Nodes[i]; n.Remove {
			sum.Hourly += n.Price.Hourly
			sum.Estimated = sum.Estimated || n.Price.Estimated
			sum.Removed++
		}
	}
	for _, r := range s.Disruptions {
		if r.Due {
			sum.Moved += len(r.Moves)
		}
	}
	for _, p := range s.ForRunningPods {
		n := p.To - p.From
		sum.Hourly -= float64(n) * p.Price.Hourly
		sum.Estimated = sum.Estimated || p.Price.Estimated
		sum.Added += n
	}
	return sum
}
