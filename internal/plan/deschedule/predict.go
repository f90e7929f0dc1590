package deschedule

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

const (
	// wholeSample is the size of cluster up to which the scheduler scores every node.
	wholeSample = 100
	// scoreCost and wordsCost are what it takes to score a node and to explain a refusal, in nodes looked at.
	scoreCost = 2
	wordsCost = 4000
)

// relocate takes a pod off the board and puts its successor where the scheduler would, if the move helps whichever
// way ties are broken. It returns the nodes that the scheduler may choose: none for a pod that needs no place.
func (m *cycle) relocate(r *policy.Rule, p policy.Placed) ([]fit.NodeID, *rejection) {
	if p.Pod.Finished() || p.Pod.Owner.Kind == "" || p.Pod.Daemon { // the scheduler will not be asked
		mark := m.sim.Mark()
		why := m.nodeFit(r, p, m.sim.Evict(p.Pod, p.At), nil)
		m.sim.Undo(mark)
		if why != nil {
			return nil, why
		}
	}
	switch {
	case p.Pod.Finished():
		return nil, nil
	case p.Pod.Owner.Kind == "" && r.Aim != policy.Required && r.Aim != policy.Restart:
		return nil, &rejection{Finding: cluster.Findingf(plan.ReasonNotReplicated, "it has no controller, so an eviction would end it and not move it")}
	case p.Pod.Owner.Kind == "", p.Pod.Daemon && r.Aim == policy.Required && !fit.Admits(p.Pod.Class, m.sim.Node(p.At)):
		m.end(p)
		return nil, nil
	case p.Pod.Daemon && r.Aim == policy.Restart:
		if !fit.Admits(p.Pod.Class, m.sim.Node(p.At)) {
			return nil, &rejection{Finding: cluster.Findingf(plan.ReasonNoPlace, "%s would not take its successor", p.Pod.Node)}
		}
		return []fit.NodeID{p.At}, nil
	case p.Pod.Daemon:
		return nil, &rejection{Finding: cluster.Findingf(plan.ReasonDaemonPod, "it is a DaemonSet pod, which no other node can take")}
	}
	mark := m.sim.Mark()
	l := m.judge.Lift(p)
	var all []fit.NodeID
	for _, lingering := range []bool{false, true} {
		if lingering && r.Aim == policy.Restart {
			break
		}
		likely := m.likely(l, lingering)
		if why := m.verdict(r, l, likely); why != nil {
			m.sim.Undo(mark)
			return nil, why
		}
		all = append(all, likely...)
	}
	if why := m.nodeFit(r, p, l.Replacement, all); why != nil {
		m.sim.Undo(mark)
		return nil, why
	}
	l.Land(all[0])
	return all, nil
}

// nodeFit refuses a pod if its rule demands another node for it and there is none. The pod is off its node, and the
// likely nodes are known to take its replacement.
func (m *cycle) nodeFit(r *policy.Rule, p policy.Placed, replacement *cluster.Pod, likely []fit.NodeID) *rejection {
	for _, demand := range r.NodeFits() {
		other := func(id fit.NodeID) bool { return id != p.At && demand.Test(id) }
		// A DaemonSet pod is tied to its node by an affinity that its Class leaves out.
		if p.Pod.Daemon || !slices.ContainsFunc(likely, other) && !m.exists(replacement, other) {
			why := cluster.Findingf(plan.ReasonNoPlace, "%s evicts only a pod that fits on another node that the policy allows, and there is none", demand.By)
			return &rejection{Finding: why.WithFix("make room on another node that suits it")}
		}
	}
	return nil
}

// end takes off the board a pod that has no successor, so that its budgets do not recover.
func (m *cycle) end(p policy.Placed) {
	m.sim.Evict(p.Pod, p.At)
	if p.Pod.Ready {
		for _, b := range m.rules.PDBsOf(p.Pod) {
			m.lost[b]++
		}
	}
}

// likely returns every node that the scheduler may choose, once the evicted pod has ended or while it lingers. A
// successor that has the pod's name, or that fits nowhere yet, is placed only afterwards. In a large cluster the two
// answers come from different samples of nodes.
func (m *cycle) likely(l *policy.Lifted, lingering bool) (nodes []fit.NodeID) {
	seed := l.Pod.Hash + uint64(l.At)<<1 //nolint:gosec // any seed will do
	if lingering {
		seed++
		if l.Pod.Owner.Kind != "StatefulSet" {
			mark, old := m.sim.Mark(), *l.Pod
			old.Deadline = m.state.Now
			m.sim.Place(&old, l.At)
			nodes = m.sim.Likely(l.Replacement, m.among, seed)
			m.sim.Undo(mark)
		}
	}
	if len(nodes) == 0 {
		nodes = m.sim.Likely(l.Replacement, m.among, seed)
	}
	m.workLeft -= scoreCost * (len(nodes) + min(len(m.state.Nodes), max(wholeSample, len(m.state.Nodes)/10)))
	return nodes
}

