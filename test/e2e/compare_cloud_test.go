package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/grpctest"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/wire"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

const largestGroup = 200

// nodeGroups is the external gRPC provider of Bellows and cluster-autoscaler. Like Karpenter's KWOK provider, it makes
// Nodes directly. Cluster API's controllers would take most of two cores in a burst, and delay only these two players.
type nodeGroups struct {
	*grpctest.Server

	r      *round
	shapes map[string]shape // by group

	mu       sync.Mutex
	machines map[string]string // the group, by name
}

func (r *round) setUpNodeGroups() {
	g := &nodeGroups{r: r, shapes: map[string]shape{}, machines: map[string]string{}}
	g.Server = grpctest.New(grpctest.Options{Booted: g.launch, Deleted: g.terminate})
	for _, s := range r.shapes {
		for _, zone := range zones {
			id, template := s.name()+"-"+zone, rig.Node("", fmt.Sprint(s.cores), fmt.Sprint(s.gib, "Gi"))
			template.Labels[corev1.LabelTopologyZone] = zone
			g.shapes[id] = s
			mustSucceed(r.b, g.Add(grpctest.Group{ID: id, Max: largestGroup, Template: template, Price: s.price()}, s.nodes))
		}
	}
	register := func(server *grpc.Server) { wire.RegisterCloudProviderServer(server, g) }
	r.cloudConfig = grpctest.Serve(r.b, register, grpc.UnaryInterceptor(g.Interceptor)).Config
	r.fleet = g.fleet
	r.id = r.Identity(rig.WorkloadRole())
}

func (g *nodeGroups) fleet() (fleet []shape) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, group := range g.machines {
		fleet = append(fleet, g.shapes[group])
	}
	return fleet
}

// launch registers a node after the boot time, unless its machine has gone by then, and lifts its taint later.
func (g *nodeGroups) launch(n *corev1.Node) error {
	r := g.r
	g.mu.Lock()
	defer g.mu.Unlock()
	g.machines[n.Name] = n.Labels[grpctest.GroupLabel]
	n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}}
	r.after(r.pace.boot+rand.N(r.pace.jitter+1), func(ctx context.Context) error {
		if g.groupOf(n.Name) == "" {
			return nil
		}
		err := r.Client.Create(ctx, n)
		r.after(r.pace.notReady, func(context.Context) error { return r.OpenNode(n.Name) })
		return err
	})
	return nil
}

func (g *nodeGroups) terminate(name string) error {
	g.mu.Lock()
	delete(g.machines, name)
	g.mu.Unlock()
	return g.r.MachineDeleted(name)
}

func (g *nodeGroups) groupOf(name string) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.machines[name]
}

// NodeGroupForNode goes by the provider ID, since cluster-autoscaler also asks about machines that have no node.
func (g *nodeGroups) NodeGroupForNode(_ context.Context, r *wire.NodeRequest) (*wire.Membership, error) {
	group := g.groupOf(path.Base(r.GetNode().GetProviderId()))
	return &wire.Membership{Group: &wire.Group{Id: group, MaxSize: largestGroup}}, nil
}

// NodeGroupGetOptions leaves everything to the flags.
func (*nodeGroups) NodeGroupGetOptions(context.Context, *wire.OptionsRequest) (*wire.OptionsReply, error) {
	return new(wire.OptionsReply), nil
}

// GPULabel answers, since cluster-autoscaler would otherwise ask again for every node.
func (*nodeGroups) GPULabel(context.Context, *emptypb.Empty) (*wire.Label, error) {
	return &wire.Label{Key: "gpu"}, nil
}
