package waste

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// undoTime is how soon after a move the eviction of its replacement counts as undoing it.
const undoTime = time.Hour

// restarts reports whether a strategy evicts pods for what they are, and not for where they are.
func restarts(strategy policy.Name) bool {
	return strategy == policy.ReasonLifeTime || strategy == policy.ReasonRestarts || strategy == policy.ReasonFailedPods
}

// Moved remembers the replacement of a pod that a strategy of the policy evicted at the given time.
func (w *Watcher) Moved(replacement *cluster.Pod, strategy policy.Name, at time.Time) {
	if !restarts(strategy) {
		w.moved[replacement.UID] = at
	}
}

// Evicted is told of a pod that a move or a drain has evicted. Only moves are backed off, so that the cluster still
// shrinks.
func (w *Watcher) Evicted(p *cluster.Pod, cause cluster.Reason, asked, now time.Time) *report.Record {
	at, moved := w.moved[p.UID]
	if !moved || restarts(cause) {
		return nil
	}
	s, repeat := w.wasted(subject{reason: report.ReasonRepeatedMoves, name: p.Owner.String()}, at, asked, now)
	if !repeat {
		return nil
	}
	why := cluster.Findingf(report.ReasonRepeatedMoves, "pods of %s were moved and soon evicted again %s, last for %s",
		p.Owner, text.Count(s.times, "time"), cause).
		WithFix("look for strategies of the descheduling policy that work against each other, or against scale-down")
	w.memory.BackOffMoves(p.Owner, why.Message, s.until)
	why.Message += ", so none is moved before " + text.Clock(s.until)
	return backOff(why, "", p.Node)
}
