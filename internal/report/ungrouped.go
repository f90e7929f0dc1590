package report

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// NamedFinding is a Finding about one node, pod or group.
type NamedFinding struct {
	Name string `json:"name"`
	cluster.Finding
}

// initializationTime is how long a node may wait for the controllers that tie it to its machine before that is a fault.
const initializationTime = 5 * time.Minute

func initializing(n *cluster.Node, now time.Time) bool {
	return now.Sub(n.Created) < initializationTime &&
		(n.Taint(plan.CloudUninitializedTaint) != nil || n.Taint(plan.MachineUninitializedTaint) != nil)
}

// Ungrouped lists the nodes that are in no group, apart from the control plane's, those that opt out of scale-down and
// those that are being initialized.
func Ungrouped(s *cluster.Snapshot, now time.Time) []NamedFinding {
	var all []NamedFinding
	for _, n := range s.Nodes {
		why := s.Member(n.Name).Why
		if why.Reason != "" && why.Reason != cluster.ReasonControlPlane && !n.ScaleDownDisabled && !initializing(n, now) {
			all = append(all, NamedFinding{n.Name, why})
		}
	}
	return all
}
