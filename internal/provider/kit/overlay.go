package kit

import (
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// ChangeLife is how long a write is believed while no read shows it, and how long an unclear one may still land.
const ChangeLife = 2 * time.Minute

// Change is a write of ours that no read has shown yet.
type Change struct {
	// Instance is the machine that was created, as it is to be listed meanwhile. Of a deleted one only the ID matters.
	Instance cluster.Instance
	Deleted  bool
	// Size, in place of an Instance, says that a group which grows and shrinks as a whole is to have so many machines.
	Size int
	// Unclear says that the write got no clear answer.
	Unclear bool
	// Until is when the write is taken never to have happened.
	Until time.Time
}

// Overlay returns a group's machines with our changes laid over them, and the target that results. For example, with
// a and b listed, c created and a deleted, it returns a (Deleting), b and c (Creating), and a target of 2.
func Overlay(listed []cluster.Instance, changes []Change, now time.Time) (instances []cluster.Instance, target int) {
	instances = slices.Clone(listed)
	index := make(map[string]int, len(instances))
	for i := range instances {
		index[instances[i].ID] = i
	}
	for _, c := range changes {
		switch i, isListed := index[c.Instance.ID]; {
		case now.After(c.Until):
		case c.Size > 0:
			target = c.Size
		case c.Deleted && isListed:
			target = 0 // a group that was given a Size goes as a whole
			instances[i].State, instances[i].Failure = cluster.Deleting, nil
		case !c.Deleted && !isListed:
			index[c.Instance.ID] = len(instances)
			c.Instance.State = cluster.Creating
			instances = append(instances, c.Instance)
		}
	}
	return instances, max(target, Alive(instances))
}

// ReasonTargetUnsettled means that a group's size is in doubt, so that it does not shrink.
const ReasonTargetUnsettled cluster.Reason = "TargetUnsettled"

// Unsettled is the NoShrink of a group with a change that may never take effect, or nil. Such a machine counts as
// made, so that it is not asked for twice, but the group's minimum must not rest on it.
func Unsettled(changes []Change, now time.Time) *cluster.Finding {
	for _, c := range changes {
		if c.Unclear && !now.After(c.Until) {
			return Finding(ReasonTargetUnsettled, "", "the request for machine %s got no clear answer", c.Instance.Hostname)
		}
	}
	return nil
}

// Listing is one read of a group.
type Listing struct {
	Began     time.Time
	Instances []cluster.Instance
	// Size is the group's own target, if it has one.
	Size int
	// Failed says that the read did not work, so that it confirms nothing.
	Failed bool
}

// Unconfirmed returns those of the changes that a listing does not show, and that have not expired.
func (l Listing) Unconfirmed(changes []Change) []Change {
	states := make(map[string]cluster.InstanceState, len(l.Instances))
	for _, in := range l.Instances {
		states[in.ID] = in.State
	}
	deleted := map[string]bool{}
	for _, c := range changes {
		deleted[c.Instance.ID] = deleted[c.Instance.ID] || c.Deleted
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c Change) bool {
		state, listed := states[c.Instance.ID]
		shown := listed
		if c.Size > 0 {
			shown = max(l.Size, len(l.Instances)) >= c.Size
		} else if deleted[c.Instance.ID] {
			shown = !listed || state == cluster.Deleting
		}
		return shown && !l.Failed || l.Began.After(c.Until)
	})
}

// Writes holds each group's changes, under its owner's lock. Take a group's changes before reading the group, never
// after: in between, a refresh may drop one on the strength of a newer read, and it would then be in neither.
type Writes[K comparable] map[K][]Change

// Add records changes that are believed for so long.
func (w Writes[K]) Add(group K, life time.Duration, changes ...Change) {
	for _, c := range changes {
		c.Until = time.Now().Add(life)
		w[group] = append(w[group], c)
	}
}

// Settle replaces the changes that a refresh took by those of them that are left. Any that were added since then stay.
func (w Writes[K]) Settle(group K, taken, left []Change) {
	w[group] = slices.Concat(left, w[group][len(taken):])
	if len(w[group]) == 0 {
		delete(w, group)
	}
}

// Count returns how many of the machines are in a state.
func Count(instances []cluster.Instance, state cluster.InstanceState) (n int) {
	for i := range instances {
		if instances[i].State == state {
			n++
		}
	}
	return n
}

// Alive counts the machines that are not being deleted. That is the target of a group which stores none.
func Alive(instances []cluster.Instance) int {
	return len(instances) - Count(instances, cluster.Deleting)
}

// FindGroup returns nil if the Fleet has no such group.
func FindGroup(fleet *cluster.Fleet, id string) *cluster.Group {
	if i := slices.IndexFunc(fleet.Groups, func(g *cluster.Group) bool { return g.ID == id }); i >= 0 {
		return fleet.Groups[i]
	}
	return nil
}

// FindInstance returns nil if there is no such machine.
func FindInstance(instances []cluster.Instance, id string) *cluster.Instance {
	if i := slices.IndexFunc(instances, func(in cluster.Instance) bool { return in.ID == id }); i >= 0 {
		return &instances[i]
	}
	return nil
}
