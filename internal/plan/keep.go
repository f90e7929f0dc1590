package plan

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// barred lists what rules a node's removal out, whatever runs on it.
func (c *census) barred(n *node) []cluster.Finding {
	var all []cluster.Finding
	o := &c.Options.Shrink
	if n.group.Fault != nil {
		all = append(all, *n.group.Fault)
	}
	if !o.Enabled {
		all = append(all, fixed(finding(ReasonScaleDownDisabled, "scale-down is turned off"), "set --scale-down-enabled=true"))
	}
	if c.halted != nil {
		all = append(all, *c.halted)
	}
	if n.ScaleDownDisabled {
		const key = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
		all = append(all, fixed(finding(ReasonOptedOut, "it is annotated %s=true", key), "kubectl annotate node %s %s-", n.Name, key))
	}
	if n.DoNotDisrupt {
		const key = cluster.DoNotDisruptAnnotation
		all = append(all, fixed(finding(ReasonDoNotDisrupt, "it is annotated %s", key), "kubectl annotate node %s %s-", n.Name, key))
	}
	switch {
	case n.state == NodeStarting:
		all = append(all, finding(ReasonStarting, "it is still starting: %s", n.lacks))
	case n.state == NodeSuspended:
		all = append(all, finding(ReasonSuspended, "it is suspended"))
	case n.state == NodeUnready && !o.UnreadyEnabled:
		all = append(all, fixed(finding(ReasonUnreadyKept, "it is not ready (%s), and such nodes are kept", n.lacks), "set --scale-down-unready-enabled=true"))
	}
	if failed, ok := c.Memory.failed[n.Name]; ok && c.before(failed.at.Add(o.DelayAfterFailure)) {
		failed.why.Message += "; it is looked at again at " + clock(failed.at.Add(o.DelayAfterFailure))
		all = append(all, failed.why)
	}
	return all
}

// spare is how many more of its nodes the group can lose. Machines that will never give a node are about to be
// rolled back, and make up no part of the minimum.
func (g *group) spare(going int) int { return g.Target - g.hopeless - going - g.Min }

func atMinimum(g *group, going int) cluster.Finding {
	f := finding(ReasonAtMinimum, "%s is at its minimum of %d", g.ID, g.Min)
	if going > 0 {
		f = finding(ReasonAtMinimum, "%s is at its minimum of %d without the %s that can go first", g.ID, g.Min, count(going, "node"))
	}
	if n := g.hopeless - g.unproven; n > 0 {
		f.Message += ", not counting " + count(n, "machine") + " that failed or never came"
	}
	if g.unproven > 0 {
		f.Message += ", not counting " + count(g.unproven, "machine") + " that may be another cluster's"
	}
	return fixed(f, "lower the minimum of %s", g.ID)
}

// notReadyAnd leads the reasons that keep a node which is down, since that is what matters most about it.
func notReadyAnd(n *node, kept cluster.Finding) cluster.Finding {
	return fixed(finding(ReasonNotReady, "it is not ready (%s), and stays because %s", n.lacks, kept.Message),
		"repair the node, or delete its pods or its machine")
}

// wellUsed is the utilisation above which there is nothing to mend.
const wellUsed = 0.85

// busy says why a node is too full to be a candidate, or is nil.
func (c *census) busy(n *node, u usage, held contents) *cluster.Finding {
	if u.ratio <= u.threshold {
		return nil
	}
	if len(held.movable)+len(held.finishing)+len(held.leaving) > 0 {
		f := finding(ReasonBusy, "its pods request %s, above the threshold of %.0f%%", u, 100*u.threshold)
		if u.ratio <= wellUsed && n.state != NodeUnready {
			f = fixed(f, "raise %s to %.2f", u.flag, math.Ceil(100*u.ratio)/100)
		}
		return &f
	}
	if c.Options.Shrink.IgnoreDaemonSets == nil && n.group.Options.IgnoreDaemonSets == nil {
		return nil
	}
	return new(fixed(finding(ReasonDaemonSetsOnly, "its DaemonSet and static pods alone request %s, above the threshold of %.0f%%", u, 100*u.threshold),
		"set --ignore-daemonsets-utilization=true, and --ignore-mirror-pods-utilization=true for static pods"))
}

