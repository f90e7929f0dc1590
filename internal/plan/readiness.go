package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// judge sets a node's state. The shape, if any, is what the node should come to look like.
func (c *census) judge(n *node, expected *shape) {
	startup := c.Options.Health.StartupTime
	if n.from != nil {
		startup = n.from.startupTime
	}
	n.lacks = c.unready(n.Node)
	switch {
	case c.leaving(n):
		n.state = NodeLeaving
	case n.Suspended:
		n.state = NodeSuspended
	case n.lacks == "":
		n.state = NodeReady
		if expected != nil {
			c.holdToPromise(n, expected)
		}
	case n.Unready != "" && c.hasStarted(n), !c.before(n.Created.Add(startup)):
		n.state = NodeUnready
		if !inUse(n.Node) {
			n.stalled = n.lacks
		}
	default:
		n.state = NodeStarting
	}
}

// hasStarted reports whether a node that is not ready was so once. A pod that tolerates its taints shows nothing, since
// such pods are bound to a node from its first moment.
func (c *census) hasStarted(n *node) bool {
	if !inUse(n.Node) {
		return false
	}
	notReady := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
	return cameLater(n.Node, notReady) || n.seenStarted()
}

// seenStarted reports whether we have seen the node complete.
func (n *node) seenStarted() bool {
	if n.group == nil {
		return false
	}
	how, seen := n.group.memory.joined[n.instance.ID]
	return seen && how == started
}

// holdToPromise takes a node that reports Ready back to starting, while it is young and not yet what its group promised.
func (c *census) holdToPromise(n *node, expected *shape) {
	g := n.from
	if n.Created.Before(g.memory.DefinedAt) || c.Now.Sub(n.Created) >= 2*g.provisionTime {
		return
	}
	// Some nodes register cordoned. One that was ever open was cordoned by somebody.
	if n.Unschedulable && (inUse(n.Node) || n.seenStarted()) {
		return
	}
	unusable := c.shortfall(n.Node, expected)
	lacks := cmp.Or(unusable, c.awaited(n.Node, expected))
	if lacks == "" && n.Unschedulable && g.Template != nil {
		lacks = "it registered cordoned"
	}
	if lacks != "" && c.before(n.Created.Add(g.provisionTime)) {
		n.state, n.lacks = NodeStarting, lacks
	} else if !inUse(n.Node) && !n.Unschedulable {
		n.stalled = unusable
	}
}

// failedToStart reports whether we saw the node run out of time before it ever took a pod.
func (n *node) failedToStart() bool {
	return n.stalled != "" && n.group.memory.joined[n.instance.ID] == gaveUp
}

func (c *census) leaving(n *node) bool {
	return c.Memory.Removing[n.Name] != 0 || n.Deleting || n.Taint(cluster.HardTaint) != nil ||
		(n.instance != nil && n.instance.State == cluster.Deleting)
}

// unready says why a node cannot take pods, whatever its group.
func (c *census) unready(n *cluster.Node) string {
	if n.Unready != "" {
		return n.Unready
	}
	for _, t := range n.Taints {
		if c.Options.Health.isStartupTaint(t.Key) {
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
func (c *census) findJoining(g *group, resembling map[string]*node) {
	if len(resembling) == 0 {
		return
	}
	for i := range g.Instances {
		m := &g.Instances[i]
		n := resembling[m.ID]
		if n != nil && m.State != cluster.Deleting && c.Now.Sub(n.Created) < g.provisionTime && !c.namesOtherCluster(m.Owner) {
			n.from = g
			g.joining = append(g.joining, n)
		}
	}
}

// awaitsIdentity reports whether a node in no group may be one that has registered ahead of what ties it to its machine.
func (c *census) awaitsIdentity(n *node) bool {
	startup := func(t corev1.Taint) bool { return c.Options.Health.isStartupTaint(t.Key) }
	closes := func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	return !n.ControlPlane() && (slices.ContainsFunc(n.Taints, startup) || (n.ProviderID == "" && slices.ContainsFunc(n.Taints, closes)))
}

// isWorkload tells the pods that were scheduled to a node from those that come with it.
func isWorkload(p *cluster.Pod) bool { return !p.Daemon && !p.Mirror }

func inUse(n *cluster.Node) bool { return slices.ContainsFunc(n.Pods, isWorkload) }
