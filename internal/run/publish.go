package run

import (
	"cmp"
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/events"
	"github.com/bellows-autoscaler/bellows/internal/report/logs"
	"github.com/bellows-autoscaler/bellows/internal/report/metrics"
)

const (
	// maxRecords bounds what waits for a log that has stopped taking lines.
	maxRecords = 10_000
	// publishGap lets the Views of a busy cluster pile up, so that only the last is rendered.
	publishGap = 100 * time.Millisecond
)

// publisher turns the loop's output into log lines, metrics, events and status, on goroutines of its own.
type publisher struct {
	metrics *metrics.Autoscaler
	repeats bool          // --record-duplicated-events
	events  *kube.Events  // nil in a dry run
	status  *statusWriter // nil if none is written
	past    *past
	waiting signal

	// policy and moves are nil without descheduling, and alone leaves out all that is about scaling.
	policy    *policyFile
	moves     *metrics.Descheduler
	alone     bool
	leftovers logs.Leftovers
	// finish, if set, is called once the first cycle is published.
	finish func()

	mu      sync.Mutex
	view    *report.View // nil once taken
	records []report.Record
	cycles  []report.Cycle
	dropped int
}

func (r *replica) newPublisher(ctx context.Context, client kubernetes.Interface) (_ *publisher, saved []byte) {
	s := r.Settings
	p := &publisher{metrics: r.metrics, past: &r.past, repeats: s.Reporting.DuplicateEvents, waiting: newSignal(),
		policy: r.policy, moves: r.moves, alone: r.alone()}
	if !s.Control.DryRun {
		p.events = kube.NewEvents(client, r.access)
	}
	if name := setup(s).StatusConfigMap; name != "" {
		stored := kube.NewStatus(client.CoreV1(), r.access, s.Control.Namespace, name)
		stored.Journal = func(text string) string { return r.past.store(klog.FromContext(ctx), text) }
		stored.Lease = setup(s).Lease
		saved = readSavedState(ctx, stored)
		p.status = &statusWriter{stored: stored, faults: r.faults, changed: r.faults.announced, saved: saved,
			signsOff: stored.Lease == ""}
	}
	return p, saved
}

// readSavedState returns the saved state, or says why it does not. It is patient, since the first write replaces it, but
// not for long, since growth waits.
func readSavedState(ctx context.Context, stored *kube.Status) (saved []byte) {
	err := retry.OnError(wait.Backoff{Steps: 5, Duration: 250 * time.Millisecond, Factor: 2},
		func(error) bool { return ctx.Err() == nil },
		func() (err error) {
			saved, err = stored.SavedState(ctx)
			return err
		})
	err = cmp.Or(err, new(state.Memory).Restore(saved))
	if err != nil {
		klog.FromContext(ctx).Error(err, "Starting without the saved state, so back-offs and templates are learned afresh")
		return nil
	}
	return saved
}

// take accepts a Step's output, and never blocks.
func (p *publisher) take(out control.Output) {
	if out.View == nil && len(out.Records) == 0 && out.Cycle == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if out.View != nil {
		p.view = out.View
	}
	if out.Cycle != nil && len(p.cycles) < maxRecords {
		p.cycles = append(p.cycles, *out.Cycle)
	}
	room := min(len(out.Records), maxRecords-len(p.records))
	p.records = append(p.records, out.Records[:room]...)
	p.dropped += len(out.Records) - room
	p.waiting.raise()
}

// run publishes until the context ends, and then logs what is left and stores the journal.
func (p *publisher) run(ctx context.Context) {
	if p.status != nil {
		defer p.status.flush(ctx)
	}
	var writers sync.WaitGroup
	defer writers.Wait()
	var status corev1.ObjectReference
	if p.status != nil {
		status = p.status.stored.Reference()
		writers.Go(func() { p.status.run(ctx) })
	}
	if p.events != nil {
		writers.Go(func() { p.events.Run(ctx) })
	}
	log := klog.FromContext(ctx)
	mapper := events.NewMapper(status, p.repeats)
	var troubles logs.Troubles
	var latest *report.View
	again := time.Tick(time.Minute)
	for last := false; !last; {
		select {
		case <-p.waiting:
		case <-again:
		case <-ctx.Done():
			last = true
		}
		p.mu.Lock()
		view := p.view
		records := p.records
		cycles := p.cycles
		dropped := p.dropped
		p.view, p.records, p.cycles, p.dropped = nil, nil, nil, 0
		p.mu.Unlock()

		if !p.alone && p.past.add(view, records) && p.status != nil {
			p.status.journalChanged()
		}
		if view != nil && !p.alone {
			if latest == nil {
				logs.Groups(log, view)
			}
			latest = view
			logs.Verdicts(log, view)
			p.metrics.View(view)
			p.record(mapper.View(view))
			if p.status != nil {
				p.status.show(view)
			}
		}
		if latest != nil {
			troubles.Log(log, latest, time.Now())
		}
		for _, r := range records {
			logs.Record(log, r)
			p.metrics.Record(r)
			p.record(mapper.Record(r))
		}
		if p.policy != nil {
			p.publishMoves(ctx, mapper, view, records, cycles)
		}
		if dropped > 0 {
			log.Error(nil, "The log fell behind, so some actions are not in it", "count", dropped)
		}
		select {
		case <-time.After(publishGap):
		case <-ctx.Done():
		}
	}
}

// publishMoves adds what a policy causes. The Records have been logged.
func (p *publisher) publishMoves(
	ctx context.Context, mapper *events.Mapper, view *report.View, records []report.Record, cycles []report.Cycle,
) {
	log, current := klog.FromContext(ctx), p.policy.current.Load()
	for _, r := range records {
		p.moves.Record(r)
		p.record(mapper.Move(r, current))
	}
	if view != nil {
		p.moves.View(view)
		// A process that runs one cycle cannot know what the last one told, and would repeat every event.
		if fresh := p.leftovers.Log(log, view); p.finish == nil && !current.Predictive {
			p.record(mapper.Violations(view, fresh))
		}
	}
	for _, c := range cycles {
		p.moves.Cycle(c, current)
		if p.alone || c.Evicted+c.Requested > 0 {
			logs.Cycle(log, c)
		}
	}
	if len(cycles) > 0 && p.finish != nil {
		if p.events != nil {
			p.events.Flush(ctx)
		}
		p.finish()
	}
}

func (p *publisher) record(events []events.Event) {
	if p.events == nil {
		return
	}
	for _, e := range events {
		if p.status != nil {
			// kubectl describe finds events by UID, which a ConfigMap gets only once it is written.
			if ref := p.status.stored.Reference(); e.Object.Kind == ref.Kind && e.Object.Name == ref.Name {
				e.Object = ref
			}
		}
		p.events.Add(e)
	}
}
