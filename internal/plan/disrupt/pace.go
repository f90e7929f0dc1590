package disrupt

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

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
	// pacedPods, in pods placed, cuts the trials of a long order, which is tried again many times before its end.
	pacedPods = 600
	// paceMargin says how far one simulation is trusted: for one in so many of the pods that it placed without trouble.
	paceMargin = 4
)

// Drains is the pods that the removals under way have still to place.
type Drains struct {
	// Uncreated have been evicted, and their replacements have yet to show.
	Uncreated []*cluster.Pod
	// Draining are on the nodes that have their turn. Evictable says which of them can be evicted just now.
	Draining  []*cluster.Pod
	Evictable func(*cluster.Pod) bool
	// Untouched is a pod of a batch's draining node that has lost none yet, if there is such a node.
	Untouched *cluster.Pod
	// Queued are those of each node that waits, in the order of their turns. Only a batch counts on an order.
	Queued [][]*cluster.Pod
	Batch  int // how many of those are drained at once
}

// Turn says which pods may be evicted.
type Turn struct {
	// Free says that there is room for the draining nodes' pods in whatever order they go.
	Free bool
	// Otherwise Pod is the only one that may go. It may have to be waited for. Stuck is set if its node must stay.
	Pod   *cluster.Pod
	Stuck *cluster.Finding
	// Then are the pods that may follow it without a new Turn, each once the last one's replacement is bound.
	Then []*cluster.Pod
}

// EvictOrder sorts pods so that the hardest to place go first.
type EvictOrder func(a, b *cluster.Pod) int

// tiedFirst is for pods that only some nodes may take, which may fill up while the rest have room.
func tiedFirst(a, b *cluster.Pod) int {
	return cmp.Or(cmp.Compare(tie(b), tie(a)), plan.LargestFirst(a, b))
}

// tie ranks how few nodes a pod may go to: each rule counts for more than all that follow it. It is zero without any.
func tie(p *cluster.Pod) (rank int) {
	for _, tied := range [...]bool{
		len(p.Disks) > 0, plan.OnePerNode(p.Class), selectsNodes(p), plan.SpreadKey(p.Class) != "",
		plan.DependsOnOthers(p.Class),
	} {
		rank *= 2
		if tied {
			rank++
		}
	}
	return rank
}

// selectsNodes leaves aside the operating system, which most pods that have a selector name, and most nodes share.
func selectsNodes(p *cluster.Pod) bool {
	for key := range p.NodeSelector {
		if key != corev1.LabelOSStable {
			return true
		}
	}
	a := p.Affinity
	return a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil
}

func isTied(p *cluster.Pod) bool { return tie(p) > 0 }

// EvictOrders returns the orders that are worth trying for the pods of some nodes.
func EvictOrders(nodes ...[]*cluster.Pod) []EvictOrder {
	for _, pods := range nodes {
		if slices.ContainsFunc(pods, isTied) {
			return []EvictOrder{plan.LargestFirst, tiedFirst}
		}
	}
	return []EvictOrder{plan.LargestFirst}
}

// Pace keeps drains from stranding each other's pods. The scheduler spreads, so small pods that go early leave a
// little room on every node and enough on none. Where that could happen, pods go one at a time, in an order that is
// simulated again from where they were really scheduled: the nearer a pod is to being stranded, the more often.
func Pace(c *state.Cluster, d Drains) Turn {
	sim := place.New(c)
	defer sim.Release()
	sim.ReserveForDemand(sim.Ready)
	awaited, _ := sim.Drain(place.Drain{Evictions: sim.EvictionsOf(d.Uncreated), Among: sim.Ready})
	queued := Batches(d.Queued, d.Batch)
	var lineups []lineup
	for _, order := range EvictOrders(append(queued, d.Draining)...) {
		l := lineup{now: slices.SortedStableFunc(slices.Values(d.Draining), order)}
		for _, batch := range queued {
			if len(l.later) < paceHorizon {
				l.later = append(l.later, slices.SortedStableFunc(slices.Values(batch), order)...)
			}
		}
		lineups = append(lineups, l)
	}
	if !slices.ContainsFunc(lineups, func(l lineup) bool { return !l.worksInAnyOrder(sim, awaited) }) {
		return Turn{Free: true}
	}
	best := lineup{stranded: math.MaxInt}
	for _, l := range lineups {
		if best.stranded > 0 && l.try(sim, best.stranded-1) {
			best = l
		}
	}
	if d.Untouched != nil && best.clear < len(best.now) {
		if why := hopeless(sim, lineups); why != nil {
			return Turn{Pod: d.Untouched, Stuck: why}
		}
	}
	return best.nextToGo(sim, d.Evictable)
}

