package disrupt

import (
	"cmp"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// Stopped is the Gate of the pause and the health check.
func Stopped(c *state.Cluster, _ cluster.Reason, _ *state.Node) *cluster.Finding {
	c.Before(c.Snapshot.Pause.Until)
	return c.Stopped(c.Halted)
}

// ProviderAllows is the Gate that keeps pods from being evicted for a machine that could not then be deleted.
func ProviderAllows(c *state.Cluster, _ cluster.Reason, n *state.Node) *cluster.Finding {
	return cmp.Or(c.Snapshot.FleetFault, n.Group.NoShrink, n.Instance.Keep)
}

// hold says why a node may not be touched just now, though it may be unneeded and its timer may run.
func hold(c *state.Cluster, gates []Gate, cause cluster.Reason, n *state.Node, pods Contents) *cluster.Finding {
	for _, gate := range gates {
		if why := gate(c, cause, n); why != nil {
			return why
		}
	}
	if len(pods.finishing) > 0 {
		return new(cluster.Findingf(plan.ReasonAwaitingCompletion, "%s is annotated %s=on-completion and has not ended",
			pods.finishing[0].Key, safeToEvict).
			AboutPod(pods.finishing[0]).
			WithFix("wait for the pod, or change the annotation to true"))
	}
	return pods.jam
}
