package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// Every test with a machine API runs its real controllers. Those named TestRealControllers are about what the
// controllers themselves do.

func TestRealControllersGrowFromZeroAndShrinkBack(t *testing.T) {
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
		added := bellows.WaitEntries("scale-up done", 1)[0]
		if added.Group != batch.ID || added.To != 3 || added.Reason == "" || len(added.Pods) != 7 {
			t.Errorf("logged %+v, want the group, its new size, a reason and the pods", added)
		}
		c.Eventually("an event on each pod", func() error { return rig.Equal(len(c.Events("TriggeredScaleUp")), 7) })

		c.Scale(jobs, 0)
		settles(t, c, batch, 0)
		same(t, "targets of the other group", small.Sizes(), []int{0})
		same(t, "exit code after SIGTERM", bellows.Stop(), 0)
	})
}

// stays checks that a group's targets have been these, and that no other follows.
func stays(t *testing.T, c *rig.Cluster, g *rig.MachineGroup, sizes ...int) {
	t.Helper()
	check := func() error { return rig.Equal(fmt.Sprint(g.Sizes()), fmt.Sprint(sizes)) }
	c.Eventually("the targets of "+g.ID, check)
	c.Consistently("no other target for "+g.ID, aWhile, check)
}

// A node is Ready first. Then the cloud gives it its provider ID, and only then can its Machine give it its labels.
func TestRealControllersAddOneNodeForAPodHoweverLateItIsUsable(t *testing.T) {
	forEach(t, bothAPIs, func(t *testing.T, c *rig.Cluster, api rig.API) {
		machines, role := c.Machines(api), map[string]string{"node-role.kubernetes.io/web": ""}
		group := machines.Add(rig.Group{Name: "std", Max: 9, Labels: role, Supply: rig.Uninitialized})
		web := rig.Pod("web", "3", "1Gi")
		web.Spec.NodeSelector = role
		c.Create(rig.ReplicaSet(web, 1))

		autoscale(t, c, api)
		c.WaitNodes(1)
		stays(t, c, group, 0, 1)

		machines.StopControllers()
		group.SetSupply(rig.InStock)
		c.Eventually("the provider ID", func() error { return rig.Equal(c.Nodes()[0].Spec.ProviderID != "", true) })
		stays(t, c, group, 0, 1)

		machines.StartControllers()
		c.WaitRunning("web", 1)
		stays(t, c, group, 0, 1)
	})
}

func TestRealControllersGrowAGroupWhoseNodesStartWithATaint(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	const taint = "example.com/agent-not-ready"
	group := c.Machines(api).Add(rig.Group{Name: "std", Max: 9, StartupTaint: taint})
	c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 1))

	autoscale(t, c, api)
	c.WaitNodes(1)
	c.Eventually("Cluster API to set the taint, and lift its own", func() error {
		return rig.Equal(fmt.Sprint(rig.Marks(&c.Nodes()[0])), "["+taint+":NoSchedule]")
	})
	stays(t, c, group, 0, 1)

	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: c.Nodes()[0].Name}}
	c.Update(node, func() { node.Spec.Taints = nil })
	c.WaitRunning("web", 1)
	stays(t, c, group, 0, 1)
}

// The provision time is a quarter of an hour, so only the Machine's own report can lead to the other group.
func TestRealControllersShowAWrongImageAndTryAnotherGroup(t *testing.T) {
	forEach(t, bothAPIs, func(t *testing.T, c *rig.Cluster, api rig.API) {
		machines := c.Machines(api)
		broken := machines.Add(rig.Group{Name: "broken", Max: 9, Supply: rig.BadImage, Annotations: priced("0.05")})
		regular := machines.Add(rig.Group{Name: "regular", Max: 9, Annotations: priced("0.20")})
		c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 1))

		bellows := autoscale(t, c, api)
		c.WaitRunning("web", 1)
		settles(t, c, broken, 0)

		same(t, "targets of both groups", [][]int{broken.Sizes(), regular.Sizes()}, [][]int{{0, 1, 0}, {0, 1}})
		same(t, "whether the log has the cloud's error", strings.Contains(bellows.Log(), rig.BadImageMessage), true)
		c.Eventually("the cloud's error in the status", func() error { return statusHas(t, c, rig.BadImageMessage) })
	})
}

