package azure

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// current reads a set and its VMs just before a write. It returns nil, and no error, for one that has gone.
func (p *Provider) current(ctx context.Context, name string) (*view, error) {
	p.update(name, func(l *ledger) { l.touched = time.Now() })
	s, err := p.api.getSet(ctx, name)
	if s == nil {
		return nil, err
	}
	if !p.selection.selects(s) {
		return nil, kit.Fail(cluster.Configuration, "the flags do not select %s", name)
	}
	if _, _, fault := p.selection.limitsOf(s); fault != nil {
		return nil, kit.Refuse(cluster.Configuration, fault)
	}
	vms, err := p.api.listVMs(ctx, s)
	if err != nil {
		return nil, err
	}
	return p.view(s, vms), nil
}

// Resize raises the capacity. It lowers a target without a write, since Azure would choose what to delete.
func (p *Provider) Resize(ctx context.Context, group string, from, to int) error {
	defer p.Poller.Wake()
	v, err := p.current(ctx, group)
	if v == nil {
		return cmp.Or[error](err, kit.Fail(cluster.Configuration, "there is no scale set %s", group))
	}
	if err := kit.CheckResize(group, from, to, v.target(), len(v.staying)); err != nil {
		return err
	}
	switch known := p.Known(group); { // only the Fleet knows of AKS's autoscaler
	case to <= from:
		p.update(group, func(l *ledger) { l.withdraw(from - to) })
		return nil
	case known.Fault != nil, v.noGrow() != nil:
		return kit.Refuse(cluster.Retry, cmp.Or(known.Fault, v.noGrow()))
	case v.mayStay > 0 && to+v.mayStay > known.Max: // Azure itself holds a set to no maximum
		return kit.Refuse(cluster.Retry, kit.UnclearWrite())
	case v.etag == "":
		return kit.Fail(cluster.Other, "Azure gave no ETag for %s, so a write might undo another's", group)
	}
	capacity := v.capacityFor(to - from)
	var reply *http.Response
	// Unlike a PUT, a PATCH cannot bring back a set that has just been deleted.
	_, err = p.api.sets.BeginUpdate(policy.WithCaptureResponse(ctx, &reply), p.api.resourceGroup, v.name,
		armcompute.VirtualMachineScaleSetUpdate{SKU: &armcompute.SKU{Name: v.sku.Name, Tier: v.sku.Tier, Capacity: new(int64(capacity))}},
		&armcompute.VirtualMachineScaleSetsClientBeginUpdateOptions{IfMatch: &v.etag})
	var operation string
	if err != nil {
		err = p.api.failure(setAction+"write", err)
	} else if u, bad := url.Parse(reply.Header.Get("Azure-AsyncOperation")); bad == nil && u.Path != "" {
		operation = u.RequestURI() // the token goes to no other host than ours
	}
	if kit.MayHaveHappened(err) {
		p.update(group, func(l *ledger) { l.noteOrder(v, capacity, operation, err != nil) })
	}
	return err
}

// Remove deletes VMs by ID, which lowers the capacity by itself. Placeholders are only forgotten.
func (p *Provider) Remove(ctx context.Context, group string, instances []string) error {
	defer p.Poller.Wake()
	p.update(group, func(l *ledger) {
		l.placeholders = slices.DeleteFunc(l.placeholders, func(in cluster.Instance) bool { return slices.Contains(instances, in.ID) })
	})
	nodes, err := p.BeforeRemoval(ctx, p.config.Cluster)
	if err != nil {
		return err
	}
	v, err := p.current(ctx, group)
	if v == nil {
		return err
	}
	// An unclear deletion is sent again: by ID, a second one can take nothing more.
	doomed := slices.DeleteFunc(slices.Concat(v.staying, v.going), func(m vm) bool {
		return !slices.Contains(instances, m.id) || m.state == "deleting" || !v.unclear && slices.Contains(v.going, m)
	})
	known := p.Known(group)
	for _, m := range doomed {
		if why := cmp.Or(known.Fault, known.NoShrink, m.keep()); why != nil && !slices.Contains(v.going, m) {
			return kit.Refuse(cluster.Retry, why)
		}
		if err := nodes.InUse(m.providerID, m.hostname); err != nil {
			return err
		}
	}
	return p.delete(ctx, v.name, doomed, p.config.ForceDelete)
}

func (p *Provider) delete(ctx context.Context, set string, vms []vm, force bool) error {
	if len(vms) == 0 {
		return nil
	}
	var ids armcompute.VirtualMachineScaleSetVMInstanceRequiredIDs
	for _, m := range vms {
		ids.InstanceIDs = append(ids.InstanceIDs, &m.instanceID)
	}
	_, err := p.api.sets.BeginDeleteInstances(ctx, p.api.resourceGroup, set, ids,
		&armcompute.VirtualMachineScaleSetsClientBeginDeleteInstancesOptions{ForceDeletion: &force})
	if err != nil {
		f := p.api.failure(setAction+"delete/action", err)
		switch gone := strings.Contains(f.Message, "not an active"); {
		case force && f.Code == "OperationNotAllowed": // as on a dedicated host
			return p.delete(ctx, set, vms, false)
		case gone && len(vms) > 1: // one that has gone spoils the batch
			half := len(vms) / 2
			return cmp.Or(p.delete(ctx, set, vms[:half], force), p.delete(ctx, set, vms[half:], force))
		case gone:
			err = nil
		default:
			err = f
		}
	}
	if kit.MayHaveHappened(err) {
		p.update(set, func(l *ledger) { l.noteDeletion(vms, err != nil) })
	}
	return err
}
