package fit

import (
	"maps"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Cache carries what an Engine works out about a Snapshot over to the next one, for a caller that asks a few questions
// of each of many. It follows only the nodes that have changed, so it is never out of date. The zero value is ready.
// A Cache and its Engines belong to one goroutine.
type Cache struct {
	snap      *cluster.Snapshot
	nodes     []node          // as an Engine starts with them
	defs      []*cluster.Node // theirs, side by side for a quick comparison
	positions []*int32        // in the order of nodes; each follows its node when others come and go

	released *Engine // or nil
	spare    []node  // its nodes

	topologies map[string]*topology
	classes    map[*cluster.Class]*cachedClass // nil until a survey needs them
	byTrait    map[cluster.Trait][]*cachedClass
}

// cachedClass is a class and where its pods are.
type cachedClass struct {
	*cluster.Class

	pods []cachedPod
}

type cachedPod struct {
	position    *int32
	terminating bool
}

// anyTrait files the classes whose traits have not been worked out. A class that really has it is only tried in vain.
const anyTrait cluster.Trait = 0

// Engine is New, with the same answers.
func (c *Cache) Engine(s *cluster.Snapshot, cfg Config) *Engine {
	if c.snap == nil || !slices.EqualFunc(c.snap.Nodes, s.Nodes, sameName) {
		c.released = nil
		c.renumber(s)
	}
	e := c.resume(s, cfg)
	c.follow(s, e)
	if e == nil {
		e = newEngine(cfg, append(slices.Grow(c.spare[:0], len(c.nodes)+spareNodes), c.nodes...))
		e.cache, c.spare = c, nil
	}
	e.begin(s)
	return e
}

func sameName(a, b *cluster.Node) bool { return a == b || a.Name == b.Name }

// follow brings the Cache from its last Snapshot to another, and with it an Engine unless that is nil.
func (c *Cache) follow(s *cluster.Snapshot, e *Engine) {
	if e != nil && e.podIndex.surveys > 0 {
		c.indexClasses()
	}
	for i, n := range s.Nodes {
		was := c.defs[i]
		if was == n {
			continue
		}
		if !maps.Equal(was.Labels, n.Labels) {
			c.topologies = nil
		}
		c.defs[i], c.nodes[i] = n, nodeOf(s, i)
		if e != nil {
			e.define(NodeID(i), n)
			e.nodes[i] = c.nodes[i]
		}
		c.refile(c.positions[i], was.Pods, n.Pods, e)
	}
	c.snap = s
}

// renumber gives each node of the Snapshot its position. A new node starts out blank.
func (c *Cache) renumber(s *cluster.Snapshot) {
	count := len(s.Nodes)
	nodes, defs, positions := make([]node, count), make([]*cluster.Node, count), make([]*int32, count)
	next := 0
	for old, n := range c.defs {
		for next < count && s.Nodes[next] != n && s.Nodes[next].Name < n.Name {
			next++
		}
		if next == count || !sameName(s.Nodes[next], n) {
			c.refile(c.positions[old], n.Pods, nil, nil)
			continue
		}
		nodes[next], defs[next], positions[next] = c.nodes[old], n, c.positions[old]
		next++
	}
	for i := range count {
		if positions[i] == nil {
			defs[i], positions[i] = &cluster.Node{}, new(int32)
		}
		*positions[i] = int32(i)
	}
	c.nodes, c.defs, c.positions, c.topologies = nodes, defs, positions, nil
}

// refile replaces the pods of one node, in the Cache and in an Engine unless that is nil.
func (c *Cache) refile(position *int32, before, after []*cluster.Pod, e *Engine) {
	if c.classes == nil {
		return
	}
	for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
		before, after = before[1:], after[1:]
	}
	for len(before) > 0 && len(after) > 0 && before[len(before)-1] == after[len(after)-1] {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	for _, p := range after {
		if e != nil {
			e.arrive(p.Class, spotOf(NodeID(*position), p, +1), c.classes[p.Class] == nil)
		}
		c.file(p.Class, cachedPod{position, p.Terminating()})
	}
	for _, p := range before {
		if e != nil {
			e.depart(p.Class, spotOf(NodeID(*position), p, -1))
		}
		c.unfile(p.Class, cachedPod{position, p.Terminating()})
	}
}

func filedUnder(of *cluster.Class) []cluster.Trait {
	if len(of.Traits) == 0 {
		return []cluster.Trait{anyTrait}
	}
	return of.Traits
}

func (c *Cache) file(of *cluster.Class, p cachedPod) {
	k := c.classes[of]
	if k == nil {
		k = &cachedClass{Class: of}
		c.classes[of] = k
		for _, t := range filedUnder(of) {
			c.byTrait[t] = append(c.byTrait[t], k)
		}
	}
	k.pods = append(k.pods, p)
}

func (c *Cache) unfile(of *cluster.Class, p cachedPod) {
	k := c.classes[of]
	k.pods = withoutOne(k.pods, p)
	if len(k.pods) > 0 {
		return
	}
	delete(c.classes, of)
	for _, t := range filedUnder(of) {
		c.byTrait[t] = withoutOne(c.byTrait[t], k)
		if len(c.byTrait[t]) == 0 {
			delete(c.byTrait, t)
		}
	}
}

func withoutOne[T comparable](list []T, item T) []T {
	i := slices.Index(list, item)
	return slices.Delete(list, i, i+1)
}

// holds reports whether the Cache can speak for an Engine: it may have moved on, or be nil.
func (c *Cache) holds(e *Engine) bool { return c != nil && c.snap == e.snap }

func (c *Cache) indexClasses() {
	if c.classes != nil {
		return
	}
	c.classes, c.byTrait = map[*cluster.Class]*cachedClass{}, map[cluster.Trait][]*cachedClass{}
	for i, n := range c.defs {
		c.refile(c.positions[i], nil, n.Pods, nil)
	}
}

// survey is Engine.survey without a walk over the nodes. There must be a list.
func (c *Cache) survey(e *Engine, lists [][]cluster.Trait) {
	c.indexClasses()
	load := func(traits []cluster.Trait) (classes int) {
		for _, t := range traits {
			classes += len(c.byTrait[t])
		}
		return classes
	}
	rarest := slices.MinFunc(lists, func(a, b []cluster.Trait) int { return load(a) - load(b) })
	for _, t := range append(slices.Clip(rarest), anyTrait) {
		for _, k := range c.byTrait[t] {
			if !mayHave(k.Class, lists) {
				continue
			}
			if found := e.class(k.Class); found.survey == 0 {
				for _, p := range k.pods {
					e.podIndex.add(found, spot{node: *p.position, delta: +1, terminating: p.terminating})
				}
			}
		}
	}
}

// topology returns a copy of the Snapshot's topology.
func (c *Cache) topology(key string) *topology {
	if c.topologies == nil {
		c.topologies = map[string]*topology{}
	}
	if c.topologies[key] == nil {
		c.topologies[key] = newTopology(key, c.nodes)
	}
	t := *c.topologies[key]
	t.of, t.borrowed = slices.Clone(t.of), true
	for d := range t.nodes {
		t.nodes[d] = slices.Clone(t.nodes[d])
	}
	return &t
}
