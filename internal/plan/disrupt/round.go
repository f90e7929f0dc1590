// Package disrupt is the one pipeline that every node goes through before it is removed, whatever the cause.
//
// A Round takes these steps, which the planner calls in order:
//
//  1. Examine asks each Source whether a node should go. It keeps the nodes that nothing proposes, and those that a
//     drain rule, a minimum or an annotation protects. The others are Candidates.
//  2. Choose picks the candidates that can all go together: it bin-packs their pods, and then simulates the drains with
//     the scheduler's scores. ChooseRequired does so first for the nodes with a deadline.
//  3. Announce makes each a Disruption, which is due once its timers have run and every Gate is open.
//  4. CloseForJobs closes those that wait for their jobs to finish.
//
// While the controller drains a node, Recheck applies the same rules and gates before each step, and Pace says which
// pod may go next.
package disrupt

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/localdata"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// Source is one cause of disruption. It is asked about each node that is in a group and is not leaving, and returns nil
// or a Disruption with its cause. Of the Candidate, only Node, Contents, Utilization and AboveThreshold are set yet.
type Source func(c *state.Cluster, n *Candidate) *plan.Disruption

// Gate says why a cause may not disrupt a node just now, or returns nil. The node's timer runs meanwhile. A gate that
// opens at a known time asks the Cluster's Before about it, so that the plan is made again then.
type Gate func(c *state.Cluster, cause cluster.Reason, n *state.Node) *cluster.Finding

// Round is one decision on scale-down.
type Round struct {
	Plan plan.ScaleDownPlan

	State *state.Cluster
	Sim   *place.Simulation
	Rules *Rules
	// Going counts each group's nodes that are leaving or chosen, and still in its target.
	Going map[*state.Group]int
	// Unprotected are the candidates, and the nodes that only their utilization keeps from being one.
	Unprotected []*Candidate
	// Check, unless nil, is a further test of nodes that are to go together. It returns those that pass, and gives the
	// others their verdicts.
	Check func(chosen []*Candidate) []*Candidate

	// SpareRoom holds the placeholders of Spare demands that have room now, and must have it after any saving. Choose
	// sets it.
	SpareRoom []*cluster.Pod

	subjects  map[*cluster.Pod]cluster.Subject // the cache of neededFor
	gates     []Gate
	devices   sets.Set[deviceID]
	localData *localdata.Index
	failed    fit.Set      // the new nodes on which pods do not start
	waiting   []*Candidate // that have jobs to wait for, or are closed
	required  []*Candidate // chosen by Require
}

// NewRound starts a decision.
func NewRound(c *state.Cluster, gates []Gate) *Round {
	sim := place.New(c)
	r := &Round{
		State: c, Sim: sim, Rules: NewRules(sim), Going: map[*state.Group]int{},
		gates: gates, devices: devicesInUse(c.Snapshot), localData: c.Cache.LocalData(),
	}
	r.Plan.Nodes = make([]plan.NodeVerdict, len(c.Nodes))
	r.Plan.TaintedSince = map[string]time.Time{}
	r.Plan.Trials = map[string]plan.Trial{}
	for _, g := range c.Groups {
		r.Going[g] = c.Removing(g)
	}
	// A node that stays is about to lose its soft taint. If the taints steered pods here, each choice would undo the last.
	for id := range sim.Ready.All {
		sim.LiftSoftTaint(id)
		if n := c.Nodes[id]; n.Group != nil && n.Group.Memory.ForFleet.HasFailed(n.Node) {
			r.failed.Add(id)
		}
	}
	return r
}

// Examine gives their verdicts to the nodes that no source proposes or that a rule keeps. It returns the others, the
// most worthwhile first. The first source to propose a node gives it its cause.
func (r *Round) Examine(sources []Source) (candidates []*Candidate) {
	for i, n := range r.State.Nodes {
		u := r.Rules.utilization(n, r.devices)
		v := &r.Plan.Nodes[i]
		*v = plan.NodeVerdict{Node: n.Node, State: n.State, Utilization: u.ratio, Price: n.Price()}
		if n.Group == nil {
			r.explainUnmanaged(n, u, v)
			continue
		}
		v.Group = n.Group.ID
		if n.State == plan.NodeLeaving {
			r.explainLeaving(n, v)
			continue
		}
		c := &Candidate{Node: n, Contents: r.Rules.Inspect(n.Pods), Verdict: v, Utilization: u}
		if r.admit(c, sources) {
			c.Worth = v.Price.Hourly * (1 - u.ratio) / float64(1+len(c.Movable))
			candidates = append(candidates, c)
		}
	}
	slices.SortStableFunc(candidates, MostWorthwhile)
	return candidates
}

