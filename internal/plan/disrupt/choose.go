package disrupt

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// longBacklog is how many pods the drains under way must have left to move for no further drain to be planned yet.
const longBacklog = 1000

// Choose returns the candidates that can all go together, and gives the others their verdicts.
//
// It first finds a set whose pods fit by bin-packing. Then it simulates the scheduler on the drain, and drops
// nodes until that succeeds. A chosen node stays in the simulation, tainted, since the scheduler still counts it as a
// topology domain when it places the chosen node's pods.
func (r *Round) Choose(candidates []*Candidate) []*Candidate {
	leaving := r.Leaving()
	if r.backlog(leaving) > longBacklog {
		candidates = r.deferNewcomers(candidates)
	}
	keepers := slices.Clone(r.Sim.Ready)
	for _, c := range candidates {
		keepers.Delete(c.Node.ID)
	}
	wanted := r.Sim.ReserveForDemand(keepers, r.Sim.Ready)
	for name, p := range r.State.Promised {
		if n := r.State.Node(name); n != nil {
			wanted[n.ID] = p
		}
	}
	r.findSpareRoom(leaving)
	candidates = slices.DeleteFunc(candidates, func(c *Candidate) bool {
		if p := wanted[c.Node.ID]; p != nil {
			c.Keep(r.neededFor(p))
			keepers.Add(c.Node.ID)
		}
		return wanted[c.Node.ID] != nil
	})
	if len(candidates) == 0 {
		return nil
	}
	start := r.Sim.Mark()
	p := &picker{round: r, keepers: keepers, undecided: candidates, guests: map[fit.NodeID][]*cluster.Pod{},
		size: r.State.LastingTotals()}
	for _, c := range leaving {
		p.size.Add(c.Node.Node, -1)
		p.placePods(c)
	}
	chosen := p.pick()
	r.Sim.Undo(start)
	return r.keepTimers(leaving, chosen)
}

// verify drops chosen nodes until the rest pass every check together.
func (r *Round) verify(leaving, chosen []*Candidate) []*Candidate {
	for chosen = slices.Clone(chosen); ; {
		before := len(chosen)
		chosen = r.whole(r.simulateDrains(leaving, r.Checked(chosen)))
		if len(chosen) == before {
			chosen = r.leaveSpareRoom(leaving, chosen)
		}
		if len(chosen) == before {
			return chosen
		}
	}
}

// Checked returns the nodes that pass the Round's Check together.
func (r *Round) Checked(chosen []*Candidate) []*Candidate {
	if r.Check == nil {
		return chosen
	}
	return r.Check(chosen)
}

// keepTimers is verify, but lets no new candidate displace a node whose timer runs. Otherwise two nodes of which only one
// can go may take each other's place at every scan, and neither ever goes.
func (r *Round) keepTimers(leaving, chosen []*Candidate) []*Candidate {
	timed := func(some []*Candidate) []*Candidate { return slices.DeleteFunc(slices.Clone(some), r.isNew) }
	old := timed(chosen)
	// Bin-packing finds a few nodes more than the simulations pass. They are not worth simulating all others again for,
	// at every scan.
	const few = 25
	if free := slices.DeleteFunc(slices.Clone(old), isHeld); few*(len(chosen)-len(old)) <= len(free) {
		chosen = r.deferNewcomers(chosen)
	}
	going := r.verify(leaving, chosen)
	left := len(timed(going))
	if left == len(old) || len(old) == len(chosen) {
		return going
	}
	old = r.verify(leaving, old)
	if len(old) <= left {
		return going
	}
	for _, c := range going {
		if r.isNew(c) {
			c.Keep(deferred())
		}
	}
	return old
}

func (r *Round) isNew(c *Candidate) bool { return !c.Since.Before(r.State.Now) }

func isHeld(c *Candidate) bool { return !c.Free() }

func deferred() cluster.Finding {
	return cluster.Findingf(plan.ReasonDeferred, "it is looked at once the nodes that have been unneeded for longer have gone")
}

// deferNewcomers leaves to a later plan the candidates that have pods to move, no timer yet and no deadline. It returns
// the others. A single plan has no later one, and defers none.
func (r *Round) deferNewcomers(candidates []*Candidate) []*Candidate {
	return slices.DeleteFunc(slices.Clone(candidates), func(c *Candidate) bool {
		later := !r.State.Eventually && r.isNew(c) && len(c.Movable) > 0 && c.Proposal.Deadline.IsZero()
		if later {
			c.Keep(deferred())
		}
		return later
	})
}

// backlog counts the pods that our own drains have still to move. Each choice must first find room for them all.
func (r *Round) backlog(leaving []*Candidate) (pods int) {
	for _, c := range leaving {
		if removal := r.State.Memory.Removals[c.Node.Name]; removal != nil && !removal.Overdue {
			pods += len(c.Movable)
		}
	}
	return pods
}