// hold says why a node may not be touched just now, though it may be unneeded and its timer may run.
func (c *census) hold(n *node, held contents) *cluster.Finding {
	s := c.Snapshot
	switch {
	case c.disruptionPaused():
		f := fixed(finding(ReasonPaused, "all disruption is paused"), "bellows resume")
		if !s.Pause.Until.IsZero() {
			f.Message += " until " + clock(s.Pause.Until)
		}
		return &f
	case s.FleetFault != nil:
		return s.FleetFault
	case s.Access[cluster.Namespaces].Blind(): // there may be a pause
		return unreadable(cluster.Namespaces)
	case n.group.NoShrink != nil:
		return n.group.NoShrink
	case n.instance.Keep != nil:
		return n.instance.Keep
	case len(held.finishing) > 0:
		return new(fixed(finding(ReasonAwaitingCompletion, "%s is annotated %s=on-completion and has not ended", held.finishing[0].Key, safeToEvict),
			"wait for the pod, or change the annotation to true"))
	}
	return held.jam
}

// unneededSince is when the node's timer started. After a restart the soft taint tells, unless the node has been
// given a pod since. The timer of a node that was closed starts again, unless its removal is only put off.
func (c *census) unneededSince(n *node) time.Time {
	since, ok := c.Memory.unneeded[n.Name]
	if !ok && (n.state == NodeLeaving || c.Memory.putOff[n.Name]) {
		since, ok = c.Memory.closed[n.Name]
	}
	if ok {
		return notAfter(since, c.Now) // the clock may have been set back
	}
	taint := n.Taint(cluster.SoftTaint)
	if taint == nil || c.Memory.unneeded != nil {
		return c.Now
	}
	seconds, err := strconv.ParseInt(taint.Value, 10, 64)
	since, ttl := time.Unix(seconds, 0), c.Options.Shrink.CandidateTTL
	gained := func(p *cluster.Pod) bool { return isWorkload(p) && p.Created.After(since) }
	if err != nil || since.After(c.Now) || (ttl > 0 && c.Now.Sub(since) > ttl) || slices.ContainsFunc(n.Pods, gained) {
		return c.Now
	}
	return since.Add(time.Second - 1) // the taint drops fractions of a second, and a timer must not end early
}

// wait says which timer or pause an unneeded node has still to serve, or is nil.
func (c *census) wait(n *node, since time.Time) *cluster.Finding {
	if c.Eventually || n.failedToStart() {
		return nil
	}
	o, g := &c.Options.Shrink, n.group
	unneeded, flag := override(g.Options.UnneededTime, o.UnneededTime), "--scale-down-unneeded-time"
	if n.state == NodeUnready {
		unneeded, flag = override(g.Options.UnreadyTime, o.UnreadyTime), "--scale-down-unready-time"
	}
	if end := since.Add(unneeded); c.before(end) {
		return new(fixed(finding(ReasonNotUnneededLongEnough, "it is unneeded, and goes at %s if it stays so for the full %s", clock(end), span(unneeded)), "lower %s", flag))
	}
	last := c.Memory.actions
	if o.DelaysPerGroup {
		last = g.memory.actions
	}
	for _, pause := range []struct {
		end         time.Time
		after, flag string
	}{
		{last.Add.Add(o.DelayAfterAdd), "scale-up", "add"},
		{last.Remove.Add(o.DelayAfterDelete), "deletion", "delete"},
		{last.Failure.Add(o.DelayAfterFailure), "failed removal", "failure"},
	} {
		if pause.end.Year() > 1 && c.before(pause.end) {
			return new(fixed(finding(ReasonCoolingDown, "it is unneeded, but nothing is removed until %s, after the last %s", clock(pause.end), pause.after),
				"lower --scale-down-delay-after-%s", pause.flag))
		}
	}
	for _, p := range n.Pods {
		// A drain waits only so long, and would fail on a pod that somebody else has given longer to end.
		if p.Terminating() && isWorkload(p) && !c.expendable(p.Class) && c.before(p.Deadline.Add(-terminationSlack)) {
			return new(finding(ReasonAwaitingCompletion, "it is unneeded, but %s is terminating and has until %s", p.Key, clock(p.Deadline)))
		}
	}
	return c.paidFor(n)
}

// paidFor keeps a working node until the last twelfth of the period that has been paid for: five minutes of an hour.
func (c *census) paidFor(n *node) *cluster.Finding {
	period, created := n.group.BillingPeriod, n.instance.Created
	if period <= 0 || created.IsZero() || n.state != NodeReady || c.Now.Before(created) {
		return nil
	}
	end := c.Now.Add(period - c.Now.Sub(created)%period)
	if goes := end.Add(-period / 12); c.before(goes) {
		return new(finding(ReasonPaidFor, "it is unneeded, but paid for until %s, so it stays until %s", clock(end), clock(goes)))
	}
	return nil
}
