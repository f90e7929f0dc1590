package disrupt

import (
	"math"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// blockers lists what rules a node's removal out, whatever runs on it.
func blockers(c *state.Cluster, n *state.Node) []cluster.Finding {
	var all []cluster.Finding
	o := &c.Options.ScaleDown
	if n.Group.Fault != nil {
		all = append(all, *n.Group.Fault)
	}
	if !o.Enabled {
		all = append(all, cluster.Findingf(plan.ReasonScaleDownDisabled, "scale-down is turned off").
			WithFix("set --scale-down-enabled=true"))
	}
	if c.Halted != nil {
		all = append(all, *c.Halted)
	}
	if n.ScaleDownDisabled {
		const key = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
		all = append(all, cluster.Findingf(plan.ReasonOptedOut, "it is annotated %s=true", key).
			WithCommand("kubectl annotate node %s %s-", n.Name, key))
	}
	if n.DoNotDisrupt {
		const key = cluster.DoNotDisruptAnnotation
		all = append(all, cluster.Findingf(plan.ReasonDoNotDisrupt, "it is annotated %s", key).
			WithCommand("kubectl annotate node %s %s-", n.Name, key))
	}
	switch {
	case n.State == plan.NodeStarting:
		all = append(all, cluster.Findingf(plan.ReasonStarting, "it is still starting: %s", n.Lacks))
	case n.State == plan.NodeSuspended:
		all = append(all, cluster.Findingf(plan.ReasonSuspended, "it is suspended"))
	case n.State == plan.NodeUnready && !o.UnreadyEnabled:
		all = append(all, cluster.Findingf(plan.ReasonUnreadyKept, "it is not ready (%s), and such nodes are kept",
			n.Lacks).WithFix("set --scale-down-unready-enabled=true"))
	}
	failed, ok := c.Memory.FailedRemovals[n.Name]
	needsNoDrain := ok && failed.At.After(c.Now) && !plan.InUse(n.Node) // so a back-off of its drains does not keep it
	if ok && !needsNoDrain && c.Before(failed.At.Add(o.DelayAfterFailure)) {
		failed.Why.Message += "; it is looked at again at " + text.Clock(failed.At.Add(o.DelayAfterFailure))
		all = append(all, failed.Why)
	}
	return all
}

// interrupted leaves the drain of a node that still works to whoever has given it notice.
func interrupted(c *state.Cluster, candidate *Candidate) []cluster.Finding {
	n := candidate.Node
	if !c.Interrupted(n.Node) || n.State != plan.NodeReady || len(candidate.Movable) == 0 {
		return nil
	}
	return []cluster.Finding{cluster.Findingf(plan.ReasonInterrupted,
		"it has %s, so its pods count as pending, and its drain is left to whoever set that", n.Notice.Sign)}
}

func atMinimum(g *state.Group, going int) cluster.Finding {
	f := cluster.Findingf(plan.ReasonAtMinimum, "%s is at its minimum of %d", g.ID, g.Min)
	if going > 0 {
		f = cluster.Findingf(plan.ReasonAtMinimum, "%s is at its minimum of %d without the %s that can go first",
			g.ID, g.Min, text.Count(going, "node"))
	}
	if n := g.Unusable - g.Unproven; n > 0 {
		f.Message += ", not counting " + text.Count(n, "machine") + " that failed or never came"
	}
	if g.Overdue > 0 {
		f.Message += ", not counting " + text.Count(g.Overdue, "overdue machine")
	}
	if g.Unproven > 0 {
		f.Message += ", not counting " + text.Count(g.Unproven, "machine") + " that may be another cluster's"
	}
	return f.WithFix("lower the minimum of %s", g.ID)
}

// notReadyAnd leads the reasons that keep a node which is down, since that is what matters most about it.
func notReadyAnd(n *state.Node, kept cluster.Finding) cluster.Finding {
	return cluster.Findingf(plan.ReasonNotReady, "it is not ready (%s), and stays because %s", n.Lacks, kept.Message).
		WithFix("repair the node, or delete its pods or its machine").About(kept.Subject.Kind, kept.Subject.Name)
}

// aboveThreshold says why a node is too full to be a candidate, or is nil.
func aboveThreshold(c *state.Cluster, n *state.Node, u Utilization, held Contents) *cluster.Finding {
	if u.ratio <= u.Threshold {
		return nil
	}
	if len(held.Movable)+len(held.finishing)+len(held.Leaving) > 0 {
		f := cluster.Findingf(plan.ReasonBusy, "its pods request %s, above the threshold of %.0f%%", u, 100*u.Threshold)
		if u.ratio <= plan.WellUsed && n.State != plan.NodeUnready {
			f = f.WithFix("raise %s to %.2f", u.flag, math.Ceil(100*u.ratio)/100)
		}
		return &f
	}
	if c.Options.ScaleDown.IgnoreDaemonSets == nil && n.Group.Options.IgnoreDaemonSets == nil {
		return nil
	}
	return new(cluster.Findingf(plan.ReasonDaemonSetsOnly,
		"its DaemonSet and static pods alone request %s, above the threshold of %.0f%%", u, 100*u.Threshold).
		WithFix("set --ignore-daemonsets-utilization=true, and --ignore-mirror-pods-utilization=true for static pods"))
}
