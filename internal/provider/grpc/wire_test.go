package grpc

import (
	"context"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/grpctest"
)

// These tests spell out field numbers and bytes, and use none of the generated types.

const service = "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/"

var (
	str, msg    = grpctest.Bytes[string], grpctest.Bytes[[]byte]
	num, double = grpctest.Int, grpctest.Double
	fields      = slices.Concat[[]byte]
)

// rawServer has one group, g, with a target of 5 and three machines that count in it.
func rawServer(t *testing.T, more map[string][]byte) *grpctest.Raw {
	soldOut := msg(2, str(1, "NO_STOCK"), str(2, "none left"), num(3, 1))
	replies := map[string][]byte{
		service + "Refresh":             nil,
		service + "NodeGroups":          msg(1, str(1, "g"), num(2, 1), num(3, 9), str(4, "debug")),
		service + "NodeGroupTargetSize": num(1, 5),
		service + "NodeGroupNodes": fields(
			msg(1, str(1, "x://up"), msg(2, num(1, 0), soldOut)),
			msg(1, str(1, "x://coming"), msg(2, num(1, 2))),
			msg(1, str(1, "x://failed"), msg(2, num(1, 2), soldOut)),
			msg(1, str(1, "x://going"), msg(2, num(1, 3))),
		),
	}
	for method, reply := range more {
		replies[service+method] = reply
	}
	return grpctest.ServeRaw(t, replies)
}

func TestServerWithNoOptionalCalls(t *testing.T) {
	same(t, "group", read(t, open(t, rawServer(t, nil).Config), "g"), &cluster.Group{
		ID: "g", Min: 1, Max: 9, Target: 5, OutdatedByLabels: true,
		Instances: []cluster.Instance{
			{ID: "x://up", ProviderID: "x://up"},
			{ID: "x://coming", ProviderID: "x://coming", State: cluster.Creating},
			{ID: "x://failed", ProviderID: "x://failed", State: cluster.Failed,
				Failure: &cluster.Failure{Kind: cluster.StockOut, Code: "NO_STOCK", Message: "none left"}},
			{ID: "x://going", ProviderID: "x://going", State: cluster.Deleting, Held: &cluster.Finding{
				Reason: ReasonStillListed, Message: "the provider's server is to delete x://going, and still lists it",
				Fix: "see the log of the provider's server",
			}},
		},
	})
}

func TestBothGenerationsOfFields(t *testing.T) {
	node := func(cpu string) []byte { // metadata.labels and status.capacity
		return fields(msg(1, msg(11, str(1, "gpu"), str(2, "l4"))), msg(3, msg(1, str(1, "cpu"), msg(2, str(1, cpu)))))
	}
	oldTimes := func(a, b, c int64) []byte {
		return fields(msg(3, num(1, a*1e9)), msg(4, num(1, b*1e9)), msg(5, num(1, c*1e9)))
	}
	newTimes := func(a, b, c int64) []byte {
		return fields(msg(8, num(1, a)), msg(9, num(1, b)), msg(10, num(1, c)))
	}
	for name, test := range map[string]struct{ template, times []byte }{
		"old":                           {msg(1, node("8")), oldTimes(60, 120, 180)},
		"new":                           {msg(2, node("8")), newTimes(60, 120, 180)},
		"both, and the new ones win":    {fields(msg(1, node("2")), msg(2, node("8"))), fields(oldTimes(1, 2, 3), newTimes(60, 120, 180))},
		"old, echoing the new defaults": {msg(1, node("8")), fields(oldTimes(60, 120, 180), newTimes(600, 1200, 900))},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // for a clock that stands still
				server := rawServer(t, map[string][]byte{
					"NodeGroupTemplateNodeInfo": test.template,
					"NodeGroupGetOptions":       msg(1, double(1, 0.7), num(6, 1), num(7, 1), test.times),
					"PricingNodePrice":          double(1, 1.5),
					"GPULabel":                  str(1, "gpu"),
				})
				p := open(t, server.Config)
				g := read(t, p, "g")
				same(t, "cores", g.Template.Allocatable.CPU, 8000)
				same(t, "GPU type", g.Template.GPUType, "l4")
				same(t, "price", g.Price, cluster.Price{Hourly: 1.5})
				same(t, "atomic", g.Atomic, true)
				same(t, "options", g.Options, cluster.GroupOptions{
					Threshold: new(0.7), GPUThreshold: new(0.0), IgnoreDaemonSets: new(true),
					UnneededTime: new(time.Minute), UnreadyTime: new(2 * time.Minute), ProvisionTime: new(3 * time.Minute),
				})
				same(t, "request for options", server.Request(service+"NodeGroupGetOptions"),
					fields(str(1, "g"), msg(2, double(1, 0.5), double(2, 0.5), oldTimes(600, 1200, 900), newTimes(600, 1200, 900))))
				start, end := num(1, time.Now().Unix()), num(1, time.Now().Unix()+3600)
				same(t, "request for a price", server.Request(service+"PricingNodePrice"),
					fields(msg(1, msg(3, str(1, "gpu"), str(2, "l4"))), msg(2, start), msg(3, end), msg(4, start), msg(5, end)))
			})
		})
	}
}

