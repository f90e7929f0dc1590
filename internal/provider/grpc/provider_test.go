package grpc

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/grpctest"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/wire"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/provider/providertest"
)

const (
	increase    = "NodeGroupIncreaseSize"
	deleteNodes = "NodeGroupDeleteNodes"
)

var drained = []corev1.Taint{{Key: cluster.HardTaint, Effect: corev1.TaintEffectNoSchedule}}

// cloud is the fake server with the nodes that it has booted, all drained.
type cloud struct {
	*grpctest.Server

	t     *testing.T
	nodes []*corev1.Node
	dial  []grpc.DialOption // set if the server has no socket
}

func (c *cloud) boot(n *corev1.Node) error {
	n.Spec.Taints = drained
	c.nodes = append(c.nodes, n)
	return nil
}

func newCloud(t *testing.T, opts grpctest.Options) *cloud {
	c := &cloud{t: t}
	opts.Booted = c.boot
	c.Server = grpctest.Start(t, opts)
	return c
}

// inVirtualTime runs a test in a synctest bubble, on a cloud without a socket.
func inVirtualTime(t *testing.T, opts grpctest.Options, test func(*testing.T, *cloud)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := &cloud{t: t}
		opts.Booted = c.boot
		c.Server = grpctest.New(opts)
		c.Config, c.dial = serveInMemory(t, c.Server)
		test(t, c)
	})
}

