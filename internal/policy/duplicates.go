package policy

import (
	"fmt"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

func (j *Judge) duplicates(a Duplicates) *Rule {
	j.countsDuplicates = true
	// beyond is how far a node with so many duplicates is over its share.
	beyond := func(p *cluster.Pod, n int) int {
		if n < 2 {
			return 0
		}
		return max(0, n-j.share(p).reachable)
	}
	return &Rule{
		Aim: Balance, perFleet: true,
		concerns: func(c *cluster.Class) bool {
			return c.Owner.Kind != "" && !c.Daemon && !c.OwnedBy(a.ExcludeOwnerKinds...)
		},
		Gravity: func(p Placed) int {
			n := j.duplicatesOn(p.Pod.Class, p.At)
			if n < 2 || j.Underway {
				return beyond(p.Pod, n)
			}
			return max(0, n-j.share(p.Pod).even)
		},
		Describe: func(p Placed) string {
			return fmt.Sprintf("%s runs %d pods of %s, and its share is %d", p.Pod.Node,
				j.duplicatesOn(p.Pod.Class, p.At), p.Pod.Owner, j.share(p.Pod).even)
		},
		harm:   func(p *cluster.Pod, on fit.NodeID) float64 { return float64(beyond(p, j.duplicatesOn(p.Class, on)+1)) },
		wants:  func(p *cluster.Pod, on fit.NodeID) bool { return beyond(p, j.duplicatesOn(p.Class, on)+1) == 0 },
		shared: func(p Placed) caseKey { return caseKey{owner: p.Pod.Owner} },
	}
}

// roll lists the pods that are or have been on each node, by owner. It only ever grows, so it needs no undo, and it
// spares a look at the pods of other owners.
type roll struct {
	byOwner   map[cluster.Owner]int32
	byClass   map[*cluster.Class]int32
	nodes     [][]entry
	hosts     []fit.Set      // by owner
	last      *cluster.Class // that was asked about, and its owner
	lastOwner int32
}

type entry struct {
	owner int32
	pod   *cluster.Pod
}

func (x *roll) owner(c *cluster.Class) int32 {
	if c == x.last {
		return x.lastOwner
	}
	n, ok := x.byClass[c]
	if !ok {
		n, ok = x.byOwner[c.Owner]
		if !ok {
			n = int32(len(x.hosts))
			x.hosts = append(x.hosts, make(fit.Set, 0, len(x.nodes)/64+1))
			x.byOwner[c.Owner] = n
		}
		x.byClass[c] = n
	}
	x.last, x.lastOwner = c, n
	return n
}

func (x *roll) add(p *cluster.Pod, id fit.NodeID) {
	for int(id) >= len(x.nodes) {
		x.nodes = append(x.nodes, nil)
	}
	owner := x.owner(p.Class)
	x.nodes[id] = append(x.nodes[id], entry{owner, p})
	x.hosts[owner].Add(id)
}

// roll is called when first needed, and must be before any pod that it should know is lifted.
func (j *Judge) roll() *roll {
	if j.called == nil {
		j.called = &roll{
			byOwner: map[cluster.Owner]int32{}, byClass: map[*cluster.Class]int32{},
			nodes: make([][]entry, len(j.Snapshot.Nodes)),
		}
		for id := range fit.NodeID(len(j.Snapshot.Nodes)) {
			pods := j.Engine.Pods(id)
			if j.Only == nil {
				j.called.nodes[id] = make([]entry, 0, len(pods))
			}
			for _, p := range pods {
				if j.Only == nil || j.Only[p.Namespace] {
					j.called.add(p, id)
				}
			}
		}
	}
	return j.called
}

func duplicate(c *cluster.Class, p *cluster.Pod) bool {
	return (p.Class == c || p.Owner == c.Owner && slices.Equal(p.Images, c.Images)) &&
		!p.Terminating() && !p.Finished()
}

func (j *Judge) duplicatesOn(c *cluster.Class, id fit.NodeID) (n int) {
	x := j.roll()
	owner := x.owner(c)
	if !x.hosts[owner].Has(id) {
		return 0
	}
	for _, e := range x.nodes[id] {
		if e.owner == owner && duplicate(c, e.pod) && slices.Contains(j.Engine.Pods(id), e.pod) {
			n++
		}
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
	size := 0
	for _, sibling := range j.families[p.Owner] {
		size += one(duplicate(p.Class, sibling.Pod))
	}
	j.among = append(j.among[:0], j.Targets...)
	among := j.among
	for i := range among {
		among[i] = 0
		if i < len(j.selected) {
			among[i] = j.Targets[i] & j.selected[i]
		}
	}
	for id := fit.NodeID(len(j.Snapshot.Nodes)); int(id) < 64*len(among); id++ {
		if j.Targets.Has(id) && j.selects(id) {
			among.Add(id)
		}
	}
	nodes := 0
	count := func(id fit.NodeID) {
		among.Delete(id)
		nodes++
	}
	each := func() int { return (size + max(1, nodes) - 1) / max(1, nodes) }
	owner := j.roll().owner(p.Class)
	for id := range j.roll().hosts[owner].All {
		if nodes < size && among.Has(id) && j.duplicatesOn(p.Class, id) > 0 {
			count(id)
		}
	}
	for _, id := range j.Engine.Feasible(&cluster.Pod{Class: p.Class, Key: p.Key}, among, size-nodes) {
		count(id)
	}
	s := share{reachable: each()}
	for id := range among.All {
		if nodes >= size {
			break
		}
		nodes += one(j.Engine.Selects(p.Class, id) && fit.Admits(p.Class, j.Engine.Node(id)))
	}
	s.even = each()
	j.shares[p.Class] = s
	return s
}

// Refresh drops what was worked out from the Targets and their free room.
func (j *Judge) Refresh() { clear(j.shares) }
