package disrupt

import (
	"slices"
	"strconv"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

const (
	// restPerPod and longestRest space the plans of a mass scale-down.
	restPerPod  = 20 * time.Millisecond
	longestRest = time.Minute
)

// Rest is how long a plan may stand although the cluster changes. Each plan finds a place for every pod of the nodes
// that are unneeded or leaving, and the more there are, the longer they take to drain. So plans at a fixed interval
// would cost the square of their number. A plan with 500 such pods rests for 10 s, and one with 3,000 or more for a
// minute. A timer that ends has a new plan made all the same, so no node is removed on the word of an old one.
func Rest(p *plan.ScaleDownPlan) time.Duration {
	pods := 0
	for _, d := range p.Disruptions {
		pods += len(d.Moves)
	}
	for i := range p.Nodes {
		if p.Nodes[i].State != plan.NodeLeaving {
			continue
		}
		for _, pod := range p.Nodes[i].Node.Pods {
			if plan.IsWorkload(pod) {
				pods++
			}
		}
	}
	return min(longestRest, time.Duration(pods)*restPerPod)
}

const (
	// standingScans is how many scans a plan may stand for while pods come and go.
	standingScans = 6
	// standingShare keeps that to so small a part of the unneeded time, since a timer may be stopped that much later.
	standingShare = 10
)

// Stands reports whether a plan of some age will do for another scan, when nothing but pods and their controllers and
// PDBs have changed. On a working cluster they do so before every scan, and mostly on nodes that stay anyway. The plan
// stands if nothing asks for room, no node is kept for what other nodes run, and each node whose pods have changed
// either was and is above the threshold, or has only lost pods while its timer runs.
//
// That leaves for a later scan the choice of surplus nodes, and the news that an unneeded node is needed after all. As
// with Rest, a timer that ends has a new plan made.
func Stands(c *state.Cluster, p *plan.ScaleDownPlan, age, scan time.Duration) bool {
	if age >= standingScans*scan || len(c.Snapshot.Pending)+len(c.Verdicts) > 0 || c.Policy != nil ||
		c.Consolidating() || len(p.ForRunningPods) > 0 || len(p.Nodes) != len(c.Nodes) {
		return false
	}
	for _, g := range c.Groups {
		if standingShare*(age+scan) > plan.Override(g.Options.UnneededTime, c.Options.ScaleDown.UnneededTime) {
			return false
		}
	}
	rules, devices := &Rules{State: c}, devicesInUse(c.Snapshot)
	for i, n := range c.Nodes {
		was := &p.Nodes[i]
		switch {
		case was.Remove || was.Replace != nil || was.State != n.State || hangsOnOthers(was.Reason):
			return false
		case n.Group == nil || slices.Equal(was.Node.Pods, n.Pods):
		case was.Reason == plan.ReasonNotUnneededLongEnough || was.Reason == plan.ReasonCoolingDown:
			if slices.ContainsFunc(n.Pods, func(p *cluster.Pod) bool { return isNewTo(was.Node, p) }) {
				return false
			}
		case !isBusy(was.Finding) && !slices.ContainsFunc(was.Also, isBusy):
			return false
		default:
			if u := rules.utilization(n, devices); u.ratio <= u.Threshold || !plan.InUse(n.Node) {
				return false
			}
		}
	}
	return true
}

// hangsOnOthers reports whether a pod that starts or ends on another node may lift the reason why a node is kept.
func hangsOnOthers(reason cluster.Reason) bool {
	return slices.Contains([]cluster.Reason{
		plan.ReasonNoPlace, plan.ReasonTightFit, plan.ReasonDestination, plan.ReasonWantedByPending, plan.ReasonDeferred,
		plan.ReasonBlockedByPDB,
	}, reason)
}

func isBusy(f cluster.Finding) bool { return f.Reason == plan.ReasonBusy }

// isNewTo reports whether a node did not have a pod, or had it with another spec.
func isNewTo(n *cluster.Node, p *cluster.Pod) bool {
	return !slices.ContainsFunc(n.Pods, func(had *cluster.Pod) bool { return had.Class == p.Class && had.UID == p.UID })
}

// SoftTaint is the value that a node's soft taint should have. An empty one takes the taint off.
type SoftTaint struct {
	Node   *cluster.Node
	Value  string
	Closed bool // its effect is to be NoSchedule
}

// SoftTaints lists the writes that make the soft taints follow the unneeded and the surplus nodes. Wrong taints come
// first: after a restart they would end a timer early, while a missing one only starts it again.
func SoftTaints(nodes []*cluster.Node, unneeded []plan.Disruption, surplus []string,
	removing func(node string) bool,
) []SoftTaint {
	want, closed := map[string]string{}, map[string]bool{}
	for _, name := range surplus {
		want[name] = cluster.SurplusValue
	}
	for _, d := range unneeded {
		want[d.Node] = strconv.FormatInt(d.Since.Unix(), 10) // whoever reads it back rounds up
		closed[d.Node] = d.Closed
	}
	var wrong, missing, hints []SoftTaint
	for _, n := range nodes {
		value := want[n.Name]
		switch t := n.Taint(cluster.SoftTaint); {
		case removing(n.Name):
		case t == nil && value == cluster.SurplusValue:
			hints = append(hints, SoftTaint{n, value, false})
		case t == nil && value != "":
			missing = append(missing, SoftTaint{n, value, closed[n.Name]})
		case t != nil && (value == "" || t.Value != value || n.Closed() != closed[n.Name]):
			wrong = append(wrong, SoftTaint{n, value, closed[n.Name]})
		}
	}
	return slices.Concat(wrong, missing, hints)
}
