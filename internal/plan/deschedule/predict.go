package deschedule

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/replacefirst"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// This file predicts where the scheduler puts an evicted pod's replacement, and judges whether that helps.

const (
	// wholeSample is the size of cluster up to which the scheduler scores every node.
	wholeSample = 100
	// scoreWork and explainWork are the work of scoring a node and of explaining why a pod fits nowhere, in nodes
	// looked at.
	scoreWork   = 2
	explainWork = 4000
)

// simulateMove evicts a pod and puts its replacement where the scheduler would, if the move helps however ties are
// broken. It returns the nodes that the scheduler may choose, which are none for a pod that gets no replacement.
func (cy *cycle) simulateMove(r *policy.Rule, p policy.Placed) ([]fit.NodeID, *rejection) {
	if p.Pod.Finished() || p.Pod.Owner.Kind == "" || p.Pod.Daemon {
		return cy.simulateEviction(r, p)
	}
	if cy.migrates(p.Pod) && cy.among.Has(p.At) {
		cy.among.Delete(p.At)
		defer cy.among.Add(p.At)
	}
	mark := cy.sim.Mark()
	lifted := cy.judge.Lift(p)
	var admitted *cluster.Pod
	if r.Aim == policy.Restart {
		admitted = cy.admitWaiting(p)
	}
	var all []fit.NodeID
	// The replacement may be scheduled after the old pod has ended, or while it is still terminating.
	for _, terminating := range []bool{false, true} {
		if terminating && r.Aim == policy.Restart && replacefirst.Surge(cy.state, p.Pod) == 0 {
			break
		}
		likely := cy.likelyNodes(lifted, terminating)
		if len(likely) == 0 && admitted != nil && !terminating {
			cy.sim.Undo(mark)
			return nil, displacedBy(admitted, p.Pod.Node)
		}
		if why := cy.checkDestinations(r, lifted, likely); why != nil {
			cy.sim.Undo(mark)
			return nil, why
		}
		all = append(all, likely...)
	}
	if why := cy.checkNodeFit(r, p, lifted.Replacement, all); why != nil {
		cy.sim.Undo(mark)
		return nil, why
	}
	lifted.Place(all[0])
	return all, nil
}

// simulateEviction is simulateMove for a pod that leaves the scheduler no choice to make: one that has finished, has no
// controller, or belongs to a DaemonSet.
func (cy *cycle) simulateEviction(r *policy.Rule, p policy.Placed) ([]fit.NodeID, *rejection) {
	pod := p.Pod
	mark := cy.sim.Mark()
	replacement := cy.sim.Evict(pod, p.At)
	why := cy.checkNodeFit(r, p, replacement, nil)
	if why == nil && pod.Daemon && !pod.Finished() && r.Aim == policy.Restart && cy.sim.Fits(replacement, p.At) {
		if waiting := cy.admitWaiting(p); waiting != nil && !cy.sim.Fits(replacement, p.At) {
			why = displacedBy(waiting, pod.Node)
		}
	}
	cy.sim.Undo(mark)
	if why != nil {
		return nil, why
	}
	bare := pod.Owner.Kind == ""
	admitted := func() bool { return fit.Admits(pod.Class, cy.sim.Node(p.At)) }
	switch {
	case pod.Finished():
		return nil, nil
	case bare && r.Aim != policy.Required && r.Aim != policy.Restart:
		return nil, rejectf(plan.ReasonNotReplicated,
			"it has no controller, so an eviction would end it and not move it")
	case bare, r.Aim == policy.Required && !admitted():
		cy.evictForGood(p)
		return nil, nil
	case r.Aim != policy.Restart:
		return nil, rejectf(plan.ReasonDaemonPod, "it is a DaemonSet pod, which no other node can take")
	case !admitted():
		return nil, rejectf(plan.ReasonNoPlace, "%s would not take its replacement", pod.Node)
	}
	return []fit.NodeID{p.At}, nil // the DaemonSet restarts it where it is
}

func rejectf(reason cluster.Reason, format string, args ...any) *rejection {
	return &rejection{Finding: cluster.Findingf(reason, format, args...)}
}

