// Package nominate steers a burst of pods by writing their status.nominatedNodeName.
//
// Kubernetes does not promise this use, so a nomination is only a hint. [Steering] measures whether pods go where they
// are sent, and backs off if they do not. It has no clock and does no I/O: the loop tells it of each scale-up plan
// ([Steering.Decided]) and each assignment ([Steering.Assigned]), and makes the writes that [Steering.Next] hands out.
//
// The scheduler clears a pod's nomination whenever it fails to place the pod, and while nodes arrive it tries every pod
// again and again. So a node is nominated only just before it is expected to take pods, and again after each clearing.
package nominate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bellows-autoscaler/bellows/internal/backoff"
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/steer"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// ReasonSteered is the reason of the record at the end of a steered burst.
const ReasonSteered cluster.Reason = "Steered"

// The bounds on writes. Each is a read of the pod and an update of its status.
const (
	mostInFlight    = 32
	writesPerSecond = 100
	writesAtOnce    = 200
	// mostStanding is how many nominations may stand at once. So many can be cleared in the time that an exit has.
	mostStanding = 500
	// triesPerPod bounds a pod's nominations in one burst.
	triesPerPod = 16
)

const (
	// lead is how long at least before a node is expected to take pods that they are nominated to it.
	lead = 2 * time.Second
	// roundGap is the least time between two assignments, and idleGap the same while no node is there to nominate. A
	// gap is also at least restRatio times as long as the last assignment took.
	roundGap, idleGap = 100 * time.Millisecond, 250 * time.Millisecond
	restRatio         = 4
	// watchLag is how long a write is given to show in the watch.
	watchLag = 100 * time.Millisecond
	// calming is how long no pod is nominated once most have used half of their tries. Each clearing has the scheduler try
	// the other pods, which clears theirs, and that chain ends only when none stands.
	calming = 2 * time.Second
	// lingering is how long steering goes on after the last node is ready. It is the scheduler's longest back-off.
	lingering = 10 * time.Second
	// longestBurst ends a burst that further pods keep alive. The next may begin at once.
	longestBurst = 15 * time.Minute
	// leastObeyed is the share of the bound pods that must be on their nominated node, once half of a burst is bound.
	// Nodes that take pods as they register leave time for only a fifth, and steering still pays.
	leastObeyed = 1.0 / 8
)

// pause is the back-off after bursts in a row whose nominations were of no use.
var pause = backoff.Exponential{First: time.Hour, Max: 24 * time.Hour}

// Steering is the state of the nominations. The zero value is ready for use. None of it outlasts the process.
type Steering struct {
	burst    *burst // nil between bursts
	queue    []Write
	inFlight map[string]Write // by the pod's key
	limiter  *rate.Limiter

	failures int // bursts in a row
	resumes  time.Time
}

// burst is one burst, from its scale-up until its pods are bound.
type burst struct {
	began, lastArriving time.Time
	pods                map[string]*member // by key; those that are still pending
	nodes               map[string]string  // of the last assignment

	// starting holds when each starting node was first seen. shortestStart is the least time that one has taken from
	// then until it took pods, or zero.
	starting      map[string]time.Time
	shortestStart time.Duration
	// expectedStart is the same, or until it is known the age of the oldest, which may take pods at any moment.
	expectedStart time.Duration

	assigning bool
	assignAt  time.Time // not before
	calmUntil time.Time

	// bound is the worth of the pods that have been bound, and obeyed that of those on their nominated node. Small pods
	// count for little, since they do no harm by filling the gaps of other nodes.
	bound, obeyed     float64
	boundPods, writes int
	fault             error // the latest that was not a race with the scheduler
}

// member is a pod of a burst.
type member struct {
	pod     *cluster.Pod
	node    string // that it was last nominated to
	tries   int
	written time.Time
}

// BackedOff reports whether nominations have lately been of no use.
func (s *Steering) BackedOff(now time.Time) bool { return now.Before(s.resumes) }

// Nodes is the node that each pod is being steered to, by key.
func (s *Steering) Nodes() map[string]string {
	if s.burst == nil {
		return nil
	}
	return s.burst.nodes
}

// Decided takes a scale-up plan's Steer, and the pods that it saw. Outside a burst, any nomination of ours is cleared:
// it is left over from the last one, or from another process.
func (s *Steering) Decided(steer bool, pending []*cluster.Pod, now time.Time) {
	switch {
	case s.burst != nil:
	case steer:
		s.burst = &burst{began: now, lastArriving: now, pods: map[string]*member{}}
	default:
		s.queue = nil
		for _, p := range pending {
			if p.Steered != "" {
				s.queue = append(s.queue, Write{Pod: p})
			}
		}
	}
}

