package control

import (
	"context"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/displaced"
	"github.com/bellows-autoscaler/bellows/internal/control/mark"
	"github.com/bellows-autoscaler/bellows/internal/control/pdbs"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// exhaustGap is the pause after an eviction that exhausts a PDB, in which the API server is busy with its effects.
const exhaustGap = 50 * time.Millisecond

// drainState is what the drains share. It starts afresh when no node is left to drain.
type drainState struct {
	pdbs      *pdbs.Ledger
	displaced displaced.Watch
	turn      turnState

	// No eviction starts while a taint is being written, so that no pod is scheduled on the next node to go, or while a
	// replacement is unschedulable.
	tainting, unschedulable bool
	// exhaustAt is when the next eviction that exhausts a PDB may start.
	exhaustAt time.Time
}

func (c *Controller) resetDrains() { c.drains = drainState{pdbs: pdbs.NewLedger(c.store, c.before)} }

// avoidJams cancels removals rather than keep their nodes tainted for a PDB that nobody can free. They stay unneeded.
func (c *Controller) avoidJams() {
	jams := c.drains.pdbs.Jams(c.memory)
	if len(jams) == 0 {
		return
	}
	for _, r := range c.removals {
		if r.busy || r.Phase != state.Queued && r.Phase != state.Draining {
			continue
		}
		for _, m := range r.moves {
			if b := c.drains.pdbs.Blocking(m.Pod); b != nil && jams[b.Key] != nil {
				c.cancel(r, *jams[b.Key])
			}
		}
	}
}

// evictNext evicts the hardest pod that can go now, of the lowest band that is still there. A node's evictions go one
// after the other, which keeps their order and lets a pause take hold between any two.
func (c *Controller) evictNext(r *removal) {
	if c.drains.turn.resting {
		return
	}
	lowest, next := c.lowestBand(r), -1
	if !c.drains.tainting && !c.drains.unschedulable {
		next = slices.IndexFunc(r.moves, func(m plan.Move) bool {
			return c.opts.Grace.Index(m.Pod) == lowest && c.evictable(r, m)
		})
	}
	switch next, held := c.inTurn(r, next); {
	case held, c.drains.unschedulable, c.canary.Waiting(): // watchReplacements and watchCanary end those waits
		r.progress = c.now
	case next < 0 && (len(r.released) > 0 || slices.ContainsFunc(r.moves, c.released.Full)): // and stepReleased this one
		r.progress = c.now
	case c.stalled(r, next >= 0):
	case next < 0:
		r.readAt = time.Time{}
	case !r.fresh(c.now):
		c.reread(r, mark.Draining)
	case !c.drains.pdbs.Exhausts(r.moves[next].Pod) || !c.before(c.drains.exhaustAt):
		c.evictMove(r, r.moves[next])
	}
}

func (c *Controller) lowestBand(r *removal) int {
	lowest := len(c.opts.Grace)
	for _, p := range slices.Concat(podsOf(r.moves), r.released, r.leaving) {
		lowest = min(lowest, c.opts.Grace.Index(p))
	}
	return lowest
}

func (c *Controller) evictable(r *removal, m plan.Move) bool {
	return !c.before(r.refusals[m.Pod.UID].Next) && !c.mustWait(m)
}

// mustWait reports whether a move waits for a PDB or, if its replacement starts first, for its owner's other moves.
func (c *Controller) mustWait(m plan.Move) bool {
	if m.Surge > 0 {
		return c.released.Full(m)
	}
	return c.drains.pdbs.Blocking(m.Pod) != nil
}

func (c *Controller) evictMove(r *removal, m plan.Move) {
	p := m.Pod
	history := c.drains.displaced.Before(c.store.Snapshot(), p.Owner, c.now)
	why := cluster.Findingf(m.Reason, "%s leaves %s", p.Key, r.node)
	if m.To != "" {
		why.Message += ", and its replacement is expected on " + m.To
	}
	succession, exhausts := c.expectReplacement(p), m.Surge == 0 && c.drains.pdbs.Exhausts(p)
	c.canary.Evicting(&succession.Replacement, func() bool { return c.bound(succession) })
	if exhausts {
		c.drains.exhaustAt = c.now.Add(turnLife) // so that one slow call holds up no other drain for long
	}
	conclude := func(terminating *cluster.Pod, err error) {
		if exhausts {
			c.drains.exhaustAt = c.now.Add(exhaustGap)
		}
		if apierrors.IsTooManyRequests(err) || terminating == nil && err == nil {
			succession.until = c.now
		} else if err != nil { // it may have been evicted all the same
			succession.until = c.now.Add(turnLife)
		}
		if err != nil {
			refusals := r.refusals[p.UID]
			if refusals.Tries == 0 {
				c.recordEviction(r, p, report.Failed, cluster.Findingf(m.Reason, "%s was not evicted: %v", p.Key, err))
			}
			refusals.Tried(c.now, time.Second, 10*time.Second)
			r.refusals[p.UID], r.refusal = refusals, err
			return
		}
		r.moves = slices.DeleteFunc(r.moves, func(o plan.Move) bool { return o.Pod.UID == p.UID })
		r.progress, r.refusal = c.now, nil
		if terminating == nil {
			return
		}
		if m.Surge == 0 {
			r.leaving = append(r.leaving, terminating)
		}
		if m.To != "" && p.Owner != (cluster.Owner{}) {
			c.drains.displaced.Evicted(terminating, history)
		}
	}
	if m.Surge > 0 {
		c.releaseMove(r, m, conclude)
	} else {
		c.evict(r, p, why, conclude)
	}
}

// evict evicts a pod for a removal.
func (c *Controller) evict(r *removal, p *cluster.Pod, why cluster.Finding, then func(*cluster.Pod, error)) {
	r.busy, r.clear, r.nextRead = true, false, time.Time{}
	r.Committed = true
	c.requestEviction(p, c.opts.Grace.Period(p), nil, func(terminating *cluster.Pod, err error) {
		r.busy = false
		if terminating != nil {
			r.evicted.Insert(p.UID)
			c.checkUndone(p, why.Reason, c.now)
			c.recordEviction(r, p, report.Done, why)
		}
		then(terminating, err)
	})
}

// requestEviction is the one way in which a pod is evicted. Then gets the pod as it now is, or nil if it had gone
// already.
func (c *Controller) requestEviction(
	p *cluster.Pod, grace time.Duration, annotations map[string]string, then func(*cluster.Pod, error),
) {
	granted := c.drains.pdbs.Charge(p, c.now)
	seconds, uid := int64(grace/time.Second), p.UID
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name(), Annotations: annotations},
		DeleteOptions: &metav1.DeleteOptions{GracePeriodSeconds: &seconds, Preconditions: &metav1.Preconditions{UID: &uid}},
	}
	start(c, func(ctx context.Context, api API, _ provider.Provider) (gone bool, err error) {
		if err = api.Evict(ctx, eviction); apierrors.IsNotFound(err) {
			return true, nil
		}
		return false, err
	}, func(gone bool, err error) {
		if gone || err != nil {
			then(nil, err)
			return
		}
		terminating := *p
		terminating.Deadline = c.now.Add(grace)
		granted(c.now)
		c.memory.Evicted(c.store.Snapshot(), p, c.now)
		c.apply(cluster.Evicted{Key: p.Key, UID: p.UID, Deadline: terminating.Deadline})
		then(&terminating, nil)
	})
}

