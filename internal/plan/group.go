package plan

import (
	"cmp"
	"fmt"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const notReady = "not ready for scale-up"

func (g *group) refuse(summary string, f cluster.Finding) *Refusal {
	return &Refusal{Finding: f, Group: g.ID, Summary: summary}
}

func atMaximum(g *group) *Refusal {
	f := fixed(finding(ReasonAtMaximum, "it is at its maximum of %d", g.listed.Max), "raise the maximum of %s", g.ID)
	if g.Max < g.listed.Max {
		f.Message += ", with " + count(g.listed.Max-g.Max, "foreign machine")
	}
	return g.refuse("max node group size reached", f)
}

func (c *census) backoff(g *group) *Backoff {
	if b := g.memory.Backoff; b != nil && c.before(b.Until) {
		return b
	}
	return nil
}

// closed says why a group cannot grow at all, short of its limits.
func (c *census) closed(g *group) *Refusal {
	b, other := c.backoff(g), c.otherCluster(g)
	switch {
	case g.Fault != nil:
		return g.refuse(notReady, *g.Fault)
	case other != nil:
		return g.refuse(notReady, *other)
	case c.halted != nil:
		return g.refuse(notReady, *c.halted)
	case b != nil:
		f := finding(ReasonBackoff, "it is left alone until %s after a failure (%s): %s", clock(b.Until), cmp.Or(b.Failure.Code, string(b.Failure.Kind)), b.Failure.Message)
		f.Fix = b.Failure.Fix
		return g.refuse("in backoff after failed scale-up", f)
	case g.NoGrow != nil:
		return g.refuse(notReady, *g.NoGrow)
	case !g.healthy:
		return g.refuse(notReady, fixed(
			finding(ReasonGroupUnhealthy, "%d of its nodes are not ready and %d machines never joined", g.counts.Unready, g.counts.LongUnregistered),
			"mend or delete them, or raise --max-total-unready-percentage"))
	case g.overdue > 0:
		return g.refuse(notReady, finding(ReasonOverdue, "no node yet from %s after twice the usual boot time of %s",
			count(g.overdue, "machine"), span(g.bootTime)))
	case g.template == nil:
		return g.refuse(notReady, fixed(finding(ReasonNoTemplate, "the size of its nodes is unknown: it has none, and its definition does not say"),
			"give %s one node to learn from, or annotate it with capacity.cluster-autoscaler.kubernetes.io/cpu and /memory", g.ID))
	}
	return nil
}

func (c *census) groupVerdict(g *group) GroupVerdict {
	v := GroupVerdict{Group: g.Group, Price: g.price, Template: g.template, Counts: g.counts, Healthy: g.healthy, Backoff: c.backoff(g)}
	if g.Max != g.listed.Max {
		v.Group = new(*g.Group)
		v.Group.Max = g.listed.Max
	}
	if c.otherCluster(g) == nil {
		v.Warnings = appendFound(v.Warnings, c.foreignMachines(g))
		v.Warnings = appendFound(v.Warnings, c.stuckDeletions(g))
		v.Warnings = appendFound(v.Warnings, c.missingLabels(g))
	}
	switch closed := c.closed(g); {
	case closed != nil:
		v.Finding = closed.Finding
	case g.Target < g.Min:
		v.Finding = finding(ReasonBelowMinimum, "its size of %d is below its minimum of %d", g.Target, g.Min)
		if !c.Options.Grow.EnforceMinSize {
			v.Fix = "set --enforce-node-group-min-size to have it grown"
		}
	case g.NoShrink != nil:
		v.Finding = *g.NoShrink
	default:
		v.Finding = finding(ReasonHealthy, "%s ready", count(g.counts.Ready, "node"))
		for _, part := range []struct {
			n    int
			text string
		}{
			{g.counts.Arriving, "on the way"}, {g.counts.Unready, "not ready"}, {g.counts.Leaving, "leaving"},
			{g.counts.Failed, "failed"}, {g.counts.Elsewhere, "with a node that is not in this cluster"},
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
// tied to their machines.
func (c *census) nameTrouble(g *group, f *cluster.Finding) {
	var down, untied []string
	for _, n := range g.nodes {
		if n.state == NodeUnready {
			down = append(down, n.Name)
		}
	}
	for _, m := range g.resembled {
		if !c.before(m.askedAt().Add(g.provisionTime)) {
			untied = append(untied, m.ID)
		}
	}
	switch {
	case len(down) > 0:
		*f = fixed(finding(ReasonNodesNotReady, "%s; down: %s", f.Message, some(down, ", ")), "repair those nodes, or delete their machines")
	case len(untied) > 0:
		*f = finding(cluster.ReasonProviderIDMismatch, "%s; a node looks like machine %s, but is not tied to it", f.Message, some(untied, ", "))
		f.Fix = "have the kubelet or the cloud controller manager give the node its machine's provider ID"
	}
}

// removing counts the group's nodes that are on their way out and still in its target.
func (c *census) removing(g *group) (n int) {
	for _, member := range g.nodes {
		if member.state == NodeLeaving && member.instance.State != cluster.Deleting && c.Memory.Removing[member.Name] < Deleting {
			n++
		}
	}
	return n
}

func (c *census) disruptionPaused() bool {
	p := c.Snapshot.Pause
	return p.Set && (p.Until.IsZero() || c.before(p.Until))
}
