package e2e

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestABurstIsSteeredAndNoNominationOutlivesItsUse(t *testing.T) {
	t.Parallel()
	const small, large = 50, 10
	c := rig.New(t)
	c.Create(rig.Node("seed", "10m", "10Mi")) // with no node at all, the scheduler does not try preemption
	group := c.Machines(rig.ClusterAPI).Add(rig.Group{Name: "std", Max: 9, CPU: "16", Memory: "64Gi", NotReady: time.Hour})
	c.Create(rig.ReplicaSet(rig.Pod("small", "300m", "1Gi"), small), rig.ReplicaSet(rig.Pod("large", "2500m", "1Gi"), large))
	c.WaitUnschedulable("small", small)
	c.WaitUnschedulable("large", large)
	id := c.Identity(rig.ClusterAPI.Role())
	pods := func() []corev1.Pod { return slices.Concat(c.Pods("small"), c.Pods("large")) }
	nominations := func() map[string]string {
		nodes := map[string]string{}
		for _, p := range pods() {
			if p.Spec.NodeName == "" && p.Status.NominatedNodeName != "" {
				nodes[p.Name] = p.Status.NominatedNodeName
			}
		}
		return nodes
	}
	// standing waits until some pods, or all, are nominated and the scheduler has stopped clearing them.
	standing := func(least int) (nodes map[string]string) {
		c.Eventually("nominations", func() error {
			nodes = nominations()
			time.Sleep(time.Second)
			return errors.Join(rig.Equal(min(len(nodes), least), least), rig.Equal(maps.Equal(nodes, nominations()), true))
		})
		return nodes
	}
	openAll := func() {
		for _, node := range group.Nodes() {
			mustSucceed(t, c.OpenNode(node))
		}
		c.WaitRunning("small", small)
		c.WaitRunning("large", large)
	}

	bellows := c.Autoscale(id, provider(rig.ClusterAPI), "--scale-down-enabled=false")
	c.Eventually("three nodes", func() error { return rig.Equal(len(group.Nodes()), 3) })
	server, err := c.Kube.Discovery().ServerVersion()
	mustSucceed(t, err)
	if version.MustParse(server.GitVersion).Minor() < 33 {
		c.Consistently("no nomination for an old scheduler", 3*time.Second, func() error { return rig.Equal(len(nominations()), 0) })
		openAll()
		return
	}

	standing(1)
	bellows.Stop()
	if left := nominations(); len(left) > 0 {
		t.Fatalf("a process that was stopped left %v", left)
	}

	bellows = c.Autoscale(id, provider(rig.ClusterAPI), "--scale-down-enabled=false")
	standing(small + large)
	bellows.Kill()
	c.Create(rig.Node("wakes-the-scheduler", "2500m", "1Gi"))
	c.Eventually("the scheduler to clear what a kill left", func() error { return rig.Equal(len(nominations()), 0) })

	c.Autoscale(id, provider(rig.ClusterAPI), "--scale-down-enabled=false")
	sent := standing(small + large - 1) // the node that woke the scheduler took one
	first := group.Nodes()[0]
	mustSucceed(t, c.OpenNode(first))
	c.Eventually("the first node to take the pods that were sent there", func() error {
		for _, p := range pods() {
			if sent[p.Name] == first && p.Spec.NodeName != first {
				return fmt.Errorf("%s is on %q", p.Name, p.Spec.NodeName)
			}
		}
		return rig.Equal(slices.Contains(slices.Collect(maps.Values(sent)), first), true)
	})
	openAll()
	if sizes, refused := group.Sizes(), id.Forbidden(); slices.Max(sizes) != 3 || slices.ContainsFunc(refused, func(c rig.Call) bool {
		return c.Resource == "pods" || c.Resource == "pods/status"
	}) {
		t.Errorf("the group's sizes were %v, and cluster-autoscaler's role refused %v", sizes, refused)
	}
}
