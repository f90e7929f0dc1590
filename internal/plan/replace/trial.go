package replace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/backoff"
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// This file stops a run of replacements whose new nodes pass control/canary and then go wrong. While a group's newest
// nodes do not work, no older one is replaced. That is read from the cluster, and so outlasts the saved state. The saved
// plan.Trial adds the wait after the first node, and a back-off for when the bad node has gone.

const (
	// firstHour is how long a node's faults are put down to its image, and how long a run lasts without a step.
	firstHour = time.Hour
	// blip is how long a new node may be unhealthy before it has failed.
	blip = 2 * time.Minute
	// clockSkew allows for a request that was dated by another clock.
	clockSkew = 10 * time.Minute
	// longestBackoff is also how long after a back-off its failures are forgotten.
	longestBackoff = 24 * time.Hour
	mostExcused    = 20
)

// Failed is the Source for the new nodes of a group on which a moved pod did not start. They go ahead of any saving, so
// that the pod still finds the room that it left.
func Failed(c *state.Cluster, candidate *disrupt.Candidate) *plan.Disruption {
	n := candidate.Node
	if !n.Group.Memory.ForFleet.HasFailed(n.Node) || slices.ContainsFunc(n.Pods, plan.Serves) {
		return nil
	}
	cause := cluster.Findingf(plan.ReasonTrialFailed, "it is new, and a pod did not start on the new nodes of %s", n.Group.ID)
	return &plan.Disruption{Finding: cause, Deadline: c.Now}
}

// trial is a group's Trial, and what its nodes show now.
type trial struct {
	plan.Trial

	state *state.Cluster
	group *state.Group
	// witness is the newest node that does not work, and doubt says why. Both are nil if there is none.
	witness *state.Node
	doubt   *cluster.Finding
}

// newTrial brings a group's Trial up to date.
func newTrial(round *disrupt.Round, g *state.Group) *trial {
	c := round.State
	t := &trial{Trial: c.Memory.Trials[g.ID], state: c, group: g}
	if t.Definition != g.Memory.Definition {
		t.Trial = plan.Trial{Definition: g.Memory.Definition}
	}
	for _, at := range []*time.Time{&t.Began, &t.Last, &t.Added, &t.FirstAt, &t.FailedAt} {
		*at = state.NotAfter(*at, c.Now) // the clock may have been set back
	}
	if c.Now.Sub(t.Last) > firstHour {
		t.endRun()
	}
	if c.Now.Sub(t.backoffEnd()) > longestBackoff {
		t.Failures, t.Failure, t.FailedAt = 0, "", time.Time{}
	}
	if n := c.Node(t.Doubted); t.Doubted != "" && (n == nil || n.State == plan.NodeLeaving) {
		t.fail("the new node " + t.Doubted + " went before its pods were ready")
	}
	t.Doubted = ""
	t.examine(round.Plan.Nodes)
	return t
}

func (t *trial) endRun() {
	t.Trial = plan.Trial{
		Definition: t.Definition, Excused: t.Excused, Failures: t.Failures, Failure: t.Failure, FailedAt: t.FailedAt,
	}
}

// fail ends the run, and backs the group off.
func (t *trial) fail(why string) {
	t.endRun()
	t.Failures++
	t.Failure, t.FailedAt = text.Cut(why, 300), t.state.Now.Truncate(time.Second)
}

// backoffEnd is an hour after the first failure, and four times as long after each further one.
func (t *trial) backoffEnd() time.Time {
	return t.FailedAt.Add(backoff.Exponential{First: time.Hour, Max: longestBackoff}.After(2 * max(0, t.Failures-1)))
}

func (t *trial) inRun(n *state.Node) bool { return !t.Began.IsZero() && !n.Created.Before(t.Began) }

// examine judges the nodes that show what the group's next will be like: each by its health, and the newest that has
// pods by those too.
func (t *trial) examine(verdicts []plan.NodeVerdict) {
	nodes := slices.Clone(t.group.Nodes)
	slices.SortStableFunc(nodes, func(a, b *state.Node) int { return b.Created.Compare(a.Created) })
	seenPods := false
	for _, n := range nodes {
		if n.State == plan.NodeLeaving || n.Notice != nil || n.Created.Before(t.group.Memory.DefinedAt) ||
			!t.isNewKind(n, verdicts[n.ID].Replace) {
			continue
		}
		why, lasting := t.sickly(n)
		if why == nil && !seenPods && n.State == plan.NodeReady && slices.ContainsFunc(n.Pods, isLive) {
			seenPods = true
			why, lasting = t.unreadyPod(n)
			if why != nil && t.inRun(n) {
				t.Doubted = n.Name
			}
		}
		if why != nil && lasting && t.inRun(n) {
			t.fail(why.Message)
		}
		if why != nil && t.witness == nil {
			t.witness, t.doubt = n, why
		}
	}
}

// isNewKind reports whether a node is what replacing others would give. One that is to be replaced itself is not, and if
// this run added it, the run would never end.
func (t *trial) isNewKind(n *state.Node, cause *cluster.Finding) bool {
	asked, _ := requestedAt(n)
	young := t.state.Now.Sub(n.Created) < firstHour
	switch {
	case cause == nil, cause.Reason == plan.ReasonUnhealthy:
		return true
	case cause.Reason == plan.ReasonExpired && !young: // the older ones still go first
		return t.inRun(n)
	case t.inRun(n) && young && !asked.After(n.Created):
		t.fail(fmt.Sprintf("the new node %s is to be replaced too, as %s", n.Name, cause.Message))
	}
	return false
}

