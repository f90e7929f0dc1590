package state

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/backoff"
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

const (
	// UsageLag is how long measured usage takes to show a move.
	UsageLag = 3 * time.Minute
	// requestTime is how long an eviction in the background is counted on with no sign of it.
	requestTime = 10 * time.Minute

	firstMoveBackoff = 10 * time.Minute
	lastMoveBackoff  = 6 * time.Hour
	// moveAmnesty is how long after its last back-off an owner's record is wiped.
	moveAmnesty = 24 * time.Hour
	// freeScaleUps is how many scale-ups may be made for an owner's pods, with none moved, before they are paced.
	freeScaleUps = 2
)

// MoveMemory is what descheduling remembers.
type MoveMemory struct {
	Owners     map[string]OwnerRecord
	LastMove   map[string]time.Time    // when a pod last moved from or to each node
	Background map[types.UID]time.Time // until when each eviction in the background is counted on
}

// OwnerRecord is what has gone wrong with an owner's moves since the last one that helped.
type OwnerRecord struct {
	Misses      int       `json:"misses,omitempty"`
	Why         string    `json:"why,omitempty"`
	Until       time.Time `json:"until,omitzero"`
	ScaleUps    int       `json:"purchases,omitempty"`
	NextScaleUp time.Time `json:"nextPurchase,omitzero"`
}

func moveBackoff(times int) time.Duration {
	return backoff.Exponential{First: firstMoveBackoff, Max: lastMoveBackoff}.After(times)
}

func (m MoveMemory) clone() MoveMemory {
	return MoveMemory{maps.Clone(m.Owners), maps.Clone(m.LastMove), maps.Clone(m.Background)}
}

func (m MoveMemory) expire(now time.Time) {
	maps.DeleteFunc(m.Owners, func(_ string, o OwnerRecord) bool {
		return now.Sub(o.Until) > moveAmnesty && now.Sub(o.NextScaleUp) > moveAmnesty
	})
	maps.DeleteFunc(m.LastMove, func(_ string, at time.Time) bool { return now.Sub(at) > UsageLag })
	maps.DeleteFunc(m.Background, func(_ types.UID, until time.Time) bool { return now.After(until) })
}

// Moved notes that a pod has left or reached a node.
func (m *Memory) Moved(node string, now time.Time) { put(&m.Moves.LastMove, node, now) }

// Requested notes an eviction that goes on in the background.
func (m *Memory) Requested(p *cluster.Pod, now time.Time) {
	put(&m.Moves.Background, p.UID, now.Add(requestTime))
}

// MoveHelped wipes an owner's record, unless it was backed off while the move was under way.
func (m *Memory) MoveHelped(o cluster.Owner, now time.Time) {
	if !now.Before(m.Moves.Owners[o.String()].Until) {
		delete(m.Moves.Owners, o.String())
	}
}

// BackOffMoves leaves an owner's pods alone until a time.
func (m *Memory) BackOffMoves(o cluster.Owner, why string, until time.Time) {
	h := m.Moves.Owners[o.String()]
	h.Why, h.Until = why, until
	put(&m.Moves.Owners, o.String(), h)
}

// BackOffDrain keeps a node from being drained until a time, when the delay after a failure starts.
func (m *Memory) BackOffDrain(node string, why cluster.Finding, until time.Time) {
	put(&m.FailedRemovals, node, failedRemoval{Why: why, At: until})
}

// MoveMissed leaves an owner's pods alone, for twice as long each time, and returns until when.
func (m *Memory) MoveMissed(o cluster.Owner, why string, now time.Time) time.Time {
	h := m.Moves.Owners[o.String()]
	if until := now.Add(moveBackoff(h.Misses)); until.After(h.Until) {
		h.Why, h.Until = why, until
	}
	h.Misses++
	put(&m.Moves.Owners, o.String(), h)
	return h.Until
}

// scaledUpFor keeps a template that promises too much from adding one useless node after another.
func (m *MoveMemory) scaledUpFor(pods []*cluster.Pod, now time.Time) {
	seen := map[cluster.Owner]bool{}
	for _, p := range pods {
		if !seen[p.Owner] {
			seen[p.Owner] = true
			h := m.Owners[p.Owner.String()]
			h.ScaleUps, h.NextScaleUp = h.ScaleUps+1, now
			if h.ScaleUps >= freeScaleUps {
				h.NextScaleUp = now.Add(moveBackoff(h.ScaleUps - freeScaleUps))
			}
			put(&m.Owners, p.Owner.String(), h)
		}
	}
}

// followNewNodes ends a group's NewNodes once one of them has paid, and counts it as unused once one has had its chance.
func (g *Group) followNewNodes(t *plan.NewNodes, now time.Time, paid, hadItsChance func(*Node) bool) {
	for _, n := range g.Nodes {
		switch {
		case !t.Has(n.Node):
		case paid(n):
			*t = plan.NewNodes{}
		case hadItsChance(n):
			t.Wasted(now)
		}
	}
}

// ForFleet follows the nodes that a group last added to take the place of others, until a pod is ready on one.
func (m *Memory) ForFleet(group string) plan.NewNodes { return m.groups[group].ForFleet }

// NewNodeFailed notes that a moved pod did not start on one of those.
func (m *Memory) NewNodeFailed(group string, now time.Time) {
	m.update(group, func(g *GroupMemory) {
		g.ForFleet.Wasted(now)
		g.ForFleet.Failed = now
	})
}
