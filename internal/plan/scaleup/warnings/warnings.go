// Package warnings says, with [About], what the input of a plan lacks.
package warnings

import (
	"fmt"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup/priority"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

// About says what the input lacks and how that affects the plan.
func About(c *state.Cluster) []string {
	s := c.Snapshot
	priorityExpander := slices.Contains(c.Options.ScaleUp.Expanders, plan.Priority)
	var all []string
	for _, missing := range []struct {
		kind cluster.Kind
		text string
	}{
		{cluster.Nodes, "the dump has no Nodes, so nothing is known of the room that there is; " +
			"add the output of kubectl get nodes -o yaml"},
		{cluster.Pods, "the dump has no Pods, so every node looks empty"},
		{cluster.PDBs, "the dump has no PodDisruptionBudgets, so removals may be optimistic"},
		{cluster.DaemonSets, "the dump has no DaemonSets, " +
			"so a new node's overhead is taken from the pods on existing ones"},
	} {
		if s.Access[missing.kind] == cluster.Absent {
			all = append(all, missing.text)
		}
	}
	// A controller reports its missing permissions as faults, and a single plan has only its warnings.
	if c.Eventually {
		for _, p := range rbac.Needs(rbac.Setup{PriorityExpander: priorityExpander}) {
			if s.Access[p.Kind] == cluster.Forbidden && !p.Optional {
				all = append(all, fmt.Sprintf("forbidden to list %s, so in this plan %s", p.Kind, p.Without))
			}
		}
	}
	if priorityExpander {
		if _, err := priority.Parse(s.Priorities); err != nil {
			all = append(all, fmt.Sprintf("the ConfigMap cluster-autoscaler-priority-expander is ignored: %v", err))
		}
	}
	return all
}
