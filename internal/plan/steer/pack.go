package steer

import (
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
)

// Pack places pods, which are in bin-packing order, on some nodes. They stay in the simulation.
//
// Each pod first takes the node that the scheduler would score highest, those with rules or preferences ahead of the
// plain ones. That gives every node much the same pods, whatever its shape. So if pods are left over, they are put on
// nodes regardless, and plain pods are moved and swapped until no node is overfull.
//
// Say that nodes a and b have 4 cores each, with 8 and 16 GiB, and that each has got a pod of 1 core and 6 GiB and one
// of 2 cores and 1 GiB. Of two more pods of 1 core and 2 GiB, only one fits, on b. The other goes on a regardless. A
// swap of a's 6 GiB pod for b's 2 GiB one then makes room for all.
func Pack(sim *place.Simulation, pods []*cluster.Pod, among fit.Set) (placed []place.Placement, left []*cluster.Pod) {
	return packAround(sim, sim.Mark(), nil, pods, among)
}

// packAround is Pack for a simulation in which some of the pods have been placed since a mark. It moves few of those.
func packAround(
	sim *place.Simulation, start fit.Mark, kept []place.Placement, pods []*cluster.Pod, among fit.Set,
) (placed []place.Placement, left []*cluster.Pod) {
	ruled, plain := splitPlain(place.Without(pods, kept))
	first, _ := sim.ScheduleByScore(ruled, among, 0)
	second, _ := sim.ScheduleByScore(plain, among, 0)
	placed = slices.Concat(kept, first, second)
	if left = place.Without(pods, placed); len(left) == 0 || len(placed) == 0 {
		return placed, left
	}
	// Moving a nominated pod costs a write, and its new room is open to others until that is made.
	tries := []func(*cluster.Pod) bool{func(p *cluster.Pod) bool { return isPlain(p) && p.Steered == "" }}
	if slices.ContainsFunc(kept, func(at place.Placement) bool { return at.Pod.Steered != "" }) {
		tries = append(tries, isPlain)
	}
	for _, mayMove := range tries {
		sim.Undo(start)
		better := repack(sim, placed, left, among, mayMove)
		if len(better) > len(placed) && moved(placed, better) <= mostMoved {
			placed, left = better, place.Without(pods, better)
		}
		if len(left) == 0 {
			return placed, nil
		}
	}
	sim.Undo(start)
	for _, at := range placed {
		sim.Place(at.Pod, at.Node)
	}
	return placed, left
}

// mostMoved is how many nominations one repacking may change.
const mostMoved = 40

// moved counts the nominated pods whose node differs between two packings.
func moved(before, after []place.Placement) (count int) {
	stays := make(map[place.Placement]bool, len(after))
	for _, at := range after {
		stays[at] = true
	}
	for _, at := range before {
		if at.Pod.Steered != "" && !stays[at] {
			count++
		}
	}
	return count
}

func splitPlain(pods []*cluster.Pod) (ruled, plain []*cluster.Pod) {
	for _, p := range pods {
		if isPlain(p) {
			plain = append(plain, p)
		} else {
			ruled = append(ruled, p)
		}
	}
	return ruled, plain
}

// isPlain reports whether a pod may go to any node that admits it and has the CPU and memory, and prefers none.
func isPlain(p *cluster.Pod) bool {
	a := p.Affinity
	indifferent := a == nil || a.PodAffinity == nil && a.PodAntiAffinity == nil &&
		(a.NodeAffinity == nil || len(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) == 0)
	return indifferent && len(p.Spread)+len(p.Ports)+len(p.Disks)+len(p.Claims)+len(p.Requests.Scalars) == 0
}

// repack makes the placements, with as many of the leftover pods as there is room for after moves and swaps. Those go
// by arithmetic alone, so the fit engine has the last word on each.
func repack(
	sim *place.Simulation, before []place.Placement, left []*cluster.Pod, among fit.Set, mayMove func(*cluster.Pod) bool,
) []place.Placement {
	var placed, movable []place.Placement
	for _, at := range before {
		if mayMove(at.Pod) {
			movable = append(movable, at)
		} else {
			sim.Place(at.Pod, at.Node)
			placed = append(placed, at)
		}
	}
	ruled, plain := splitPlain(left)
	ahead, _ := sim.ScheduleByScore(ruled, among, 0)
	placed = append(placed, ahead...)
	b := newBins(sim, before, movable)
	if !b.force(plain) && len(ahead) == 0 {
		return nil
	}
	b.relieve()
	var misfits []*cluster.Pod
	for _, n := range b.bins {
		slices.SortStableFunc(n.items, func(x, y item) int { return plan.LargestFirst(x.pod, y.pod) })
		for _, it := range n.items {
			if sim.Fits(it.pod, n.id) {
				sim.Place(it.pod, n.id)
				placed = append(placed, place.Placement{Pod: it.pod, Node: n.id})
			} else {
				misfits = append(misfits, it.pod)
			}
		}
	}
	late, _ := sim.ScheduleByScore(misfits, among, 0)
	return append(placed, late...)
}

