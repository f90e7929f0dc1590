// Package grpctest is a stateful external gRPC provider on loopback, for tests.
package grpctest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/wire"
)

// GroupLabel names a node's group.
const GroupLabel = "fake.bellows.io/group"

// Group is a group on the server.
type Group struct {
	ID       string
	Min, Max int
	// Template is the pattern of its nodes. Without one, asking for it fails as for a retired type.
	Template *corev1.Node
	Price    float64
	// SoldOut makes new machines fail.
	SoldOut bool
	// Options is the answer to NodeGroupGetOptions. Without any, that fails as in upstream's example server.
	Options *wire.Options
	// Undeletable is the ID of a machine that stays listed as deleting, until it is unset and Purge is called.
	Undeletable string

	target   int
	machines []*machine
}

type machine struct {
	name    string
	status  *wire.Status
	deleted bool
}

func (m *machine) id() string { return "fake://" + m.name }

// Options are a server's habits.
type Options struct {
	// Old makes it send templates in the field of 1.33.
	Old bool
	// Linger keeps deleted machines listed, in the state LingerAs, until Purge. Deleting one again lowers the target again.
	Linger   bool
	LingerAs wire.Status_State
	// CountsDeleted keeps a deleted machine in the target for as long as it is listed.
	CountsDeleted bool
	// Booted and Deleted, if set, learn of each node that comes and goes.
	Booted  func(*corev1.Node) error
	Deleted func(node string) error
}

// Server is the fake. It has no GPU label.
type Server struct {
	wire.UnimplementedCloudProviderServer

	// Config is the file for --cloud-config.
	Config string

	opts   Options
	mu     sync.Mutex
	groups map[string]*Group
	made   int
	writes []string
	faults map[string]func(serve func() error) error
}

// New returns a server that does not listen. Serve it with [Server.Interceptor].
func New(opts Options) *Server {
	return &Server{opts: opts, groups: map[string]*Group{}, faults: map[string]func(func() error) error{}}
}

// Start serves with mutual TLS until the test ends.
func Start(t testing.TB, opts Options) *Server {
	t.Helper()
	s := New(opts)
	s.Config = Serve(t, func(server *grpc.Server) { wire.RegisterCloudProviderServer(server, s) }, grpc.UnaryInterceptor(s.Interceptor)).Config
	return s
}

// Add makes a group with some running machines.
func (s *Server) Add(g Group, size int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.groups[g.ID] = &g
	return s.grow(&g, size)
}

// Change edits a group.
func (s *Server) Change(id string, change func(*Group)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(s.groups[id])
}

// Intercept puts a function around the next call of a method, such as NodeGroupNodes. The call takes effect if and
// when the function calls serve.
func (s *Server) Intercept(method string, around func(serve func() error) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[method] = around
}

// Purge stops listing the machines that were deleted.
func (s *Server) Purge() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.purge()
}

func (s *Server) purge() {
	for _, g := range s.groups {
		g.machines = slices.DeleteFunc(g.machines, func(m *machine) bool { return m.deleted && m.id() != g.Undeletable })
	}
}

// Size is a group's target.
func (s *Server) Size(group string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.groups[group].target
}

// Machines lists the IDs of a group's machines that have not been deleted.
func (s *Server) Machines(group string) (ids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.groups[group].machines {
		if !m.deleted {
			ids = append(ids, m.id())
		}
	}
	return ids
}

// Writes lists the writes that were served, such as "a +2", "a -1" and "a delete a-1".
func (s *Server) Writes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.writes)
}

// Interceptor holds the lock for the handlers, and refuses a group that does not exist.
func (s *Server) Interceptor(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, _ error) {
	serve := func() (err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if r, ok := request.(interface{ GetId() string }); ok && s.groups[r.GetId()] == nil {
			return status.Errorf(codes.NotFound, "no group %q", r.GetId())
		}
		reply, err = handle(ctx, request)
		return err
	}
	method := path.Base(info.FullMethod)
	s.mu.Lock()
	around := s.faults[method]
	delete(s.faults, method)
	s.mu.Unlock()
	if around == nil {
		around = func(serve func() error) error { return serve() }
	}
	if err := around(serve); err != nil {
		return nil, err
	}
	return reply, nil
}

