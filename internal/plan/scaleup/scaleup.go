package scaleup

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup/pending"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup/stream"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup/warnings"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// decision is one run of Plan.
type decision struct {
	plan.ScaleUpPlan

	state   *state.Cluster
	sim     *place.Simulation // nil without demand
	catalog *Catalog
	// disputed holds the pods that the scheduler keeps calling unschedulable, though they seem to fit a ready node.
	disputed map[*cluster.Pod]bool
	// earlier holds the simulated nodes that earlier rounds have left in the simulation.
	earlier map[fit.NodeID]upcomingNode
	// offLimits, if set, picks the closed and leaving nodes that the decision's pods may not have back.
	offLimits func(*state.Node) bool
	// cutShort says that the search reached its work limit.
	cutShort bool
	// probes says why each group that is asked for one node, to see whether it has stock, is asked.
	probes map[*Option]string
	// stream is set if the nodes were chosen for the pods that are expected to follow.
	stream *stream.Stream
}

func newDecision(c *state.Cluster) *decision {
	d := &decision{state: c, disputed: map[*cluster.Pod]bool{}, probes: map[*Option]string{}}
	d.Promised = map[string]*cluster.Pod{}
	return d
}

// Plan decides which nodes to add, and which machines to give up on. Each pod of the demand takes the first of these
// that has room for it: a ready node, a node whose scale-down can still be cancelled, a node on its way, a new node.
//
// It provides for the demands that have no Subject. The further steps may then ask for more room.
func Plan(c *state.Cluster, further ...func(*Rounds)) plan.ScaleUpPlan {
	d := newDecision(c)
	d.Halted = c.Halted
	d.Warnings = warnings.About(c)
	d.catalog = catalogForDemand(c)
	chosen := d.catalog.emptyTrial()
	if slices.ContainsFunc(c.Demands, func(demand plan.Demand) bool { return len(demand.Pods) > 0 && demand.Idle == nil }) {
		d.sim = place.New(c)
		c.Before(c.Now.Add(state.DisagreementInterval)) // asks for another decision by then
		pods, ignored := pending.InNeed(d.sim, slices.DeleteFunc(slices.Clone(c.Demands), plan.Demand.Named))
		d.Pods = ignored
		d.sim.ReserveForDaemons()
		pods = d.onSteeredNodes(pods)
		pods = d.onReadyNodes(pods)
		pods = d.onTaintedNodes(pods)
		pods = d.onEndingPods(pods)
		chosen = d.onNewNodes(pods)
	}
	rounds := &Rounds{Sim: d.sim, first: d, chosen: chosen}
	for _, step := range further {
		step(rounds)
	}
	d.writeScaleUps(chosen)
	rounds.writeCauses()
	d.writeGroups()
	d.Pods = slices.DeleteFunc(d.Pods, func(v plan.PodVerdict) bool { return plan.IsPlaceholder(v.Pod) })
	slices.SortFunc(d.Pods, func(a, b plan.PodVerdict) int { return cmp.Compare(a.Pod.Key, b.Pod.Key) })
	d.NextScaleUp = c.Wake
	return d.ScaleUpPlan
}

// onReadyNodes places the pods that the ready nodes can take, and returns the rest in order.
func (d *decision) onReadyNodes(pods []*cluster.Pod) []*cluster.Pod {
	var undisputed []*cluster.Pod
	for _, p := range pods {
		if d.state.SchedulerDisagrees(p) {
			d.disputed[p] = true
		} else {
			undisputed = append(undisputed, p)
		}
	}
	placed := scheduleOnReadyNodes(d.sim, undisputed)
	for _, at := range placed {
		d.verdict(at.Pod, plan.Fits, "", fitsExisting(d.sim, at))
	}
	return place.Without(pods, placed)
}

// scheduleOnReadyNodes places pods in the order of the queue, or a burst by bin-packing if that places more. The nodes
// for a burst were sized by bin-packing, so no more are added until it is seen which pods the scheduler leaves over.
func scheduleOnReadyNodes(sim *place.Simulation, pods []*cluster.Pod) []place.Placement {
	mark := sim.Mark()
	placed, left := sim.ScheduleFirstFit(pods, sim.Ready)
	if len(placed) < leastBurst || len(left) == 0 {
		return placed
	}
	sim.Undo(mark)
	packed, unpacked := sim.ScheduleByScore(place.BinPackingOrder(pods), sim.Ready, 0)
	if len(unpacked) < len(left) {
		return packed
	}
	sim.Undo(mark)
	placed, _ = sim.ScheduleFirstFit(pods, sim.Ready)
	return placed
}

