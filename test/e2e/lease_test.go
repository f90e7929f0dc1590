package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// The Lease lasts so long that only a hand-over can free it within a test.
var electing = []string{"--cloud-provider=clusterapi", "--leader-elect", "--leader-elect-lease-duration=10m",
	"--leader-elect-renew-deadline=1m", "--leader-elect-retry-period=250ms"}

// changes is an identity's writes without its access reviews, which store nothing and so need no Lease.
func changes(id *rig.Identity) []rig.Call {
	return slices.DeleteFunc(id.Writes(), func(c rig.Call) bool { return strings.HasPrefix(c.Resource, "selfsubject") })
}

func TestStandbyTakesOverWhenTheLeaderStops(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	group := c.Machines(rig.ClusterAPI).Add(rig.Group{Name: "std", Max: 5})
	first, second := c.Identity(rig.ClusterAPI.Role()), c.Identity(rig.ClusterAPI.Role())
	leader := c.Autoscale(first, electing...)
	c.Eventually("a leader", func() error { return pageHas(t, "http://"+leader.Address+"/metrics", "\nbellows_leader 1") })
	standby := c.Autoscale(second, electing...)

	web := rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 1)
	c.Create(web)
	c.WaitRunning("web", 1)
	c.Eventually("a ready standby", func() error { return pageHas(t, "http://"+standby.Address+"/readyz", "OK") })
	if writes := changes(second); len(writes) > 0 {
		t.Errorf("the standby wrote: %v", writes)
	}

	if code := leader.Stop(); code != 0 {
		t.Errorf("the leader's exit code = %d, want 0", code)
	}
	c.Scale(web, 2)
	c.WaitRunning("web", 2)
	if got := group.Sizes(); !slices.Equal(got, []int{0, 1, 2}) {
		t.Errorf("sizes = %v, want [0 1 2]", got)
	}
	if forbidden := append(first.Forbidden(), second.Forbidden()...); len(forbidden) > 0 {
		t.Errorf("forbidden calls: %v", forbidden)
	}
}

func TestLeaseOfAnotherAutoscalerIsNamedAndRespected(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	c.Machines(rig.ClusterAPI)
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "cluster-autoscaler"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("gke-master-1"), LeaseDurationSeconds: new(int32(600))},
	}
	c.Create(lease)
	id := c.Identity(rig.ClusterAPI.Role())
	p := c.Autoscale(id, electing...)
	named := func() error { return rig.Equal(strings.Count(p.Log(), "gke-master-1"), 1) }
	c.Eventually("the holder's name in the log", named)
	c.Consistently("that line to stay the only one", time.Second, named)
	if writes := changes(id); len(writes) > 0 {
		t.Errorf("wrote without the Lease: %v", writes)
	}

	c.Delete(lease)
	c.Eventually("it to lead", func() error { return pageHas(t, "http://"+p.Address+"/metrics", "\nbellows_leader 1") })
	c.Update(lease, func() { lease.Spec.HolderIdentity = new("gke-master-2") })
	if code := p.Wait(); code == 0 || !strings.Contains(p.Log(), "lost the lease: it was taken by gke-master-2") {
		t.Errorf("exit code %d after losing the Lease", code)
	}
}
