package sim

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"testing"
	"time"
	"unsafe"

	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// The Lease's default timing.
const (
	renewDeadline = 10 * time.Second
	leaseDuration = 15 * time.Second
)

// replica is one life of the controller, in the place of internal/run. Unlike a process, it runs each effect as a
// coroutine, so that the world and other effects go on between any two calls.
type replica struct {
	*trial
	witness

	controller *control.Controller // nil until the saved state have been read
	fence      kube.Fence
	client     kube.API
	status     *kube.Status
	watches    map[cluster.Kind]*watch

	provider         provider.Provider // a real one, or nil
	life             context.Context   // of that provider
	end              context.CancelFunc
	resizes, removes map[*group]*intent

	dead     bool
	frozen   bool
	thawing  []func()
	deadline time.Duration // of its Lease; Never for as long as it can renew

	inbox []control.Event
	wake  time.Duration

	// hints and shown are those of the last View, and unsaved says that the ConfigMap may lack them.
	savedState     []byte
	shown, sending legacy
	unsaved        bool
	saving         bool
}

// task is one effect, or one read or write of the status.
type task struct {
	issued  time.Duration
	paused  bool          // a pause had been seen by then
	fleetAt time.Duration // when it read the Fleet, if it did
	sleep   func(time.Duration) bool
	resume  func()
}

// parked is a sleep that lasts until the task's resume is called.
const parked time.Duration = -1

// quiet keeps kube's log out of the tests' output.
var quiet = klog.NewContext(context.Background(), klog.Logger{})

// elect starts a replica, which reads the saved state before anything else.
func (r *trial) elect() {
	p := &replica{trial: r, deadline: scenario.Never, watches: map[cluster.Kind]*watch{}}
	p.resizes, p.removes = map[*group]*intent{}, map[*group]*intent{}
	p.life, p.end = context.WithCancel(quiet)
	p.connect()
	r.leader = p
	r.replicas = append(r.replicas, p)
	r.stops = append(r.stops, p.end)
	r.tell("a controller starts")
	p.inherit()
	p.spawn(func() {
		if p.fake != nil && !p.openProvider() {
			return
		}
		p.savedState, _ = p.status.SavedState(quiet) // the worst case: bellows run asks again
		p.controller = control.New(r.options, p.savedState)
		p.startWatches()
		if p.fake != nil {
			p.followProvider()
		}
	})
}

func (p *replica) kill() {
	if p.dead {
		return
	}
	p.tell("the controller is killed")
	p.dead = true
	if p.deadline == scenario.Never { // or its replacement is on its way already
		p.succeed(pick(p.dice, time.Second, 5*time.Second, leaseDuration, time.Minute))
	}
}

func (p *replica) succeed(after time.Duration) {
	p.trouble(after)
	p.after(after, p.elect)
}

// loseLease has the replica carry on, in ignorance, for a while after its replacement has started.
func (p *replica) loseLease(lingers time.Duration) {
	if p.dead || p.deadline != scenario.Never {
		return
	}
	p.deadline = p.elapsed + renewDeadline
	p.syncClock()
	p.fence.Open(time.Now().Add(renewDeadline))
	p.succeed(leaseDuration)
	p.after(leaseDuration+lingers, func() { p.dead = true })
	p.trouble(leaseDuration + lingers)
}

func (p *replica) freeze(d time.Duration) {
	if p.frozen {
		return
	}
	p.frozen = true
	if d > renewDeadline {
		p.loseLease(d)
	}
	p.trouble(d)
	p.after(d, func() {
		due := p.thawing
		p.frozen, p.thawing = false, nil
		for _, run := range due {
			p.act(run)
		}
	})
}

// soon is after, for what the replica itself does.
func (p *replica) soon(d time.Duration, run func()) { p.after(d, func() { p.act(run) }) }

func (p *replica) act(run func()) {
	switch {
	case p.dead:
	case p.frozen:
		p.thawing = append(p.thawing, run)
	default:
		run()
	}
}

// spawn runs work at once, up to its first call.
func (p *replica) spawn(work func()) {
	w := p.idleWorker()
	t := &task{issued: p.elapsed, paused: p.paused}
	w.work = func(sleep func(time.Duration) bool) {
		t.sleep = sleep
		defer func() { // the coroutine would pass it on without its stack
			if cause := recover(); cause != nil {
				panic(fmt.Sprintf("%v\n%s", cause, debug.Stack()))
			}
		}()
		work()
	}
	t.resume = func() {
		p.task = t
		if p.deadline != scenario.Never {
			p.syncClock()
		}
		switch d, _ := w.next(); d {
		case scenario.Never:
			p.idle = append(p.idle, w)
		case parked:
		default:
			p.soon(d, t.resume)
		}
	}
	t.resume()
}

