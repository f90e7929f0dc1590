package consolidate

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
)

// This file simulates the drains that lead to a fleet.

// mostTrials is how many times the drains are simulated, with other orders and tie-breaks each time. The search looks
// at hundreds of fleets, so with only a few trials it would end on one that was lucky.
const mostTrials = 16

// oneOrderAbove is how many pods make a drain too long to try in each order of eviction. It gets the most careful one.
const oneOrderAbove = 5000

// drainsSucceed reports whether the drains that lead to a fleet leave no pod without a node, in all but the tolerated
// share of trials. They must also pass the controller's recheck and the descheduling policy.
func (s *search) drainsSucceed(f fleet, tolerated float64) bool {
	defer restorer(s.sim)()
	d := s.prepareDrains(f)
	type tolerance float64
	if !once(d, tolerance(tolerated), func() bool { return d.passes(s.removed(f), tolerated) }) {
		return false
	}
	check := s.run.round.Check
	if check == nil {
		return true
	}
	s.sim.Undo(d.nodesAdded)
	s.sim.Ready = d.among
	removed := s.removed(f)
	return len(check(removed)) == len(removed)
}

// drainsSucceedOnce is a quick form of drainsSucceed: one trial, and no further check.
func (s *search) drainsSucceedOnce(f fleet) bool {
	defer s.sim.Undo(s.sim.Mark())
	d := s.prepareDrains(f)
	works := slices.ContainsFunc(d.orders, func(order disrupt.EvictOrder) bool { return d.succeeds(order, 0) })
	if !works {
		s.learn(f, false)
	}
	return works
}

// strandedPods returns the pods that find no node in one trial.
func (s *search) strandedPods(f fleet) []*cluster.Pod {
	defer s.sim.Undo(s.sim.Mark())
	_, stranded := s.prepareDrains(f).simulate(plan.LargestFirst, 0)
	pods := make([]*cluster.Pod, len(stranded))
	for i, o := range stranded {
		pods[i] = o.Pod
	}
	return pods
}

// assignMoves gives the nodes that a fleet removes their Moves, from the first trial in which every pod finds a node.
func (s *search) assignMoves(f fleet) {
	if s.moved(f) == 0 {
		return
	}
	defer s.sim.Undo(s.sim.Mark())
	d := s.prepareDrains(f)
	type firstToSucceed struct{}
	placed := once(d, firstToSucceed{}, func() []place.Outcome {
		for i := range mostTrials * len(d.orders) {
			if placed, stranded := d.simulate(d.orders[i%len(d.orders)], uint64(i/len(d.orders))); len(stranded) == 0 {
				return placed
			}
		}
		return nil
	})
	if placed == nil {
		return
	}
	moves := map[string][]plan.Move{}
	for _, o := range placed {
		move := s.sim.Move(o)
		move.To = cmp.Or(d.groups[o.To], move.To)
		moves[move.From] = append(moves[move.From], move)
	}
	for _, n := range s.removed(f) {
		n.Moves = moves[n.Node.Name]
	}
}

// drainSimulation is a fleet in the simulated cluster, just before its drains begin: its new nodes are ready, and the
// nodes to be removed are tainted.
type drainSimulation struct {
	run *consolidation
	sim *place.Simulation

	among      fit.Set               // where the replacement pods may go
	groups     map[fit.NodeID]string // of the nodes that are new or on their way, whose moves name the group
	nodesAdded fit.Mark              // after the new nodes were added, and before any node was tainted
	// drains holds the pods of each node to be removed, in the order in which the nodes get their turn.
	drains [][]*cluster.Pod
	// others are the pods of nodes that someone else is removing. They take room if they find any.
	others []*cluster.Pod
	orders []disrupt.EvictOrder // the orders of eviction to try
	pods   int                  // in one trial
}

// prepareDrains puts a fleet into the simulation. The caller undoes that.
func (s *search) prepareDrains(f fleet) *drainSimulation {
	d := &drainSimulation{run: s.run, sim: s.sim, among: slices.Clone(s.sim.Ready), groups: maps.Clone(s.run.spare)}
	for i, p := range s.pools {
		for range f[i] {
			id := s.sim.Add(p.group.NewNode)
			d.among.Add(id)
			d.groups[id] = p.group.ID
		}
	}
	d.nodesAdded = s.sim.Mark()
	for _, n := range slices.Concat(s.run.leaving, s.removed(f)) {
		if n.Node.State != plan.NodeLeaving {
			s.sim.Close(n.Node.ID)
			d.among.Delete(n.Node.ID)
		}
		d.pods += len(n.Movable)
		if n.Node.State == plan.NodeLeaving && s.state.Memory.Removals[n.Node.Name] == nil {
			d.others = append(d.others, n.Movable...)
		} else if len(n.Movable) > 0 {
			d.drains = append(d.drains, n.Movable)
		}
	}
	slices.SortStableFunc(d.drains, plan.DrainFirst)
	d.orders = disrupt.EvictOrders(d.drains...)
	if d.pods > oneOrderAbove {
		d.orders = d.orders[len(d.orders)-1:]
	}
	return d
}

