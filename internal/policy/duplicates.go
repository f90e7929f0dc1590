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
		return max(0, n-j.share(p))
	}
	return &Rule{
		Aim: Balance,
		concerns: func(c *cluster.Class) bool {
			return c.Owner.Kind != "" && !c.Daemon && !slices.Contains(a.ExcludeOwnerKinds, c.Owner.Kind)
		},
		Gravity: func(p Placed) int { return beyond(p.Pod, j.duplicatesOn(p.Class, p.At)) },
		Describe: func(p Placed) string {
			return fmt.Sprintf("%s runs %d pods of %s, and its share is %d", p.Node, j.duplicatesOn(p.Class, p.At), p.Owner, j.share(p.Pod))
		},
		harm:   func(p *cluster.Pod, on fit.NodeID) float64 { return float64(beyond(p, j.duplicatesOn(p.Class, on)+1)) },
		wants:  func(p *cluster.Pod, on fit.NodeID) bool { return j.duplicatesOn(p.Class, on) < j.share(p) },
		shared: func(p Placed) caseKey { return caseKey{owner: p.Owner} },
	}
}

func duplicate(c *cluster.Class, p *cluster.Pod) bool {
	return (p.Class == c || p.Owner.Name == c.Owner.Name && p.Owner == c.Owner && slices.Equal(p.Images, c.Images)) &&
		!p.Terminating() && !p.Finished()
}

func (j *Judge) duplicatesOn(c *cluster.Class, id fit.NodeID) (n int) {
	for _, p := range j.Engine.Pods(id) {
		n += one(duplicate(c, p))
	}
	return n
}

// share is the most duplicates that a node need have, if they were dealt out over the nodes that run one or can
// take one.
func (j *Judge) share(p *cluster.Pod) int {
	if share, ok := j.shares[p.Class]; ok {
		return share
	}
	size, nodes := 0, map[fit.NodeID]bool{}
	hosts := slices.Clone(j.landed[p.Owner])
	for _, sibling := range j.families[p.Owner] {
		if duplicate(p.Class, sibling.Pod) {
			size, hosts = size+1, append(hosts, sibling.At)
		}
	}
	among := slices.Clone(j.Targets)
	for i := range among {
		if among[i] = 0; i < len(j.selected) {
			among[i] = j.Targets[i] & j.selected[i]
		}
	}
	for _, id := range hosts {
		if among.Has(id) && !nodes[id] && j.duplicatesOn(p.Class, id) > 0 {
			nodes[id] = true
		}
	}
	for _, id := range j.Engine.Feasible(&cluster.Pod{Class: p.Class, Key: p.Key}, among, size) {
		nodes[id] = true
	}
	j.shares[p.Class] = (size + max(1, len(nodes)) - 1) / max(1, len(nodes))
	return j.shares[p.Class]
}

// Refresh drops what was worked out from the Targets and their free room.
func (j *Judge) Refresh() { clear(j.shares) }
