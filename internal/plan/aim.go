package plan

import (
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// aim is the fleet that consolidation chose last. Until it is reached, it keeps the next plan from choosing another
// that is merely as good, which would start the timers again or leave new nodes unused. Once it is reached, it keeps
// the pods that have just moved from being moved again for whatever chance has left over.
type aim struct {
	Sizes     map[string]int `json:"sizes"`            // of the groups, without the nodes that are leaving
	Situation uint64         `json:"situation,string"` // that it was chosen for
	Since     time.Time      `json:"since"`            // when a fleet was first chosen for that situation
	Final     bool           `json:"final"`            // nothing cut the search short
}

// situation is a digest of all that the choice of a fleet rests on, and that reaching the fleet does not change:
// the pods, what each group offers, the nodes that must stay, and the flags, which a restart may change.
func (k *consolidator) situation(candidates []*candidate) (sum uint64) {
	add := func(facts ...any) {
		h := fnv.New64a()
		_, _ = fmt.Fprintln(h, facts...)
		sum += h.Sum64()
	}
	count := func(pods []*cluster.Pod) {
		for _, p := range pods {
			if isWorkload(p) && !p.Terminating() {
				sum += p.Hash
			}
		}
	}
	free := make(map[*node]bool, len(candidates))
	for _, c := range candidates {
		free[c.node] = c.free()
	}
	count(k.Snapshot.Pending)
	for _, n := range k.nodes {
		if count(n.Pods); n.state == NodeReady && !free[n] && k.Nodes[n.id].Reason != ReasonAtMinimum {
			add(n.Name, n.Unschedulable)
		}
	}
	for _, o := range k.market.offers {
		add(o.ID, o.Min, o.Max, o.Definition, o.price.Hourly, k.trusts(o))
	}
	add(k.Snapshot.Priorities, k.Options.Consolidate, k.Options.Limits, k.Options.Grow.Expanders)
	return sum
}

// reached reports whether the cluster is as the last search wanted it, and nothing has changed since.
func (k *consolidator) reached(situation uint64) bool {
	was := k.Memory.aim
	return was != nil && was.Final && was.Situation == situation &&
		!slices.ContainsFunc(k.groups, func(g *group) bool { return k.staying(g) != was.Sizes[g.ID] })
}

// tookMoved reports whether a node has taken pods on the way to this situation's fleet. If that way was cut short, as
// when the last node is given back, what is left is mended without moving them again.
func (k *consolidator) tookMoved(c *candidate, situation uint64) bool {
	was := k.Memory.aim
	return was != nil && was.Final && was.Situation == situation && !c.since.Before(k.Now) &&
		slices.ContainsFunc(c.movable, func(p *cluster.Pod) bool { return p.Created.After(was.Since) })
}

// staying is the size that a group has if nothing more is done.
func (s *shrinkage) staying(g *group) int { return g.Target - g.hopeless - s.going[g] }
