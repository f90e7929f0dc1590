package fit

import (
	"reflect"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// This file carries a released Engine over to a later Snapshot of the same nodes. Its sieves, tallies and scores
// already follow every what-if, so it takes its own back, and is then told of each real change in the same way.

// mostResumes bounds what an Engine can gather that no later question needs.
const mostResumes = 1000

// Release ends an Engine, so that the next of its Cache can start from what it has worked out. It need not be called.
func (e *Engine) Release() {
	if e.nodes != nil && e.cache.holds(e) {
		e.cache.released, e.cache.spare = e, e.nodes
	}
	e.nodes = nil
}

// resume returns the released Engine without its what-ifs, or nil if none will do for the Snapshot.
func (c *Cache) resume(s *cluster.Snapshot, cfg Config) *Engine {
	e := c.released
	c.released = nil
	if e == nil || !e.canResume(s, cfg) {
		return nil
	}
	e.nodes, c.spare = c.spare, nil
	e.Undo(0)
	e.resumes++
	return e
}

// canResume reports whether the rules that were compiled for each class still hold, and are mostly of classes that
// still have pods.
func (e *Engine) canResume(s *cluster.Snapshot, cfg Config) bool {
	const spareClasses = 64
	was := e.snap
	return e.resumes < mostResumes && len(e.podIndex.all) <= 2*len(e.cache.classes)+spareClasses &&
		was.Version == s.Version && cluster.SameMap(was.Access, s.Access) &&
		cluster.SameMap(was.Namespaces, s.Namespaces) && cluster.SameMap(was.Services, s.Services) &&
		cluster.SameMap(was.Devices.Classes, s.Devices.Classes) && reflect.DeepEqual(e.config, cfg)
}

// recompile drops a class's rules if its controller has another selector than when they were last used.
func (e *Engine) recompile(c *class) {
	owner := e.snap.Workloads.Get(c.Owner).Selector
	if c.rules != nil && !reflect.DeepEqual(c.ownerSelector, owner) {
		c.rules = nil
	}
	c.ownerSelector, c.resumes = owner, e.resumes
}

// arrive counts a pod that has really come to a node. If it is the only one of its class, no survey can have found the
// class. If it is not, and none has, then no tally needs the class.
func (e *Engine) arrive(of *cluster.Class, s spot, only bool) {
	x := &e.podIndex
	if c := x.classes[of]; x.surveys > 0 && (only || c != nil && c.survey > 0) {
		c = e.class(of)
		x.add(c, s)
		e.count(c, s)
	}
}

// depart is the reverse of arrive.
func (e *Engine) depart(of *cluster.Class, s spot) {
	x := &e.podIndex
	c := x.classes[of]
	if c == nil || c.survey == 0 {
		return
	}
	link := &c.last
	for x.spots[*link].node != s.node || x.spots[*link].terminating != s.terminating {
		link = &x.spots[*link].before
	}
	*link = x.spots[*link].before
	c.pods--
	e.count(c, s)
}
