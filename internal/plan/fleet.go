package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

const (
	// tidiness is the worth of having one node fewer, so that idle nodes go even if they are free.
	tidiness = 1e-7
	// leastPurchase is how many nodes one round may buy however few are drained at once. They idle until their turn.
	leastPurchase = 20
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

func (f fleet) buys() (n int) {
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
	*group

	offer    *offer       // nil if it has no template
	sells    bool         // nodes may be bought from it
	spares   []*candidate // the nodes that may go, in the order in which they would
	priority float64      // by --expander=priority; lower is better
}

// refit is the choice of fleets that some candidates allow.
type refit struct {
	*consolidator

	pools []*pool
	room  cluster.Resources // on the open nodes, once those that are leaving are empty
	used  cluster.Resources // on the open nodes
	// failed are the fleets that left a pod without a node. No fleet within one of them is tried.
	failed []fleet
}

// newRefit lines the candidates up in their groups: the favoured ones, and then those whose removal gains most.
func (k *consolidator) newRefit(candidates []*candidate, mayBuy bool, favoured func(*candidate) bool) *refit {
	r := &refit{consolidator: k}
	expanders := k.Options.Grow.Expanders
	mayBuy = mayBuy && !slices.Contains(expanders, GRPC) && k.Snapshot.FleetFault == nil
	var priorities []priority
	if slices.Contains(expanders, Priority) {
		priorities, _ = parsePriorities(k.Snapshot.Priorities) // a bad ConfigMap lets every group pass, with a warning
	}
	pools := make(map[*group]*pool, len(k.groups))
	for _, g := range k.groups {
		pools[g] = &pool{group: g, priority: priorityOf(g.ID, priorities)}
		r.pools = append(r.pools, pools[g])
	}
	defer k.Undo(k.Mark())
	anywhere := slices.Clone(k.open)
	for _, o := range k.market.offers {
		p := pools[o.group]
		if p.offer, p.sells = o, mayBuy && k.trusts(o) && !o.Atomic && o.Target < o.Max; p.sells {
			anywhere.Add(k.Add(o.template))
		}
	}
	depth := map[*pool]int{}
	for _, c := range slices.SortedStableFunc(slices.Values(candidates), func(a, b *candidate) int {
		return cmp.Or(trueFirst(favoured(a), favoured(b)), trueFirst(a.free(), b.free()), trueFirst(len(a.movable) == 0, len(b.movable) == 0),
			trueFirst(a.state == NodeUnready, b.state == NodeUnready), trueFirst(a.chosen, b.chosen), cmp.Compare(b.gain, a.gain))
	}) {
		p := pools[c.group]
		if !c.chosen && !favoured(c) {
			if depth[p]++; depth[p] > poolDepth || !k.unrooted(c, anywhere) {
				continue
			}
		}
		p.spares = append(p.spares, c)
	}
	for id := range k.open.All {
		r.room, r.used = r.room.Plus(usable(k.Free(id)), 1), r.used.Plus(usable(k.Node(id).Requested), 1)
	}
	for _, c := range k.leaving {
		if k.Memory.Removing[c.Name] != 0 {
			r.room = r.room.Plus(requestsOf(c.movable), -1)
		}
	}
	return r
}

// trusts reports whether a group is open, and is not held back for new nodes that were removed unused.
func (k *consolidator) trusts(o *offer) bool {
	return o.closed == nil && !k.before(o.memory.ForFleet.Until)
}

// unrooted reports whether each of a node's pods, taken by itself, has another node to go to.
func (k *consolidator) unrooted(c *candidate, anywhere fit.Set) bool {
	defer k.Undo(k.Mark())
	k.Close(c.id)
	others := slices.Clone(anywhere)
	others.Delete(c.id)
	return !slices.ContainsFunc(k.evictAll(c.movable, c.id), func(p *cluster.Pod) bool {
		_, ok := k.First(p, others)
		return !ok && !coupled(p.Class)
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
func (r *refit) without(match func(*candidate) bool) fleet {
	f := make(fleet, len(r.pools))
	for i, p := range r.pools {
		for _, c := range p.spares {
			if match(c) {
				f[i]--
			}
		}
	}
	return f
}

func (r *refit) sizes(f fleet) map[string]int {
	sizes := make(map[string]int, len(f))
	for i, p := range r.pools {
		sizes[p.ID] = r.staying(p.group) + f[i]
	}
	return sizes
}

// sized is the fleet that comes nearest to the sizes.
func (r *refit) sized(sizes map[string]int) fleet {
	f := make(fleet, len(r.pools))
	for i, p := range r.pools {
		if size, ok := sizes[p.ID]; ok {
			f[i] = max(size-r.staying(p.group), -len(p.spares))
		}
	}
	return f
}

func (r *refit) victims(f fleet) (all []*candidate) {
	for i, p := range r.pools {
		all = append(all, p.spares[:max(0, -f[i])]...)
	}
	return all
}

// gain is what a fleet saves an hour, less the toll for the pods that move. It is minus infinity for a fleet that
// needs nodes that a pool cannot give or spare.
func (r *refit) gain(f fleet) (sum float64) {
	for i, p := range r.pools {
		switch {
		case f[i] > 0 && p.sells:
			sum -= float64(f[i]) * (p.price.Hourly + 2*tidiness)
		case f[i] > 0 || -f[i] > len(p.spares):
			return math.Inf(-1)
		default:
			for _, c := range p.spares[:-f[i]] {
				sum += c.gain
			}
		}
	}
	return sum
}

// allows holds a fleet to every limit. New nodes come before old ones go, so the maximums must hold both.
func (r *refit) allows(f fleet) bool {
	if math.IsInf(r.gain(f), -1) {
		return false
	}
	cart, worstBought := r.market.cart(make([]int, len(r.market.offers))), math.Inf(-1)
	for i, p := range r.pools {
		if f[i] > 0 && p.Target+f[i] > p.Max {
			return false
		}
		for range f[i] {
			if !cart.allows(p.offer) || cart.added >= max(leastPurchase, 2*r.Options.Consolidate.MaxNodes) {
				r.Partial = r.Partial || r.roomy(f) // what goes in this round makes room for the next
				return false
			}
			cart.add(p.offer)
			worstBought = max(worstBought, p.priority)
		}
	}
	for _, p := range r.pools {
		if late := p.hopeless - p.counts.Failed; late > 0 && p.template != nil {
			cart.size.add(p.template, -late)
		}
	}
	for _, c := range r.leaving {
		cart.size.add(c.Node, -1)
	}
	for i, p := range r.pools {
		lost := max(0, -f[i])
		if lost > 0 && (lost > p.spare(r.going[p.group]) || p.Atomic && lost+p.counts.Leaving < len(p.nodes)) {
			return false
		}
		for _, c := range p.spares[:lost] {
			if r.Options.Limits.below(cart.size, c.Node) != nil || p.priority < worstBought {
				return false
			}
			cart.size.add(c.Node, -1)
		}
	}
	return true
}

// roomy is a quick test: whether a fleet has room for the pods that move, if they could be poured like water.
func (r *refit) roomy(f fleet) bool { return r.slack(f) >= 0 }

// slack is the room that a fleet would have left in its scarcest resource, as a share of what is in use.
func (r *refit) slack(f fleet) float64 {
	room := r.room
	for i, p := range r.pools {
		if f[i] > 0 {
			room = room.Plus(usable(p.offer.free), int64(f[i]))
		}
		for _, c := range p.spares[:max(0, -f[i])] {
			if room = room.Plus(requestsOf(c.movable), -1); c.state == NodeReady {
				room = room.Plus(usable(r.Free(c.id)), -1)
			}
		}
	}
	return min(share(room.CPU, r.used.CPU+1), share(room.Memory, r.used.Memory+1), share(room.Pods, r.used.Pods+1))
}
