// Package debounce says how long a scale-up decision waits for a run of changes to end, so that a burst of pods is
// planned as a whole and a single pod at once. The loop adds each change to a Demand or a Binding and asks for its End.
package debounce

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

const (
	// Demand has ended when none has come for quietPerChange times its size, within these bounds.
	quietPerChange = 25 * time.Millisecond
	LeastQuiet     = 50 * time.Millisecond
	mostQuiet      = time.Second
	longestDemand  = 5 * time.Second

	// The scheduler's work is taken to be done after a pause of BindingQuiet, or after LongestBinding in all.
	BindingQuiet   = 300 * time.Millisecond
	LongestBinding = 10 * time.Second
)

// batch is changes of one kind that have come since the last decision.
type batch struct {
	first, last time.Time
	size        int
}

// Add notes a change.
func (b *batch) Add(now time.Time) {
	if b.size == 0 {
		b.first = now
	}
	b.last = now
	b.size++
}

// Open reports whether any change has come.
func (b *batch) Open() bool { return b.size > 0 }

// Demand is the changes that may call for more nodes.
type Demand struct{ batch }

// End is when the demand is to be decided on, if no more comes.
func (d *Demand) End() time.Time {
	quiet := min(max(time.Duration(d.size)*quietPerChange, LeastQuiet), mostQuiet)
	return state.NotAfter(d.last.Add(quiet), d.first.Add(longestDemand))
}

// Binding is the bindings of pods that had been unschedulable. While they go on, what the scheduler will leave over is
// a guess.
type Binding struct{ batch }

// End is when the scheduler is taken to be done, if it binds no more.
func (b *Binding) End() time.Time {
	return state.NotAfter(b.last.Add(BindingQuiet), b.first.Add(LongestBinding))
}