// worker is a coroutine that yields how long it sleeps, and Never between tasks. It is used again, since growing a
// stack costs more than most tasks do.
type worker struct {
	work func(sleep func(time.Duration) bool)
	next func() (time.Duration, bool)
}

func (r *trial) idleWorker() (w *worker) {
	if n := len(r.idle); n > 0 {
		w, r.idle = r.idle[n-1], r.idle[:n-1]
		return w
	}
	w = &worker{}
	next, stop := iter.Pull(func(yield func(time.Duration) bool) {
		for w.work(yield); yield(scenario.Never); {
			w.work(yield)
		}
	})
	w.next = next
	r.stops = append(r.stops, stop)
	return w
}

// syncClock brings the bubble's clock up to the simulation's. Without a real provider only the fence has to be told the
// time, so the clock is moved just for a replica whose Lease is running out.
func (r *trial) syncClock() { time.Sleep(time.Until(r.now())) }

// post hands the controller events. Those that come at the same moment go into one Step.
func (p *replica) post(events ...control.Event) {
	if len(p.inbox) == 0 {
		p.soon(0, p.step)
	}
	p.inbox = append(p.inbox, events...)
}

// finished is an effect's result on its way to the controller.
type finished struct {
	control.Event

	task *task
}

func (p *replica) step() {
	events := p.inbox
	p.inbox = nil
	for i, e := range events {
		switch e := e.(type) {
		case finished:
			events[i] = e.Event
			p.fleetAt = max(p.fleetAt, e.task.fleetAt)
		case control.Observed:
			p.learn(e.Delta)
		}
	}
	now := clockReading(p.now().Add(p.skew), p.elapsed)
	out := p.controller.Step(now, events)
	for _, record := range out.Records {
		p.noteRecord(record)
		if p.story != nil {
			p.record(record)
		}
	}
	if out.View != nil {
		p.view = out.View
		p.lineage = min(p.lineage, p.elapsed)
		p.gatherProofs()
		p.save(out.View.SavedState())
	}
	for _, effect := range out.Effects {
		p.spawn(func() {
			t := p.task
			e := effect.Do(quiet, p.client, p.cloud())
			p.soon(p.thinkingTime(), func() { p.post(finished{e, t}) })
		})
	}
	if wake := p.elapsed + max(out.Wake.Sub(now), time.Millisecond); wake != p.wake {
		p.wake = wake
		p.soon(wake-p.elapsed, func() {
			if p.wake == wake && len(p.inbox) == 0 {
				p.step()
			}
		})
	}
}

// save writes changed hints at the pace of a restless cluster's status.
func (p *replica) save(savedState []byte) {
	p.unsaved = p.unsaved || !bytes.Equal(savedState, p.savedState) || len(p.shown.timers) != len(p.timers)
	p.savedState, p.shown = savedState, legacy{p.lineage, slices.Clip(p.timers), p.savedProofs(), p.served}
	if !p.unsaved || p.saving {
		return
	}
	p.saving = true
	p.spawn(func() {
		for t := p.task; p.unsaved && !p.dead; {
			p.unsaved, p.sending = false, p.shown
			if p.status.Write(quiet, p.now(), "status", p.savedState) != nil {
				p.unsaved = true
			}
			if !t.sleep(10 * time.Second) {
				return
			}
		}
		p.saving = false
	})
}

// clockReading is what time.Now returns on a machine whose wall clock may have been set: a time with a monotonic
// reading that has not. Package time has no way to make one.
func clockReading(wall time.Time, monotonic time.Duration) time.Time {
	const from1885 = 2682288000 // seconds until 1970
	layout := struct {
		wall     uint64
		ext      int64
		location *time.Location
	}{wall: 1<<63 | uint64(wall.Unix()+from1885)<<30 | uint64(wall.Nanosecond()), ext: int64(monotonic)}
	return *(*time.Time)(unsafe.Pointer(&layout))
}

func TestAClockThatIsSetKeepsItsMonotonicReading(t *testing.T) {
	before := clockReading(Epoch, time.Second)
	after := clockReading(Epoch.Add(-time.Hour), 3*time.Second)
	if passed, off := after.Sub(before), after.Sub(Epoch); passed != 2*time.Second || off != -time.Hour {
		t.Errorf("%s passed, and the wall clock is off by %s", passed, off)
	}
}
