package plan

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/window"
)

// Headroom is one --headroom. It is either a Percent, or Replicas of one size.
type Headroom struct {
	Name     string
	Percent  float64
	Replicas int
	Requests cluster.Resources // of one replica
	// Selector picks the nodes that the room is kept on. A Percent is of what runs on them.
	Selector  []corev1.NodeSelectorRequirement
	Tolerates []string        // the keys of the taints that the replicas tolerate
	During    []window.Window // none is always
}