// picker picks chosen nodes by first fit.
type picker struct {
	round *Round

	keepers   fit.Set
	undecided []*Candidate // the most worthwhile first
	hosts     []*Candidate // candidates that were given other candidates' pods
	guests    map[fit.NodeID][]*cluster.Pod
	size      state.Totals
}

// pick tries the candidates in order. Where their pods need more room, the least worthwhile candidate that has it
// becomes a host. Hosts get their own turn last, guests and all.
func (p *picker) pick() []*Candidate {
	var chosen []*Candidate
	for len(p.undecided)+len(p.hosts) > 0 {
		queue := &p.undecided
		if len(p.undecided) == 0 {
			queue = &p.hosts
		}
		c := (*queue)[0]
		*queue = (*queue)[1:]
		if why := p.try(c); why != nil {
			c.Keep(*why)
			if c.Node.State == plan.NodeReady {
				p.keepers.Add(c.Node.ID)
			}
			continue
		}
		chosen = append(chosen, c)
		p.round.Going[c.Node.Group]++
		p.size.Add(c.Node.Node, -1)
	}
	return chosen
}

func (p *picker) try(c *Candidate) *cluster.Finding {
	if g := c.Node.Group; g.Removable(p.round.Going[g]) <= 0 {
		return new(atMinimum(g, p.round.Going[g]))
	}
	if why := p.size.KeptByMinimum(&p.round.State.Options.Limits, c.Node.Node); why != nil {
		return why
	}
	p.keepers.Delete(c.Node.ID)
	return p.placePods(c)
}

// placePods taints a node and finds room for its pods and guests. If one has none, it changes nothing and says so.
func (p *picker) placePods(c *Candidate) *cluster.Finding {
	sim := p.round.Sim
	mark := sim.Mark()
	sim.Close(c.Node.ID)
	var hosts []*Candidate
	among := slices.Clone(p.keepers)
	firstFit := func(pod *cluster.Pod) (fit.NodeID, bool) {
		if id, ok := sim.First(pod, among); ok {
			return id, true
		}
		host := p.findHost(pod)
		if host == nil {
			return 0, false
		}
		hosts = append(hosts, host)
		among.Add(host.Node.ID)
		return host.Node.ID, true
	}
	evictions := place.EvictionsFrom(c.Node.ID, slices.Concat(c.Movable, p.guests[c.Node.ID]))
	placed, stranded := sim.Drain(place.Drain{Evictions: evictions, WholeNodes: true, Choose: firstFit, StopEarly: true})
	if len(stranded) > 0 {
		defer sim.Undo(mark)
		if len(placed) >= len(c.Movable) {
			return new(cluster.Findingf(plan.ReasonDestination, "it takes the pods of nodes that go, such as %s",
				stranded[0].Pod.Key))
		}
		return new(sim.WhyNoPlace(stranded[0].Replacement, c.Node, fit.Union(among, p.undecidedSet())))
	}
	for _, o := range placed {
		p.guests[o.To] = append(p.guests[o.To], o.Replacement)
	}
	p.keepers = among
	if len(hosts) > 0 {
		p.undecided = slices.DeleteFunc(p.undecided, func(u *Candidate) bool { return slices.Contains(hosts, u) })
		p.hosts = append(hosts, p.hosts...)
	}
	return nil
}

func (p *picker) findHost(pod *cluster.Pod) *Candidate {
	for _, c := range slices.Backward(p.undecided) {
		if c.Node.State == plan.NodeReady && p.round.Sim.Fits(pod, c.Node.ID) {
			return c
		}
	}
	return nil
}

func (p *picker) undecidedSet() (set fit.Set) {
	for _, c := range p.undecided {
		if c.Node.State == plan.NodeReady {
			set.Add(c.Node.ID)
		}
	}
	return set
}

// whole drops the chosen nodes of atomic groups that cannot go altogether.
func (r *Round) whole(chosen []*Candidate) []*Candidate {
	counts := map[*state.Group]int{}
	for _, v := range chosen {
		counts[v.Node.Group]++
	}
	return slices.DeleteFunc(chosen, func(v *Candidate) bool {
		partial := v.Node.Group.Atomic && counts[v.Node.Group]+v.Node.Group.Counts.Leaving < len(v.Node.Group.Nodes)
		if partial {
			v.Keep(cluster.Findingf(plan.ReasonAtomicGroup,
				"%s scales down only as a whole, and %d of its nodes must stay",
				v.Node.Group.ID, len(v.Node.Group.Nodes)-counts[v.Node.Group]))
		}
		return partial
	})
}
