package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestConsolidationEvictsOnlyOnceTheCheaperNodeIsReady(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	machines := c.Machines(api)
	large := machines.Add(rig.Group{Name: "large", Max: 5, Replicas: 1, CPU: "16", Memory: "64Gi", Annotations: priced("0.8")})
	small := machines.Add(rig.Group{Name: "small", Max: 5, CPU: "2", Memory: "8Gi", Boot: 3 * time.Second, Annotations: priced("0.1")})
	c.Place(rig.Pod("web", "1", "1Gi"), large.Nodes()...)

	id := upstreamIdentity(t, c, api.Role())
	evictions := func() int {
		return len(slices.DeleteFunc(id.Writes(), func(call rig.Call) bool { return call.Resource != "pods/eviction" }))
	}
	c.Autoscale(id, provider(api), "--consolidate")
	c.Eventually("a small node", func() error {
		if evicted := evictions(); evicted > 0 && len(small.Nodes()) == 0 {
			t.Fatal("the pod was evicted before it had a node to go to")
		}
		return rig.Equal(len(small.Nodes()), 1)
	})
	settles(t, c, large, 0)
	c.WaitRunning("web", 1)

	same(t, "the small group's targets", small.Sizes(), []int{0, 1})
	same(t, "evictions", evictions(), 1)
	same(t, "refusals by the scheduler", len(c.Events("FailedScheduling")), 0)
}
