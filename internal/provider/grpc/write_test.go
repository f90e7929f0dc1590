package grpc

import (
	"context"
	"errors"
	"net"
	"os"
	"path"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/grpctest"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/wire"
)

// serveInMemory serves a fake with no socket, and returns the config file and the options by which to reach it.
func serveInMemory(t *testing.T, fake *grpctest.Server, around ...grpc.UnaryServerInterceptor) (string, []grpc.DialOption) {
	t.Helper()
	listener := bufconn.Listen(1 << 20)
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(append(around, fake.Interceptor)...), grpc.WaitForHandlers(true))
	wire.RegisterCloudProviderServer(server, fake)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	file := path.Join(t.TempDir(), "config.yaml")
	must(t, os.WriteFile(file, []byte("address: 127.0.0.1:1\ngrpc_timeout: 10m"), 0o600))
	dial := func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	return file, []grpc.DialOption{grpc.WithContextDialer(dial)}
}

// inMemory serves the groups a, b and c, of two machines each, with no socket. Around is put around every call.
func inMemory(t *testing.T, around grpc.UnaryServerInterceptor) *Provider {
	t.Helper()
	fake := grpctest.New(grpctest.Options{})
	for _, id := range []string{"a", "b", "c"} {
		must(t, fake.Add(grpctest.Group{ID: id, Max: 10, Template: template()}, 2))
	}
	file, dial := serveInMemory(t, fake, around)
	c := config(file)
	c.DialOptions = dial
	p, err := New(t.Context(), c)
	must(t, err)
	return p
}

func TestRefreshOverlapsNoOtherCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls, refreshes atomic.Int32
		p := inMemory(t, func(ctx context.Context, r any, info *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
			calls.Add(1)
			defer calls.Add(-1)
			if path.Base(info.FullMethod) == "Refresh" {
				refreshes.Add(1)
				defer refreshes.Add(-1)
			}
			time.Sleep(10 * time.Millisecond)
			if refreshes.Load() > 0 && calls.Load() > 1 {
				t.Errorf("%s overlaps a Refresh", info.FullMethod)
				return nil, status.Error(codes.NotFound, "the cache is empty")
			}
			return serve(ctx, r)
		})
		read(t, p, "a")
		var all sync.WaitGroup
		errs := make([]error, 4)
		all.Go(func() { errs[0] = p.Resize(t.Context(), "a", 2, 3) })
		all.Go(func() { errs[1] = p.Resize(t.Context(), "b", 2, 3) })
		all.Go(func() { errs[2] = p.Remove(t.Context(), "c", []string{"fake://c-5"}) })
		all.Go(func() {
			for range 5 {
				_, errs[3] = p.Fleet(t.Context())
			}
		})
		all.Wait()
		must(t, errors.Join(errs...))
		same(t, "targets", []int{read(t, p, "a").Target, read(t, p, "b").Target, read(t, p, "c").Target}, []int{3, 3, 1})
	})
}

func TestWriteThatHangsHoldsUpNoOtherGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		proceed := make(chan struct{})
		p := inMemory(t, func(ctx context.Context, r any, info *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
			if path.Base(info.FullMethod) == deleteNodes {
				<-proceed
			}
			return serve(ctx, r)
		})
		removed := make(chan error)
		go func() { removed <- p.Remove(t.Context(), "a", []string{"fake://a-1"}) }()
		synctest.Wait()
		must(t, p.Resize(t.Context(), "b", 2, 3))
		same(t, "target", read(t, p, "b").Target, 3)
		close(proceed)
		must(t, <-removed)
	})
}

func TestDeletionIsRememberedWhileTheMachineIsListed(t *testing.T) {
	for name, test := range map[string]struct {
		opts     grpctest.Options
		promised int
	}{
		"the target counts it":              {grpctest.Options{CountsDeleted: true}, 0},
		"an unlisted machine is being made": {grpctest.Options{}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			test.opts.Linger, test.opts.LingerAs = true, wire.Status_RUNNING
			inVirtualTime(t, test.opts, func(t *testing.T, c *cloud) {
				ids, p := c.Machines(c.AddGroup("a", 3)), c.open()
				must(t, p.Remove(t.Context(), "a", ids[:1]))
				read(t, p, "a")
				c.Change("a", func(g *grpctest.Group) { g.Promise(test.promised) })
				time.Sleep(time.Hour)
				for range 2 {
					g := read(t, p, "a")
					same(t, "state and target", []int{int(g.Instances[0].State), g.Target}, []int{int(cluster.Deleting), 2 + test.promised})
					found(t, g.Instances[0].Held, ReasonStillListed, ids[0])
				}
				must(t, p.Remove(t.Context(), "a", ids[:2]))
				must(t, p.Resize(t.Context(), "a", 1+test.promised, 2+test.promised))
				same(t, "target after more writes", read(t, p, "a").Target, 2+test.promised)
				c.Purge()
				same(t, "target once they have gone", read(t, p, "a").Target, 2+test.promised)
				same(t, "writes", c.Writes(), []string{"a delete a-1", "a delete a-2", "a +1"})
			})
		})
	}
}

func TestTargetDoesNotFallAgainForADeletionThatTheCloudUndid(t *testing.T) {
	for state, want := range map[wire.Status_State][]string{
		wire.Status_RUNNING:  {"a delete a-1"},
		wire.Status_DELETING: {"a delete a-1", "a -1"},
	} {
		c := newCloud(t, grpctest.Options{Linger: true, LingerAs: state})
		ids, p := c.Machines(c.AddGroup("a", 3)), c.open()
		must(t, p.Remove(t.Context(), "a", ids[:1]))
		read(t, p, "a")
		c.Change("a", func(g *grpctest.Group) { g.Promise(1) })
		err := p.Resize(t.Context(), "a", 3, 2)
		same(t, "refused", err != nil, state == wire.Status_RUNNING)
		same(t, "writes", c.Writes(), want)
	}
}

func TestReusedIDIsANewMachine(t *testing.T) {
	c := newCloud(t, grpctest.Options{Linger: true, LingerAs: wire.Status_DELETING})
	ids, p := c.Machines(c.AddGroup("a", 1)), c.open()
	must(t, p.Remove(t.Context(), "a", ids))
	read(t, p, "a")
	c.Change("a", func(g *grpctest.Group) { g.Relist(ids[0], wire.Status_RUNNING) })
	same(t, "with no room in the target", read(t, p, "a").Instances[0].State, cluster.Deleting)
	c.Change("a", func(g *grpctest.Group) { g.Promise(1) })
	same(t, "with room", read(t, p, "a").Instances[0].State, cluster.Running)
}
