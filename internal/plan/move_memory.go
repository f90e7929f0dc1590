package plan

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const (
	// ReadyTime is how long a replacement is given to become ready.
	ReadyTime = 10 * time.Minute
	// settleTime is how long measured usage takes to show a move.
	settleTime = 3 * time.Minute
	// requestTime is how long an eviction in the background is counted on with no sign of it.
	requestTime = 10 * time.Minute

	firstMoveBackoff = 10 * time.Minute
	lastMoveBackoff  = 6 * time.Hour
	// moveAmnesty is how long after its last back-off an owner's record is wiped.
	moveAmnesty = 24 * time.Hour
	// freePurchases is how many purchases may be made for an owner's pods, with none moved, before they are paced.
	freePurchases = 2
	// A group whose node for a move goes unused waits this long for the next, and four times as long each time.
	firstUnusedWait = time.Hour
	lastUnusedWait  = 24 * time.Hour
)

// moveMemory is what descheduling remembers.
type moveMemory struct {
	owners    map[string]ownerHints
	stirred   map[string]time.Time    // when a pod last moved from or to each node
	requested map[types.UID]time.Time // until when each eviction in the background is counted on
}

// ownerHints is what has gone wrong with an owner's moves since the last one that helped.
type ownerHints struct {
	Misses       int       `json:"misses,omitempty"`
	Why          string    `json:"why,omitempty"`
	Until        time.Time `json:"until,omitzero"`
	Purchases    int       `json:"purchases,omitempty"`
	NextPurchase time.Time `json:"nextPurchase,omitzero"`
}

func ownerKey(o cluster.Owner) string { return o.String() }

func moveBackoff(times int) time.Duration {
	return min(firstMoveBackoff<<min(max(0, times), 10), lastMoveBackoff)
}

func (m moveMemory) clone() moveMemory {
	return moveMemory{maps.Clone(m.owners), maps.Clone(m.stirred), maps.Clone(m.requested)}
}

func (m moveMemory) expire(now time.Time) {
	maps.DeleteFunc(m.owners, func(_ string, o ownerHints) bool {
		return now.Sub(o.Until) > moveAmnesty && now.Sub(o.NextPurchase) > moveAmnesty
	})
	maps.DeleteFunc(m.stirred, func(_ string, at time.Time) bool { return now.Sub(at) > settleTime })
	maps.DeleteFunc(m.requested, func(_ types.UID, until time.Time) bool { return now.After(until) })
}

// Moved notes that a pod has left or reached a node.
func (m *Memory) Moved(node string, now time.Time) { put(&m.moves.stirred, node, now) }

// Requested notes an eviction that goes on in the background.
func (m *Memory) Requested(p *cluster.Pod, now time.Time) {
	put(&m.moves.requested, p.UID, now.Add(requestTime))
}

// MoveHelped wipes an owner's record.
func (m *Memory) MoveHelped(o cluster.Owner) { delete(m.moves.owners, ownerKey(o)) }

// MoveMissed leaves an owner's pods alone, for twice as long each time, and returns until when.
func (m *Memory) MoveMissed(o cluster.Owner, why string, now time.Time) time.Time {
	h := m.moves.owners[ownerKey(o)]
	h.Why, h.Until = why, now.Add(moveBackoff(h.Misses))
	h.Misses++
	put(&m.moves.owners, ownerKey(o), h)
	return h.Until
}

// boughtFor keeps a template that promises too much from buying one useless node after another.
func (m *moveMemory) boughtFor(pods []*cluster.Pod, now time.Time) {
	seen := map[cluster.Owner]bool{}
	for _, p := range pods {
		if !seen[p.Owner] {
			seen[p.Owner] = true
			h := m.owners[ownerKey(p.Owner)]
			if h.Purchases, h.NextPurchase = h.Purchases+1, now; h.Purchases >= freePurchases {
				h.NextPurchase = now.Add(moveBackoff(h.Purchases - freePurchases))
			}
			put(&m.owners, ownerKey(p.Owner), h)
		}
	}
}

// probation follows a group's purchases for running pods until a new node takes one. It may come with a taint or a size that
// nothing foretold, and an idle node's taints teach the template nothing.
type probation struct {
	Bought time.Time `json:"bought,omitzero"`
	// Unused counts the purchases in a row whose nodes have taken no pod. Until is when the next may be made.
	Unused int       `json:"unused,omitempty"`
	Until  time.Time `json:"until,omitzero"`
}

// observe counts a purchase as unused once one of its nodes is idle and has had its chance.
func (t *probation) observe(g *group, now time.Time, hadItsChance func(*node) bool) {
	if t.Bought.IsZero() {
		return
	}
	for _, n := range g.nodes {
		switch {
		case n.Created.Before(t.Bought):
		case inUse(n.Node):
			*t = probation{}
			return
		case hadItsChance(n):
			t.wasted(now)
		}
	}
}

// wasted counts the last purchase as unused, once.
func (t *probation) wasted(now time.Time) {
	if !t.Bought.IsZero() && t.Until.Before(t.Bought.Add(time.Second)) {
		t.Until = now.Add(min(firstUnusedWait<<min(2*t.Unused, 10), lastUnusedWait))
		t.Unused++
	}
}
