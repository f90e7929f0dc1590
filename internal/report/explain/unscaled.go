package explain

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
)

// unscaled returns the nodes in no group by the object that their verdict blames, which a user takes for their group.
func (x *explainer) unscaled() map[string]report.NodeList {
	all := map[string]report.NodeList{}
	for _, n := range list.Pick(x.Plan.Nodes, func(n *plan.NodeVerdict) bool { return n.Group == "" }) {
		name := n.Subject.Name
		if n.Subject.Kind == cluster.SubjectGroup &&
			!slices.ContainsFunc(x.Plan.Groups, func(g plan.GroupVerdict) bool { return g.Group.ID == name }) {
			all[name] = append(all[name], n)
		}
	}
	return all
}

func unscaledGroup(name string, nodes report.NodeList) Answer {
	first := nodes[0]
	ungrouped := report.Why{Reason: first.Reason, Message: "it is in no autoscaled group"}
	return Answer{
		Subject: Subject{Kind: cluster.SubjectGroup, Name: name},
		Verdict: "unmanaged", Why: report.WhyOf(first.Finding), Also: []report.Why{},
		Nodes: []nameAndCount{{Name: first.Node.Name, Count: len(nodes), Why: ungrouped}},
	}
}
