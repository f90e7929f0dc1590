package control

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/backoff"
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// This file watches for actions that did not pay: nodes that went without ever taking a pod, evictions from a node
// that then stayed, and moves that were undone. Once may be chance. From the second time in a row, the action is backed
// off and reported. None of this outlasts the process.

const (
	// streakLife is how long after its last back-off a streak is forgotten.
	streakLife = 2 * time.Hour
	// undoTime is how soon after a move the eviction of its replacement counts as undoing it.
	undoTime = time.Hour
	// additionsKept bounds the scale-ups that are remembered for each group, and podsKept the pods of each.
	additionsKept, podsKept = 8, 100
)

// repeatWait is the back-off of drains and moves. Scale-ups have their group's.
var repeatWait = backoff.Exponential{First: 10 * time.Minute, Max: 6 * time.Hour}

type wasteState struct {
	streaks   map[subject]streak
	additions map[string][]addition // by group, oldest first
	used      sets.Set[string]      // the nodes that have been seen with a workload
	moved     map[types.UID]time.Time
	cutShort  map[string]int // how many pods were left on each node whose drain gave up waiting for a PDB
	swept     time.Time
}

func newWasteState() wasteState {
	return wasteState{
		streaks: map[subject]streak{}, additions: map[string][]addition{},
		used: sets.New[string](), moved: map[types.UID]time.Time{}, cutShort: map[string]int{},
	}
}

// subject is what a kind of waste is counted for: a group, a node or an owner.
type subject struct {
	reason      cluster.Reason
	group, name string
}

// streak is a run of actions that did not pay.
type streak struct {
	times     int
	nextRound time.Time
	until     time.Time // the end of its back-off
}

// addition is a scale-up that was made.
type addition struct {
	at     time.Time
	reason cluster.Reason
	pods   []*cluster.Pod
}

// wasted counts an action that did not pay, and reports whether it is a repeat. Actions that began before nextRound
// will not be counted: ten drains that fail together are one failure.
func (c *Controller) wasted(of subject, began, nextRound time.Time) (_ streak, repeat bool) {
	s := c.waste.streaks[of]
	if began.Before(s.nextRound) {
		return s, false
	}
	s.times++
	s.nextRound, s.until = nextRound, c.now
	if s.times > 1 {
		s.until = c.now.Add(repeatWait.After(s.times - 2))
	}
	c.waste.streaks[of] = s
	return s, s.times > 1
}

// sweepWaste forgets, once a minute, what can no longer count.
func (c *Controller) sweepWaste() {
	w := &c.waste
	if !c.started || c.now.Sub(w.swept) < time.Minute {
		return
	}
	s := c.store.Snapshot()
	w.swept = c.now
	maps.DeleteFunc(w.streaks, func(_ subject, k streak) bool { return c.now.Sub(k.until) > streakLife })
	maps.DeleteFunc(w.moved, func(_ types.UID, at time.Time) bool { return c.now.Sub(at) > undoTime })
	maps.DeleteFunc(w.used, func(node string, _ sets.Empty) bool { return s.Node(node) == nil && !c.removing(node) })
	maps.DeleteFunc(w.cutShort, func(node string, _ int) bool { return s.Node(node) == nil })
	maps.DeleteFunc(w.additions, func(group string, _ []addition) bool { return s.Group(group) == nil })
}

func (c *Controller) backOff(why cluster.Finding, group, node string) {
	c.record(report.Record{Finding: why, Action: report.BackOff, Outcome: report.Warned, Group: group, Node: node})
	c.scaleUp.stale, c.scaleDown.stale = true, true
}

// noteScaleUp remembers what nodes were added for.
func (c *Controller) noteScaleUp(r report.Record) {
	pods := slices.Clone(r.Pods[:min(len(r.Pods), podsKept)])
	all := c.waste.additions[r.Group]
	all = append(all, addition{at: c.now, reason: r.Reason, pods: pods})
	c.waste.additions[r.Group] = slices.Delete(all, 0, max(0, len(all)-additionsKept))
}

// noteUse marks the node of a pod that the watch has shown, so that even a pod which runs for a moment counts.
func (c *Controller) noteUse(d cluster.Delta) {
	o := podIn(d)
	if o == nil || c.waste.used.Has(o.Spec.NodeName) {
		return
	}
	if p := c.storedPod(o); p != nil && p.Node != "" && plan.IsWorkload(p) {
		c.waste.used.Insert(p.Node)
	}
}

