package plan

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// option is a group as an expander sees it: what it would take if it alone were grown.
type option struct {
	*offer

	nodes, pods int
	requests    cluster.Resources
	runs        [][]*cluster.Pod // the pods
}

// optionOf packs by resources alone. It repeats each node's load for as long as the pods last.
func optionOf(o *offer, all []*need, offers int) option {
	opt := option{offer: o}
	var needs []need
	for _, n := range all {
		if n.takenBy(o, offers) {
			needs = append(needs, *n)
		}
	}
	slices.SortStableFunc(needs, func(a, b need) int { return cmp.Compare(b.value, a.value) })
	taken := make([]int, len(needs))
	for room := o.Max - o.Target; len(needs) > 0 && opt.nodes < room; {
		free, repeats := o.free, room-opt.nodes
		for i := range needs {
			if taken[i] = 0; i == 0 || mayHold(free, needs[i].Class) {
				if taken[i] = int(needs[i].perNode(free)); i == 0 {
					taken[i] = max(1, taken[i])
				}
			}
			if taken[i] > 0 {
				free, repeats = free.Plus(needs[i].Requests, -int64(taken[i])), min(repeats, len(needs[i].pods)/taken[i])
			}
		}
		opt.nodes += repeats
		for i := range needs {
			if n := repeats * taken[i]; n > 0 {
				opt.runs = append(opt.runs, needs[i].pods[:n])
				opt.pods, opt.requests, needs[i].pods = opt.pods+n, opt.requests.Plus(needs[i].Requests, int64(n)), needs[i].pods[n:]
			}
		}
		needs = slices.DeleteFunc(needs, func(n need) bool { return len(n.pods) == 0 })
	}
	return opt
}

// rate is what the option costs for each unit of worth that it places.
func (o option) rate() float64 {
	return float64(o.nodes) * o.price.Hourly / max(worth(o.requests), 1e-9)
}

func (o option) waste() float64 {
	size := cluster.Resources{}.Plus(capacityOf(o.template), int64(max(1, o.nodes)))
	return 2 - float64(o.requests.CPU)/float64(max(1, size.CPU)) - float64(o.requests.Memory)/float64(max(1, size.Memory))
}

// rank orders the offers by everything that outranks price. First comes whether a group has failed since the pods
// began to wait, so that none is tried twice while another is untried. Then come the user's expanders, in order.
func (s *shopper) rank(pods []*cluster.Pod) {
	offers, needs, oldest := s.market.offers, needsOf(pods), s.Now
	var failed, open []*offer
	for _, o := range offers {
		if o.closed == nil {
			open = append(open, o)
			if o.memory.Backoff != nil {
				failed = append(failed, o)
			}
		}
	}
	for _, n := range needs {
		if n.pods[0].Created.Before(oldest) && slices.ContainsFunc(failed, func(o *offer) bool { return n.takenBy(o, len(offers)) }) {
			oldest = n.pods[0].Created
		}
	}
	scores := make([][]float64, len(offers))
	priorities, _ := parsePriorities(s.Snapshot.Priorities) // a bad ConfigMap lets every group pass, with a warning
	for _, o := range open {
		scores[o.index] = []float64{0}
		if b := o.memory.Backoff; b != nil && !b.At.Before(oldest) {
			scores[o.index][0] = 1
		}
	}
	byScore := func(a, b *offer) int { return slices.Compare(scores[a.index], scores[b.index]) }
	for _, e := range s.Options.Grow.Expanders {
		if e == GRPC && s.Asks {
			s.consult(open, needs, byScore)
		}
		for _, o := range open {
			scores[o.index] = append(scores[o.index], math.Round(1e6*s.score(e, o, needs, priorities)))
		}
	}
	slices.SortStableFunc(open, byScore)
	for i := 1; i < len(open); i++ {
		open[i].rank = open[i-1].rank + byScore(open[i], open[i-1])
	}
}

// score is lower for the group that the expander prefers.
func (s *shopper) score(e Expander, o *offer, needs []*need, priorities []priority) float64 {
	alone := func() option { return optionOf(o, needs, len(s.market.offers)) }
	switch e {
	case LeastWaste:
		return alone().waste()
	case LeastNodes:
		return float64(alone().nodes)
	case MostPods:
		return -float64(alone().pods)
	case Priority:
		return priorityOf(o.ID, priorities)
	case GRPC:
		if s.advice != nil && slices.Contains(s.advice.preferred, o.ID) {
			return -1
		}
		return 0
	case Random:
		// Drawn from the pods, so that the same input gives the same plan.
		h := fnv.New64a()
		_, _ = fmt.Fprint(h, o.ID, needs[0].pods[0].Key, needs[0].pods[0].UID)
		return float64(h.Sum64() % 1_000_003)
	default:
		return 0 // the lowest price decides among equals anyway
	}
}

type priority struct {
	value   int
	pattern *regexp.Regexp
}

// priorityOf is lower for the group that ranks higher.
func priorityOf(group string, priorities []priority) float64 {
	for _, p := range priorities {
		if p.pattern.MatchString(group) {
			return -float64(p.value)
		}
	}
	return math.MaxInt32
}

// parsePriorities reads the priority expander's ConfigMap. The result is in falling order.
func parsePriorities(text string) ([]priority, error) {
	var byValue map[int][]string
	if err := yaml.Unmarshal([]byte(text), &byValue); err != nil {
		return nil, fmt.Errorf("it must map whole numbers to lists of patterns: %w", err)
	}
	var all []priority
	for value, patterns := range byValue {
		for _, p := range patterns {
			re, err := regexp.Compile(p)
			if err != nil {
				return nil, fmt.Errorf("priority %d: %w", value, err)
			}
			all = append(all, priority{value, re})
		}
	}
	if len(all) == 0 {
		return nil, errors.New("it is missing, or has nothing under the key priorities")
	}
	slices.SortFunc(all, func(a, b priority) int { return cmp.Compare(b.value, a.value) })
	return all, nil
}
