package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster/podspec"
)

type podEntry struct {
	pod     *Pod
	class   *classEntry
	resize  *corev1.Pod // its sizes during an in-place resize, which each server version measures in its own way
	evicted bool        // its Deadline is ours, since the watch has yet to show one
}

func (s *Store) putPod(o *corev1.Pod) Change {
	key := keyOf(&o.ObjectMeta)
	if finished(o) && o.Spec.NodeName != "" && o.DeletionTimestamp == nil {
		return max(s.removePod(key), quietly(s.finished.put(key, NewFinishedPod(o))))
	}
	change := quietly(s.finished.remove(key))
	if finished(o) || o.Spec.NodeName == "" && o.DeletionTimestamp != nil {
		return max(change, s.removePod(key))
	}
	old, existed := s.pods[key]
	e := podEntry{class: s.classes.acquire(o), resize: podspec.Resize(o)}
	p := podOf(o, key, &e.class.Class)
	p.Holds = holds(p.Class, e.resize, s.version)
	e.pod = &p
	if existed && old.evicted && old.pod.UID == p.UID && !p.Terminating() {
		p.Deadline, e.evicted = old.pod.Deadline, true
	}
	same := existed && samePod(old.pod, &p)
	if same && old.pod.Status.Equal(p.Status) {
		s.classes.release(old.class)
		e.pod = old.pod
		s.pods[old.pod.Key] = e
		return Unchanged
	}

	if existed {
		s.unplace(old.pod)
		s.classes.release(old.class)
	}
	s.place(&p)
	s.pods[key] = e
	if was := old.pod; p.Node == "" && !p.Daemon &&
		(!existed || was.UID != p.UID || was.Class != p.Class || p.Unschedulable && !was.Unschedulable) {
		return Demand
	}
	if existed && old.pod.Unschedulable && old.pod.Node == "" && p.Node != "" {
		return Served
	}
	if same {
		return Quiet
	}
	return Changed
}

func quietly(c Change) Change { return min(c, Quiet) }

// Pod returns the live pod with this key, or nil.
func (s *Store) Pod(key string) *Pod { return s.pods[key].pod }

// Pending is the Snapshot's, without the cost of the rest.
func (s *Store) Pending() []*Pod { return s.pending.share() }

func (s *Store) podShelf() shelf {
	return shelf{
		func() []string { return append(keysOf(s.pods)(), keysOf(s.finished.rows)()...) },
		func(key string) Change { return max(s.removePod(key), quietly(s.finished.remove(key))) },
	}
}

// samePod leaves Status aside.
func samePod(a, b *Pod) bool {
	c := *b
	c.Holds, c.Status = a.Holds, a.Status
	return *a == c && a.Holds.Equal(*b.Holds)
}

func (s *Store) removePod(key string) Change {
	e, ok := s.pods[key]
	if !ok {
		return Unchanged
	}
	delete(s.pods, key)
	s.unplace(e.pod)
	s.classes.release(e.class)
	return Changed
}

// place files a pod under its node or in the queue.
func (s *Store) place(p *Pod) {
	if p.Node == "" {
		s.pending.added.Insert(p)
		return
	}
	n := s.nodes.entry(p.Node).edit()
	p.Node = n.Name // one string for all of the node's pods
	n.Pods = slices.Insert(n.Pods, podIndex(n.Pods, p.Key), p)
	n.Requested = n.Requested.Plus(*p.Holds, 1)
	s.nodes.bound++
}

func (s *Store) unplace(p *Pod) {
	if p.Node == "" {
		s.pending.remove(p)
		return
	}
	e := s.nodes.entries[p.Node]
	n := e.edit()
	i := podIndex(n.Pods, p.Key)
	if n.Pods = slices.Delete(n.Pods, i, i+1); len(n.Pods) == 0 {
		n.Pods = nil
	}
	n.Requested = n.Requested.Plus(*p.Holds, -1)
	s.nodes.bound--
	s.nodes.prune(e)
}

func podIndex(sorted []*Pod, key string) int {
	i, _ := slices.BinarySearchFunc(sorted, key, func(p *Pod, key string) int { return strings.Compare(p.Key, key) })
	return i
}

// amend replaces an entry's pod with a changed copy.
func (s *Store) amend(e podEntry, changed Pod) {
	s.unplace(e.pod)
	e.pod = &changed
	s.place(e.pod)
	s.pods[changed.Key] = e
}

func (d Evicted) apply(s *Store) Change {
	if p := s.finished.rows[d.Key]; p != nil && p.UID == d.UID {
		return quietly(s.finished.remove(d.Key))
	}
	e, ok := s.pods[d.Key]
	if !ok || e.pod.UID != d.UID || e.pod.Node == "" || e.pod.Terminating() || d.Deadline.IsZero() {
		return Unchanged
	}
	p := *e.pod
	p.Deadline, e.evicted = d.Deadline.UTC(), true
	s.amend(e, p)
	return Changed
}

func (d VersionSeen) apply(s *Store) Change {
	if s.version == d.Version {
		return Unchanged
	}
	s.version = d.Version
	for _, e := range s.pods {
		if e.resize != nil {
			p := *e.pod
			p.Holds = holds(p.Class, e.resize, s.version)
			s.amend(e, p)
		}
	}
	return Changed
}

// queue keeps the pending pods in the scheduler's order, sorting only those that are new since the last Snapshot.
type queue struct {
	sorted         []*Pod // as last shared
	added, removed sets.Set[*Pod]
}

func newQueue() queue { return queue{added: sets.New[*Pod](), removed: sets.New[*Pod]()} }

func (q *queue) remove(p *Pod) {
	if q.added.Has(p) {
		q.added.Delete(p)
	} else {
		q.removed.Insert(p)
	}
}

func (q *queue) share() []*Pod {
	if len(q.added)+len(q.removed) == 0 {
		return q.sorted
	}
	merged := make([]*Pod, 0, len(q.sorted)+len(q.added)-len(q.removed))
	rest := q.sorted
	if len(q.removed) > 0 {
		rest = slices.DeleteFunc(slices.Clone(rest), q.removed.Has)
	}
	for _, p := range slices.SortedFunc(maps.Keys(q.added), queueOrder) {
		i, _ := slices.BinarySearchFunc(rest, p, queueOrder)
		merged, rest = append(append(merged, rest[:i]...), p), rest[i:]
	}
	*q = newQueue()
	merged = append(merged, rest...)
	q.sorted = merged
	return q.sorted
}

func queueOrder(a, b *Pod) int {
	if c := cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Created.Compare(b.Created)); c != 0 {
		return c
	}
	return strings.Compare(a.Key, b.Key)
}
