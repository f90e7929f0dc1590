package plan

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Drain is what is left to do on a node that is being removed.
type Drain struct {
	// Blocked, if set, says why the removal must be given up.
	Blocked *cluster.Finding
	// Moves are the pods still to evict, hardest to place first.
	Moves []Move
	// Leaving are the pods that are terminating and must be waited for.
	Leaving []*cluster.Pod
	// Daemons are the DaemonSet pods.
	Daemons []*cluster.Pod
}

// Recheck judges a removal in progress again, given the pods that are really on the node: the drain rules, the
// group's minimum and state, a pause, the policy, and a place for every pod after the pending ones have theirs.
func Recheck(in Input, name string, pods []*cluster.Pod) Drain {
	c := takeCensus(in)
	i, ok := in.Snapshot.NodeIndex(name)
	if !ok {
		return Drain{Blocked: new(finding(ReasonLeaving, "the node is gone"))}
	}
	n := c.nodes[i]
	if n.group == nil {
		return Drain{Blocked: new(in.Snapshot.Members[name].Why)}
	}
	inspector := newInspector(c.board())
	for _, stage := range in.Memory.Removing {
		inspector.patient = inspector.patient || stage == Draining
	}
	held := inspector.inspect(pods)
	d := Drain{Leaving: held.leaving, Daemons: held.daemons}
	if d.Blocked = c.objection(n, held); d.Blocked == nil && len(held.movable) > 0 {
		mark := inspector.Mark()
		if d.Moves, d.Blocked = inspector.destinations(n, held.movable, false); d.Blocked != nil && in.Options.Consolidate.Enabled {
			inspector.Undo(mark)
			d.Moves, d.Blocked = inspector.destinations(n, held.movable, true)
		}
	}
	if d.Blocked == nil {
		d.Blocked = c.drainUndoes(n, held.movable)
	}
	return d
}

// objection is the first rule that now speaks against a removal.
func (c *census) objection(n *node, held contents) *cluster.Finding {
	if why := c.hold(n, held); why != nil {
		return why
	}
	if reasons := append(c.barred(n), held.blockers...); len(reasons) > 0 {
		return &reasons[0]
	}
	if why := pinnedVolumes(c.Snapshot).localData(c.Snapshot, n.Node); why != nil {
		return why
	}
	// If the group or the cluster can no longer spare all who are leaving, those that have come furthest go on.
	ahead, stage, size := 0, c.Memory.Removing, c.lasting()
	for _, other := range c.nodes {
		switch at := stage[other.Name]; {
		case other == n:
		case at >= Deleting || other.instance != nil && other.instance.State == cluster.Deleting:
			size.add(other.Node, -1)
		case at != 0 && (at > stage[n.Name] || at == stage[n.Name] && other.id < n.id):
			if size.add(other.Node, -1); other.group == n.group {
				ahead++
			}
		}
	}
	if n.group.Target-n.group.unproven-ahead <= n.group.Min {
		return new(atMinimum(n.group, ahead))
	}
	return c.Options.Limits.keep(size, n.Node)
}

// destinations finds each pod a place, after the pending pods and those of the drains that have begun.
// That is stricter than need be where room is short, since Pace will then take the hardest pods first, from whichever
// node. With alone set, those drains are left to it.
func (in *inspector) destinations(n *node, pods []*cluster.Pod, alone bool) ([]Move, *cluster.Finding) {
	in.open.Delete(n.id)
	in.Close(n.id)
	in.serveFirst(in.open)
	if in.Memory.Removing[n.Name] != Draining && !alone {
		for _, other := range in.nodes {
			if in.Memory.Removing[other.Name] == Draining {
				in.settle(in.evictAll(in.inspect(other.Pods).movable, other.id), in.open)
			}
		}
	}
	// The live pods stand in for the cache's copies of them.
	for _, cached := range slices.Clone(in.Pods(n.id)) {
		if slices.ContainsFunc(pods, func(p *cluster.Pod) bool { return p.Key == cached.Key }) {
			in.Evict(cached, n.id)
		}
	}
	for _, p := range pods {
		in.Place(p, n.id)
	}
	var moves []Move
	for i, next := range in.evictAll(pods, n.id) {
		id, ok := in.Best(next, in.open, uint64(i))
		if !ok {
			return nil, new(in.noPlace(next, n, in.open))
		}
		in.Place(next, id)
		moves = append(moves, Move{Pod: pods[i], From: n.Name, To: in.Node(id).Name, Reason: ReasonNodeRemoval})
	}
	return moves, nil
}
