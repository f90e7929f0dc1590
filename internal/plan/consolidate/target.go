package consolidate

import (
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// situation is a digest of all that the choice of a fleet rests on, and that reaching the fleet does not change:
// the pods, what each group offers, the nodes that must stay, and the flags, which a restart may change.
func (k *consolidation) situation(candidates []*disrupt.Candidate) (sum uint64) {
	add := func(facts ...any) {
		h := fnv.New64a()
		_, _ = fmt.Fprintln(h, facts...)
		sum += h.Sum64()
	}
	count := func(pods []*cluster.Pod) {
		for _, p := range pods {
			if plan.IsWorkload(p) && !p.Terminating() {
				sum += p.Hash
			}
		}
	}
	free := make(map[*state.Node]bool, len(candidates))
	for _, c := range candidates {
		free[c.Node] = c.Free()
	}
	count(k.state.Snapshot.Pending)
	for _, n := range k.state.Nodes {
		count(n.Pods)
		if n.State == plan.NodeReady && !free[n] && k.round.Plan.Nodes[n.ID].Reason != plan.ReasonAtMinimum {
			add(n.Name, n.Unschedulable)
		}
	}
	for _, o := range k.catalog.Options {
		add(o.Group.ID, o.Group.Min, o.Group.Max, o.Group.Definition, o.Group.NodePrice.Hourly, k.mayUse(o))
	}
	add(k.state.Snapshot.Priorities, k.state.Options.Consolidate, k.state.Options.Limits, k.state.Options.ScaleUp.Expanders)
	return sum
}

// reached reports whether the cluster is as the last search wanted it, and nothing has changed since.
func (k *consolidation) reached(situation uint64) bool {
	was := k.state.Memory.TargetFleet
	return was != nil && was.Final && was.Situation == situation &&
		!slices.ContainsFunc(k.state.Groups, func(g *state.Group) bool { return staying(k.round, g) != was.Sizes[g.ID] })
}

// tookMoved reports whether a node has taken pods on the way to this situation's fleet. If that way was cut short, as
// when the last node is given back, what is left is mended without moving them again.
func (k *consolidation) tookMoved(c *disrupt.Candidate, situation uint64) bool {
	was := k.state.Memory.TargetFleet
	return was != nil && was.Final && was.Situation == situation && !c.Since.Before(k.state.Now) &&
		slices.ContainsFunc(c.Movable, func(p *cluster.Pod) bool { return p.Created.After(was.Since) })
}

// staying is the size that a group has if nothing more is done.
func staying(s *disrupt.Round, g *state.Group) int { return g.Target - g.Unusable - s.Going[g] }