// sickly says how a node has gone wrong in its first hour, or is nil.
func (t *trial) sickly(n *state.Node) (why *cluster.Finding, lasting bool) {
	switch {
	case isUnhealthy(n) && n.Problem.Since.Sub(n.Created) < firstHour:
		return doubt(n, "has the condition "+n.Problem.Condition), !t.state.Before(n.Problem.Since.Add(blip))
	case n.Stalled != "" && n.Problem == nil:
		return doubt(n, "did not finish starting: "+n.Stalled), true
	}
	return nil, false
}

// unreadyPod names a pod that counts against its node: one that came in the node's first hour, or any if none is ready.
func (t *trial) unreadyPod(n *state.Node) (why *cluster.Finding, lasting bool) {
	someReady := slices.ContainsFunc(n.Pods, func(p *cluster.Pod) bool { return isLive(p) && p.Ready })
	for _, p := range n.Pods {
		excused, listed := t.Excused[p.Owner.String()]
		if !isLive(p) || p.Ready || someReady && p.Created.Sub(n.Created) > firstHour ||
			listed && p.Created.Sub(excused).Abs() < 2*firstHour {
			continue
		}
		why = new(doubt(n, "has the pod "+p.Key+", which is not ready").AboutPod(p))
		if state.Failing(p, t.state.Before) {
			return why, true
		}
	}
	return why, false
}

func isLive(p *cluster.Pod) bool { return plan.IsWorkload(p) && !p.Terminating() }

func doubt(n *state.Node, what string) *cluster.Finding {
	return new(cluster.Findingf(plan.ReasonOnTrial, "the new node %s %s", n.Name, what).
		About(cluster.SubjectNode, n.Name))
}

// holds says why the group's new nodes keep a candidate from being replaced, or is nil.
func (t *trial) holds(candidate *disrupt.Candidate) *cluster.Finding {
	c, n := t.state, candidate.Node
	since := n.Created // only a newer node can speak against it
	asked, _ := requestedAt(n)
	switch candidate.Proposal.Reason {
	case plan.ReasonRequested:
		since = state.Later(since, asked.Add(-clockSkew))
	case plan.ReasonUnhealthy:
		since = state.Later(since, n.Problem.Since)
	default:
		asked = time.Time{}
	}
	if t.Failures > 0 && !asked.After(t.FailedAt) && c.Before(t.backoffEnd()) {
		return new(cluster.Findingf(plan.ReasonTrialFailed, "%s, so no node of %s is replaced before %s",
			t.Failure, t.group.ID, text.Clock(t.backoffEnd())).
			WithFix("correct the group's image or template, or try again now").WithCommand("bellows replace %s", n.Name))
	}
	if n.State == plan.NodeUnready { // it runs nothing that a bad node could take down
		return nil
	}
	if t.witness != nil && t.witness.Created.After(since) {
		return t.doubt
	}
	end := t.FirstAt.Add(c.Options.ScaleDown.DelayAfterAdd)
	if t.First != "" && t.First != n.Name && c.Before(end) {
		return new(cluster.Findingf(plan.ReasonOnTrial, "the first new node of %s is on trial until %s",
			t.group.ID, text.Clock(end)).WithFix("lower --scale-down-delay-after-add"))
	}
	return nil
}

// unused returns a node that was added for a drain which has not followed, and that has no pod. Another like it would be
// of no more use.
func (t *trial) unused() *state.Node {
	for _, n := range t.group.Nodes {
		if !t.Added.IsZero() && !n.Created.Before(t.Added) && n.State == plan.NodeReady && !plan.InUse(n.Node) {
			return n
		}
	}
	return nil
}

// adding notes that the plan adds a node.
func (t *trial) adding() {
	now := t.state.Now.Truncate(time.Second)
	t.Began, t.Added, t.Last = cmp.Or(t.Began, now), now, now
}

// draining notes that the plan removes a node.
func (t *trial) draining(c *disrupt.Candidate) {
	now := t.state.Now.Truncate(time.Second)
	if !t.Began.IsZero() {
		t.Added, t.Last = time.Time{}, now
		t.First, t.FirstAt = cmp.Or(t.First, c.Node.Name), cmp.Or(t.FirstAt, now)
	}
	t.Excused = maps.Clone(t.Excused)
	for _, p := range c.Movable {
		if !state.Failing(p, t.state.Before) {
			continue
		}
		if t.Excused == nil {
			t.Excused = map[string]time.Time{}
		}
		t.Excused[p.Owner.String()] = now.Truncate(time.Minute)
	}
	newestFirst := func(a, b string) int { return cmp.Or(t.Excused[b].Compare(t.Excused[a]), cmp.Compare(a, b)) }
	owners := slices.SortedFunc(maps.Keys(t.Excused), newestFirst)
	for _, owner := range owners[min(len(owners), mostExcused):] {
		delete(t.Excused, owner)
	}
}

func (t *trial) worthKeeping() bool { return !t.Began.IsZero() || t.Failures > 0 || len(t.Excused) > 0 }