// NextAssignment is when to ask the planner for an assignment, and false if none is wanted.
func (s *Steering) NextAssignment() (time.Time, bool) {
	if s.burst == nil || s.burst.assigning {
		return time.Time{}, false
	}
	return s.burst.assignAt, true
}

// Assigning notes that the planner has been asked. Assigned must follow.
func (s *Steering) Assigning() { s.burst.assigning = true }

// Assigned takes an assignment that was asked for at the given time. Pod looks up a pod as it is now. If the burst is
// over, it returns a record.
func (s *Steering) Assigned(
	a steer.Assignment, asked, now time.Time, pod func(key string) *cluster.Pod,
) *report.Record {
	b := s.burst
	b.assigning = false
	b.nodes = a.Nodes
	b.seeNodes(a, asked)
	b.seePods(a, pod)
	ignored := b.boundPods >= len(b.pods) && b.obeyed < leastObeyed*b.bound
	if ignored || apierrors.IsForbidden(b.fault) {
		return s.giveUp(now)
	}
	done := len(a.Targets) == 0 && !a.Early
	if done || now.Sub(b.lastArriving) > lingering || now.Sub(b.began) > longestBurst {
		return s.end()
	}
	s.queue = b.wanted(a, asked)
	gap := roundGap
	if len(a.Nodes) == 0 {
		gap = idleGap
	}
	b.assignAt = now.Add(max(gap, restRatio*now.Sub(asked)))
	return nil
}

// seeNodes times the nodes from their registration until they take pods.
func (b *burst) seeNodes(a steer.Assignment, now time.Time) {
	if a.Arriving {
		b.lastArriving = now
	}
	starting := make(map[string]time.Time, len(a.Starting))
	for _, node := range a.Starting {
		starting[node] = now
	}
	for node, since := range b.starting {
		if _, still := starting[node]; still {
			starting[node] = since
		} else if took := now.Sub(since); b.shortestStart == 0 || took < b.shortestStart {
			b.shortestStart = took
		}
	}
	b.starting = starting
	b.expectedStart = b.shortestStart
	if b.shortestStart == 0 {
		for _, since := range starting {
			b.expectedStart = max(b.expectedStart, now.Sub(since))
		}
	}
}

// seePods takes in new pods, and counts those that have been bound.
func (b *burst) seePods(a steer.Assignment, pod func(string) *cluster.Pod) {
	for _, t := range a.Targets {
		if b.pods[t.Pod.Key] == nil {
			b.pods[t.Pod.Key] = &member{pod: t.Pod}
		}
	}
	maps.DeleteFunc(b.pods, func(key string, m *member) bool {
		p := pod(key)
		if p == nil || p.UID != m.pod.UID {
			return true
		}
		m.pod = p
		if p.Node != "" {
			b.boundPods++
			b.bound += plan.EstimatedCost(p.Requests)
		}
		if p.Node != "" && p.Node == m.node {
			b.obeyed += plan.EstimatedCost(p.Requests)
		}
		return p.Node != ""
	})
}

// wanted returns the writes that bring the nominations in line with an assignment. Wrong ones come first, since they
// keep room from other pods.
func (b *burst) wanted(a steer.Assignment, asked time.Time) []Write {
	nodes := make(map[string]string, len(a.Targets))
	for _, t := range a.Targets {
		nodes[t.Pod.Key] = t.Node
	}
	var wrong, missing []Write
	standing := 0
	for _, key := range slices.Sorted(maps.Keys(b.pods)) {
		m := b.pods[key]
		if m.pod.Steered == "" && !m.unseen(asked) {
			continue
		}
		standing++
		if node := nodes[key]; m.pod.Steered != node && !m.unseen(asked) {
			if !b.due(m, node, asked) {
				node = ""
			}
			wrong = append(wrong, Write{m.pod, node})
		}
	}
	if b.calms(asked) {
		return wrong
	}
	for _, t := range a.Targets {
		m := b.pods[t.Pod.Key]
		if m != nil && m.pod.Steered == "" && !m.unseen(asked) && b.due(m, t.Node, asked) {
			missing = append(missing, Write{m.pod, t.Node})
		}
	}
	return append(wrong, missing[:min(len(missing), max(0, mostStanding-standing))]...)
}

// calms reports whether a chain of clearings is being left to die out. Once nodes take pods there is no time for that.
func (b *burst) calms(now time.Time) bool {
	if b.shortestStart > 0 {
		return false
	}
	worn, clearedAgain := 0, false
	for _, m := range b.pods {
		if m.tries >= triesPerPod/2 {
			worn++
			clearedAgain = clearedAgain || m.pod.Steered == "" && !m.unseen(now) && m.written.After(b.calmUntil)
		}
	}
	if clearedAgain && 2*worn >= len(b.pods) {
		b.calmUntil = now.Add(calming)
	}
	return now.Before(b.calmUntil)
}

