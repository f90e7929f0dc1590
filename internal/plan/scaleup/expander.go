package scaleup

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// expansion is a group as an expander sees it: what it would take if it alone were grown.
type expansion struct {
	option *Option

	nodes, pods int
	requests    cluster.Resources
	runs        [][]*cluster.Pod // the pods
}

// expansionOf packs by resources alone. It repeats each node's load for as long as the pods last.
func expansionOf(o *Option, all []*PodSet, offers int) expansion {
	opt := expansion{option: o}
	var needs []PodSet
	for _, n := range all {
		if n.FitsOption(o, offers) {
			needs = append(needs, *n)
		}
	}
	slices.SortStableFunc(needs, func(a, b PodSet) int { return cmp.Compare(b.value, a.value) })
	taken := make([]int, len(needs))
	for room := o.Group.Max - o.Group.Target; len(needs) > 0 && opt.nodes < room; {
		free, repeats := o.Free, room-opt.nodes
		for i := range needs {
			taken[i] = 0
			if i == 0 || mayHold(free, needs[i].Class) {
				taken[i] = int(needs[i].perNode(free))
				if i == 0 {
					taken[i] = max(1, taken[i])
				}
			}
			if taken[i] > 0 {
				free = free.Plus(needs[i].Requests, -int64(taken[i]))
				repeats = min(repeats, len(needs[i].Pods)/taken[i])
			}
		}
		opt.nodes += repeats
		for i := range needs {
			if n := repeats * taken[i]; n > 0 {
				opt.runs = append(opt.runs, needs[i].Pods[:n])
				opt.pods, opt.requests, needs[i].Pods = opt.pods+n, opt.requests.Plus(needs[i].Requests, int64(n)), needs[i].Pods[n:]
			}
		}
		needs = slices.DeleteFunc(needs, func(n PodSet) bool { return len(n.Pods) == 0 })
	}
	return opt
}

// rate is what the option costs for each unit of worth that it places.
func (o expansion) rate() float64 {
	return float64(o.nodes) * o.option.Group.NodePrice.Hourly / max(plan.EstimatedCost(o.requests), 1e-9)
}

func (o expansion) waste() float64 {
	size := cluster.Resources{}.Plus(plan.CapacityOf(o.option.Group.NewNode), int64(max(1, o.nodes)))
	return 2 - float64(o.requests.CPU)/float64(max(1, size.CPU)) - float64(o.requests.Memory)/float64(max(1, size.Memory))
}

// rank orders the offers by everything that outranks price. First comes whether a group has failed since the pods
// began to wait, so that none is tried twice while another is untried. Then come the user's expanders, in order.
func (s *search) rank(pods []*cluster.Pod) {
	offers := s.catalog.Options
	needs := PodSetsOf(pods)
	oldest := s.state.Now
	var failed, open []*Option
	for _, o := range offers {
		if o.Blocked == nil {
			open = append(open, o)
			if o.Group.Memory.Backoff != nil {
				failed = append(failed, o)
			}
		}
	}
	for _, n := range needs {
		if n.Pods[0].Created.Before(oldest) && slices.ContainsFunc(failed, func(o *Option) bool { return n.FitsOption(o, len(offers)) }) {
			oldest = n.Pods[0].Created
		}
	}
	scores := make([][]float64, len(offers))
	priorities, _ := ParsePriorities(s.state.Snapshot.Priorities) // a bad ConfigMap lets every group pass, with a warning
	for _, o := range open {
		scores[o.Index] = []float64{0}
		if b := o.Group.Memory.Backoff; b != nil && !b.At.Before(oldest) {
			scores[o.Index][0] = 1
		}
	}
	byScore := func(a, b *Option) int { return slices.Compare(scores[a.Index], scores[b.Index]) }
	for _, e := range s.state.Options.ScaleUp.Expanders {
		if e == plan.GRPC && s.state.Asks {
			s.askExpander(open, needs, byScore)
		}
		for _, o := range open {
			scores[o.Index] = append(scores[o.Index], math.Round(1e6*s.score(e, o, needs, priorities)))
		}
	}
	slices.SortStableFunc(open, byScore)
	for i := 1; i < len(open); i++ {
		open[i].Rank = open[i-1].Rank + byScore(open[i], open[i-1])
	}
}

// score is lower for the group that the expander prefers.
func (s *search) score(e plan.Expander, o *Option, needs []*PodSet, priorities []GroupPriority) float64 {
	alone := func() expansion { return expansionOf(o, needs, len(s.catalog.Options)) }
	switch e {
	case plan.LeastWaste:
		return alone().waste()
	case plan.LeastNodes:
		return float64(alone().nodes)
	case plan.MostPods:
		return -float64(alone().pods)
	case plan.Priority:
		return PriorityOf(o.Group.ID, priorities)
	case plan.GRPC:
		if s.answers != nil && slices.Contains(s.answers.Preferred, o.Group.ID) {
			return -1
		}
		return 0
	case plan.Random:
		// Drawn from the pods, so that the same input gives the same plan.
		h := fnv.New64a()
		_, _ = fmt.Fprint(h, o.Group.ID, needs[0].Pods[0].Key, needs[0].Pods[0].UID)
		return float64(h.Sum64() % 1_000_003)
	default:
		return 0 // the lowest price decides among equals anyway
	}
}
