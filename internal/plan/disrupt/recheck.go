package disrupt

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// Remaining is what is left to do on a node that is being removed.
type Remaining struct {
	// Blocked, if set, says why the removal must be given up.
	Blocked *cluster.Finding
	// Moves are the pods still to evict, hardest to place first.
	Moves []plan.Move
	// Leaving are the pods that are terminating and must be waited for.
	Leaving []*cluster.Pod
	// Released are the pods that are to be evicted once their replacements are ready.
	Released []*cluster.Pod
	// Daemons are the DaemonSet pods.
	Daemons []*cluster.Pod
}

// Recheck judges a removal in progress again, given the pods that are really on the node: the gates, the drain rules,
// the minimums, and a place for every pod after the demand has had its room. The search for places is most of the
// work, and is left out if every pod is among the moves that the caller vouches for.
func Recheck(c *state.Cluster, gates []Gate, name string, pods []*cluster.Pod, vouched []plan.Move) Remaining {
	n := c.Node(name)
	if n == nil {
		return Remaining{Blocked: new(cluster.Findingf(plan.ReasonLeaving, "the node is gone"))}
	}
	if n.Group == nil {
		return Remaining{Blocked: new(c.Snapshot.Member(name).Why)}
	}
	removal := cmp.Or(c.Memory.Removals[name], &state.Removal{})
	rules := NewRules(place.Unprepared(c))
	defer rules.Sim.Release()
	for _, other := range c.Memory.Removals {
		if rules.patient = other.Evicting(); rules.patient {
			break
		}
	}
	contents := rules.Inspect(pods)
	if n.Silent() { // no kubelet has seen a pod that has come since, and its replacement would come again
		contents.Movable = slices.DeleteFunc(contents.Movable, func(p *cluster.Pod) bool {
			return !p.Ready && p.Created.After(n.Problem.Since) && place.ToleratesDrain(p)
		})
	}
	left := Remaining{Leaving: contents.Leaving, Released: contents.released, Daemons: contents.daemons}
	left.Blocked = hold(c, gates, removal.Cause, withPods(n, pods), contents)
	if left.Blocked == nil {
		left.Blocked = objection(c, n, removal, contents)
	}
	if left.Blocked != nil || len(contents.Movable) == 0 {
		return left
	}
	left.Moves = stillValid(vouched, contents.Movable)
	if left.Moves != nil {
		return left
	}
	rules.Sim.Prepare()
	mark := rules.Sim.Mark()
	alone := AloneInOrder(n, contents.Movable, nil)
	left.Moves, left.Blocked = rules.destinations(n, contents.Movable, alone, !removal.Evicting())
	if left.Blocked != nil && removal.Batch == 0 && slices.ContainsFunc(contents.Movable, isTied) {
		rules.Sim.Undo(mark)
		alone = AloneInOrder(n, slices.SortedStableFunc(slices.Values(contents.Movable), tiedFirst), nil)
		left.Moves, left.Blocked = rules.destinations(n, contents.Movable, alone, !removal.Evicting())
	}
	if left.Blocked == nil || removal.Batch == 0 {
		return left
	}
	// That the drains which have begun go first is stricter than need be, since Pace takes the pods from whichever node.
	for _, drain := range BatchDrains(n, contents.Movable, nil) {
		rules.Sim.Undo(mark)
		if left.Moves, left.Blocked = rules.destinations(n, contents.Movable, drain, false); left.Blocked == nil {
			break
		}
	}
	return left
}

// BatchDrains are the drains of which one must work for Recheck to pass a node of a batch. The first is AloneInOrder.
// A batch is packed so tightly that a single order or tie-break would overturn it by chance.
func BatchDrains(n *state.Node, pods []*cluster.Pod, among fit.Set) (all []place.Drain) {
	for _, order := range slices.Insert(EvictOrders(pods), 0, plan.HardestFirst) {
		drain := AloneInOrder(n, slices.SortedStableFunc(slices.Values(pods), order), among)
		for seed := range uint64(paceTrials) {
			drain.Seed = seed
			all = append(all, drain)
		}
	}
	return all
}