// onTaintedNodes cancels the scale-down of nodes that have had no eviction yet, or that are closed for their jobs, and
// can take some of the pods. It returns the other pods.
func (d *decision) onTaintedNodes(pods []*cluster.Pod) []*cluster.Pod {
	var tainted fit.Set
	for _, n := range d.state.Nodes {
		if len(pods) > 0 && (d.state.MayReopen(n) || d.state.Memory.Removals[n.Name].CanTakePods()) && n.Unready == "" &&
			n.Notice == nil && (d.offLimits == nil || !d.offLimits(n)) {
			tainted.Add(n.ID)
		}
	}
	// A mass scale-down leaves hundreds of nodes to try, and pods that are stuck would be tried on each of them.
	hopeful := slices.DeleteFunc(slices.Clone(pods), func(p *cluster.Pod) bool { return !d.sim.MayFit(p.Class, tainted) })
	for id := range tainted.All {
		if len(hopeful) == 0 {
			break
		}
		n, mark := d.state.Nodes[id], d.sim.Mark()
		if d.state.MayReopen(n) {
			d.sim.LiftSoftTaint(n.ID)
		} else {
			d.sim.Untaint(n)
		}
		var only fit.Set
		only.Add(n.ID)
		placed, left := d.sim.ScheduleFirstFit(hopeful, only)
		if len(placed) == 0 || d.disputed[placed[0].Pod] {
			d.sim.Undo(mark)
			continue
		}
		d.Cancel = append(d.Cancel, n.Name)
		pods, hopeful = place.Without(pods, placed), left
		d.sim.Ready.Add(n.ID)
		for _, at := range placed {
			d.verdict(at.Pod, plan.Fits, "", cluster.Findingf(plan.ReasonFitsExisting,
				"it fits on %s, whose scale-down is cancelled for it", n.Name))
		}
	}
	return pods
}

// onNewNodes finds the pods room on nodes that are on their way or can be added, and gives each pod its verdict. It
// returns the nodes to add.
func (d *decision) onNewNodes(pods []*cluster.Pod) *trial {
	if len(pods) == 0 {
		return d.catalog.emptyTrial()
	}
	pods = d.holdDisputed(pods)
	shortages := d.catalog.shortages(pods)
	pods = d.holdForOverdue(pods, shortages)
	pods, hopeless := d.setAsideHopeless(pods)
	s := newSearch(d.sim, d.catalog, pods)
	t := s.cheapestForBurst()
	if other, better := s.constrainedFirst(t); better != nil {
		s = other
		t = better
	}
	d.cutShort = s.cutShort
	d.Steer = d.Steer || s.steered && len(t.placed) > 0
	t = d.forStream(s, t)
	t = d.probeOthers(s, t)
	t = d.firstStage(s, t)
	s.simulate(t.counts, t.binPacked) // leaves the nodes in the simulation, for the verdicts to look at
	for _, at := range t.placed {
		d.explainPlaced(at, cmp.Or(t.upcoming[at.Node], d.earlier[at.Node]))
	}
	left := slices.Concat(t.left, hopeless)
	waiting := d.onOverdueNodes(left, d.heldByLimit(t, shortages), map[*Option]fit.Set{})
	d.explainStuck(t, place.Without(left, waiting))
	if d.waitForExpander(s, t) {
		return d.catalog.emptyTrial()
	}
	return t
}

// holdDisputed takes out the disputed pods for which no further node may be added just now, and returns the others.
func (d *decision) holdDisputed(pods []*cluster.Pod) []*cluster.Pod {
	tried := map[*cluster.Class]bool{}
	return slices.DeleteFunc(pods, func(p *cluster.Pod) bool {
		next := d.state.NextScaleUpFor(p)
		if d.disputed[p] && !next.IsZero() && (d.state.Before(next) || tried[p.Class]) {
			d.verdict(p, plan.Stuck, "", schedulerDisagrees(next))
			return true
		}
		tried[p.Class] = true
		return false
	})
}
