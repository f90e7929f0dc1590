package consolidate

import (
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
)

// This file measures nodes and fleets by their capacity: how many average pods they hold. A node of 32 cores and 110
// pods holds no more than one of 22 cores if the average pod requests 200m. Capacity says which nodes are dear, and
// which fleets are worth a simulation. It never says that a drain will succeed.

// measure works out the capacity of each candidate, and puts first those that gain most for the capacity that they take
// away. While demand moves, their pods may have to move again, so it is those that gain most for each pod.
func (c *consolidation) measure(candidates []*disrupt.Candidate) {
	for i := range c.round.Plan.Nodes {
		c.price += c.round.Plan.Nodes[i].Price.Hourly
	}
	for _, n := range candidates {
		c.movable = c.movable.Plus(requestsOf(n.Movable), 1)
	}
	c.rooms = make([]cluster.Resources, len(c.state.Nodes))
	for _, n := range candidates {
		room := requestsOf(n.Movable)
		if n.Node.State == plan.NodeReady {
			room = room.Plus(basic(c.sim.Free(n.Node.ID)), 1)
		}
		c.rooms[n.Node.ID] = room
		n.Worth = n.Gain / max(c.capacityOf(room), Tidiness)
		if c.moving() {
			n.Worth = n.Gain / float64(1+len(n.Movable))
		}
	}
	slices.SortStableFunc(candidates, disrupt.MostWorthwhile)
}

// capacityOf is how many average pods fit in some room.
func (c *consolidation) capacityOf(room cluster.Resources) float64 {
	fitting := func(room, requested int64) float64 {
		if requested == 0 {
			return math.Inf(1)
		}
		return float64(room) / float64(requested) * float64(c.movable.Pods)
	}
	return max(0, min(float64(room.Pods), fitting(room.CPU, c.movable.CPU), fitting(room.Memory, c.movable.Memory)))
}

// capacity is what a fleet adds to the capacity of the cluster. It is usually negative.
func (s *search) capacity(f fleet) (sum float64) {
	for i, p := range s.pools {
		if f[i] > 0 {
			sum += float64(f[i]) * s.run.capacityOf(p.option.Free)
		}
		for _, n := range p.candidates[:max(0, -f[i])] {
			sum -= s.run.capacityOf(s.run.rooms[n.Node.ID])
		}
	}
	return sum
}

// outcomes is what a search has learned from its simulations.
type outcomes struct {
	failed     []fleet
	capacities []float64 // of those
	proven     float64   // the least capacity of a fleet that works
}

func (s *search) learn(f fleet, works bool) {
	if works {
		s.seen.proven = min(s.seen.proven, s.capacity(f))
		return
	}
	s.seen.failed = append(s.seen.failed, f)
	s.seen.capacities = append(s.seen.capacities, s.capacity(f))
}

// promising reports whether a fleet may work, going by those that were simulated. It does not if it is within one that
// failed. Nor does it if it has less capacity than any that works, and enough others have failed with as much. Enough
// is thousands for a few pods, so that all is tried, and one for thousands of pods.
func (s *search) promising(f fleet) bool {
	if slices.ContainsFunc(s.seen.failed, f.within) {
		return false
	}
	capacity, failures := s.capacity(f), 0
	for _, failed := range s.seen.capacities {
		if failed >= capacity-sameCapacity {
			failures++
		}
	}
	return capacity >= s.seen.proven-sameCapacity || failures < max(1, failingPods/max(1, s.moved(f)))
}

const (
	// failingPods is how many pods may be simulated to learn that a capacity is too little.
	failingPods = 10_000
	// sameCapacity allows for rounding.
	sameCapacity = 1e-6
)
