package planner

import (
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/consolidate"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// Weigh works out the Saving, whether or not the Input turns consolidation on. The Plan is the Input's own.
//
// Where a plan runs into its work limit, both sides stop at the same point and show no difference. They are then
// compared by bin-packing alone, with no simulated drain and no new nodes.
func (p Planner) Weigh(in state.Input, whole *plan.Plan) plan.Saving {
	made := &whole.ScaleDownPlan
	in.Promised = whole.Promised
	outcome := func(enabled, estimate bool) plan.Saving {
		if enabled == in.Options.Consolidate.Enabled && !estimate {
			return saving(made)
		}
		other := in
		other.Options = new(*in.Options)
		other.Options.Consolidate.Enabled = enabled
		round, _ := p.chooseNodes(other, estimate)
		return saving(&round.Plan)
	}
	estimate := made.Capped
	with := outcome(true, estimate)
	if !estimate && with.Partial && with.Moved >= disrupt.MostMoves/2 {
		estimate, with = true, outcome(true, true)
	}
	without := outcome(false, estimate)
	if with.Hourly <= without.Hourly+consolidate.Tidiness {
		return plan.Saving{Partial: with.Partial || estimate}
	}
	return plan.Saving{
		Hourly: with.Hourly - without.Hourly, Estimated: with.Estimated, Partial: with.Partial || estimate,
		Removed: max(0, with.Removed-without.Removed), Added: with.Added, Moved: max(0, with.Moved-without.Moved),
	}
}

// saving sums up all that a scale-down plan removes and replaces.
func saving(s *plan.ScaleDownPlan) plan.Saving {
	sum := plan.Saving{Partial: s.Partial || s.Capped}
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
		if p.For != plan.ForReplacement {
			continue
		}
		n := p.To - p.From
		sum.Hourly -= float64(n) * p.Price.Hourly
		sum.Estimated = sum.Estimated || p.Price.Estimated
		sum.Added += n
	}
	return sum
}
