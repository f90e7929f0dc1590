package control

import (
	"context"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// What became of a moved pod's successor.
const (
	ReasonLanded              cluster.Reason = "Landed"
	ReasonLandedBadly         cluster.Reason = "LandedBadly"
	ReasonReplacementNotReady cluster.Reason = "ReplacementNotReady"
)

// landingTime is how long the next move of any owner waits for a successor to be bound, so that the two do not race
// for one place. After that its room is only reserved.
const landingTime = 2 * time.Second

// flight follows one move from its eviction until the successor is ready. No other pod of the owner moves meanwhile.
type flight struct {
	plan.Move
	replacement

	likely       []string
	at, deadline time.Time // of the eviction, and of the pod's grace period
	refusedSince time.Time
	judging      bool
	landed       bool
}

func (c *Controller) takeOff(m plan.Move, likely []string, grace time.Duration) *flight {
	f := &flight{Move: m, replacement: replacement{evicted: m.Pod}, likely: likely, at: c.now, deadline: c.now.Add(grace)}
	c.moves.flights, c.moves.flying[m.Pod.Owner] = append(c.moves.flights, f), f
	return f
}

func (c *Controller) endFlight(f *flight) {
	if c.moves.flying[f.Pod.Owner] == f {
		delete(c.moves.flying, f.Pod.Owner)
	}
	c.moves.flights = slices.DeleteFunc(c.moves.flights, func(o *flight) bool { return o == f })
	if y := c.moves.cycle; y != nil {
		y.progress = c.now
	}
}

// landing reports whether the last move's successor is about to be bound.
func (c *Controller) landing() bool {
	flights := c.moves.flights
	return len(flights) > 0 && !flights[len(flights)-1].landed && c.before(flights[len(flights)-1].at.Add(landingTime))
}

// unborn returns the moves whose successors the Snapshot does not show yet.
func (c *Controller) unborn() (moves []plan.Move) {
	for _, f := range c.moves.flights {
		if f.key == "" {
			moves = append(moves, f.Move)
		}
	}
	return moves
}

func (c *Controller) followFlights() {
	for _, f := range slices.Clone(c.moves.flights) {
		switch p := c.store.Pod(f.key); {
		case f.judging:
		case f.key == "":
			if !c.before(f.deadline.Add(endMargin)) { // its owner wants no other
				c.endFlight(f)
			}
		case p == nil || p.Terminating():
			c.endFlight(f)
		case !f.landed && p.Node != "":
			c.judgeLanding(f, p)
		case f.landed && (p.Ready || !f.Pod.Ready):
			c.memory.MoveHelped(p.Owner)
			c.endFlight(f)
		case c.refusedForGood(f, p):
			c.missed(f, p, cluster.Findingf(ReasonReplacementRefused, "the scheduler has refused %s, the successor of %s, for %s", p.Key, f.Pod.Key, refusedTime))
		case !c.before(f.deadline.Add(state.ReadyTime)):
			c.missed(f, p, cluster.Findingf(ReasonReplacementNotReady, "%s, the successor of %s, was not ready after %s", p.Key, f.Pod.Key, state.ReadyTime))
		}
	}
}

// refusedForGood does not count the time in which the successor may be waiting for the evicted pod to end.
func (c *Controller) refusedForGood(f *flight, successor *cluster.Pod) bool {
	if old := c.store.Pod(f.Pod.Key); !successor.Refused || old != nil && old.UID == f.Pod.UID {
		f.refusedSince = time.Time{}
		return false
	}
	if f.refusedSince.IsZero() {
		f.refusedSince = c.now
	}
	return !c.before(f.refusedSince.Add(refusedTime))
}

// judgeLanding asks the planner about a node that was not foreseen, which may do just as well.
func (c *Controller) judgeLanding(f *flight, p *cluster.Pod) {
	c.memory.Moved(p.Node, c.now)
	conclude := func(helped bool, _ error) {
		if f.judging, f.landed = false, true; helped {
			c.recordLanding(f, p, report.Done, cluster.Findingf(ReasonLanded, "%s, the successor of %s, is on %s", p.Key, f.Pod.Key, p.Node))
			c.before(c.now.Add(time.Millisecond)) // it may be ready already
		} else {
			c.missed(f, p, cluster.Findingf(ReasonLandedBadly, "%s, the successor of %s, was expected on %s and landed on %s", p.Key, f.Pod.Key, f.To, p.Node))
		}
	}
	if c.policy == nil || slices.Contains(f.likely, p.Node) {
		conclude(true, nil)
		return
	}
	in := c.input()
	in.Memory, f.judging = c.memory.Clone(), true
	move := f.Move
	start(c, func(context.Context, API, provider.Provider) (bool, error) {
		return c.planner.Helped(in, move, p), nil
	}, conclude)
}

// missed backs the owner off, since the scheduler or the workload knows something that the plan did not.
func (c *Controller) missed(f *flight, p *cluster.Pod, why cluster.Finding) {
	until := c.memory.MoveMissed(p.Owner, why.Message, c.now)
	why.Message += ", so no pod of " + p.Owner.String() + " is moved for " + until.Sub(c.now).String()
	c.recordLanding(f, p, report.Warned, why)
	c.endFlight(f)
	c.shrink.stale, c.decided = true, true // a View carries the back-off to the stored hints
}

func (c *Controller) recordLanding(f *flight, p *cluster.Pod, outcome report.Outcome, why cluster.Finding) {
	r := moveRecord(f.Move, outcome, why)
	r.Action, r.Pods, r.Destination = report.Land, []*cluster.Pod{p}, p.Node
	c.record(r)
}
