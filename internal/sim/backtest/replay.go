package backtest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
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

// change is a step in the demand of a class or, with no count, a rollout or else a job.
type change struct {
	at      time.Duration
	class   *class
	by      int
	runs    time.Duration
	rollout *sim.Rollout
}

func byTime(a, b change) int { return cmp.Compare(a.at, b.at) }

// changes returns the steps in demand after the start, in order of time.
func (h *History) changes() []change {
	var jobs []change
	var deployments []cluster.Owner // all other pods count as one with no name
	steps, opening := map[cluster.Owner][]change{}, map[cluster.Owner]map[*class]int{}
	for _, s := range h.pods.slots {
		if s.submitted() {
			if s.opening == "" {
				jobs = append(jobs, change{at: s.from.Round(grain), class: s.class, runs: s.work()})
			}
			continue
		}
		d := h.deploymentOf(s.class.Owner)
		if opening[d] == nil {
			deployments, opening[d] = append(deployments, d), map[*class]int{}
		}
		if s.opening == "" {
			steps[d] = append(steps[d], change{at: s.from, class: s.class, by: 1})
		} else {
			opening[d][s.class]++
		}
		if s.to != scenario.Never {
			steps[d] = append(steps[d], change{at: s.to, class: s.class, by: -1})
		}
	}
	var all []change
	for _, d := range deployments {
		own := steps[d]
		slices.SortStableFunc(own, byTime)
		if d.Name != "" {
			own = h.withRollouts(own, opening[d])
		}
		all = append(all, merged(own)...)
	}
	all = append(all, jobs...)
	slices.SortStableFunc(all, byTime)
	return all
}

// merged makes one step of those of a class that fall in the same grain.
func merged(steps []change) (all []change) {
	index := map[change]int{}
	for _, step := range steps {
		step.at = step.at.Round(grain)
		key := change{at: step.at, class: step.class}
		if i, known := index[key]; known && step.rollout == nil {
			all[i].by += step.by
			continue
		}
		index[key] = len(all)
		all = append(all, step)
		if step.rollout != nil { // later steps count from it
			delete(index, key)
		}
	}
	return slices.DeleteFunc(all, func(c change) bool { return c.by == 0 && c.rollout == nil })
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
	s := sim.Replay(name, h.opening.Snapshot, start, options, jobs)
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
			c := changes[0]
			switch startup, shutdown := h.pods.timing(c.class); {
			case c.rollout != nil:
				d.Roll(c.class.Class, *c.rollout, startup, shutdown)
			case c.by != 0:
				d.Scale(c.class.Class, c.by, startup, shutdown)
			default:
				d.Submit(c.class.Class, c.runs)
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
