package e2e

import (
	"bytes"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/grpctest"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestGRPCExpanderChoosesAndSnapshotzShowsTheResult(t *testing.T) {
	t.Parallel()
	const method = "/grpcplugin.Expander/BestOptions"
	c, api := rig.New(t), rig.ClusterAPI
	machines := c.Machines(api)
	cheap := machines.Add(rig.Group{Name: "cheap", Max: 9, Annotations: priced("0.05")})
	dear := machines.Add(rig.Group{Name: "dear", Max: 9, Annotations: priced("0.20")})
	cert, key := grpctest.Certificate(t)
	creds, err := credentials.NewServerTLSFromFile(cert, key)
	if err != nil {
		t.Fatal(err)
	}
	server := grpctest.ServeRaw(t, map[string][]byte{method: grpctest.Bytes(1, grpctest.Bytes(1, dear.ID))}, grpc.Creds(creds))

	c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 1))
	bellows := autoscale(t, c, api, "--expander=grpc", "--grpc-expander-url="+server.Address, "--grpc-expander-cert="+cert, "--debugging-snapshot-enabled")
	c.WaitRunning("web", 1)
	same(t, "targets", [][]int{cheap.Sizes(), dear.Sizes()}, [][]int{{0}, {0, 1}})
	pod := c.Pods("web")[0].Name
	same(t, "the question names the pod", bytes.Contains(server.Request(method), []byte(pod)), true)
	c.Eventually("the pod in /snapshotz", func() error { return pageHas(t, "http://"+bellows.Address+"/snapshotz", `"name":"`+pod) })
}