// hopeless names a pod that finds no place, if the draining nodes strand one in every trial of every order. It is
// better to keep one of them at once than after it has lost all its other pods.
func hopeless(sim *place.Simulation, lineups []lineup) *cluster.Finding {
	mark := sim.Mark()
	defer sim.Undo(mark)
	var stranded []place.Outcome
	for _, l := range lineups {
		for seed := range uint64(paceTrials) {
			sim.Undo(mark)
			_, stranded = sim.Drain(place.Drain{
				Evictions: sim.EvictionsOf(l.now), Among: sim.Ready, Seed: seed, StopEarly: true,
			})
			if len(stranded) == 0 {
				return nil
			}
		}
	}
	return new(sim.WhyNoPlace(stranded[0].Replacement, sim.State.Nodes[stranded[0].From], sim.Ready))
}

// lineup is one order of eviction.
type lineup struct {
	now, later []*cluster.Pod // of the nodes that are draining, and of those that wait
	// Once it has been tried: how many pods were left without a node in all trials together, and how many went before
	// the first of those.
	stranded, clear int
}

// try simulates the order a few times. It reports whether at most so many pods were stranded, and stops if more are.
func (l *lineup) try(sim *place.Simulation, most int) bool {
	evictions := sim.EvictionsOf(slices.Concat(l.now, l.later))
	l.stranded, l.clear = 0, len(evictions)
	trials := min(paceTrials, 1+pacedPods/uint64(len(evictions)))
	for seed := uint64(0); seed < trials && l.stranded <= most; seed++ {
		mark := sim.Mark()
		_, stranded := sim.Drain(place.Drain{Evictions: evictions, Among: sim.Ready, Seed: seed})
		sim.Undo(mark)
		l.stranded += len(stranded)
		if len(stranded) > 0 {
			l.clear = min(l.clear, slices.Index(evictions, stranded[0].Eviction))
		}
	}
	return l.stranded <= most
}

