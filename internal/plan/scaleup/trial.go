package scaleup

import (
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/steer"
)

// trial is a set of nodes to add, and where the simulated scheduler puts the pods with them.
type trial struct {
	counts        []int   // of nodes to add, by Option.Index
	cost          float64 // of those nodes, an hour
	spreadDomains int     // how many topology domains the pods can spread over
	upcoming      map[fit.NodeID]upcomingNode
	among         fit.Set // every node that the pods could take

	binPacked bool // the pods were placed hardest first, and not in the order of the queue
	placed    []place.Placement
	left      []*cluster.Pod
	// leftoverCost is the cache of search.leftoverCost. It is negative until known.
	leftoverCost float64
}

// upcomingNode is a simulated node that has no Node object yet.
type upcomingNode struct {
	option *Option
	added  bool // by this trial; otherwise an earlier scale-up has asked for it
}

func (c *Catalog) emptyTrial() *trial { return &trial{counts: c.noNodes()} }

// simulate schedules the pods on the nodes on their way and the counted ones. Nodes and pods stay in the simulation
// until the next trial.
func (s *search) simulate(counts []int, binPacked bool) *trial {
	t := s.addNodes(counts)
	t.binPacked = binPacked
	switch {
	case binPacked && s.steered:
		t.placed, t.left = steer.Pack(s.sim, s.burst, t.among)
		s.workLeft -= len(s.pods) // repacking is more work than scoring
	case binPacked && s.burst != nil:
		t.placed, t.left = s.sim.ScheduleByScore(s.burst, t.among, 0)
	case binPacked:
		queue := slices.SortedStableFunc(slices.Values(s.pods), plan.HardestFirst)
		t.placed, t.left = s.sim.ScheduleFirstFit(queue, t.among)
	default:
		t.placed, t.left = scheduleNodeByNode(s.sim, s.pods, t.among)
	}
	s.retryOnReadyNodes(t)
	return t
}

// addNodes starts a trial. It resets the simulation, and adds the nodes on their way and the counted ones: one from
// each group in turn, as clouds deliver them.
func (s *search) addNodes(counts []int) *trial {
	s.sim.Undo(s.start)
	t := &trial{
		counts:        counts,
		cost:          s.catalog.cost(counts),
		spreadDomains: s.spreadDomains(counts),
		upcoming:      map[fit.NodeID]upcomingNode{},
		among:         slices.Clone(s.sim.Starting),
		leftoverCost:  -1,
	}
	growing := slices.DeleteFunc(slices.Clone(s.catalog.Options), func(o *Option) bool {
		return slices.Contains(s.missing, o)
	})
	for round := 0; len(growing) > 0; round++ {
		growing = slices.DeleteFunc(growing, func(o *Option) bool { return round >= o.Group.OnTime+counts[o.Index] })
		for _, o := range growing {
			id := s.sim.Add(o.Group.NewNode)
			t.upcoming[id] = upcomingNode{option: o, added: round >= o.Group.OnTime}
			t.among.Add(id)
		}
	}
	s.workLeft -= len(s.pods) + len(t.upcoming)
	return t
}

// retryOnReadyNodes tries the leftover pods on the ready nodes again. A new node can bring a topology domain, or a pod
// to be near, that lets them fit where they did not.
func (s *search) retryOnReadyNodes(t *trial) {
	mayFitNow := func(p *cluster.Pod) bool { return plan.DependsOnOthers(p.Class) && !s.state.SchedulerDisagrees(p) }
	if len(t.placed) == 0 || !slices.ContainsFunc(t.left, mayFitNow) {
		return
	}
	t.among = fit.Union(t.among, s.sim.Ready)
	retried := slices.DeleteFunc(slices.Clone(t.left), func(p *cluster.Pod) bool { return !mayFitNow(p) })
	placed, _ := s.sim.ScheduleFirstFit(retried, t.among)
	t.placed = append(t.placed, placed...)
	t.left = place.Without(t.left, placed)
}

// better prefers the trial that places more pods, then the cheaper one, then the one that lets them spread further,
// then the one with fewer nodes.
func (t *trial) better(than *trial) bool {
	const noise = 1e-9
	switch {
	case len(t.left) != len(than.left):
		return len(t.left) < len(than.left)
	case math.Abs(t.cost-than.cost) > noise:
		return t.cost < than.cost
	case t.spreadDomains != than.spreadDomains:
		return t.spreadDomains > than.spreadDomains
	}
	return len(t.upcoming) < len(than.upcoming)
}

// onAddedNodes returns the pods that the trial adds nodes for.
func (t *trial) onAddedNodes() (pods []*cluster.Pod) {
	for _, at := range t.placed {
		if t.upcoming[at.Node].added {
			pods = append(pods, at.Pod)
		}
	}
	return pods
}

// usedCounts counts the added nodes that got a pod. An atomic group keeps all its nodes if any got one.
func (t *trial) usedCounts() []int {
	counts := make([]int, len(t.counts))
	seen := map[fit.NodeID]bool{}
	for _, at := range t.placed {
		if n := t.upcoming[at.Node]; n.added && !seen[at.Node] {
			seen[at.Node] = true
			counts[n.option.Index]++
			if n.option.Group.Atomic {
				counts[n.option.Index] = t.counts[n.option.Index]
			}
		}
	}
	return counts
}
