package gce

import (
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// change is a machine that we have bought or deleted, and that no read has yet shown to be so.
type change struct {
	id      string
	deleted bool
	size    int       // in place of an ID: a slice is to have so many machines, which it names itself
	until   time.Time // when it is taken never to have happened
}

func deletions(members []member) (changes []change) {
	for _, vm := range members {
		changes = append(changes, change{id: vm.ID, deleted: true})
	}
	return changes
}

// overlay returns a group's machines and target with our changes laid over them.
func overlay(m *manager, members []member, changes []change, now time.Time) (instances []cluster.Instance, target int) {
	at := make(map[string]int, len(members))
	for _, vm := range members {
		if !vm.stopped {
			at[vm.ID], instances = len(instances), append(instances, vm.Instance)
		}
	}
	if len(changes) == 0 {
		return instances, int(m.TargetSize + m.TargetSuspendedSize)
	}
	for _, c := range changes {
		switch i, listed := at[c.id]; {
		case now.After(c.until):
		case c.size > 0:
			target = c.size
		case c.deleted && listed:
			target = 0 // a slice goes as a whole
			instances[i].State, instances[i].Failure = cluster.Deleting, nil
		case !c.deleted && !listed:
			at[c.id] = len(instances)
			instances = append(instances, cluster.Instance{ID: c.id, ProviderID: c.id, Hostname: lastSegment(c.id), State: cluster.Creating})
		}
	}
	// The size and the list are two reads, and only the list can tell which of our changes it has.
	return instances, max(target, alive(instances))
}

func alive(instances []cluster.Instance) (n int) {
	for i := range instances {
		if instances[i].State != cluster.Deleting {
			n++
		}
	}
	return n
}

// stillUnseen returns those of a group's changes that this refresh has not accounted for.
func (r *refresh) stillUnseen(group ref) []change {
	m := r.seen[group]
	if m == nil {
		return nil
	}
	states := make(map[string]cluster.InstanceState, len(m.members))
	for _, vm := range m.members {
		states[vm.ID] = vm.State
	}
	deleted := map[string]bool{}
	for _, c := range r.changes[group] {
		deleted[c.id] = deleted[c.id] || c.deleted
	}
	return slices.DeleteFunc(slices.Clone(r.changes[group]), func(c change) bool {
		state, listed := states[c.id]
		shown := listed
		if c.size > 0 {
			shown = int(m.TargetSize) >= c.size || len(m.members) >= c.size
		} else if deleted[c.id] {
			shown = !listed || state == cluster.Deleting
		}
		return shown && !m.read.IsZero() || r.began.After(c.until)
	})
}

// wrote has the next Fleet read a group again, and count on these changes until it sees them.
func (p *Provider) wrote(group ref, changes ...change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.written[group] = true
	for _, c := range changes {
		c.until = time.Now().Add(p.pace.unseen)
		p.unseen[group] = append(p.unseen[group], c)
		p.grown[group] = p.grown[group] || !c.deleted
	}
}
