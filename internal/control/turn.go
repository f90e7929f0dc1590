package control

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/displaced"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

const (
	// turnLife is how long a plan.Turn stands if no drain begins or ends.
	turnLife = time.Second
	// creationTime is how long a replacement may take to show once the evicted pod has gone, and then to be bound.
	creationTime = 5 * time.Second
	// restTime is how long drains that can evict nothing are left alone, however much else happens.
	restTime = 250 * time.Millisecond
)

// turnState says which of the draining nodes' pods may be evicted.
type turnState struct {
	disrupt.Turn

	until     time.Time // when the Turn is to be worked out again
	evictable int       // how many pods were, when it was
	roomy     bool      // the last one was Free
	resting   bool      // since restUntil has yet to come
	restUntil time.Time
	// expected are the evictions whose replacements have not been bound yet.
	expected []*awaitedPod
}

// awaitedPod follows a pod that a drain evicts.
type awaitedPod struct {
	displaced.Replacement

	until time.Time // when we stop waiting
}

// expectReplacement must come before the eviction, since the replacement may show before the reply does.
func (c *Controller) expectReplacement(p *cluster.Pod) *awaitedPod {
	t := &c.drains.turn
	t.Pod = nil
	until := c.now.Add(c.opts.Grace.Period(p) + displaced.EndMargin)
	s := &awaitedPod{Replacement: displaced.Replacement{Evicted: p}, until: until}
	if p.Owner != (cluster.Owner{}) {
		t.expected = append(t.expected, s)
	}
	return s
}

// bound reports whether there is no more to wait for after an eviction.
func (c *Controller) bound(s *awaitedPod) bool {
	if s.Key != "" {
		if p := c.store.Pod(s.Key); p == nil || p.Node != "" {
			return true
		}
	} else if p := c.store.Pod(s.Evicted.Key); p == nil || p.UID != s.Evicted.UID {
		s.until = state.NotAfter(s.until, c.now.Add(creationTime))
	}
	return !c.before(s.until)
}

// takeTurn has the planner say which pods may go. While room is short it waits for each replacement to be bound.
func (c *Controller) takeTurn() {
	t := &c.drains.turn
	t.expected = slices.DeleteFunc(t.expected, c.bound)
	t.resting = c.before(t.restUntil)
	if t.resting || c.drains.tainting || c.drains.unschedulable || c.canary.Waiting() ||
		t.Free && c.now.Before(t.until) {
		return
	}
	if !t.roomy && len(t.expected) > 0 {
		return
	}
	d, evictable := c.toPlace()
	if evictable == 0 && len(d.Draining) > 0 {
		t.restUntil = c.now.Add(restTime)
	}
	if t.Pod != nil && evictable == t.evictable && c.before(t.until) {
		return
	}
	if t.Pod != nil { // it has not gone, and those that were lined up counted on that
		t.Then = nil
	}
	t.Turn = disrupt.Turn{Then: t.Then}
	if evictable == 0 {
		return
	}
	if c.now.Before(t.until) && t.follow(d) {
		t.evictable = evictable
		return
	}
	t.Then = nil
	for _, r := range c.inPhase(state.Queued) {
		if len(r.moves) > 0 && r.Batch > 0 {
			d.Queued = append(d.Queued, podsOf(r.moves))
		}
	}
	turn := c.planner.Pace(c.checkInput(), d)
	t.roomy = turn.Free
	t.evictable = evictable
	t.until = c.now.Add(turnLife)
	if len(turn.Then) > 0 { // they are far from being stranded, and are trusted for as long as a re-read is
		t.until = c.now.Add(readLife)
	}
	switch {
	case !t.roomy && len(t.expected) > 0:
	case turn.Stuck != nil:
		i := slices.IndexFunc(c.removals, func(r *removal) bool { return r.node == turn.Pod.Node })
		c.block(c.removals[i], *turn.Stuck)
		c.before(c.now.Add(turnLife))
	default:
		t.Turn = turn
	}
}

// restIfIdle starts a rest if every drain was free to evict, and none could.
func (c *Controller) restIfIdle() {
	t := &c.drains.turn
	busy := c.count(state.Draining, func(r *removal) bool { return r.busy })
	if t.Free && !t.resting && busy == 0 && !c.now.Before(c.drains.exhaustAt) {
		t.restUntil = c.now.Add(restTime)
	}
}

