package gce

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/api/compute/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const (
	batchSize        = 1000 // the most machines that one request may name
	sendTries        = 3
	operationTimeout = 20 * time.Second
)

// writable returns a group that is ours and sound.
func (p *Provider) writable(ctx context.Context, id string) (*mig, error) {
	p.mu.Lock()
	unread := p.ours == nil
	p.mu.Unlock()
	if unread {
		if _, err := p.Fleet(ctx); err != nil {
			return nil, err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch m := p.ours[id]; {
	case m == nil:
		return nil, misconfigured("", "%s is not one of this cluster's groups", id)
	case m.fault != nil:
		return nil, kit.Refuse(cluster.Configuration, m.fault)
	default:
		return m, nil
	}
}

// Resize checks the target against a fresh read, since the API has no conditional write. It adds machines by name,
// so that a race with another writer cannot shrink the group.
func (p *Provider) Resize(ctx context.Context, id string, from, to int) error {
	m, err := p.writable(ctx, id)
	if err != nil {
		return err
	}
	defer p.wrote(m.ref)
	// Taken first: a refresh may drop a change on the strength of a read that is newer than ours.
	p.mu.Lock()
	changes := p.unseen[m.ref]
	p.mu.Unlock()
	live, err := p.api.group(ctx, m.ref)
	if err != nil {
		return err
	}
	list, err := p.api.members(ctx, m.ref)
	if err != nil {
		return err
	}
	members := membersOf(list)
	instances, target := overlay(live, members, changes, time.Now())
	switch {
	case live.Id != m.Id:
		return kit.Fail(cluster.Retry, "%s has been replaced by another group of that name", m.ref.name)
	case target != from:
		return kit.Fail(cluster.Retry, "the target of %s is now %d, not %d", m.ref.name, target, from)
	case to > from && m.noGrow != nil:
		return kit.Refuse(cluster.Configuration, m.noGrow)
	case to > from && m.isSlice():
		return p.growSlice(ctx, m, to)
	case to >= from:
		return p.create(ctx, m, p.newNames(baseName(live), to-from, members))
	case to < kit.Alive(instances):
		return kit.Fail(cluster.Other, "%s has %d machines, and a target of %d would let Compute Engine choose which to delete",
			m.ref.name, kit.Alive(instances), to)
	}
	return orNil(p.send(ctx, m.ref, "lowering the target of ", func(requestID string) (*compute.Operation, error) {
		return p.api.resize(ctx, m.ref, requestID, to-int(live.TargetSuspendedSize))
	}))
}

func (p *Provider) newNames(base string, n int, members []member) (names []string) {
	taken := sets.New[string]()
	for _, vm := range members {
		taken.Insert(vm.Hostname)
	}
	for len(names) < n {
		if name := base + "-" + p.random(4); !taken.Has(name) {
			taken.Insert(name)
			names = append(names, name)
		}
	}
	return names
}

func (p *Provider) create(ctx context.Context, m *mig, names []string) error {
	for batch := range slices.Chunk(names, batchSize) {
		f := p.send(ctx, m.ref, "adding machines to ", func(requestID string) (*compute.Operation, error) {
			return p.api.create(ctx, m.ref, requestID, batch)
		})
		if f == nil || f.Kind == cluster.Unclear {
			var added []kit.Change
			for _, name := range batch {
				id := ref{location(m.ref, m.manager), name}.providerID()
				made := cluster.Instance{ID: id, ProviderID: id, Hostname: name}
				added = append(added, kit.Change{Instance: made, Unclear: f != nil})
			}
			p.wrote(m.ref, added...)
		}
		if f != nil {
			return f
		}
	}
	return nil
}

// Remove leaves the target to deleteInstances, which lowers it once for each machine that it had not yet let go.
func (p *Provider) Remove(ctx context.Context, id string, instances []string) error {
	m, err := p.writable(ctx, id)
	if err != nil {
		return err
	}
	defer p.wrote(m.ref)
	list, err := p.api.members(ctx, m.ref)
	if err != nil && kit.FailureOf(err).Code == notFound {
		return nil // they went with their group
	} else if err != nil {
		return err
	}
	wanted := sets.New(instances...)
	members := membersOf(list)
	doomed := slices.DeleteFunc(slices.Clone(members), func(vm member) bool {
		return !wanted.Has(vm.ID) || vm.State == cluster.Deleting
	})
	if len(doomed) > 0 && m.isSlice() {
		return p.removeSlice(ctx, m, members, doomed)
	}
	for batch := range slices.Chunk(doomed, batchSize) {
		var urls []string
		for _, vm := range batch {
			urls = append(urls, vm.url)
		}
		if f := p.send(ctx, m.ref, "deleting machines of ", func(requestID string) (*compute.Operation, error) {
			return p.api.remove(ctx, m.ref, requestID, urls)
		}); f != nil {
			return f
		}
		p.wrote(m.ref, deletions(batch)...)
	}
	return nil
}

func orNil(f *cluster.Failure) error {
	if f == nil {
		return nil
	}
	return f
}

// send makes a write and waits for the group to accept it. After an unclear reply it asks again under the same
// request ID, which returns the first operation if there was one.
func (p *Provider) send(
	ctx context.Context, group ref, doing string, call func(requestID string) (*compute.Operation, error),
) *cluster.Failure {
	requestID, doing := string(uuid.NewUUID()), doing+group.name
	var unclear *cluster.Failure
	for try := 1; ; try++ {
		if err := p.mayWrite(); err != nil {
			return cmp.Or(unclear, &cluster.Failure{Kind: cluster.Retry, Message: doing + ": " + err.Error()})
		}
		op, err := call(requestID)
		if err == nil {
			return p.await(ctx, group.place, op, doing)
		}
		f := failureOf(err, "instanceGroupManagers.update", doing)
		if f.Kind == cluster.Unclear {
			unclear = f
		} else if unclear == nil {
			return f
		}
		// A refusal of the second request says nothing about the first.
		if try == sendTries || !kit.Sleep(ctx, time.Duration(try)*p.pace.busy/10) {
			return unclear
		}
	}
}

func (p *Provider) await(ctx context.Context, at place, op *compute.Operation, doing string) *cluster.Failure {
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	for name, first := op.Name, true; op.Status != "DONE"; first = false {
		if !first && !kit.Sleep(ctx, p.pace.busy/10) {
			return &cluster.Failure{Kind: cluster.Unclear, Message: doing + ": operation " + name + " has not finished"}
		}
		next, err := p.api.wait(ctx, ref{at, name})
		if err == nil {
			op = next
		} else if f := failureOf(err, "zoneOperations.get", doing); f.Kind != cluster.Retry && f.Kind != cluster.Unclear {
			return &cluster.Failure{Kind: cluster.Unclear, Code: f.Code, Message: f.Message, Fix: f.Fix}
		}
	}
	if op.Error == nil || len(op.Error.Errors) == 0 {
		return nil
	}
	var all []cloudError
	for _, e := range op.Error.Errors {
		all = append(all, cloudError{e.Code, e.Message})
	}
	f := combined(all)
	f.Message = doing + ": " + f.Message
	return f
}
