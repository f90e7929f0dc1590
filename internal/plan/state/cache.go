package state

import (
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan/localdata"
)

// Cache is for a caller that asks the planner many small questions, as the drains do. The zero value is ready,
// and nil keeps nothing.
type Cache struct {
	engines   fit.Cache
	localData localdata.Index
	last      *Cluster
}

// Forget must be called when anything that New reads has changed, other than the Snapshot and the time. Of the
// removals, it reads which there are, and whether each is Deleted.
func (c *Cache) Forget() {
	if c != nil {
		c.last = nil
	}
}

// Release frees all that the Cache holds.
func (c *Cache) Release() {
	if c != nil {
		*c = Cache{}
	}
}

// Cluster returns the last cluster state if it is of the same Snapshot and time, and else the one that build makes.
func (c *Cache) Cluster(in Input, build func(Input) *Cluster) *Cluster {
	if c == nil {
		return build(in)
	}
	if c.last == nil || c.last.Snapshot != in.Snapshot || !c.last.Now.Equal(in.Now) {
		c.last = build(in)
	}
	return c.last
}

// LocalData returns the index of the volumes that keep nodes.
func (c *Cache) LocalData() *localdata.Index {
	if c == nil {
		return &localdata.Index{}
	}
	return &c.localData
}

// Engine returns a new Engine for the Input's Snapshot.
func (in *Input) Engine() *fit.Engine {
	if in.Cache == nil {
		return fit.New(in.Snapshot, in.Options.Scheduler)
	}
	return in.Cache.engines.Engine(in.Snapshot, in.Options.Scheduler)
}
