package plan

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// candidate is a node that no rule keeps. Whether it can go depends on the room elsewhere.
type candidate struct {
	*node
	contents

	verdict *NodeVerdict
	usage   usage
	hold    *cluster.Finding
	since   time.Time
	moves   []Move

	// For consolidation: whether it is above the threshold, whether it could go with no new node, and what its
	// removal is worth an hour.
	busy, chosen bool
	gain         float64
}

// shrinkage is one run of Shrink.
type shrinkage struct {
	*inspector
	Shrinkage

	devices sets.Set[deviceID]
	pinned  pinned
	going   map[*group]int // nodes that are leaving or chosen, and still in their group's target
	// enforcer is nil unless scale-down must heed a policy.
	enforcer *policy.Judge
	// moving is the board on which moves are tried, if any have been, and unmoved its state before them.
	moving  *inspector
	unmoved fit.Mark
	// onPaper skips the rehearsals and lifts the work budget. The result is an estimate, and must not be acted on.
	onPaper bool
}

// Shrink decides which nodes can go. It may take seconds on the largest clusters.
func Shrink(in Input) Shrinkage {
	s := shrink(in, false)
	if in.Policy != nil {
		s.Descheduling = s.deschedule()
	}
	s.ShrinkAgain = s.again
	return s.Shrinkage
}

// shrink gives every node its verdict.
func shrink(in Input, onPaper bool) *shrinkage {
	c := takeCensus(in)
	s := &shrinkage{inspector: newInspector(c.board()), devices: devicesInUse(in.Snapshot), pinned: pinnedVolumes(in.Snapshot), going: map[*group]int{}, onPaper: onPaper}
	for _, g := range c.groups {
		s.going[g] = c.removing(g)
	}
	// A node that stays is about to lose its soft taint. If the taints steered pods here, each choice would undo the last.
	for id := range s.open.All {
		s.liftSoftTaint(id)
	}
	if in.enforcing() {
		s.enforcer = policy.NewJudge(in.Policy, s.scene(nil))
	}
	s.Nodes = make([]NodeVerdict, len(c.nodes))
	var candidates []*candidate
	for i, n := range c.nodes {
		if cand := s.examine(n, &s.Nodes[i]); cand != nil {
			candidates = append(candidates, cand)
		}
	}
	slices.SortStableFunc(candidates, mostWorthwhile)
	switch candidates = s.spare(candidates); {
	case len(candidates) == 0:
		s.aim = in.Memory.aim
	case in.Options.Consolidate.Enabled:
		s.consolidate(candidates)
	default:
		s.announceAll(s.choose(candidates))
	}
	s.waitTogether()
	return s
}

// examine gives a node its verdict if rules alone keep it, and otherwise returns it as a candidate.
func (s *shrinkage) examine(n *node, v *NodeVerdict) *candidate {
	u := s.usage(n, s.devices)
	*v = NodeVerdict{Node: n.Node, State: n.state, Utilization: u.ratio, Price: n.price()}
	if n.group == nil {
		if v.Finding = s.Snapshot.Members[n.Name].Why; s.Eventually && !n.ControlPlane() {
			v.Also = s.outlook(n, u)
		}
		return nil
	}
	if v.Group = n.group.ID; n.state == NodeLeaving {
		v.Remove, v.Finding = true, finding(ReasonLeaving, "its removal is under way")
		if n.Removal != "" {
			put(&s.closed, n.Name, s.unneededSince(n))
		}
		if why := s.calledOff(n); len(why) > 0 {
			v.Remove, v.Finding, v.Also = false, why[0], why[1:]
		}
		return nil
	}
	held := s.inspect(n.Pods)
	reasons := s.barred(n)
	if n.group.spare(s.going[n.group]) <= 0 {
		reasons = append(reasons, atMinimum(n.group, s.going[n.group]))
	}
	busy := s.busy(n, u, held)
	if busy != nil && s.packs(n, held) {
		busy = nil
	}
	if busy != nil && !s.consolidates(n, u, held) {
		reasons = append(reasons, *busy)
	}
	reasons = append(reasons, held.blockers...)
	if why := s.pinned.localData(s.Snapshot, n.Node); why != nil {
		reasons = append(reasons, *why)
	}
	hold := s.hold(n, held)
	if len(reasons) == 0 {
		return &candidate{node: n, contents: held, verdict: v, usage: u, hold: hold, since: s.unneededSince(n), busy: busy != nil}
	}
	if hold != nil {
		reasons = append(reasons, *hold)
	}
	if n.state == NodeUnready && !slices.ContainsFunc(reasons, leadsAnyway) {
		reasons = slices.Insert(reasons, 0, notReadyAnd(n, reasons[0]))
	}
	v.Finding, v.Also = reasons[0], reasons[1:]
	return nil
}

// leadsAnyway reports whether a reason already tells of nodes that are down.
func leadsAnyway(f cluster.Finding) bool {
	return f.Reason == ReasonUnreadyKept || f.Reason == ReasonClusterUnhealthy
}

