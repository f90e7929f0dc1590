package report

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// unscaled returns the nodes in no group by the object that their verdict blames, which a user takes for their group.
func (x *explainer) unscaled() map[string]herd {
	all := map[string]herd{}
	for _, n := range pick(x.Plan.Nodes, func(n *plan.NodeVerdict) bool { return n.Group == "" }) {
		name := n.Subject.Name
		if n.Subject.Kind == cluster.SubjectGroup && !slices.ContainsFunc(x.Plan.Groups, func(g plan.GroupVerdict) bool { return g.Group.ID == name }) {
			all[name] = append(all[name], n)
		}
	}
	return all
}

func unscaledGroup(name string, nodes herd) Explanation {
	first := nodes[0]
	return Explanation{
		Subject: Subject{groupKind, name}, Verdict: "unmanaged", why: whyOf(first.Finding), Also: []why{},
		Nodes: []bunch{{first.Node.Name, len(nodes), why{Reason: first.Reason, Message: "it is in no autoscaled group"}}},
	}
}
