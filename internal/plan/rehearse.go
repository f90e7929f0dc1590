package plan

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

const (
	// rehearsals is how many orders and tie-breaks a drain must survive. One replay is only one sample.
	rehearsals = 4
	// rehearsalBudget, in pods placed, cuts that number for the largest drains, where chance evens out.
	rehearsalBudget = 20_000
)

// rehearse drains the victims, after the nodes that are leaving already, with the scheduler's scores. It notes each
// victim's moves. If pods are stranded it returns fewer victims, for another try.
func (s *shrinkage) rehearse(leaving, victims []*candidate) []*candidate {
	among, pods := slices.Clone(s.open), 0
	for _, v := range victims {
		among.Delete(v.id)
		pods += len(v.movable)
	}
	if pods == 0 {
		return victims
	}
	defer s.Undo(s.Mark())
	for _, v := range victims {
		s.Close(v.id)
	}
	// The last rehearsal is in the order of the plan, and gives the moves that are shown.
	for seed := min(rehearsals, 1+rehearsalBudget/pods) - 1; seed >= 0; seed-- {
		stranded := s.drain(leaving, victims, among, uint64(seed))
		if len(stranded) == 0 {
			continue
		}
		// Each node that stays brings room as well as keeping its pods, so only a few of those that failed need to.
		spared := stranded[:max(1, len(stranded)/4)]
		for _, at := range spared {
			at.from.keep(fixed(finding(ReasonTightFit, "its pods fit elsewhere only on paper: placed as the scheduler would place them, %s is left without a node", at.pod.Key),
				"make room on another node, or set the scheduler to pack nodes (MostAllocated) and give --scheduler-config-file"))
		}
		return slices.DeleteFunc(slices.Clone(victims), func(v *candidate) bool {
			return slices.ContainsFunc(spared, func(at eviction) bool { return at.from == v })
		})
	}
	return victims
}

type eviction struct {
	pod  *cluster.Pod
	from *candidate
}

// drain is one rehearsal. Seed 0 empties one node after another. The others shuffle the nodes, and the odd ones
// take a pod from each in turn, as parallel drains do. It returns one stranded pod for each victim that has any.
func (s *shrinkage) drain(leaving, victims []*candidate, among fit.Set, seed uint64) (stranded []eviction) {
	defer s.Undo(s.Mark())
	order := slices.Clone(victims)
	if seed > 0 {
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] }) //nolint:gosec // a fixed sample, not a secret
	}
	type turn struct {
		eviction
		place int
	}
	var turns []turn
	for _, v := range slices.Concat(leaving, order) {
		v.moves = nil
		for i, p := range v.movable {
			turns = append(turns, turn{eviction{p, v}, i})
		}
	}
	if seed%2 == 1 {
		slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Compare(a.place, b.place) })
	}
	successors, failed := map[*candidate][]*cluster.Pod{}, map[*candidate]bool{}
	for i, t := range turns {
		if t.place == 0 {
			successors[t.from] = s.evictAll(t.from.movable, t.from.id)
		}
		next := successors[t.from][t.place]
		if id, ok := s.Best(next, among, seed<<32+uint64(i)); ok {
			s.Place(next, id)
			t.from.moves = append(t.from.moves, Move{Pod: t.pod, From: t.from.Name, To: s.Node(id).Name, Reason: ReasonNodeRemoval})
		} else if t.from.state != NodeLeaving && !failed[t.from] {
			failed[t.from], stranded = true, append(stranded, t.eviction)
		}
	}
	return stranded
}

// noPlace says why a pod has nowhere to go, with the commonest objections and one example of each.
func (b *board) noPlace(p *cluster.Pod, from *node, among fit.Set) cluster.Finding {
	const sample = 64 // nodes
	nodes, example := map[string]int{}, map[string]string{}
	seen := 0
	for id := range among.All {
		if seen == sample {
			break
		}
		if why := b.Why(p, id); why != nil && id != from.id {
			seen++
			if nodes[why.Reasons[0]]++; example[why.Reasons[0]] == "" {
				example[why.Reasons[0]] = fmt.Sprintf("on %s, %s", b.Node(id).Name, why.Detail)
			}
		}
	}
	fix := fmt.Sprintf("make room on another node, or relax the requests and constraints of %s", cmp.Or(p.Owner.Name, p.Key))
	if seen == 0 {
		return fixed(finding(ReasonNoPlace, "%s cannot move: no other node stays open", p.Key), "%s", fix)
	}
	reasons := slices.SortedFunc(maps.Keys(nodes), func(a, b string) int { return cmp.Or(cmp.Compare(nodes[b], nodes[a]), cmp.Compare(a, b)) })
	var parts []string
	for _, r := range reasons {
		parts = append(parts, example[r])
	}
	if len(p.Ports) > 0 && reasons[0] == "node(s) didn't have free ports for the requested pod ports" {
		fix = fmt.Sprintf("run fewer replicas of %s: each needs a node of its own for its host port", cmp.Or(p.Owner.Name, p.Key))
	}
	return fixed(finding(ReasonNoPlace, "%s fits on no node that would stay: %s", p.Key, some(parts, "; ")), "%s", fix)
}
