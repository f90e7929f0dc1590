package consolidate

import (
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// This file keeps lone replicas, and Bellows itself, off spot nodes. The scheduler picks a replacement's node, so such a
// pod is not evicted while any spot node could take it, however unlikely that choice is.

// CheckDrain says which of a drain's remaining moves could now end on a spot node that it must not, or is nil.
func CheckDrain(c *state.Cluster, n *state.Node, moves []plan.Move) *cluster.Finding {
	removal := c.Memory.Removals[n.Name]
	if removal == nil || removal.Cause != plan.ReasonConsolidation && removal.Cause != plan.ReasonUnderutilized {
		return nil
	}
	var pods []*cluster.Pod
	for _, m := range moves {
		pods = append(pods, m.Pod)
	}
	pods = keptOffSpot(c, n, pods)
	if len(pods) == 0 || !slices.ContainsFunc(c.Nodes, isSpot) {
		return nil
	}
	sim := place.New(c)
	defer sim.Release()
	return mayReachSpot(sim, n, pods, spotNodes(c, fit.Union(sim.Ready, sim.Starting), nil))
}

// withoutSpotRisks gives their verdicts to the candidates with a pod that could end on a spot node which exists or is
// on its way. It returns the others.
func (c *consolidation) withoutSpotRisks(candidates []*disrupt.Candidate) []*disrupt.Candidate {
	spot := spotNodes(c.state, c.sim.Ready, c.spare)
	if len(spot) == 0 {
		return candidates
	}
	return slices.DeleteFunc(candidates, func(n *disrupt.Candidate) bool {
		why := mayReachSpot(c.sim, n.Node, keptOffSpot(c.state, n.Node, n.Movable), spot)
		if why != nil {
			n.Keep(*why)
		}
		return why != nil
	})
}

// barFromSpot notes the candidates that cannot go in a fleet which grows a pool, given a new node of it.
func (s *search) barFromSpot(p *pool, newNode fit.NodeID, candidates []*disrupt.Candidate) {
	if !p.group.Spot && !p.group.NewNode.Spot() {
		return
	}
	var only fit.Set
	only.Add(newNode)
	for _, n := range candidates {
		if mayReachSpot(s.sim, n.Node, keptOffSpot(s.state, n.Node, n.Movable), only) != nil {
			s.barred[n] = append(s.barred[n], p)
		}
	}
}

// exposesToSpot reports whether a fleet adds a spot node that could take a pod which must stay off it.
func (s *search) exposesToSpot(f fleet) bool {
	grows := func(p *pool) bool { return f[slices.Index(s.pools, p)] > 0 }
	return len(s.barred) > 0 && slices.ContainsFunc(s.removed(f), func(n *disrupt.Candidate) bool {
		return slices.ContainsFunc(s.barred[n], grows)
	})
}

func isSpot(n *state.Node) bool { return n.Spot() || n.From != nil && n.From.Spot }

// spotNodes picks from a set of the simulation's nodes. Groups has the group of each that does not exist yet.
func spotNodes(c *state.Cluster, among fit.Set, groups map[fit.NodeID]string) (spot fit.Set) {
	spotGroups := map[string]bool{}
	for _, g := range c.Groups {
		spotGroups[g.ID] = g.Spot || g.NewNode != nil && g.NewNode.Spot()
	}
	for id := range among.All {
		if spotGroups[groups[id]] || int(id) < len(c.Nodes) && isSpot(c.Nodes[id]) {
			spot.Add(id)
		}
	}
	return spot
}

// keptOffSpot returns those of a node's pods that consolidation must not move on to a spot node.
func keptOffSpot(c *state.Cluster, n *state.Node, pods []*cluster.Pod) (kept []*cluster.Pod) {
	if n.State == plan.NodeUnready || !c.Consolidates(n.Group.Group) || isSpot(n) {
		return nil
	}
	for _, p := range pods {
		// An owner whose size is unknown may have no other pod.
		if isBellows(p) || !p.Finite && c.Snapshot.Workloads.Get(p.Owner).Replicas <= 1 {
			kept = append(kept, p)
		}
	}
	return kept
}

// isBellows goes by the labels that its chart and operator give it, and the manifests of cluster-autoscaler too.
func isBellows(p *cluster.Pod) bool {
	return slices.ContainsFunc([]string{"app.kubernetes.io/name", "app", "k8s-app"}, func(key string) bool {
		return strings.HasSuffix(p.Labels[key], "bellows") || strings.HasSuffix(p.Labels[key], "cluster-autoscaler")
	})
}

// mayReachSpot names the first of a node's pods whose replacement would fit one of the spot nodes, or is nil.
func mayReachSpot(sim *place.Simulation, n *state.Node, pods []*cluster.Pod, spot fit.Set) *cluster.Finding {
	if len(pods) == 0 {
		return nil
	}
	defer sim.Undo(sim.Mark())
	sim.Close(n.ID)
	for i, replacement := range sim.EvictAll(pods, n.ID) {
		if _, fits := sim.First(replacement, spot); !fits {
			continue
		}
		what, fix := "has no other replica", "add a replica, or keep it off spot nodes with a node affinity"
		if isBellows(pods[i]) {
			what, fix = "is the autoscaler", "keep it off spot nodes with a node affinity"
		}
		return new(cluster.Findingf(plan.ReasonKeptOffSpot, "%s %s, and its replacement could be put on a spot node",
			pods[i].Key, what).AboutPod(pods[i]).WithFix("%s", fix))
	}
	return nil
}
