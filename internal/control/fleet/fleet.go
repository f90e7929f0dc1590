// Package fleet keeps what the provider last said of the node groups, with our own writes laid over it until a read
// shows them. It makes no call itself: the loop tells a Cache when each read and write begins and ends.
package fleet

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/backoff"
	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// ReasonProviderUnreadable says that the last read failed.
const ReasonProviderUnreadable cluster.Reason = "ProviderUnreadable"

// readInterval is the least time between reads that no write of ours calls for.
const readInterval = 100 * time.Millisecond

var readRetry = backoff.Exponential{First: time.Second / 2, Max: 15 * time.Second}

// Cache is what the provider last said, and what we have asked of it since.
type Cache struct {
	// Fault says why the last read failed, and FaultAt since when reads have.
	Fault   *cluster.Finding
	FaultAt time.Time
	// Answered says that a read has ended, either way. Stale says that another is wanted.
	Answered, Stale bool

	last   *cluster.Fleet
	failed sets.Set[string] // the instances of last that are Failed

	reading  bool
	shown    []string // the groups whose writes had returned when the read under way began
	failures int      // reads in a row
	nextRead time.Time

	// writes holds at most one write for each group, from the moment that it is issued until a read that began
	// after it returned. That goes for a refused write too, since part of it may have been carried out.
	writes map[string]*Write
}

// NewCache returns a Cache that wants its first read.
func NewCache() *Cache { return &Cache{Stale: true, writes: map[string]*Write{}} }

// Write returns the group's write under way, or nil.
func (c *Cache) Write(group string) *Write { return c.writes[group] }

// BeginWrite notes a write to a group that has none under way.
func (c *Cache) BeginWrite(group string, w *Write) { c.writes[group] = w }

// EndWrite notes that a write has returned, either way.
func (c *Cache) EndWrite(w *Write) {
	w.returned, c.Stale = true, true
	if c.Fault == nil {
		c.nextRead = time.Time{}
	}
}

// BeginRead reports whether a read is to be made now. before says whether a time is still to come.
func (c *Cache) BeginRead(now time.Time, before func(time.Time) bool) bool {
	if c.reading || !c.Stale || before(c.nextRead) {
		return false
	}
	c.reading, c.Stale = true, false
	c.nextRead = now.Add(readInterval)
	c.shown = nil
	for group, w := range c.writes {
		if w.returned {
			c.shown = append(c.shown, group)
		}
	}
	return true
}

// EndRead takes the result of a read. It reports whether that shows a write of ours, and whether it has news for which
// scale-up must be decided at once.
func (c *Cache) EndRead(now time.Time, read *cluster.Fleet, err error) (readBack, urgent bool) {
	c.reading, c.Answered = false, true
	if err != nil {
		c.readFailed(now, err)
		return false, false
	}
	failed := sets.New[string]()
	for _, g := range read.Groups {
		for i := range g.Instances {
			if g.Instances[i].State == cluster.Failed {
				failed.Insert(g.Instances[i].ID)
			}
		}
	}
	urgent = c.Fault != nil || !c.failed.IsSuperset(failed)
	for _, group := range c.shown {
		urgent = urgent || c.writes[group].Urgent
		delete(c.writes, group)
	}
	c.last, c.failed = read, failed
	c.Fault, c.failures = nil, 0
	return len(c.shown) > 0, urgent
}

func (c *Cache) readFailed(now time.Time, err error) {
	if c.Fault == nil {
		c.FaultAt = now
	}
	fault := cluster.Findingf(ReasonProviderUnreadable, "the node groups cannot be read: %v", err)
	if failure := (*cluster.Failure)(nil); errors.As(err, &failure) {
		fault.Fix = failure.Fix
	}
	c.Fault, c.Stale = &fault, true
	c.nextRead = now.Add(readRetry.After(c.failures))
	c.failures++
}

// Fleet returns the last Fleet with our writes laid over it, or nil if none has been read.
func (c *Cache) Fleet() *cluster.Fleet {
	if c.last == nil || len(c.writes) == 0 {
		return c.last
	}
	overlaid := *c.last
	overlaid.Groups = slices.Clone(c.last.Groups)
	for i, g := range overlaid.Groups {
		if w := c.writes[g.ID]; w != nil {
			overlaid.Groups[i] = w.over(*g)
		}
	}
	return &overlaid
}
