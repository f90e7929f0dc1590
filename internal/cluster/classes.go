package cluster

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// classTable gives equal classes one pointer, for as long as a pod has it.
type classTable struct {
	entries  map[digest]*classEntry
	digester digester

	daemons        map[Owner]sets.Set[*Class] // the classes of each DaemonSet's pods
	daemonsChanged bool
}

type classEntry struct {
	Class
	digest digest
	pods   int
}

func newClassTable() classTable {
	return classTable{entries: map[digest]*classEntry{}, daemons: map[Owner]sets.Set[*Class]{}}
}

// acquire returns the pod's class and counts the pod in.
func (t *classTable) acquire(o *corev1.Pod) *classEntry {
	c := classOf(o)
	d := t.digester.digest(&c)
	e := t.entries[d]
	if e == nil {
		e = &classEntry{Class: c, digest: d}
		e.Hash = d.hash()
		e.detach()
		t.entries[d] = e
		if c.Owner.Listed == DaemonSets {
			if t.daemons[c.Owner] == nil {
				t.daemons[c.Owner] = sets.New[*Class]()
			}
			t.daemons[c.Owner].Insert(&e.Class)
			t.daemonsChanged = true
		}
	}
	e.pods++
	return e
}

func (t *classTable) release(e *classEntry) {
	if e.pods--; e.pods > 0 {
		return
	}
	delete(t.entries, e.digest)
	if e.Owner.Listed == DaemonSets {
		if t.daemons[e.Owner].Delete(&e.Class).Len() == 0 {
			delete(t.daemons, e.Owner)
		}
		t.daemonsChanged = true
	}
}

// digest stands for a class. It is cryptographic, so that no tenant can make a pod that passes for another's.
type digest [sha256.Size]byte

func (d digest) hash() uint64 { return binary.LittleEndian.Uint64(d[:]) }

// digester writes a class in a form that no other class has, reusing its memory.
type digester struct {
	buf  []byte
	keys []string
}

func (w *digester) digest(c *Class) digest {
	w.buf = w.buf[:0]
	w.strings(c.Namespace, c.Owner.Kind, c.Owner.Namespace, c.Owner.Name, string(c.Owner.Listed), c.Scheduler,
		string(c.SafeToEvict))
	w.numbers(int64(c.Priority), int64(c.Grace), int64(c.ScaleUpDelay), int64(c.Marks), int64(c.DoNotDisrupt))
	w.flags(c.Gated, c.Daemon, c.Mirror, c.Affinity != nil, c.DaemonEviction != nil, c.DaemonEviction != nil &&
		*c.DaemonEviction, c.Oversized)
	w.flags(c.Released, c.ReplaceFirst != nil, ptr.Deref(c.ReplaceFirst, false))
	w.labels(c.Labels)
	w.labels(c.NodeSelector)
	w.resources(c.Requests)
	w.resources(c.Unsized)
	if w.flags(c.Containers != nil); c.Containers != nil {
		w.resources(c.Containers.Requests)
		w.resources(c.Containers.Unsized)
	}
	w.resources(c.Overhead)
	w.strings(c.OtherOwners...)
	w.flags(c.HasClaims, c.NeverPreempts, c.Finite)
	w.strings(c.Claims...)
	w.strings(c.Features...)
	if c.GangKind == "" {
		w.strings(c.Gang)
	} else {
		w.strings(c.Gang, c.GangKind)
	}
	w.numbers(int64(c.Inits), int64(len(c.Images)))
	for _, image := range c.Images {
		w.numbers(int64(image))
	}
	w.strings(c.LocalVolumes...)
	if c.Affinity != nil {
		w.message(c.Affinity)
	}
	writeEach(w, c.Tolerations)
	writeEach(w, c.Spread)
	writeEach(w, c.Ports)
	writeEach(w, c.Disks)
	if c.Consumes != "" || c.PriorityClass != "" {
		w.strings(c.Consumes, c.PriorityClass)
	}
	return sha256.Sum256(w.buf)
}

func (w *digester) numbers(values ...int64) {
	for _, v := range values {
		w.buf = binary.AppendVarint(w.buf, v)
	}
}

func (w *digester) flags(values ...bool) {
	var bits int64
	for i, v := range values {
		if v {
			bits |= 1 << i
		}
	}
	w.numbers(bits)
}

func (w *digester) strings(values ...string) {
	w.numbers(int64(len(values)))
	for _, v := range values {
		w.numbers(int64(len(v)))
		w.buf = append(w.buf, v...)
	}
}

func (w *digester) labels(m map[string]string) {
	w.keys = w.keys[:0]
	for key := range m {
		w.keys = append(w.keys, key)
	}
	slices.Sort(w.keys)
	w.numbers(int64(len(m)))
	for _, key := range w.keys {
		w.strings(key, m[key])
	}
}

func (w *digester) resources(r Resources) {
	w.numbers(r.CPU, r.Memory, r.Ephemeral, r.Pods, int64(len(r.Scalars)))
	for _, s := range r.Scalars {
		w.strings(string(s.Name))
		w.numbers(s.Value)
	}
}

// message is an API type. Its protobuf form is deterministic, and writing it cannot fail.
type message interface {
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
}

func (w *digester) message(m message) {
	size := m.Size()
	w.numbers(int64(size))
	start := len(w.buf)
	w.buf = slices.Grow(w.buf, size)[:start+size]
	_, _ = m.MarshalToSizedBuffer(w.buf[start:])
}

func writeEach[T any, P interface {
	*T
	message
}](w *digester, values []T) {
	w.numbers(int64(len(values)))
	for i := range values {
		w.message(P(&values[i]))
	}
}
