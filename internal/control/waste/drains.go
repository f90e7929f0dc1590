package waste

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// FailedDrain is a drain that was given up after it had evicted pods, or after nodes had been added for it.
type FailedDrain struct {
	Group, Node string
	Began       time.Time
	Cause       cluster.Finding
	// CutShort says that it only ran out of patience with a PDB, and Left how many pods it had still to evict.
	CutShort bool
	Left     int
}

// DrainFailed counts a failure for the node, and for its group until a drain there succeeds, since a workload that
// cannot be drained may be on another node each time.
func (w *Watcher) DrainFailed(d FailedDrain, now time.Time) *report.Record {
	const reason = report.ReasonRepeatedFailedDrain
	// A drain that was cut short evicts no more until its PDB recovers, and should then be the first to go on. A
	// back-off would make its node the place for other nodes' pods.
	if d.CutShort {
		left, again := w.cutShort[d.Node]
		w.cutShort[d.Node] = d.Left
		if !again || d.Left < left {
			return nil
		}
	}
	s, _ := w.wasted(subject{reason, d.Group, d.Node}, d.Began, now, now)
	ofGroup, _ := w.wasted(subject{reason: reason, group: d.Group}, d.Began, now, now)
	of := d.Node
	if ofGroup.times > s.times {
		s, of = ofGroup, "nodes of "+d.Group
	}
	if s.times < 2 || !s.until.After(now) {
		return nil
	}
	why := cluster.Findingf(reason, "%s of %s in a row began and then failed, the last because %s",
		text.Count(s.times, "drain"), of, d.Cause.Message)
	why.Subject, why.Fix = d.Cause.Subject, d.Cause.Fix
	w.memory.BackOffDrain(d.Node, why, s.until)
	why.Message += "; " + d.Node + " is not drained again before " + text.Clock(s.until)
	return backOff(why, d.Group, d.Node)
}

// Drained ends a group's run of failed drains.
func (w *Watcher) Drained(group string) {
	delete(w.streaks, subject{reason: report.ReasonRepeatedFailedDrain, group: group})
}

// CutShort reports whether a drain of the node has given up waiting for a PDB.
func (w *Watcher) CutShort(node string) bool { return w.cutShort[node] > 0 }
