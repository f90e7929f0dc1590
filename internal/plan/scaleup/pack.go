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

// packer adds nodes to a request for pods that have no room yet.
type packer struct {
	state   *state.Cluster
	sim     *place.Simulation
	request *Request

	sets      []*PodSet           // the pods that are still to be placed
	nodes     fit.Set             // where they may go
	preferred *Option             // its machine type goes before others of the same rank; may be nil
	spreading bool                // some pods must or would rather be in different topology domains
	yield     map[*Option]float64 // scratch for candidates: the value that a node takes, for its price
}

// pack returns the trial's counts with nodes added for its leftover pods. The trial must be in the simulation.
//
// Of the groups that can take the first pod in the queue, it picks the one whose node would take the most of the queue
// for its price. It fills that node as the scheduler will, and goes on with the next pod that is left.
func (s *search) pack(t *trial, preferred *Option) []int {
	pk := &packer{
		state:     s.sim.State,
		sim:       s.sim,
		request:   s.catalog.newRequest(t.counts),
		sets:      PodSetsOf(t.left),
		nodes:     fit.Union(t.among, s.sim.Ready),
		preferred: preferred,
		spreading: len(s.spreadKeys) > 0,
		yield:     map[*Option]float64{},
	}
	s.workLeft -= len(t.left)
	for again := true; again; {
		again = false
		waiting := false // an earlier set may fit once other pods are placed
		for i, set := range pk.sets {
			for len(set.Pods) > 0 && (pk.placeOnExisting(set) || pk.addNode(i)) {
				again = again || waiting
			}
			waiting = waiting || (set.dependsOnOthers && len(set.Pods) > 0)
		}
		pk.sets = slices.DeleteFunc(pk.sets, func(set *PodSet) bool { return set.empty() || !set.dependsOnOthers })
	}
	return pk.request.Counts
}

// placeOnExisting places a set's first pod on a node where it did not fit until other pods were placed.
func (pk *packer) placeOnExisting(set *PodSet) bool {
	if !set.dependsOnOthers || pk.state.SchedulerDisagrees(set.Pods[0]) {
		return false
	}
	id, ok := pk.sim.First(set.Pods[0], pk.nodes)
	if ok {
		set.placeNext(pk.sim, id)
	}
	return ok
}

// addNode adds a node for the first pod of set i, and fills it. It reports whether any group could.
func (pk *packer) addNode(i int) bool {
	queue := pk.sets[i:]
	for _, o := range pk.candidates(queue) {
		if !fitsNewNode(pk.sim, queue[0].Pods[0], o) {
			continue
		}
		o = pk.balance(o, queue)
		for range pk.request.step(o) {
			id := pk.sim.Add(o.Group.NewNode)
			pk.nodes.Add(id)
			fill(pk.sim, id, queue, pk.nodes)
		}
		pk.request.Add(o)
		return true
	}
	return false
}

// fitsNewNode is the full test of whether a pod fits a new node of the group.
func fitsNewNode(sim *place.Simulation, p *cluster.Pod, o *Option) bool {
	defer sim.Undo(sim.Mark())
	return sim.Fits(p, sim.Add(o.Group.NewNode))
}

// candidates returns the options that might take the first set of the queue, the best first.
func (pk *packer) candidates(queue []*PodSet) []*Option {
	first := queue[0]
	var found []*Option
	for _, o := range pk.request.catalog.Options {
		if first.FitsOption(o) && pk.request.Allows(o) {
			found = append(found, o)
			price := max(o.price(), 1e-9) * float64(pk.request.step(o))
			pk.yield[o] = math.Round(1e6 * valueOnOneNode(o, queue) / price) // rounded, so that equal groups tie
		}
	}
	slices.SortStableFunc(found, func(a, b *Option) int {
		order := cmp.Or(
			cmp.Compare(a.Rank, b.Rank),
			plan.TrueFirst(a.sameType(pk.preferred), b.sameType(pk.preferred)),
			cmp.Compare(pk.yield[b], pk.yield[a]),
			cmp.Compare(b.price(), a.price()), // at the same yield, fewer and larger nodes
		)
		if order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(preference(pk.sim, first, b), preference(pk.sim, first, a)), pk.breakTie(a, b))
	})
	return found
}

// breakTie keeps to one group, unless pods are to be spread. Then the groups must grow evenly, or other pods fill the
// first topology domain while these wait for the last.
func (pk *packer) breakTie(a, b *Option) int {
	x := a.Group.OnTime + pk.request.Counts[a.Index]
	y := b.Group.OnTime + pk.request.Counts[b.Index]
	if pk.spreading {
		return cmp.Compare(x, y)
	}
	return plan.TrueFirst(x > 0, y > 0)
}

// valueOnOneNode is the value of the pods that one new node would take. It goes by resources alone, which is quick.
func valueOnOneNode(o *Option, queue []*PodSet) (value float64) {
	const lookahead = 48 // sets
	free := o.Free
	seen := 0
	for _, set := range queue {
		if set.empty() {
			continue
		}
		seen++
		if seen > lookahead {
			break
		}
		if !mayHold(free, set.Class) || !set.FitsOption(o) {
			continue
		}
		taken := set.perNode(free)
		free = free.Plus(set.Requests, -taken)
		value += float64(taken) * set.value
	}
	return value
}

// typesToPrefer returns the preferences to pack with, the most promising first: an option for each of the machine types
// that would take the pods most cheaply if used alone, and nil for no preference. A single type tends to win, since
// the scheduler gives every node much the same pods.
func (c *Catalog) typesToPrefer(pods []*cluster.Pod) []*Option {
	const most = 6
	sets := PodSetsOf(pods)
	var types []expansion
	for _, o := range c.Options {
		if o.Blocked != nil || slices.ContainsFunc(types, func(e expansion) bool { return o.sameType(e.option) }) {
			continue
		}
		if e := expansionOf(o, sets); e.pods > 0 {
			types = append(types, e)
		}
	}
	if len(types) < 2 {
		return []*Option{nil}
	}
	slices.SortStableFunc(types, func(a, b expansion) int {
		return cmp.Or(cmp.Compare(a.option.Rank, b.option.Rank), cmp.Compare(a.rate(), b.rate()))
	})
	var options []*Option
	for _, e := range types[:min(len(types), most)] {
		options = append(options, e.option)
	}
	return slices.Insert(options, 1, nil)
}
