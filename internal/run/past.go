package run

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/journal"
	"github.com/bellows-autoscaler/bellows/internal/web"
)

// The chart has at most two samples a minute, and so at least a day.
const sampleGap, samplesKept = time.Minute, 2 * 24 * 60

// past is what the leader has seen and done: its latest View, the samples for the chart, and the journal.
type past struct {
	mu      sync.Mutex
	samples []report.Sample
	journal journal.Journal
	// inherited is set once the journal of earlier leaders has been put before this one's.
	inherited bool
	// sawPause is set once this leader has recorded a pause, and unpaused is when its first View without one was made.
	sawPause bool
	unpaused time.Time
}

// add takes a View, which may be nil, and Records. It reports whether the journal has changed.
func (p *past) add(v *report.View, records []report.Record) bool {
	var entries []journal.Entry
	for _, r := range records {
		if e, kept := journal.EntryOf(r); kept {
			entries = append(entries, e)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.samples); v != nil {
		// The last sample follows each View until it is far enough from the one before, or has held for a while.
		if n > 1 && p.samples[n-1].Time.Sub(p.samples[n-2].Time) < sampleGap && v.Time.Sub(p.samples[n-1].Time) < sampleGap {
			n--
			p.samples[n-1].Pending = max(p.samples[n-1].Pending, p.samples[n].Pending)
		}
		p.samples = append(p.samples[max(0, n+1-samplesKept):n], v.Sample())
	}
	p.sawPause = p.sawPause || journal.Journal(entries).LastPause() != nil
	if v != nil && p.unpaused.IsZero() && !v.Snapshot.Access[cluster.Namespaces].Blind() &&
		!v.Snapshot.Pause.Active(v.Time) {
		p.unpaused = v.Time
	}
	if len(entries) > 0 {
		p.journal = p.journal.With(entries...)
	}
	return p.endInheritedPause() || len(entries) > 0
}

// endInheritedPause gives an end to a pause that ended while nobody led, and reports whether there was one. The
// stored journal and the first View may come in either order.
func (p *past) endInheritedPause() bool {
	last := p.journal.LastPause()
	if p.sawPause || p.unpaused.IsZero() || last == nil || last.Action != report.Pause {
		return false
	}
	end := journal.Entry{Time: p.unpaused.UTC().Truncate(time.Second), Action: report.Resume, Outcome: report.Done}
	end.Message = "the pause ended before this leader took over"
	p.journal = p.journal.With(end)
	slices.SortStableFunc(p.journal, func(a, b journal.Entry) int { return a.Time.Compare(b.Time) })
	return true
}

// store returns the journal to write over the stored one. Since that is read as part of the write, a failed read at
// start-up cannot wipe it.
func (p *past) store(log klog.Logger, stored string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.inherited {
		earlier, err := journal.Parse(stored)
		if err != nil {
			log.Error(err, "Starting a new journal")
		}
		p.journal = earlier.With(p.journal...)
		p.inherited = true
		p.endInheritedPause()
	}
	return p.journal.Encode()
}

// serveWeb serves the web page and explanations. Scaling does not depend on them, so a taken port stops nothing else.
func (r *replica) serveWeb(ctx context.Context) {
	address := r.Settings.Server.WebAddress
	if r.alone() || address == "" {
		return
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot serve the web page and bellows explain", "fix",
			"give --web-address a free port")
		return
	}
	bound, _ := listener.Addr().(*net.TCPAddr)
	serve(ctx, listener, web.Handler(bound.IP.IsLoopback(), func() web.Content {
		r.past.mu.Lock()
		defer r.past.mu.Unlock()
		return web.Content{Title: "Live cluster",
			View: r.snapshotz.latest.Load(), Journal: r.past.journal, Samples: slices.Clone(r.past.samples)}
	}))
}
