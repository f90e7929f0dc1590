package scaleup

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// search looks for the cheapest new nodes for some pods. The package's doc has an overview and an example.
type search struct {
	state   *state.Cluster
	sim     *place.Simulation
	catalog *Catalog

	pods  []*cluster.Pod // in the order of the scheduler's queue
	start fit.Mark       // the simulation before any trial
	// spreadKeys are the topology keys that the pods must or would rather be spread over.
	spreadKeys []string
	// secondTry says that a scale-up has already left these pods pending. They should not wait for a third, so the
	// nodes must hold them in every order that is simulated.
	secondTry bool
	// burst holds the pods in bin-packing order if some may wait for a second scale-up, and is nil otherwise.
	burst []*cluster.Pod
	// steered says that the pods are a burst that nominations will place as it is bin-packed.
	steered bool
	// missing are groups whose machines are left out of the simulation, to see what becomes of the others.
	missing []*Option

	workLeft int  // of workLimit
	cutShort bool // the work limit was reached before the search had ended

	question plan.ExpanderRequest   // for the gRPC expander, if it has yet to answer
	answers  *state.ExpanderAnswers // its answers, if it has
}

// workLimit is the number of pod placements that the search may simulate. It falls for the largest bursts, where a
// trial takes long and one half-empty node matters least.
func workLimit(pods int) int { return 60_000 * 700 / max(700, pods) }

func newSearch(sim *place.Simulation, catalog *Catalog, pods []*cluster.Pod) *search {
	return &search{
		state:      sim.State,
		sim:        sim,
		catalog:    catalog,
		pods:       pods,
		start:      sim.Mark(),
		spreadKeys: spreadKeys(pods),
		workLeft:   workLimit(len(pods)),
	}
}

// cheapest returns the best trial that it finds.
func (s *search) cheapest() *trial {
	nothing := s.simulate(s.catalog.noNodes(), false)
	if len(nothing.left) == 0 {
		return nothing
	}
	s.rank(nothing.left)
	return s.improveFrom(nothing)
}

// improveFrom looks for the cheapest nodes on which the scheduler places every pod, given the trial that adds nothing.
func (s *search) improveFrom(nothing *trial) *trial {
	types := s.catalog.typesToPrefer(nothing.left)
	best := s.complete(nothing.counts, types[0], false)
	if !best.better(nothing) {
		return nothing
	}
	// While nodes are on their way, each decision simulates a slightly different queue. Adding nodes whenever one of
	// those goes badly would only ever add more, so pods that fit when bin-packed wait for the real scheduler.
	if len(nothing.among) > 0 {
		if packed := s.simulate(nothing.counts, true); len(packed.left) <= len(best.left) {
			return packed
		}
	}
	best = s.coverBadOrders(best, types[0])
	for _, preferred := range types[1:] {
		if s.workLeft <= workLimit(len(s.pods))/2 { // the other half is for refine
			s.cutShort = true
			break
		}
		t := s.complete(nothing.counts, preferred, false)
		t = s.coverBadOrders(t, preferred)
		if s.beats(t, best) {
			best = t
		}
	}
	return s.refine(best)
}

// complete adds nodes to the counts until the simulation places every pod that can be placed, and then drops the nodes
// that are left empty.
func (s *search) complete(counts []int, preferred *Option, binPacked bool) *trial {
	const rounds = 12
	t := s.simulate(counts, binPacked)
	best := t
	for round := 0; round < rounds && len(t.left) > 0; round++ {
		counts = s.pack(t, preferred)
		if slices.Equal(counts, t.counts) {
			break
		}
		t = s.simulate(counts, binPacked)
		if t.better(best) {
			best = t
		}
	}
	if used := best.usedCounts(); !slices.Equal(used, best.counts) {
		t = s.simulate(used, binPacked)
		if t.better(best) {
			best = t
		}
	}
	return best
}

// refine makes the first swap that gives a better trial, for as long as there is one and work is left.
func (s *search) refine(best *trial) *trial {
	for improved := true; improved; {
		improved = false
		for counts := range s.cheaperSwaps(best) {
			if s.workLeft <= 0 {
				s.cutShort = true
				return best
			}
			if t := s.simulate(counts, s.steered); s.beats(t, best) {
				best = t
				improved = true
				break
			}
		}
	}
	return best
}

// beats is trial.better, with the cost of a possible second scale-up counted in.
func (s *search) beats(t, best *trial) bool {
	if s.steered || len(t.left) != len(best.left) || t.cost > best.cost+s.leftoverCost(best) {
		return t.better(best)
	}
	a, b := *t, *best
	a.cost += s.leftoverCost(t)
	b.cost += s.leftoverCost(best)
	return a.better(&b)
}
