package consolidate

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup/priority"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

const (
	// workLimit bounds the search for a fleet, in pods placed. It is about a second of work. A fleet that moves so many
	// pods that this is little gets leastTrials simulations instead.
	workLimit   = 180_000
	leastTrials = 10
	// poolDepth is how many of a group's nodes are considered beyond those that plain scale-down would remove.
	poolDepth = 128
)

// search holds the choices that make up a fleet: which nodes may be removed, and which groups may grow. The package's
// doc has an overview and an example.
type search struct {
	run   *consolidation
	state *state.Cluster
	sim   *place.Simulation

	pools     []*pool           // one for each group
	free      cluster.Resources // on the ready nodes, once they have taken the pods of the nodes that we are removing
	requested cluster.Resources // on the ready nodes
	seen      outcomes
	barred    map[*disrupt.Candidate][]*pool // the spot pools that must not grow if the node goes
}

// pool is a node group with the ways in which it may shrink or grow.
type pool struct {
	group      *state.Group
	option     *scaleup.Option      // nil if the group has no template
	canGrow    bool                 // nodes may be added to it
	candidates []*disrupt.Candidate // the nodes that may be removed, in the order in which they would be
	priority   float64              // by --expander=priority; lower is better
}

// price is what one new node costs an hour.
func (p *pool) price() float64 { return p.group.NodePrice.Hourly }

// newSearch sorts the candidates into pools, the favoured ones first.
func (c *consolidation) newSearch(
	candidates []*disrupt.Candidate, mayAdd bool, favoured func(*disrupt.Candidate) bool,
) *search {
	s := &search{run: c, state: c.state, sim: c.sim, barred: map[*disrupt.Candidate][]*pool{}}
	snapshot := c.state.Snapshot
	expanders := c.state.Options.ScaleUp.Expanders
	mayAdd = mayAdd && !slices.Contains(expanders, plan.GRPC) && snapshot.FleetFault == nil
	var priorities []priority.Rule
	if slices.Contains(expanders, plan.Priority) {
		priorities, _ = priority.Parse(snapshot.Priorities) // a bad ConfigMap ranks all alike, with a warning
	}
	pools := make(map[*state.Group]*pool, len(c.state.Groups))
	for _, g := range c.state.Groups {
		pools[g] = &pool{group: g, priority: priority.Of(g.ID, priorities)}
		s.pools = append(s.pools, pools[g])
	}

	defer c.sim.Undo(c.sim.Mark())
	anywhere := slices.Clone(c.sim.Ready) // and one new node of each pool that can grow
	for _, o := range c.catalog.Options {
		p := pools[o.Group]
		p.option = o
		p.canGrow = mayAdd && c.mayUse(o) && !o.Group.Atomic && o.Group.Target < o.Group.Max
		if p.canGrow {
			id := c.sim.Add(o.Group.NewNode)
			anywhere.Add(id)
			s.barFromSpot(p, id, candidates)
		}
	}
	depth := map[*pool]int{}
	for _, n := range s.inRemovalOrder(candidates, favoured) {
		p := pools[n.Node.Group]
		if !n.Chosen && !c.state.Consolidates(p.group.Group) { // it goes only as it would in plain scale-down
			continue
		}
		if !n.Chosen && !favoured(n) {
			depth[p]++
			if depth[p] > poolDepth || !podsCanMove(c.sim, n, anywhere) {
				continue
			}
		}
		p.candidates = append(p.candidates, n)
	}

	for id := range c.sim.Ready.All {
		s.free = s.free.Plus(basic(c.sim.Free(id)), 1)
		s.requested = s.requested.Plus(basic(c.sim.Node(id).Requested), 1)
	}
	s.free = s.free.Plus(requestsOf(c.round.SpareRoom), -1)
	for _, n := range c.leaving {
		if c.state.Memory.Removals[n.Node.Name] != nil {
			s.free = s.free.Plus(requestsOf(n.Movable), -1)
		}
	}
	return s
}

