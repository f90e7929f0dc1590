package control

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/mark"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

const (
	// pdbLag is how long our evictions count against a PDB whose status has not changed since.
	pdbLag = 5 * time.Second
	// unschedulableTime is how long the scheduler may refuse a replacement before the drains are called off.
	unschedulableTime = 15 * time.Second
	// clockSlack allows for creation times that are in whole seconds, and by another clock.
	clockSlack = 2 * time.Second
	// exhaustGap is the pause after an eviction that exhausts a PDB, in which the API server is busy with its effects.
	exhaustGap = 50 * time.Millisecond
)

// drainState is what the drains share. It starts afresh when no node is left to drain.
type drainState struct {
	pdbs   map[string]*pdbUse
	owners map[cluster.Owner]*moved
	turn   turnState
	// covering is the cache of pdbsOf, which holds for one Snapshot.
	covering   map[*cluster.Class][]*cluster.PDB
	coveringIn *cluster.Snapshot

	// No eviction starts while a taint is being written, so that no pod is scheduled on the next node to go, or while a
	// replacement is unschedulable.
	tainting, unschedulable bool
	unschedulableSince      time.Time
	// exhaustAt is when the next eviction that exhausts a PDB may start.
	exhaustAt time.Time
}

func newDrainState() drainState {
	return drainState{
		pdbs: map[string]*pdbUse{}, owners: map[cluster.Owner]*moved{}, covering: map[*cluster.Class][]*cluster.PDB{},
	}
}

// pdbUse is our use of one PDB.
type pdbUse struct {
	status   cluster.PDB // against which count evictions were asked for
	count    int
	at       time.Time
	progress time.Time // of the last eviction that was granted
}

// moved is the evictions of one owner's pods.
type moved struct {
	first time.Time
	last  *cluster.Pod
	// bound is how many of its pods had a node before the first, if others were unschedulable even then. Otherwise it
	// is zero.
	bound int
}

func newMoved(s *cluster.Snapshot, owner cluster.Owner, now time.Time) *moved {
	m := &moved{first: now}
	if slices.ContainsFunc(s.Pending, func(p *cluster.Pod) bool { return p.Owner == owner && p.Unschedulable }) {
		m.bound = boundPods(s, owner)
	}
	return m
}

// madeUp reports whether pods that were waiting already have taken the places of the evicted ones. They are ahead of
// the replacements in the scheduler's queue, and the workload is none the worse for it.
func (m *moved) madeUp(s *cluster.Snapshot) bool {
	return m.bound > 0 && boundPods(s, m.last.Owner) >= m.bound
}

func boundPods(s *cluster.Snapshot, owner cluster.Owner) (n int) {
	for _, node := range s.Nodes {
		for _, p := range node.Pods {
			if p.Owner == owner && !p.Terminating() && !p.Released {
				n++
			}
		}
	}
	return n
}

// unshown is how many of our evictions the PDB's status may not show yet.
func (c *Controller) unshown(b *cluster.PDB) int {
	s := c.drains.pdbs[b.Key]
	if s == nil || s.status.Allowed != b.Allowed || s.status.Healthy != b.Healthy || !c.before(s.at.Add(pdbLag)) {
		return 0
	}
	return s.count
}

// pdbsOf returns the PDBs that cover a pod. Each step asks about the same few classes many times.
func (c *Controller) pdbsOf(p *cluster.Pod) []*cluster.PDB {
	d, s := &c.drains, c.store.Snapshot()
	if d.coveringIn != s {
		d.coveringIn = s
		clear(d.covering)
	}
	pdbs, known := d.covering[p.Class]
	if !known {
		pdbs = s.PDBsOf(p.Class)
		d.covering[p.Class] = pdbs
	}
	return pdbs
}

// blockingPDB returns a PDB under which the Eviction API would refuse the pod, or nil.
func (c *Controller) blockingPDB(p *cluster.Pod) *cluster.PDB {
	if now := c.store.Pod(p.Key); now != nil && now.UID == p.UID {
		p = now
	}
	for _, b := range c.pdbsOf(p) {
		free := p.Phase == corev1.PodPending || !p.Ready && (b.EvictsUnready || b.Desired > 0 && b.Healthy >= b.Desired)
		if !free && b.Allowed <= c.unshown(b) {
			return b
		}
	}
	return nil
}

// avoidJams cancels removals rather than keep their nodes tainted for a PDB that nobody can free. They stay unneeded.
func (c *Controller) avoidJams() {
	jams := map[string]*cluster.Finding{}
	for _, pdbs := range c.store.Snapshot().PDBs {
		for _, b := range pdbs {
			if b.Allowed > 0 || b.ChargedAt.IsZero() {
				continue
			}
			// The charge is dated by another clock, so one that may be our own is given its time by ours.
			if s := c.drains.pdbs[b.Key]; s != nil && c.before(s.at.Add(state.JamTime)) {
				continue
			}
			if why := c.memory.Jammed(b, c.before); why != nil {
				jams[b.Key] = why
			}
		}
	}
	if len(jams) == 0 {
		return
	}
	for _, r := range c.removals {
		if r.busy || r.Phase != state.Queued && r.Phase != state.Draining {
			continue
		}
		for _, m := range r.moves {
			if b := c.blockingPDB(m.Pod); b != nil && jams[b.Key] != nil {
				c.cancel(r, *jams[b.Key])
			}
		}
	}
}

// band is the index of the highest GraceBand at or below the pod's priority, or else of the lowest.
func (c *Controller) band(p *cluster.Pod) (band int) {
	for i, b := range c.opts.Grace {
		if b.Priority <= p.Priority {
			band = i
		}
	}
	return band
}

