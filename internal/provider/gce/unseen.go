package gce

import (
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

func deletions(members []member) (changes []kit.Change) {
	for _, vm := range members {
		changes = append(changes, kit.Change{Instance: vm.Instance, Deleted: true})
	}
	return changes
}

// overlay returns a group's machines and target with our changes laid over them.
func overlay(
	m *manager, members []member, changes []kit.Change, now time.Time,
) (instances []cluster.Instance, target int) {
	for _, vm := range members {
		if !vm.stopped {
			instances = append(instances, vm.Instance)
		}
	}
	if len(changes) == 0 {
		return instances, int(m.TargetSize + m.TargetSuspendedSize)
	}
	// The size and the list are two reads, and only the list can tell which of our changes it has.
	return kit.Overlay(instances, changes, now)
}

// stillUnseen returns those of a group's changes that this refresh has not accounted for.
func (r *refresh) stillUnseen(group ref) []kit.Change {
	m := r.seen[group]
	if m == nil {
		return nil
	}
	listing := kit.Listing{Began: r.began, Size: int(m.TargetSize), Failed: m.read.IsZero()}
	for _, vm := range m.members {
		listing.Instances = append(listing.Instances, vm.Instance)
	}
	return listing.Unconfirmed(r.changes[group])
}

// wrote has the next Fleet read a group again, and count on these changes until it sees them.
func (p *Provider) wrote(group ref, changes ...kit.Change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.poller.Invalidate()
	p.written[group] = true
	p.unseen.Add(group, p.pace.unseen, changes...)
	if slices.ContainsFunc(changes, func(c kit.Change) bool { return !c.Deleted }) {
		p.grown[group] = true
	}
}