// evictForGood evicts a pod that gets no replacement, and so uses up its PDBs for good.
func (cy *cycle) evictForGood(p policy.Placed) {
	cy.sim.Evict(p.Pod, p.At)
	if p.Pod.Ready {
		for _, pdb := range cy.rules.PDBsOf(p.Pod) {
			cy.unreplaced[pdb]++
		}
	}
}

// checkNodeFit rejects a pod if its rule requires that it fits on another node, and it does not. The pod must be off
// its node. The likely nodes are already known to take its replacement.
func (cy *cycle) checkNodeFit(
	r *policy.Rule, p policy.Placed, replacement *cluster.Pod, likely []fit.NodeID,
) *rejection {
	for _, required := range r.NodeFits() {
		other := func(id fit.NodeID) bool { return id != p.At && required.Test(id) }
		// A DaemonSet pod is tied to its node by an affinity that its Class leaves out.
		if p.Pod.Daemon || !slices.ContainsFunc(likely, other) && !cy.fitsAny(replacement, other) {
			why := cluster.Findingf(plan.ReasonNoPlace,
				"%s evicts only a pod that fits on another node that the policy allows, and there is none", required.By)
			return &rejection{Finding: why.WithFix("make room on another node that suits it")}
		}
	}
	return nil
}

// likelyNodes returns every node that the scheduler may choose for the replacement, either while the old pod is
// terminating or after it has ended. A StatefulSet's replacement, and one that fits nowhere yet, is scheduled only
// afterwards. In a large cluster the two answers come from different samples of nodes.
func (cy *cycle) likelyNodes(l *policy.Lifted, terminating bool) (nodes []fit.NodeID) {
	seed := l.Pod.Hash + uint64(l.At)<<1                           //nolint:gosec // any seed will do
	runs := terminating && replacefirst.Surge(cy.state, l.Pod) > 0 // until its replacement is ready
	if terminating {
		seed++
		if l.Pod.Owner.Kind != "StatefulSet" {
			mark := cy.sim.Mark()
			old := *l.Pod
			if !runs {
				old.Deadline = cy.state.Now // makes it terminating
			}
			cy.sim.Place(&old, l.At)
			nodes = cy.sim.Likely(l.Replacement, cy.among, seed)
			cy.sim.Undo(mark)
		}
	}
	if len(nodes) == 0 && !runs {
		nodes = cy.sim.Likely(l.Replacement, cy.among, seed)
	}
	size := len(cy.state.Nodes)
	scored := min(size, max(wholeSample, size/10))
	cy.workLeft -= scoreWork * (len(nodes) + scored)
	return nodes
}

// checkDestinations says what is wrong with the first of the scheduler's choices that does not help, or is nil.
func (cy *cycle) checkDestinations(r *policy.Rule, l *policy.Lifted, likely []fit.NodeID) *rejection {
	if len(likely) == 0 {
		cy.workLeft -= explainWork
		why := cy.sim.WhyNoPlaceForItsKind(l.Replacement, cy.state.Nodes[l.At], cy.among)
		return &rejection{Finding: why, badDestination: true, noRoom: true}
	}
	meetsAll := func(id fit.NodeID) bool { return cy.helps(r, l, id) && worsens(r, l, id) == nil }
	unavoidable := false // no node helps this rule without harming another
	for _, id := range likely {
		if cy.dueToGo.Has(id) {
			why := cluster.Findingf(plan.ReasonDueToGo,
				"its replacement would be scheduled on %s, which is due to go", cy.sim.Node(id).Name)
			return &rejection{Finding: why, badDestination: true}
		}
		if !cy.helps(r, l, id) {
			return cy.whyNoGain(r, l, id)
		}
		other := worsens(r, l, id)
		if other == nil {
			continue
		}
		// A rule that the scheduler enforces outranks a softer one, if no node at all meets both.
		if r.Aim <= policy.HardSpread && other.Aim > r.Aim {
			unavoidable = unavoidable || !cy.fitsAny(l.Replacement, meetsAll)
			if unavoidable {
				continue
			}
		}
		why := cluster.Findingf(plan.ReasonWouldViolate,
			"its replacement may be scheduled on %s, against %s", cy.sim.Node(id).Name, nameRule(other, l, id))
		return &rejection{Finding: why, badDestination: true}
	}
	return nil
}

