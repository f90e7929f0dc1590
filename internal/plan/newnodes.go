package plan

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/backoff"
	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// The taints that a node has until the cloud controller manager and Cluster API have tied it to its machine.
const (
	CloudUninitializedTaint   = "node.cloudprovider.kubernetes.io/uninitialized"
	MachineUninitializedTaint = "node.cluster.x-k8s.io/uninitialized"
)

// NewNodes follows a group's scale-ups for running pods until a new node has been of use. It may come with a taint or a
// size that nothing foretold, or with an image on which no pod starts. It is part of the saved state.
type NewNodes struct {
	Added time.Time `json:"bought,omitzero"`
	// Unused counts the scale-ups in a row whose nodes were of no use. Until is when the next may be made.
	Unused int       `json:"unused,omitempty"`
	Until  time.Time `json:"until,omitzero"`
	// Failed is when a moved pod was last found not to start on one.
	Failed time.Time `json:"failed,omitzero"`
	// Asked is the size that the scale-up was to reach, and Got the most nodes that the group has had since.
	Asked int `json:"asked,omitempty"`
	Got   int `json:"got,omitempty"`
}

// Stock is the size at which the group stopped short of what was asked, or zero. New nodes that were too few to be of
// use say nothing against a scale-up that stays within it.
func (t NewNodes) Stock() int {
	if t.Got < t.Asked && t.Failed.IsZero() {
		return t.Got
	}
	return 0
}

// Has reports whether a node of the group is one of them.
func (t NewNodes) Has(n *cluster.Node) bool { return !t.Added.IsZero() && !n.Created.Before(t.Added) }

// HasFailed reports whether a node of the group is the one that failed, or came with it.
func (t NewNodes) HasFailed(n *cluster.Node) bool { return t.Has(n) && t.Failed.After(n.Created) }

// Wasted counts the last scale-up as unused, once. The next waits an hour, and four times as long each time.
func (t *NewNodes) Wasted(now time.Time) {
	if !t.Added.IsZero() && t.Until.Before(t.Added.Add(time.Second)) {
		t.Until = now.Add(backoff.Exponential{First: time.Hour, Max: 24 * time.Hour}.After(2 * t.Unused))
		t.Unused++
	}
}
