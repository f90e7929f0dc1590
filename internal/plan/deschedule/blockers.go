package deschedule

import (
	"cmp"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podstatus"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/gang"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// This file says why a pod may not be evicted, wherever its replacement would go.

// forbidden is blocked, with the policy's limits on a cycle's evictions.
func (cy *cycle) forbidden(r *policy.Rule, p policy.Placed) *rejection {
	why := cy.blocked(r, p)
	if why == nil && !cy.ignoreQuota {
		why = cy.quota.exceeded(r, p.Pod)
	}
	if why == nil {
		return nil
	}
	return &rejection{Finding: *why}
}

// blocked says why a pod may not be evicted, or is nil. PDBs that cannot be read block nothing here, since the Eviction
// API enforces them.
func (cy *cycle) blocked(r *policy.Rule, p policy.Placed) *cluster.Finding {
	c, pod := cy.state, p.Pod
	if why := cy.protected(r, pod); why != nil {
		return why
	}
	switch backoff := c.Memory.Moves.Owners[pod.Owner.String()]; {
	case c.Snapshot.NoEviction.Reason != "":
		return &c.Snapshot.NoEviction
	case pod.Finished():
		return nil
	case pod.Released:
		return new(cluster.Findingf(plan.ReasonEvictionUnderWay, "it is evicted once its replacement is ready"))
	case evictedInBackground(c, pod):
		return new(cluster.Findingf(plan.ReasonEvictionUnderWay, "its eviction goes on in the background"))
	case c.Now.Before(backoff.Until):
		return new(cluster.Findingf(plan.ReasonMoveBackoff,
			"%s, so no pod of %s is moved until %s", backoff.Why, pod.Owner, text.Clock(backoff.Until)))
	case cy.usageIsStale(r, p.At):
		return new(cluster.Findingf(plan.ReasonSettling, "the node's measured usage may not show the last move yet"))
	case r.Aim >= policy.SoftSpread && r.Aim != policy.Restart && cy.isScaling(pod.Owner):
		return new(cluster.Findingf(plan.ReasonScaling, "its %s is not at the size that it wants", pod.Owner))
	}
	if why := cmp.Or(r.Evictor.Resting(pod), cy.awaitsDrain(r, p)); why != nil {
		return why
	}
	if why := cy.rules.ReplaceFirst.Keeps(pod); why != nil {
		return why
	}
	if !c.Snapshot.Access[cluster.PDBs].Blind() && !c.Options.EvictsInBackground(pod) {
		if why := cmp.Or(cy.rules.PDBRule(pod), cy.pdbUsedUp(pod)); why != nil {
			return why
		}
	}
	return cmp.Or(gang.Keeps(c.Snapshot, pod), cy.sim.Unmodelled(pod))
}

// protected says why the policy or a gate forbids a pod's eviction, or is nil.
func (cy *cycle) protected(r *policy.Rule, pod *cluster.Pod) *cluster.Finding {
	c := cy.state
	return cmp.Or(r.Evictor.Protection(pod), c.Stopped(c.Halted), c.NoWindowToEvict(c.Node(pod.Node)))
}

// awaitsDrain keeps a duplicate where it is while scale-down is about to move another pod of its owner, since that
// changes which pods are duplicates. One that would be drained anyway loses nothing by moving now.
func (cy *cycle) awaitsDrain(r *policy.Rule, p policy.Placed) *cluster.Finding {
	if r.Name != policy.ReasonDuplicates || !cy.state.EnforcesPolicy() || cy.judge.Going(p.At) {
		return nil
	}
	for _, s := range cy.judge.Family(p.Pod.Owner) {
		drained := cy.judge.Going(s.At) || cy.state.Memory.Removals[s.Pod.Node] != nil
		if drained && !s.Pod.Terminating() && !s.Pod.Finished() {
			return new(cluster.Findingf(plan.ReasonLeftToDrain,
				"its %s also has a pod on %s, which is to be drained first", p.Pod.Owner, s.Pod.Node))
		}
	}
	return nil
}

// evictedInBackground reports whether a pod is one that handles its own eviction, and has been asked to.
func evictedInBackground(c *state.Cluster, p *cluster.Pod) bool {
	return p.Marks.Has(podstatus.EvictsItself) &&
		(p.Marks.Has(podstatus.EvictionUnderWay) || c.Now.Before(c.Memory.Moves.Background[p.UID]))
}

// pdbUsedUp says that this cycle's evictions of pods that get no replacement have used up one of the pod's PDBs.
func (cy *cycle) pdbUsedUp(p *cluster.Pod) *cluster.Finding {
	for _, pdb := range cy.rules.PDBsOf(p) {
		if lost := cy.unreplaced[pdb]; p.Ready && lost > 0 && lost >= pdb.Allowed {
			return new(cluster.Findingf(plan.ReasonBlockedByPDB,
				"PodDisruptionBudget %s is used up by the eviction of %s that nothing replaces",
				pdb.Key, text.Count(lost, "pod")).
				WithFix("%s", plan.PDBFix(pdb)))
		}
	}
	return nil
}

// isScaling reports whether an owner has more or fewer pods running than it wants.
func (cy *cycle) isScaling(o cluster.Owner) bool {
	if scaling, known := cy.scaling[o]; known {
		return scaling
	}
	scaling := o.Kind != "" && len(cy.pending[o]) > 0
	if w, found := cy.state.Snapshot.Workloads.Lookup(o); found && w.Selector != nil && o.Listed != cluster.DaemonSets {
		running := 0
		for _, p := range cy.judge.Family(o) {
			if !p.Pod.Terminating() && !p.Pod.Finished() {
				running++
			}
		}
		scaling = running != w.Replicas
	}
	cy.scaling[o] = scaling
	return scaling
}
