package cluster

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// nodeEntry gathers all that belongs to one node name, in whatever order it comes.
type nodeEntry struct {
	node     *Node
	present  bool // the Node object exists; otherwise node only holds what waits for it
	shared   bool // a Snapshot holds node and its Pods
	revision revision
	sketch   *Sketch // of node, while it is shared
	table    *nodeTable
	ordered  bool // it is in the table's order
	position int  // there

	attachments map[string]Attachment // by VolumeAttachment, without handles
	reported    []Attachment          // status.volumesAttached
}

// edit returns the node, ready to be changed. Pods may be changed in place; every other slice or map must be replaced.
func (e *nodeEntry) edit() *Node {
	if e.shared {
		n := *e.node
		n.Pods = slices.Clone(n.Pods)
		e.node, e.shared = &n, false
		e.table.edited = append(e.table.edited, e)
	}
	return e.node
}

// revision places one version of a Node among the others. A number of zero is unknown.
type revision struct {
	uid    types.UID
	number uint64
}

// maxDeparted bounds the memory of deleted nodes, which is needed only for as long as a reply can be late.
const maxDeparted = 10_000

type nodeTable struct {
	entries  map[string]*nodeEntry
	order    []*nodeEntry // the present ones by name
	disorder bool         // some have come or gone since order was sorted
	rematch  bool         // some have come, gone or changed their identity since they were last tied to machines
	bound    int          // pods in all entries
	departed map[string]revision

	// What share last returned, and the entries that have changed since.
	nodes    []*Node
	sketches []*Sketch
	placed   int // pods on nodes
	edited   []*nodeEntry
}

func newNodeTable() nodeTable {
	return nodeTable{entries: map[string]*nodeEntry{}, departed: map[string]revision{}, disorder: true}
}

func (t *nodeTable) entry(name string) *nodeEntry {
	e := t.entries[name]
	if e == nil {
		e = &nodeEntry{node: &Node{Name: name}, table: t}
		t.entries[name] = e
	}
	return e
}

// prune forgets an entry that holds nothing.
func (t *nodeTable) prune(e *nodeEntry) {
	if n := e.node; !e.present && n.CSI == nil && len(n.Pods)+len(n.Slices)+len(e.attachments) == 0 {
		delete(t.entries, n.Name)
	}
}

// share returns the nodes by name, their sketches, and the number of pods that wait for theirs.
func (t *nodeTable) share() (nodes []*Node, sketches []*Sketch, orphans int) {
	switch {
	case t.disorder:
		t.sort()
	case len(t.edited) > 0:
		t.nodes, t.sketches = slices.Clone(t.nodes), slices.Clone(t.sketches)
		for _, e := range t.edited {
			if e.present {
				t.placed -= len(t.nodes[e.position].Pods)
				t.publish(e)
			}
		}
	}
	t.edited = nil
	return t.nodes, t.sketches, t.bound - t.placed
}

// sort starts the shared lists afresh.
func (t *nodeTable) sort() {
	t.disorder = false
	t.order = slices.DeleteFunc(t.order, func(e *nodeEntry) bool {
		e.ordered = e.present
		return !e.present
	})
	slices.SortFunc(t.order, func(a, b *nodeEntry) int { return strings.Compare(a.node.Name, b.node.Name) })
	t.nodes, t.sketches, t.placed = make([]*Node, len(t.order)), make([]*Sketch, len(t.order)), 0
	for i, e := range t.order {
		e.position = i
		t.publish(e)
	}
}

// publish puts an entry's node in the lists that are about to be shared.
func (t *nodeTable) publish(e *nodeEntry) {
	if !e.shared {
		e.node.Pods, e.sketch, e.shared = slices.Clip(e.node.Pods), sketchOf(e.node), true
	}
	t.nodes[e.position], t.sketches[e.position] = e.node, e.sketch
	t.placed += len(e.node.Pods)
}

// outdated reports whether a later version of this very node, or its deletion, has been seen. Another UID under the
// same name is never outdated, since revisions start again in a cluster that was rebuilt.
func (t *nodeTable) outdated(name string, r revision) bool {
	if r.number == 0 {
		return false
	}
	if gone := t.departed[name]; gone.uid == r.uid && r.number <= gone.number {
		return true
	}
	e := t.entries[name]
	return e != nil && e.present && e.revision.uid == r.uid && r.number < e.revision.number
}

func (s *Store) putNode(o *corev1.Node) Change {
	number, _ := strconv.ParseUint(o.ResourceVersion, 10, 64)
	r := revision{o.UID, number}
	if s.nodes.outdated(o.Name, r) {
		return Unchanged
	}
	e := s.nodes.entry(o.Name)
	if e.present && e.revision.uid != r.uid {
		s.nodes.depart(e)
		s.nodes.rematch = true
	}
	e.revision = r

	change := Unchanged
	if reported := reportedAttachments(o); !slices.Equal(reported, e.reported) {
		e.reported = reported
		change = s.attach(e)
	}
	old, n := e.node, NewNode(o)
	n.CSI, n.Attached, n.Slices, n.Pods, n.Requested = old.CSI, old.Attached, old.Slices, old.Pods, old.Requested
	if !e.present {
		s.nodes.arrive(e)
		s.nodes.rematch = true
	} else if reflect.DeepEqual(old, n) {
		return change
	}
	s.nodes.rematch = s.nodes.rematch || !sameIdentity(old, n)
	n.Pods = e.edit().Pods
	e.node = n
	if old.Notice == nil && n.Notice != nil {
		return Interrupted
	}
	return Changed
}

