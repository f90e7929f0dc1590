package plan

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// RecheckMove judges a move again just before it is made. Live is its pod as the API server has it, or nil, and
// flying are the moves whose successors have yet to appear. It returns the nodes that the scheduler may choose, or
// why the move must not be made.
func RecheckMove(in Input, move Move, live *cluster.Pod, flying []Move) (likely []string, blocked *cluster.Finding) {
	if live == nil || live.Terminating() || live.Hash != move.Pod.Hash {
		return nil, new(finding(ReasonPodChanged, "it has gone or changed since the move was planned"))
	}
	m := takeCensus(in).newMover()
	for _, n := range m.nodes {
		if _, unneeded := in.Memory.unneeded[n.Name]; unneeded || policy.Draining(n.Node) != nil {
			m.doomed.Add(n.id)
		}
	}
	for _, f := range flying {
		if to, ok := in.Snapshot.NodeIndex(f.To); ok {
			m.Place(standIn(f.Pod.Class), fit.NodeID(to))
		}
	}
	m.reserve(m.among)
	r, p := m.underway(move, live)
	if r == nil {
		return nil, new(finding(ReasonPodChanged, "%s no longer objects to it", move.Reason))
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
	return m.names(ids), nil
}

// Helped reports whether a move's strategy is content with the successor where it has landed.
func Helped(in Input, move Move, successor *cluster.Pod) bool {
	m := takeCensus(in).newMover()
	objecting, _ := m.underway(move, successor)
	r := m.judge.Rule(move.Rule)
	return r == nil || r.Aim == policy.Restart || objecting == nil && successor.Node != move.From
}

// underway returns the move's rule if it objects to the pod.
func (m *mover) underway(move Move, pod *cluster.Pod) (*policy.Rule, policy.Placed) {
	scene := m.scene(m.doomed)
	scene.Underway, scene.Only = true, map[string]bool{pod.Namespace: true}
	m.judge = policy.NewJudge(m.Policy, scene)
	i, found := m.Snapshot.NodeIndex(pod.Node)
	r, p := m.judge.Rule(move.Rule), policy.Placed{Pod: pod, At: fit.NodeID(i)}
	if r == nil || !found || !m.judge.Sees(p.At) || !r.Covers(p.Class) || r.Gravity(p) == 0 {
		return nil, p
	}
	return r, p
}

// replacing keeps a ready pod while another of its owner's is on its way, whoever caused that. It needs no memory,
// so it holds across restarts too.
func (m *mover) replacing(p policy.Placed) *cluster.Finding {
	if !p.Ready || p.Owner.Kind == "" {
		return nil
	}
	siblings := slices.Clone(m.waiting[p.Owner])
	for _, s := range m.judge.Family(p.Owner) {
		siblings = append(siblings, s.Pod)
	}
	for _, s := range siblings {
		starting := !s.Ready && !s.Terminating() && !s.Finished() && m.Now.Sub(s.Created) < ReadyTime
		if starting || s.Terminating() && s.Owner.Kind == "StatefulSet" && !m.longTerminating(s) {
			return new(finding(ReasonAwaitingReplacement, "%s has yet to be ready", s.Key))
		}
	}
	return nil
}

// drainUndoes says which rule of the policy the rest of a drain could break, as the cluster is now.
func (c *census) drainUndoes(n *node, pods []*cluster.Pod) *cluster.Finding {
	if !c.enforcing() || len(pods) == 0 || n.lacks != "" || n.Suspended {
		return nil
	}
	in := newInspector(c.board())
	going := fit.Set{}
	for _, other := range c.nodes {
		if _, unneeded := c.Memory.unneeded[other.Name]; unneeded || other == n {
			going.Add(other.id)
		}
	}
	scene := in.scene(going)
	scene.Only = map[string]bool{}
	for _, p := range pods {
		scene.Only[p.Namespace] = true
	}
	in.serveFirst(scene.Targets)
	return in.breaks(policy.NewJudge(c.Policy, scene), n, pods, scene.Targets)
}
