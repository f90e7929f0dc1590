package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestRealControllersShrinkUnderAPDB(t *testing.T) {
	forEach(t, bothAPIs, func(t *testing.T, c *rig.Cluster, api rig.API) {
		group := c.Machines(api).Add(rig.Group{Name: "std", Max: 5, Replicas: 4})
		nodes := group.Nodes()
		// The controller left to itself would take the oldest, so that is the one that must stay.
		db, web := rig.Pod("db", "500m", "1Gi"), rig.Pod("web", "500m", "1Gi")
		web.Annotations = map[string]string{rig.StartTime: "1s", rig.StopTime: "500ms"}
		c.Place(db, nodes[0])
		c.Place(web, nodes[1:]...)
		c.Protect(db, 1)
		c.Protect(web, 2)

		bellows := autoscale(t, c, api)
		c.Eventually("all but one node to go", func() error {
			if n := serving(c.Pods("web")); n < 2 {
				t.Fatalf("%d web pods are serving, and the budget asks for 2", n)
			}
			return settled(c, group, 1)()
		})
		c.WaitRunning("web", 3)

		same(t, "nodes", group.Nodes(), nodes[:1])
		same(t, "the protected pod", c.Pods("db")[0].Name, "db-0")
		if sizes := group.Sizes(); !descending(sizes) {
			t.Errorf("targets = %v, want no scale-up", sizes)
		}
		same(t, "logged removals", len(bellows.WaitEntries("remove done", 3)), 3)
		kept(t, livePlan(t, c, api).Nodes.Of(nodes[0]), "BlockedByBudget", "default/db")
	})
}

// untouched checks that for a while Bellows marks no Machine of a group, and has neither resized it nor evicted a pod.
func untouched(t *testing.T, c *rig.Cluster, g *rig.MachineGroup, id *rig.Identity) {
	t.Helper()
	c.Consistently("no mark on a Machine of "+g.ID, aWhile, func() error {
		return rig.Equal(slices.ContainsFunc(g.Machines(), func(m rig.Machine) bool { return m.Marked }), false)
	})
	same(t, "changes of target", g.Sizes()[1:], []int{})
	evictions := slices.DeleteFunc(id.Writes(), func(call rig.Call) bool { return call.Resource != "pods/eviction" })
	same(t, "evictions", evictions, []rig.Call{})
}

// During a rollout, lowering replicas may take a Machine of either MachineSet.
func TestRealControllersKeepNodesUntilARolloutEnds(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	group := c.Machines(api).Add(rig.Group{Name: "std", Min: 1, Max: 5, Replicas: 2, Supply: rig.Silent})
	old := group.Nodes()
	group.StartRollout()

	id := upstreamIdentity(t, c, api.Role())
	c.Autoscale(id, provider(api)).WaitEntries("found group", 1)
	untouched(t, c, group, id)
	verdicts := livePlan(t, c, api).Nodes
	first := verdicts.Of(old[0])
	if first.Reason == "GroupAtMinimum" { // the minimum lets only one go, and either may be chosen
		first = verdicts.Of(old[1])
	}
	kept(t, first, "Rollout", "std-")

	group.SetSupply(rig.InStock)
	settles(t, c, group, 1)
	same(t, "targets", group.Sizes(), []int{2, 1})
	if node := group.Nodes()[0]; slices.Contains(old, node) {
		t.Errorf("the old node %s is left", node)
	}
}

func TestRealControllersLeaveTheFailedMachineOfARolloutAlone(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	group := c.Machines(api).Add(rig.Group{Name: "std", Max: 5, Replicas: 1, Supply: rig.BadImage})
	c.Place(rig.Pod("db", "3", "1Gi"), group.Nodes()...)
	group.StartRollout()
	c.Eventually("the cloud's error on the new Machine", func() error {
		var statuses []any
		for _, m := range group.Machines() {
			machine := group.Machine(m.Name)
			if err := c.Client.Get(t.Context(), client.ObjectKeyFromObject(machine), machine); err != nil {
				return err
			}
			statuses = append(statuses, machine.Object["status"])
		}
		return mentions(fmt.Sprint(statuses), rig.BadImageMessage)
	})

	id := upstreamIdentity(t, c, api.Role())
	bellows := c.Autoscale(id, provider(api), "--max-node-provision-time=1s")
	c.Eventually("the cloud's error in the log", func() error { return mentions(bellows.Log(), rig.BadImageMessage) })
	untouched(t, c, group, id)

	same(t, "machines", len(group.Machines()), 2)
	same(t, "whether the log has a roll-back", mentions(bellows.Log(), `"msg":"roll-back`) == nil, false)
}

