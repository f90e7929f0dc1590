package replace

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Source proposes a node that is unhealthy, asked for, outdated or too old. Of several causes it gives the most pressing
// that the Gate lets through.
func Source(c *state.Cluster, candidate *disrupt.Candidate) *plan.Disruption {
	n := candidate.Node
	var held *plan.Disruption
	for _, cause := range [...]*cluster.Finding{unhealthy(c, n), requested(n), outdated(c, n), expired(c, n)} {
		if cause == nil {
			continue
		}
		d := &plan.Disruption{Finding: *cause, CapacityFirst: true}
		if Gate(c, cause.Reason, n) == nil {
			return d
		}
		held = cmp.Or(held, d)
	}
	return held
}

func unhealthy(c *state.Cluster, n *state.Node) *cluster.Finding {
	o := &c.Options.Replace
	if !o.Repair || !isUnhealthy(n) || n.Problem.Since.IsZero() || c.Before(n.Problem.Since.Add(o.RepairAfter)) {
		return nil
	}
	return new(cluster.Findingf(plan.ReasonUnhealthy, "it has had the condition %s for over %s",
		n.Problem.Condition, text.Duration(o.RepairAfter)))
}

// isUnhealthy leaves out the nodes of which such conditions are to be expected.
func isUnhealthy(n *state.Node) bool {
	return n.Problem != nil && (n.State == plan.NodeReady || n.State == plan.NodeUnready)
}

func requested(n *state.Node) *cluster.Finding {
	if n.Replace == "" || strings.EqualFold(n.Replace, "false") {
		return nil
	}
	return new(cluster.Findingf(plan.ReasonRequested, "it is annotated %s", cluster.ReplaceAnnotation))
}

// requestedAt reads a node's annotation. The time is zero for a plain "true".
func requestedAt(n *state.Node) (at time.Time, valid bool) {
	at, err := time.Parse(time.RFC3339, n.Replace)
	return at, err == nil || strings.EqualFold(n.Replace, "true")
}

func outdated(c *state.Cluster, n *state.Node) *cluster.Finding {
	if !c.Options.Replace.Outdated {
		return nil
	}
	if how := cmp.Or(n.Instance.Outdated, otherLabel(n, n.Group.Group)); how != "" {
		return new(cluster.Findingf(plan.ReasonOutdated, "it is outdated: %s", how))
	}
	return nil
}

// otherLabel names a label to which a group's template gives another value than the node has, or is empty. Templates
// guess at Kubernetes' own labels, such as the zone, so of those only the instance type counts.
func otherLabel(n *state.Node, g *cluster.Group) string {
	if !g.OutdatedByLabels || g.Template == nil {
		return ""
	}
	for _, key := range slices.Sorted(maps.Keys(g.Template.Labels)) {
		guessed := strings.Contains(key, "kubernetes.io/") && key != corev1.LabelInstanceTypeStable
		if has, want := n.Labels[key], g.Template.Labels[key]; !guessed && has != "" && want != "" && has != want {
			return fmt.Sprintf("its label %s is %s, not %s", key, has, want)
		}
	}
	return ""
}

// expired gives each node a fixed moment in the last tenth of its lifetime, so that nodes which came together do not go
// together. The jobs that it runs at that moment may use the rest of its lifetime to finish.
func expired(c *state.Cluster, n *state.Node) *cluster.Finding {
	maxAge := plan.Override(n.Group.Settings.MaxNodeAge, c.Options.Replace.MaxAge)
	if maxAge <= 0 || n.Created.IsZero() {
		return nil
	}
	born := state.NotAfter(cmp.Or(n.Instance.Created, n.Created), n.Created) // a machine may have registered again
	h := fnv.New32a()
	h.Write([]byte(n.Name))
	early := maxAge / 10_000 * time.Duration(h.Sum32()%1000)
	due, end := born.Add(maxAge-early), born.Add(maxAge)
	awaited := func(p *cluster.Pod) bool { return plan.IsWorkload(p) && c.Before(disrupt.WaitForJob(c, p, due)) }
	if c.Before(due) || c.Before(end) && slices.ContainsFunc(n.Pods, awaited) {
		return nil
	}
	return new(cluster.Findingf(plan.ReasonExpired, "it is near or past the maximum age of %s", text.Span(maxAge)))
}

// Gate leaves a node to whoever else replaces it, and calls off a replacement whose cause has gone.
func Gate(c *state.Cluster, cause cluster.Reason, n *state.Node) *cluster.Finding {
	removal := c.Memory.Removals[n.Name]
	_, asked := requestedAt(n)
	switch {
	case cause == plan.ReasonRequested && !asked && requested(n) != nil:
		return new(cluster.Findingf(plan.ReasonReplacementWithdrawn,
			"the value %.40q is neither true nor an RFC 3339 time, so it asks for nothing", n.Replace).
			WithCommand("bellows replace %s", n.Name).AsFault())
	case cause == plan.ReasonRequested && !asked:
		return new(cluster.Findingf(plan.ReasonReplacementWithdrawn, "its replacement is no longer asked for"))
	case cause == plan.ReasonUnhealthy && n.Problem == nil && !removal.Evicting():
		return new(cluster.Findingf(plan.ReasonReplacementWithdrawn, "it is healthy again"))
	case cause == plan.ReasonUnhealthy && n.Instance.RepairedBy != "":
		return leftTo(n.Instance.RepairedBy, n)
	case cause == plan.ReasonUnhealthy && n.Unschedulable && removal == nil: // as for a reboot or an upgrade
		return leftTo("whoever cordoned it", n)
	case cause == plan.ReasonOutdated && n.Instance.UpdatedBy != "":
		return leftTo(n.Instance.UpdatedBy, n)
	}
	return nil
}

func leftTo(whom string, n *state.Node) *cluster.Finding {
	return new(cluster.Findingf(plan.ReasonReplacedElsewhere, "it is left to %s", whom).
		WithFix("if that does not replace it").WithCommand("bellows replace %s", n.Name))
}
