package state

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state/taint"
)

// setState sets a node's state. The shape, if any, is what the node should come to look like.
func (c *Cluster) setState(n *Node, expected *shape) {
	startup := c.Options.Health.StartupTime
	if n.From != nil {
		startup = n.From.startupTime
	}
	n.Lacks = c.unready(n.Node)
	switch {
	case c.leaving(n):
		n.State = plan.NodeLeaving
	case n.Suspended:
		n.State = plan.NodeSuspended
	case n.Lacks == "":
		n.State = plan.NodeReady
		if expected != nil {
			c.holdToPromise(n, expected)
		}
	case n.Unready != "" && c.hasStarted(n), !c.Before(n.Created.Add(startup)):
		n.State = plan.NodeUnready
		if !plan.InUse(n.Node) {
			n.Stalled = n.Lacks
		}
	default:
		n.State = plan.NodeStarting
	}
}

// hasStarted reports whether a node that is not ready was so once. A pod that tolerates its taints shows nothing, since
// such pods are bound to a node from its first moment.
func (c *Cluster) hasStarted(n *Node) bool {
	if !plan.InUse(n.Node) {
		return false
	}
	notReady := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
	return cameLater(n.Node, notReady) || n.seenStarted()
}

// seenStarted reports whether we have seen the node complete.
func (n *Node) seenStarted() bool {
	if n.Group == nil {
		return false
	}
	how, seen := n.Group.Memory.joined[n.Instance.ID]
	return seen && how == started
}

// holdToPromise takes a node that reports Ready back to starting, while it is young and not yet what its group promised.
func (c *Cluster) holdToPromise(n *Node, expected *shape) {
	g := n.From
	if n.Created.Before(g.Memory.DefinedAt) || c.Now.Sub(n.Created) >= 2*g.provisionTime {
		return
	}
	// Some nodes register cordoned. One that was ever schedulable was cordoned by somebody.
	if n.Unschedulable && (plan.InUse(n.Node) || n.seenStarted()) {
		return
	}
	unusable := c.shortfall(n.Node, expected)
	lacks := cmp.Or(unusable, c.awaited(n, expected))
	if lacks == "" && n.Unschedulable && g.Template != nil {
		lacks = "it registered cordoned"
	}
	if lacks != "" && c.Before(n.Created.Add(g.provisionTime)) {
		n.State, n.Lacks = plan.NodeStarting, lacks
	} else if !plan.InUse(n.Node) && !n.Unschedulable {
		n.Stalled = unusable
	}
}

// FailedToStart reports whether we saw the node run out of time before it ever took a pod.
func (n *Node) FailedToStart() bool {
	return n.Stalled != "" && n.Group.Memory.joined[n.Instance.ID] == gaveUp
}

func (c *Cluster) leaving(n *Node) bool {
	return n.Deleting || n.Taint(cluster.HardTaint) != nil || c.Memory.Removals[n.Name] != nil ||
		(n.Instance != nil && n.Instance.State == cluster.Deleting)
}

// unready says why a node cannot take pods, whatever its group.
func (c *Cluster) unready(n *cluster.Node) string {
	if n.Unready != "" {
		return n.Unready
	}
	for _, t := range n.Taints {
		if taint.IsStartup(&c.Options.Health, t.Key) {
			return "it has the start-up taint " + t.Key
		}
	}
	if n.GPUType != "" && len(n.Slices) == 0 && !hasExtended(n.Allocatable) {
		return "it has not advertised its GPUs"
	}
	return ""
}

// hasExtended reports whether there is a resource of a device plugin, which may be a GPU under any name.
func hasExtended(r cluster.Resources) bool {
	return slices.ContainsFunc(r.Scalars, func(s cluster.Scalar) bool { return cluster.IsExtended(s.Name) })
}

// findJoining picks out the young nodes that resemble one of the group's machines. A node gets its provider ID only
// some time after it registers.
func (c *Cluster) findJoining(g *Group, resembling map[string]*Node) {
	if len(resembling) == 0 {
		return
	}
	for i := range g.Instances {
		m := &g.Instances[i]
		n := resembling[m.ID]
		if n != nil && m.State != cluster.Deleting && c.Now.Sub(n.Created) < g.provisionTime &&
			!c.namesOtherCluster(m.Owner) {
			n.From = g
			g.joining = append(g.joining, n)
		}
	}
}

// awaitsIdentity reports whether a node in no group may be one that has registered ahead of what ties it to its machine.
func (c *Cluster) awaitsIdentity(n *Node) bool {
	startup := func(t corev1.Taint) bool { return taint.IsStartup(&c.Options.Health, t.Key) }
	repels := func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	return (slices.ContainsFunc(n.Taints, startup) || (n.ProviderID == "" && slices.ContainsFunc(n.Taints, repels))) &&
		!n.ControlPlane()
}