// The health check deletes a Machine and its set makes another, which is all that the evicted pod needs. Bellows may
// raise replicas for a moment, to have it made before the first has gone.
func TestRealControllersAddNothingToWhatAHealthCheckReplaces(t *testing.T) {
	forEach(t, bothAPIs, func(t *testing.T, c *rig.Cluster, api rig.API) {
		group := c.Machines(api).Add(rig.Group{Name: "std", Max: 5, Replicas: 2, Supply: rig.Silent})
		group.CheckHealth()
		nodes := group.Nodes()
		c.Place(rig.Pod("web", "3", "1Gi"), nodes...)
		autoscale(t, c, api).WaitEntries("found group", 1)

		c.BreakNode(nodes[1])
		c.WaitNodes(1)
		c.WaitUnschedulable("web", 1)
		c.Eventually("its replacement", func() error { return rig.Equal(group.Made(), 3) })
		c.Consistently("no other machine", aWhile, func() error { return rig.Equal(group.Made(), 3) })
		group.SetSupply(rig.InStock)
		c.WaitRunning("web", 2)
		settles(t, c, group, 2)

		same(t, "machines made", group.Made(), 3)
		same(t, "the oldest node", group.Nodes()[0], nodes[0])
		same(t, "pods that the controller drained", c.TakeKilled(), []string{"default/web-1 by its machine's controller"})
	})
}

func TestRealControllersCallARemovalDoneOnlyOnceTheMachineHasGone(t *testing.T) {
	forEach(t, bothAPIs, func(t *testing.T, c *rig.Cluster, api rig.API) {
		machines := c.Machines(api)
		group := machines.Add(rig.Group{Name: "std", Max: 5, Replicas: 1})
		node := group.Nodes()[0]
		machines.StopControllers()

		bellows := autoscale(t, c, api)
		same(t, "the node in the warning", bellows.WaitEntries("remove warned", 1)[0].Node, node)
		same(t, "removals that are called done", bellows.Entries("remove done"), nil)

		machines.StartControllers()
		bellows.WaitEntries("remove done", 1)
		same(t, "machines that are left", len(group.Machines()), 0)
		same(t, "targets", group.Sizes(), []int{1, 0})
	})
}

// busyPool has a busy node, which is its oldest, and has grown by two nodes that are empty again.
func busyPool(t *testing.T, c *rig.Cluster, kind string) (pool *rig.MachineGroup, busy string) {
	t.Helper()
	pool = c.Machines(rig.ClusterAPI).Add(rig.Group{Name: "pool", Kind: rig.MachinePool, PoolKind: kind, Max: 5, Replicas: 1})
	busy = pool.Nodes()[0]
	c.Place(rig.Pod("db", "3", "1Gi"), busy)
	web := rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 2)
	c.Create(web)
	c.WaitUnschedulable("web", 2)

	autoscale(t, c, rig.ClusterAPI)
	c.WaitRunning("web", 2)
	c.Scale(web, 0)
	c.WaitRunning("web", 0)
	return pool, busy
}

func TestRealControllersShrinkAMachinePoolThatReadsTheMark(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	pool, busy := busyPool(t, c, rig.DockerPool)

	settles(t, c, pool, 1)
	same(t, "largest target", slices.Max(pool.Sizes()), 3)
	same(t, "nodes", pool.Nodes(), []string{busy})
}

func TestRealControllersKeepAMachinePoolThatWouldEndABusyNode(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	pool, busy := busyPool(t, c, rig.AWSPool)

	settles(t, c, pool, 3)
	same(t, "targets", pool.Sizes(), []int{1, 3})
	same(t, "the oldest node", pool.Nodes()[0], busy)
	kept(t, livePlan(t, c, rig.ClusterAPI).Nodes.Of(pool.Nodes()[1]), "PoolIgnoresMarks", rig.AWSPool)
}

// The test does the part of OpenShift's migration controller, which hands one Machine over while its set stays.
func TestRealControllersEvictNothingFromAMachineThatHasMigrated(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.MigratingMachineAPI
	group := c.Machines(api).Add(rig.Group{Name: "std", Max: 5, Replicas: 2})
	nodes := group.Nodes()
	c.Place(rig.Pod("db", "3", "1Gi"), nodes[0])
	c.Place(rig.Pod("web", "500m", "1Gi"), nodes[1])
	handTo := func(authority string) {
		t.Helper()
		patch := func(section, value string) client.Patch {
			return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{%q: {"authoritativeAPI": %q}}`, section, value))
		}
		machine := group.Machine(nodes[1])
		err := errors.Join(c.Client.Patch(t.Context(), machine, patch("spec", authority)),
			c.Client.Status().Patch(t.Context(), machine, patch("status", "Migrating")),
			c.Client.Status().Patch(t.Context(), machine, patch("status", authority)))
		if err != nil {
			t.Fatal(err)
		}
	}
	handTo("ClusterAPI")

	id := upstreamIdentity(t, c, api.Role())
	c.Autoscale(id, provider(api)).WaitEntries("found group", 1)
	untouched(t, c, group, id)
	kept(t, livePlan(t, c, api).Nodes.Of(nodes[1]), "MachineNotAuthoritative", nodes[1], "ClusterAPI")

	handTo("MachineAPI")
	settles(t, c, group, 1)
	same(t, "nodes", group.Nodes(), nodes[:1])
}
