// Package grpc is the client of cluster-autoscaler's external gRPC provider.
package grpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/wire"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const (
	// busyInterval is the most time between reads while machines are being made or a write has yet to show.
	busyInterval  = 2 * time.Second
	parallelReads = 8
)

// Config is what a Provider needs.
type Config struct {
	// File is --cloud-config.
	File string
	// Interval is the time between reads of an idle server.
	Interval time.Duration
	// Defaults are the flags that a server may override for a group.
	Defaults *plan.Options
	// MayWrite is asked just before each write.
	MayWrite func() error
	// EachNode visits the cluster's nodes. Only writes call it.
	EachNode func(context.Context, func(*corev1.Node)) error
	// DialOptions come after those that File leads to.
	DialOptions []grpc.DialOption
}

// Provider is a provider.Provider whose groups are a server's.
type Provider struct {
	config   Config
	server   wire.CloudProviderClient
	warnings []cluster.Finding

	// The poller's Turn keeps a Refresh from overlapping other calls: real servers empty their cache in it, and would
	// answer that a group or machine does not exist. It also guards the two fields below it.
	poller   *kit.Poller
	details  map[string]details
	gpuLabel *string

	mu      sync.Mutex
	ledgers map[string]*ledger
}

// New checks the configuration. The connection is made when first needed, and lasts as long as the context.
func New(ctx context.Context, c Config) (*Provider, error) {
	if c.File == "" {
		return nil, errors.New(`--cloud-provider=externalgrpc needs --cloud-config, a YAML file with "address: HOST:PORT"`)
	}
	e, err := readEndpoint(c.File)
	if err != nil {
		return nil, fmt.Errorf("--cloud-config %s: %w", c.File, err)
	}
	conn, err := e.dial(c.DialOptions)
	if err != nil {
		return nil, fmt.Errorf("--cloud-config %s: %w", c.File, err)
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	p := &Provider{config: c, server: wire.NewCloudProviderClient(conn), ledgers: map[string]*ledger{}}
	p.poller = kit.NewPoller(p.refresh)
	if e.Cert == "" && e.CACert+e.Key != "" {
		p.warnings = []cluster.Finding{{
			Reason: ReasonPlaintext, Message: "--cloud-config has no cert, so calls to " + e.Address + " are not encrypted",
			Fix: "give cert, key and cacert together",
		}}
	}
	return p, nil
}

// Wait returns once a read is due.
func (p *Provider) Wait(ctx context.Context) {
	p.poller.Wait(ctx, min(p.config.Interval, busyInterval/2))
}

// Fleet reads the server, unless it has done so lately and nothing has been written since.
func (p *Provider) Fleet(ctx context.Context) (*cluster.Fleet, error) { return p.poller.Fleet(ctx) }

func (p *Provider) refresh(ctx context.Context, _ time.Time) (*cluster.Fleet, time.Duration, error) {
	groups, err := p.readGroups(ctx, p.poller.Last())
	if err != nil {
		return nil, 0, err
	}
	fleet := &cluster.Fleet{
		Groups: groups, Warnings: slices.Clone(p.warnings), GPULabel: ptr.Deref(p.gpuLabel, ""),
		Unmatched: unmatched(groups),
	}
	for _, g := range groups {
		fleet.Warnings = append(fleet.Warnings, p.details[g.ID].warnings(g.ID)...)
	}
	if slices.ContainsFunc(groups, busy) {
		return fleet, min(p.config.Interval, busyInterval), nil
	}
	return fleet, p.config.Interval, nil
}

// unmatched is the verdict on a node that no group lists. That is no fault while a group's list falls short of its
// target: cluster-autoscaler's own providers cache theirs, and a node can join before it is renewed.
func unmatched(groups []*cluster.Group) *cluster.Finding {
	const fix = "if it should be autoscaled, have NodeGroupNodes list it under exactly its provider ID"
	for _, g := range groups {
		if g.Fault == nil && g.Target > kit.Alive(g.Instances) {
			return kit.Finding(cluster.ReasonNoMachine, "wait for the server to renew its list; after that, "+fix,
				"the provider's server lists it in no group, but has yet to list all the machines of %s", g.ID)
		}
	}
	return kit.Fault(cluster.ReasonNoMachine, fix, "the provider's server lists it in no group")
}

func busy(g *cluster.Group) bool {
	return g.Fault == nil && g.Target > kit.Count(g.Instances, cluster.Running)+kit.Count(g.Instances, cluster.Failed) ||
		slices.ContainsFunc(g.Instances, func(in cluster.Instance) bool { return in.Marked })
}

func (p *Provider) readGroups(ctx context.Context, last *cluster.Fleet) ([]*cluster.Group, error) {
	if _, err := p.server.Refresh(ctx, new(emptypb.Empty)); optional(err) != nil {
		return nil, err
	}
	reply, err := p.server.NodeGroups(ctx, new(emptypb.Empty))
	if err != nil {
		return nil, err
	}
	if p.gpuLabel == nil {
		if label, err := p.server.GPULabel(ctx, new(emptypb.Empty)); optional(err) == nil {
			p.gpuLabel = new(label.GetKey())
		}
	}
	listed := slices.DeleteFunc(reply.GetGroups(), func(g *wire.Group) bool { return g.GetId() == "" })
	slices.SortStableFunc(listed, func(a, b *wire.Group) int { return strings.Compare(a.GetId(), b.GetId()) })
	listed = slices.CompactFunc(listed, func(a, b *wire.Group) bool { return a.GetId() == b.GetId() })

	groups := make([]*cluster.Group, len(listed))
	described := make([]details, len(listed))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, l := range listed {
		reads.Go(func() error {
			described[i] = p.describe(ctx, l.GetId(), p.details[l.GetId()])
			groups[i] = p.readGroup(ctx, l, described[i], kit.FindGroup(last, l.GetId()))
			return ctx.Err()
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	p.details = make(map[string]details, len(groups))
	for i, g := range groups {
		p.details[g.ID] = described[i]
	}
	return groups, nil
}

// readGroup keeps the last known machines of a group that cannot be read, so that its nodes stay explained.
func (p *Provider) readGroup(ctx context.Context, listed *wire.Group, d details, last *cluster.Group) *cluster.Group {
	g := &cluster.Group{
		ID: listed.GetId(), Min: int(listed.GetMinSize()), Max: int(listed.GetMaxSize()),
		Template: d.template, Definition: d.definition, Price: d.price, Atomic: d.atomic, Options: d.options,
		Settings: d.settings, NoShrink: d.optionsInDoubt(), OutdatedByLabels: true,
	}
	if g.Min < 0 || g.Min > g.Max {
		g.Fault = serverError(fmt.Errorf("the server gives it a minimum of %d and a maximum of %d", g.Min, g.Max))
	}
	if err := p.readSize(ctx, g); err != nil {
		g.Fault = serverError(err)
		if last != nil {
			g.Target = max(last.Target, p.raisedTo(g.ID))
			g.Instances = last.Instances
		}
	}
	return g
}

// raisedTo is the target of a scale-up that the server has not been seen to show, or zero.
func (p *Provider) raisedTo(group string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w := p.ledger(group).awaited; w != nil && w.to > w.from {
		return w.to
	}
	return 0
}

// readSize fills in a group's machines and target, with our own writes laid over them. The target is read last: a
// deletion between the two calls then looks like a surplus, which holds further deletions back.
func (p *Provider) readSize(ctx context.Context, g *cluster.Group) error {
	began, request := time.Now(), &wire.GroupRequest{Id: g.ID}
	listed, err := p.server.NodeGroupNodes(ctx, request)
	if err != nil {
		return err
	}
	target, err := p.server.NodeGroupTargetSize(ctx, request)
	if err != nil {
		return err
	} else if target.GetSize() < 0 {
		return fmt.Errorf("the server gives it a target of %d", target.GetSize())
	}
	g.Target = int(target.GetSize())
	seen := map[string]bool{"": true} // a machine with no ID yet counts only in the target
	for _, in := range listed.GetInstances() {
		if !seen[in.GetId()] {
			seen[in.GetId()] = true
			g.Instances = append(g.Instances, instanceOf(in))
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.ledger(g.ID)
	l.settle(g, began)
	l.overlay(g, began)
	return nil
}

// ledger needs p.mu.
func (p *Provider) ledger(group string) *ledger {
	if p.ledgers[group] == nil {
		p.ledgers[group] = &ledger{deleted: map[string]*deletion{}}
	}
	return p.ledgers[group]
}

// outOfResources is the class of an instance's error for want of stock or quota.
const outOfResources = 1

// instanceOf heeds an error only in a machine that is being made: one that runs must be drained first.
func instanceOf(in *wire.Instance) cluster.Instance {
	out := cluster.Instance{ID: in.GetId(), ProviderID: in.GetId()}
	switch state, e := in.GetStatus().GetState(), in.GetStatus().GetError(); {
	case state == wire.Status_DELETING:
		out.State = cluster.Deleting
	case state == wire.Status_CREATING && e.GetCode() == "":
		out.State = cluster.Creating
	case state == wire.Status_CREATING:
		f := &cluster.Failure{Kind: cluster.Other, Code: e.GetCode(), Message: cmp.Or(e.GetMessage(), e.GetCode())}
		if saysQuota.MatchString(f.Code + " " + f.Message) {
			f.Kind = cluster.Quota
		} else if e.GetClass() == outOfResources {
			f.Kind = cluster.StockOut
		}
		out.State, out.Failure = cluster.Failed, f
	}
	return out
}