// stillValid returns the earlier moves of these very pods, in their order. It is nil if any pod is new or has changed.
func stillValid(earlier []plan.Move, pods []*cluster.Pod) []plan.Move {
	var moves []plan.Move
	for _, p := range pods {
		i := slices.IndexFunc(earlier, func(m plan.Move) bool { return m.Pod.UID == p.UID && m.Pod.Hash == p.Hash })
		if i < 0 {
			return nil
		}
		move := earlier[i]
		move.Pod = p
		moves = append(moves, move)
	}
	return moves
}

// objection is the first rule that now speaks against a removal.
func objection(c *state.Cluster, n *state.Node, removal *state.Removal, contents Contents) *cluster.Finding {
	if reasons := append(blockers(c, n), contents.blockers...); len(reasons) > 0 {
		return &reasons[0]
	}
	if why := c.Cache.LocalData().Keeps(c.Snapshot, n.Node); why != nil {
		return why
	}
	// If the group or the cluster can no longer spare all who are leaving, those that have come furthest go on.
	isDeleted := func(other *state.Node) bool {
		return other.Instance != nil && other.Instance.State == cluster.Deleting || c.Memory.Removals[other.Name].Deleted()
	}
	isAhead := func(other *state.Node) bool {
		theirs := c.Memory.Removals[other.Name]
		return theirs != nil && cmp.Or(theirs.Progress()-removal.Progress(), int(n.ID-other.ID)) > 0
	}
	ahead := 0
	for _, other := range n.Group.Nodes {
		if other != n && other.State == plan.NodeLeaving && isAhead(other) && !isDeleted(other) {
			ahead++
		}
	}
	if n.Group.AboveMinimum(n.Group.Unproven+ahead) <= 0 {
		return new(atMinimum(n.Group, ahead))
	}
	if !c.Options.Limits.HasMinimum() {
		return nil
	}
	size := c.LastingTotals()
	for _, other := range c.Nodes {
		if other != n && other.State == plan.NodeLeaving && (isAhead(other) || isDeleted(other)) {
			size.Add(other.Node, -1)
		}
	}
	return size.KeptByMinimum(&c.Options.Limits, n.Node)
}

// destinations finds each pod a place, after the demand and, if asked, after the pods of the drains that have begun.
func (r *Rules) destinations(
	n *state.Node, pods []*cluster.Pod, drain place.Drain, afterOthers bool,
) ([]plan.Move, *cluster.Finding) {
	sim := r.Sim
	sim.Ready.Delete(n.ID)
	sim.Close(n.ID)
	sim.ReserveForDemand(sim.Ready)
	for _, other := range r.State.Nodes {
		if afterOthers && other.State == plan.NodeLeaving && r.State.Memory.Removals[other.Name].Evicting() {
			sim.Requeue(other.ID, r.Inspect(other.Pods).Movable, sim.Ready)
		}
	}
	// The live pods stand in for the cache's copies of them.
	for _, cached := range slices.Clone(sim.Pods(n.ID)) {
		if slices.ContainsFunc(pods, func(p *cluster.Pod) bool { return p.Key == cached.Key }) {
			sim.Evict(cached, n.ID)
		}
	}
	for _, p := range pods {
		sim.Place(p, n.ID)
	}
	drain.Among = sim.Ready
	placed, stranded := sim.Drain(drain)
	if len(stranded) > 0 {
		return nil, new(sim.WhyNoPlace(stranded[0].Replacement, n, sim.Ready))
	}
	moves := make([]plan.Move, len(placed))
	for i, o := range placed {
		moves[i] = sim.Move(o)
	}
	return moves, nil
}

// AloneInOrder is the drain that Recheck simulates: of one node, with its pods in the order given.
func AloneInOrder(n *state.Node, pods []*cluster.Pod, among fit.Set) place.Drain {
	return place.Drain{Evictions: place.EvictionsFrom(n.ID, pods), Among: among, WholeNodes: true, StopEarly: true}
}
