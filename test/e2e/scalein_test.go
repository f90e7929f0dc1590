package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// Left to itself, the ReplicaSet would take one of the two pods that share a node, and the third would be evicted.
func TestScaleInEmptiesASurplusNodeWithNoEviction(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	group := c.Machines(rig.ClusterAPI).Add(rig.Group{Name: "std", Max: 5, Replicas: 3})
	nodes := group.Nodes()
	c.Place(rig.Pod("db", "2200m", "1Gi"), nodes[0], nodes[1])
	web := c.Place(rig.Pod("web", "100m", "1Gi"), nodes[0], nodes[0], nodes[2])
	api := c.Place(rig.Pod("api", "1", "1Gi"), nodes[2], nodes[2])
	patch := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"patch"}}
	id := upstreamIdentity(t, c, append(rig.ClusterAPI.Role(), patch))
	c.Autoscale(id, provider(rig.ClusterAPI), "--pod-deletion-cost")

	c.Eventually("a cost on the pod of the surplus node", func() error {
		var marked []string
		for _, p := range c.Pods("web") {
			if p.Annotations[corev1.PodDeletionCost] != "" {
				marked = append(marked, p.Spec.NodeName)
			}
		}
		return rig.Equal(strings.Join(marked, " "), nodes[2])
	})
	c.Scale(web, 2)
	c.Eventually("the pod to go", func() error { return rig.Equal(len(c.Pods("web")), 2) })
	c.Scale(api, 0)

	settles(t, c, group, 2)
	same(t, "evictions", slices.ContainsFunc(id.Writes(), func(w rig.Call) bool {
		return strings.Contains(w.String(), "eviction")
	}), false)
}
