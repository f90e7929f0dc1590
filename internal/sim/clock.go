package sim

import (
	"container/heap"
	"time"
)

// Epoch is when every simulation starts, but that of a real cluster: midnight before a Monday.
var Epoch = time.Date(2026, time.January, 5, 0, 0, 0, 0, time.UTC)

// clock is virtual time and the queue of what is due. Things due at the same time run in the order of their making.
type clock struct {
	offset  time.Duration // of the start from Epoch
	elapsed time.Duration
	queue   timers
	made    uint64
}

type timer struct {
	at    time.Duration
	order uint64
	run   func()
}

func (c *clock) now() time.Time { return Epoch.Add(c.offset + c.elapsed) }

func (c *clock) after(d time.Duration, run func()) {
	c.made++
	heap.Push(&c.queue, &timer{c.elapsed + max(d, 0), c.made, run})
}

// step runs the next thing that is due by the limit. If there is none it moves to the limit and reports false.
func (c *clock) step(limit time.Duration) bool {
	if len(c.queue) == 0 || c.queue[0].at > limit {
		c.elapsed = max(c.elapsed, limit)
		return false
	}
	next := c.queue[0]
	heap.Pop(&c.queue)
	c.elapsed = next.at
	next.run()
	return true
}

type timers []*timer

func (t timers) Len() int      { return len(t) }
func (t timers) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t timers) Less(i, j int) bool {
	return t[i].at < t[j].at || t[i].at == t[j].at && t[i].order < t[j].order
}

func (t *timers) Push(x any) {
	next, _ := x.(*timer)
	*t = append(*t, next)
}

func (t *timers) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
