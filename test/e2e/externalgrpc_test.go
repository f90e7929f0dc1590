package e2e

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/grpctest"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestExternalGRPCGrowsFallsBackAndShrinks(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	// This server lists deleted machines for ever, with no status.
	server := grpctest.Start(t, grpctest.Options{Linger: true, Booted: c.MachineBooted, Deleted: c.MachineDeleted})
	shape := rig.Node("", "4", "16Gi")
	if err := errors.Join(
		server.Add(grpctest.Group{ID: "spot", Max: 5, Template: shape, Price: 0.05, SoldOut: true}, 0),
		server.Add(grpctest.Group{ID: "regular", Max: 5, Template: shape, Price: 0.2}, 0),
		server.Add(grpctest.Group{ID: "retired", Max: 5}, 0),
	); err != nil {
		t.Fatal(err)
	}
	flags := []string{"--cloud-provider=externalgrpc", "--cloud-config=" + server.Config}
	id, reader := upstreamIdentity(t, c, rig.WorkloadRole()), c.Identity(rig.WorkloadRole())
	big := rig.ReplicaSet(rig.Pod("big", "3", "1Gi"), 2)
	c.Create(big)
	c.WaitUnschedulable("big", 2)

	plan := c.Plan(reader, flags...)
	if up := plan.ScaleUp; len(up) != 1 || up[0].Group != "spot" || up[0].Add != 2 {
		t.Errorf("planned %+v, want 2 of the cheaper group", up)
	}
	if v := plan.Groups.Of("retired"); v.Reason != "NoTemplate" || !strings.Contains(strings.Join(plan.Warnings, "\n"), "retired-1") {
		t.Errorf("the group of a retired type has the verdict %+v, and the warnings are %q", v, plan.Warnings)
	}
	same(t, "writes of plan", server.Writes(), nil)

	bellows := c.Autoscale(id, flags...)
	c.WaitRunning("big", 2)
	c.Eventually("the sold-out group to be put back", func() error { return rig.Equal(server.Size("spot"), 0) })

	// With a small pod on each node, one node has to be drained.
	nodes := c.Nodes()
	c.Place(rig.Pod("small", "500m", "1Gi"), nodes[0].Name, nodes[1].Name)
	c.Scale(big, 0)
	c.WaitNodes(1)
	c.WaitRunning("small", 2)
	gone := nodes[0].Name
	if c.Nodes()[0].Name == gone {
		gone = nodes[1].Name
	}

	// A new process cannot tell which of the listed machines was deleted, and says so.
	bellows.Kill()
	same(t, "the group's verdict", c.Plan(reader, flags...).Groups.Of("regular").Reason, "TargetUnsettled")
	same(t, "writes", slices.Sorted(slices.Values(server.Writes())),
		[]string{"regular +2", "regular delete " + gone, "spot +2", "spot delete fake://spot-1", "spot delete fake://spot-2"})
}
