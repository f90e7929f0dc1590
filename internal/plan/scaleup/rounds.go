package scaleup

import (
	"maps"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Rounds finds room for further pods once the pending pods have theirs. Each round is a decision of its own, in which
// the nodes that earlier rounds add are on their way. So it takes neither their room nor their share of a limit.
type Rounds struct {
	Sim *place.Simulation // nil if no demand seeks room

	first   *decision
	chosen  *trial   // the nodes of all rounds so far, by the first decision's options
	catalog *Catalog // for the next round; nil until needed
	causes  map[string][]*plan.Demand
	forLate map[string]int             // how many nodes of each group the later rounds add
	yielded map[string]*plan.Rejection // by group; nil until a round for spare room needs it
}

// Room is what a round has found for a pod. Node is nil unless the room is on a node that exists.
type Room struct {
	plan.PodVerdict

	Node *state.Node
}

// Round is the pods of one round.
type Round struct {
	Pods      []*cluster.Pod
	ReadyOnly bool // a pod that fits no ready node gets no Room
	Spare     bool // see spare.go
	// Accept is shown the result. Unless it returns true, the round leaves no trace.
	Accept func(map[*cluster.Pod]Room) bool
	// DemandOf names the demand that a pod's node is added for.
	DemandOf func(*cluster.Pod) *plan.Demand
}

// Try plays a round, and reports whether it was accepted.
func (r *Rounds) Try(round Round) bool {
	if len(round.Pods) == 0 {
		return round.Accept(nil)
	}
	r.prepare()
	mark, ready := r.Sim.Mark(), slices.Clone(r.Sim.Ready)
	d := newDecision(r.first.state)
	d.sim, d.catalog, d.earlier = r.Sim, r.catalog, r.chosen.upcoming
	if round.Spare {
		r.yield(d)
	}
	placed := scheduleOnReadyNodes(r.Sim, round.Pods)
	for _, at := range placed {
		d.verdict(at.Pod, plan.Fits, "", fitsExisting(r.Sim, at))
	}
	t := &trial{}
	if !round.ReadyOnly && len(placed) < len(round.Pods) {
		t = d.onNewNodes(d.onTaintedNodes(place.Without(round.Pods, placed)))
	}
	if !round.Accept(d.rooms(slices.Concat(placed, t.placed))) {
		r.Sim.Undo(mark)
		r.Sim.Ready = ready
		return false
	}
	r.keep(d, t, round)
	return true
}

// Verdict adds the verdict on a pending pod to the plan.
func (r *Rounds) Verdict(v plan.PodVerdict) { r.first.Pods = append(r.first.Pods, v) }

// prepare makes the catalog of the next round, whose groups have grown by the nodes chosen so far. A group that has
// just refused a scale-up stays backed off, since only pending pods get what little stock it has.
func (r *Rounds) prepare() {
	if r.catalog != nil {
		return
	}
	c := r.first.state
	r.catalog = &Catalog{state: c, size: r.first.catalog.newRequest(r.chosen.counts).Size, unpaced: true}
	for i, first := range r.first.catalog.Options {
		g := *first.Group
		g.Group = new(*g.Group)
		g.Target += r.chosen.counts[i]
		g.Counts.Arriving += r.chosen.counts[i]
		if r.chosen.upcoming != nil { // a search has put them into the simulation
			g.OnTime = 0
		}
		r.catalog.Options = append(r.catalog.Options,
			&Option{Group: &g, Index: i, Free: first.Free, Blocked: c.WhyNoScaleUp(first.Group), catalog: r.catalog})
	}
	for id := range r.chosen.upcoming {
		r.Sim.Starting.Add(id)
	}
}

// rooms joins a decision's verdicts with the nodes that its pods were given.
func (d *decision) rooms(placed []place.Placement) map[*cluster.Pod]Room {
	for _, name := range d.Cancel {
		id := d.state.Node(name).ID
		for _, p := range d.sim.Pods(id) {
			placed = append(placed, place.Placement{Pod: p, Node: id})
		}
	}
	rooms := make(map[*cluster.Pod]Room, len(d.Pods))
	for _, v := range d.Pods {
		rooms[v.Pod] = Room{PodVerdict: v}
	}
	for _, at := range placed {
		if room, asked := rooms[at.Pod]; asked && int(at.Node) < len(d.state.Nodes) {
			room.Node = d.state.Nodes[at.Node]
			rooms[at.Pod] = room
		}
	}
	return rooms
}

// keep adds an accepted round to the plan.
func (r *Rounds) keep(d *decision, t *trial, round Round) {
	first, c := r.first, d.state
	first.Cancel = append(first.Cancel, d.Cancel...)
	maps.DeleteFunc(d.Promised, func(_ string, p *cluster.Pod) bool { return plan.IsPlaceholder(p) })
	maps.Copy(first.Promised, d.Promised)
	// Memory holds one answer. To ask while a refusal is fresh would have two rounds take turns without end.
	refused := len(c.Memory.Expander.Declined) > 0 && c.Before(c.Memory.Expander.Until)
	if first.ExpanderRequest == nil && !refused {
		first.ExpanderRequest = d.ExpanderRequest
	}
	if t.upcoming == nil {
		return
	}
	if r.chosen.upcoming == nil {
		r.chosen.upcoming = map[fit.NodeID]upcomingNode{}
	}
	if r.causes == nil {
		r.causes, r.forLate = map[string][]*plan.Demand{}, map[string]int{}
	}
	for id, n := range t.upcoming {
		r.chosen.upcoming[id] = upcomingNode{option: first.catalog.Options[n.option.Index], added: n.added}
	}
	for i, n := range t.counts {
		r.chosen.counts[i] += n
		r.forLate[first.catalog.Options[i].Group.ID] += n
	}
	r.chosen.placed = append(r.chosen.placed, t.placed...)
	for _, at := range t.placed {
		if n := t.upcoming[at.Node]; n.added {
			id, cause := n.option.Group.ID, round.DemandOf(at.Pod)
			if !slices.Contains(r.causes[id], cause) {
				r.causes[id] = append(r.causes[id], cause)
			}
		}
	}
	r.catalog = nil
}

// writeCauses names the later rounds' demands in the scale-ups, and holds those to --max-nodes-per-scaleup. The rest
// follows in the next decision.
func (r *Rounds) writeCauses() {
	most := r.first.state.Options.ScaleUp.MaxNodesPerScaleUp
	for i := range r.first.ScaleUps {
		up := &r.first.ScaleUps[i]
		late := r.forLate[up.Group]
		if late == 0 {
			continue
		}
		others := up.To - up.From - late
		if most > 0 && !r.first.state.Snapshot.Group(up.Group).Atomic {
			up.To = min(up.To, up.From+most)
		}
		nodes := plan.NodesAtPrice(up.To-up.From, up.Price)
		causes := r.causes[up.Group]
		var names []string
		for _, d := range causes {
			names = append(names, d.Subject.String())
			up.Demands = append(up.Demands, d.Subject)
		}
		switch {
		case len(causes) == 0:
			up.Finding = cluster.Findingf(plan.ReasonProbe, "%s, to see whether it has stock", nodes)
		case others > 0 && len(up.Pods) > 0:
			up.Message = nodes + ", for " + text.Count(len(up.Pods), "pending pod") + " and for " + text.Some(names, ", ")
		default:
			up.Finding = cluster.Findingf(causes[0].Cause, "%s, for %s", nodes, text.Some(names, ", "))
		}
	}
}

func fitsExisting(sim *place.Simulation, at place.Placement) cluster.Finding {
	return cluster.Findingf(plan.ReasonFitsExisting, "it fits on %s, and waits for the scheduler", sim.Node(at.Node).Name)
}
