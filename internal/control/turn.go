package control

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

const (
	// turnLife is how long a plan.Turn stands if no drain begins or ends.
	turnLife = time.Second
	// birthTime is how long a successor may take to show once the evicted pod has gone, and then to be bound.
	birthTime = 5 * time.Second
)

// turnState says which of the draining nodes' pods may be evicted.
type turnState struct {
	plan.Turn

	until     time.Time // when the Turn is to be worked out again
	evictable int       // how many pods were, when it was
	roomy     bool      // the last one was Free
	// expected are the evictions whose successors have not been bound yet.
	expected []*succession
}

// succession follows a pod that a drain evicts.
type succession struct {
	pod       *cluster.Pod
	successor string    // its key, once it has been seen
	until     time.Time // when we stop waiting
}

// expectSuccessor must come before the eviction, since the successor may show before the reply does.
func (c *Controller) expectSuccessor(p *cluster.Pod) *succession {
	t := &c.drains.turn
	t.Pod = nil
	s := &succession{pod: p, until: c.now.Add(c.grace(p) + endMargin)}
	if p.Owner != (cluster.Owner{}) {
		t.expected = append(t.expected, s)
	}
	return s
}

// spotSuccessor takes an owner's next new pod for the successor of its oldest eviction. It must see a delta before
// the Store does.
func (c *Controller) spotSuccessor(d cluster.Delta) {
	put, _ := d.(cluster.Put)
	o, isPod := put.Object.(*corev1.Pod)
	if !isPod || len(c.drains.turn.expected) == 0 {
		return
	}
	key := cmp.Or(o.Namespace, metav1.NamespaceDefault) + "/" + o.Name
	if known := c.store.Pod(key); known != nil && known.UID == o.UID {
		return
	}
	p := cluster.NewPod(o, c.store.Snapshot().Version)
	for _, s := range c.drains.turn.expected {
		if p != nil && s.successor == "" && s.pod.Owner == p.Owner {
			s.successor, s.until = key, c.now.Add(birthTime)
			return
		}
	}
}

// landed reports whether there is no more to wait for after an eviction.
func (c *Controller) landed(s *succession) bool {
	if s.successor != "" {
		if p := c.store.Pod(s.successor); p == nil || p.Node != "" {
			return true
		}
	} else if p := c.store.Pod(s.pod.Key); p == nil || p.UID != s.pod.UID {
		s.until = earlier(s.until, c.now.Add(birthTime))
	}
	return !c.before(s.until)
}

// takeTurn has the planner say which pods may go. While room is short it waits for each successor to be bound.
func (c *Controller) takeTurn() {
	t := &c.drains.turn
	t.expected = slices.DeleteFunc(t.expected, c.landed)
	if c.drains.closing || c.drains.refused || t.Free && c.now.Before(t.until) {
		return
	}
	d, evictable := c.toPlace()
	if t.Pod != nil && evictable == t.evictable && c.before(t.until) {
		return
	}
	if t.Turn = (plan.Turn{}); evictable == 0 || !t.roomy && len(t.expected) > 0 {
		return
	}
	turn := plan.Pace(c.input(), d)
	t.roomy, t.evictable, t.until = turn.Free, evictable, c.now.Add(turnLife)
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

// toPlace lists what the removals have still to place, and counts the pods that could be evicted now.
func (c *Controller) toPlace() (plan.Drains, int) {
	evictable, asked := sets.New[*cluster.Pod](), sets.New[types.UID]()
	d := plan.Drains{Evictable: evictable.Has}
	for _, s := range c.drains.turn.expected {
		if asked.Insert(s.pod.UID); s.successor == "" {
			d.Unborn = append(d.Unborn, s.pod)
		}
	}
	var higher []*cluster.Pod // bands
	for _, r := range c.removals {
		if r.phase != draining {
			continue
		}
		lowest := c.lowestBand(r)
		for _, m := range r.moves {
			switch {
			case asked.Has(m.Pod.UID):
			case c.band(m.Pod) != lowest:
				higher = append(higher, m.Pod)
			case c.evictable(r, m.Pod):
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
	for _, r := range c.removals {
		if r.phase == queued && len(r.moves) > 0 && c.opts.Plan.Consolidate.Enabled && evictable.Len() > 0 {
			d.Queued = append(d.Queued, podsOf(r.moves))
		}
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
	return slices.IndexFunc(r.moves, func(m plan.Move) bool { return m.Pod.UID == t.Pod.UID && c.evictable(r, m.Pod) }), false
}

// lineUp puts a consolidation's removals in the order in which it was rehearsed. Drains that have begun go on.
func (c *Controller) lineUp() {
	if c.opts.Plan.Consolidate.Enabled {
		slices.SortStableFunc(c.removals, func(a, b *removal) int {
			return cmp.Or(cmp.Compare(c.memory.Removing[b.node], c.memory.Removing[a.node]), plan.DrainFirst(podsOf(a.moves), podsOf(b.moves)))
		})
	}
}

// mostDrains is how many nodes may be losing pods. While room is short, consolidation drains them in the batches
// that it rehearsed: the next begins when the last has ended, and all of it can.
func (c *Controller) mostDrains(removals, drains int) int {
	o := c.opts.Plan.Consolidate
	if !o.Enabled {
		return max(1, c.opts.MaxDrains)
	}
	if c.drains.turn.roomy {
		return o.MaxNodes
	}
	batch := o.Batch(c.count(func(r *removal) bool { return r.phase == queued && len(r.moves) > 0 }))
	empty := c.count(func(r *removal) bool { return r.phase == queued && len(r.moves) == 0 })
	if drains > 0 || removals+empty+batch > max(1, c.opts.MaxRemovals) {
		return 0
	}
	return batch
}

// block gives up a removal that the planner objects to. Consolidation packs so tightly that its last node may turn
// out to be needed. That is no failure, and pauses nothing. Nor is a jammed budget.
func (c *Controller) block(r *removal, why cluster.Finding) {
	if why.Reason == plan.ReasonNoPlace && c.opts.Plan.Consolidate.Enabled || why.Reason == plan.ReasonBudgetJammed {
		c.giveBack(r, why)
	} else {
		c.fail(r, why)
	}
}