// follow gives the turn to the next pod that the planner has lined up, if that can be evicted.
func (t *turnState) follow(d disrupt.Drains) bool {
	if len(t.Then) == 0 {
		return false
	}
	i := slices.IndexFunc(d.Draining, func(p *cluster.Pod) bool { return p.UID == t.Then[0].UID })
	if i < 0 || !d.Evictable(d.Draining[i]) {
		return false
	}
	t.Pod, t.Then = d.Draining[i], t.Then[1:]
	return true
}

// toPlace lists what the drains have still to place, and counts the pods that could be evicted now.
func (c *Controller) toPlace() (disrupt.Drains, int) {
	evictable, asked := sets.New[*cluster.Pod](), sets.New[types.UID]()
	d := disrupt.Drains{Evictable: evictable.Has, Batch: c.byPhase().batch}
	for _, s := range c.drains.turn.expected {
		asked.Insert(s.Evicted.UID)
		if s.Key == "" {
			d.Uncreated = append(d.Uncreated, s.Evicted)
		}
	}
	var higher []*cluster.Pod // bands
	for _, r := range c.inPhase(state.Draining) {
		if r.Batch > 0 && r.evicted.Len() == 0 && len(r.moves) > 0 {
			d.Untouched = r.moves[0].Pod
		}
		lowest := c.lowestBand(r)
		for _, m := range r.moves {
			switch {
			case asked.Has(m.Pod.UID):
			case c.opts.Grace.Index(m.Pod) != lowest:
				higher = append(higher, m.Pod)
			case c.evictable(r, m):
				evictable.Insert(m.Pod)
				fallthrough
			default:
				d.Draining = append(d.Draining, m.Pod)
			}
		}
	}
	if len(higher) > 0 {
		d.Queued = append(d.Queued, higher)
	}
	return d, evictable.Len()
}

// inTurn narrows the choice of a node's next eviction to what the Turn allows. Held says that the node waits for
// other nodes, which is no fault of its own.
func (c *Controller) inTurn(r *removal, next int) (_ int, held bool) {
	t := &c.drains.turn
	if next < 0 || t.Free {
		return next, false
	}
	if t.Pod == nil || t.Pod.Node != r.node {
		return -1, true
	}
	return slices.IndexFunc(r.moves,
		func(m plan.Move) bool { return m.Pod.UID == t.Pod.UID && c.evictable(r, m) }), false
}

// lineUp puts the removals of a batch in the order in which their drains were simulated. Drains that have begun go on.
func (c *Controller) lineUp() {
	if c.byPhase().batch > 0 {
		slices.SortStableFunc(c.removals, func(a, b *removal) int {
			return cmp.Or(cmp.Compare(b.Progress(), a.Progress()), plan.DrainFirst(podsOf(a.moves), podsOf(b.moves)))
		})
		c.phases = nil
	}
}

// mostDrains is how many nodes may be losing pods. While room is short, consolidation drains them in the batches
// that it simulated: the next begins when the last has ended, and all of it can.
func (c *Controller) mostDrains(removals, drains int) int {
	most := c.byPhase().batch
	if most == 0 {
		return max(1, c.opts.MaxDrains)
	}
	if c.drains.turn.roomy {
		return most
	}
	empty := c.count(state.Queued, func(r *removal) bool { return len(r.moves) == 0 })
	batch := disrupt.NextBatch(len(c.inPhase(state.Queued))-empty, most)
	if drains > 0 || removals+empty+batch > max(1, c.opts.MaxRemovals) {
		return 0
	}
	return batch
}

// block gives up a removal that the planner objects to. Consolidation packs so tightly that its last node may turn
// out to be needed. That is no failure, and pauses nothing. Nor is a jammed PDB, or a window that closes.
func (c *Controller) block(r *removal, why cluster.Finding) {
	switch {
	case state.KeepsTimer(why.Reason):
		c.cancel(r, why)
	case why.Reason == plan.ReasonNoPlace && r.Batch > 0:
		c.checkFailedDrain(r, why)
		c.cancel(r, why)
	default:
		c.fail(r, why)
	}
}
