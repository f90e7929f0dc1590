package e2e

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestDescheduleSteersAReplacementWithASoftTaint(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	c.Machines(rig.ClusterAPI)
	zonedNodes(c, "a")
	other := rig.Node("b", "4", "16Gi") // with the taint of a process that crashed
	other.Spec.Taints = []corev1.Taint{{Key: cluster.MoveTaint, Effect: corev1.TaintEffectPreferNoSchedule}}
	c.Create(other)
	web := rig.Pod("web", "100m", "100Mi")
	web.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
			Weight: 100, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{"a"}},
			}},
		}},
	}}
	c.Place(web, "a", "a")
	id := c.Identity(rig.ClusterAPI.Role())
	c.Autoscale(id, "--cloud-provider=clusterapi", writePolicy(t, t.TempDir(), policyOf("RemoveDuplicates")))

	c.Eventually("the move", func() error { return rig.Equal(placement(c, "web"), "a b") })
	c.Eventually("the taints to go", func() error {
		return rig.Equal(slices.ContainsFunc(c.Nodes(), func(n corev1.Node) bool { return len(n.Spec.Taints) > 0 }), false)
	})
	same(t, "evictions", evictionsBy(id), 1)
	var updated []string
	for _, call := range id.Writes() {
		if call.Resource == "nodes" {
			updated = append(updated, call.Name)
		}
	}
	same(t, "the nodes that were updated", slices.Compact(updated), []string{"b", "a"})
}
