// Package control is the autoscaler's loop as a state machine. It has no goroutine and no clock, so that a live
// cluster and the simulator drive the same code:
//
//	out := c.Step(now, events)
//	run each of out.Effects, in any order or all at once, and feed its Event to a later Step
//	call Step again at the next event, or at out.Wake
//
// The parts that need little of the loop are packages below it.
package control

import (
	"context"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/bellows-autoscaler/bellows/internal/backoff"
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/canary"
	"github.com/bellows-autoscaler/bellows/internal/control/fleet"
	"github.com/bellows-autoscaler/bellows/internal/control/mark"
	"github.com/bellows-autoscaler/bellows/internal/control/nominate"
	"github.com/bellows-autoscaler/bellows/internal/control/records"
	"github.com/bellows-autoscaler/bellows/internal/control/release"
	"github.com/bellows-autoscaler/bellows/internal/control/statuses"
	"github.com/bellows-autoscaler/bellows/internal/control/waste"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// Event is something that happened: an Observed, a FleetChanged, a PolicyChanged, a Measured, or the result of an Effect.
type Event interface{ event() }

// Observed is a change in the cluster.
type Observed struct{ Delta cluster.Delta }

// FleetChanged says that the provider's Wait has returned.
type FleetChanged struct{}

// PolicyChanged replaces the policy, and ends the cycle under way. Nil turns descheduling off.
type PolicyChanged struct{ Policy *policy.Policy }

// Measured replaces the measured usage. If the policy needs any, the first cycle waits a minute for it.
type Measured struct{ Usage *policy.Usage }

func (PolicyChanged) event() {}
func (Measured) event()      {}
func (Observed) event()      {}
func (FleetChanged) event()  {}

// Effect is work that may block. It touches none of the Controller's state.
type Effect interface {
	Do(ctx context.Context, api API, p provider.Provider) Event
}

// API is the live reads and the writes that effects make on a cluster. Errors are the API server's.
type API interface {
	nominate.API
	statuses.API

	GetNode(ctx context.Context, name string) (*corev1.Node, error)
	UpdateNode(ctx context.Context, n *corev1.Node) (*corev1.Node, error)
	// PodsOn lists a node's pods with a consistent read.
	PodsOn(ctx context.Context, node string) ([]corev1.Pod, error)
	Evict(ctx context.Context, e *policyv1.Eviction) error
	GetDeployment(ctx context.Context, namespace, name string) (*appsv1.Deployment, error)
	// PatchPod gives a pod the labels, annotations and owners of another version, unless it has changed since it was read.
	PatchPod(ctx context.Context, from, to *corev1.Pod) error
}

// Output is the result of a Step.
type Output struct {
	Effects []Effect
	Records []report.Record
	// View is set whenever a new decision has been made.
	View *report.View
	// ScaleUpDecided says that this Step decided on scale-up. ScaleDownTook is how long a scale-down plan took, if its
	// result came in.
	ScaleUpDecided bool
	ScaleDownTook  time.Duration
	// Cycle is set when a descheduling cycle has ended.
	Cycle *report.Cycle
	// Wake is when to call Step again if nothing happens first. It is never zero.
	Wake time.Time
}

const (
	// loadTime is how long the first decision waits for kinds other than nodes and pods.
	loadTime = 30 * time.Second
	// idleWake is the Wake of a Controller that waits for nothing.
	idleWake = time.Minute
)

// Controller holds the loop's state. It belongs to one goroutine.
type Controller struct {
	opts    *Options
	store   *cluster.Store
	planner planner.Planner
	memory  *state.Memory
	policy  *policy.Policy
	usage   *policy.Usage

	now time.Time // of the Step under way
	out Output

	access  map[cluster.Kind]cluster.Access
	born    time.Time
	started bool // the first decision has been made

	fleet     *fleet.Cache
	scaleUp   scaleUpState
	scaleDown scaleDownState
	drains    drainState
	statuses  statuses.Writer
	moves     moveState
	released  release.Tracker
	steering  nominate.Steering
	pause     records.Pause
	waste     *waste.Watcher
	canary    *canary.Watch
	// removals are in the order in which they began, which is the order in which they get their turn.
	removals []*removal
	phases   *phases // nil once a removal has come, gone or moved on
	// checks is what the checks of the removals share.
	checks checkState
	// inherited holds the value of each hard taint that was there at the start, by node.
	inherited map[string]string

	// decidedOn is the Snapshot of the latest decision, and decided says that no View shows it yet.
	decidedOn *cluster.Snapshot
	decided   bool
}

// New returns a Controller. It decides nothing until nodes and pods are Known, no kind is still Loading (for which
// it waits only so long) and it has asked for the Fleet. saved is an earlier process's View.SavedState, or nil.
func New(o *Options, saved []byte) *Controller {
	c := &Controller{
		opts:      o,
		planner:   planner.Default(),
		store:     cluster.NewStore(o.Namespace),
		memory:    &state.Memory{},
		policy:    o.Policy,
		access:    map[cluster.Kind]cluster.Access{},
		fleet:     fleet.NewCache(),
		checks:    checkState{cache: &state.Cache{}},
		scaleUp:   scaleUpState{urgent: true, scaleUps: map[string]backoff.Retries{}, rollbacks: map[string]*rollback{}},
		scaleDown: scaleDownState{urgent: true},
		moves:     moveState{byOwner: map[cluster.Owner]*trackedMove{}},
	}
	c.resetDrains()
	c.canary = canary.NewWatch(c.store, c.memory, c.before)
	c.waste = waste.NewWatcher(c.memory, &o.Plan)
	c.scaleUp.reopening = map[string]bool{}
	if o.Plan.MovesOnly { // there is no provider to ask, and nothing to plan before the first cycle
		c.fleet.Stale = false
		c.fleet.Answered = true
		c.scaleDown.urgent = false
	}
	if len(saved) > 0 {
		_ = c.memory.Restore(saved) // saved state may be lost, and garbled state is as good as lost
	}
	c.memory.Removals = map[string]*state.Removal{}
	return c
}

// Step takes what has happened and says what to do.
//
// Only results and deltas change state by themselves. All else is worked out from the state afresh, timers included,
// so no wake-up can be lost.
func (c *Controller) Step(now time.Time, events []Event) Output {
	// When the wall clock has been set, the plans' timers that rest on stored times are off by as much.
	news := (now.Round(0).Sub(c.now.Round(0)) - now.Sub(c.now)).Abs() > time.Second
	if news {
		c.scaleUp.stale, c.scaleDown.stale = true, true
	}
	c.now, c.out = now, Output{Wake: c.out.Wake}
	if c.born.IsZero() {
		c.born = now
	}
	for _, e := range events {
		c.checks.cache.Forget() // the time may be the last Step's, and any event may change the Memory
		news = c.take(e) || news
	}
	if !news && now.Before(c.out.Wake) {
		return c.out
	}

	c.out.Wake = now.Add(idleWake)
	switch {
	case !c.ready():
	case c.opts.Plan.MovesOnly:
		c.record(c.pause.News(c.store.Snapshot(), c.before)...)
		c.stepMoves()
		c.stepScaleDown()
		c.publish()
	default:
		c.record(c.pause.News(c.store.Snapshot(), c.before)...)
		c.stepScaleUp()
		c.stepSteering()
		c.actOnScaleDown()
		c.abandon()
		c.stepReleased()
		c.watchCanary()
		c.stepRemovals()
		c.stepMoves()
		c.stepScaleDown()
		c.wakeForScaleUp()
		c.publish()
	}
	if c.started {
		c.waste.Sweep(c.store.Snapshot, c.now)
	}
	c.readFleet()
	return c.out
}

// take reports whether the event matters.
func (c *Controller) take(e Event) bool {
	switch e := e.(type) {
	case result:
		e()
	case FleetChanged:
		c.fleet.Stale = true
	case PolicyChanged:
		c.setPolicy(e.Policy)
	case Measured:
		c.usage = e.Usage
	case Observed:
		switch d := e.Delta.(type) {
		case cluster.Listed:
			c.access[d.Kind] = cluster.Known
		case cluster.Unreadable:
			c.access[d.Kind] = d.Access
		}
		c.spotReplacement(e.Delta)
		changed := c.apply(e.Delta)
		c.spotReleased(e.Delta)
		c.noteUse(e.Delta)
		c.statuses.Note(e.Delta)
		return changed || !c.started
	}
	return true
}

// apply reports whether the delta changed the model.
func (c *Controller) apply(d cluster.Delta) bool {
	change := c.store.Apply(d)
	if change <= cluster.Quiet {
		return false
	}
	if isChurn(d) {
		c.scaleDown.churned = true
	} else {
		c.moves.taints.note(d)
		c.scaleDown.stale = true
	}
	switch change {
	case cluster.Demand:
		c.scaleUp.demand.Add(c.now)
	case cluster.Interrupted:
		c.scaleUp.urgent = true
	case cluster.Served:
		c.scaleUp.bound.Add(c.now)
	default:
	}
	c.scaleUp.stale = true
	return true
}

func (c *Controller) ready() bool {
	if c.started {
		return true
	}
	if !c.fleet.Answered || c.access[cluster.Nodes] != cluster.Known || c.access[cluster.Pods] != cluster.Known {
		return false
	}
	for _, a := range c.access {
		if a == cluster.Loading && c.before(c.born.Add(loadTime)) {
			return false
		}
	}
	c.started, c.inherited = true, mark.HardTaints(c.store.Snapshot())
	return true
}

// before reports whether t is still to come, and if so asks to be woken then.
func (c *Controller) before(t time.Time) bool {
	if !c.now.Before(t) {
		return false
	}
	if t.Before(c.out.Wake) {
		c.out.Wake = t
	}
	return true
}

func (c *Controller) input() state.Input {
	return state.Input{
		Snapshot: c.store.Snapshot(), Memory: c.memory, Options: &c.opts.Plan, Now: c.now,
		WritesStatus: !c.opts.DryRun,
		Policy:       c.policy, Usage: c.usage, Promised: c.scaleUp.last.Promised, Verdicts: c.scaleUp.last.Demands,
		Steered: c.steering.Nodes(), Unsteerable: c.steering.BackedOff(c.now),
	}
}

func (c *Controller) publish() {
	if !c.decided || c.scaleDown.last == nil {
		return
	}
	c.decided = false
	made := &plan.Plan{ScaleUpPlan: c.scaleUp.last, ScaleDownPlan: *c.scaleDown.last}
	c.out.View = &report.View{
		Time:       c.now,
		Snapshot:   c.decidedOn,
		Plan:       made,
		Inquire:    c.planner.Inquirer(c.decidedOn, &c.opts.Plan, c.now, made),
		Options:    &c.opts.Plan,
		SavedState: sync.OnceValue(c.memory.Clone().Save),
	}
}
