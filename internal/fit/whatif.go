package fit

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// step is one entry of the journal: what Undo needs to take a change back.
type step struct {
	kind  stepKind
	node  NodeID
	index int           // the pod's position on the node
	pod   *cluster.Pod  // the pod that was put or taken
	def   *cluster.Node // the definition before, or the template that was added
	undo  func()        // for the rarer changes
}

type stepKind uint8

const (
	stepAdd stepKind = iota
	stepDefine
	stepPut
	stepTake
	stepOther
)

// Mark is a point that Undo can return to.
type Mark int

// Mark returns the present point.
func (e *Engine) Mark() Mark { return Mark(len(e.journal)) }

// Undo takes back every what-if since the mark. The IDs of nodes added since are used again.
func (e *Engine) Undo(m Mark) {
	for len(e.journal) > int(m) {
		s := e.journal[len(e.journal)-1]
		e.journal = e.journal[:len(e.journal)-1]
		switch s.kind {
		case stepAdd:
			e.leave(s.node)
			e.nodes = e.nodes[:s.node]
			e.copies[s.def].used--
		case stepDefine:
			e.define(s.node, s.def)
		case stepPut:
			e.remove(s.node, s.index).forget()
		case stepTake:
			e.insert(s.node, s.index, s.pod).forget()
		case stepOther:
			s.undo()
		}
	}
}

func (e *Engine) onUndo(undo func()) {
	e.journal = append(e.journal, step{kind: stepOther, undo: undo})
}

// Add adds a node like the template, with the template's pods, and a name, host name and device pools of its own.
// A template must not change once it has been added.
func (e *Engine) Add(template *cluster.Node) NodeID {
	id := NodeID(len(e.nodes))
	def := e.copyOf(template)
	e.nodes = append(e.nodes, node{def: def, free: def.Allocatable})
	e.join(id)
	e.journal = append(e.journal, step{kind: stepAdd, node: id, def: template})
	for _, p := range template.Pods {
		e.put(p, id)
	}
	return id
}

// Replace gives a node another definition: labels, taints, allocatable, drivers and devices. Its pods stay.
func (e *Engine) Replace(id NodeID, n *cluster.Node) {
	if !e.live.Has(id) {
		return
	}
	old := e.nodes[id].def
	if n.Name != old.Name {
		n = e.renamed(n, old.Name, old.Labels[corev1.LabelHostname])
		n.Attached, n.Images = old.Attached, old.Images
	}
	e.journal = append(e.journal, step{kind: stepDefine, node: id, def: old})
	e.define(id, n)
}

// Close taints and cordons a node as a drain does, unless a drain has. It is still a topology domain.
func (e *Engine) Close(id NodeID) {
	if slices.ContainsFunc(e.nodes[id].def.Taints, isHardTaint) {
		return
	}
	tainted := *e.nodes[id].def
	tainted.Unschedulable = true
	tainted.Taints = append(slices.Clip(tainted.Taints),
		corev1.Taint{Key: cluster.HardTaint, Effect: corev1.TaintEffectNoSchedule}, cordon)
	e.Replace(id, &tainted)
}

func isHardTaint(t corev1.Taint) bool {
	return t.Key == cluster.HardTaint && t.Effect == corev1.TaintEffectNoSchedule
}

// Drop takes a node and its pods out of the cluster. Its ID is not used again.
func (e *Engine) Drop(id NodeID) {
	if !e.live.Has(id) {
		return
	}
	for len(e.nodes[id].pods) > 0 {
		e.take(id, len(e.nodes[id].pods)-1)
	}
	e.leave(id)
	e.onUndo(func() { e.join(id) })
}

// Place puts a pod on a node without a check, and reserves the volumes and devices that it would be given there.
func (e *Engine) Place(p *cluster.Pod, id NodeID) {
	if at, ok := e.nominated(p); ok {
		before := e.nominees[at]
		e.nominees[at] = slices.DeleteFunc(slices.Clone(before), func(o *cluster.Pod) bool { return samePod(o, p) })
		e.onUndo(func() { e.nominees[at] = before })
	}
	if len(p.Disks) > 0 {
		e.reserveVolumes(p, id)
	}
	if len(p.Claims)+len(p.Requests.Scalars) > 0 {
		if q := e.query(p); q.claims != nil {
			e.reserveDevices(&q, id)
		}
	}
	e.put(p, id)
}

