package report

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// NamedFinding is a Finding about one node, pod or group.
type NamedFinding struct {
	Name string `json:"name"`
	cluster.Finding
}

// Ungrouped lists the nodes that are in no group, apart from the control plane's and those that opt out of scale-down.
func Ungrouped(s *cluster.Snapshot) []NamedFinding {
	var all []NamedFinding
	for _, n := range s.Nodes {
		m, ok := s.Unmanaged[n.Name]
		if ok && m.Why.Reason != cluster.ReasonControlPlane && !n.ScaleDownDisabled {
			all = append(all, NamedFinding{n.Name, m.Why})
		}
	}
	return all
}