// whyNoGain tells a cluster that has no better node from a scheduler that may not choose it.
func (cy *cycle) whyNoGain(r *policy.Rule, l *policy.Lifted, chosen fit.NodeID) *rejection {
	if !cy.fitsAny(l.Replacement, func(id fit.NodeID) bool { return cy.helps(r, l, id) }) {
		why := cluster.Findingf(plan.ReasonNoBetterPlace, "no node that can take it would be any better").
			WithFix("make room on a node that suits it")
		if r.Name == policy.ReasonLowUtilization {
			why.Message = "no under-used node can take it and stay within the target"
			why.Fix = "raise targetThresholds, or add a larger node"
		}
		return &rejection{Finding: why, badDestination: true, noRoom: true}
	}
	why := cluster.Findingf(plan.ReasonWouldNotHelp,
		"the scheduler may put its replacement on %s, which is no better", cy.sim.Node(chosen).Name)
	if chosen == l.At {
		why.Message = "the scheduler may put its replacement back on " + l.Pod.Node
	}
	switch preset := cy.state.Options.Scheduler.Preset; {
	case r.Aim == policy.Pack:
		why.Fix = "have bellows run remove the node, or set the scheduler to pack nodes (MostAllocated) " +
			"and give --scheduler-config-file; on OpenShift, give the Scheduler the profile " + fit.HighNodeUtilization
	case preset == fit.NoScoring, preset == fit.HighNodeUtilization && r.Aim == policy.Balance:
		why.Fix = "change the Scheduler's profile, and any --scheduler-profile, from " + preset + " to " +
			fit.LowNodeUtilization
	default:
		why.Fix = "if the scheduler has its own profile, give it with --scheduler-config-file"
	}
	return &rejection{Finding: why, badDestination: true, useless: &chosen}
}

// helps reports whether the rule is known to be better met with the replacement on this node.
func (cy *cycle) helps(r *policy.Rule, l *policy.Lifted, id fit.NodeID) bool {
	return l.Lessens(r, id) && !cy.usageIsStale(r, id)
}

// worsens returns a rule that would be worse met with the replacement on this node, or nil. A restart is not held to
// other rules, since the eviction itself is its aim.
func worsens(r *policy.Rule, l *policy.Lifted, id fit.NodeID) *policy.Rule {
	switch r.Aim {
	case policy.Restart:
		return nil
	case policy.Pack:
		return l.Worsens(id, policy.Emptied)
	default:
		return l.Worsens(id, policy.Stays)
	}
}

// nameRule names, for a message, a rule that the replacement would violate on this node.
func nameRule(r *policy.Rule, l *policy.Lifted, id fit.NodeID) string {
	if key := l.Constraint(r, id); key != "" {
		return "its topology spread constraint on " + key + ", which profile " + r.Profile + " enforces"
	}
	return string(r.Name) + " of profile " + r.Profile
}

// fitsAny reports whether the pod fits on any node that passes the test.
func (cy *cycle) fitsAny(p *cluster.Pod, test func(fit.NodeID) bool) bool {
	for id := range cy.judge.Targets.All {
		cy.workLeft--
		if test(id) && cy.sim.Fits(p, id) {
			return true
		}
	}
	return false
}

// usageIsStale reports whether a rule goes by measured usage, and the node's may not show a move of ours yet.
func (cy *cycle) usageIsStale(r *policy.Rule, id fit.NodeID) bool {
	if !r.Measured || cy.judge.Underway {
		return false
	}
	name, since := cy.sim.Node(id).Name, cy.state.Now.Add(-state.UsageLag)
	return cy.state.Memory.Moves.LastMove[name].After(since) || cy.state.Usage.LastMigration(name).After(since)
}
