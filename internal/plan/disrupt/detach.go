package disrupt

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Detaching names the attached volumes, but for those of pods that stay to the end and so never let go of them.
func Detaching(s *cluster.Snapshot, n *cluster.Node) []string {
	if len(n.Attached) == 0 {
		return nil
	}
	held := sets.New[string]()
	for _, p := range n.Pods {
		for i := range p.Disks {
			if claim := s.Storage.Claims[p.ClaimKey(&p.Disks[i])]; claim != nil && !p.Terminating() {
				held.Insert(claim.Spec.VolumeName)
			}
		}
	}
	var volumes []string
	for _, a := range n.Attached {
		if a.Volume == "" {
			volumes = append(volumes, a.Handle)
		} else if !held.Has(a.Volume) {
			volumes = append(volumes, a.Volume)
		}
	}
	return volumes
}
