package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func patchGroup(t *testing.T, c *rig.Cluster, g *rig.MachineGroup, patch string) {
	t.Helper()
	if err := c.Client.Patch(t.Context(), g.Object(), client.RawPatch(types.MergePatchType, []byte(patch))); err != nil {
		t.Fatal(err)
	}
}

// rolls waits until a group has as many nodes as before and none of the old ones. It calls watch all the while.
func rolls(c *rig.Cluster, g *rig.MachineGroup, old []string, watch func()) {
	for left := range slices.Backward(old) {
		c.Eventually(fmt.Sprint("all but ", left, " old nodes to go"), func() error {
			watch()
			still := slices.DeleteFunc(g.Nodes(), func(name string) bool { return !slices.Contains(old, name) })
			return rig.Equal(max(len(still), left), left)
		})
	}
	c.Eventually("the group to settle", settled(c, g, len(old)))
}

func TestLifecycleAPoolOf20IsRolledWithNoPodPendingAndNoPDBBroken(t *testing.T) {
	t.Parallel()
	const size = 20
	c, api := rig.New(t), rig.ClusterAPI
	group := c.Machines(api).Add(rig.Group{Name: "std", Max: size + 5, Replicas: size})
	old := group.Nodes()
	web := rig.Pod("web", "3", "1Gi")
	web.Annotations = map[string]string{rig.StartTime: "200ms", rig.StopTime: "0s"}
	c.Place(web, old...)
	c.Protect(web, size-1)
	bellows := autoscale(t, c, api, "--replace-outdated-nodes")

	patchGroup(t, c, group, `{"spec":{"rollout":{"strategy":{"type":"OnDelete","rollingUpdate":null}}}}`)
	patchGroup(t, c, group, `{"spec":{"template":{"spec":{"bootstrap":{"dataSecretName":"other"}}}}}`)
	rolls(c, group, old, func() {
		if n := serving(c.Pods("web")); n < size-1 {
			t.Fatalf("%d pods are serving, and the PDB asks for %d", n, size-1)
		}
	})
	c.WaitRunning("web", size)

	same(t, "refusals by the scheduler", len(c.Events("FailedScheduling")), 0)
	same(t, "machines made", group.Made(), 2*size)
	same(t, "the least and the greatest target", []int{slices.Min(group.Sizes()), slices.Max(group.Sizes())}, []int{size, size + 1})
	for _, e := range bellows.WaitEntries("remove done", size) {
		same(t, "why "+e.Node+" went", e.Reason, "Outdated")
	}
}

func TestLifecycleTheReplaceCommandRollsAGroupUnlessCancelled(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.MachineAPI
	group := c.Machines(api).Add(rig.Group{Name: "std", Max: 5, Replicas: 2})
	old := group.Nodes()
	c.Place(rig.Pod("web", "3", "1Gi"), old...)
	user := c.Identity(slices.Concat(api.Role(), rig.Allow("", []string{"patch"}, "nodes")))
	run := func(code int, mention string, args ...string) {
		t.Helper()
		r := c.Run(rig.Command{As: user, Args: append(args, provider(api))})
		if r.Code != code || !strings.Contains(r.Stdout+r.Stderr, mention) {
			t.Fatalf("bellows %v: %+v", args, r)
		}
	}
	run(1, "did you mean group/"+group.ID, "replace", "st")
	run(1, "name a node or a group", "replace", "pod/default/web-0")
	run(0, "node/"+old[0]+" is to be replaced", "replace", old[0])
	same(t, "the verdict", livePlan(t, c, api).Nodes.Of(old[0]).Reason, "AwaitingNewNodes")
	run(0, "no longer", "replace", "node/"+old[0], "--cancel")
	same(t, "the verdict once cancelled", livePlan(t, c, api).Nodes.Of(old[0]).Reason, "NotUnderutilized")

	bellows := autoscale(t, c, api)
	run(0, "node/"+old[1]+" is to be replaced", "replace", "std")
	rolls(c, group, old, func() {})
	c.WaitRunning("web", 2)
	same(t, "targets", group.Sizes(), []int{2, 3, 2, 3, 2})
	c.Eventually("the cause in events, metrics and history", func() error {
		return errors.Join(rig.Equal(len(c.Events("ReplacementRequested")), 2),
			pageHas(t, "http://"+bellows.Address+"/metrics", `reason="requested"} 2`),
			mentions(c.Run(rig.Command{As: user, Args: []string{"history", "-o=json"}}).Stdout, "ReplacementRequested"))
	})
}

func TestLifecycleRepairIsLeftToAMachineHealthCheck(t *testing.T) {
	forEach(t, bothAPIs, func(t *testing.T, c *rig.Cluster, api rig.API) {
		machines := c.Machines(api)
		checked := machines.Add(rig.Group{Name: "checked", Min: 3, Max: 5, Replicas: 3})
		alone := machines.Add(rig.Group{Name: "alone", Min: 3, Max: 5, Replicas: 3})
		checked.CheckHealth()
		left, repaired := checked.Nodes()[0], alone.Nodes()[0]
		role := slices.Concat(api.Role(), rig.Allow(rig.MachineAPI.Group, []string{"list", "watch"}, "machinehealthchecks"))
		reader := c.Identity(role)
		flags := []string{provider(api), "--repair-nodes", "--repair-nodes-after=1s"}
		c.Deadlock(left)
		c.Eventually("the verdict on the checked node", func() error {
			return rig.Equal(c.Plan(reader, flags...).Nodes.Of(left).Reason, "ReplacedByOthers")
		})

		c.Deadlock(repaired)
		bellows := c.Autoscale(upstreamIdentity(t, c, role), flags...)
		same(t, "the repaired node", bellows.WaitEntries("remove done", 1)[0].Node, repaired)
		settles(t, c, alone, 3)
		same(t, "the targets without a check", alone.Sizes(), []int{3, 4, 3})
		same(t, "the targets with one", checked.Sizes(), []int{3})
	})
}