// unseen reports whether the pod's last write may have yet to show in the watch.
func (m *member) unseen(now time.Time) bool { return now.Sub(m.written) < watchLag }

// due reports whether a pod should be nominated to a node now.
func (b *burst) due(m *member, node string, now time.Time) bool {
	since, starting := b.starting[node]
	switch {
	case node == "" || !m.pod.Unschedulable || m.tries >= triesPerPod:
		return false
	case !starting:
		return true
	}
	return now.Sub(since) >= b.expectedStart-max(lead, b.expectedStart/4)
}

func (s *Steering) end() *report.Record {
	b := s.burst
	s.burst = nil
	s.Decided(false, b.pending(), time.Time{})
	if b.writes == 0 {
		return nil
	}
	if b.obeyed >= leastObeyed*b.bound {
		s.failures = 0
	}
	why := cluster.Findingf(ReasonSteered, "%s, after %s", b.outcome(), text.Count(b.writes, "nomination"))
	return &report.Record{Finding: why, Action: report.Steer, Outcome: report.Done}
}

func (s *Steering) giveUp(now time.Time) *report.Record {
	b := s.burst
	wait := pause.After(s.failures)
	failures := s.failures
	s.end()
	s.failures = failures + 1
	s.resumes = now.Add(wait)
	cause := b.outcome()
	if b.fault != nil {
		cause += " (" + b.fault.Error() + ")"
	}
	why := cluster.Findingf(report.ReasonNominationsIgnored,
		"%s, so for %s bursts get more spare room and are not steered", cause, text.Duration(wait)).
		WithFix("set --nominate-nodes=false if this repeats")
	if apierrors.IsForbidden(b.fault) {
		why.Fix = "allow get on pods and update on pods/status, or set --nominate-nodes=false"
	}
	return &report.Record{Finding: why, Action: report.BackOff, Outcome: report.Warned}
}

func (b *burst) outcome() string {
	return fmt.Sprintf("%.0f%% of the requests of %s went to the nominated node",
		100*b.obeyed/max(b.bound, 1e-9), text.Count(b.boundPods, "bound pod"))
}

func (b *burst) pending() (pods []*cluster.Pod) {
	for _, key := range slices.Sorted(maps.Keys(b.pods)) {
		pods = append(pods, b.pods[key].pod)
	}
	return pods
}

// Next returns the writes to make now, and when to ask again if the rate limit holds others back. Wrote must follow
// each.
func (s *Steering) Next(now time.Time) (writes []Write, again time.Time) {
	if s.limiter == nil {
		s.limiter = rate.NewLimiter(writesPerSecond, writesAtOnce)
		s.inFlight = map[string]Write{}
	}
	for ; len(s.queue) > 0 && len(s.inFlight) < mostInFlight; s.queue = s.queue[1:] {
		w := s.queue[0]
		if _, busy := s.inFlight[w.Pod.Key]; busy {
			continue
		}
		if !s.limiter.AllowN(now, 1) {
			return writes, now.Add(time.Second / writesPerSecond)
		}
		s.inFlight[w.Pod.Key] = w
		writes = append(writes, w)
	}
	return writes, time.Time{}
}

// Wrote takes the result of a write.
func (s *Steering) Wrote(w Write, err error, now time.Time) {
	delete(s.inFlight, w.Pod.Key)
	b := s.burst
	if b == nil || b.pods[w.Pod.Key] == nil {
		return
	}
	s.queue = slices.DeleteFunc(s.queue, func(queued Write) bool { return queued.Pod.Key == w.Pod.Key })
	m := b.pods[w.Pod.Key]
	m.tries++
	m.written = now
	switch {
	case err == nil && w.Node != "":
		m.node = w.Node
		b.writes++
	case err != nil && !errors.Is(err, errTooLate) && !apierrors.IsConflict(err):
		b.fault = err
	}
}

// Nominated returns the pods that may have a nomination of ours, the likeliest first.
func (s *Steering) Nominated(pending []*cluster.Pod) []*cluster.Pod {
	var seen, unseen []*cluster.Pod
	for _, p := range pending {
		_, writing := s.inFlight[p.Key]
		switch {
		case p.Steered != "" || writing:
			seen = append(seen, p)
		case s.burst != nil && s.burst.pods[p.Key] != nil && s.burst.pods[p.Key].node != "":
			unseen = append(unseen, p) // the watch may be behind
		}
	}
	return append(seen, unseen...)
}
