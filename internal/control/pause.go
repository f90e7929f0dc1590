package control

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// pauseState is the pause as it was last recorded.
type pauseState struct {
	cluster.Pause

	active bool
	read   bool // the Namespace has been seen, so a change from here on is somebody's new order
}

// recordPause records a pause when it begins or changes, and its end.
func (c *Controller) recordPause() {
	s := c.store.Snapshot()
	if s.Access[cluster.Namespaces].Blind() {
		return
	}
	before := c.pause
	c.pause = pauseState{Pause: s.Pause, read: true}
	c.pause.active = s.Pause.Set && (s.Pause.Until.IsZero() || c.before(s.Pause.Until))
	changed := s.Pause != before.Pause

	r := report.Record{Action: report.Pause, Outcome: report.Done}
	switch {
	case c.pause.active && (changed || !before.active):
		r.Finding = report.PauseFinding(s.Pause)
		if s.Pause.Unreadable != "" {
			r.Outcome = report.Warned
		}
	case c.pause.active:
		return
	case before.active && s.Pause.Set:
		r.Action = report.Resume
		r.Message = "the pause ended at " + report.Stamp(s.Pause.Until)
	case before.active:
		r.Action, r.Message = report.Resume, "the pause was lifted"
	case changed && before.read && s.Pause.Set:
		r.Outcome = report.Failed
		r.Finding = cluster.Findingf(plan.ReasonPaused, "nothing is paused: %s names %s, which has passed",
			cluster.PauseAnnotation, report.Stamp(s.Pause.Until))
		r.Fix = "bellows pause --for DURATION"
	default:
		return
	}
	c.record(r)
}
