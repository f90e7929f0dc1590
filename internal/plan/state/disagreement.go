package state

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/backoff"
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

const (
	// disagreeAfter is how long the scheduler may refuse a pod that we think fits. Its own back-off ends after 10 s.
	disagreeAfter        = time.Minute
	DisagreementInterval = 15 * time.Second
	// backlog is the number of pods placed between two checks that shows a scheduler at work on a long queue.
	backlog = 50
)

// disagreements notes where the scheduler and the fit engine disagree. The scheduler is right: it may have a plugin or an
// extender that we cannot see.
type disagreements struct {
	classes       map[uint64]disagreement // by Class.Hash
	checked       time.Time
	unschedulable int // pods, at the last check
}

type disagreement struct {
	unschedulable int       // pods of the class, at the last check; fewer is progress, and clears the record
	since         time.Time // from when one of them has seemed to fit a schedulable node; zero if none does
	// scaledUp is the last scale-up for the class, and scaleUps how many there have been without progress.
	scaledUp time.Time
	scaleUps int
}

func (d *disagreements) scaledUp(pods []*cluster.Pod, now time.Time) {
	for _, p := range pods {
		if c := d.classes[p.Hash]; !c.scaledUp.Equal(now) {
			c.scaledUp, c.scaleUps = now, c.scaleUps+1
			put(&d.classes, p.Hash, c)
		}
	}
}

// ObserveScheduler notes which unschedulable pods keep seeming to fit. Fitting returns those that the ready nodes
// could take together.
func (c *Cluster) ObserveScheduler(fitting func([]*cluster.Pod) []*cluster.Pod) {
	d := &c.Memory.disagreements
	if c.Now.Sub(d.checked).Abs() < DisagreementInterval {
		return
	}
	var unschedulable []*cluster.Pod
	next := map[uint64]disagreement{}
	waiting := c.waitingForOthers()
	for _, p := range c.Snapshot.Pending {
		if p.Unschedulable && p.Nominated == "" && !p.Daemon && !c.Expendable(p.Class) && !waiting[p] {
			unschedulable, next[p.Hash] = append(unschedulable,
				p), disagreement{unschedulable: next[p.Hash].unschedulable + 1}
		}
	}
	for hash, now := range next {
		if was := d.classes[hash]; now.unschedulable >= was.unschedulable {
			now.scaledUp, now.scaleUps = was.scaledUp, was.scaleUps
			next[hash] = now
		}
	}
	if len(unschedulable) > 0 && d.unschedulable-len(unschedulable) < backlog &&
		c.Now.Sub(unschedulable[0].Created) >= DisagreementInterval {
		for _, p := range fitting(unschedulable) {
			now, was := next[p.Hash], d.classes[p.Hash]
			now.since = was.since
			if was.since.IsZero() || now.unschedulable < was.unschedulable {
				now.since = c.Now
			}
			next[p.Hash] = now
		}
	}
	*d = disagreements{classes: next, checked: c.Now, unschedulable: len(unschedulable)}
}

// waitingForOthers returns the pods of the gangs that lack ready room. The scheduler refuses even those that fit, which
// is no evidence against the model.
func (c *Cluster) waitingForOthers() map[*cluster.Pod]bool {
	waiting := map[*cluster.Pod]bool{}
	for _, d := range c.Demands {
		if v := plan.VerdictOn(c.Verdicts, d.Subject); d.Min == 0 || v != nil && v.State == plan.DemandMet {
			continue
		}
		for _, p := range d.Pods {
			if p.Unschedulable {
				waiting[p] = true
			}
		}
	}
	return waiting
}

// SchedulerDisagrees reports whether the scheduler has shown that our schedulable nodes will not do for the pod.
func (c *Cluster) SchedulerDisagrees(p *cluster.Pod) bool {
	since := c.Memory.disagreements.classes[p.Hash].since
	return !since.IsZero() && c.Now.Sub(since) >= disagreeAfter
}

// NextScaleUpFor is when one more node may be added for such a class, whose last scale-up placed none of its pods. It
// is zero if there has been no such scale-up.
func (c *Cluster) NextScaleUpFor(p *cluster.Pod) time.Time {
	d, h := c.Memory.disagreements.classes[p.Hash], &c.Options.Health
	if d.scaleUps == 0 {
		return time.Time{}
	}
	return d.scaledUp.Add(backoff.Exponential{First: h.InitialBackoff, Max: h.MaxBackoff}.After(d.scaleUps - 1))
}
