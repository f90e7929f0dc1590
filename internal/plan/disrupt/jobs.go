package disrupt

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// This file lets jobs finish. A node that would go to save money, but for pods that end by themselves, is chosen like
// any other, so there is room elsewhere for those pods or for the next like them. It is then closed, and not drained.
//
// Nobody knows how long a pod has left. To evict it loses the time that it has run, so the node waits at most as long
// again. Say that a node is due at 12:00 with a pod that started at 09:00. It is closed at 12:00, and goes when the pod
// ends, or at 15:00. A pod that a rule protects is never evicted: its node is reopened when the pod has run for
// --max-job-wait, since it may be an idle runner that never ends.

// jobWait is what a candidate waits for.
type jobWait struct {
	pod   *cluster.Pod // the one that is waited for longest
	until time.Time
	// protected says that some pod must not be evicted, and rules are the blockers that say so.
	protected bool
	rules     []cluster.Finding
}

// endWithThePod are the blockers that a wait can outlast.
var endWithThePod = []cluster.Reason{
	plan.ReasonNotSafeToEvict, plan.ReasonDoNotDisrupt, plan.ReasonNotReplicated, plan.ReasonLocalStorage,
	plan.ReasonBlockedByPDB, plan.ReasonSystemPod,
}

// awaitedJobs returns nil unless a candidate has pods to wait for, and no blocker that outlasts the wait.
func awaitedJobs(s *state.Cluster, c *Candidate) *jobWait {
	most := s.Options.ScaleDown.MaxJobWait
	if most == 0 || !c.Proposal.Deadline.IsZero() || c.Node.State != plan.NodeReady && !mayRecover(s, c.Node) {
		return nil
	}
	if c.AboveThreshold && len(c.blockers) > 0 { // a busy node would only be reopened for the next job
		return nil
	}
	closed := s.ClosedAt(c.Node)
	w := &jobWait{rules: c.blockers}
	outlasted := 0
	for _, p := range slices.Concat(c.Movable, c.finishing, c.Leaving) {
		rules := slices.DeleteFunc(slices.Clone(c.blockers), func(f cluster.Finding) bool { return !f.IsAboutPod(p.Key) })
		var until time.Time
		switch {
		case len(rules) > 0 || p.SafeToEvict == cluster.EvictOnCompletion:
			until = waitForProtected(s, p, rules, closed)
			if !s.Before(until) {
				return nil
			}
			w.protected = true
			outlasted += len(rules)
		default:
			until = WaitForJob(s, p, closed)
		}
		if until.After(w.until) {
			w.pod, w.until = p, until
		}
	}
	if outlasted < len(c.blockers) || !s.Now.Before(w.until) {
		return nil
	}
	return w
}

// mayRecover reports whether a node has been unready for less than --scale-down-unready-time. Its unneeded timer does not
// tell, since that of a closed node has run for as long as the wait.
func mayRecover(s *state.Cluster, n *state.Node) bool {
	patience := plan.Override(n.Group.Options.UnreadyTime, s.Options.ScaleDown.UnreadyTime)
	return n.State == plan.NodeUnready && n.Problem != nil && s.Before(n.Problem.Since.Add(patience))
}

// WaitForJob is until when a pod that may be evicted is waited for, on a node that is due at some time. It is no later
// than that time unless the pod will end, and had started by then.
func WaitForJob(s *state.Cluster, p *cluster.Pod, due time.Time) time.Time {
	if !p.Finite || p.SafeToEvict == cluster.EvictAllowed || p.Terminating() || p.StartedAt().IsZero() {
		return time.Time{}
	}
	return due.Add(min(due.Sub(p.StartedAt()), s.Options.ScaleDown.MaxJobWait))
}

// waitForProtected is until when a node may be closed for a pod that must not be evicted. It is zero if the pod's
// protection is not expected to end.
func waitForProtected(s *state.Cluster, p *cluster.Pod, rules []cluster.Finding, closed time.Time) time.Time {
	most := s.Options.ScaleDown.MaxJobWait
	if slices.ContainsFunc(rules, func(f cluster.Finding) bool { return !slices.Contains(endWithThePod, f.Reason) }) {
		return time.Time{}
	}
	if (p.Finite || p.SafeToEvict == cluster.EvictOnCompletion) && !p.StartedAt().IsZero() {
		return state.NotAfter(p.StartedAt(), closed).Add(most)
	}
	expires, _ := p.Undisruptable(s.Now)
	if len(rules) == 1 && rules[0].Reason == plan.ReasonDoNotDisrupt && !expires.After(closed.Add(most)) {
		return expires
	}
	return time.Time{}
}

