package disrupt

import (
	"slices"
	"strconv"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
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