func (t *nodeTable) arrive(e *nodeEntry) {
	if !e.ordered {
		t.order = append(t.order, e)
	}
	e.present, e.ordered, t.disorder = true, true, true
}

func (t *nodeTable) depart(e *nodeEntry) {
	if len(t.departed) >= maxDeparted {
		clear(t.departed)
	}
	t.departed[e.node.Name] = e.revision
}

func (s *Store) removeNode(name string) Change {
	e := s.nodes.entries[name]
	if e == nil || !e.present {
		return Unchanged
	}
	s.nodes.depart(e)
	e.present, s.nodes.disorder, s.nodes.rematch = false, true, true
	s.nodes.prune(e)
	return Changed
}

func (s *Store) setCSINode(name string, csi *CSINode) Change {
	e := s.nodes.entry(name)
	defer s.nodes.prune(e)
	if reflect.DeepEqual(e.node.CSI, csi) {
		return Unchanged
	}
	e.edit().CSI = csi
	return Changed
}

func (s *Store) putAttachment(o *storagev1.VolumeAttachment) Change {
	a := Attachment{Volume: ptr.Deref(o.Spec.Source.PersistentVolumeName, ""), Driver: o.Spec.Attacher}
	if node, ok := s.attachments[o.Name]; ok && node == o.Spec.NodeName && s.nodes.entries[node].attachments[o.Name] == a {
		return Unchanged
	}
	s.removeAttachment(o.Name)
	e := s.nodes.entry(o.Spec.NodeName)
	if e.attachments == nil {
		e.attachments = map[string]Attachment{}
	}
	e.attachments[o.Name], s.attachments[o.Name] = a, o.Spec.NodeName
	s.attach(e)
	return Changed
}

func (s *Store) removeAttachment(name string) Change {
	node, ok := s.attachments[name]
	if !ok {
		return Unchanged
	}
	e := s.nodes.entries[node]
	delete(e.attachments, name)
	delete(s.attachments, name)
	s.attach(e)
	s.nodes.prune(e)
	return Changed
}

// rejoinAfter notes a change that may bear on the attachments of any node.
func (s *Store) rejoinAfter(c Change) Change {
	s.rejoin = s.rejoin || c != Unchanged
	return c
}

func (s *Store) joinAttachments() {
	for _, e := range s.nodes.entries {
		s.attach(e)
	}
}

// attach brings a node's Attached up to date.
func (s *Store) attach(e *nodeEntry) Change {
	var attached []Attachment
	if len(e.attachments) > 0 {
		attached = slices.Collect(maps.Values(e.attachments))
		for i, a := range attached {
			if pv := s.volumes.rows[a.Volume]; pv != nil && pv.Spec.CSI != nil {
				attached[i].Handle = pv.Spec.CSI.VolumeHandle
			}
		}
		slices.SortFunc(attached, compareAttachments)
	} else if s.access.rows[VolumeAttachments] != Known {
		attached = e.reported
	}
	if slices.Equal(attached, e.node.Attached) {
		return Unchanged
	}
	e.edit().Attached = attached
	return Changed
}

func compareAttachments(a, b Attachment) int {
	return cmp.Or(strings.Compare(a.Volume, b.Volume), strings.Compare(a.Driver, b.Driver),
		strings.Compare(a.Handle, b.Handle))
}

func (s *Store) putSlice(o *resourcev1.ResourceSlice) Change {
	slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: o.Name}, Spec: *o.Spec.DeepCopy()}
	node := ptr.Deref(o.Spec.NodeName, "")
	if node == "" {
		return max(s.removeLocalSlice(o.Name), s.sharedSlices.put(o.Name, slice))
	}
	if s.localSlices[o.Name] == node {
		held := s.nodes.entries[node].node.Slices
		if reflect.DeepEqual(held[sliceIndex(held, o.Name)], slice) {
			return Unchanged
		}
	}
	s.removeSlice(o.Name)
	s.localSlices[o.Name] = node
	n := s.nodes.entry(node).edit()
	n.Slices = slices.Insert(slices.Clone(n.Slices), sliceIndex(n.Slices, o.Name), slice)
	return Changed
}

func (s *Store) removeSlice(name string) Change {
	return max(s.removeLocalSlice(name), s.sharedSlices.remove(name))
}

func (s *Store) removeLocalSlice(name string) Change {
	node, ok := s.localSlices[name]
	if !ok {
		return Unchanged
	}
	delete(s.localSlices, name)
	e := s.nodes.entries[node]
	n := e.edit()
	i := sliceIndex(n.Slices, name)
	n.Slices = slices.Concat(n.Slices[:i], n.Slices[i+1:])
	s.nodes.prune(e)
	return Changed
}

func sliceIndex(sorted []*resourcev1.ResourceSlice, name string) int {
	i, _ := slices.BinarySearchFunc(sorted, name, func(s *resourcev1.ResourceSlice, name string) int {
		return strings.Compare(s.Name, name)
	})
	return i
}
