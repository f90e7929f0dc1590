package report

import (
	"regexp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/plan"
)

var scalableName = regexp.MustCompile(`\bMachine(Set|Deployment|Pool)/[-.\w]+/[-.\w]*\w`)

// unscaled returns the nodes in no group by the object that their verdict blames, which a user takes for their group.
func (x *explainer) unscaled() map[string]herd {
	all := map[string]herd{}
	for _, n := range pick(x.Plan.Nodes, func(n *plan.NodeVerdict) bool { return n.Group == "" }) {
		if name := scalableName.FindString(n.Message); name != "" && !slices.ContainsFunc(x.Plan.Groups, func(g plan.GroupVerdict) bool { return g.Group.ID == name }) {
			all[name] = append(all[name], n)
		}
	}
	return all
}

func unscaledGroup(name string, nodes herd) Explanation {
	first := nodes[0]
	return Explanation{
		Subject: Subject{groupKind, name}, Verdict: "unmanaged", why: why(first.Finding), Also: []why{},
		Nodes: []bunch{{first.Node.Name, len(nodes), why{Reason: first.Reason, Message: "it is in no autoscaled group"}}},
	}
}