// startingWith returns the order with some of its pods brought to the front.
func (l *lineup) startingWith(first ...*cluster.Pod) lineup {
	rest := slices.DeleteFunc(slices.Clone(l.now), func(p *cluster.Pod) bool { return slices.Contains(first, p) })
	return lineup{now: slices.Concat(first, rest), later: l.later}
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

// worksInAnyOrder tries the worst order, easiest first, and asks for room to spare for each kind of pod. Awaited are
// the pods that have been evicted already.
func (l *lineup) worksInAnyOrder(sim *place.Simulation, awaited []place.Outcome) bool {
	defer sim.Undo(sim.Mark())
	pods := slices.Concat(l.now, l.later)
	slices.Reverse(pods[:len(l.now)])
	placed, stranded := sim.Drain(place.Drain{Evictions: sim.EvictionsOf(pods), Among: sim.Ready, StopEarly: true})
	if len(stranded) > 0 {
		return false
	}
	// A spread sends its next pod to whichever domain has fewest, which hangs on the order. So it needs room in each.
	const spareIfTied = 6
	spare := map[plan.Equivalence]int{}
	for _, p := range pods {
		if kind := plan.EquivalenceOf(p); spare[kind] > 0 && plan.DependsOnOthers(p.Class) {
			spare[kind] = spareIfTied
		} else {
			spare[kind] = 1
		}
	}
	for _, p := range pods {
		kind := plan.EquivalenceOf(p)
		plain := !plan.OnePerNode(p.Class) && len(p.Disks)+len(p.Claims) == 0
		if plain && len(spare) > 1 && !hasRoomFor(sim, p.Class, spare[kind]) {
			return false
		}
		spare[kind] = 0
	}
	// A pod with a volume is often replaced only once it has ended, when all others have had their pick of its zone.
	return len(spare)+len(awaited) == 1 || !slices.ContainsFunc(slices.Concat(awaited, placed), func(o place.Outcome) bool {
		if len(o.Pod.Disks) == 0 || plan.OnePerNode(o.Pod.Class) {
			return false
		}
		_, room := sim.First(o.Replacement, sim.Ready)
		return !room
	})
}

func hasRoomFor(sim *place.Simulation, class *cluster.Class, pods int) bool {
	defer sim.Undo(sim.Mark())
	for range pods {
		p := plan.Placeholder(class)
		id, ok := sim.First(p, sim.Ready)
		if !ok {
			return false
		}
		sim.Place(p, id)
	}
	return true
}

// nextToGo picks the hardest pods that can go now and leave the rest no worse off than the hardest of all would.
func (l *lineup) nextToGo(sim *place.Simulation, evictable func(*cluster.Pod) bool) Turn {
	head := l.now[0]
	if why := placeless(sim, head); why != nil {
		return Turn{Pod: head, Stuck: why}
	}
	if run := l.run(sim, evictable); len(run) > 1 {
		return Turn{Pod: run[0], Then: run[1:]}
	}
	best, least, tried := head, l.stranded, map[*cluster.Class]bool{}
	for _, p := range l.now[1:] {
		if least == 0 && evictable(best) || len(tried) == paceChoices {
			break
		}
		if tried[p.Class] || !evictable(p) || placeless(sim, p) != nil {
			continue
		}
		tried[p.Class] = true
		most := least
		if evictable(best) {
			most--
		}
		if other := l.startingWith(p); other.try(sim, most) {
			best, least = p, other.stranded
		}
	}
	return Turn{Pod: best}
}

// run returns the pods that can go one after the other on the strength of one simulation. It has at most one pod under
// each PDB, since that may take the PDB's last disruption.
func (l *lineup) run(sim *place.Simulation, evictable func(*cluster.Pod) bool) (pods []*cluster.Pod) {
	spent := map[*cluster.PDB]bool{}
	for _, p := range l.now {
		if len(pods) == l.clear/paceMargin {
			break
		}
		pdbs := sim.State.Snapshot.PDBsOf(p.Class)
		if !evictable(p) || slices.ContainsFunc(pdbs, func(b *cluster.PDB) bool { return spent[b] }) {
			continue
		}
		for _, b := range pdbs {
			spent[b] = true
		}
		pods = append(pods, p)
	}
	if len(pods) < 2 || slices.Equal(pods, l.now[:len(pods)]) {
		return pods
	}
	if other := l.startingWith(pods...); other.try(sim, l.stranded) {
		return pods[:min(len(pods), other.clear/paceMargin)]
	}
	// Passing over the pods that cannot go yet would cost room, so the run ends at the first of them.
	same := 0
	for pods[same] == l.now[same] {
		same++
	}
	return pods[:same]
}

// placeless says why a pod that was evicted now would have no node, or is nil.
func placeless(sim *place.Simulation, p *cluster.Pod) *cluster.Finding {
	defer sim.Undo(sim.Mark())
	i, ok := sim.State.Snapshot.NodeIndex(p.Node)
	if !ok {
		return nil
	}
	next := sim.Evict(p, fit.NodeID(i))
	if _, ok := sim.First(next, sim.Ready); ok {
		return nil
	}
	return new(sim.WhyNoPlace(next, sim.State.Nodes[i], sim.Ready))
}
