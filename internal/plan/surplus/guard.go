package surplus

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// This file keeps the taints from doing harm. The scheduler weighs one above any single preference of a pod's, and the
// pods that it turns away may fill the only nodes that others can use.

// mostScores bounds the nodes that are scored for all preferences together. Beyond it no node is marked.
const mostScores = 1_000_000

// workload is the running pods of one class.
type workload struct {
	class *cluster.Class
	pods  int
}

// workloads returns them all, in the order of their first pods.
func workloads(c *state.Cluster) (all []*workload) {
	seen := map[*cluster.Class]*workload{}
	for _, n := range c.Nodes {
		for _, p := range n.Pods {
			w := seen[p.Class]
			if w == nil {
				w = &workload{class: p.Class}
				seen[p.Class] = w
				if plan.IsWorkload(p) {
					all = append(all, w)
				}
			}
			w.pods++
		}
	}
	return all
}

// constrainedPods returns one more pod of each workload that can use only some nodes, and has room for it now.
func constrainedPods(r *disrupt.Round, all []*workload) (pods []*cluster.Pod) {
	constrained := func(c *cluster.Class) bool {
		return len(c.NodeSelector)+len(c.Requests.Scalars) > 0 || c.Affinity != nil && c.Affinity.NodeAffinity != nil
	}
	for _, w := range all {
		if !constrained(w.class) {
			continue
		}
		p := plan.Placeholder(w.class)
		if _, fits := r.Sim.First(p, r.Sim.Ready); fits {
			pods = append(pods, p)
		}
	}
	return pods
}

func (s *search) lacksRoom(p *cluster.Pod) bool {
	_, fits := s.sim.First(p, s.sim.Ready)
	return !fits
}

// honourPreferences opens again each picked node that a workload would rather have than any open one. It places as many
// pods again as each has, as a rollout would. It reports false if that is too much work.
func (s *search) honourPreferences(all []*workload) bool {
	work := mostScores
	for _, w := range all {
		if !s.sim.HasPreferences(w.class) {
			continue
		}
		work -= w.pods * len(s.sim.State.Nodes)
		if work < 0 {
			return false
		}
		mark := s.sim.Mark()
		for range w.pods {
			s.placePreferred(plan.Placeholder(w.class))
		}
		s.sim.Undo(mark)
	}
	return true
}

// placePreferred puts a pod on a node that it likes best. If all of those are picked, and another would get the pod
// instead, the one that was picked last is opened.
func (s *search) placePreferred(p *cluster.Pod) {
	favourites := s.sim.Favourites(p, s.staying)
	if i := slices.IndexFunc(favourites, func(id fit.NodeID) bool { return s.open.Has(id) }); i >= 0 {
		s.sim.Place(p, favourites[i])
		return
	}
	for _, c := range slices.Backward(s.picked) {
		if id := c.Node.ID; slices.Contains(favourites, id) {
			if _, diverted := s.sim.First(p, s.open); diverted {
				s.open.Add(id)
			}
			s.sim.Place(p, id)
			return
		}
	}
}
