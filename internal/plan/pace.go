package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

const (
	// paceHorizon is how many pods of the nodes that wait for their turn are looked ahead to.
	paceHorizon = 300
	// paceChoices is how many kinds of pod are tried as the next to go, and paceTrials with how many tie-breaks.
	paceChoices, paceTrials = 6, 4
)

// Drains is the pods that the removals under way have still to place.
type Drains struct {
	// Unborn have been evicted, and their successors have yet to show.
	Unborn []*cluster.Pod
	// Draining are on the nodes that have their turn. Evictable says which of them can be evicted just now.
	Draining  []*cluster.Pod
	Evictable func(*cluster.Pod) bool
	// Queued are those of each node that waits, in the order of their turns. Only consolidation counts on an order.
	Queued [][]*cluster.Pod
}

// Turn says which pods may be evicted.
type Turn struct {
	// Free says that there is room for the draining nodes' pods in whatever order they go.
	Free bool
	// Otherwise Pod is the only one that may go. It may have to be waited for. Stuck is set if it has no place.
	Pod   *cluster.Pod
	Stuck *cluster.Finding
}

// evictOrder sorts pods so that the hardest to place go first.
type evictOrder func(a, b *cluster.Pod) int

func largestFirst(a, b *cluster.Pod) int { return cmp.Compare(worth(b.Requests), worth(a.Requests)) }

// tiedFirst is for pods that a spread or an affinity ties to one zone, which may fill up while the rest have room.
func tiedFirst(a, b *cluster.Pod) int {
	return cmp.Or(trueFirst(coupled(a.Class), coupled(b.Class)), largestFirst(a, b))
}

// evictOrders returns the orders that are worth trying for the pods of some nodes.
func evictOrders(nodes ...[]*cluster.Pod) []evictOrder {
	for _, pods := range nodes {
		if slices.ContainsFunc(pods, func(p *cluster.Pod) bool { return coupled(p.Class) }) {
			return []evictOrder{largestFirst, tiedFirst}
		}
	}
	return []evictOrder{largestFirst}
}

// DrainFirst orders nodes by their movable pods, so that the last to be drained have only pods that fit into gaps.
func DrainFirst(a, b []*cluster.Pod) int { return slices.CompareFunc(a, b, largestFirst) }

// Pace keeps drains from stranding each other's pods. The scheduler spreads, so small pods that go early leave a
// little room on every node and enough on none. Where that could happen, pods go one at a time, in an order that is
// rehearsed anew from where the last one really landed.
func Pace(in Input, d Drains) Turn {
	b := newInspector(takeCensus(in).board())
	b.serveFirst(b.open)
	b.relocate(d.Unborn, b.open, 0, nil)
	var pods, later []*cluster.Pod
	free, least := true, math.MaxInt
	queued := in.Options.Consolidate.batches(d.Queued)
	for _, order := range evictOrders(append(queued, d.Draining)...) {
		now, then := slices.SortedStableFunc(slices.Values(d.Draining), order), []*cluster.Pod(nil)
		for _, batch := range queued {
			if len(then) < paceHorizon {
				then = append(then, slices.SortedStableFunc(slices.Values(batch), order)...)
			}
		}
		free = free && b.inAnyOrder(now, then)
		if n := b.stranding(slices.Concat(now, then)); n < least {
			pods, later, least = now, then, n
		}
	}
	if free {
		return Turn{Free: true}
	}
	return b.nextToGo(pods, later, d.Evictable)
}

// stranding counts the pods that are left without a node in a few rehearsals of one order.
func (b *board) stranding(order []*cluster.Pod) (sum int) {
	for seed := range uint64(paceTrials) {
		mark := b.Mark()
		sum += len(b.relocate(order, b.open, seed, nil))
		b.Undo(mark)
	}
	return sum
}

// Batch is how many of the nodes that wait are drained together next. The first batch is the odd one, since it is the
// last that needs the most pods to choose from.
func (o ConsolidateOptions) Batch(waiting int) int { return (waiting-1)%max(1, o.MaxNodes) + 1 }

// batches returns the pods of each batch of nodes.
func (o ConsolidateOptions) batches(nodes [][]*cluster.Pod) (all [][]*cluster.Pod) {
	for len(nodes) > 0 {
		n := o.Batch(len(nodes))
		all, nodes = append(all, slices.Concat(nodes[:n]...)), nodes[n:]
	}
	return all
}

// inAnyOrder tries the worst order, easiest first, and asks for room to spare for one more pod of each plain kind.
func (b *board) inAnyOrder(sorted, later []*cluster.Pod) bool {
	defer b.Undo(b.Mark())
	pods := slices.Concat(sorted, later)
	slices.Reverse(pods[:len(sorted)])
	if len(b.relocate(pods, b.open, 0, nil)) > 0 {
		return false
	}
	kinds := needsOf(pods)
	return len(kinds) == 1 || !slices.ContainsFunc(kinds, func(n *need) bool {
		if n.solitary || len(n.Disks)+len(n.Claims) > 0 {
			return false
		}
		_, ok := b.First(standIn(n.Class), b.open)
		return !ok
	})
}

// nextToGo picks the hardest pod that can go now and leaves the rest no worse off than the hardest of all would.
func (b *board) nextToGo(pods, later []*cluster.Pod, evictable func(*cluster.Pod) bool) Turn {
	head := pods[0]
	if why := b.placeless(head); why != nil {
		return Turn{Pod: head, Stuck: why}
	}
	stranding := func(first int) int {
		return b.stranding(slices.Concat(pods[first:first+1], pods[:first], pods[first+1:], later))
	}
	best, least, tried := head, stranding(0), map[*cluster.Class]bool{}
	for i, p := range pods {
		if least == 0 && evictable(best) || len(tried) == paceChoices {
			break
		}
		if i == 0 || tried[p.Class] || !evictable(p) || b.placeless(p) != nil {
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
func (b *board) placeless(p *cluster.Pod) *cluster.Finding {
	defer b.Undo(b.Mark())
	i, ok := b.Snapshot.NodeIndex(p.Node)
	if !ok {
		return nil
	}
	next := b.Evict(p, fit.NodeID(i))
	if _, ok := b.First(next, b.open); ok {
		return nil
	}
	return new(b.noPlace(next, b.nodes[i], b.open))
}

// relocate evicts pods one after the other, and puts each successor where the scheduler would.
func (b *board) relocate(pods []*cluster.Pod, among fit.Set, seed uint64, moved func(*cluster.Pod, fit.NodeID)) (stranded []*cluster.Pod) {
	for i, p := range pods {
		from, ok := b.Snapshot.NodeIndex(p.Node)
		if !ok {
			continue
		}
		next := b.Evict(p, fit.NodeID(from))
		to, ok := b.Best(next, among, seed<<32+uint64(i))
		if !ok {
			stranded = append(stranded, p)
			continue
		}
		if b.Place(next, to); moved != nil {
			moved(p, to)
		}
	}
	return stranded
}