// admit reports whether a node is a candidate, and otherwise gives it its verdict.
func (r *Round) admit(c *Candidate, sources []Source) bool {
	n := c.Node
	busy := aboveThreshold(r.State, n, c.Utilization, c.Contents)
	c.AboveThreshold = busy != nil
	proposed := r.propose(c, sources)
	reasons := append(interrupted(r.State, c), blockers(r.State, n)...)
	if n.Group.Removable(r.Going[n.Group]) <= 0 && !c.Proposal.CapacityFirst {
		reasons = append(reasons, atMinimum(n.Group, r.Going[n.Group]))
	}
	if !proposed {
		reasons = plan.AppendFound(reasons, busy)
	}
	localData := r.localData.Keeps(r.State.Snapshot, n.Node)
	if len(reasons) == 0 && localData == nil {
		c.jobs = awaitedJobs(r.State, c)
	}
	if c.jobs == nil {
		reasons = append(reasons, c.blockers...)
	}
	reasons = plan.AppendFound(reasons, localData)
	if len(reasons) == 0 && !n.Silent() { // a pod that comes back to a dead node never starts, and keeps it no longer
		reasons = plan.AppendFound(reasons,
			cmp.Or(r.Sim.WhyAPodReturns(n.ID, c.Movable), r.Sim.WhyAPodWouldFail(n.ID, c.Movable, r.failed)))
	}
	c.Hold = hold(r.State, r.gates, c.Proposal.Reason, n, c.Contents)
	if c.Free() {
		c.Hold = cmp.Or(c.jobs.hold(), c.Hold)
	}
	if len(reasons) == 0 || len(reasons) == 1 && reasons[0].Reason == plan.ReasonBusy {
		r.Unprotected = append(r.Unprotected, c)
	}
	if len(reasons) == 0 {
		if c.jobs != nil || n.Closed() {
			r.waiting = append(r.waiting, c)
		}
		c.Since = unneededSince(r.State, n)
		return true
	}
	if c.Hold != nil && !slices.Contains(reasons, *c.Hold) {
		reasons = append(reasons, *c.Hold)
	}
	if n.State == plan.NodeUnready && !slices.ContainsFunc(reasons, tellsOfDownNodes) {
		reasons = slices.Insert(reasons, 0, notReadyAnd(n, reasons[0]))
	}
	c.Verdict.Finding = reasons[0]
	c.Verdict.Also = reasons[1:]
	if cause := c.Verdict.Replace; cause != nil {
		c.Verdict.Message = cause.Message + "; " + c.Verdict.Message
	}
	return false
}

func tellsOfDownNodes(f cluster.Finding) bool {
	return f.Reason == plan.ReasonUnreadyKept || f.Reason == plan.ReasonClusterUnhealthy
}

// explainLeaving gives its verdict to a node whose removal has begun.
func (r *Round) explainLeaving(n *state.Node, v *plan.NodeVerdict) {
	if n.Removal != "" {
		r.Plan.TaintedSince[n.Name] = unneededSince(r.State, n)
	}
	if why := r.wouldBeCancelled(n); len(why) > 0 {
		v.Finding = why[0]
		v.Also = why[1:]
		return
	}
	v.Remove = true
	v.Finding = cluster.Findingf(plan.ReasonLeaving, "its removal is under way")
	removal := r.State.Memory.Removals[n.Name]
	if removal != nil && slices.Contains(plan.ReplacementCauses(), removal.Cause) {
		v.Message = "its replacement is under way (" + string(removal.Cause) + ")"
		v.Replace = &cluster.Finding{Reason: removal.Cause, Message: v.Message}
	}
}

// wouldBeCancelled says why a removal of which a single plan sees only the taint would not be carried through.
func (r *Round) wouldBeCancelled(n *state.Node) []cluster.Finding {
	onlyTainted := n.Removal == "" && !n.Deleting && n.Instance.State != cluster.Deleting &&
		r.State.Memory.Removals[n.Name] == nil
	if !r.State.Eventually || !onlyTainted {
		return nil
	}
	reasons := append(blockers(r.State, n), r.Rules.Inspect(n.Pods).blockers...)
	if n.Group.AboveMinimum(0) <= 0 {
		reasons = append(reasons, atMinimum(n.Group, 0))
	}
	return plan.AppendFound(reasons, r.localData.Keeps(r.State.Snapshot, n.Node))
}

