// Package displaced follows evicted pods to their replacements. [Replacement] finds the new pod, and [Watch]
// notices one that the scheduler refuses.
package displaced

import (
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const (
	// EndMargin is how long a pod may outlast its grace period.
	EndMargin = 30 * time.Second
	// UnschedulableTime is how long the scheduler may refuse a replacement before the drains are called off.
	UnschedulableTime = 15 * time.Second
	// ClockSlack allows for creation times that are in whole seconds, and by another clock.
	ClockSlack = 2 * time.Second
)

// Watch holds the owners that have lost a pod. The zero value is empty.
type Watch struct {
	owners     map[cluster.Owner]*History
	stuckSince time.Time
}

// History is the evictions of one owner's pods.
type History struct {
	first time.Time
	last  *cluster.Pod
	// bound is how many of its pods had a node before the first, if others were unschedulable even then. Otherwise it
	// is zero.
	bound int
}

// Before returns an owner's History as it is before an eviction, to be given to Evicted.
func (w *Watch) Before(s *cluster.Snapshot, owner cluster.Owner, now time.Time) *History {
	if h := w.owners[owner]; h != nil {
		return h
	}
	h := &History{first: now}
	if slices.ContainsFunc(s.Pending, func(p *cluster.Pod) bool { return p.Owner == owner && p.Unschedulable }) {
		h.bound = boundPods(s, owner)
	}
	return h
}

// Evicted notes a terminating pod whose replacement should find a place.
func (w *Watch) Evicted(p *cluster.Pod, before *History) {
	if w.owners == nil {
		w.owners = map[cluster.Owner]*History{}
	}
	if w.owners[p.Owner] == nil {
		w.owners[p.Owner] = before
	}
	w.owners[p.Owner].last = p
}

// Review reports whether a replacement is unschedulable. It returns one too, once that has lasted for
// UnschedulableTime with no evicted pod's end to wait for. Before is told of the times at which the answer may change.
func (w *Watch) Review(
	s *cluster.Snapshot, now time.Time, before func(time.Time) bool,
) (unschedulable bool, stuck *cluster.Pod) {
	for i := 0; i < len(s.Pending) && len(w.owners) > 0 && stuck == nil; i++ {
		p := s.Pending[i]
		h := w.owners[p.Owner]
		if h == nil || !p.Unschedulable || p.Created.Before(h.first.Add(-ClockSlack)) ||
			p.Created.After(h.last.Deadline.Add(EndMargin)) || h.madeUp(s) {
			continue
		}
		unschedulable = true
		if mayAwaitItsEnd := h.ending(s) && before(h.last.Deadline.Add(EndMargin)); !mayAwaitItsEnd {
			stuck = p
		}
	}
	if stuck == nil {
		w.stuckSince = time.Time{}
		return unschedulable, nil
	}
	if w.stuckSince.IsZero() {
		w.stuckSince = now
	}
	if before(w.stuckSince.Add(UnschedulableTime)) {
		return true, nil
	}
	return true, stuck
}

// ending reports whether the pod that was evicted last is still on its node.
func (h *History) ending(s *cluster.Snapshot) bool {
	n := s.Node(h.last.Node)
	return n != nil && slices.ContainsFunc(n.Pods, func(p *cluster.Pod) bool { return p.UID == h.last.UID })
}

// madeUp reports whether pods that were waiting already have taken the places of the evicted ones. They are ahead of
// the replacements in the scheduler's queue, and the workload is none the worse for it.
func (h *History) madeUp(s *cluster.Snapshot) bool {
	return h.bound > 0 && boundPods(s, h.last.Owner) >= h.bound
}

func boundPods(s *cluster.Snapshot, owner cluster.Owner) (n int) {
	for _, node := range s.Nodes {
		for _, p := range node.Pods {
			if p.Owner == owner && !p.Terminating() && !p.Released {
				n++
			}
		}
	}
	return n
}

// Replacement follows an evicted pod to the pod that its controller makes in its place. Nothing on the new pod says
// which it replaces, so an owner's next new pod is taken for the one of its oldest eviction.
type Replacement struct {
	Evicted *cluster.Pod
	Key     string // the new pod's, once it has been seen
}

// Claim takes a new pod for this replacement, if it still lacks one and the pod has the right owner.
func (r *Replacement) Claim(p *cluster.Pod) bool {
	if r.Key != "" || r.Evicted.Owner != p.Owner {
		return false
	}
	r.Key = p.Key
	return true
}