// size is CPU, memory and a number of pods, each as a share of what all the bins hold.
type size struct{ cpu, memory, pods float64 }

func (s size) plus(o size) size  { return size{s.cpu + o.cpu, s.memory + o.memory, s.pods + o.pods} }
func (s size) minus(o size) size { return size{s.cpu - o.cpu, s.memory - o.memory, s.pods - o.pods} }

// excess measures how far free room is below zero. It is squared, so that it pays to pass a part of it on to a node
// that is just full, from which it may find its way to one with room.
func (s size) excess() float64 {
	cpu, memory, pods := min(s.cpu, 0), min(s.memory, 0), min(s.pods, 0)
	return cpu*cpu + memory*memory + pods*pods
}

// noise is an excess that only rounding can cause.
const noise = 1e-20

// bins are the nodes that the pods have been given.
type bins struct {
	sim    *place.Simulation
	bins   []*bin
	total  cluster.Resources
	admits map[*cluster.Class][]bool // by position in bins
}

type bin struct {
	id    fit.NodeID
	room  cluster.Resources // without the items
	free  size
	items []item
}

type item struct {
	pod    *cluster.Pod
	size   size
	admits []bool
}

// newBins makes a bin of each node that is used, and puts the movable pods in. Those must not be in the simulation.
func newBins(sim *place.Simulation, used, movable []place.Placement) *bins {
	b := &bins{sim: sim, admits: map[*cluster.Class][]bool{}}
	byID := map[fit.NodeID]*bin{}
	for _, at := range used {
		if byID[at.Node] == nil {
			n := &bin{id: at.Node, room: sim.Free(at.Node)}
			byID[at.Node] = n
			b.bins = append(b.bins, n)
			b.total = b.total.Plus(n.room, 1)
		}
	}
	for _, n := range b.bins {
		n.free = b.sizeOf(n.room)
	}
	for _, at := range movable {
		byID[at.Node].add(b.itemOf(at.Pod))
	}
	return b
}

func (b *bins) sizeOf(r cluster.Resources) size {
	return size{plan.Share(r.CPU, b.total.CPU), plan.Share(r.Memory, b.total.Memory), plan.Share(r.Pods, b.total.Pods)}
}

func (b *bins) itemOf(p *cluster.Pod) item {
	if b.admits[p.Class] == nil {
		for _, n := range b.bins {
			b.admits[p.Class] = append(b.admits[p.Class], b.sim.Fits(p, n.id))
		}
	}
	return item{pod: p, size: b.sizeOf(p.Requests), admits: b.admits[p.Class]}
}

func (n *bin) add(it item) {
	n.items = append(n.items, it)
	n.free = n.free.minus(it.size)
}

func (n *bin) take(i int) item {
	it := n.items[i]
	n.items = slices.Delete(n.items, i, i+1)
	n.free = n.free.plus(it.size)
	return it
}

// force puts each pod in the bin that it overfills least, while the bins together have room for it. It reports whether
// any went in.
func (b *bins) force(pods []*cluster.Pod) (forced bool) {
	var free size
	for _, n := range b.bins {
		free = free.plus(n.free)
	}
	for _, p := range pods {
		it := b.itemOf(p)
		var best *bin
		least := math.Inf(1)
		for i, n := range b.bins {
			if more := n.free.minus(it.size).excess() - n.free.excess(); it.admits[i] && more < least {
				best, least = n, more
			}
		}
		if best != nil && free.minus(it.size).excess() == 0 {
			best.add(it)
			free = free.minus(it.size)
			forced = true
		}
	}
	return forced
}

// relieve makes the best exchange for each overfull bin in turn, until none helps or the work is used up.
func (b *bins) relieve() {
	const mostCompared = 4_000_000 // pairs of pods, which take some 20 ms
	items := 0
	for _, n := range b.bins {
		items += len(n.items)
	}
	work := mostCompared
	for helped := true; helped && work > 0; {
		helped = false
		for i, n := range b.bins {
			if n.free.excess() > noise && work > 0 {
				work -= len(n.items) * items
				helped = b.exchange(i) || helped
			}
		}
	}
}

// exchange moves one pod out of a bin, or swaps it with another bin's, whichever lowers the excess most.
func (b *bins) exchange(from int) bool {
	n := b.bins[from]
	var to *bin
	var out, in int
	best := noise
	for j, other := range b.bins {
		if j == from {
			continue
		}
		before := n.free.excess() + other.free.excess()
		for x, ours := range n.items {
			if !ours.admits[j] {
				continue
			}
			here, there := n.free.plus(ours.size), other.free.minus(ours.size)
			if gain := before - here.excess() - there.excess(); gain > best {
				best, to, out, in = gain, other, x, -1
			}
			for y := range other.items {
				theirs := &other.items[y]
				gain := before - here.minus(theirs.size).excess() - there.plus(theirs.size).excess()
				if gain > best && theirs.admits[from] {
					best, to, out, in = gain, other, x, y
				}
			}
		}
	}
	if to == nil {
		return false
	}
	if in >= 0 {
		n.add(to.take(in))
	}
	to.add(n.take(out))
	return true
}
