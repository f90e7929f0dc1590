package scaleup

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup/priority"
)

// rank orders the options by everything that outranks price. First comes whether a group has failed since the pods
// began to wait, so that none is tried twice while another is untried, and whether their Demand avoids it. Then comes
// whether it has shown stock while others are silent, and then the user's expanders, in order.
func (s *search) rank(pods []*cluster.Pod) {
	sets := PodSetsOf(pods)
	var failed, usable []*Option
	for _, o := range s.catalog.Options {
		if o.Blocked == nil {
			usable = append(usable, o)
			if o.Group.Memory.Backoff != nil {
				failed = append(failed, o)
			}
		}
	}
	oldest := s.state.Now
	for _, set := range sets {
		if set.Pods[0].Created.Before(oldest) && slices.ContainsFunc(failed, set.FitsOption) {
			oldest = set.Pods[0].Created
		}
	}
	avoided := s.state.Avoided(pods)
	scores := make([][]float64, len(s.catalog.Options))
	for _, o := range usable {
		scores[o.Index] = []float64{0, 0}
		if avoided[o.Group.ID] {
			scores[o.Index][0] = 0.5
		}
		if b := o.Group.Memory.Backoff; b != nil && !b.At.Before(oldest) {
			scores[o.Index][0] = 1
		}
		if o.ration > 0 {
			scores[o.Index][0] = 2
		}
		if o.unproven {
			scores[o.Index][1] = 1
		}
	}
	priorities, _ := priority.Parse(s.state.Snapshot.Priorities) // a bad ConfigMap ranks all alike, with a warning
	byScore := func(a, b *Option) int { return slices.Compare(scores[a.Index], scores[b.Index]) }
	for _, e := range s.state.Options.ScaleUp.Expanders {
		if e == plan.GRPC && s.state.Asks {
			s.askExpander(usable, sets, byScore)
		}
		for _, o := range usable {
			scores[o.Index] = append(scores[o.Index], math.Round(1e6*s.score(e, o, sets, priorities)))
		}
	}
	slices.SortStableFunc(usable, byScore)
	for i := 1; i < len(usable); i++ {
		usable[i].Rank = usable[i-1].Rank + byScore(usable[i], usable[i-1])
	}
}

// score is lower for the group that the expander prefers.
func (s *search) score(e plan.Expander, o *Option, sets []*PodSet, priorities []priority.Rule) float64 {
	switch e {
	case plan.LeastWaste:
		return expansionOf(o, sets).waste()
	case plan.LeastNodes:
		return float64(expansionOf(o, sets).nodes)
	case plan.MostPods:
		return -float64(expansionOf(o, sets).pods)
	case plan.Priority:
		return priority.Of(o.Group.ID, priorities)
	case plan.GRPC:
		if s.answers != nil && slices.Contains(s.answers.Preferred, o.Group.ID) {
			return -1
		}
		return 0
	case plan.Random:
		// Drawn from the pods, so that the same input gives the same plan.
		h := fnv.New64a()
		_, _ = fmt.Fprint(h, o.Group.ID, sets[0].Pods[0].Key, sets[0].Pods[0].UID)
		return float64(h.Sum64() % 1_000_003)
	default:
		return 0 // the lowest price decides among equals anyway
	}
}

// expansion is a group as an expander sees it: the nodes that it would add, and the pods that those would take, if no
// other group grew.
type expansion struct {
	option      *Option
	nodes, pods int
	requests    cluster.Resources
	placed      [][]*cluster.Pod // the pods, in slices of their sets
}

// expansionOf bin-packs by resources alone, largest pods first. It fills one node, and repeats that node for as long as
// the pods last.
func expansionOf(o *Option, all []*PodSet) expansion {
	e := expansion{option: o}
	var sets []PodSet
	for _, set := range all {
		if set.FitsOption(o) {
			sets = append(sets, *set)
		}
	}
	slices.SortStableFunc(sets, func(a, b PodSet) int { return cmp.Compare(b.value, a.value) })
	perNode := make([]int, len(sets))
	mostNodes := o.Group.Max - o.Group.Target
	for len(sets) > 0 && e.nodes < mostNodes {
		free := o.Free
		repeats := mostNodes - e.nodes
		for i := range sets {
			switch {
			case i == 0:
				perNode[i] = max(1, int(sets[i].perNode(free)))
			case mayHold(free, sets[i].Class):
				perNode[i] = int(sets[i].perNode(free))
			default:
				perNode[i] = 0
			}
			if perNode[i] > 0 {
				free = free.Plus(sets[i].Requests, -int64(perNode[i]))
				repeats = min(repeats, len(sets[i].Pods)/perNode[i])
			}
		}
		e.nodes += repeats
		for i := range sets {
			if n := repeats * perNode[i]; n > 0 {
				e.placed = append(e.placed, sets[i].Pods[:n])
				e.pods += n
				e.requests = e.requests.Plus(sets[i].Requests, int64(n))
				sets[i].Pods = sets[i].Pods[n:]
			}
		}
		sets = slices.DeleteFunc(sets, func(set PodSet) bool { return set.empty() })
	}
	return e
}

// rate is the price of the nodes for each unit of estimated cost that their pods request.
func (e expansion) rate() float64 {
	return float64(e.nodes) * e.option.price() / max(plan.EstimatedCost(e.requests), 1e-9)
}

// waste is the share of the nodes' CPU that is not requested, plus that of their memory.
func (e expansion) waste() float64 {
	size := cluster.Resources{}.Plus(plan.CapacityOf(e.option.Group.NewNode), int64(max(1, e.nodes)))
	cpu := float64(e.requests.CPU) / float64(max(1, size.CPU))
	memory := float64(e.requests.Memory) / float64(max(1, size.Memory))
	return 2 - cpu - memory
}
