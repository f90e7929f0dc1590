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
	var placed []place.Outcome
	var stranded []eviction
	for seed := r.simulationsOf(chosen, pods) - 1; seed >= 0 && len(stranded) == 0; seed-- {
		placed, stranded = r.drain(leaving, chosen, among, trial{seed: uint64(seed)})
		if slices.ContainsFunc(stranded, func(at eviction) bool { return isTied(at.pod) }) {
			placed, stranded = r.drain(leaving, chosen, among, trial{seed: uint64(seed), tiedFirst: true})
		}
	}
	for _, v := range chosen {
		v.Moves = nil
	}
	byNode := byID(chosen)
	for _, o := range placed {
		if v := byNode[o.From]; v != nil {
			v.Moves = append(v.Moves, r.Sim.Move(o))
		}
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

func byID(nodes []*Candidate) map[fit.NodeID]*Candidate {
	all := make(map[fit.NodeID]*Candidate, len(nodes))
	for _, v := range nodes {
		all[v.Node.ID] = v
	}
	return all
}

// drain is one simulation. It returns one stranded pod for each chosen node that has any.
func (r *Round) drain(leaving, chosen []*Candidate, among fit.Set, t trial) ([]place.Outcome, []eviction) {
	order := slices.Clone(chosen)
	if t.seed > 0 {
		random := rand.New(rand.NewPCG(t.seed, 0)) //nolint:gosec // a fixed sample, not a secret
		random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	}
	order = slices.Concat(leaving, order)
	question := place.Question{Among: among, Rest: t}
	for _, v := range order {
		question.Pods = append(question.Pods, v.Movable)
	}
	type outcomes struct{ placed, left []place.Outcome }
	result := place.Once(r.Sim, question, func() (o outcomes) {
		defer r.Sim.Undo(r.Sim.Mark())
		drain := place.Drain{Evictions: t.evictions(order), Among: among, WholeNodes: true, Seed: t.seed}
		o.placed, o.left = r.Sim.Drain(drain)
		return o
	})

	var stranded []eviction
	byNode := byID(chosen)
	for _, o := range result.left {
		if v := byNode[o.From]; v != nil {
			stranded = append(stranded, eviction{o.Pod, v})
			delete(byNode, o.From)
		}
	}
	return result.placed, stranded
}

// trial is one way to drain some nodes. Seed 0 empties one after another. The others shuffle the nodes, and the odd
// ones take a pod from each in turn, as parallel drains do.
type trial struct {
	seed      uint64
	tiedFirst bool // and not the hardest. Pace keeps to that order where it matters
}

func (t trial) evictions(nodes []*Candidate) []place.Eviction {
	type turn struct {
		place.Eviction
		nth int // of its node's
	}
	var turns []turn
	for _, v := range nodes {
		pods := v.Movable
		if t.tiedFirst {
			pods = slices.SortedStableFunc(slices.Values(pods), tiedFirst)
		}
		for i, p := range pods {
			turns = append(turns, turn{place.Eviction{Pod: p, From: v.Node.ID}, i})
		}
	}
	if t.seed%2 == 1 {
		slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Compare(a.nth, b.nth) })
	}
	evictions := make([]place.Eviction, len(turns))
	for i, next := range turns {
		evictions[i] = next.Eviction
	}
	return evictions
}