// verdict says what is wrong with the first of the scheduler's choices that will not do.
func (m *cycle) verdict(r *policy.Rule, l *policy.Lifted, likely []fit.NodeID) *rejection {
	if len(likely) == 0 {
		m.workLeft -= wordsCost
		why := m.sim.WhyNoPlaceForItsKind(l.Replacement, m.state.Nodes[l.At], m.among)
		return &rejection{why, true, true}
	}
	// A rule that binds the scheduler outranks a softer one, where no node at all meets both.
	trade := false
	for _, id := range likely {
		if m.dueToGo.Has(id) {
			return &rejection{Finding: cluster.Findingf(plan.ReasonDueToGo, "its successor would land on %s, which is due to go", m.sim.Node(id).Name), placed: true}
		}
		if !m.lessens(r, l, id) {
			return m.noGain(r, l, id)
		}
		other := worsens(r, l, id)
		if other == nil {
			continue
		}
		if r.Aim <= policy.HardSpread && other.Aim > r.Aim {
			trade = trade || !m.exists(l.Replacement, func(id fit.NodeID) bool { return m.lessens(r, l, id) && worsens(r, l, id) == nil })
			if trade {
				continue
			}
		}
		return &rejection{Finding: cluster.Findingf(plan.ReasonWouldViolate, "its successor may land on %s, against %s", m.sim.Node(id).Name, against(other, l, id)), placed: true}
	}
	return nil
}

func (m *cycle) lessens(r *policy.Rule, l *policy.Lifted, id fit.NodeID) bool {
	return l.Lessens(r, id) && !m.settling(r, id)
}

func worsens(r *policy.Rule, l *policy.Lifted, id fit.NodeID) *policy.Rule {
	if r.Aim == policy.Restart {
		return nil
	}
	return l.Worsens(id, r.Aim == policy.Pack)
}

// against names a rule that a placement would break.
func against(r *policy.Rule, l *policy.Lifted, id fit.NodeID) string {
	if key := l.Constraint(r, id); key != "" {
		return "its topology spread constraint on " + key + ", which profile " + r.Profile + " enforces"
	}
	return string(r.Name) + " of profile " + r.Profile
}

// exists reports whether a node that passes the test could take the pod.
func (m *cycle) exists(p *cluster.Pod, test func(fit.NodeID) bool) bool {
	for id := range m.judge.Targets.All {
		m.workLeft--
		if test(id) && m.sim.Fits(p, id) {
			return true
		}
	}
	return false
}

// noGain tells a cluster that has no better place from a scheduler that would not choose it.
func (m *cycle) noGain(r *policy.Rule, l *policy.Lifted, chosen fit.NodeID) *rejection {
	if !m.exists(l.Replacement, func(id fit.NodeID) bool { return m.lessens(r, l, id) }) {
		why := cluster.Findingf(plan.ReasonNoBetterPlace, "no node that can take it would be any better").WithFix("make room on a node that suits it")
		if r.Name == policy.ReasonLowUtilization {
			why = cluster.Findingf(plan.ReasonNoBetterPlace, "no under-used node can take it and stay within the target").WithFix("raise targetThresholds, or add a larger node")
		}
		return &rejection{why, true, true}
	}
	why := cluster.Findingf(plan.ReasonWouldNotHelp, "the scheduler may put its successor on %s, which is no better", m.sim.Node(chosen).Name)
	if chosen == l.At {
		why.Message = "the scheduler may put its successor back on " + l.Pod.Node
	}
	why.Fix = "if the scheduler has its own profile, give it with --scheduler-config-file"
	if r.Aim == policy.Pack {
		why.Fix = "have bellows run remove the node, or set the scheduler to pack nodes (MostAllocated) and give --scheduler-config-file"
	}
	return &rejection{Finding: why, placed: true}
}

// settling reports whether a node's measured usage may not show a move of ours yet.
func (m *cycle) settling(r *policy.Rule, id fit.NodeID) bool {
	if !r.Measured || m.judge.Underway {
		return false
	}
	at, stirred := m.state.Memory.Moves.LastMove[m.sim.Node(id).Name]
	return stirred && m.state.Now.Before(at.Add(state.UsageLag))
}
