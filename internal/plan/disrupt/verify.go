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
	// simulatedPods, in pods placed, cuts that number for the largest drains, where chance evens out.
	simulatedPods = 20_000
	// previewPods takes its place while no drain is due. Such a plan evicts nothing, and is made again at every scan.
	previewPods = 1000
)

// simulateDrains drains the chosen nodes, after the nodes that are leaving already, with the scheduler's scores. It
// notes each chosen node's moves. If pods are stranded it returns fewer chosen nodes, for another try.
func (r *Round) simulateDrains(leaving, chosen []*Candidate) []*Candidate {
	among, pods := slices.Clone(r.Sim.Ready), 0
	for _, v := range chosen {
		among.Delete(v.Node.ID)
		pods += len(v.Movable)
	}
	if pods == 0 {
		return chosen
	}
	defer r.Sim.Undo(r.Sim.Mark())
	for _, v := range chosen {
		r.Sim.Close(v.Node.ID)
	}
	// The last simulation is in the order of the plan, and gives the moves that are shown.
	for seed := r.simulationsOf(chosen, pods) - 1; seed >= 0; seed-- {
		stranded := r.drain(leaving, chosen, among, uint64(seed), plan.HardestFirst)
		if slices.ContainsFunc(stranded, func(at eviction) bool { return isTied(at.pod) }) {
			stranded = r.drain(leaving, chosen, among, uint64(seed), tiedFirst) // Pace keeps to it where it matters
		}
		if len(stranded) == 0 {
			continue
		}
		// Each node that stays brings room as well as keeping its pods, so only a few of those that failed need to.
		// Sparing one in two hundred at least keeps the number of tries from growing with the cluster.
		spared := stranded[:min(len(stranded), max(1, len(stranded)/4, len(chosen)/200))]
		for _, at := range spared {
			at.from.Keep(cluster.Findingf(plan.ReasonTightFit,
				"its pods fit elsewhere only if packed tightly: placed as the scheduler would place them, %s is left without "+
					"a node", at.pod.Key).
				AboutPod(at.pod).
				WithFix("make room on another node, or set the scheduler to pack nodes (MostAllocated) and give " +
					"--scheduler-config-file"))
		}
		return slices.DeleteFunc(slices.Clone(chosen), func(v *Candidate) bool {
			return slices.ContainsFunc(spared, func(at eviction) bool { return at.from == v })
		})
	}
	return chosen
}

// simulationsOf is how many times the drains of so many pods are simulated. Consolidation may keep the nodes that are
// chosen now until they are due, so its plans are never mere previews.
func (r *Round) simulationsOf(chosen []*Candidate, pods int) int {
	full, preview := min(simulations, 1+simulatedPods/pods), 1+previewPods/pods
	due := func(c *Candidate) bool { return len(c.Movable) > 0 && r.Timers(c) == nil }
	if preview >= full || r.State.Consolidating() || slices.ContainsFunc(chosen, due) {
		return full
	}
	return preview
}

type eviction struct {
	pod  *cluster.Pod
	from *Candidate
}

// drain is one simulation. Seed 0 empties one node after another. The others shuffle the nodes, and the odd ones
// take a pod from each in turn, as parallel drains do. It returns one stranded pod for each chosen node that has any.
func (r *Round) drain(leaving, chosen []*Candidate, among fit.Set, seed uint64, by EvictOrder) (stranded []eviction) {
	defer r.Sim.Undo(r.Sim.Mark())
	order := slices.Clone(chosen)
	if seed > 0 {
		random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a fixed sample, not a secret
		random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	}
	type turn struct {
		place.Eviction
		nth int // of its node's
	}
	var turns []turn
	for _, v := range slices.Concat(leaving, order) {
		for i, p := range slices.SortedStableFunc(slices.Values(v.Movable), by) {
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
	placed, left := r.Sim.Drain(place.Drain{Evictions: evictions, Among: among, WholeNodes: true, Seed: seed})

	byNode := make(map[fit.NodeID]*Candidate, len(chosen))
	for _, v := range chosen {
		byNode[v.Node.ID] = v
		v.Moves = nil
	}
	for _, o := range placed {
		if v := byNode[o.From]; v != nil {
			v.Moves = append(v.Moves, r.Sim.Move(o))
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
