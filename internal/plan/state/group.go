package state

import (
	"cmp"
	"fmt"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// NotReadyForScaleUp is cluster-autoscaler's summary, in Events, for a group that cannot be used now.
const NotReadyForScaleUp = "not ready for scale-up"

// Reject says why the group is no option for a scale-up.
func (g *Group) Reject(summary string, f cluster.Finding) *plan.Rejection {
	return &plan.Rejection{Finding: f, Group: g.ID, Summary: summary}
}

// AtMaximum rejects a group that is at its maximum size.
func AtMaximum(g *Group) *plan.Rejection {
	f := cluster.Findingf(plan.ReasonAtMaximum, "it is at its maximum of %d", g.listed.Max).
		WithFix("raise the maximum of %s", g.ID)
	if g.Max < g.listed.Max {
		f.Message += ", with " + text.Count(g.listed.Max-g.Max, "foreign machine")
	}
	return g.Reject("max node group size reached", f)
}

func (c *Cluster) backoff(g *Group) *plan.Backoff {
	if b := g.Memory.Backoff; b != nil && c.Before(b.Until) {
		return b
	}
	return nil
}

// WhyNoScaleUp says why a group cannot be scaled up at all, short of its limits.
func (c *Cluster) WhyNoScaleUp(g *Group) *plan.Rejection {
	b, other := c.backoff(g), c.otherCluster(g)
	switch {
	case g.Fault != nil:
		return g.Reject(NotReadyForScaleUp, *g.Fault)
	case other != nil:
		return g.Reject(NotReadyForScaleUp, *other)
	case c.Halted != nil:
		return g.Reject(NotReadyForScaleUp, *c.Halted)
	case b != nil:
		f := cluster.Findingf(plan.ReasonBackoff, "it is left alone until %s after a failure (%s): %s",
			text.Clock(b.Until), cmp.Or(b.Failure.Code, string(b.Failure.Kind)), b.Failure.Message)
		f.Fix = b.Failure.Fix
		return g.Reject("in backoff after failed scale-up", f)
	case g.NoGrow != nil:
		return g.Reject(NotReadyForScaleUp, *g.NoGrow)
	case !g.healthy:
		return g.Reject(NotReadyForScaleUp, cluster.Findingf(plan.ReasonGroupUnhealthy,
			"%d of its nodes are not ready and %d machines never joined", g.Counts.Unready, g.Counts.LongUnregistered).
			WithFix("fix or delete them, or raise --max-total-unready-percentage"))
	case g.Overdue > 0:
		return g.Reject(NotReadyForScaleUp, g.overdue())
	case g.NewNode == nil:
		describe := "annotate it with capacity.cluster-autoscaler.kubernetes.io/cpu and /memory"
		if g.ResourceTag != "" {
			describe = fmt.Sprintf("the tags %[1]scpu and %[1]smemory", g.ResourceTag)
		}
		return g.Reject(NotReadyForScaleUp, cluster.Findingf(plan.ReasonNoTemplate,
			"the size of its nodes is unknown: it has none, and its definition does not say").
			WithFix("give %s one node to learn from, or %s", g.ID, describe))
	}
	return nil
}

// GroupVerdict sums up a group for the plan.
func (c *Cluster) GroupVerdict(g *Group) plan.GroupVerdict {
	v := plan.GroupVerdict{Group: g.Group, Price: g.NodePrice, Template: g.NewNode, Counts: g.Counts,
		Healthy: g.healthy, Backoff: c.backoff(g)}
	if g.Max != g.listed.Max {
		v.Group = new(*g.Group)
		v.Group.Max = g.listed.Max
	}
	if c.otherCluster(g) == nil {
		v.Warnings = plan.AppendFound(v.Warnings, c.foreignMachines(g))
		v.Warnings = plan.AppendFound(v.Warnings, c.stuckDeletions(g))
		v.Warnings = plan.AppendFound(v.Warnings, c.missingLabels(g))
	}
	switch blocked := c.WhyNoScaleUp(g); {
	case blocked != nil:
		v.Finding = blocked.Finding
	case g.Target < g.Min:
		v.Finding = cluster.Findingf(plan.ReasonBelowMinimum, "its size of %d is below its minimum of %d", g.Target, g.Min)
		if !c.Options.ScaleUp.EnforceMinSize {
			v.Fix = "set --enforce-node-group-min-size to have it grown"
		}
	case g.NoShrink != nil:
		v.Finding = *g.NoShrink
	default:
		v.Finding = cluster.Findingf(plan.ReasonHealthy, "%s ready", text.Count(g.Counts.Ready, "node"))
		for _, part := range []struct {
			n    int
			text string
		}{
			{g.Counts.Arriving, "on the way"}, {g.Counts.Unready, "not ready"}, {g.Counts.Leaving, "leaving"},
			{g.Counts.Failed, "failed"}, {g.Counts.Elsewhere, "with a node that is not in this cluster"},
		} {
			if part.n > 0 {
				v.Message += fmt.Sprintf(", %d %s", part.n, part.text)
			}
		}
		c.nameTrouble(g, &v.Finding)
	}
	return v
}

// nameTrouble keeps a group that can be scaled from being called healthy while some of its nodes are down, or are not
// tied to their machines, or while it is stuck with a machine that has no node.
func (c *Cluster) nameTrouble(g *Group, f *cluster.Finding) {
	var down, untied []string
	for _, n := range g.Nodes {
		if n.State == plan.NodeUnready {
			down = append(down, n.Name)
		}
	}
	for _, m := range g.resembled {
		if !c.Before(m.askedAt().Add(g.provisionTime)) {
			untied = append(untied, m.ID)
		}
	}
	_, kept, _ := c.givenUp(g)
	switch {
	case len(down) > 0:
		*f = cluster.Findingf(plan.ReasonNodesNotReady, "%s; down: %s", f.Message, text.Some(down, ", ")).
			WithFix("repair those nodes, or delete their machines")
	case len(untied) > 0:
		*f = cluster.Findingf(cluster.ReasonProviderIDMismatch,
			"%s; a node looks like machine %s, but is not tied to it", f.Message, text.Some(untied, ", "))
		f.Fix = "have the kubelet or the cloud controller manager give the node its machine's provider ID"
	case kept > 0 && g.Target >= g.Max:
		*f = cluster.Findingf(plan.ReasonNotReplaceable,
			"%s; its minimum keeps %s that failed or never joined, and its maximum allows no replacement",
			f.Message, text.Count(kept, "machine")).WithFix("raise the maximum of %s by %d", g.ID, kept)
	}
}

// Removing counts the group's nodes that are on their way out and still in its target.
func (c *Cluster) Removing(g *Group) (n int) {
	for _, member := range g.Nodes {
		if member.State == plan.NodeLeaving && member.Instance.State != cluster.Deleting &&
			!c.Memory.Removals[member.Name].Deleted() {
			n++
		}
	}
	return n
}

// DisruptionPaused reports whether a pause stops removals and evictions.
func (c *Cluster) DisruptionPaused() bool {
	p := c.Snapshot.Pause
	return p.Set && (p.Until.IsZero() || c.Before(p.Until))
}

// Removable is how many more of its nodes the group can lose. Machines that are overdue, or will never give a node, may
// be rolled back, and make up no part of the minimum.
func (g *Group) Removable(going int) int { return g.AboveMinimum(g.Unusable + g.Overdue + going) }

// BootTime is how long its machines are known to take, or zero.
func (g *Group) BootTime() time.Duration { return time.Duration(g.Memory.BootSeconds) * time.Second }
