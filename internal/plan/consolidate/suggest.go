package consolidate

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup"
)

// Suggest is for a cluster that does not consolidate. Where a node stays only because its pods have no other, and one
// cheaper node could take them all, it makes --consolidate the fix.
func Suggest(round *disrupt.Round, candidates []*disrupt.Candidate) {
	expanders := round.State.Options.ScaleUp.Expanders
	if slices.Contains(expanders, plan.GRPC) || slices.Contains(expanders, plan.Priority) { // they may rule it out
		return
	}
	var catalog *scaleup.Catalog
	for _, n := range candidates {
		if n.Verdict.Reason != plan.ReasonNoPlace || n.Node.State != plan.NodeReady {
			continue
		}
		if catalog == nil {
			catalog = scaleup.NewCatalog(round.State)
		}
		if o := cheaperNode(round, catalog, n); o != nil {
			n.Verdict.Fix = "set --consolidate, to move its pods to a new node of " + o.Group.ID + " at " +
				plan.PriceText(o.Group.NodePrice) + " an hour"
		}
	}
}

// cheaperNode returns the cheapest option of which one node takes all of a candidate's pods and saves enough, or nil.
func cheaperNode(round *disrupt.Round, catalog *scaleup.Catalog, n *disrupt.Candidate) (best *scaleup.Option) {
	sim, request, needs := round.Sim, catalog.EmptyRequest(), requestsOf(n.Movable)
	limit := n.Verdict.Price.Hourly * (1 - round.State.Options.Consolidate.MinSaving)
	for _, o := range catalog.Options {
		price := o.Group.NodePrice.Hourly
		if price >= limit || o.Group.Atomic || !request.Allows(o) || needs.CPU > o.Free.CPU || needs.Memory > o.Free.Memory {
			continue
		}
		mark := sim.Mark()
		var added fit.Set
		added.Add(sim.Add(o.Group.NewNode))
		sim.Close(n.Node.ID)
		if len(sim.Requeue(n.Node.ID, n.Movable, added)) == 0 {
			best, limit = o, price
		}
		sim.Undo(mark)
	}
	return best
}
