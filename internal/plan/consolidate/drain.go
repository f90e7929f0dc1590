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

// simulateOnce is one rehearsal.
func (r *search) simulateOnce(f fleet) bool {
	defer r.sim.Undo(r.sim.Mark())
	s := r.stage(f)
	return slices.ContainsFunc(s.orders, func(order disrupt.EvictOrder) bool { return s.succeeds(order, 0) })
}

// survives reports whether the way to a fleet strands no pod in all but a share of its trials, and upholds the policy.
func (r *search) survives(f fleet, leeway float64) bool {
	defer r.sim.Undo(r.sim.Mark())
	s := r.stage(f)
	trials := min(max(searchWork/40/max(1, s.work), 2), mostTrials)
	if s.pods <= 1 {
		trials = 1
	}
	works := func(order disrupt.EvictOrder) bool {
		for seed, failures := 0, 0; seed < trials; seed++ {
			if !s.succeeds(order, uint64(seed)) {
				failures++
				if float64(failures) > leeway*float64(trials) {
					return false
				}
			}
		}
		return true
	}
	if !slices.ContainsFunc(s.orders, works) || !s.passesRecheck(r.removed(f)) {
		return false
	}
	if r.run.round.Check == nil {
		return true
	}
	r.sim.Undo(s.nodesAdded)
	defer func(open fit.Set) { r.sim.Ready = open }(r.sim.Ready)
	r.sim.Ready = s.among
	victims := r.removed(f)
	return len(r.run.round.Check(victims)) == len(victims)
}

// assign gives the victims of a fleet the moves of a rehearsal that strands no pod.
func (r *search) assign(f fleet) {
	defer r.sim.Undo(r.sim.Mark())
	s := r.stage(f)
	for i := range mostTrials * len(s.orders) {
		placed, stranded := s.run(s.orders[i%len(s.orders)], uint64(i/len(s.orders)))
		if len(stranded) > 0 {
			continue
		}
		moves := map[string][]plan.Move{}
		for _, o := range placed {
			m := r.sim.Move(o)
			m.To = cmp.Or(s.names[o.To], m.To)
			moves[m.From] = append(moves[m.From], m)
		}
		for _, v := range r.removed(f) {
			v.Moves = moves[v.Node.Name]
		}
		return
	}
}

// drainSimulation is a fleet on the board, with its new nodes open and its victims closed.
type drainSimulation struct {
	search *search

	among      fit.Set
	names      map[fit.NodeID]string
	nodesAdded fit.Mark // before the victims were closed
	// drains are the pods of each victim, in the order in which the nodes get their turn. Others are the pods of
	// nodes that someone else is removing, which take room if they find any.
	drains     [][]*cluster.Pod
	others     []*cluster.Pod
	orders     []disrupt.EvictOrder
	pods, work int // of one rehearsal
}

func (r *search) stage(f fleet) *drainSimulation {
	s := &drainSimulation{search: r, among: slices.Clone(r.sim.Ready), names: maps.Clone(r.run.names)}
	for i, p := range r.pools {
		for range f[i] {
			id := r.sim.Add(p.group.NewNode)
			s.among.Add(id)
			s.names[id] = p.group.ID
		}
	}
	s.nodesAdded = r.sim.Mark()
	for _, v := range slices.Concat(r.run.leaving, r.removed(f)) {
		if v.Node.State != plan.NodeLeaving {
			r.sim.Close(v.Node.ID)
			s.among.Delete(v.Node.ID)
		}
		s.pods += len(v.Movable)
		if v.Node.State == plan.NodeLeaving && r.state.Memory.Removals[v.Node.Name] == nil {
			s.others = append(s.others, v.Movable...)
		} else if len(v.Movable) > 0 {
			s.drains = append(s.drains, v.Movable)
		}
	}
	slices.SortStableFunc(s.drains, plan.DrainFirst)
	s.orders = disrupt.EvictOrders(s.drains...)
	const overhead = 30 // of placing a pod or closing a node, in nodes scored
	s.work = s.pods*(overhead+min(len(r.state.Nodes), max(100, len(r.state.Nodes)/10))) + overhead*len(s.drains)
	return s
}

// run is one rehearsal. The nodes are drained so many at a time. Each batch loses its pods hardest first, as
// Pace will see to wherever the order matters.
func (s *drainSimulation) run(hardest disrupt.EvictOrder, seed uint64) (placed, stranded []place.Outcome) {
	sim := s.search.sim
	defer sim.Undo(sim.Mark())
	s.search.run.workLeft -= s.work
	sim.Drain(place.Drain{Evictions: sim.EvictionsOf(s.others), Among: s.among, Seed: seed})
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a fixed sample, not a secret
	var order []*cluster.Pod
	for _, pods := range disrupt.Batches(s.drains, s.search.state.Options.Consolidate.MaxNodes) {
		if seed > 0 {
			random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
		}
		slices.SortStableFunc(pods, hardest)
		order = append(order, pods...)
	}
	return sim.Drain(place.Drain{Evictions: sim.EvictionsOf(order), Among: s.among, Seed: seed})
}

func (s *drainSimulation) succeeds(hardest disrupt.EvictOrder, seed uint64) bool {
	_, stranded := s.run(hardest, seed)
	return len(stranded) == 0
}

// passesRecheck reports whether each drain would be let begin. Recheck tries one node's pods in one order, and may
// refuse a fleet that works in another. Its new nodes would then idle for ever beside the victims.
func (s *drainSimulation) passesRecheck(victims []*disrupt.Candidate) bool {
	s.search.run.workLeft -= s.work
	return !slices.ContainsFunc(victims, func(v *disrupt.Candidate) bool {
		defer s.search.sim.Undo(s.search.sim.Mark())
		_, stranded := s.search.sim.Drain(disrupt.AloneInOrder(v.Node, v.Movable, s.among))
		return len(stranded) > 0
	})
}
