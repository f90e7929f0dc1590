// Package misfit words why a pod fits no group's new node, and what may be done about it.
package misfit

import (
	"fmt"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// TemplateFix is the fix for a pod that may fit a group's real nodes though it does not fit the template, or "".
func TemplateFix(g *state.Group, p *cluster.Pod) string {
	switch {
	case g.NewNode.Unschedulable:
		return fmt.Sprintf("uncordon a node of %s, or set --scale-from-unschedulable", g.ID)
	case g.ResourceTag != "" && len(g.Nodes) == 0:
		for name, amount := range p.Requests.All {
			// A provider knows which machines have GPUs.
			if amount > 0 && g.NewNode.Allocatable.Get(name) == 0 && !strings.HasSuffix(string(name), "/gpu") {
				separator := g.ResourceTag[len(g.ResourceTag)-1:] // Azure's tags have no slash
				return fmt.Sprintf("if the nodes of %s will have %s, give it the tag %s", g.ID, name,
					g.ResourceTag+strings.ReplaceAll(string(name), "/", separator))
			}
		}
	case p.Requests.Ephemeral > 0 && g.NewNode.Allocatable.Ephemeral == 0 && len(g.Nodes) == 0:
		return fmt.Sprintf("give %s one node to learn its disk from, or annotate it with "+
			"capacity.cluster-autoscaler.kubernetes.io/ephemeral-disk", g.ID)
	}
	return ""
}

// Summary gives each different objection once, with the groups that it holds for.
func Summary(all []plan.Rejection) string {
	var messages, parts []string
	groups := map[string][]string{}
	for _, r := range all {
		groups[r.Message] = append(groups[r.Message], r.Group)
		if len(groups[r.Message]) == 1 {
			messages = append(messages, r.Message)
		}
	}
	for _, message := range messages {
		parts = append(parts, fmt.Sprintf("%s (%s)", message, text.Some(groups[message], ", ")))
	}
	return text.Some(parts, "; ")
}