func (s *Server) grow(g *Group, n int) error {
	for range n {
		s.made++
		m := &machine{name: fmt.Sprintf("%s-%d", g.ID, s.made), status: &wire.Status{State: wire.Status_RUNNING}}
		g.target, g.machines = g.target+1, append(g.machines, m)
		if g.SoldOut {
			m.status = &wire.Status{State: wire.Status_CREATING, Error: &wire.Error{Code: "resource_unavailable", Message: "no such machine is free", Class: 1}}
		} else if s.opts.Booted != nil {
			if err := s.opts.Booted(g.node(m)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *Group) node(m *machine) *corev1.Node {
	n := g.Template.DeepCopy()
	n.Name, n.Spec.ProviderID = m.name, m.id()
	n.Labels = labels.Merge(n.Labels, labels.Set{corev1.LabelHostname: m.name, GroupLabel: g.ID})
	return n
}

func (s *Server) Refresh(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	return new(emptypb.Empty), nil
}

func (s *Server) NodeGroups(context.Context, *emptypb.Empty) (*wire.Groups, error) {
	reply := new(wire.Groups)
	for _, g := range s.groups {
		reply.Groups = append(reply.Groups, &wire.Group{Id: g.ID, MinSize: int32(g.Min), MaxSize: int32(g.Max)})
	}
	return reply, nil
}

func (s *Server) NodeGroupForNode(_ context.Context, r *wire.NodeRequest) (*wire.Membership, error) {
	return &wire.Membership{Group: &wire.Group{Id: r.GetNode().GetLabels()[GroupLabel]}}, nil
}

func (s *Server) NodeGroupNodes(_ context.Context, r *wire.GroupRequest) (*wire.Instances, error) {
	reply := new(wire.Instances)
	for _, m := range s.groups[r.GetId()].machines {
		reply.Instances = append(reply.Instances, &wire.Instance{Id: m.id(), Status: m.status})
	}
	return reply, nil
}

func (s *Server) NodeGroupTargetSize(_ context.Context, r *wire.GroupRequest) (*wire.Target, error) {
	g := s.groups[r.GetId()]
	size := g.target
	for _, m := range g.machines {
		if m.deleted && s.opts.CountsDeleted {
			size++
		}
	}
	return &wire.Target{Size: int32(size)}, nil
}

func (s *Server) NodeGroupGetOptions(_ context.Context, r *wire.OptionsRequest) (*wire.OptionsReply, error) {
	options := s.groups[r.GetId()].Options
	if options == nil {
		return nil, errors.New("GetOptions not implemented")
	}
	return &wire.OptionsReply{Options: options}, nil
}

func (s *Server) NodeGroupTemplateNodeInfo(_ context.Context, r *wire.GroupRequest) (*wire.Template, error) {
	g := s.groups[r.GetId()]
	if g.Template == nil {
		return nil, status.Error(codes.Unknown, "server type retired-1 not found")
	}
	data, err := g.node(&machine{name: "template-" + rand.Text()}).Marshal()
	if s.opts.Old {
		return &wire.Template{OldNode: data}, err
	}
	return &wire.Template{Node: data}, err
}

func (s *Server) PricingNodePrice(_ context.Context, r *wire.PriceRequest) (*wire.Price, error) {
	start, end := r.GetStart(), r.GetEnd()
	if s.opts.Old {
		start, end = r.GetOldStart(), r.GetOldEnd()
	}
	return &wire.Price{Price: s.groups[r.GetNode().GetLabels()[GroupLabel]].Price * end.AsTime().Sub(start.AsTime()).Hours()}, nil
}

func (s *Server) NodeGroupIncreaseSize(_ context.Context, r *wire.ResizeRequest) (*emptypb.Empty, error) {
	g, delta := s.groups[r.GetId()], int(r.GetDelta())
	if delta <= 0 || g.target+delta > g.Max {
		return nil, fmt.Errorf("cannot add %d to %d", delta, g.target)
	}
	s.writes = append(s.writes, fmt.Sprintf("%s %+d", g.ID, delta))
	return new(emptypb.Empty), s.grow(g, delta)
}

// Relist shows a deleted machine in another state, as when its ID is given to a new one.
func (g *Group) Relist(id string, state wire.Status_State) {
	for _, m := range g.machines {
		if m.id() == id {
			m.status = &wire.Status{State: state}
		}
	}
}

// Promise raises a group's target without making machines.
func (g *Group) Promise(n int) { g.target += n }

func (s *Server) NodeGroupDecreaseTargetSize(_ context.Context, r *wire.ResizeRequest) (*emptypb.Empty, error) {
	g, delta := s.groups[r.GetId()], int(r.GetDelta())
	if delta >= 0 {
		return nil, fmt.Errorf("the delta %d is not negative", delta)
	}
	g.target, s.writes = g.target+delta, append(s.writes, fmt.Sprintf("%s %+d", g.ID, delta))
	return new(emptypb.Empty), nil
}

func (s *Server) NodeGroupDeleteNodes(_ context.Context, r *wire.DeleteRequest) (*emptypb.Empty, error) {
	g := s.groups[r.GetId()]
	for _, n := range r.GetNodes() {
		i := slices.IndexFunc(g.machines, func(m *machine) bool { return m.id() == n.GetProviderId() })
		if i < 0 {
			return nil, fmt.Errorf("%s is not in %s", n.GetProviderId(), g.ID)
		}
		m := g.machines[i]
		m.deleted, m.status = true, &wire.Status{State: s.opts.LingerAs}
		if m.id() == g.Undeletable {
			m.status.State = wire.Status_DELETING
		}
		g.target, s.writes = g.target-1, append(s.writes, g.ID+" delete "+n.GetName())
		if s.opts.Deleted != nil {
			if err := s.opts.Deleted(m.name); err != nil {
				return nil, err
			}
		}
	}
	if !s.opts.Linger {
		s.purge()
	}
	return new(emptypb.Empty), nil
}
