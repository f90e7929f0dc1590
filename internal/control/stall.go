package control

import (
	"fmt"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/displaced"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// This file tells a drain that is slow from one that is stuck.

// recoveryPoll spaces the looks at whether PDBs are recovering. It is also how long a PDB's status is given to show a
// pod that has become ready.
const recoveryPoll = 10 * time.Second

// recovery is when a drain last looked whether a PDB that it waits for is recovering, and when one last was.
type recovery struct{ looked, seen time.Time }

// stalled fails a drain that has got nowhere for EvictionTime, unless it is about to try a pod for the first time.
// Waiting in line for a PDB that other nodes are getting their turn of is not a stall, nor is waiting for one that is
// recovering.
func (c *Controller) stalled(r *removal, canEvict bool) bool {
	if len(r.leaving) > 0 || canEvict && r.refusal == nil {
		return false
	}
	if c.before(r.progress.Add(c.opts.EvictionTime - recoveryPoll)) {
		return false
	}
	for _, m := range r.moves {
		r.progress = state.Later(r.progress, c.drains.pdbs.Progress(m.Pod))
	}
	if !c.before(c.stallsAt(r).Add(-recoveryPoll)) && !c.before(r.recovery.looked.Add(recoveryPoll)) {
		c.lookForRecovery()
		r.recovery.looked = c.checks.recoveringAt
		if c.awaitsRecovery(r) {
			r.recovery.seen = r.recovery.looked
		}
		c.before(r.recovery.looked.Add(recoveryPoll))
	}
	if c.before(c.stallsAt(r)) {
		return false
	}
	c.fail(r, c.whyStalled(r))
	return true
}

// stallsAt is when a drain fails if nothing more happens.
func (c *Controller) stallsAt(r *removal) time.Time {
	return state.Later(r.progress.Add(c.opts.EvictionTime), r.recovery.seen.Add(2*recoveryPoll))
}

// lookForRecovery walks over all pods, unless another drain has just done so.
func (c *Controller) lookForRecovery() {
	if k := &c.checks; !c.now.Before(k.recoveringAt.Add(recoveryPoll)) {
		k.recovering, k.recoveringAt = state.RecoveringPDBs(c.store.Snapshot(), c.now.Before), c.now
	}
}

// awaitsRecovery reports whether a pod of the drain waits for a PDB that is recovering. That may take as long as one
// pod needs to end and the next to start, and no longer: a workload may keep making pods that never become ready.
func (c *Controller) awaitsRecovery(r *removal) bool {
	return slices.ContainsFunc(r.moves, func(m plan.Move) bool {
		b := c.drains.pdbs.Blocking(m.Pod)
		limit := r.progress.Add(c.opts.Grace.Period(m.Pod) + displaced.EndMargin + state.StartingTime)
		return b != nil && c.checks.recovering.Has(b.Key) && c.now.Before(limit)
	})
}

func (c *Controller) whyStalled(r *removal) cluster.Finding {
	p := r.moves[0].Pod
	why := cluster.Findingf(ReasonEvictionTimedOut, "%s could not be evicted for %s",
		p.Key, c.now.Sub(r.progress).Round(time.Second)).AboutPod(p)
	if r.refusal != nil {
		why.Message += ": " + r.refusal.Error()
	} else if b := c.drains.pdbs.Blocking(p); b != nil {
		why.Message += fmt.Sprintf(": PodDisruptionBudget %s allows no disruption, with %d pods healthy and %d needed",
			b.Key, b.Healthy, b.Desired)
		why.Fix = "fix the PodDisruptionBudget's unready pods, or loosen it"
	}
	return why
}
