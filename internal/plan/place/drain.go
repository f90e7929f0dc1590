package place

import (
	"cmp"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/replacefirst"
)

// Eviction is a pod and the node that it leaves.
type Eviction struct {
	Pod  *cluster.Pod
	From fit.NodeID
}

// gone is the From of a pod whose node no longer exists.
const gone fit.NodeID = -1

// EvictionsFrom returns the evictions of pods from one node.
func EvictionsFrom(node fit.NodeID, pods []*cluster.Pod) []Eviction {
	evictions := make([]Eviction, len(pods))
	for i, p := range pods {
		evictions[i] = Eviction{p, node}
	}
	return evictions
}

// EvictionsOf returns the evictions of running pods, each from its own node.
func (s *Simulation) EvictionsOf(pods []*cluster.Pod) []Eviction {
	evictions := make([]Eviction, len(pods))
	for i, p := range pods {
		evictions[i] = Eviction{p, gone}
		if from, ok := s.State.Snapshot.NodeIndex(p.Node); ok {
			evictions[i].From = fit.NodeID(from)
		}
	}
	return evictions
}

// Drain says how to simulate evictions. The caller taints the nodes first, and undoes the result if it was only a try.
type Drain struct {
	Evictions []Eviction // in order
	Among     fit.Set    // where the replacement pods may go
	// WholeNodes has all of a node's listed pods gone before the first replacement is placed, so that they no longer
	// count for spread and affinity. Otherwise each pod goes just before its own is placed.
	WholeNodes bool
	// Seed breaks the ties between the scheduler's scores. Choose, unless nil, picks each node in their place.
	Seed   uint64
	Choose func(replacement *cluster.Pod) (fit.NodeID, bool)
	// Scored, unless zero, is the most nodes that are scored for each pod.
	Scored int
	// StopEarly ends the drain at the first pod that finds no node.
	StopEarly bool
}

// Outcome is what came of one Eviction. To is set only if its replacement was placed.
type Outcome struct {
	Eviction

	Replacement *cluster.Pod
	To          fit.NodeID
}

// Drain is the simulation of a drain: it evicts pods, and puts each one's replacement where the scheduler would. A long
// drain scores fewer nodes for each pod, down to the scheduler's own least sample. That hides no stranded pod: once
// fewer nodes than that have room, all of them are scored.
func (s *Simulation) Drain(d Drain) (placed, stranded []Outcome) {
	replacements := make([]*cluster.Pod, len(d.Evictions))
	together := map[fit.NodeID][]int{}
	for i := 0; d.WholeNodes && i < len(d.Evictions); i++ {
		together[d.Evictions[i].From] = append(together[d.Evictions[i].From], i)
	}
	placed = make([]Outcome, 0, len(d.Evictions))
	scored := cmp.Or(d.Scored, max(fit.LeastSample, ScoredForEach(len(d.Evictions))))
	for i, e := range d.Evictions {
		if e.From == gone {
			continue
		}
		for _, j := range together[e.From] {
			replacements[j] = s.Evict(d.Evictions[j].Pod, e.From)
		}
		delete(together, e.From)
		if replacements[i] == nil {
			replacements[i] = s.Evict(e.Pod, e.From)
		}
		o := Outcome{Eviction: e, Replacement: replacements[i]}
		var found bool
		beside := s.CrowdsReplacement(e.Pod)
		if beside {
			s.Place(e.Pod, e.From)
		}
		if d.Choose != nil {
			o.To, found = d.Choose(o.Replacement)
		} else {
			o.To, found = s.BestOf(o.Replacement, d.Among, d.Seed<<32+uint64(i), scored)
		}
		if beside {
			s.Evict(e.Pod, e.From)
		}
		if found {
			s.Place(o.Replacement, o.To)
			placed = append(placed, o)
			continue
		}
		stranded = append(stranded, o)
		if d.StopEarly {
			break
		}
	}
	return placed, stranded
}

// CrowdsReplacement reports whether a pod still runs when its replacement is scheduled, and may be in its way.
func (s *Simulation) CrowdsReplacement(p *cluster.Pod) bool {
	return replacefirst.Surge(s.State, p) > 0 && replacefirst.Crowds(p.Class)
}

// Move is an eviction whose replacement was placed, as a Plan shows it.
func (s *Simulation) Move(o Outcome) plan.Move {
	return plan.Move{Pod: o.Pod, From: s.Node(o.From).Name, To: s.Node(o.To).Name, Reason: plan.ReasonNodeRemoval,
		Surge: replacefirst.Surge(s.State, o.Pod)}
}

// Requeue takes pods off a node, and lets their replacements wait in the scheduler's queue for the first node with
// room. It sets room aside for a drain whose order is not ours to choose, and returns the replacements that found none.
func (s *Simulation) Requeue(from fit.NodeID, pods []*cluster.Pod, among fit.Set) (left []*cluster.Pod) {
	_, left = s.ScheduleFirstFit(s.EvictAll(pods, from), among)
	return left
}

// EvictAll takes pods off a node, and returns their replacements.
func (s *Simulation) EvictAll(pods []*cluster.Pod, from fit.NodeID) []*cluster.Pod {
	replacements := make([]*cluster.Pod, len(pods))
	for i, p := range pods {
		replacements[i] = s.Evict(p, from)
	}
	return replacements
}