func (s *search) inRemovalOrder(
	candidates []*disrupt.Candidate, favoured func(*disrupt.Candidate) bool,
) []*disrupt.Candidate {
	return slices.SortedStableFunc(slices.Values(candidates), func(a, b *disrupt.Candidate) int {
		return cmp.Or(
			plan.TrueFirst(favoured(a), favoured(b)),
			plan.TrueFirst(a.Free(), b.Free()),
			plan.TrueFirst(isEmpty(a), isEmpty(b)),
			plan.TrueFirst(a.Node.State == plan.NodeUnready, b.Node.State == plan.NodeUnready),
			plan.TrueFirst(s.barred[a] == nil, s.barred[b] == nil),
			plan.TrueFirst(a.Chosen, b.Chosen),
			cmp.Compare(b.Worth, a.Worth))
	})
}

// mayUse reports whether a group can grow, and is not in back-off for new nodes that were removed without taking a pod.
func (c *consolidation) mayUse(o *scaleup.Option) bool {
	g := o.Group
	return o.Blocked == nil && (c.most(g) == g.Max || g.Target < c.most(g)) && !c.state.Before(c.nextTurn(g))
}

// most is the size that a group may grow to. In that back-off it is the stock that the group has shown. A group that
// has refused a scale-up as a whole is asked for half as many.
func (c *consolidation) most(g *state.Group) int {
	if c.state.Before(g.Memory.ForFleet.Until) {
		return min(g.Max, g.Memory.ForFleet.Stock())
	}
	if refused := g.Refused(); refused > 1 {
		return min(g.Max, g.Target+refused/2)
	}
	return g.Max
}

// nextTurn is when a group that has failed a replacement may be asked for another. A try can outlast a back-off, so two
// groups that are sold out would take turns for ever. So each of several sits out one try, and one more for each that
// has failed since.
func (c *consolidation) nextTurn(g *state.Group) time.Time {
	failed := func(g *state.Group) bool { return g.Short() && g.Memory.Delivered.Before(g.Memory.ForFleet.Added) }
	if !failed(g) || !slices.ContainsFunc(c.state.Groups, func(o *state.Group) bool { return o != g && failed(o) }) {
		return time.Time{}
	}
	since := sets.New[time.Time]()
	for _, other := range c.state.Groups {
		if asked := other.Memory.ForFleet.Added; failed(other) && asked.After(g.Memory.ForFleet.Added) {
			since.Insert(asked)
		}
	}
	try := c.state.Options.Health.ProvisionTime + c.state.Options.ScaleDown.UnneededTime
	return g.Memory.Backoff.At.Add(time.Duration(1+len(since)) * try)
}

// podsCanMove reports whether each of a node's pods, taken by itself, has another node to go to. A pod that depends on
// others passes, since it may fit once they have moved.
func podsCanMove(sim *place.Simulation, n *disrupt.Candidate, anywhere fit.Set) bool {
	others := slices.Clone(anywhere)
	others.Delete(n.Node.ID)
	stuck := func(p *cluster.Pod) bool {
		if plan.DependsOnOthers(p.Class) {
			return false
		}
		_, fits := sim.First(p, others)
		return !fits
	}
	if !slices.ContainsFunc(n.Movable, stuck) {
		return true
	}
	// It may be the node's own pods that are in the way.
	defer sim.Undo(sim.Mark())
	sim.Close(n.Node.ID)
	return !slices.ContainsFunc(sim.EvictAll(n.Movable, n.Node.ID), stuck)
}

// basic keeps only CPU, memory and pod slots, which every node has. An overcommitted resource counts as zero.
func basic(r cluster.Resources) cluster.Resources {
	return cluster.Resources{CPU: max(0, r.CPU), Memory: max(0, r.Memory), Pods: max(0, r.Pods)}
}

func requestsOf(pods []*cluster.Pod) (sum cluster.Resources) {
	for _, p := range pods {
		sum = sum.Plus(basic(p.Requests), 1)
	}
	return sum
}
