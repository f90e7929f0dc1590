package run

import (
	"bytes"
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/status"
)

const (
	// heartbeat is how often an unchanged status is written, to show that its writer lives.
	heartbeat = time.Minute
	// A change shows at once in a calm cluster. In a restless one, writes come statusGap apart.
	statusGap   = 10 * time.Second
	statusBurst = 4
	// statusSettle gathers changes that come together, and bounds the rendering of Views that change nothing.
	statusSettle = 500 * time.Millisecond
	// finalWriteTime is how long the last write may hold up a hand-over.
	finalWriteTime = 2 * time.Second
)

// statusWriter keeps the status ConfigMap up to date.
type statusWriter struct {
	stored  *kube.Status
	faults  *faults
	changed signal
	view    atomic.Pointer[report.View]

	renderer status.Renderer
	// saved is the last known saved state. Until the first View it is an earlier process's, which must not be wiped.
	saved []byte
	// recorded is set while the journal has entries that no write has been tried for.
	recorded atomic.Bool
	// signsOff has the last write say that we have stopped, for want of a Lease whose release would.
	signsOff bool
}

func (w *statusWriter) show(v *report.View) {
	w.view.Store(v)
	w.changed.raise()
}

func (w *statusWriter) journalChanged() {
	w.recorded.Store(true)
	w.changed.raise()
}

// savedIn returns a View's saved state or, before the first, what was stored.
func (w *statusWriter) savedIn(view *report.View) []byte {
	if view == nil || view.SavedState == nil {
		return w.saved
	}
	return view.SavedState()
}

// flush stores what the journal has gained since the last write. It follows run, and comes before the Lease is released.
func (w *statusWriter) flush(ctx context.Context) {
	if !w.recorded.Load() && !w.signsOff {
		return
	}
	w.stored.Stopped = w.signsOff
	ctx, cancel := context.WithTimeout(kube.Parting(ctx), finalWriteTime)
	defer cancel()
	now, view := time.Now(), w.view.Load()
	saved := w.savedIn(view)
	if text, _, err := w.renderer.Render(view, w.faults.list(), now); err == nil {
		_ = w.stored.Write(ctx, now, text, saved) // it logs a failure
	}
}

func (w *statusWriter) run(ctx context.Context) {
	pace := rate.NewLimiter(rate.Every(statusGap), statusBurst)
	due := time.NewTimer(0)
	defer due.Stop()
	for {
		var overdue bool
		select {
		case <-ctx.Done():
			return
		case <-w.changed:
		case <-due.C:
			overdue = true
		}
		now, view := time.Now(), w.view.Load()
		saved := w.savedIn(view)
		text, changed, err := w.renderer.Render(view, w.faults.list(), now)
		if err != nil {
			klog.FromContext(ctx).Error(err, "Cannot render the status")
		} else if w.recorded.Swap(false) || overdue || changed || !bytes.Equal(saved, w.saved) {
			w.saved = saved
			pace.AllowN(now, 1)
			due.Reset(heartbeat)
			if err := w.stored.Write(ctx, now, text, saved); err != nil {
				due.Reset(statusGap)
				if ctx.Err() != nil { // it was cut short, so flush must try again
					w.recorded.Store(true)
				}
			}
		}
		// Waiting for the next write's turn here, and not before the write, keeps what is written fresh.
		select {
		case <-ctx.Done():
		case <-time.After(max(statusSettle, time.Duration((1-pace.Tokens())*float64(statusGap))+time.Millisecond)):
		}
	}
}
