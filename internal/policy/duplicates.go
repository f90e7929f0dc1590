package policy

import (
	"fmt"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

func (j *Judge) duplicates(a Duplicates) *Rule {
	// beyond is how far a node with so many duplicates is over its share.
	beyond := func(p *cluster.Pod, n int) int {
		if n < 2 {
			return 0
		}
		return max(0, n-j.share(p).reachable)
	}
	return &Rule{
		Aim: Balance,
		concerns: func(c *cluster.Class) bool {
			return c.Owner.Kind != "" && !c.Daemon && !slices.Contains(a.ExcludeOwnerKinds, c.Owner.Kind)
		},
		Gravity: func(p Placed) int {
			if j.ceilingOf(p.Class)[p.At] < 2 {
				return 0
			}
			n := j.duplicatesOn(p.Class, p.At)
			if n < 2 || j.Underway {
				return beyond(p.Pod, n)
			}
			return max(0, n-j.share(p.Pod).even)
		},
		Describe: func(p Placed) string {
			return fmt.Sprintf("%s runs %d pods of %s, and its share is %d", p.Node, j.duplicatesOn(p.Class, p.At), p.Owner, j.share(p.Pod).even)
		},
		harm:   func(p *cluster.Pod, on fit.NodeID) float64 { return float64(beyond(p, j.duplicatesOn(p.Class, on)+1)) },
		wants:  func(p *cluster.Pod, on fit.NodeID) bool { return beyond(p, j.duplicatesOn(p.Class, on)+1) == 0 },
		shared: func(p Placed) caseKey { return caseKey{owner: p.Owner} },
	}
}

// ceiling bounds an owner's pods on each node from above. It only ever rises, so it needs no undo, and it spares
// nearly every walk over a node's pods.
type ceiling map[fit.NodeID]int32

// ceilings holds one for each owner.
type ceilings struct {
	byOwner map[cluster.Owner]ceiling
	byClass map[*cluster.Class]ceiling
}

func (j *Judge) ceilingOf(c *cluster.Class) ceiling {
	x := &j.ceilings
	if x.byClass == nil {
		x.byOwner, x.byClass = map[cluster.Owner]ceiling{}, map[*cluster.Class]ceiling{}
		for id := range fit.NodeID(len(j.Snapshot.Nodes)) {
			for _, p := range j.Engine.Pods(id) {
				if j.Only == nil || j.Only[p.Namespace] {
					j.ceilingOf(p.Class)[id]++
				}
			}
		}
	}
	found := x.byClass[c]
	if found == nil {
		if found = x.byOwner[c.Owner]; found == nil {
			found = ceiling{}
			x.byOwner[c.Owner] = found
		}
		x.byClass[c] = found
	}
	return found
}

func duplicate(c *cluster.Class, p *cluster.Pod) bool {
	return (p.Class == c || p.Owner == c.Owner && slices.Equal(p.Images, c.Images)) &&
		!p.Terminating() && !p.Finished()
}

func (j *Judge) duplicatesOn(c *cluster.Class, id fit.NodeID) (n int) {
	most, pods := int(j.ceilingOf(c)[id]), j.Engine.Pods(id)
	for i := 0; i < len(pods) && n < most; i++ {
		n += one(duplicate(c, pods[i]))
	}
	return n
}

// share is the most duplicates that a node need have, if they were dealt out over the nodes that run one and those
// that could. Moves aim at the reachable share, which counts only nodes that can take one now. The even share counts
// full nodes too, and a pod beyond it is a violation.
type share struct{ reachable, even int }

func (j *Judge) share(p *cluster.Pod) share {
	if s, ok := j.shares[p.Class]; ok {
		return s
	}
	size, nodes := 0, map[fit.NodeID]bool{}
	for _, sibling := range j.families[p.Owner] {
		size += one(duplicate(p.Class, sibling.Pod))
	}
	each := func() int { return (size + max(1, len(nodes)) - 1) / max(1, len(nodes)) }
	among := slices.Clone(j.Targets)
	for i := range among {
		if among[i] = 0; i < len(j.selected) {
			among[i] = j.Targets[i] & j.selected[i]
		}
	}
	for _, id := range j.Engine.Feasible(&cluster.Pod{Class: p.Class, Key: p.Key}, among, size) {
		nodes[id] = true
	}
	for id := range j.ceilingOf(p.Class) {
		if len(nodes) < size && among.Has(id) && j.duplicatesOn(p.Class, id) > 0 {
			nodes[id] = true
		}
	}
	s := share{reachable: each()}
	for id := range among.All {
		if len(nodes) >= size {
			break
		}
		if j.Engine.Selects(p.Class, id) && fit.Admits(p.Class, j.Engine.Node(id)) {
			nodes[id] = true
		}
	}
	s.even = each()
	j.shares[p.Class] = s
	return s
}

// Refresh drops what was worked out from the Targets and their free room.
func (j *Judge) Refresh() { clear(j.shares) }
