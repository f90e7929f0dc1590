package scaleup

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

// packer opens nodes one at a time for the pods that a trial left over.
type packer struct {
	state *state.Cluster
	sim   *place.Simulation

	request   *Request
	favourite *Option
	sets      []*PodSet
	spreading bool
	nodes     fit.Set
	load      map[*Option]float64 // scratch for candidates
}

// pack returns the trial's counts with nodes added for its leftover pods. The trial must be on the board.
//
// The first pod in the queue picks, of the groups that can really take it, the one whose node would carry most of
// the queue for its price. The node is then filled, as the scheduler will fill it, and the next pod picks.
func (s *search) pack(t *trial, favourite *Option) []int {
	k := &packer{
		state: s.sim.State, sim: s.sim, request: s.catalog.NewRequest(t.counts), favourite: favourite, sets: PodSetsOf(t.left),
		nodes: fit.Union(t.among, s.sim.Ready), load: map[*Option]float64{},
		spreading: len(s.spreadKeys) > 0,
	}
	s.workLeft -= len(t.left)
	for again := true; again; {
		again = false
		waiting := false // for another pod to be placed
		for i, n := range k.sets {
			for len(n.Pods) > 0 && (k.placeOnExisting(n) || k.addNode(i)) {
				again = again || waiting
			}
			waiting = waiting || (n.dependsOnOthers && len(n.Pods) > 0)
		}
		k.sets = slices.DeleteFunc(k.sets, func(n *PodSet) bool { return len(n.Pods) == 0 || !n.dependsOnOthers })
	}
	return k.request.Counts
}

// placeOnExisting places a pod on a node that refused it before other pods were placed.
func (k *packer) placeOnExisting(n *PodSet) bool {
	if !n.dependsOnOthers || k.state.SchedulerDisagrees(n.Pods[0]) {
		return false
	}
	id, ok := k.sim.First(n.Pods[0], k.nodes)
	if ok {
		placeNext(k.sim, n, id)
	}
	return ok
}

// addNode buys a node for the first pod of a need, and fills it.
func (k *packer) addNode(i int) bool {
	n := k.sets[i]
	for _, o := range k.candidates(i) {
		if !fitsNew(k.sim, n.Pods[0], o) {
			continue
		}
		o = k.balance(o, k.sets[i:])
		for range k.request.step(o) {
			id := k.sim.Add(o.Group.NewNode)
			k.nodes.Add(id)
			fill(k.sim, id, k.sets[i:], k.nodes)
		}
		k.request.Add(o)
		return true
	}
	return false
}

func fitsNew(b *place.Simulation, p *cluster.Pod, o *Option) bool {
	defer b.Undo(b.Mark())
	return b.Fits(p, b.Add(o.Group.NewNode))
}

// candidates returns the offers that might take a need, the best first.
func (k *packer) candidates(i int) []*Option {
	var found []*Option
	for _, o := range k.request.catalog.Options {
		if k.sets[i].FitsOption(o, len(k.request.catalog.Options)) && k.request.Allows(o) {
			found = append(found, o)
			// Rounded, so that groups of one price and size tie.
			k.load[o] = math.Round(1e6 * k.estimate(o, k.sets[i:]) / (max(o.Group.NodePrice.Hourly, 1e-9) * float64(k.request.step(o))))
		}
	}
	slices.SortStableFunc(found, func(a, b *Option) int {
		if c := cmp.Or(
			cmp.Compare(a.Rank, b.Rank),
			plan.TrueFirst(a.sameShape(k.favourite), b.sameShape(k.favourite)),
			cmp.Compare(k.load[b], k.load[a]),
			cmp.Compare(b.Group.NodePrice.Hourly, a.Group.NodePrice.Hourly), // at the same rate, fewer and larger nodes
		); c != 0 {
			return c
		}
		return cmp.Or(cmp.Compare(k.preference(k.sets[i], b), k.preference(k.sets[i], a)), k.amongEquals(a, b))
	})
	return found
}

// amongEquals keeps to one group, unless pods are to be spread: then room must open evenly, or other pods fill the
// first domain while these wait for the last.
func (k *packer) amongEquals(a, b *Option) int {
	x := a.Group.OnTime + k.request.Counts[a.Index]
	y := b.Group.OnTime + k.request.Counts[b.Index]
	if k.spreading {
		return cmp.Compare(x, y)
	}
	return plan.TrueFirst(x > 0, y > 0)
}

// lookahead is how far down the queue an estimate looks, in needs.
const lookahead = 48

// estimate is the worth of the pods that one node would take. It goes by resources alone, which is quick.
func (k *packer) estimate(o *Option, needs []*PodSet) (value float64) {
	free, looked := o.Free, 0
	for _, n := range needs {
		if len(n.Pods) == 0 {
			continue
		}
		looked++
		if looked > lookahead {
			break
		}
		if !mayHold(free, n.Class) || !n.FitsOption(o, len(k.request.catalog.Options)) {
			continue
		}
		taken := n.perNode(free)
		free = free.Plus(n.Requests, -taken)
		value = value + float64(taken)*n.value
	}
	return value
}

// perNode is how many of the need's pods fit into the room, given that one may.
func (n *PodSet) perNode(free cluster.Resources) int64 {
	if n.OnePerNode {
		return free.Holds(n.Requests, 1)
	}
	return free.Holds(n.Requests, int64(len(n.Pods)))
}

// sameShape reports whether two groups' nodes have the same room and price, as one type's do in several zones.
func (o *Option) sameShape(other *Option) bool {
	return other != nil && o.Free.CPU == other.Free.CPU && o.Free.Memory == other.Free.Memory && o.Group.NodePrice.Hourly == other.Group.NodePrice.Hourly
}

// favourites returns what to pack by, the most promising first: an offer for each of the shapes that would serve the
// pods most cheaply if used alone, and nil for a free mix. One shape tends to win, since the scheduler hands every
// node the same blend of pods.
func (s *search) favourites(pods []*cluster.Pod) []*Option {
	const most = 6
	var shapes []expansion
	needs := PodSetsOf(pods)
	for _, o := range s.catalog.Options {
		if o.Blocked == nil && !slices.ContainsFunc(shapes, func(seen expansion) bool { return o.sameShape(seen.option) }) {
			if opt := expansionOf(o, needs, len(s.catalog.Options)); opt.pods > 0 {
				shapes = append(shapes, opt)
			}
		}
	}
	if len(shapes) < 2 {
		return []*Option{nil}
	}
	slices.SortStableFunc(shapes, func(a, b expansion) int {
		return cmp.Or(cmp.Compare(a.option.Rank, b.option.Rank), cmp.Compare(a.rate(), b.rate()))
	})
	var offers []*Option
	for _, opt := range shapes[:min(len(shapes), most)] {
		offers = append(offers, opt.option)
	}
	return slices.Insert(offers, 1, nil)
}
