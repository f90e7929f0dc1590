package replace

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// InterruptedPods is the demand of each node that has been given notice: the pods that their controllers will make anew.
// The drain is left to whoever gave the notice.
func InterruptedPods(in *state.Input) (demands []plan.Demand) {
	for _, n := range in.Snapshot.Nodes {
		if !in.Interrupted(n) {
			continue
		}
		d := plan.Demand{Cause: plan.ReasonInterrupted, Subject: cluster.Subject{Kind: cluster.SubjectNode, Name: n.Name}}
		if g := in.Snapshot.Member(n.Name).Group; g != nil {
			d.Avoid = g.ID
		}
		for _, p := range n.Pods {
			// A terminating pod has its replacement already, unless that needs its name.
			replaced := p.Terminating() && p.Owner.Kind != "StatefulSet"
			if plan.IsWorkload(p) && p.Owner.Kind != "" && !replaced && !in.Expendable(p.Class) {
				d.Pods = append(d.Pods, plan.Placeholders(p.Class, 1, in.Now)...)
			}
		}
		if len(d.Pods) > 0 {
			demands = append(demands, d)
		}
	}
	return demands
}

// Drained is the Source for a node that the cloud is about to take, once its pods have left. Most groups would make
// another in its place, on top of the one that its pods have been given.
func Drained(c *state.Cluster, candidate *disrupt.Candidate) *plan.Disruption {
	notice := candidate.Node.Notice
	if notice == nil || !notice.Final || len(candidate.Movable) > 0 {
		return nil
	}
	cause := cluster.Findingf(plan.ReasonInterrupted, "it has %s, and no pod is left to move", notice.Sign)
	return &plan.Disruption{Finding: cause, Deadline: c.Now}
}
