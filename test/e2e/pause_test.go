package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestPauseGivesNodesBackOutlastsARestartAndLetsGrowthGoOn(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	group := c.Machines(rig.ClusterAPI).Add(rig.Group{Name: "std", Max: 5, Replicas: 2})
	c.Place(rig.Pod("web", "100m", "100Mi"), group.Nodes()...)
	c.WaitRunning("web", 2)
	id := c.Identity(rig.ClusterAPI.Role())
	operator := c.Identity(slices.Concat(rig.Allow("", []string{"patch"}, "namespaces"), rig.Allow("", []string{"list"}, "configmaps")))
	command := func(args ...string) {
		t.Helper()
		if r := c.Run(rig.Command{As: operator, Args: args}); r.Code != 0 || r.Stderr != "" || !strings.Contains(r.Stdout, "kube-system") {
			t.Fatalf("bellows %s: %+v", args[0], r)
		}
	}
	closed := func(want int) func() error {
		return func() error {
			got := 0
			for _, n := range c.Nodes() {
				if slices.Contains(rig.Marks(&n), "cordoned") {
					got++
				}
			}
			return rig.Equal(got, want)
		}
	}

	// The long delay holds the removal between its taint and its first eviction.
	p := c.Autoscale(id, "--cloud-provider=clusterapi", "--node-delete-delay-after-taint=10m")
	c.Eventually("a removal to start", closed(1))
	command("pause")
	start := time.Now()
	c.Eventually("the node to be given back", closed(0))
	t.Logf("given back %s after the pause", time.Since(start))
	c.Eventually("the pause in the status", func() error { return statusHas(t, c, "paused: true") })
	p.Stop()

	p = c.Autoscale(id, "--cloud-provider=clusterapi")
	c.Eventually("the pause in the metrics", func() error { return pageHas(t, "http://"+p.Address+"/metrics", "\nbellows_paused 1") })
	c.Consistently("no removal", 3*time.Second, closed(0))
	big := rig.ReplicaSet(rig.Pod("big", "3950m", "1Gi"), 1)
	c.Create(big)
	c.WaitRunning("big", 1)
	if got := fmt.Sprint(group.Sizes()); got != "[2 3]" {
		t.Errorf("sizes = %s, want [2 3]", got)
	}

	command("resume")
	c.WaitNodes(2)

	command("pause", "--for=3s")
	c.Eventually("the second pause", func() error { return pageHas(t, "http://"+p.Address+"/metrics", "\nbellows_paused 1") })
	c.Scale(big, 0)
	c.WaitNodes(1)
}
