package kit

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// current reads a group just before a write. It returns the Fleet's group, the machines that the cloud lists, and our
// changes from before that list.
func (p *cloudProvider) current(ctx context.Context, id string) (*cluster.Group, []cluster.Instance, []Change, error) {
	fleet, err := p.Fleet(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	g := FindGroup(fleet, id)
	if g == nil {
		return nil, nil, nil, Fail(cluster.Configuration, "there is no group %s", id)
	}
	p.mu.Lock()
	changes := p.writes[id]
	p.mu.Unlock()
	listed, err := p.list(ctx, id)
	return g, listed, changes, err
}

// send makes one write, if this process may.
func (p *cloudProvider) send(ctx context.Context, doing string, write func(context.Context) error) error {
	if err := p.mayWrite(); err != nil {
		return Fail(cluster.Retry, "%s: %v", doing, err)
	}
	return p.call(ctx, doing, write)
}

func (p *cloudProvider) record(group string, c Change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writes.Add(group, ChangeLife, c)
}

// Resize creates machines one after another, and stops at the first failure. Each is a machine of the group from then
// on, so none is ever left to withdraw by number.
func (p *cloudProvider) Resize(ctx context.Context, group string, from, to int) error {
	defer p.poller.Wake()
	g, listed, changes, err := p.current(ctx, group)
	if err != nil {
		return err
	}
	switch _, target := Overlay(listed, changes, time.Now()); {
	case target != from:
		return Fail(cluster.Retry, "%s has %d machines, not %d", group, target, from)
	case to < from:
		return Fail(cluster.Other, "%s shrinks only by the removal of named machines", group)
	case to > from && g.NoGrow != nil:
		return Refuse(cluster.Configuration, g.NoGrow)
	}
	p.mu.Lock()
	owner := p.identity.Owner
	p.mu.Unlock()
	for range to - from {
		name := fmt.Sprintf("%s-%012x", group, rand.Int64N(1<<48))
		err := p.send(ctx, "creating "+name, func(ctx context.Context) error { return p.cloud.Create(ctx, group, name, owner) })
		if err == nil || KindOf(err) == cluster.Unclear { // an unclear create counts as made
			made := cluster.Instance{ID: name, Hostname: name, Owner: owner, Created: time.Now()}
			p.record(group, Change{Instance: made, Unclear: err != nil})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes those of the machines that the group lists just now, and that are not going already.
func (p *cloudProvider) Remove(ctx context.Context, group string, instances []string) error {
	defer p.poller.Wake()
	_, listed, changes, err := p.current(ctx, group)
	if err != nil {
		return err
	}
	all, _ := Overlay(listed, changes, time.Now())
	var names, providerIDs []string
	var refused error
	for _, in := range all {
		switch {
		case !slices.Contains(instances, in.ID), in.State == cluster.Deleting:
		case in.Keep != nil:
			refused = Refuse(cluster.Other, in.Keep)
		case FindInstance(listed, in.ID) == nil: // a delete might overtake the create, and pass for done
			refused = Fail(cluster.Retry, "%s has been asked for, and is not listed yet", in.ID)
		default:
			names = append(names, in.ID)
			providerIDs = append(providerIDs, in.ProviderID)
		}
	}
	if err := CheckDrained(ctx, p.cluster, "machine", providerIDs); err != nil {
		return err
	}
	for _, name := range names {
		err := p.send(ctx, "deleting "+name, func(ctx context.Context) error { return p.cloud.Delete(ctx, group, name) })
		if err != nil {
			return err
		}
		p.record(group, Change{Instance: cluster.Instance{ID: name}, Deleted: true})
	}
	return refused
}