// checkUnused is told of a node whose machine is going. If its pods have found other nodes or gone, the world has
// changed, and it was no waste. If one is still pending, the same scale-up is about to be made again.
func (c *Controller) checkUnused(r *removal) {
	if c.waste.used.Has(r.node) {
		return
	}
	var added addition
	for _, a := range c.waste.additions[r.group] {
		if a.at.Before(r.created.Add(clockSlack)) {
			added = a
		}
	}
	waiting := slices.IndexFunc(added.pods, func(p *cluster.Pod) bool {
		now := c.store.Pod(p.Key)
		return now != nil && now.UID == p.UID && now.Node == ""
	})
	forRunningPods := added.reason == plan.ReasonRoomForMove || added.reason == plan.ReasonConsolidation
	if added.reason == plan.ReasonProbe || !forRunningPods && waiting < 0 {
		return
	}
	// The next scale-up is often made before this node has gone, so rounds are told apart by their scale-ups.
	of := subject{reason: report.ReasonRepeatedUnusedNodes, group: r.group}
	s, repeat := c.wasted(of, added.at, added.at.Add(time.Nanosecond))
	if !repeat {
		return
	}
	why := cluster.Findingf(of.reason, "nodes of %s were added and removed without taking a pod %s",
		r.group, text.Count(s.times, "time")).
		WithFix("compare the labels, taints and size of its new nodes with what the group declares")
	if !forRunningPods { // which have back-offs of their own
		why.Message += ", and " + added.pods[waiting].Key + " is still pending"
		f := cluster.Failure{Kind: cluster.Other, Message: why.Message, Fix: why.Fix}
		c.memory.ScaleUpFailed(r.group, f, &c.opts.Plan, c.now)
	}
	c.backOff(why, r.group, "")
}

// checkFailedDrain is told of a removal that is given up. Failures are counted for the node, and for its group until a
// drain there succeeds, since a workload that cannot be drained may be on another node each time.
func (c *Controller) checkFailedDrain(r *removal, cause cluster.Finding) {
	if r.Phase >= state.Cancelling || r.tainted == nil || !r.occupied || r.evicted.Len() == 0 {
		return
	}
	const reason = report.ReasonRepeatedFailedDrain
	// A drain that only ran out of patience with a PDB evicts no more until that recovers, and should then be the first
	// to go on. A back-off would make its node the place for other nodes' pods.
	if cause.Reason == ReasonEvictionTimedOut && r.refusal == nil {
		left, again := c.waste.cutShort[r.node]
		c.waste.cutShort[r.node] = len(r.moves)
		if !again || len(r.moves) < left {
			return
		}
	}
	s, _ := c.wasted(subject{reason, r.group, r.node}, *r.tainted, c.now)
	ofGroup, _ := c.wasted(subject{reason: reason, group: r.group}, *r.tainted, c.now)
	of := r.node
	if ofGroup.times > s.times {
		s, of = ofGroup, "nodes of "+r.group
	}
	if s.times < 2 || !s.until.After(c.now) {
		return
	}
	why := cluster.Findingf(reason, "%s of %s in a row evicted pods and then failed, the last because %s",
		text.Count(s.times, "drain"), of, cause.Message)
	why.Subject, why.Fix = cause.Subject, cause.Fix
	c.memory.BackOffDrain(r.node, why, s.until)
	why.Message += "; " + r.node + " is not drained again before " + text.Clock(s.until)
	c.backOff(why, r.group, r.node)
}

// noteRemoved is told of a node whose machine is going.
func (c *Controller) noteRemoved(r *removal) {
	if r.occupied {
		delete(c.waste.streaks, subject{reason: report.ReasonRepeatedFailedDrain, group: r.group})
	}
	c.checkUnused(r)
}

// restarts reports whether a strategy evicts pods for what they are, and not for where they are.
func restarts(strategy policy.Name) bool {
	return strategy == policy.ReasonLifeTime || strategy == policy.ReasonRestarts || strategy == policy.ReasonFailedPods
}

// noteMoved remembers the replacement of a pod that the policy has moved.
func (c *Controller) noteMoved(f *trackedMove, replacement *cluster.Pod) {
	if !restarts(f.Reason) {
		c.waste.moved[replacement.UID] = f.at
	}
}

// checkUndone is told of a pod that a move or a drain has evicted. Only moves are backed off, so that the cluster
// still shrinks.
func (c *Controller) checkUndone(p *cluster.Pod, cause cluster.Reason, asked time.Time) {
	at, moved := c.waste.moved[p.UID]
	if !moved || restarts(cause) {
		return
	}
	s, repeat := c.wasted(subject{reason: report.ReasonRepeatedMoves, name: p.Owner.String()}, at, asked)
	if !repeat {
		return
	}
	why := cluster.Findingf(report.ReasonRepeatedMoves, "pods of %s were moved and soon evicted again %s, last for %s",
		p.Owner, text.Count(s.times, "time"), cause).
		WithFix("look for strategies of the descheduling policy that work against each other, or against scale-down")
	c.memory.BackOffMoves(p.Owner, why.Message, s.until)
	why.Message += ", so none is moved before " + text.Clock(s.until)
	c.backOff(why, "", p.Node)
}
