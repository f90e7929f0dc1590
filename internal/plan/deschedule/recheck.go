package deschedule

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/replacefirst"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// A plan may be stale by the time that it is carried out. This file holds the checks that the controller makes then.

// Recheck judges a move again just before it is made. Live is its pod as the API server has it, or nil, and awaited
// are the moves whose replacement pods have yet to appear. It returns the nodes that the scheduler may choose, or why
// the move must not be made.
func Recheck(
	c *state.Cluster, move plan.Move, live *cluster.Pod, awaited []plan.Move,
) (likely []string, blocked *cluster.Finding) {
	if live == nil || live.Terminating() || live.Hash != move.Pod.Hash || replacefirst.Surge(c, live) != move.Surge {
		return nil, new(cluster.Findingf(plan.ReasonPodChanged, "it has gone or changed since the move was planned"))
	}
	cy := newCycle(c)
	for _, n := range cy.state.Nodes {
		if _, unneeded := c.Memory.Unneeded[n.Name]; unneeded || policy.Draining(n.Node) != nil {
			cy.dueToGo.Add(n.ID)
		}
	}
	for _, other := range awaited {
		if to, ok := c.Snapshot.NodeIndex(other.To); ok {
			cy.sim.Place(plan.Placeholder(other.Pod.Class), fit.NodeID(to))
		}
	}
	cy.reserveRoom()
	r, p := cy.judgeAgain(move, live)
	if r == nil {
		return nil, new(cluster.Findingf(plan.ReasonPodChanged, "%s no longer objects to it", move.Reason))
	}
	if why := cy.awaitsSibling(live); why != nil {
		return nil, why
	}
	if why := cy.blocked(r, p); why != nil {
		return nil, why
	}
	for _, name := range move.Avoid {
		if n := c.Node(name); n != nil {
			cy.setMoveTaint(n.ID, true)
		}
	}
	ids, why := cy.simulateMove(r, p)
	if why != nil {
		return nil, &why.Finding
	}
	return cy.sim.NodeNames(ids), nil
}

// RecheckReleased says why a pod that was released for a move may not be evicted after all, or is nil. Its place is not
// judged again, since its replacement runs already.
func RecheckReleased(c *state.Cluster, move plan.Move, live *cluster.Pod) *cluster.Finding {
	if c.Policy == nil || c.Node(live.Node) == nil {
		return new(cluster.Findingf(plan.ReasonPodChanged, "the policy or the pod's node has gone"))
	}
	cy := newCycle(c)
	cy.judgeAgain(move, live)
	r := cy.judge.Rule(move.Rule)
	if r == nil {
		return new(cluster.Findingf(plan.ReasonPodChanged, "the policy no longer has %s", move.Reason))
	}
	return cy.protected(r, live)
}

// Helped reports whether a move's strategy is content with the node that the replacement pod was scheduled on.
func Helped(c *state.Cluster, move plan.Move, replacement *cluster.Pod) bool {
	cy := newCycle(c)
	objecting, _ := cy.judgeAgain(move, replacement)
	r := cy.judge.Rule(move.Rule)
	return r == nil || r.Aim == policy.Restart || objecting == nil && replacement.Node != move.From
}

// CheckDrain says which rule of the policy the remaining moves of a drain could violate, as the cluster is now.
func CheckDrain(c *state.Cluster, n *state.Node, moves []plan.Move) *cluster.Finding {
	if !c.EnforcesPolicy() || len(moves) == 0 || n.Lacks != "" || n.Suspended {
		return nil
	}
	sim := place.New(c)
	defer sim.Release()
	going := fit.Set{}
	for _, other := range c.Nodes {
		if _, unneeded := c.Memory.Unneeded[other.Name]; unneeded || other == n {
			going.Add(other.ID)
		}
	}
	scene := sceneOf(sim, going)
	scene.Only = map[string]bool{}
	var pods []*cluster.Pod
	for _, move := range moves {
		pods = append(pods, move.Pod)
		scene.Only[move.Pod.Namespace] = true
	}
	sim.ReserveForDemand(scene.Targets)
	return drainViolation(sim, policy.NewJudge(c.Policy, scene), n, pods, scene.Targets)
}

// judgeAgain gives the cycle a judge for a move that was planned earlier. It returns the move's rule if that objects to
// the pod where it is now, and otherwise nil.
func (cy *cycle) judgeAgain(move plan.Move, pod *cluster.Pod) (*policy.Rule, policy.Placed) {
	scene := sceneOf(cy.sim, cy.dueToGo)
	scene.Underway = true
	scene.Only = map[string]bool{pod.Namespace: true}
	cy.judge = policy.NewJudge(cy.state.Policy, scene)
	i, found := cy.state.Snapshot.NodeIndex(pod.Node)
	r := cy.judge.Rule(move.Rule)
	p := policy.Placed{Pod: pod, At: fit.NodeID(i)}
	if r == nil || !found || !cy.judge.Sees(p.At) || !r.Covers(pod.Class) || r.Gravity(p) == 0 {
		return nil, p
	}
	return r, p
}

// awaitsSibling keeps a ready pod while another pod of its owner is being replaced or is starting, whoever caused that.
// It needs no Memory, so it holds across restarts too.
func (cy *cycle) awaitsSibling(p *cluster.Pod) *cluster.Finding {
	if !p.Ready || p.Owner.Kind == "" {
		return nil
	}
	siblings := slices.Clone(cy.pending[p.Owner])
	for _, s := range cy.judge.Family(p.Owner) {
		siblings = append(siblings, s.Pod)
	}
	for _, s := range siblings {
		starting := !s.Ready && !s.Terminating() && !s.Finished() && cy.state.Now.Sub(s.Created) < state.ReadyTime
		if starting || s.Terminating() && s.Owner.Kind == "StatefulSet" && !cy.state.LongTerminating(s) {
			return new(cluster.Findingf(plan.ReasonAwaitingReplacement, "%s has yet to be ready", s.Key))
		}
	}
	return nil
}
