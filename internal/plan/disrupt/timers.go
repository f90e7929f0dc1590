package disrupt

import (
	"slices"
	"strconv"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// unneededSince is when the node's timer started. After a restart the soft taint tells, unless the node has been
// given a pod since. The timer of a node that was tainted starts again, unless its removal is only put off.
func unneededSince(c *state.Cluster, n *state.Node) time.Time {
	since, ok := c.Memory.Unneeded[n.Name]
	if !ok && (n.State == plan.NodeLeaving || c.Memory.Postponed[n.Name]) {
		since, ok = c.Memory.TaintedSince[n.Name]
	}
	if reopened := c.Memory.Reopened[n.Name].At; ok && reopened.After(since) {
		since = reopened
	}
	if ok {
		return state.NotAfter(since, c.Now) // the clock may have been set back
	}
	taint := n.Taint(cluster.SoftTaint)
	if taint == nil || c.Memory.Unneeded != nil {
		return c.Now
	}
	seconds, err := strconv.ParseInt(taint.Value, 10, 64)
	since, ttl := time.Unix(seconds, 0), c.Options.ScaleDown.CandidateTTL
	gained := func(p *cluster.Pod) bool { return plan.IsWorkload(p) && p.Created.After(since) }
	if err != nil || since.After(c.Now) || (ttl > 0 && c.Now.Sub(since) > ttl) || slices.ContainsFunc(n.Pods, gained) {
		return c.Now
	}
	return since.Add(time.Second - 1) // the taint drops fractions of a second, and a timer must not end early
}

// Timers says what time a candidate has still to wait for, or is nil.
func (r *Round) Timers(candidate *Candidate) *cluster.Finding {
	c, n, deadline := r.State, candidate.Node, candidate.Proposal.Deadline
	switch {
	case c.Eventually || n.FailedToStart():
		return nil
	case deadline.IsZero():
		if why := unneededTimers(c, n, candidate.Since); why != nil {
			return why
		}
	case c.Before(deadline):
		return new(cluster.Findingf(candidate.Proposal.Reason, "%s, so it goes at %s",
			candidate.Proposal.Message, text.Clock(deadline)))
	}
	if state.EndsNoPod(candidate.Proposal.Reason, n.Node) {
		return nil
	}
	if why := slowToEnd(c, n); why != nil || !deadline.IsZero() {
		return why
	}
	return paidFor(c, n)
}

// unneededTimers says which of scale-down's timers and delays has still to run, or is nil.
func unneededTimers(c *state.Cluster, n *state.Node, since time.Time) *cluster.Finding {
	o, g := &c.Options.ScaleDown, n.Group
	unneeded := plan.Override(g.Options.UnneededTime, o.UnneededTime)
	flag := "--scale-down-unneeded-time"
	if n.State == plan.NodeUnready {
		unneeded = plan.Override(g.Options.UnreadyTime, o.UnreadyTime)
		flag = "--scale-down-unready-time"
	}
	if n.State == plan.NodeUnready && g.Options.UnreadyTime != nil { // which outranks the flag
		flag = "the scaledownunreadytime option of " + g.ID
	} else if n.State != plan.NodeUnready && g.Options.UnneededTime != nil {
		flag = "the scaledownunneededtime option of " + g.ID
	}
	if end := since.Add(unneeded); c.Before(end) {
		return new(cluster.Findingf(plan.ReasonNotUnneededLongEnough,
			"it is unneeded, and goes at %s if it stays so for the full %s", text.Clock(end), text.Duration(unneeded)).
			WithFix("lower %s", flag))
	}
	last := c.Memory.Actions
	if o.DelaysPerGroup {
		last = g.Memory.Actions
	}
	for _, pause := range []struct {
		end         time.Time
		after, flag string
	}{
		{last.Add.Add(o.DelayAfterAdd), "scale-up", "add"},
		{last.Remove.Add(o.DelayAfterDelete), "deletion", "delete"},
		{last.Failure.Add(o.DelayAfterFailure), "failed removal", "failure"},
	} {
		if pause.end.Year() > 1 && c.Before(pause.end) {
			fix := "lower --scale-down-delay-after-" + pause.flag
			if !o.DelaysPerGroup && pause.flag == "add" && !c.Before(g.Memory.Actions.Add.Add(o.DelayAfterAdd)) {
				fix += ", or set --scale-down-delay-type-local, since it was another group that grew"
			}
			return new(cluster.Findingf(plan.ReasonCoolingDown,
				"it is unneeded, but nothing is removed until %s, after the last %s", text.Clock(pause.end), pause.after).
				WithFix("%s", fix))
		}
	}
	return nil
}

// slowToEnd names a pod that somebody else has given longer to end than a drain would wait, or is nil.
func slowToEnd(c *state.Cluster, n *state.Node) *cluster.Finding {
	for _, p := range n.Pods {
		if p.Terminating() && plan.IsWorkload(p) && !c.Expendable(p.Class) &&
			c.Before(p.Deadline.Add(-state.TerminationSlack)) {
			return new(cluster.Findingf(plan.ReasonAwaitingCompletion,
				"it is unneeded, but %s is terminating and has until %s", p.Key, text.Clock(p.Deadline)).AboutPod(p))
		}
	}
	return nil
}

// paidFor keeps a working node until the last twelfth of the period that has been paid for: five minutes of an hour.
func paidFor(c *state.Cluster, n *state.Node) *cluster.Finding {
	period, created := n.Group.BillingPeriod, n.Instance.Created
	if period <= 0 || created.IsZero() || n.State != plan.NodeReady || c.Now.Before(created) {
		return nil
	}
	end := c.Now.Add(period - c.Now.Sub(created)%period)
	if goes := end.Add(-period / 12); c.Before(goes) {
		return new(cluster.Findingf(plan.ReasonPaidFor, "it is unneeded, but paid for until %s, so it stays until %s",
			text.Clock(end), text.Clock(goes)))
	}
	return nil
}
