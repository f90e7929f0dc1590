package deschedule

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// Recheck judges a move again just before it is made. Live is its pod as the API server has it, or nil, and awaited
// are the moves whose replacement pods have yet to appear. It returns the nodes that the scheduler may choose, or why
// the move must not be made.
func Recheck(c *state.Cluster, move plan.Move, live *cluster.Pod, awaited []plan.Move) (likely []string, blocked *cluster.Finding) {
	if live == nil || live.Terminating() || live.Hash != move.Pod.Hash {
		return nil, new(cluster.Findingf(plan.ReasonPodChanged, "it has gone or changed since the move was planned"))
	}
	m := newCycle(c)
	for _, n := range m.state.Nodes {
		if _, unneeded := c.Memory.Unneeded[n.Name]; unneeded || policy.Draining(n.Node) != nil {
			m.dueToGo.Add(n.ID)
		}
	}
	for _, f := range awaited {
		if to, ok := c.Snapshot.NodeIndex(f.To); ok {
			m.sim.Place(plan.Placeholder(f.Pod.Class), fit.NodeID(to))
		}
	}
	m.reserve(m.among)
	r, p := m.underway(move, live)
	if r == nil {
		return nil, new(cluster.Findingf(plan.ReasonPodChanged, "%s no longer objects to it", move.Reason))
	}
	if why := m.replacing(p); why != nil {
		return nil, why
	}
	if why := m.blocked(r, p); why != nil {
		return nil, why
	}
	ids, why := m.relocate(r, p)
	if why != nil {
		return nil, &why.Finding
	}
	return m.sim.NodeNames(ids), nil
}

// Helped reports whether a move's strategy is content with the successor where it has landed.
func Helped(c *state.Cluster, move plan.Move, successor *cluster.Pod) bool {
	m := newCycle(c)
	objecting, _ := m.underway(move, successor)
	r := m.judge.Rule(move.Rule)
	return r == nil || r.Aim == policy.Restart || objecting == nil && successor.Node != move.From
}

// underway returns the move's rule if it objects to the pod.
func (m *cycle) underway(move plan.Move, pod *cluster.Pod) (*policy.Rule, policy.Placed) {
	scene := sceneOf(m.sim, m.dueToGo)
	scene.Underway = true
	scene.Only = map[string]bool{pod.Namespace: true}
	m.judge = policy.NewJudge(m.state.Policy, scene)
	i, found := m.state.Snapshot.NodeIndex(pod.Node)
	r := m.judge.Rule(move.Rule)
	p := policy.Placed{Pod: pod, At: fit.NodeID(i)}
	if r == nil || !found || !m.judge.Sees(p.At) || !r.Covers(p.Pod.Class) || r.Gravity(p) == 0 {
		return nil, p
	}
	return r, p
}

// replacing keeps a ready pod while another of its owner's is on its way, whoever caused that. It needs no memory,
// so it holds across restarts too.
func (m *cycle) replacing(p policy.Placed) *cluster.Finding {
	if !p.Pod.Ready || p.Pod.Owner.Kind == "" {
		return nil
	}
	siblings := slices.Clone(m.waiting[p.Pod.Owner])
	for _, s := range m.judge.Family(p.Pod.Owner) {
		siblings = append(siblings, s.Pod)
	}
	for _, s := range siblings {
		starting := !s.Ready && !s.Terminating() && !s.Finished() && m.state.Now.Sub(s.Created) < state.ReadyTime
		if starting || s.Terminating() && s.Owner.Kind == "StatefulSet" && !m.state.LongTerminating(s) {
			return new(cluster.Findingf(plan.ReasonAwaitingReplacement, "%s has yet to be ready", s.Key))
		}
	}
	return nil
}

// CheckDrain says which rule of the policy the rest of a drain could break, as the cluster is now.
func CheckDrain(c *state.Cluster, n *state.Node, moves []plan.Move) *cluster.Finding {
	if !c.EnforcesPolicy() || len(moves) == 0 || n.Lacks != "" || n.Suspended {
		return nil
	}
	sim := place.New(c)
	going := fit.Set{}
	for _, other := range c.Nodes {
		if _, unneeded := c.Memory.Unneeded[other.Name]; unneeded || other == n {
			going.Add(other.ID)
		}
	}
	scene := sceneOf(sim, going)
	scene.Only = map[string]bool{}
	var pods []*cluster.Pod
	for _, m := range moves {
		pods = append(pods, m.Pod)
		scene.Only[m.Pod.Namespace] = true
	}
	sim.ReserveForDemand(scene.Targets)
	return breaks(sim, policy.NewJudge(c.Policy, scene), n, pods, scene.Targets)
}
