package disrupt

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Unneeded is the Source of cluster-autoscaler's scale-down: it proposes each node at or below the utilization
// threshold. It should come last, since any other cause says more about such a node.
func Unneeded(_ *state.Cluster, c *Candidate) *plan.Disruption {
	if c.AboveThreshold {
		return nil
	}
	return AsUnneeded(c)
}

// AsUnneeded proposes a node as one that the cluster can do without.
func AsUnneeded(c *Candidate) *plan.Disruption {
	var cause cluster.Finding
	switch n := c.Node; {
	case n.FailedToStart():
		cause = cluster.Findingf(plan.ReasonProvisionTimeout, "it did not finish starting in time: %s", n.Stalled)
	case n.State == plan.NodeUnready:
		cause = cluster.Findingf(plan.ReasonUnready, "it is not ready (%s), and no pod needs it", n.Lacks)
	case len(c.Movable) == 0:
		cause = cluster.Findingf(plan.ReasonEmpty, "it runs no pod that would have to move")
	default:
		cause = roomElsewhere(plan.ReasonUnderutilized, c.Utilization, len(c.Movable))
	}
	return &plan.Disruption{Finding: cause}
}

func roomElsewhere(reason cluster.Reason, u Utilization, pods int) cluster.Finding {
	return cluster.Findingf(reason, "its pods request %s, and there is room elsewhere for %s", u, text.Count(pods, "pod"))
}
