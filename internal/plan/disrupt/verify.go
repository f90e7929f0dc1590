package disrupt

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
)

const (
	// simulations is how many orders and tie-breaks a drain must survive. One replay is only one sample.
	simulations = 4
	// rehearsalBudget, in pods placed, cuts that number for the largest drains, where chance evens out.
	simulatedPods = 20_000
)

// simulateDrains drains the victims, after the nodes that are leaving already, with the scheduler's scores. It notes each
// victim's moves. If pods are stranded it returns fewer victims, for another try.
func (s *Round) simulateDrains(leaving, victims []*Candidate) []*Candidate {
	among, pods := slices.Clone(s.Sim.Ready), 0
	for _, v := range victims {
		among.Delete(v.Node.ID)
		pods += len(v.Movable)
	}
	if pods == 0 {
		return victims
	}
	defer s.Sim.Undo(s.Sim.Mark())
	for _, v := range victims {
		s.Sim.Close(v.Node.ID)
	}
	// The last rehearsal is in the order of the plan, and gives the moves that are shown.
	for seed := min(simulations, 1+simulatedPods/pods) - 1; seed >= 0; seed-- {
		stranded := s.drain(leaving, victims, among, uint64(seed))
		if len(stranded) == 0 {
			continue
		}
		// Each node that stays brings room as well as keeping its pods, so only a few of those that failed need to.
		spared := stranded[:max(1, len(stranded)/4)]
		for _, at := range spared {
			at.from.Keep(cluster.Findingf(plan.ReasonTightFit, "its pods fit elsewhere only on paper: placed as the scheduler would place them, %s is left without a node", at.pod.Key).
				AboutPod(at.pod).
				WithFix("make room on another node, or set the scheduler to pack nodes (MostAllocated) and give --scheduler-config-file"))
		}
		return slices.DeleteFunc(slices.Clone(victims), func(v *Candidate) bool {
			return slices.ContainsFunc(spared, func(at eviction) bool { return at.from == v })
		})
	}
	return victims
}

type eviction struct {
	pod  *cluster.Pod
	from *Candidate
}

// drain is one rehearsal. Seed 0 empties one node after another. The others shuffle the nodes, and the odd ones
// take a pod from each in turn, as parallel drains do. It returns one stranded pod for each victim that has any.
func (s *Round) drain(leaving, victims []*Candidate, among fit.Set, seed uint64) (stranded []eviction) {
	defer s.Sim.Undo(s.Sim.Mark())
	order := slices.Clone(victims)
	if seed > 0 {
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] }) //nolint:gosec // a fixed sample, not a secret
	}
	type turn struct {
		place.Eviction
		nth int // of its node's
	}
	var turns []turn
	for _, v := range slices.Concat(leaving, order) {
		for i, p := range v.Movable {
			turns = append(turns, turn{place.Eviction{Pod: p, From: v.Node.ID}, i})
		}
	}
	if seed%2 == 1 {
		slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Compare(a.nth, b.nth) })
	}
	evictions := make([]place.Eviction, len(turns))
	for i, t := range turns {
		evictions[i] = t.Eviction
	}
	placed, left := s.Sim.Drain(place.Drain{Evictions: evictions, Among: among, WholeNodes: true, Seed: seed})

	byNode := make(map[fit.NodeID]*Candidate, len(victims))
	for _, v := range victims {
		byNode[v.Node.ID] = v
		v.Moves = nil
	}
	for _, o := range placed {
		if v := byNode[o.From]; v != nil {
			v.Moves = append(v.Moves, s.Sim.Move(o))
		}
	}
	for _, o := range left {
		if v := byNode[o.From]; v != nil {
			stranded = append(stranded, eviction{o.Pod, v})
			delete(byNode, o.From)
		}
	}
	return stranded
}
