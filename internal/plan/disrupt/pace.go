package disrupt

import (
	"cmp"
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

const (
	// paceHorizon is how many pods of the nodes that wait for their turn are looked ahead to.
	paceHorizon = 300
	// paceChoices is how many kinds of pod are tried as the next to go, and paceTrials with how many tie-breaks.
	paceChoices, paceTrials = 6, 4
)

// Drains is the pods that the removals under way have still to place.
type Drains struct {
	// Uncreated have been evicted, and their replacements have yet to show.
	Uncreated []*cluster.Pod
	// Draining are on the nodes that have their turn. Evictable says which of them can be evicted just now.
	Draining  []*cluster.Pod
	Evictable func(*cluster.Pod) bool
	// Queued are those of each node that waits, in the order of their turns. Only a batch counts on an order.
	Queued [][]*cluster.Pod
	Batch  int // how many of those are drained at once
}

// Turn says which pods may be evicted.
type Turn struct {
	// Free says that there is room for the draining nodes' pods in whatever order they go.
	Free bool
	// Otherwise Pod is the only one that may go. It may have to be waited for. Stuck is set if it has no place.
	Pod   *cluster.Pod
	Stuck *cluster.Finding
}

// EvictOrder sorts pods so that the hardest to place go first.
type EvictOrder func(a, b *cluster.Pod) int

// tiedFirst is for pods that a spread or an affinity ties to one zone, which may fill up while the rest have room.
func tiedFirst(a, b *cluster.Pod) int {
	return cmp.Or(plan.TrueFirst(plan.DependsOnOthers(a.Class), plan.DependsOnOthers(b.Class)), plan.LargestFirst(a, b))
}

// EvictOrders returns the orders that are worth trying for the pods of some nodes.
func EvictOrders(nodes ...[]*cluster.Pod) []EvictOrder {
	for _, pods := range nodes {
		if slices.ContainsFunc(pods, func(p *cluster.Pod) bool { return plan.DependsOnOthers(p.Class) }) {
			return []EvictOrder{plan.LargestFirst, tiedFirst}
		}
	}
	return []EvictOrder{plan.LargestFirst}
}

// Pace keeps drains from stranding each other's pods. The scheduler spreads, so small pods that go early leave a
// little room on every node and enough on none. Where that could happen, pods go one at a time, in an order that is
// simulated again from where the last one was really scheduled.
func Pace(c *state.Cluster, d Drains) Turn {
	b := place.New(c)
	b.ReserveForDemand(b.Ready)
	oneByOne(b, d.Uncreated, 0)
	var pods, later []*cluster.Pod
	free, least := true, math.MaxInt
	queued := Batches(d.Queued, d.Batch)
	for _, order := range EvictOrders(append(queued, d.Draining)...) {
		now := slices.SortedStableFunc(slices.Values(d.Draining), order)
		then := []*cluster.Pod(nil)
		for _, batch := range queued {
			if len(then) < paceHorizon {
				then = append(then, slices.SortedStableFunc(slices.Values(batch), order)...)
			}
		}
		free = free && inAnyOrder(b, now, then)
		if n := stranding(b, slices.Concat(now, then)); n < least {
			pods, later, least = now, then, n
		}
	}
	if free {
		return Turn{Free: true}
	}
	return nextToGo(b, pods, later, d.Evictable)
}

// stranding counts the pods that are left without a node in a few simulations of one order.
func stranding(b *place.Simulation, order []*cluster.Pod) (sum int) {
	for seed := range uint64(paceTrials) {
		mark := b.Mark()
		sum += oneByOne(b, order, seed)
		b.Undo(mark)
	}
	return sum
}

// NextBatch is how many of the nodes that wait are drained together next. The first batch is the odd one, since it is
// the last that needs the most pods to choose from.
func NextBatch(waiting, most int) int { return (waiting-1)%max(1, most) + 1 }

// Batches returns the pods of each batch of nodes.
func Batches(nodes [][]*cluster.Pod, most int) (all [][]*cluster.Pod) {
	for len(nodes) > 0 {
		n := NextBatch(len(nodes), most)
		all = append(all, slices.Concat(nodes[:n]...))
		nodes = nodes[n:]
	}
	return all
}

// inAnyOrder tries the worst order, easiest first, and asks for room to spare for one more pod of each plain kind.
func inAnyOrder(b *place.Simulation, sorted, later []*cluster.Pod) bool {
	defer b.Undo(b.Mark())
	pods := slices.Concat(sorted, later)
	slices.Reverse(pods[:len(sorted)])
	if oneByOne(b, pods, 0) > 0 {
		return false
	}
	kinds := map[plan.Equivalence]*cluster.Class{}
	for _, p := range pods {
		kinds[plan.EquivalenceOf(p)] = p.Class
	}
	for _, class := range kinds {
		if len(kinds) == 1 || plan.OnePerNode(class) || len(class.Disks)+len(class.Claims) > 0 {
			continue
		}
		if _, ok := b.First(plan.Placeholder(class), b.Ready); !ok {
			return false
		}
	}
	return true
}

// nextToGo picks the hardest pod that can go now and leaves the rest no worse off than the hardest of all would.
func nextToGo(b *place.Simulation, pods, later []*cluster.Pod, evictable func(*cluster.Pod) bool) Turn {
	head := pods[0]
	if why := placeless(b, head); why != nil {
		return Turn{Pod: head, Stuck: why}
	}
	stranding := func(first int) int {
		return stranding(b, slices.Concat(pods[first:first+1], pods[:first], pods[first+1:], later))
	}
	best, least, tried := head, stranding(0), map[*cluster.Class]bool{}
	for i, p := range pods {
		if least == 0 && evictable(best) || len(tried) == paceChoices {
			break
		}
		if i == 0 || tried[p.Class] || !evictable(p) || placeless(b, p) != nil {
			continue
		}
		tried[p.Class] = true
		if n := stranding(i); n < least || n == least && !evictable(best) {
			best, least = p, n
		}
	}
	return Turn{Pod: best}
}

// placeless says why a pod that was evicted now would have no node, or is nil.
func placeless(b *place.Simulation, p *cluster.Pod) *cluster.Finding {
	defer b.Undo(b.Mark())
	i, ok := b.State.Snapshot.NodeIndex(p.Node)
	if !ok {
		return nil
	}
	next := b.Evict(p, fit.NodeID(i))
	if _, ok := b.First(next, b.Ready); ok {
		return nil
	}
	return new(b.WhyNoPlace(next, b.State.Nodes[i], b.Ready))
}

// oneByOne simulates the eviction of pods one after the other, and counts those that are left without a node.
func oneByOne(b *place.Simulation, pods []*cluster.Pod, seed uint64) int {
	_, stranded := b.Drain(place.Drain{Evictions: b.EvictionsOf(pods), Among: b.Ready, Seed: seed})
	return len(stranded)
}