// calledOff says why a removal of which a single plan sees only the taint would not be carried through.
func (s *shrinkage) calledOff(n *node) []cluster.Finding {
	if !s.Eventually || n.Removal != "" || n.Deleting || n.instance.State == cluster.Deleting || s.Memory.Removing[n.Name] != 0 {
		return nil
	}
	reasons := append(s.barred(n), s.inspect(n.Pods).blockers...)
	if n.group.Target <= n.group.Min {
		reasons = append(reasons, atMinimum(n.group, 0))
	}
	if why := s.pinned.localData(s.Snapshot, n.Node); why != nil {
		reasons = append(reasons, *why)
	}
	return reasons
}

// outlook says whether a node that is in no group could be spared, taken by itself.
func (s *shrinkage) outlook(n *node, u usage) []cluster.Finding {
	held := s.inspect(n.Pods)
	if why := s.pinned.localData(s.Snapshot, n.Node); why != nil {
		held.blockers = append(held.blockers, *why)
	}
	defer s.Undo(s.Mark())
	s.Close(n.id)
	others := slices.Clone(s.open)
	others.Delete(n.id)
	if _, left := s.settle(s.evictAll(held.movable, n.id), others); len(left) > 0 {
		return append(held.blockers, s.noPlace(left[0], n, others))
	}
	if len(held.movable) == 0 {
		return append(held.blockers, finding(ReasonFitsElsewhere, "it runs no pod that would have to move"))
	}
	return append(held.blockers, roomElsewhere(ReasonFitsElsewhere, u, len(held.movable)))
}

func roomElsewhere(reason cluster.Reason, u usage, pods int) cluster.Finding {
	return finding(reason, "its pods request %s, and there is room elsewhere for %s", u, count(pods, "pod"))
}

// mostWorthwhile orders candidates. Those whose timers have run longest come early, so that the choice is stable.
func mostWorthwhile(a, b *candidate) int {
	return cmp.Or(
		trueFirst(a.free(), b.free()),
		trueFirst(a.state == NodeUnready, b.state == NodeUnready),
		trueFirst(len(a.movable) == 0, len(b.movable) == 0),
		a.since.Compare(b.since),
		trueFirst(a.Unschedulable, b.Unschedulable),
		cmp.Compare(b.idleCost(), a.idleCost()),
		cmp.Compare(a.usage.ratio, b.usage.ratio))
}

// free reports whether nothing holds the node for long. A jam is over in two minutes, which is no reason to drain other
// nodes onto this one.
func (c *candidate) free() bool { return c.hold == nil || c.hold == c.jam }

// idleCost is what the unused part of the node costs an hour.
func (c *candidate) idleCost() float64 { return c.verdict.Price.Hourly * (1 - c.usage.ratio) }

func (c *candidate) keep(why cluster.Finding) {
	c.verdict.Finding, c.verdict.Also = why, appendFound(nil, c.hold)
}

func (s *shrinkage) removal(v *candidate) Removal {
	r := Removal{Node: v.Name, Group: v.group.ID, Instance: v.instance.ID, Since: v.since, Moves: v.moves}
	switch {
	case v.failedToStart():
		r.Finding = finding(ReasonProvisionTimeout, "it did not finish starting in time: %s", v.stalled)
	case v.state == NodeUnready:
		r.Finding = finding(ReasonUnready, "it is not ready (%s), and no pod needs it", v.lacks)
	case len(v.movable) == 0:
		r.Finding = finding(ReasonEmpty, "it runs no pod that would have to move")
	default:
		r.Finding = roomElsewhere(ReasonUnderutilized, v.usage, len(v.movable))
	}
	return r
}

func (s *shrinkage) announceAll(victims []*candidate) {
	for _, v := range victims {
		s.announce(v, s.removal(v), cmp.Or(v.hold, s.wait(v.node, v.since)))
	}
}

// announce adds a victim's removal and gives its verdict. It is due unless it waits for something.
func (s *shrinkage) announce(v *candidate, r Removal, waits *cluster.Finding) {
	if v.verdict.Also = nil; waits != nil {
		v.verdict.Finding = *waits
	} else {
		r.Due, v.verdict.Remove, v.verdict.Finding = true, true, r.Finding
	}
	s.Removals = append(s.Removals, r)
}

// serveFirst gives room to the pods that have first claim on it, the pending ones, on the first set of nodes that
// can take them. It returns the pod that each node was given first.
func (in *inspector) serveFirst(sets ...fit.Set) map[fit.NodeID]*cluster.Pod {
	pods := slices.DeleteFunc(slices.Clone(in.Snapshot.Pending), func(p *cluster.Pod) bool {
		return p.Daemon || p.Gated || in.expendable(p.Class) || in.doubted(p) || in.Unmodelled(p) != nil
	})
	wanted := map[fit.NodeID]*cluster.Pod{}
	pods = slices.DeleteFunc(pods, func(p *cluster.Pod) bool {
		i, nominated := in.Snapshot.NodeIndex(p.Nominated)
		if nominated {
			in.Place(p, fit.NodeID(i))
			wanted[fit.NodeID(i)] = p
		}
		return nominated
	})
	for _, among := range sets {
		var placed []placement
		placed, pods = in.settle(pods, among)
		for _, at := range slices.Backward(placed) {
			wanted[at.node] = at.pod
		}
	}
	return wanted
}