func TestWritesOnTheWire(t *testing.T) {
	writes := map[string]struct {
		write func(*Provider) error
		want  []byte
	}{
		increase:                      {func(p *Provider) error { return p.Resize(t.Context(), "g", 5, 7) }, fields(num(1, 2), str(2, "g"))},
		"NodeGroupDecreaseTargetSize": {func(p *Provider) error { return p.Resize(t.Context(), "g", 5, 3) }, fields(num(1, -2), str(2, "g"))},
		deleteNodes: {
			func(p *Provider) error {
				return p.Remove(t.Context(), "g", []string{"x://up", "x://failed", "x://going"})
			},
			fields(
				msg(1, str(1, "x://failed"), str(2, "x://failed"), msg(4, str(1, "k8s.io/cluster-autoscaler/fake-node-reason"), str(2, "create-error"))),
				msg(1, str(1, "x://up"), str(2, "worker"), msg(3, str(1, "k"), str(2, "v")), msg(4, str(1, "k"), str(2, "v"))),
				str(2, "g"),
			),
		},
	}
	node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: "x://up", Taints: drained}}
	node.Name, node.Labels = "worker", map[string]string{"k": "v"}
	node.Annotations = maps.Clone(node.Labels)
	for method, test := range writes {
		server := rawServer(t, map[string][]byte{method: nil})
		p := open(t, server.Config)
		p.config.EachNode = func(_ context.Context, visit func(*corev1.Node)) error { visit(node); return nil }
		must(t, test.write(p))
		same(t, method, server.Request(service+method), test.want)
	}
}

func TestFleetHasTheServersGPULabel(t *testing.T) {
	fleet, err := open(t, rawServer(t, map[string][]byte{"GPULabel": str(1, "example.com/gpu")}).Config).Fleet(t.Context())
	must(t, err)
	same(t, "label", fleet.GPULabel, "example.com/gpu")
}

func TestGarbledTemplateIsOnlyAWarning(t *testing.T) {
	server := rawServer(t, map[string][]byte{"NodeGroupTemplateNodeInfo": str(2, "\xff\xff")})
	fleet, err := open(t, server.Config).Fleet(t.Context())
	must(t, err)
	same(t, "fault", fleet.Groups[0].Fault, nil)
	found(t, &fleet.Warnings[0], ReasonServerError, "not a v1.Node")
}

func TestNonsenseIsTheGroupsFault(t *testing.T) {
	for naming, replies := range map[string]map[string][]byte{
		"target of -1": {"NodeGroupTargetSize": num(1, -1)},
		"minimum of 3": {"NodeGroups": msg(1, str(1, "g"), num(2, 3), num(3, 2))},
	} {
		found(t, read(t, open(t, rawServer(t, replies).Config), "g").Fault, ReasonServerError, naming)
	}
}
