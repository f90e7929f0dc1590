// Package surplus lets churn do the draining. [Find] names the nodes that are too full to be drained and are the next
// that the cluster can do without. They get the soft taint, so the pods that rollouts and drains replace go elsewhere,
// and they fall to the threshold or empty with fewer evictions.
//
// It is only a hint. No timer runs for such a node, and it still takes any pod that has no other place.
//
// Say that four equal nodes are 60% full. None is under the threshold, so scale-down keeps all four. The other three
// have room for the pods of the one that has fewest, so that is surplus. After a rollout it is empty, and goes.
package surplus

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

const (
	// workLimit is how many pods are placed in one search.
	workLimit = 1000
	// mostMisses is how many nodes may turn out to be needed before the search ends.
	mostMisses = 5
	// nextShare is the share of the nodes that are marked ahead of time, though their pods have no room elsewhere yet.
	nextShare = 0.2
	// headStart favours a node that is marked already, so that the taints stay where they are.
	headStart = 0.8
	// podWeight is what a pod adds to the effort of emptying its node, whatever it requests: about the price of a core.
	podWeight = 0.03
)

// Find sets the Surplus of a Round's plan, once its Disruptions are known.
func Find(r *disrupt.Round) {
	if !r.State.Options.ScaleDown.TaintSurplus || r.State.Eventually || r.State.Policy != nil {
		return
	}
	defer r.Sim.Undo(r.Sim.Mark())
	s := newSearch(r)
	if len(s.candidates) == 0 {
		return
	}
	start := r.Sim.Mark()
	running := workloads(r.State)
	constrained := constrainedPods(r, running)
	s.pick()
	if slices.ContainsFunc(constrained, s.lacksRoom) {
		return
	}
	r.Sim.Undo(start)
	if len(s.picked) == 0 || !s.honourPreferences(running) {
		return
	}
	for _, c := range s.picked {
		if !s.open.Has(c.Node.ID) {
			r.Plan.Surplus = append(r.Plan.Surplus, c.Node.Name)
			c.Verdict.Message += "; new pods are steered to other nodes, so that it may empty"
		}
	}
}

// search is one run of Find.
type search struct {
	sim *place.Simulation

	staying    fit.Set              // the ready nodes that are not unneeded
	open       fit.Set              // those of them that are not picked
	going      []*disrupt.Candidate // the nodes that are leaving or unneeded, whose pods get room first
	removals   map[*state.Group]int // how many of each group's nodes are going or picked
	zones      map[string]int       // how many nodes are open in each
	candidates []*disrupt.Candidate // the cheapest to empty first
	picked     []*disrupt.Candidate
}

func newSearch(r *disrupt.Round) *search {
	s := &search{
		sim: r.Sim, staying: slices.Clone(r.Sim.Ready), removals: map[*state.Group]int{}, zones: map[string]int{},
	}
	for _, d := range r.Plan.Disruptions {
		s.staying.Delete(r.State.Node(d.Node).ID)
	}
	for _, n := range r.State.Nodes {
		if n.Unschedulable {
			s.staying.Delete(n.ID)
		}
		if s.staying.Has(n.ID) {
			s.zones[zoneOf(n)]++
		} else if n.Group != nil {
			s.removals[n.Group]++
		}
	}
	s.open = slices.Clone(s.staying)
	s.going = r.Leaving()
	efforts := map[*disrupt.Candidate]float64{}
	for _, c := range r.Unprotected {
		switch {
		case !s.staying.Has(c.Node.ID):
			s.going = append(s.going, c)
		case c.Hold == nil && c.Utilization.Threshold > 0 && !c.Node.Group.Atomic && c.Verdict.Price.Hourly > 0 &&
			len(c.Movable) > 0 && c.Verdict.Reason != plan.ReasonWantedByPending:
			s.candidates = append(s.candidates, c)
			efforts[c] = effort(c)
		}
	}
	slices.SortStableFunc(s.candidates, func(a, b *disrupt.Candidate) int { return cmp.Compare(efforts[a], efforts[b]) })
	return s
}

// effort is how much must leave a node, for each unit of its price.
func effort(c *disrupt.Candidate) (sum float64) {
	for _, p := range c.Movable {
		sum += plan.EstimatedCost(p.Requests) + podWeight
	}
	if c.Node.Taint(cluster.SoftTaint) != nil {
		sum *= headStart
	}
	return sum / c.Verdict.Price.Hourly
}

func marked(n *state.Node) bool {
	t := n.Taint(cluster.SoftTaint)
	return t != nil && t.Value == cluster.SurplusValue
}

func zoneOf(n *state.Node) string { return n.Labels[corev1.LabelTopologyZone] }

// pick takes the candidates whose pods have room on the open nodes, and then a few that are next. It leaves the pods of
// the former in their new places.
func (s *search) pick() {
	work := workLimit
	for _, c := range s.going {
		work -= len(c.Movable)
		if work > 0 {
			s.sim.Requeue(c.Node.ID, c.Movable, s.open)
		}
	}
	missed := 0
	for _, c := range s.candidates {
		if work <= 0 || missed == mostMisses {
			break
		}
		if !s.mayPick(c) {
			continue
		}
		work -= len(c.Movable)
		if s.empties(c) {
			s.take(c)
		} else {
			missed++
		}
	}
	next := int(nextShare * float64(len(s.candidates)))
	for _, c := range s.candidates {
		// A rollout's surge takes the room for a while, just when the taint is of use.
		last := len(s.picked) == 0 && marked(c.Node)
		if (next > 0 || last) && s.mayPick(c) {
			s.take(c)
			next--
		}
	}
}

// mayPick leaves each group its minimum, and each zone a node that is open.
func (s *search) mayPick(c *disrupt.Candidate) bool {
	g := c.Node.Group
	return s.open.Has(c.Node.ID) && g.Removable(s.removals[g]) > 0 && s.zones[zoneOf(c.Node)] > 1
}

func (s *search) take(c *disrupt.Candidate) {
	s.picked = append(s.picked, c)
	s.open.Delete(c.Node.ID)
	s.removals[c.Node.Group]++
	s.zones[zoneOf(c.Node)]--
}

// empties moves a node's pods to the other open nodes as the scheduler would, if they all fit.
func (s *search) empties(c *disrupt.Candidate) bool {
	mark := s.sim.Mark()
	others := slices.Clone(s.open)
	others.Delete(c.Node.ID)
	drain := disrupt.AloneInOrder(c.Node, c.Movable, others)
	drain.Scored = place.ScoredForEach(workLimit)
	_, stranded := s.sim.Drain(drain)
	if len(stranded) > 0 {
		s.sim.Undo(mark)
	}
	return len(stranded) == 0
}
