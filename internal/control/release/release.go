// Package release follows the pods that have been taken out of their ReplicaSets, until their replacements are ready.
// All that it knows can be read from the pods again, so a restart loses only its deadlines. Start at [Tracker.Review].
package release

import (
	"fmt"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/replacefirst"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

const (
	// reviewGap spaces the reviews, each of which walks over all pods.
	reviewGap = 250 * time.Millisecond
	// creationTime is how long a ReplicaSet is given to make a replacement.
	creationTime = time.Minute
)

// Pod is a released pod.
type Pod struct {
	*cluster.Pod

	// Move is set if descheduling released it. Otherwise a drain did, or an earlier process.
	Move *plan.Move
	// Busy is set while a call about it is out. No other starts before Next.
	Busy bool
	Next time.Time

	// Due says that its owner can spare it. GiveUp, if set, says why it must be restored, and Missed that the workload
	// is the cause, so that another try would end the same way.
	Due    bool
	GiveUp *cluster.Finding
	Missed bool

	since, dueSince time.Time
	// available is how many pods served before it was released, which is how many must after its eviction.
	available int
}

// Tracker holds the released pods, oldest first. The zero value is empty.
type Tracker struct {
	Pods []*Pod

	reviewed   *cluster.Snapshot
	reviewedAt time.Time
	reviewBy   time.Time // when a verdict changes by itself
}

// Find returns the entry of a pod, or nil.
func (t *Tracker) Find(p *cluster.Pod) *Pod {
	if i := slices.IndexFunc(t.Pods, func(o *Pod) bool { return o.UID == p.UID }); i >= 0 {
		return t.Pods[i]
	}
	return nil
}

// Track returns the entry of a pod, which it makes if there is none.
func (t *Tracker) Track(p *cluster.Pod, now time.Time) *Pod {
	if known := t.Find(p); known != nil {
		return known
	}
	t.Pods = append(t.Pods, &Pod{Pod: p, since: now})
	t.reviewed = nil
	return t.Pods[len(t.Pods)-1]
}

// Full reports whether a move must wait, since as many of its owner's other pods are released as may be.
func (t *Tracker) Full(m plan.Move) bool {
	others := 0
	for _, p := range t.Pods {
		if p.Owner == m.Pod.Owner && p.UID != m.Pod.UID {
			others++
		}
	}
	return m.Surge > 0 && others >= m.Surge
}

// count is an owner's pods.
type count struct {
	live, available int // of those that it controls
	released        int
}

// Review renews each pod's verdict. A pod is due when its owner has as many available pods without it, and without
// those released before it, as it had before. An eviction that is then refused for patience is given up.
// Before is told of the times at which a verdict may change.
func (t *Tracker) Review(s *cluster.Snapshot, now time.Time, patience time.Duration, before func(time.Time) bool) {
	if len(t.Pods) == 0 || s == t.reviewed && before(t.reviewBy) || before(t.reviewedAt.Add(reviewGap)) {
		return
	}
	t.reviewed, t.reviewedAt, t.reviewBy = s, now, now.Add(state.ReadyTime)
	until := func(at time.Time) bool {
		if now.Before(at) {
			t.reviewBy = state.NotAfter(t.reviewBy, at)
		}
		return before(at)
	}
	counts, rolling := t.count(s, until), replacefirst.Rolling(s)
	for _, p := range t.Pods {
		if n := counts[p.Owner]; p.available == 0 {
			p.available = n.available + n.released
		}
	}
	for _, p := range t.Pods {
		n, replicas := counts[p.Owner], s.Workloads.Get(p.Owner).Replicas
		n.released-- // which leaves the younger ones, who still serve
		needed := min(p.available, replicas) - n.released
		p.Due = n.available >= needed
		if p.Due && p.dueSince.IsZero() {
			p.dueSince = now
		}
		switch {
		case p.GiveUp != nil:
		case replicas == 0 || rolling.Has(p.Owner):
			p.giveUp(false, "its Deployment has changed")
		case p.Due && !until(p.dueSince.Add(patience)):
			p.giveUp(true, "%s could not be evicted for %s", p.Key, patience)
		case n.live < needed && !until(p.since.Add(creationTime)):
			p.giveUp(true, "no replacement of %s was made in %s, as when a ResourceQuota is used up", p.Key, creationTime)
		case !p.Due && !until(p.since.Add(state.ReadyTime)):
			p.giveUp(true, "the replacement of %s was not ready after %s", p.Key, state.ReadyTime)
		}
		p.Due = p.Due && p.GiveUp == nil
	}
}

func (p *Pod) giveUp(missed bool, format string, args ...any) {
	why := cluster.Finding{Reason: plan.ReasonCannotReplaceFirst, Message: fmt.Sprintf(format, args...)}
	p.GiveUp, p.Missed = new(why.AboutPod(p.Pod)), missed
}

// count goes by the pods themselves. A ReplicaSet's status would still count a pod that has just been released, and so
// may the Snapshot.
func (t *Tracker) count(s *cluster.Snapshot, before func(time.Time) bool) map[cluster.Owner]*count {
	counts := map[cluster.Owner]*count{}
	for _, p := range t.Pods {
		if counts[p.Owner] == nil {
			counts[p.Owner] = &count{}
		}
		counts[p.Owner].released++
	}
	add := func(pods []*cluster.Pod) {
		for _, p := range pods {
			n := counts[p.Owner]
			if n == nil || p.Terminating() || t.Find(p) != nil {
				continue
			}
			n.live++
			minReady := time.Duration(s.Workloads.Get(p.Owner).Rollout.MinReadySeconds) * time.Second
			if p.Ready && (minReady == 0 || !before(p.Status.ReadySince().Add(minReady))) {
				n.available++
			}
		}
	}
	add(s.Pending)
	for _, n := range s.Nodes {
		add(n.Pods)
	}
	return counts
}