func (c *Controller) grace(p *cluster.Pod) time.Duration {
	if len(c.opts.Grace) > 0 {
		if limit := c.opts.Grace[c.band(p)].Cap; limit > 0 {
			return min(p.Grace, limit)
		}
	}
	return p.Grace
}

// evictNext evicts the hardest pod that can go now, of the lowest band that is still there. A node's evictions go one
// after the other, which keeps their order and lets a pause take hold between any two.
func (c *Controller) evictNext(r *removal) {
	if c.drains.turn.resting {
		return
	}
	lowest, next := c.lowestBand(r), -1
	if !c.drains.tainting && !c.drains.unschedulable {
		next = slices.IndexFunc(r.moves, func(m plan.Move) bool { return c.band(m.Pod) == lowest && c.evictable(r, m) })
	}
	switch next, held := c.inTurn(r, next); {
	case held, c.drains.unschedulable: // watchReplacements ends that wait
		r.progress = c.now
	case next < 0 && (len(r.released) > 0 || slices.ContainsFunc(r.moves, c.released.Full)): // and stepReleased this one
		r.progress = c.now
	case c.stalled(r, next >= 0):
	case next < 0:
		r.readAt = time.Time{}
	case !r.fresh(c.now):
		c.reread(r, mark.Draining)
	case !c.exhausts(r.moves[next].Pod) || !c.before(c.drains.exhaustAt):
		c.evictMove(r, r.moves[next])
	}
}

// exhausts reports whether evicting a pod would take a PDB's last disruption. Such evictions go one at a time. The
// API server charges the PDB and then deletes the pod, and if we die in between, the PDB stays charged for two
// minutes. Side by side they would all be slow, and one kill would hold up every PDB.
func (c *Controller) exhausts(p *cluster.Pod) bool {
	return slices.ContainsFunc(c.pdbsOf(p), func(b *cluster.PDB) bool {
		return b.Allowed == c.unshown(b)+1
	})
}

func (c *Controller) lowestBand(r *removal) int {
	lowest := len(c.opts.Grace)
	for _, p := range slices.Concat(podsOf(r.moves), r.released, r.leaving) {
		lowest = min(lowest, c.band(p))
	}
	return lowest
}

func (c *Controller) evictable(r *removal, m plan.Move) bool {
	return !c.before(r.refusals[m.Pod.UID].next) && !c.mustWait(m)
}

// mustWait reports whether a move waits for a PDB or, if its replacement starts first, for its owner's other moves.
func (c *Controller) mustWait(m plan.Move) bool {
	if m.Surge > 0 {
		return c.released.Full(m)
	}
	return c.blockingPDB(m.Pod) != nil
}

func (c *Controller) evictMove(r *removal, m plan.Move) {
	p := m.Pod
	history := c.drains.owners[p.Owner]
	if history == nil {
		history = newMoved(c.store.Snapshot(), p.Owner, c.now)
	}
	why := cluster.Findingf(m.Reason, "%s leaves %s", p.Key, r.node)
	if m.To != "" {
		why.Message += ", and its replacement is expected on " + m.To
	}
	succession, exhausts := c.expectReplacement(p), m.Surge == 0 && c.exhausts(p)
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
			if refusals.tries == 0 {
				c.recordEviction(r, p, report.Failed, cluster.Findingf(m.Reason, "%s was not evicted: %v", p.Key, err))
			}
			refusals.tried(c.now, time.Second, 10*time.Second)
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
			if c.drains.owners[p.Owner] == nil {
				c.drains.owners[p.Owner] = history
			}
			c.drains.owners[p.Owner].last = terminating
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
	c.requestEviction(p, c.grace(p), nil, func(terminating *cluster.Pod, err error) {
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
	var spent []*pdbUse
	for _, b := range c.pdbsOf(p) {
		if c.drains.pdbs[b.Key] == nil {
			c.drains.pdbs[b.Key] = &pdbUse{}
		}
		s := c.drains.pdbs[b.Key]
		s.count = c.unshown(b) + 1
		s.status, s.at = *b, c.now
		spent = append(spent, s)
	}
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
		for _, s := range spent {
			s.progress = c.now
		}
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
		return !wanted || p.Terminating() || c.blockingPDB(p) != nil
	})
	slices.SortStableFunc(all, func(a, b *cluster.Pod) int { return c.band(a) - c.band(b) })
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
	d, s := &c.drains, c.store.Snapshot()
	d.unschedulable = false
	var stuck *cluster.Pod
	for i := 0; i < len(s.Pending) && len(d.owners) > 0 && stuck == nil; i++ {
		p := s.Pending[i]
		m := d.owners[p.Owner]
		if m == nil || !p.Unschedulable || p.Created.Before(m.first.Add(-clockSlack)) ||
			p.Created.After(m.last.Deadline.Add(endMargin)) || m.madeUp(s) {
			continue
		}
		d.unschedulable = true
		n := s.Node(m.last.Node)
		mayAwaitItsEnd := n != nil && podOn(n, m.last.UID) != nil && c.before(m.last.Deadline.Add(endMargin))
		if !mayAwaitItsEnd {
			stuck = p
		}
	}
	if stuck == nil {
		d.unschedulableSince = time.Time{}
		return
	}
	if d.unschedulableSince.IsZero() {
		d.unschedulableSince = c.now
	}
	if c.before(d.unschedulableSince.Add(unschedulableTime)) {
		return
	}
	for _, r := range c.removals {
		if r.Phase < state.Deleting && len(r.moves)+len(r.released) > 0 {
			c.fail(r, cluster.Findingf(ReasonReplacementUnschedulable,
				"%s, the replacement of an evicted pod, has been unschedulable for %s", stuck.Key, unschedulableTime))
		}
	}
}
