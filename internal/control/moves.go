package control

import (
	"context"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/displaced"
	"github.com/bellows-autoscaler/bellows/internal/control/records"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// What became of a moved pod's replacement.
const (
	ReasonScheduled           cluster.Reason = "Landed"
	ReasonScheduledBadly      cluster.Reason = "LandedBadly"
	ReasonReplacementNotReady cluster.Reason = "ReplacementNotReady"
)

// bindingTime is how long the next move of any owner waits for a replacement to be bound, so that the two do not race
// for one place. After that its room is only reserved.
const bindingTime = 2 * time.Second

// trackedMove follows one move from its eviction until the replacement is ready. No other pod of the owner moves meanwhile.
type trackedMove struct {
	plan.Move
	displaced.Replacement

	likely             []string
	at, deadline       time.Time // of the eviction, and of the pod's grace period
	unschedulableSince time.Time
	judging            bool
	scheduled          bool
}

func (c *Controller) trackMove(m plan.Move, likely []string, grace time.Duration) *trackedMove {
	f := &trackedMove{Move: m, Replacement: displaced.Replacement{Evicted: m.Pod}, likely: likely, at: c.now,
		deadline: c.now.Add(grace)}
	c.moves.tracked = append(c.moves.tracked, f)
	c.moves.byOwner[m.Pod.Owner] = f
	return f
}

func (c *Controller) endMove(f *trackedMove) {
	if c.moves.byOwner[f.Pod.Owner] == f {
		delete(c.moves.byOwner, f.Pod.Owner)
	}
	c.moves.tracked = slices.DeleteFunc(c.moves.tracked, func(o *trackedMove) bool { return o == f })
	if y := c.moves.cycle; y != nil {
		y.progress = c.now
	}
}

// awaitingBinding reports whether the last move's replacement is about to be bound.
func (c *Controller) awaitingBinding() bool {
	tracked := c.moves.tracked
	return len(tracked) > 0 && !tracked[len(tracked)-1].scheduled && c.before(tracked[len(tracked)-1].at.Add(bindingTime))
}

// uncreated returns the moves whose replacements the Snapshot does not show yet.
func (c *Controller) uncreated() (moves []plan.Move) {
	for _, f := range c.moves.tracked {
		if f.Key == "" {
			moves = append(moves, f.Move)
		}
	}
	return moves
}

func (c *Controller) followMoves() {
	for _, f := range slices.Clone(c.moves.tracked) {
		switch p := c.store.Pod(f.Key); {
		case f.judging:
		case f.Key == "":
			if !c.before(f.deadline.Add(displaced.EndMargin)) { // its owner wants no other
				c.endMove(f)
			}
		case p == nil || p.Terminating():
			c.endMove(f)
		case !f.scheduled && p.Node != "":
			c.judgePlacement(f, p)
		case f.scheduled && (p.Ready || !f.Pod.Ready):
			c.memory.MoveHelped(p.Owner, c.now)
			c.endMove(f)
		case c.staysUnschedulable(f, p):
			c.missed(f, p, cluster.Findingf(ReasonReplacementUnschedulable,
				"%s, the replacement of %s, has been unschedulable for %s",
				p.Key, f.Pod.Key, displaced.UnschedulableTime))
		case !c.before(f.deadline.Add(state.ReadyTime)):
			c.missed(f, p, cluster.Findingf(ReasonReplacementNotReady,
				"%s, the replacement of %s, was not ready after %s", p.Key, f.Pod.Key, state.ReadyTime))
		}
	}
}

// staysUnschedulable does not count the time in which the replacement may be waiting for the evicted pod to end.
func (c *Controller) staysUnschedulable(f *trackedMove, replacement *cluster.Pod) bool {
	if old := c.store.Pod(f.Pod.Key); !replacement.Unschedulable || old != nil && old.UID == f.Pod.UID {
		f.unschedulableSince = time.Time{}
		return false
	}
	if f.unschedulableSince.IsZero() {
		f.unschedulableSince = c.now
	}
	return !c.before(f.unschedulableSince.Add(displaced.UnschedulableTime))
}

// judgePlacement asks the planner about a node that was not foreseen, which may do just as well.
func (c *Controller) judgePlacement(f *trackedMove, p *cluster.Pod) {
	c.memory.Moved(p.Node, c.now)
	c.waste.Moved(p, f.Reason, f.at)
	conclude := func(helped bool, _ error) {
		f.judging, f.scheduled = false, true
		if helped {
			c.recordPlacement(f, p, report.Done,
				cluster.Findingf(ReasonScheduled, "%s, the replacement of %s, is on %s", p.Key, f.Pod.Key, p.Node))
			c.before(c.now.Add(time.Millisecond)) // it may be ready already
		} else {
			c.missed(f, p, cluster.Findingf(ReasonScheduledBadly,
				"%s, the replacement of %s, was expected on %s and was scheduled on %s", p.Key, f.Pod.Key, f.To, p.Node))
		}
	}
	if c.policy == nil || slices.Contains(f.likely, p.Node) {
		conclude(true, nil)
		return
	}
	in := c.input()
	in.Memory = c.memory.Clone()
	f.judging = true
	move := f.Move
	start(c, func(context.Context, API, provider.Provider) (bool, error) {
		return c.planner.Helped(in, move, p), nil
	}, conclude)
}

// missed backs the owner off, since the scheduler or the workload knows something that the plan did not.
func (c *Controller) missed(f *trackedMove, p *cluster.Pod, why cluster.Finding) {
	until := c.memory.MoveMissed(p.Owner, why.Message, c.now)
	why.Message += ", so no pod of " + p.Owner.String() + " is moved for " + until.Sub(c.now).String()
	c.recordPlacement(f, p, report.Warned, why)
	c.endMove(f)
	c.scaleDown.stale, c.decided = true, true // a View carries the back-off to the saved state
}

func (c *Controller) recordPlacement(f *trackedMove, p *cluster.Pod, outcome report.Outcome, why cluster.Finding) {
	r := records.Move(f.Move, outcome, why)
	r.Action = report.ScheduleReplacement
	r.Pods = []*cluster.Pod{p}
	r.Destination = p.Node
	c.record(r)
}