// replacementUID marks the pods that Evict makes up. They own none of the claims that were made for the first pod.
const replacementUID types.UID = "successor"

// Evict takes a pod off a node and returns the pod that its controller would make next: one with the same key that
// keeps its named claims and gets new ephemeral ones.
func (e *Engine) Evict(p *cluster.Pod, id NodeID) *cluster.Pod {
	pods := e.nodes[id].pods
	i := slices.Index(pods, p)
	if i < 0 {
		i = slices.IndexFunc(pods, func(o *cluster.Pod) bool { return samePod(o, p) })
	}
	if i >= 0 {
		e.take(id, i)
	}
	return &cluster.Pod{
		Class: p.Class, Key: p.Key, UID: replacementUID, Created: p.Created, Phase: corev1.PodPending, Holds: &p.Requests,
	}
}

func (e *Engine) put(p *cluster.Pod, id NodeID) {
	i := len(e.nodes[id].pods)
	e.insert(id, i, p).note(id, p, +1)
	e.journal = append(e.journal, step{kind: stepPut, node: id, index: i, pod: p})
}

func (e *Engine) take(id NodeID, i int) {
	p := e.nodes[id].pods[i]
	e.releaseDevices(p, id)
	e.remove(id, i).note(id, p, -1)
	e.journal = append(e.journal, step{kind: stepTake, node: id, index: i, pod: p})
}

func (e *Engine) insert(id NodeID, i int, p *cluster.Pod) *class {
	n := e.writable(id)
	n.pods = slices.Insert(n.pods, i, p)
	return e.account(p, id, +1)
}

func (e *Engine) remove(id NodeID, i int) *class {
	n := e.writable(id)
	p := n.pods[i]
	n.pods = slices.Delete(n.pods, i, i+1)
	return e.account(p, id, -1)
}

func (e *Engine) writable(id NodeID) *node {
	n := &e.nodes[id]
	if !n.own {
		n.pods = append(make([]*cluster.Pod, 0, len(n.pods)+8), n.pods...)
		n.own = true
	}
	return n
}

// account brings all that is derived from a node's pods up to date with one more or one fewer.
func (e *Engine) account(p *cluster.Pod, id NodeID, delta int32) *class {
	n, holds := &e.nodes[id], e.holds(p, id)
	n.free = n.free.Plus(*holds, -int64(delta))
	if n.weighed {
		n.weight.add(p, int64(delta))
	}
	e.loaded.touch(id)
	c := e.class(p.Class)
	c.pods += delta
	e.count(c, spotOf(id, p, delta))
	return c
}

// define swaps a node's definition. Its pods leave the tallies and come back if its domains or scopes may have changed.
func (e *Engine) define(id NodeID, def *cluster.Node) {
	n := &e.nodes[id]
	moves := e.podIndex.surveys > 0 && (e.taintsScope || !maps.Equal(n.def.Labels, def.Labels))
	recount := func(delta int32) {
		if moves {
			for _, p := range n.pods {
				e.count(e.class(p.Class), spotOf(id, p, delta))
			}
		}
	}
	recount(-1)
	e.leave(id)
	n.free = n.free.Plus(n.def.Allocatable, -1).Plus(def.Allocatable, +1)
	n.def, n.weighed = def, false
	e.join(id)
	recount(+1)
}

// join makes a node part of the cluster. None of its pods may be in a tally yet.
func (e *Engine) join(id NodeID) {
	e.live.Add(id)
	e.defined.touch(id)
	e.loaded.touch(id)
	for _, t := range e.topologies {
		t.locate(id, e.nodes[id].def)
	}
	for _, s := range e.scopes {
		s.join(id)
	}
}

// leave is the reverse of join.
func (e *Engine) leave(id NodeID) {
	e.live.Delete(id)
	for _, s := range e.scopes {
		s.leave(id)
	}
}
