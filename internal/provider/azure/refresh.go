package azure

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// reading is the work on one set during a refresh. Those of different sets run in parallel.
type reading struct {
	*view
	*kit.Reader

	p      *Provider
	unread bool // its VMs are from an earlier listing
}

// read is one refresh. Only the listing of the sets can make it fail.
func (p *Provider) read(ctx context.Context, _ time.Time) (*cluster.Fleet, time.Duration, error) {
	all, err := p.api.listSets(ctx)
	if err != nil {
		return nil, 0, err
	}
	slices.SortFunc(all, func(a, b *scaleSet) int { return cmp.Compare(strings.ToLower(a.name), strings.ToLower(b.name)) })
	selected := slices.DeleteFunc(slices.Clone(all), func(s *scaleSet) bool { return !p.selection.selects(s) })
	// Pages may overlap.
	selected = slices.CompactFunc(selected, func(a, b *scaleSet) bool { return strings.EqualFold(a.name, b.name) })
	fleet, life := kit.ReadGroups(p.Base, "scale set", selected, func(s *scaleSet, r *kit.Reader) {
		s.owner = s.ownerAmong(all)
		(&reading{view: &view{scaleSet: s}, Reader: r, p: p}).describe(ctx)
	})
	fleet.GPULabel = gpuLabel
	fleet.Warnings = append(p.selection.warnings(all, p.api.resourceGroup), fleet.Warnings...)
	return fleet, life, nil
}

// changing reports whether VMs are coming or going.
func (v *view) changing() bool {
	creating := slices.ContainsFunc(v.staying, func(m vm) bool { return m.state == "creating" })
	return creating || v.missing+v.counted+len(v.going) > 0
}

// interval is how soon the set may have news. An operation may be read 45 times, and then 15 times a minute.
func (r *reading) interval() time.Duration {
	switch {
	case r.changing() && r.sinceOrder < time.Minute, r.held:
		return r.p.Eager
	case r.changing(), r.unread:
		return r.p.Busy
	}
	return r.p.Idle
}

func (r *reading) describe(ctx context.Context) {
	r.followOrder(ctx) // first, so that the listing shows all that the operation did
	vms, err := r.listVMs(ctx)
	r.view, r.unread = r.p.view(r.scaleSet, vms), err != nil
	if r.changing() {
		r.p.update(r.name, func(l *ledger) { l.listing.stamp = "" })
	}
	g := &cluster.Group{
		ID: r.name, Target: r.target(), Instances: r.instances(), Owner: r.owner, NoGrow: r.noGrow(), NoShrink: r.noShrink(),
	}
	r.Group = g
	r.ReadAgain(r.interval())
	for _, m := range r.stopped {
		why := kit.Finding(kit.ReasonStandbyMachine, "", "%s keeps VM %s deallocated", r.name, m.id)
		r.Strays = append(r.Strays, cluster.Stray{Instance: r.instance(m), Why: *why})
	}
	if g.Min, g.Max, g.Fault = r.p.selection.limitsOf(r.scaleSet); g.Fault != nil {
		return
	}
	if r.unread {
		g.Fault = kit.Fault(kit.ReasonGroupUnreadable, kit.FailureOf(err).Fix, "%v", err)
	}
	if of(r.Overprovision) {
		r.Warn(kit.Finding(ReasonOverprovisioned, "turn it off with az vmss update --set overprovision=false",
			"%s overprovisions, so Azure may delete a spare VM that has already become a node", r.name))
	}
	r.define(ctx)
}

// listVMs keeps a listing while nothing hints at a change. After a failure it returns the last one.
func (r *reading) listVMs(ctx context.Context) ([]vm, error) {
	now := listing{stamp: fmt.Sprint(r.etag, r.capacity, r.state), at: time.Now()}
	var last listing
	var touched time.Time
	r.p.update(r.name, func(l *ledger) { last, touched = l.listing, l.touched })
	life := r.p.vmLife
	if r.spot() { // an eviction need not show on the set
		life = min(life, r.p.Idle/2)
	}
	if last.stamp == now.stamp && last.at.After(touched) && time.Since(last.at) < life {
		return last.vms, nil
	}
	var err error
	if now.vms, err = r.p.api.listVMs(ctx, r.scaleSet); err != nil {
		now.vms, now.stamp = last.vms, ""
	}
	r.p.update(r.name, func(l *ledger) { l.listing = now })
	return now.vms, err
}

// followOrder reads the operation of a scale-up whose VMs are not listed yet. Listed ones carry their own failures.
func (r *reading) followOrder(ctx context.Context) {
	var o order
	r.p.update(r.name, func(l *ledger) { o = l.order })
	if o.operation == "" || o.awaited == 0 {
		return
	}
	type operation struct {
		Status string
		Error  refusal
	}
	l := kit.Lookup{
		Permission: compute + "locations/operations/read", Key: o.operation,
		Without: "a scale-up that fails before it makes a VM gives no reason",
	}
	op, err := kit.Read(ctx, r.Reader, l, func(ctx context.Context) (op operation, _ time.Duration, err error) {
		err = r.p.api.get(ctx, o.operation, &op)
		return op, 0, err
	})
	r.p.update(r.name, func(l *ledger) {
		switch status := strings.ToLower(op.Status); {
		case l.order.operation != o.operation, kit.KindOf(err) == cluster.Retry:
		case status == "inprogress":
			l.order.until = time.Now().Add(kit.ChangeLife)
		case status == "succeeded":
			l.order.operation, l.order.until = "", time.Now().Add(lagTime)
		case status == "failed" && op.Error.Code != "OperationPreempted":
			l.order.operation, l.order.failure = "", op.Error.failure(cluster.Other, "")
		default: // it cannot be read, or a later write has taken it over
			l.order.operation = ""
		}
	})
}
