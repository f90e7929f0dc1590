package backtest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/sim"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	// grain is how finely changes of demand are timed. A controller makes the pods of one change over some milliseconds,
	// and each instant that stands alone costs a decision.
	grain      = time.Second
	sweepEvery = 10 * time.Minute
)

// change is a step in the demand of a class or, with no count, a job.
type change struct {
	at    time.Duration
	class *class
	by    int
	runs  time.Duration
}

// changes returns the steps in demand after the start, in order of time.
func (h *History) changes() []change {
	type step struct {
		at    time.Duration
		class *class
	}
	var all []change
	index := map[step]int{}
	add := func(at time.Duration, c *class, by int) {
		s := step{at.Round(grain), c}
		if _, known := index[s]; !known {
			index[s] = len(all)
			all = append(all, change{at: s.at, class: c})
		}
		all[index[s]].by += by
	}
	var jobs []change
	for _, s := range h.pods.slots {
		if s.submitted() {
			if s.opening == "" {
				jobs = append(jobs, change{at: s.from.Round(grain), class: s.class, runs: s.work()})
			}
			continue
		}
		if s.opening == "" {
			add(s.from, s.class, 1)
		}
		if s.to != scenario.Never {
			add(s.to, s.class, -1)
		}
	}
	all = append(slices.DeleteFunc(all, func(c change) bool { return c.by == 0 }), jobs...)
	slices.SortStableFunc(all, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	return all
}

// Scenario returns the recording's opening state, on a cloud that is as quick as the real one was.
func (h *History) Scenario(name string, options *control.Options) *scenario.Scenario {
	jobs := map[string]time.Duration{}
	for _, s := range h.pods.slots {
		if s.opening != "" && s.submitted() {
			jobs[s.opening] = s.work()
		}
	}
	start := h.opening.Time
	s := sim.ReplayAt(name, h.opening.Snapshot, start, options, jobs)
	s.Duration = h.length
	s.Description = fmt.Sprintf("The demand of %s from %s.",
		text.Duration(h.length), start.UTC().Format("2006-01-02 15:04 UTC"))
	h.fleet.teach(s.Groups)
	for i := range s.Workloads {
		w := &s.Workloads[i]
		if c := h.pods.classes[w.Class().Hash]; c != nil && w.Kind != scenario.Job {
			w.Startup, w.Shutdown = h.pods.timing(c)
		}
	}
	return s
}

// drive plays the changes of demand into a Simulation of the Scenario, to the recording's end.
func (h *History) drive(ctx context.Context, s *sim.Simulation, reached func(time.Duration)) error {
	d := s.Drive(h.controllers)
	changes, edits := h.changes(), h.edits
	for at := time.Duration(0); at < h.length; {
		if err := s.RunUntil(ctx, at); err != nil {
			return err
		}
		reached(at)
		if at%sweepEvery == 0 {
			d.Sweep()
		}
		next := at.Truncate(sweepEvery) + sweepEvery
		for ; len(edits) > 0 && edits[0].at.Truncate(grain) <= at; edits = edits[1:] {
			if e := edits[0]; e.object != nil {
				d.Put(e.object)
			} else {
				d.Delete(e.kind, e.key)
			}
		}
		for ; len(changes) > 0 && changes[0].at <= at; changes = changes[1:] {
			if c := changes[0]; c.by == 0 {
				d.Submit(c.class.Class, c.runs)
			} else {
				startup, shutdown := h.pods.timing(c.class)
				d.Scale(c.class.Class, c.by, startup, shutdown)
			}
		}
		if len(edits) > 0 {
			next = min(next, edits[0].at.Truncate(grain))
		}
		if len(changes) > 0 {
			next = min(next, changes[0].at)
		}
		at = next
	}
	return nil
}