// explainUnmanaged gives its verdict to a node that is in no group. A single plan adds whether the node could be
// spared, taken by itself.
func (r *Round) explainUnmanaged(n *state.Node, u Utilization, v *plan.NodeVerdict) {
	v.Finding = r.State.Snapshot.Member(n.Name).Why
	if !r.State.Eventually || n.ControlPlane() {
		return
	}
	pods := r.Rules.Inspect(n.Pods)
	v.Also = plan.AppendFound(pods.blockers, r.localData.Keeps(r.State.Snapshot, n.Node))
	defer r.Sim.Undo(r.Sim.Mark())
	left, others := tryWithout(r.Sim, n, pods.Movable, r.Sim.Ready)
	switch {
	case len(left) > 0:
		v.Also = append(v.Also, r.Sim.WhyNoPlace(left[0], n, others))
	case len(pods.Movable) == 0:
		v.Also = append(v.Also, cluster.Findingf(plan.ReasonFitsElsewhere, "it runs no pod that would have to move"))
	default:
		v.Also = append(v.Also, roomElsewhere(plan.ReasonFitsElsewhere, u, len(pods.Movable)))
	}
}

// Leaving returns the nodes that go whatever else is chosen. Their pods have been promised room.
func (r *Round) Leaving() []*Candidate {
	var leaving []*Candidate
	for _, n := range r.State.Nodes {
		if n.State == plan.NodeLeaving {
			leaving = append(leaving, &Candidate{Node: n, Contents: r.Rules.Inspect(n.Pods)})
		}
	}
	for _, c := range r.required {
		leaving = append(leaving, &Candidate{Node: c.Node, Contents: c.Contents})
	}
	return leaving
}

// AnnounceAll announces each of the chosen nodes, to go as soon as its gates and timers allow.
func (r *Round) AnnounceAll(chosen []*Candidate) {
	for _, c := range chosen {
		r.Announce(c, cmp.Or(c.Hold, r.Timers(c)))
	}
}

// Announce adds a chosen node's Disruption to the plan, and gives its verdict. It is due unless it waits for something.
func (r *Round) Announce(c *Candidate, waits *cluster.Finding) {
	d := c.Proposal
	d.Node = c.Node.Name
	d.Group = c.Node.Group.ID
	d.Instance = c.Node.Instance.ID
	d.Since, d.Moves = c.Since, c.Moves
	if r.State.Consolidating() {
		d.Batch = max(1, r.State.Options.Consolidate.MaxNodes)
	}
	d.Due = waits == nil
	c.Verdict.Also = nil
	c.Verdict.Remove = d.Due
	c.Verdict.Finding = *cmp.Or(waits, &d.Finding)
	r.Plan.Disruptions = append(r.Plan.Disruptions, d)
}

// AddNodesFirst puts nodes for running pods in the plan, in place of any that it has. A single plan keeps those too,
// since it shows where the cluster is heading.
func (r *Round) AddNodesFirst(scaleUps []plan.ScaleUp) {
	switch {
	case r.State.Eventually:
		r.Plan.ForRunningPods = slices.Concat(scaleUps, r.Plan.ForRunningPods)
	case len(scaleUps) > 0:
		r.Plan.ForRunningPods = scaleUps
	}
}

// WaitTogether holds back every node of an atomic group until all of them are due.
func (r *Round) WaitTogether() {
	late := map[string]string{} // a node, by group
	for _, d := range r.Plan.Disruptions {
		if !d.Due && r.State.Snapshot.Group(d.Group).Atomic {
			late[d.Group] = d.Node
		}
	}
	for i := range r.Plan.Disruptions {
		d := &r.Plan.Disruptions[i]
		if !d.Due || late[d.Group] == "" {
			continue
		}
		at, _ := r.State.Snapshot.NodeIndex(d.Node)
		d.Due = false
		r.Plan.Nodes[at].Remove = false
		r.Plan.Nodes[at].Finding = cluster.Findingf(plan.ReasonAtomicGroup,
			"it is unneeded, but %s scales down only as a whole, and %s cannot go yet", d.Group, late[d.Group])
	}
}
