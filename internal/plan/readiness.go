package plan

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

const uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// judge sets a node's state. The shape, if any, is what the node should come to look like.
func (c *census) judge(n *node, expected *shape) {
	startup := c.Options.Health.StartupTime
	if n.group != nil {
		startup = n.group.startupTime
	}
	n.lacks = c.unready(n.Node)
	switch {
	case c.leaving(n):
		n.state = NodeLeaving
	case n.Suspended:
		n.state = NodeSuspended
	case n.lacks != "":
		// A node that has run a workload has started, and then broken.
		if n.state = NodeStarting; (n.Unready != "" && inUse(n.Node)) || !c.before(n.Created.Add(startup)) {
			n.state = NodeUnready
			if !inUse(n.Node) {
				n.stalled = n.lacks
			}
		}
	default:
		n.state = NodeReady
		if expected == nil || n.Unschedulable || n.Created.Before(n.group.memory.DefinedAt) || c.Now.Sub(n.Created) >= 2*n.group.provisionTime {
			return
		}
		if lacks := c.shortfall(n.Node, expected); lacks != "" && c.before(n.Created.Add(n.group.provisionTime)) {
			n.state, n.lacks = NodeStarting, lacks
		} else if !inUse(n.Node) {
			n.stalled = lacks
		}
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
	if n.GPUType != "" && n.Allocatable.GPUs() == 0 && len(n.Slices) == 0 && !hasExtended(n.Allocatable) {
		return "it has not advertised its GPUs"
	}
	return ""
}

// hasExtended reports whether there is a resource of a device plugin, which may be a GPU under any name.
func hasExtended(r cluster.Resources) bool {
	return slices.ContainsFunc(r.Scalars, func(s cluster.Scalar) bool { return strings.Contains(string(s.Name), "/") })
}

// initializing reports whether a node has just joined and takes no pods yet.
func (c *census) initializing(n *cluster.Node) bool {
	return c.Now.Sub(n.Created) < c.Options.Health.ProvisionTime && !inUse(n) && c.unready(n) != ""
}

// shortfall says what a node that reports Ready still lacks: plugins lift taints and advertise devices only later.
func (c *census) shortfall(n *cluster.Node, expected *shape) string {
	for _, t := range c.ownTaints(n) {
		if t.Effect != corev1.TaintEffectPreferNoSchedule && !hasTaint(expected.Taints, t) && !cameLater(n, t) && !dedicated(n, t) {
			return fmt.Sprintf("it has the taint %s, which its group does not define", t.ToString())
		}
	}
	for _, s := range expected.Allocatable.Scalars {
		if strings.Contains(string(s.Name), "/") && n.Allocatable.Get(s.Name) == 0 {
			return fmt.Sprintf("it has not advertised %s", s.Name)
		}
	}
	if c.Snapshot.Access[cluster.CSINodes] == cluster.Known && driverCount(n.CSI) < driverCount(expected.CSI) {
		return "not all of its storage drivers have registered"
	}
	if c.Snapshot.Access[cluster.ResourceSlices] == cluster.Known && len(n.Slices) == 0 && len(expected.Slices) > 0 {
		return "it has not published its devices"
	}
	return ""
}

// dedicated reports whether the node runs a workload that names the taint, which shows that the taint is there to
// stay. A pod that tolerates every taint lands on a starting node too, and shows nothing.
func dedicated(n *cluster.Node, t corev1.Taint) bool {
	names := func(o corev1.Toleration) bool { return o.Key == t.Key }
	return slices.ContainsFunc(n.Pods, func(p *cluster.Pod) bool { return isWorkload(p) && slices.ContainsFunc(p.Tolerations, names) })
}

func driverCount(csi *cluster.CSINode) int {
	if csi == nil {
		return 0
	}
	return len(csi.Drivers)
}

func hasTaint(taints []corev1.Taint, t corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(o corev1.Taint) bool { return o.MatchTaint(&t) })
}

// isWorkload tells the pods that were scheduled to a node from those that come with it.
func isWorkload(p *cluster.Pod) bool { return !p.Daemon && !p.Mirror }

func inUse(n *cluster.Node) bool { return slices.ContainsFunc(n.Pods, isWorkload) }

// ownTaints leaves out the taints that tell of a node's state.
func (c *census) ownTaints(n *cluster.Node) []corev1.Taint {
	var own []corev1.Taint
	for _, t := range n.Taints {
		if !c.Options.Health.isPassingTaint(t.Key) {
			own = append(own, corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
		}
	}
	return own
}

// cameLater reports whether a taint was put on a node that was in use, as a pod that does not tolerate it shows.
func cameLater(n *cluster.Node, t corev1.Taint) bool {
	return t.Effect != corev1.TaintEffectPreferNoSchedule && slices.ContainsFunc(n.Pods, func(p *cluster.Pod) bool {
		return isWorkload(p) && !fit.Tolerates(p.Tolerations, &t)
	})
}

func (h *Health) isStartupTaint(key string) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
	return key == uninitializedTaint || slices.Contains(h.StartupTaints, key) || slices.ContainsFunc(h.StartupTaintPrefixes, hasPrefix) ||
		hasPrefix("startup-taint.cluster-autoscaler.kubernetes.io/") || hasPrefix("ignore-taint.cluster-autoscaler.kubernetes.io/")
}

// isPassingTaint reports whether a taint tells of one node's state, and not of its group.
func (h *Health) isPassingTaint(key string) bool {
	switch key {
	case cluster.HardTaint, cluster.SoftTaint,
		corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable, corev1.TaintNodeOutOfService,
		corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeNetworkUnavailable,
		"node.cloudprovider.kubernetes.io/shutdown", "node.cluster.x-k8s.io/uninitialized", "node.cluster.x-k8s.io/outdated-revision",
		"cloud.google.com/impending-node-termination", "NodeWithImpairedVolumes":
		return true
	}
	return h.isStartupTaint(key) || slices.Contains(h.StatusTaints, key) || strings.HasPrefix(key, "status-taint.cluster-autoscaler.kubernetes.io/")
}
