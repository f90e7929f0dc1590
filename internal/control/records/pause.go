package records

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// Pause is the pause as it was last recorded.
type Pause struct {
	pause  cluster.Pause
	active bool
	read   bool // the Namespace has been seen, so a change from here on is somebody's new order
}

// News has a Record when a pause begins, changes or ends. before says whether a time is still to come.
func (p *Pause) News(s *cluster.Snapshot, before func(time.Time) bool) []report.Record {
	if s.Access[cluster.Namespaces].Blind() {
		return nil
	}
	last := *p
	*p = Pause{pause: s.Pause, read: true}
	p.active = s.Pause.Set && (s.Pause.Until.IsZero() || before(s.Pause.Until))
	changed := s.Pause != last.pause

	r := report.Record{Action: report.Pause, Outcome: report.Done}
	switch {
	case p.active && (changed || !last.active):
		r.Finding = report.PauseFinding(s.Pause)
		if s.Pause.Unreadable != "" {
			r.Outcome = report.Warned
		}
	case p.active:
		return nil
	case last.active && s.Pause.Set:
		r.Action = report.Resume
		r.Message = "the pause ended at " + report.Stamp(s.Pause.Until)
	case last.active:
		r.Action, r.Message = report.Resume, "the pause was lifted"
	case changed && last.read && s.Pause.Set:
		r.Outcome = report.Failed
		r.Finding = cluster.Findingf(plan.ReasonPaused, "nothing is paused: %s names %s, which has passed",
			cluster.PauseAnnotation, report.Stamp(s.Pause.Until))
		r.Fix = "bellows pause --for DURATION"
	default:
		return nil
	}
	return []report.Record{r}
}