func (c *Controller) recordEviction(r *removal, p *cluster.Pod, outcome report.Outcome, why cluster.Finding) {
	c.record(report.Record{
		Finding: why, Action: report.Evict, Outcome: outcome, Group: r.group, Node: r.node, Pods: []*cluster.Pod{p},
	})
}

// daemonsToEvict picks by the flags and the annotation, lowest priority first.
func (c *Controller) daemonsToEvict(r *removal, all []*cluster.Pod) []*cluster.Pod {
	s := c.store.Snapshot()
	if a := s.Access[cluster.PDBs]; a.Blind() || a == cluster.Unserved || s.NoEviction.Reason != "" {
		return nil
	}
	byFlag := r.occupied && c.opts.EvictDaemonsOccupied || !r.occupied && c.opts.EvictDaemonsEmpty
	all = slices.DeleteFunc(all, func(p *cluster.Pod) bool {
		wanted := byFlag
		if p.DaemonEviction != nil {
			wanted = *p.DaemonEviction
		}
		return !wanted || p.Terminating() || c.drains.pdbs.Blocking(p) != nil
	})
	slices.SortStableFunc(all, func(a, b *cluster.Pod) int { return c.opts.Grace.Index(a) - c.opts.Grace.Index(b) })
	return all
}

// evictDaemon asks once for the next daemon pod. A refusal keeps no node, and the pod is waited for only where the
// user has given priority bands.
func (c *Controller) evictDaemon(r *removal) {
	p := r.daemons[0]
	why := cluster.Findingf(r.record.Reason, "%s is stopped before %s is deleted", p.Key, r.node)
	c.evict(r, p, why, func(terminating *cluster.Pod, _ error) {
		r.daemons = r.daemons[1:]
		r.clear = len(r.daemons) > 0 // the deletion gets a re-read of its own
		if terminating != nil && r.occupied && len(c.opts.Grace) > 1 {
			r.leaving = append(r.leaving, terminating)
		}
	})
}

// watchReplacements holds evictions while the replacement of a pod that we evicted is unschedulable. If it stays
// so, the scheduler knows something that the plan did not, and every drain that still has pods to evict is cancelled.
func (c *Controller) watchReplacements() {
	unschedulable, stuck := c.drains.displaced.Review(c.store.Snapshot(), c.now, c.before)
	c.drains.unschedulable = unschedulable
	if stuck == nil {
		return
	}
	for _, r := range c.removals {
		if r.Phase < state.Deleting && len(r.moves)+len(r.released) > 0 {
			c.fail(r, cluster.Findingf(ReasonReplacementUnschedulable,
				"%s, the replacement of an evicted pod, has been unschedulable for %s",
				stuck.Key, displaced.UnschedulableTime))
		}
	}
}

// watchCanary cancels every drain once a moved pod has failed on a new node.
func (c *Controller) watchCanary() {
	failure := c.canary.Review(c.now)
	if failure == nil {
		return
	}
	c.backOff(failure)
	for _, r := range c.removals {
		if r.Phase < state.Deleting && r.occupied {
			c.fail(r, failure.Finding)
		}
	}
}
