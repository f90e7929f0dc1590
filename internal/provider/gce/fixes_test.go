package gce

import (
	"testing"

	"google.golang.org/api/compute/v1"

	"github.com/bellows-autoscaler/bellows/internal/provider/gce/gcetest"
)

// The tests of discovery, owners and upgrades apply the fixes of the other reasons.
func TestEachFixEndsItsWarning(t *testing.T) {
	r := newRig(t)
	a := r.AddGroup("a", 1)

	r.config.Nodes = []string{"0:1:" + a + "-typo"}
	r.sees(r.open(), "gke-a", "GroupNotFound")
	r.config.Nodes, r.config.Discovery = []string{"0:1:" + a}, nil
	r.sees(r.open(), "gke-a", "")

	r.config.Nodes = nil
	r.config.Discovery = []string{"mig:namePrefix=gek-,max=10"}
	r.sees(r.open(), "", "PrefixMatchesNothing")
	r.config.Discovery = []string{"mig:namePrefix=gke-,max=10"}
	r.sees(r.open(), "gke-a", "")

	r.Edit(a, func(m *manager, _ []*compute.ManagedInstance) { m.Status.Autoscaler = "autoscalers/a" })
	r.sees(r.open(), "gke-a", "SecondAutoscaler")
	r.Edit(a, func(m *manager, _ []*compute.ManagedInstance) { m.Status.Autoscaler = "" })
	r.sees(r.open(), "gke-a", "")

	r.Add(gcetest.Group{Name: "gke-a2", Cluster: "other", Size: 1})
	r.sees(r.open(), "gke-a", "OtherClustersGroups")
	r.config.Nodes, r.config.Discovery = []string{"0:1:" + a}, nil
	r.sees(r.open(), "gke-a", "")
}
