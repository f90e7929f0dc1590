package disrupt

import (
	"cmp"
	"slices"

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

// InWindow is the Gate of the disruption windows. A node with no pod to evict does not wait for one.
func InWindow(c *state.Cluster, _ cluster.Reason, n *state.Node) *cluster.Finding {
	evicted := func(p *cluster.Pod) bool { return plan.IsWorkload(p) && !p.Terminating() && !c.Expendable(p.Class) }
	switch {
	case !slices.ContainsFunc(n.Pods, evicted):
		return nil
	case c.Memory.Removals[n.Name] != nil:
		return c.NoWindowToEvict(n)
	}
	return c.NoWindowToDrain(n)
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

// withPods returns a node as a live read has found it.
func withPods(n *state.Node, pods []*cluster.Pod) *state.Node {
	live := *n
	live.Node = new(*n.Node)
	live.Pods = pods
	return &live
}