// simulate is one trial. The nodes are drained in batches, as the controller will drain them. The pods of a batch are
// evicted in the given order, which disrupt.Pace enforces wherever it matters, and the seed breaks ties. Spare room
// that is lost counts as stranded pods.
func (d *drainSimulation) simulate(order disrupt.EvictOrder, seed uint64) (placed, stranded []place.Outcome) {
	sim := d.sim
	defer sim.Undo(sim.Mark())
	d.run.workLeft -= d.pods + len(d.drains) + 1
	sim.Drain(place.Drain{Evictions: sim.EvictionsOf(d.others), Among: d.among, Seed: seed})
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a fixed sample, not a secret
	var evicted []*cluster.Pod
	for _, pods := range disrupt.Batches(d.drains, sim.State.Options.Consolidate.MaxNodes) {
		if seed > 0 {
			random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
		}
		slices.SortStableFunc(pods, order)
		evicted = append(evicted, pods...)
	}
	placed, stranded = sim.Drain(place.Drain{Evictions: sim.EvictionsOf(evicted), Among: d.among, Seed: seed})
	d.run.workLeft -= len(d.run.round.SpareRoom)
	_, crowdedOut := sim.ScheduleFirstFit(d.run.round.SpareRoom, d.among)
	for _, p := range crowdedOut {
		stranded = append(stranded, place.Outcome{Eviction: place.Eviction{Pod: p}})
	}
	return placed, stranded
}

func (d *drainSimulation) succeeds(order disrupt.EvictOrder, seed uint64) bool {
	_, stranded := d.simulate(order, seed)
	return len(stranded) == 0
}

// once is [place.Once] for these drains. It takes as much of the work limit either way, so that a search takes the same
// course.
func once[T any](d *drainSimulation, rest any, simulate func() T) T {
	type charged struct {
		result T
		work   int
	}
	pods := append([][]*cluster.Pod{d.others, d.run.round.SpareRoom}, d.drains...)
	before, batch := d.run.workLeft, d.sim.State.Options.Consolidate.MaxNodes
	c := place.Once(d.sim, place.Question{Among: d.among, Pods: pods, Rest: [...]any{rest, batch}}, func() charged {
		result := simulate()
		return charged{result, before - d.run.workLeft}
	})
	d.run.workLeft = before - c.work
	return c.result
}

// passes makes the trials and the recheck of drainsSucceed.
func (d *drainSimulation) passes(removed []*disrupt.Candidate, tolerated float64) bool {
	trials := min(max(workLimit/24/max(1, d.pods), 2), mostTrials)
	if d.pods <= 1 {
		trials = 1
	}
	works := func(order disrupt.EvictOrder) bool {
		mayFail := int(tolerated * float64(trials))
		for seed := 0; seed+mayFail < trials && mayFail >= 0; seed++ {
			if !d.succeeds(order, uint64(seed)) {
				mayFail--
			}
		}
		return mayFail >= 0
	}
	return slices.ContainsFunc(d.orders, works) && d.passesRecheck(removed, tolerated > 0)
}

// passesRecheck reports whether the controller would let each drain begin. Its recheck tries one node's pods alone, and
// may refuse a fleet that works as a whole. The new nodes would then stay idle for ever beside the old. A fleet that is
// yet to be chosen must pass at the first try, which leaves it a margin.
func (d *drainSimulation) passesRecheck(removed []*disrupt.Candidate, chosen bool) bool {
	d.run.workLeft -= d.pods
	works := func(drain place.Drain) bool {
		defer d.sim.Undo(d.sim.Mark())
		drain.Scored = place.ScoredForEach(d.pods)
		_, stranded := d.sim.Drain(drain)
		return len(stranded) == 0
	}
	return !slices.ContainsFunc(removed, func(n *disrupt.Candidate) bool {
		return !works(disrupt.AloneInOrder(n.Node, n.Movable, d.among)) &&
			(!chosen || !slices.ContainsFunc(disrupt.BatchDrains(n.Node, n.Movable, d.among), works))
	})
}
