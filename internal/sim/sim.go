// Package sim runs the real controller against an embedded cluster and cloud in virtual time.
//
// Everything happens on one goroutine, from one queue of timers, and nothing depends on the order of a map, so a
// Scenario and a seed always give the same Result. The controller learns of the cluster only through a lagging
// watch, and reaches it and the cloud only through process.call.
package sim

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Simulation is one run of a Scenario.
type Simulation struct {
	clock

	scenario *scenario.Scenario
	options  *control.Options
	seed     uint64

	api       *server
	groups    []*group // in the scenario's order
	machines  map[string]*machine
	workloads []*workload
	daemons   []*workload // the DaemonSets among them
	stale     []*workload // those whose controllers have work, in the same order
	// covered is the cache of coverages, and holds while there are coveredAmong workloads and coveredAt
	// writes of PDBs.
	covered      []coverage
	coveredAmong int
	coveredAt    int
	touched      []int           // the positions in covered of the PDBs whose status may have changed
	pods         map[string]*pod // by key
	lowest       int32           // no pod has had a lower priority

	scheduling schedulerQueue

	// warm is set while the opening state is built, in which whatever has a place has been running all along.
	warm      bool
	unsettled bool // settle is due
	newNodes  bool // the DaemonSet controller has work
	ties      *rand.Rand
	engines   fit.Cache // the scheduler's

	process *process      // nil while the controller is down
	upAt    time.Duration // no process starts before this
	latency *rand.Rand
	view    *report.View // the last that any process published

	result Result
	waits  []time.Duration
	// trace is told of each call by the controller and each change in the world, as a line of text.
	trace   func(line string)
	observe func(Fact) // may be nil
	// around stands between the controller and each of its calls. It may change the world, kill the process, skip
	// the call or lose its reply.
	around func(c call, do func() error) error
	// announce takes news of the cluster and the cloud to the controller.
	announce func(control.Event)
	driver   *Driver // nil but in the replay of a recording
}

// New sets up a scenario's opening state, with the controller about to start. A policy in the options replaces the
// scenario's.
func New(sc *scenario.Scenario, options *control.Options, seed uint64) *Simulation {
	return NewObserved(sc, options, seed, nil)
}

// withoutMachines returns a Simulation that has only its groups.
func withoutMachines(sc *scenario.Scenario, options *control.Options, seed uint64) *Simulation {
	if options.Policy == nil && sc.Policy.Policy != nil {
		options = new(*options)
		options.Policy = sc.Policy.Policy
	}
	s := &Simulation{
		clock: clock{offset: sc.Offset}, scenario: sc, options: options, seed: seed,
		machines: map[string]*machine{}, pods: map[string]*pod{},
		warm:   true,
		trace:  func(string) {},
		around: func(_ call, do func() error) error { return do() },
	}
	s.announce = func(e control.Event) {
		if s.process != nil {
			s.process.deliver(sc.WatchLag, e)
		}
	}
	s.ties, s.latency = s.random("scheduler"), s.random("latency")
	s.api = newServer(&s.clock, options.Namespace, sc.Scheduler, s.changed)
	for i := range sc.Groups {
		s.addGroup(&sc.Groups[i])
	}
	return s
}

// open puts the opening workloads on the opening machines, and queues the events.
func (s *Simulation) open() {
	scenario := s.scenario
	s.publishPriorities()
	for i := range scenario.Workloads {
		s.addWorkload(&scenario.Workloads[i])
	}
	for _, o := range scenario.Objects {
		s.apply(o)
	}
	s.settle()
	s.warm = false
	for i := range scenario.Events {
		s.schedule(&scenario.Events[i], scenario.Events[i].At)
	}
	s.after(0, s.start)
	s.after(0, s.sample)
}

// Run simulates the scenario to its end.
func (s *Simulation) Run(ctx context.Context) (*Result, error) {
	if err := s.RunUntil(ctx, s.scenario.Duration); err != nil {
		return nil, err
	}
	return s.summarize(), nil
}

// RunUntil simulates everything that is due up to a time, and no more.
func (s *Simulation) RunUntil(ctx context.Context, at time.Duration) error {
	for s.step(at) {
		if err := ctx.Err(); err != nil {
			return fmt.Errorf("stopped %s into the scenario: %w", text.Span(s.elapsed), err)
		}
	}
	return nil
}

// random returns a stream of its own for each purpose, so that two runs with one seed and different flags see the
// same traffic and the same boot times.
func (s *Simulation) random(purpose string) *rand.Rand {
	h := fnv.New64a()
	h.Write([]byte(purpose))
	return rand.New(rand.NewPCG(s.seed, h.Sum64()))
}

func (s *Simulation) tracef(format string, args ...any) { s.trace(fmt.Sprintf(format, args...)) }

// settleDelay is how long the cluster's own controllers and scheduler take to notice a change.
const settleDelay = 20 * time.Millisecond

// changed passes a write on to everything that watches the API server.
func (s *Simulation) changed(d cluster.Delta) {
	s.announce(control.Observed{Delta: d})
	s.unsettle()
}

func (s *Simulation) unsettle() {
	if !s.unsettled {
		s.unsettled = true
		s.after(settleDelay, s.settle)
	}
}

// settle is one pass of kube-controller-manager and kube-scheduler. Its own writes bring on another.
func (s *Simulation) settle() {
	s.unsettled = false
	s.reconcileDaemons()
	if s.driver != nil {
		s.driver.rollDeployments()
	}
	s.reconcileWorkloads()
	s.schedulePods()
	s.reconcileBudgets()
	s.sampleWaiting()
}

func (s *Simulation) schedule(e *scenario.Event, wait time.Duration) {
	s.after(wait, func() {
		s.happen(e)
		if e.Every > 0 {
			s.schedule(e, e.Every)
		}
	})
}

func (s *Simulation) happen(e *scenario.Event) {
	if e.Note != "" {
		s.note(e.Note)
	}
	s.tell(Fact{Kind: EventHappened})
	if e.Group != "" && e.Replace != nil {
		for _, m := range s.group(e.Group).machines {
			s.befall(e, m)
		}
	}
	switch {
	case e.Becomes != nil:
		s.redefine(e.Becomes)
	case e.Workload != "":
		for _, w := range s.workloads {
			switch {
			case w.spec.Name != e.Workload:
			case e.Rollout:
				s.rollOut(w)
			default:
				s.scale(w, *e.Replicas)
			}
		}
	case e.Node != "":
		s.alterNode(e)
	case e.Apply != nil:
		s.apply(*e.Apply)
	case e.Delete != nil:
		s.deleteObject(e.Delete.APIObject)
	case e.Restart != nil:
		s.restart(*e.Restart)
	}
}

func (s *Simulation) note(text string) {
	s.result.Notes = append(s.result.Notes, Note{Time: s.now(), Text: text})
}

func (s *Simulation) apply(o scenario.Object) {
	s.scheduling.events++
	stored, _ := o.DeepCopyObject().(scenario.APIObject)
	completeStorage(stored)
	s.api.put(stored)
}
