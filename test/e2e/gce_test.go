package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/provider/gce/gcetest"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// gkeCloud is a project whose new machines join the cluster.
func gkeCloud(t *testing.T, c *rig.Cluster) *gcetest.Cloud {
	cloud := gcetest.New()
	cloud.HostCluster = "prod"
	cloud.Booted = func(vm gcetest.VM) {
		n := rig.Node(vm.Name, "3920m", "13Gi")
		n.Spec.ProviderID, n.Labels["cloud.google.com/gke-nodepool"] = vm.ProviderID, vm.Pool
		if err := c.MachineBooted(n); err != nil {
			t.Error(err)
		}
	}
	cloud.Deleted = func(vm gcetest.VM) {
		if err := c.MachineDeleted(vm.Name); err != nil {
			t.Error(err)
		}
	}
	return cloud
}

func TestGCEGrowsFromZeroFallsBackAndDrains(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	cloud := gkeCloud(t, c)
	spot := cloud.Add(gcetest.Group{Name: "gke-prod-spot-grp", Labels: "cloud.google.com/gke-spot=true"})
	regular := cloud.Add(gcetest.Group{Name: "gke-prod-std-grp", Zone: gcetest.Zones[1]})
	cloud.Add(gcetest.Group{Name: "gke-prod2-big-grp", Cluster: "prod2", Size: 2, Labels: "bellows.io/hourly-price=0.001"})
	cloud.SellOut(spot)
	host, config := cloud.Serve(t)
	as, env := upstreamIdentity(t, c, rig.WorkloadRole()), []string{"GCE_METADATA_HOST=" + host}
	flags := []string{"--cloud-provider=gce", "--cloud-config=" + config, "--regional", "--node-group-auto-discovery=mig:namePrefix=gke-prod,max=5"}
	web := rig.ReplicaSet(rig.Pod("web", "2500m", "1Gi"), 2)
	c.Create(web)
	c.WaitUnschedulable("web", 2)

	var plan rig.Plan
	result := c.Run(rig.Command{As: c.Identity(rig.WorkloadRole()), Env: env, Args: append([]string{"plan", "-o", "json"}, flags...)})
	if err := json.Unmarshal([]byte(result.Stdout), &plan); err != nil || len(plan.ScaleUp) != 1 || plan.ScaleUp[0].Group != spot || plan.ScaleUp[0].Add != 2 {
		t.Fatalf("plan: %+v, want two spot machines", result)
	}
	same(t, "writes of plan", cloud.Writes(), 0)

	bellows := c.Start(rig.Command{As: as, Env: env, Args: slices.Concat(
		[]string{"run", "--kubeconfig=" + as.Kubeconfig, "--address=" + c.FreeAddress(), "--leader-elect=false"}, rig.QuickFlags(), flags)})
	c.WaitRunning("web", 2)
	c.Eventually("the sold-out group to be rolled back", func() error { return rig.Equal(cloud.Size(spot), 0) })
	same(t, "scale-ups from the sold-out group", cloud.Calls("spot-grp/createInstances"), 1)
	same(t, "target of the fallback", cloud.Size(regular), 2)
	c.Eventually("the cloud's error in the status", func() error { return statusHas(t, c, gcetest.SoldOut) })

	// Each node is left with one small pod, so one of them must be drained.
	nodes := c.Nodes()
	c.Place(rig.Pod("small", "500m", "128Mi"), nodes[0].Name, nodes[1].Name)
	c.WaitRunning("small", 2)
	c.Scale(web, 0)
	c.WaitNodes(1)
	c.WaitRunning("small", 2)
	same(t, "machines that are left", cloud.Machines(regular), []string{c.Nodes()[0].Spec.ProviderID})
	same(t, "writes to the other cluster", cloud.Calls("big-grp/createInstances")+cloud.Calls("big-grp/deleteInstances"), 0)
	if log := bellows.Log(); strings.Contains(log, gcetest.Token) || strings.Contains(log, gcetest.Secret) {
		t.Error("the log has a secret")
	}
}
