package cluster_test

import (
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
)

func TestAPodsPDBsFollowStatusAndSelectorAndLeaveOlderSnapshotsAlone(t *testing.T) {
	web := ct.Owned(ct.Pod("shop/web-1", "", "1", "1Gi"), "ReplicaSet", "web")
	store := ct.Store(nil, web, ct.PDB("shop/api", 5), ct.PDB("shop/web", 1))
	allowed := func(s *cluster.Snapshot) (sum int) {
		for _, b := range s.PDBsOf(s.Pending[0].Class) {
			sum += b.Allowed
		}
		return sum
	}
	first := store.Snapshot()
	store.Apply(cluster.Put{Object: ct.PDB("shop/web", 2)})
	second := store.Snapshot()
	widened := ct.PDB("shop/api", 5)
	widened.Spec.Selector.MatchLabels = web.Labels
	store.Apply(cluster.Put{Object: widened})
	store.Apply(cluster.Put{Object: ct.PDB("shop/web", 3)})
	if got := [...]int{allowed(first), allowed(second), allowed(store.Snapshot())}; got != [...]int{1, 2, 8} {
		t.Errorf("the pod's PDBs allow %v, want 1, 2 and 8", got)
	}
}
