package kit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// The findings of a provider that [New] makes.
const (
	ReasonGroupUnreadable cluster.Reason = "GroupUnreadable"
	ReasonSettingIgnored  cluster.Reason = "SettingIgnored"
)

const (
	defaultInterval = 10 * time.Second
	// busyInterval is the most time between reads while machines come or go.
	busyInterval = 2 * time.Second
	callTimeout  = 30 * time.Second
)

// cloudProvider is a provider.Provider for a Cloud. A group's target is the number of its machines.
type cloudProvider struct {
	cloud    Cloud
	cluster  Cluster // nil for a dump
	mayWrite func() error
	gpuLabel string
	interval time.Duration
	poller   *Poller

	mu       sync.Mutex
	identity Identity
	writes   Writes[string]
}

// New makes a provider of a Cloud. It makes no call. Of the Env it needs MayWrite, and uses Client, GPULabel and
// ScanInterval if they are set.
func New(cloud Cloud, env provider.Env) provider.Provider {
	p := &cloudProvider{
		cloud: cloud, cluster: ClusterOf(env.Client), mayWrite: env.MayWrite, gpuLabel: env.GPULabel,
		interval: cmp.Or(env.ScanInterval, defaultInterval), writes: Writes[string]{},
	}
	if p.cluster != nil {
		p.identity = NewIdentity(rand.Int64())
	}
	p.poller = NewPoller(p.refresh)
	return p
}

func (p *cloudProvider) Fleet(ctx context.Context) (*cluster.Fleet, error) {
	return p.poller.Fleet(ctx)
}

func (p *cloudProvider) Wait(ctx context.Context) {
	p.poller.Wait(ctx, min(p.interval, busyInterval)/2)
}

// call makes one call to the cloud, and types its error.
func (p *cloudProvider) call(ctx context.Context, doing string, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := do(ctx)
	if err == nil {
		return nil
	}
	f := p.cloud.Classify(err)
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) || f.Kind == "" {
		f.Kind = cluster.Unclear
	}
	f.Message = doing + ": " + cmp.Or(f.Message, err.Error())
	return &f
}

// identify returns the identity, after reading the cluster's ID if that is still unknown.
func (p *cloudProvider) identify(ctx context.Context) Identity {
	p.mu.Lock()
	identity := p.identity
	p.mu.Unlock()
	if p.cluster == nil || identity.Known() {
		return identity
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	id, err := p.cluster.ID(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.identity.Observe(id, err)
	return p.identity
}

func (p *cloudProvider) list(ctx context.Context, group string) (listed []cluster.Instance, _ error) {
	err := p.call(ctx, "listing the machines of "+group, func(ctx context.Context) (err error) {
		listed, err = p.cloud.List(ctx, group)
		return err
	})
	if err != nil {
		return nil, ReadFailure(err)
	}
	return slices.SortedFunc(slices.Values(listed), func(a, b cluster.Instance) int { return cmp.Compare(a.ID, b.ID) }), nil
}

// groupRead is one group during a refresh.
type groupRead struct {
	spec   Group
	listed []cluster.Instance
	err    error
}

func (p *cloudProvider) readGroups(ctx context.Context) ([]*groupRead, error) {
	var reads []*groupRead
	err := p.call(ctx, "reading the groups", func(ctx context.Context) error {
		specs, err := p.cloud.Groups(ctx)
		for _, spec := range specs {
			reads = append(reads, &groupRead{spec: spec})
		}
		return err
	})
	if err != nil {
		return nil, ReadFailure(err)
	}
	InParallel(reads, func(r *groupRead) { r.listed, r.err = p.list(ctx, r.spec.ID) })
	if len(reads) > 0 && !slices.ContainsFunc(reads, func(r *groupRead) bool { return r.err == nil }) {
		return nil, reads[0].err // the fault is the cloud's or the credential's, and not one group's
	}
	return reads, nil
}

func (p *cloudProvider) refresh(ctx context.Context, began time.Time) (*cluster.Fleet, time.Duration, error) {
	identity := p.identify(ctx)
	if err := identity.Ready(); err != nil {
		return nil, 0, err
	}
	p.mu.Lock()
	taken := maps.Clone(p.writes)
	p.mu.Unlock()
	reads, err := p.readGroups(ctx)
	if err != nil {
		return nil, 0, err
	}

	fleet := &cluster.Fleet{Owner: identity.Owner, GPULabel: p.gpuLabel, Warnings: identity.Warnings("machine")}
	life := p.interval
	for _, r := range reads {
		g, changes := p.describe(r.spec, fleet), taken[r.spec.ID]
		if r.err != nil {
			g.Fault = Fault(ReasonGroupUnreadable, FailureOf(r.err).Fix, "%s", FailureOf(r.err).Message)
			// Its last known machines keep its nodes explained.
			if last := FindGroup(p.poller.Last(), g.ID); last != nil {
				r.listed = last.Instances
			}
		}
		g.Instances, g.Target = Overlay(r.listed, changes, began)
		g.NoShrink = cmp.Or(g.NoShrink, Unsettled(changes, began))
		for i := range g.Instances {
			g.Instances[i].Owner = identity.OwnerOf(g.Instances[i].Owner)
		}
		fleet.Groups = append(fleet.Groups, g)
		if Count(g.Instances, cluster.Creating)+Count(g.Instances, cluster.Deleting) > 0 {
			life = min(life, busyInterval)
		}
		p.mu.Lock()
		p.writes.Settle(g.ID, changes, Listing{Began: began, Instances: r.listed, Failed: r.err != nil}.Unconfirmed(changes))
		p.mu.Unlock()
	}
	return fleet, life, nil
}

// describe makes a group without its machines. A bad price becomes one of the Fleet's warnings.
func (p *cloudProvider) describe(spec Group, fleet *cluster.Fleet) *cluster.Group {
	g := &cluster.Group{ID: spec.ID, Min: spec.Min, Max: spec.Max, Definition: spec.Definition, NoGrow: spec.NoGrow}
	settings, warnings := ReadSettings(spec.ID, spec.Tags)
	g.Settings, g.Spot = settings, spec.Spot
	fleet.Warnings = append(fleet.Warnings, warnings...)
	if spec.Node != nil {
		g.Template = spec.Node.Node(spec.ID + "-template")
		g.Template.GPUType = cmp.Or(spec.Node.Labels[p.gpuLabel], g.Template.GPUType)
	}
	if IsPrice(spec.HourlyPrice) {
		g.Price.Hourly = spec.HourlyPrice
	} else {
		fleet.Warnings = append(fleet.Warnings, *Finding(ReasonSettingIgnored, "",
			"the price %v of %s is no amount, so an estimate stands in", spec.HourlyPrice, spec.ID))
	}
	return g
}
