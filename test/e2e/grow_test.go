package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestGrowsFromZeroAndShrinksBack(t *testing.T) {
	forEach(t, allVersions, func(t *testing.T, c *rig.Cluster, api rig.API) {
		machines := c.Machines(api)
		small := machines.Add(rig.Group{Name: "small", Max: 9, CPU: "2", Memory: "8Gi"})
		batch := machines.Add(rig.Group{Name: "batch", Max: 9, Labels: map[string]string{"pool": "batch"},
			Taints: []corev1.Taint{{Key: "pool", Value: "batch", Effect: corev1.TaintEffectNoSchedule}}})
		anywhere := []corev1.Toleration{{Key: "pool", Operator: corev1.TolerationOpExists}}
		agent := rig.Pod("agent", "500m", "128Mi")
		agent.Spec.Tolerations = anywhere
		// Four would fit a node but for the agent.
		job := rig.Pod("job", "1", "1Gi")
		job.Spec.NodeSelector, job.Spec.Tolerations = map[string]string{"pool": "batch"}, anywhere
		jobs := rig.ReplicaSet(job, 7)
		c.Create(rig.DaemonSet(agent), jobs)
		c.WaitUnschedulable("job", 7)

		bellows := autoscale(t, c, api, "--scale-down-utilization-threshold=0.2")
		c.WaitRunning("job", 7)
		same(t, "targets of the group that fits", batch.Sizes(), []int{0, 3})
		bought := bellows.WaitEntries("scale-up done", 1)[0]
		if bought.Group != batch.ID || bought.To != 3 || bought.Reason == "" || len(bought.Pods) != 7 {
			t.Errorf("logged %+v, want the group, its new size, a reason and the pods", bought)
		}
		c.Eventually("an event on each pod", func() error { return rig.Equal(len(c.Events("TriggeredScaleUp")), 7) })

		c.Scale(jobs, 0)
		settles(t, c, batch, 0)
		same(t, "targets of the other group", small.Sizes(), []int{0})
		same(t, "exit code after SIGTERM", bellows.Stop(), 0)
	})
}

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

func TestScalesAMachinePool(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	pool := c.Machines(api).Add(rig.Group{Name: "pool", Kind: rig.MachinePool, Max: 5, Replicas: 1})
	oldest := pool.Nodes()
	c.Place(rig.Pod("db", "3", "1Gi"), oldest...)
	autoscale(t, c, api)

	web := rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 2)
	c.Create(web)
	c.WaitRunning("web", 2)
	c.Scale(web, 0)
	settles(t, c, pool, 1)

	same(t, "largest target", slices.Max(pool.Sizes()), 3)
	same(t, "nodes", pool.Nodes(), oldest)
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
