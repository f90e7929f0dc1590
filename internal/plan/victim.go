package plan

import (
	"maps"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// choose returns the candidates that can all go together, and gives the others their verdicts.
//
// It first finds a set whose pods fit on paper, then rehearses the drain as the scheduler would see it and drops
// nodes until that succeeds. A victim stays on the board, closed, since the scheduler still counts it as a topology
// domain when it places the victim's pods.
func (s *shrinkage) choose(candidates []*candidate) []*candidate {
	keepers := slices.Clone(s.open)
	for _, c := range candidates {
		keepers.Delete(c.id)
	}
	wanted := s.serveFirst(keepers, s.open)
	if slices.ContainsFunc(s.Snapshot.Pending, func(p *cluster.Pod) bool { return coupled(p.Class) }) {
		maps.Copy(wanted, grow(s.Input).awaited)
	}
	candidates = slices.DeleteFunc(candidates, func(c *candidate) bool {
		if p := wanted[c.id]; p != nil {
			c.keep(finding(ReasonWantedByPending, "the pending pod %s fits on it", p.Key))
			keepers.Add(c.id)
		}
		return wanted[c.id] != nil
	})
	// The pods of nodes that are leaving already have been promised room.
	var leaving []*candidate
	for _, n := range s.nodes {
		if n.state == NodeLeaving {
			leaving = append(leaving, &candidate{node: n, contents: s.inspect(n.Pods)})
		}
	}
	start := s.Mark()
	p := &paper{shrinkage: s, keepers: keepers, undecided: candidates, guests: map[fit.NodeID][]*cluster.Pod{}, size: s.lasting()}
	for _, c := range leaving {
		p.size.add(c.Node, -1)
		p.rehouse(c)
	}
	victims := p.pick()
	if s.Undo(start); s.onPaper {
		for _, v := range victims {
			v.moves = make([]Move, len(v.movable)) // only their number is of use
		}
		return s.whole(victims)
	}
	return s.keepTimers(leaving, victims)
}

// prove drops victims until the rest pass every check together.
func (s *shrinkage) prove(leaving, victims []*candidate) []*candidate {
	for victims = slices.Clone(victims); ; {
		before := len(victims)
		if victims = s.whole(s.rehearse(leaving, s.uphold(victims))); len(victims) == before {
			return victims
		}
	}
}

// keepTimers is prove, but lets no newcomer displace a victim whose timer runs. Otherwise two nodes of which only one
// can go may take each other's place at every scan, and neither ever goes.
func (s *shrinkage) keepTimers(leaving, victims []*candidate) []*candidate {
	isNew := func(v *candidate) bool { return !v.since.Before(s.Now) }
	timed := func(some []*candidate) []*candidate { return slices.DeleteFunc(slices.Clone(some), isNew) }
	going := s.prove(leaving, victims)
	old, left := timed(victims), len(timed(going))
	if left == len(old) || len(old) == len(victims) {
		return going
	}
	if old = s.prove(leaving, old); len(old) <= left {
		return going
	}
	for _, v := range going {
		if isNew(v) {
			v.keep(finding(ReasonDeferred, "it is looked at once the nodes that have been unneeded for longer have gone"))
		}
	}
	return old
}

// paper picks victims by first fit.
type paper struct {
	*shrinkage

	keepers   fit.Set
	undecided []*candidate // the most worthwhile first
	hosts     []*candidate // candidates that were given other candidates' pods
	guests    map[fit.NodeID][]*cluster.Pod
	size      totals
	moved     int // pods, off the victims so far
}

// moveBudget bounds the work of one plan, whose every move is rehearsed. It is hours of draining.
const moveBudget = 8000

// pick tries the candidates in order. Where their pods need more room, the least worthwhile candidate that has it
// becomes a host. Hosts get their own turn last, guests and all.
func (p *paper) pick() []*candidate {
	var victims []*candidate
	for len(p.undecided)+len(p.hosts) > 0 {
		queue := &p.undecided
		if len(p.undecided) == 0 {
			queue = &p.hosts
		}
		c := (*queue)[0]
		*queue = (*queue)[1:]
		if why := p.try(c); why != nil {
			if c.keep(*why); c.state == NodeReady {
				p.keepers.Add(c.id)
			}
			continue
		}
		victims = append(victims, c)
		p.going[c.group]++
		p.size.add(c.Node, -1)
	}
	return victims
}

func (p *paper) try(c *candidate) *cluster.Finding {
	if g := c.group; g.spare(p.going[g]) <= 0 {
		return new(atMinimum(g, p.going[g]))
	}
	if why := p.Options.Limits.keep(p.size, c.Node); why != nil {
		return why
	}
	if p.moved >= moveBudget && len(c.movable) > 0 && !p.onPaper {
		p.capped = true
		return new(finding(ReasonDeferred, "it is looked at once the nodes ahead of it have gone: one plan moves at most about %d pods", moveBudget))
	}
	p.keepers.Delete(c.id)
	why := p.rehouse(c)
	if why == nil {
		p.moved += len(c.movable)
	}
	return why
}

// rehouse closes a node and finds room for its pods and guests. If one has none, it changes nothing and says so.
func (p *paper) rehouse(c *candidate) *cluster.Finding {
	mark := p.Mark()
	p.Close(c.id)
	pods := slices.Concat(c.movable, p.guests[c.id])
	var placed []placement
	var hosts []*candidate
	among := slices.Clone(p.keepers)
	for i, next := range p.evictAll(pods, c.id) {
		id, ok := p.First(next, among)
		if !ok {
			host := p.findHost(next)
			if host == nil {
				why := p.noPlace(next, c.node, union(among, p.undecidedSet()))
				if i >= len(c.movable) {
					why = finding(ReasonDestination, "it takes the pods of nodes that go, such as %s", next.Key)
				}
				p.Undo(mark)
				return &why
			}
			id, hosts = host.id, append(hosts, host)
			among.Add(id)
		}
		p.Place(next, id)
		placed = append(placed, placement{next, id})
	}
	for _, at := range placed {
		p.guests[at.node] = append(p.guests[at.node], at.pod)
	}
	if p.keepers = among; len(hosts) > 0 {
		p.undecided = slices.DeleteFunc(p.undecided, func(u *candidate) bool { return slices.Contains(hosts, u) })
		p.hosts = append(hosts, p.hosts...)
	}
	return nil
}

func (b *board) evictAll(pods []*cluster.Pod, from fit.NodeID) []*cluster.Pod {
	successors := make([]*cluster.Pod, len(pods))
	for i, p := range pods {
		successors[i] = b.Evict(p, from)
	}
	return successors
}

func (p *paper) findHost(pod *cluster.Pod) *candidate {
	for _, c := range slices.Backward(p.undecided) {
		if c.state == NodeReady && p.Fits(pod, c.id) {
			return c
		}
	}
	return nil
}

func (p *paper) undecidedSet() (set fit.Set) {
	for _, c := range p.undecided {
		if c.state == NodeReady {
			set.Add(c.id)
		}
	}
	return set
}

// whole drops the victims of atomic groups that cannot go altogether.
func (s *shrinkage) whole(victims []*candidate) []*candidate {
	chosen := map[*group]int{}
	for _, v := range victims {
		chosen[v.group]++
	}
	return slices.DeleteFunc(victims, func(v *candidate) bool {
		partial := v.group.Atomic && chosen[v.group]+v.group.counts.Leaving < len(v.group.nodes)
		if partial {
			v.keep(finding(ReasonAtomicGroup, "%s shrinks only as a whole, and %d of its nodes must stay", v.group.ID, len(v.group.nodes)-chosen[v.group]))
		}
		return partial
	})
}

// waitTogether holds back every node of an atomic group until all of them are due.
func (s *shrinkage) waitTogether() {
	late := map[string]string{} // a node, by group
	for _, r := range s.Removals {
		if !r.Due && s.Snapshot.Group(r.Group).Atomic {
			late[r.Group] = r.Node
		}
	}
	for i := range s.Removals {
		if r := &s.Removals[i]; r.Due && late[r.Group] != "" {
			at, _ := s.Snapshot.NodeIndex(r.Node)
			r.Due, s.Nodes[at].Remove = false, false
			s.Nodes[at].Finding = finding(ReasonAtomicGroup, "it is unneeded, but %s shrinks only as a whole, and %s cannot go yet", r.Group, late[r.Group])
		}
	}
}
