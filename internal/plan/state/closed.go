package state

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// This file holds what is known of the nodes that are closed so that their jobs can finish.

const (
	// reopenRetry is how long pending pods do not count on a node that could not be reopened.
	reopenRetry = time.Minute
	// reopenMemory is how long a Reopening is kept. By then a scale-down plan has taken it into its timers.
	reopenMemory = 10 * time.Minute
)

// Reopening is the last attempt to open a closed node for pending pods. The node's unneeded timer starts again then.
type Reopening struct {
	At     time.Time
	Failed bool
}

// Reopen notes an attempt, or its failure.
func (m *Memory) Reopen(node string, r Reopening) { put(&m.Reopened, node, r) }

// ClosedAt is when a node was closed, which its taint tells. For an open node it is now.
func (c *Cluster) ClosedAt(n *Node) time.Time {
	if t := n.Taint(cluster.SoftTaint); n.Closed() && t.TimeAdded != nil {
		return NotAfter(t.TimeAdded.Time, c.Now)
	}
	return c.Now
}

// MayReopen reports whether a node is closed, and pending pods may count on its being opened for them.
func (c *Cluster) MayReopen(n *Node) bool {
	if n.State != plan.NodeReady || !n.Closed() {
		return false
	}
	last := c.Memory.Reopened[n.Name]
	return !last.Failed || !c.Before(last.At.Add(reopenRetry))
}