// Cluster API counts a Machine against replicas until it has gone, and OpenShift does not.
func TestRealControllersGrowPastAMachineThatAHookHolds(t *testing.T) {
	forEach(t, bothAPIs, func(t *testing.T, c *rig.Cluster, api rig.API) {
		machines := c.Machines(api)
		group := machines.Add(rig.Group{Name: "std", Max: 5, Replicas: 1, PreDrainHook: true})
		held := group.Nodes()[0]
		bellows := autoscale(t, c, api)
		c.Eventually("the deletion to begin", func() error { return rig.Equal(group.Machines()[0].Deleting, true) })
		reader := c.Identity(api.Role())
		c.Eventually("the plan to name the Machine and its hook", func() error {
			warnings := c.Plan(reader, provider(api)).Groups.Of(group.ID).Warnings
			return mentions(fmt.Sprint(warnings), "DeletionStuck", held, rig.HookName)
		})

		c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 1))
		c.WaitRunning("web", 1)
		if node := c.Pods("web")[0].Spec.NodeName; node == held {
			t.Errorf("the pod runs on %s, which is being deleted", node)
		}
		c.Eventually("replicas to be the one node that stays", func() error { return rig.Equal(group.Replicas(), 1) })
		same(t, "removals that are called done", bellows.Entries("remove done"), nil)

		// The deletion holds up no other.
		other := machines.Add(rig.Group{Name: "other", Max: 5, Replicas: 1, CPU: "1"})
		same(t, "the group of the first removal to end", bellows.WaitEntries("remove done", 1)[0].Group, other.ID)

		group.ReleaseHooks()
		same(t, "the second", bellows.WaitEntries("remove done", 2)[1].Node, held)
		settles(t, c, group, 1)
		same(t, "nodes", group.Nodes(), []string{c.Pods("web")[0].Spec.NodeName})
		same(t, "machines made", group.Made(), 2)
	})
}

// mentions is a check that a text holds each of some words.
func mentions(text string, words ...string) error {
	if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
		return fmt.Errorf("not all of %q are in:\n%s", words, text)
	}
	return nil
}

func TestRealControllersScaleAClusterClassThatLeavesReplicasUnset(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	group := c.Machines(api).AddFromClass(rig.Group{Name: "std", Max: 5})
	web := rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 2)
	c.Create(web)
	c.WaitUnschedulable("web", 2)

	autoscale(t, c, api)
	c.WaitRunning("web", 2)
	c.Scale(web, 1)
	settles(t, c, group, 1)

	same(t, "targets", group.Sizes(), []int{0, 2, 1})
}

func TestRealControllersLeaveReplicasToAClusterClassThatSetsThem(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	group := c.Machines(api).AddFromClass(rig.Group{Name: "std", Max: 5, Replicas: 2})
	nodes := group.Nodes()

	autoscale(t, c, api)
	c.Eventually("the status to say who sets replicas", func() error { return statusHas(t, c, "topology") })
	stays(t, c, group, 2)
	kept(t, livePlan(t, c, api).Nodes.Of(nodes[0]), "ReplicasManagedElsewhere", "topology")

	c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 3))
	c.WaitUnschedulable("web", 1)
	stays(t, c, group, 2)
	same(t, "nodes", group.Nodes(), nodes)
}

// cluster-autoscaler's role may resize a Cluster API MachineSet only by updating the whole object, and OpenShift's only
// through its scale subresource. An access review tells which, but a server that has just started refuses those too.
func TestRealControllersScaleAcrossAnAPIServerRestart(t *testing.T) {
	t.Parallel()
	for _, api := range bothAPIs {
		t.Run(api.Name, func(t *testing.T) {
			t.Parallel()
			c := rig.NewOwn(t, rig.Options{})
			group := c.Machines(api).Add(rig.Group{Name: "std", Kind: rig.MachineSet, Max: 5})
			id := c.Identity(api.Role())
			link := id.Link()
			bellows := c.Autoscale(id, provider(api))
			web := rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 1)
			c.Create(web)
			c.WaitRunning("web", 1)

			reviews := func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/selfsubject") }
			link.Refuse(reviews)
			c.RestartAPIServer()
			c.Scale(web, 2)
			c.WaitRunning("web", 2)
			same(t, "failed scale-ups", bellows.Entries("scale-up failed"), nil)

			// A process that has never had an answer must find the way by trying.
			bellows.Kill()
			bellows = c.Autoscale(id, provider(api))
			c.Scale(web, 3)
			c.WaitRunning("web", 3)
			same(t, "failed scale-ups of a new process", bellows.Entries("scale-up failed"), nil)

			link.Refuse(nil)
			c.Scale(web, 2)
			c.Eventually("the empty node to go", func() error {
				return errors.Join(settled(c, group, 2)(), rig.Equal(fmt.Sprint(group.Sizes()), "[0 1 2 3 2]"))
			})
		})
	}
}
