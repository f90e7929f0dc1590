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
)

const (
	// heartbeat is how often an unchanged status is written, to show that its writer lives.
	heartbeat = time.Minute
	// A change shows at once in a calm cluster. In a restless one, writes come statusGap apart.
	statusGap   = 10 * time.Second
	statusBurst = 4
	// statusSettle gathers changes that come together, and bounds the rendering of Views that change nothing.
	statusSettle = 500 * time.Millisecond
)

// statusWriter keeps the status ConfigMap up to date.
type statusWriter struct {
	stored  *kube.Status
	faults  *faults
	changed signal
	view    atomic.Pointer[report.View]
	// hints are the last known. Until the first View they are an earlier process's, which must not be wiped.
	hints []byte
	// recorded is set while the journal has entries that no write has been tried for.
	recorded atomic.Bool
}

func (w *statusWriter) show(v *report.View) {
	w.view.Store(v)
	w.changed.raise()
}

func (w *statusWriter) journalChanged() {
	w.recorded.Store(true)
	w.changed.raise()
}

func (w *statusWriter) run(ctx context.Context) {
	var renderer report.Status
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
		now, view, hints := time.Now(), w.view.Load(), w.hints
		if view != nil {
			hints = view.Hints
		}
		text, changed, err := renderer.Render(view, w.faults.list(), now)
		if err != nil {
			klog.FromContext(ctx).Error(err, "Cannot render the status")
		} else if w.recorded.Swap(false) || overdue || changed || !bytes.Equal(hints, w.hints) {
			w.hints = hints
			pace.AllowN(now, 1)
			if due.Reset(heartbeat); w.stored.Write(ctx, now, text, hints) != nil {
				due.Reset(statusGap)
			}
		}
		// Waiting for the next write's turn here, and not before the write, keeps what is written fresh.
		select {
		case <-ctx.Done():
		case <-time.After(max(statusSettle, time.Duration((1-pace.Tokens())*float64(statusGap))+time.Millisecond)):
		}
	}
}