// hold is the Candidate's Hold until it is closed. It is nil for nil.
func (w *jobWait) hold() *cluster.Finding {
	switch {
	case w == nil:
		return nil
	case len(w.rules) > 0:
		return &w.rules[0]
	}
	return new(cluster.Findingf(plan.ReasonWaitingForJobs, "%s is given time to finish", w.pod.Key).
		AboutPod(w.pod).WithFix("lower --max-job-wait"))
}

// closed is the verdict on a closed node.
func (w *jobWait) closed(s *state.Cluster, g *cluster.Group) cluster.Finding {
	if w.protected {
		return cluster.Findingf(plan.ReasonWaitingForJobs,
			"it is unneeded and closed to new pods, to let %s finish; it is reopened if a protected pod stays too long",
			w.pod.Key).AboutPod(w.pod)
	}
	when := "on " + text.Date(w.until.UTC())
	if g.Settings.BadWindow != "" || !s.Windows(g).Open(w.until) {
		when = "in the first disruption window after " + text.Date(w.until.UTC())
	}
	return cluster.Findingf(plan.ReasonWaitingForJobs,
		"it is unneeded and closed to new pods, to let %s finish; it is drained %s at the latest", w.pod.Key, when).
		AboutPod(w.pod).WithFix("lower --max-job-wait")
}

// CloseForJobs closes the announced nodes that wait only for their jobs, and keeps closed those that are so. It comes
// after all nodes have been announced.
//
// A node whose pods could be evicted is closed where it would otherwise have been removed, so any number may be. Those
// that protected pods keep are limited to half of the ready nodes.
func (r *Round) CloseForJobs() {
	if len(r.waiting) == 0 {
		return
	}
	announced, destinations := map[string]*plan.Disruption{}, sets.New[string]()
	for i := range r.Plan.Disruptions {
		d := &r.Plan.Disruptions[i]
		announced[d.Node] = d
		for _, m := range d.Moves {
			if d.Due {
				destinations.Insert(m.To)
			}
		}
	}
	ready, protected := 0, 0
	for _, n := range r.State.Nodes {
		if n.State == plan.NodeReady {
			ready++
		}
	}
	slices.SortStableFunc(r.waiting, func(a, b *Candidate) int {
		return cmp.Or(plan.TrueFirst(a.Node.Closed(), b.Node.Closed()), MostWorthwhile(a, b))
	})
	for _, c := range r.waiting {
		d := announced[c.Node.Name]
		closes := d != nil && !destinations.Has(d.Node) && r.mayClose(c)
		if closes && c.jobs != nil && c.jobs.protected {
			protected++
			closes = protected <= ready/2
		}
		if closes {
			d.Closed = true
		}
		if c.jobs != nil {
			r.explainWait(c, d)
		}
	}
}

// mayClose reports whether an announced node is to be closed. One that is closed stays so after its wait, or the wait
// would begin again. Closing evicts nothing, so it needs no window.
func (r *Round) mayClose(c *Candidate) bool {
	switch s := r.State; {
	case s.Options.ScaleDown.MaxJobWait == 0 || s.DisruptionPaused():
		return false
	case c.Node.Closed():
		return c.jobs != nil || len(c.finishing) == 0
	}
	return ProviderAllows(r.State, c.Proposal.Reason, c.Node) == nil && r.Timers(c) == nil
}

// explainWait completes the verdict on a candidate with jobs. Its Disruption is nil if it was not chosen.
func (r *Round) explainWait(c *Candidate, d *plan.Disruption) {
	v := c.Verdict
	all := slices.Concat(c.jobs.rules, []cluster.Finding{v.Finding}, v.Also)
	switch {
	case d != nil && d.Closed:
		r.State.Before(c.jobs.until)
		all = slices.DeleteFunc(all, func(f cluster.Finding) bool { return f.Reason == plan.ReasonWaitingForJobs })
		all = slices.Insert(all, 0, c.jobs.closed(r.State, c.Node.Group.Group))
	case d != nil && v.Reason == plan.ReasonWaitingForJobs:
		all = append(plan.AppendFound(nil, r.Timers(c)), all...)
	}
	v.Finding, v.Also = all[0], nil
	for _, f := range all[1:] {
		if f != v.Finding && !slices.Contains(v.Also, f) {
			v.Also = append(v.Also, f)
		}
	}
}
