package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// With an hour between scans, only the watch can have told it of the pods.
func TestPendingPodsWakeGrowthUpToTheMaximum(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	group := c.Machines(api).Add(rig.Group{Name: "std", Kind: rig.MachineSet, Max: 2})
	autoscale(t, c, api, "--scan-interval=1h").WaitEntries("found group", 1)

	c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 3))
	settles(t, c, group, 2)
	c.WaitUnschedulable("web", 1)

	plan := livePlan(t, c, api)
	if len(plan.Pods) != 1 || plan.Pods[0].Verdict != "stuck" || !strings.Contains(plan.Pods[0].Message, "max") || plan.Pods[0].Fix == "" {
		t.Errorf("pending pods = %+v, want one that is stuck at the group's maximum, with a fix", plan.Pods)
	}
}

func TestFallsBackFromASoldOutGroup(t *testing.T) {
	forEach(t, allVersions, func(t *testing.T, c *rig.Cluster, api rig.API) {
		machines := c.Machines(api)
		spot := machines.Add(rig.Group{Name: "spot", Min: 1, Max: 9, Replicas: 1, Supply: rig.SoldOut, Annotations: priced("0.05")})
		regular := machines.Add(rig.Group{Name: "regular", Max: 9, Annotations: priced("0.20")})
		first := spot.Nodes()
		c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 4))
		c.WaitUnschedulable("web", 3)

		bellows := autoscale(t, c, api)
		c.WaitRunning("web", 4)
		settles(t, c, spot, 1)

		same(t, "nodes of the sold-out group", spot.Nodes(), first)
		if sizes := spot.Sizes(); len(sizes) < 3 || sizes[1] != 4 || !descending(sizes[1:]) {
			t.Errorf("targets of the sold-out group = %v, want one try for three machines", sizes)
		}
		same(t, "largest target of the fallback", slices.Max(regular.Sizes()), 3)
		if !strings.Contains(bellows.Log(), rig.SoldOutMessage) {
			t.Error("the log lacks the cloud's error")
		}
		c.Eventually("the cloud's error in the status", func() error { return statusHas(t, c, rig.SoldOutMessage) })
	})
}

func TestFallsBackFromASilentGroupAndRemovesItsLateMachines(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.MachineAPI
	machines := c.Machines(api)
	impatient := priced("0.05")
	impatient[api.Group+"/autoscaling-options-maxnodeprovisiontime"] = "2s"
	spot := machines.Add(rig.Group{Name: "spot", Max: 9, Supply: rig.Silent, Annotations: impatient})
	regular := machines.Add(rig.Group{Name: "regular", Max: 9, Annotations: priced("0.20")})
	c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 2))
	c.WaitUnschedulable("web", 2)

	autoscale(t, c, api)
	c.WaitRunning("web", 2)
	spot.SetSupply(rig.InStock)
	settles(t, c, spot, 0)

	if sizes := spot.Sizes(); len(sizes) < 3 || sizes[1] != 2 || !descending(sizes[1:]) {
		t.Errorf("targets of the silent group = %v, want one try for two machines", sizes)
	}
	same(t, "largest target of the fallback", slices.Max(regular.Sizes()), 2)
}

func TestABadAnnotationDisablesOnlyItsGroup(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.MachineAPI
	machines := c.Machines(api)
	maxSize := api.Group + "/cluster-api-autoscaler-node-group-max-size"
	bad := machines.Add(rig.Group{Name: "bad", Replicas: 1, CPU: "1", Annotations: map[string]string{maxSize: "ten"}})
	good := machines.Add(rig.Group{Name: "good", Max: 3})
	autoscale(t, c, api)

	c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 1))
	settles(t, c, good, 1)

	same(t, "targets of the bad group", bad.Sizes(), []int{1})
	if v := livePlan(t, c, api).Groups.Of(bad.ID); !strings.Contains(v.Message, maxSize) || !strings.Contains(v.Message, "ten") || v.Fix == "" {
		t.Errorf("verdict = %+v, want the annotation, its value and a fix", v)
	}
}

func priced(hourly string) map[string]string {
	return map[string]string{"bellows.io/hourly-price": hourly}
}

func descending(sizes []int) bool {
	return slices.IsSortedFunc(sizes, func(a, b int) int { return b - a })
}
