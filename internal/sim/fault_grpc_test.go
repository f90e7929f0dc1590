package sim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	external "github.com/bellows-autoscaler/bellows/internal/provider/grpc"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/grpctest"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/wire"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// grpcFake is a server that lists another cluster's machines in our groups. The protocol cannot say whose they are.
type grpcFake struct {
	*grpctest.Server

	t       *testing.T
	trial   *trial
	config  string
	foreign map[string]bool // by ID
}

func newGRPCFake(t *testing.T, r *trial) fakeCloud {
	f := &grpcFake{t: t, trial: r, config: configFile(t, "address: 127.0.0.1:1"), foreign: map[string]bool{}}
	f.Server = grpctest.New(grpctest.Options{
		Linger: r.dice.IntN(2) == 0, LingerAs: pick(r.dice, wire.Status_DELETING, wire.Status_RUNNING),
	})
	r.ownerless = true
	f.purge()
	return f
}

func configFile(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "cloud-config")
	must(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func (f *grpcFake) purge() {
	f.Purge()
	f.trial.after(25*time.Second, f.purge)
}

func (f *grpcFake) addGroup(g *scenario.Group) {
	spec := grpctest.Group{ID: g.Name, Min: g.Min, Max: g.Max, Template: g.NewNode("template"), Price: g.Price}
	must(f.t, f.Add(spec, g.StartSize()))
}

func (f *grpcFake) open(ctx context.Context, a access) (provider.Provider, error) {
	return external.New(ctx, external.Config{
		File: f.config, Interval: f.trial.options.ScanInterval, Defaults: &f.trial.options.Plan,
		MayWrite: a.fence.Check, EachNode: a.eachNode,
		DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(grpcLine{a.line, f.Server}.call)},
	})
}

// grpcLine takes the place of the connection, under the provider's own interceptor.
type grpcLine struct {
	line   line
	server *grpctest.Server
}

// grpcLatest is how late a call can land. The protocol gives a client no way to void one, so the provider's waiting for
// a minute before it tries again is all that keeps a write from being made twice.
const grpcLatest = time.Minute

var grpcWrites = map[string]verb{
	"NodeGroupIncreaseSize": resizeGroup, "NodeGroupDecreaseTargetSize": resizeGroup, "NodeGroupDeleteNodes": removeMachines,
}

func (l grpcLine) call(
	ctx context.Context, method string, in, out any, _ *grpc.ClientConn, _ grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	sent, name := proto.Clone(in.(proto.Message)), path.Base(method)
	var (
		reply  proto.Message
		answer error
	)
	began := time.Now()
	q := request{verb: readFleet, what: name, serve: func() {
		if time.Since(began) < grpcLatest {
			reply, answer = l.serve(name, sent)
		}
	}}
	if v, ok := grpcWrites[name]; ok {
		q.verb = v
	}
	switch sent := sent.(type) {
	case interface{ GetId() string }:
		q.what += " " + sent.GetId()
	case interface{ GetNode() *wire.Node }:
		q.what += " " + sent.GetNode().GetLabels()[grpctest.GroupLabel]
	}
	err := l.line(ctx, q)
	switch f, refused := errors.AsType[*cluster.Failure](err); {
	case refused && f.Code == string(throttled):
		err = status.Error(codes.ResourceExhausted, "rate limit exceeded")
	case refused:
		err = status.Error(codes.Aborted, "the group is being changed")
	case ctx.Err() != nil:
		return status.FromContextError(ctx.Err()).Err()
	case err != nil:
		return status.Error(codes.Unavailable, err.Error())
	case answer != nil:
		err = status.Convert(answer).Err()
	default:
		proto.Merge(out.(proto.Message), reply)
	}
	// Only a status that the server sent has a trailer.
	for _, option := range options {
		if trailer, ok := option.(grpc.TrailerCallOption); ok {
			*trailer.TrailerAddr = metadata.Pairs("content-type", "application/grpc")
		}
	}
	return err
}

func (l grpcLine) serve(method string, in proto.Message) (proto.Message, error) {
	methods := wire.CloudProvider_ServiceDesc.Methods
	handler := methods[slices.IndexFunc(methods, func(m grpc.MethodDesc) bool { return m.MethodName == method })].Handler
	decode := func(into any) error {
		proto.Merge(into.(proto.Message), in)
		return nil
	}
	reply, err := handler(l.server, context.Background(), decode, l.server.Interceptor)
	if err != nil {
		return nil, err
	}
	return proto.Clone(reply.(proto.Message)), nil
}

func (f *grpcFake) vms(group string) (vms []vm) {
	listed, err := f.NodeGroupNodes(context.Background(), &wire.GroupRequest{Id: group})
	must(f.t, err)
	staying := f.Machines(group)
	for _, in := range listed.GetInstances() {
		if !slices.Contains(staying, in.GetId()) {
			continue
		}
		v := vm{name: path.Base(in.GetId()), providerID: in.GetId(), foreign: f.foreign[in.GetId()]}
		if in.GetStatus().GetError() != nil {
			v.stage = failed
		}
		vms = append(vms, v)
	}
	return vms
}

// grow ignores the group's maximum, which binds only the server's clients.
func (f *grpcFake) grow(group string) {
	f.Change(group, func(g *grpctest.Group) { g.Max += scenario.MaxNodes })
	_, err := f.NodeGroupIncreaseSize(context.Background(), &wire.ResizeRequest{Id: group, Delta: 1})
	must(f.t, err)
	f.Change(group, func(g *grpctest.Group) { g.Max -= scenario.MaxNodes })
}

func (f *grpcFake) addForeign(group string, other foreigner) {
	soldOut := other.stage == failed
	swap := func(g *grpctest.Group) { g.SoldOut, soldOut = soldOut, g.SoldOut }
	f.Change(group, swap)
	f.grow(group)
	f.Change(group, swap)
	ids := f.Machines(group)
	f.foreign[ids[len(ids)-1]] = true
}

func (f *grpcFake) delete(group string, v vm) {
	nodes := []*wire.Node{{ProviderId: v.providerID, Name: v.name}}
	if _, err := f.NodeGroupDeleteNodes(context.Background(), &wire.DeleteRequest{Id: group, Nodes: nodes}); err != nil {
		panic(fmt.Sprint("deleting ", v.name, ": ", err))
	}
}

func (f *grpcFake) setStock(group string, left scenario.Stock, _ scenario.SoldOut) {
	f.Change(group, func(g *grpctest.Group) { g.SoldOut = left != scenario.Unlimited })
}