func template() *corev1.Node {
	return &corev1.Node{Status: corev1.NodeStatus{
		Capacity:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4")},
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}
}

func (c *cloud) AddGroup(name string, size int) string {
	must(c.t, c.Add(grpctest.Group{ID: name, Max: 10, Template: template(), Price: 0.25}, size))
	return name
}

func (c *cloud) AddBrokenGroup(name string) string {
	must(c.t, c.Add(grpctest.Group{ID: name, Min: 11, Max: 10}, 0))
	return name
}

// AddForeignMachine can only add one like any other, since the protocol names no cluster.
func (c *cloud) AddForeignMachine(group string) (string, func() bool) {
	_, err := c.NodeGroupIncreaseSize(c.t.Context(), &wire.ResizeRequest{Id: group, Delta: 1})
	must(c.t, err)
	all := c.Machines(group)
	id := all[len(all)-1]
	c.nodes = c.nodes[:len(c.nodes)-1]
	return id, func() bool { return slices.Contains(c.Machines(group), id) }
}

func (c *cloud) HoldDeletion(group, instance string) func() {
	c.Change(group, func(g *grpctest.Group) { g.Undeletable = instance })
	return func() {
		c.Change(group, func(g *grpctest.Group) { g.Undeletable = "" })
		c.Purge()
	}
}

func (c *cloud) BreakGrowth(id string) { c.Change(id, func(g *grpctest.Group) { g.Template = nil }) }

func (c *cloud) SpoilPrice(id string) bool {
	c.Change(id, func(g *grpctest.Group) { g.Price = math.NaN() })
	return true
}

func (c *cloud) SellOut(id string) { c.Change(id, func(g *grpctest.Group) { g.SoldOut = true }) }

func (c *cloud) LoseReply() {
	for _, method := range []string{increase, deleteNodes} {
		c.Intercept(method, func(serve func() error) error {
			if err := serve(); err != nil {
				return err
			}
			return status.Error(codes.Unavailable, "the connection was reset")
		})
	}
}

func (c *cloud) Open() provider.Provider { return c.open() }

func (c *cloud) open() *Provider {
	settings := config(c.Config)
	settings.DialOptions = c.dial
	settings.EachNode = func(_ context.Context, visit func(*corev1.Node)) error {
		for _, n := range c.nodes {
			visit(n)
		}
		return nil
	}
	p, err := New(c.t.Context(), settings)
	must(c.t, err)
	return p
}

func config(file string) Config {
	defaults := &plan.Options{
		ScaleDown: plan.ScaleDownOptions{Threshold: 0.5, GPUThreshold: 0.5, UnneededTime: 10 * time.Minute, UnreadyTime: 20 * time.Minute},
		Health:    plan.Health{ProvisionTime: 15 * time.Minute},
	}
	return Config{
		File: file, Interval: 0, Defaults: defaults, MayWrite: func() error { return nil },
		EachNode: func(context.Context, func(*corev1.Node)) error { return nil },
	}
}

func open(t *testing.T, file string) *Provider {
	t.Helper()
	p, err := New(t.Context(), config(file))
	must(t, err)
	return p
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func fails(t *testing.T, err error, kind cluster.FailureKind, naming string) {
	t.Helper()
	if f, ok := errors.AsType[*cluster.Failure](err); !ok || f.Kind != kind || !strings.Contains(f.Message+f.Fix, naming) {
		t.Errorf("got %#v, want a failure of kind %s naming %q", err, kind, naming)
	}
}

func found(t *testing.T, f *cluster.Finding, reason cluster.Reason, naming string) {
	t.Helper()
	if f == nil || f.Reason != reason || !strings.Contains(f.Message, naming) {
		t.Errorf("got %+v, want %s naming %q", f, reason, naming)
	}
}

func read(t *testing.T, p *Provider, id string) *cluster.Group {
	t.Helper()
	fleet, err := p.Fleet(t.Context())
	must(t, err)
	return kit.FindGroup(fleet, id)
}

func answer(code codes.Code, message string) func(func() error) error {
	return func(func() error) error { return status.Error(code, message) }
}

func TestContract(t *testing.T) {
	for name, opts := range map[string]grpctest.Options{
		"Current":   {},
		"Old":       {Old: true},
		"Lingering": {Linger: true, LingerAs: wire.Status_DELETING},
	} {
		t.Run(name, func(t *testing.T) {
			providertest.Run(t, func(t *testing.T) providertest.Cloud { return newCloud(t, opts) })
		})
	}
}

func TestDeletedMachineListedAsRunningLowersTheTargetOnce(t *testing.T) {
	inVirtualTime(t, grpctest.Options{Linger: true, LingerAs: wire.Status_RUNNING}, func(t *testing.T, c *cloud) {
		ids, p := c.Machines(c.AddGroup("a", 4)), c.open()
		must(t, p.Remove(t.Context(), "a", ids[:1]))
		time.Sleep(time.Hour)
		must(t, p.Remove(t.Context(), "a", ids[:2]))
		same(t, "machines going", kit.Count(read(t, p, "a").Instances, cluster.Deleting), 2)

		restarted := c.open()
		fails(t, restarted.Remove(t.Context(), "a", ids[:3]), cluster.Retry, "4 machines for a target of 2")
		found(t, read(t, restarted, "a").NoShrink, kit.ReasonTargetUnsettled, "4 machines")
		c.Purge()
		must(t, restarted.Remove(t.Context(), "a", ids[:3]))
		same(t, "writes", c.Writes(), []string{"a delete a-1", "a delete a-2", "a delete a-3"})
	})
}

func TestWriteThatOutlivesItsDeadlineIsNotRepeated(t *testing.T) {
	for method, test := range map[string]struct {
		write  func(context.Context, *Provider) error
		target int
		made   string
	}{
		increase:    {func(ctx context.Context, p *Provider) error { return p.Resize(ctx, "a", 2, 3) }, 3, "a +1"},
		deleteNodes: {func(ctx context.Context, p *Provider) error { return p.Remove(ctx, "a", []string{"fake://a-1"}) }, 1, "a delete a-1"},
	} {
		t.Run(method, func(t *testing.T) {
			c := newCloud(t, grpctest.Options{Linger: true})
			c.AddGroup("a", 2)
			p, proceed, done := c.open(), make(chan struct{}), make(chan struct{})
			impatient, giveUp := context.WithCancel(t.Context())
			c.Intercept(method, func(serve func() error) error {
				defer close(done)
				giveUp()
				<-proceed
				return serve()
			})
			fails(t, test.write(impatient, p), cluster.Unclear, method)
			g := read(t, p, "a")
			same(t, "target while in doubt", g.Target, test.target)
			same(t, "machines said to be going while in doubt", kit.Count(g.Instances, cluster.Deleting), 0)
			fails(t, test.write(t.Context(), p), cluster.Retry, "may yet take effect")

			close(proceed)
			<-done
			g = read(t, p, "a")
			same(t, "running machines", kit.Count(g.Instances, cluster.Running), test.target)
			same(t, "NoShrink", g.NoShrink, nil)
			same(t, "writes", c.Writes(), []string{test.made})
		})
	}
}

func TestScaleUpThatNeverShowsRestsTheGroup(t *testing.T) {
	inVirtualTime(t, grpctest.Options{}, func(t *testing.T, c *cloud) {
		c.AddGroup("a", 1)
		p := c.open()
		c.Intercept(increase, answer(codes.Unavailable, "no healthy upstream"))
		fails(t, p.Resize(t.Context(), "a", 1, 2), cluster.Unclear, "no healthy upstream")
		time.Sleep(patience)
		g := read(t, p, "a")
		same(t, "target", g.Target, 1)
		found(t, g.NoGrow, ReasonScaleUpLost, "passed over")
		time.Sleep(rest)
		same(t, "NoGrow later", read(t, p, "a").NoGrow, nil)
		must(t, p.Resize(t.Context(), "a", 1, 2))
	})
}

func TestRefusedScaleUpsAreTyped(t *testing.T) {
	for _, test := range []struct {
		code    codes.Code
		message string
		want    cluster.FailureKind
	}{
		{codes.Unknown, "could not create server (resource_unavailable)", cluster.StockOut},
		{codes.Unavailable, "sold out", cluster.StockOut},
		{codes.ResourceExhausted, "no hosts", cluster.StockOut},
		{codes.ResourceExhausted, "Quota 'CPUS' exceeded", cluster.Quota},
		{codes.ResourceExhausted, "rejected by grpc_ratelimit middleware, please retry later", cluster.Retry},
		{codes.ResourceExhausted, "Quota exceeded for 'Write requests per minute'", cluster.Retry},
		{codes.Unknown, "429 Too Many Requests", cluster.Retry},
		{codes.Unknown, "rate limiter: context deadline exceeded", cluster.Unclear},
		{codes.PermissionDenied, "bad token", cluster.Denied},
		{codes.InvalidArgument, "no such image", cluster.Configuration},
		{codes.Internal, "the database is locked", cluster.Other},
		{codes.Unknown, "Post /servers: context deadline exceeded", cluster.Unclear},
	} {
		c := newCloud(t, grpctest.Options{})
		c.AddGroup("a", 0)
		c.Intercept(increase, answer(test.code, test.message))
		fails(t, c.open().Resize(t.Context(), "a", 0, 1), test.want, test.message)
	}
}

func TestFailingCallHoldsBackOnlyWhatNeedsIt(t *testing.T) {
	inVirtualTime(t, grpctest.Options{}, func(t *testing.T, c *cloud) {
		c.AddGroup("a", 2)
		c.AddGroup("b", 0)
		p := c.open()
		before := read(t, p, "a")

		time.Sleep(detailsLife)
		c.Intercept("PricingNodePrice", answer(codes.Unknown, "no prices today"))
		same(t, "the group without a price, under another template name", read(t, p, "a"), before)

		c.Intercept("NodeGroupNodes", answer(codes.Unknown, "no listing today"))
		fleet, err := p.Fleet(t.Context())
		must(t, err)
		hit := slices.DeleteFunc(slices.Clone(fleet.Groups), func(g *cluster.Group) bool {
			return g.Fault == nil || !strings.Contains(g.Fault.Message, "no listing today")
		})
		same(t, "groups with that fault", len(hit), 1)
		same(t, "machines of a", kit.FindGroup(fleet, "a").Instances, before.Instances)

		c.Intercept("NodeGroups", answer(codes.Unknown, "no groups today"))
		_, err = p.Fleet(t.Context())
		fails(t, err, cluster.Other, "no groups today")
		same(t, "the group afterwards", read(t, p, "a"), before)
	})
}

func TestWorkingNodeUnderAnotherIDIsNotDeletedAsUnregistered(t *testing.T) {
	c := newCloud(t, grpctest.Options{})
	ids, p := c.Machines(c.AddGroup("a", 2)), c.open()
	c.Change("a", func(g *grpctest.Group) { g.Promise(1) })
	c.nodes[0].Spec.ProviderID = "k3s://pool1-a"
	fails(t, p.Remove(t.Context(), "a", ids[:1]), cluster.Configuration, "k3s://pool1-a")
	fails(t, p.Resize(t.Context(), "a", 3, 2), cluster.Configuration, "k3s://pool1-a")

	c.nodes = c.nodes[1:]
	must(t, p.Resize(t.Context(), "a", 3, 2))
	must(t, p.Remove(t.Context(), "a", ids[:1]))
	same(t, "writes", c.Writes(), []string{"a -1", "a delete fake://a-1"})
}

func TestMachineThatHasJustJoinedIsNotDeleted(t *testing.T) {
	for _, providerID := range []string{"fake://a-1", "fake:///zone/a-1"} {
		c := newCloud(t, grpctest.Options{})
		ids, p := c.Machines(c.AddGroup("a", 1)), c.open()
		c.nodes[0].Spec = corev1.NodeSpec{ProviderID: providerID}
		fails(t, p.Remove(t.Context(), "a", ids), cluster.Retry, "not been drained")
		c.nodes[0].Spec.Taints = drained
		must(t, p.Remove(t.Context(), "a", ids))
		same(t, "writes", c.Writes(), []string{"a delete a-1"})
	}
}

func TestNothingIsWrittenWithoutLeave(t *testing.T) {
	c := newCloud(t, grpctest.Options{})
	ids, p := c.Machines(c.AddGroup("a", 1)), c.open()
	p.config.MayWrite = func() error { return errors.New("not the leader") }
	fails(t, p.Resize(t.Context(), "a", 1, 2), cluster.Retry, "not the leader")
	fails(t, p.Remove(t.Context(), "a", ids), cluster.Retry, "not the leader")
	same(t, "writes", c.Writes(), nil)
}

func TestFleetIsCachedUntilDueOrWritten(t *testing.T) {
	c := newCloud(t, grpctest.Options{})
	c.AddGroup("a", 1)
	p := c.open()
	p.config.Interval = time.Hour
	read(t, p, "a")
	must(t, c.open().Resize(t.Context(), "a", 1, 2))
	same(t, "cached target", read(t, p, "a").Target, 1)
	fails(t, p.Resize(t.Context(), "a", 1, 2), cluster.Retry, "no longer 1")
	same(t, "target after a refusal", read(t, p, "a").Target, 2)
}

func TestAGroupThatCannotBeReadStillShowsItsScaleUp(t *testing.T) {
	c := newCloud(t, grpctest.Options{})
	c.AddGroup("a", 2)
	p := c.open()
	must(t, p.Resize(t.Context(), "a", 2, 3))
	c.Intercept("NodeGroupNodes", answer(codes.Unknown, "no listing today"))
	g := read(t, p, "a")
	found(t, g.Fault, ReasonServerError, "no listing today")
	same(t, "target", g.Target, 3)
}
