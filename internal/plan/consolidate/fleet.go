package consolidate

import (
	"cmp"
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

const (
	// Tidiness is the worth of having one node fewer, so that idle nodes go even if they are free.
	Tidiness = 1e-7
	// leastNewNodes is how many nodes one round may buy however few are drained at once. They idle until their turn.
	leastNewNodes = 20
	// poolDepth is how many of a group's nodes are considered beyond those that can go with no help.
	poolDepth = 128
)

// fleet is a way that the cluster could be: for each pool, the nodes that it gains or, if negative, loses.
type fleet []int

func (f fleet) with(pool, change int) fleet {
	f = slices.Clone(f)
	f[pool] += change
	return f
}

func (f fleet) newNodes() (n int) {
	for _, change := range f {
		n += max(0, change)
	}
	return n
}

// within reports whether no pool is larger than in the other fleet.
func (f fleet) within(other fleet) bool {
	for i := range f {
		if f[i] > other[i] {
			return false
		}
	}
	return true
}

// pool is a group that can shrink, grow or both.
type pool struct {
	group *state.Group

	option     *scaleup.Option      // nil if it has no template
	canGrow    bool                 // nodes may be bought from it
	candidates []*disrupt.Candidate // the nodes that may go, in the order in which they would
	priority   float64              // by --expander=priority; lower is better
}

// search is the choice of fleets that some candidates allow.
type search struct {
	run   *consolidation
	state *state.Cluster
	sim   *place.Simulation

	pools []*pool
	room  cluster.Resources // on the open nodes, once those that are leaving are empty
	used  cluster.Resources // on the open nodes
	// failed are the fleets that left a pod without a node. No fleet within one of them is tried.
	failed []fleet
}

// newSearch lines the candidates up in their groups: the favoured ones, and then those whose removal gains most.
func (k *consolidation) newSearch(candidates []*disrupt.Candidate, mayBuy bool, favoured func(*disrupt.Candidate) bool) *search {
	r := &search{run: k, state: k.state, sim: k.sim}
	expanders := k.state.Options.ScaleUp.Expanders
	mayBuy = mayBuy && !slices.Contains(expanders, plan.GRPC) && k.state.Snapshot.FleetFault == nil
	var priorities []scaleup.GroupPriority
	if slices.Contains(expanders, plan.Priority) {
		priorities, _ = scaleup.ParsePriorities(k.state.Snapshot.Priorities) // a bad ConfigMap lets every group pass, with a warning
	}
	pools := make(map[*state.Group]*pool, len(k.state.Groups))
	for _, g := range k.state.Groups {
		pools[g] = &pool{group: g, priority: scaleup.PriorityOf(g.ID, priorities)}
		r.pools = append(r.pools, pools[g])
	}
	defer k.sim.Undo(k.sim.Mark())
	anywhere := slices.Clone(k.sim.Ready)
	for _, o := range k.catalog.Options {
		p := pools[o.Group]
		p.option, p.canGrow = o, mayBuy && k.mayUse(o) && !o.Group.Atomic && o.Group.Target < o.Group.Max
		if p.canGrow {
			anywhere.Add(k.sim.Add(o.Group.NewNode))
		}
	}
	depth := map[*pool]int{}
	for _, c := range slices.SortedStableFunc(slices.Values(candidates), func(a, b *disrupt.Candidate) int {
		return cmp.Or(plan.TrueFirst(favoured(a), favoured(b)), plan.TrueFirst(a.Free(), b.Free()), plan.TrueFirst(len(a.Movable) == 0, len(b.Movable) == 0),
			plan.TrueFirst(a.Node.State == plan.NodeUnready, b.Node.State == plan.NodeUnready), plan.TrueFirst(a.Chosen, b.Chosen), cmp.Compare(b.Gain, a.Gain))
	}) {
		p := pools[c.Node.Group]
		if !c.Chosen && !favoured(c) {
			depth[p]++
			if depth[p] > poolDepth || !k.podsCanMove(c, anywhere) {
				continue
			}
		}
		p.candidates = append(p.candidates, c)
	}
	for id := range k.sim.Ready.All {
		r.room, r.used = r.room.Plus(usable(k.sim.Free(id)), 1), r.used.Plus(usable(k.sim.Node(id).Requested), 1)
	}
	for _, c := range k.leaving {
		if k.state.Memory.Removals[c.Node.Name] != nil {
			r.room = r.room.Plus(requestsOf(c.Movable), -1)
		}
	}
	return r
}

// mayUse reports whether a group is open, and is not held back for new nodes that were removed unused.
func (k *consolidation) mayUse(o *scaleup.Option) bool {
	return o.Blocked == nil && !k.state.Before(o.Group.Memory.ForFleet.Until)
}

// podsCanMove reports whether each of a node's pods, taken by itself, has another node to go to.
func (k *consolidation) podsCanMove(c *disrupt.Candidate, anywhere fit.Set) bool {
	defer k.sim.Undo(k.sim.Mark())
	k.sim.Close(c.Node.ID)
	others := slices.Clone(anywhere)
	others.Delete(c.Node.ID)
	return !slices.ContainsFunc(k.sim.EvictAll(c.Movable, c.Node.ID), func(p *cluster.Pod) bool {
		_, ok := k.sim.First(p, others)
		return !ok && !plan.DependsOnOthers(p.Class)
	})
}

// usable leaves out what is overcommitted, and all but the resources that every node has.
func usable(r cluster.Resources) cluster.Resources {
	return cluster.Resources{CPU: max(0, r.CPU), Memory: max(0, r.Memory), Pods: max(0, r.Pods)}
}

func requestsOf(pods []*cluster.Pod) (sum cluster.Resources) {
	for _, p := range pods {
		sum = sum.Plus(usable(p.Requests), 1)
	}
	return sum
}

// without is the fleet that loses as many nodes from each pool as match.
func (r *search) without(match func(*disrupt.Candidate) bool) fleet {
	f := make(fleet, len(r.pools))
	for i, p := range r.pools {
		for _, c := range p.candidates {
			if match(c) {
				f[i]--
			}
		}
	}
	return f
}

func (r *search) sizes(f fleet) map[string]int {
	sizes := make(map[string]int, len(f))
	for i, p := range r.pools {
		sizes[p.group.ID] = staying(r.run.round, p.group) + f[i]
	}
	return sizes
}

// sized is the fleet that comes nearest to the sizes.
func (r *search) sized(sizes map[string]int) fleet {
	f := make(fleet, len(r.pools))
	for i, p := range r.pools {
		if size, ok := sizes[p.group.ID]; ok {
			f[i] = max(size-staying(r.run.round, p.group), -len(p.candidates))
		}
	}
	return f
}

func (r *search) removed(f fleet) (all []*disrupt.Candidate) {
	for i, p := range r.pools {
		all = append(all, p.candidates[:max(0, -f[i])]...)
	}
	return all
}

// gain is what a fleet saves an hour, less the toll for the pods that move. It is minus infinity for a fleet that
// needs nodes that a pool cannot give or spare.
func (r *search) gain(f fleet) (sum float64) {
	for i, p := range r.pools {
		switch {
		case f[i] > 0 && p.canGrow:
			sum -= float64(f[i]) * (p.group.NodePrice.Hourly + 2*Tidiness)
		case f[i] > 0 || -f[i] > len(p.candidates):
			return math.Inf(-1)
		default:
			for _, c := range p.candidates[:-f[i]] {
				sum += c.Gain
			}
		}
	}
	return sum
}

// allows holds a fleet to every limit. New nodes come before old ones go, so the maximums must hold both.
func (r *search) allows(f fleet) bool {
	if math.IsInf(r.gain(f), -1) {
		return false
	}
	cart, worstBought := r.run.catalog.EmptyRequest(), math.Inf(-1)
	for i, p := range r.pools {
		if f[i] > 0 && p.group.Target+f[i] > p.group.Max {
			return false
		}
		for range f[i] {
			if !cart.Allows(p.option) || cart.Added >= max(leastNewNodes, 2*r.state.Options.Consolidate.MaxNodes) {
				r.run.round.Plan.Partial = r.run.round.Plan.Partial || r.hasRoom(f) // what goes in this round makes room for the next
				return false
			}
			cart.Add(p.option)
			worstBought = max(worstBought, p.priority)
		}
	}
	for _, p := range r.pools {
		if late := p.group.Unusable - p.group.Counts.Failed; late > 0 && p.group.NewNode != nil {
			cart.Size.Add(p.group.NewNode, -late)
		}
	}
	for _, c := range r.run.leaving {
		cart.Size.Add(c.Node.Node, -1)
	}
	for i, p := range r.pools {
		lost := max(0, -f[i])
		if lost > 0 && (lost > p.group.Removable(r.run.round.Going[p.group]) || p.group.Atomic && lost+p.group.Counts.Leaving < len(p.group.Nodes)) {
			return false
		}
		for _, c := range p.candidates[:lost] {
			if cart.Size.BelowMinimum(&r.state.Options.Limits, c.Node.Node) != nil || p.priority < worstBought {
				return false
			}
			cart.Size.Add(c.Node.Node, -1)
		}
	}
	return true
}

// hasRoom is a quick test: whether a fleet has room for the pods that move, if they could be poured like water.
func (r *search) hasRoom(f fleet) bool { return r.slack(f) >= 0 }

// slack is the room that a fleet would have left in its scarcest resource, as a share of what is in use.
func (r *search) slack(f fleet) float64 {
	room := r.room
	for i, p := range r.pools {
		if f[i] > 0 {
			room = room.Plus(usable(p.option.Free), int64(f[i]))
		}
		for _, c := range p.candidates[:max(0, -f[i])] {
			room = room.Plus(requestsOf(c.Movable), -1)
			if c.Node.State == plan.NodeReady {
				room = room.Plus(usable(r.sim.Free(c.Node.ID)), -1)
			}
		}
	}
	return min(plan.Share(room.CPU, r.used.CPU+1), plan.Share(room.Memory, r.used.Memory+1), plan.Share(room.Pods, r.used.Pods+1))
}
