package plan

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const (
	// doubtAfter is how long the scheduler may refuse a pod that we think fits. Its own back-off ends after 10 s.
	doubtAfter = time.Minute
	doubtEvery = 15 * time.Second
	// backlog is the number of pods placed between two looks that shows a scheduler at work on a long queue.
	backlog = 50
)

// doubts notes where the scheduler and the fit engine disagree. The scheduler is right: it may have a plugin or an
// extender that we cannot see.
type doubts struct {
	classes map[uint64]doubt // by Class.Hash
	checked time.Time
	refused int // pods, at the last check
}

type doubt struct {
	refused int       // pods of the class, at the last check; fewer is progress, and clears all doubt
	since   time.Time // from when one of them has seemed to fit an open node; zero if none does
	// bought is the last purchase for the class, and purchases how many there have been without progress.
	bought    time.Time
	purchases int
}

func (d *doubts) bought(pods []*cluster.Pod, now time.Time) {
	for _, p := range pods {
		if c := d.classes[p.Hash]; !c.bought.Equal(now) {
			c.bought, c.purchases = now, c.purchases+1
			put(&d.classes, p.Hash, c)
		}
	}
}

func (d *doubts) observe(c *census) {
	if c.Now.Sub(d.checked).Abs() < doubtEvery {
		return
	}
	var refused []*cluster.Pod
	next := map[uint64]doubt{}
	for _, p := range c.Snapshot.Pending {
		if p.Refused && p.Nominated == "" && !p.Daemon && !c.expendable(p.Class) {
			refused, next[p.Hash] = append(refused, p), doubt{refused: next[p.Hash].refused + 1}
		}
	}
	for hash, now := range next {
		if was := d.classes[hash]; now.refused >= was.refused {
			now.bought, now.purchases = was.bought, was.purchases
			next[hash] = now
		}
	}
	if len(refused) > 0 && d.refused-len(refused) < backlog && c.Now.Sub(refused[0].Created) >= doubtEvery {
		b := c.board()
		placed, _ := b.settle(refused, b.open)
		for _, at := range placed {
			now, was := next[at.pod.Hash], d.classes[at.pod.Hash]
			if now.since = was.since; was.since.IsZero() || now.refused < was.refused {
				now.since = c.Now
			}
			next[at.pod.Hash] = now
		}
	}
	*d = doubts{classes: next, checked: c.Now, refused: len(refused)}
}

// doubted reports whether the scheduler has shown that our open nodes will not do for the pod.
func (c *census) doubted(p *cluster.Pod) bool {
	since := c.Memory.doubts.classes[p.Hash].since
	return !since.IsZero() && c.Now.Sub(since) >= doubtAfter
}

// nextTry is when one more node may be bought for a doubted class whose last purchase placed none of it. It is zero
// if there has been no such purchase.
func (c *census) nextTry(p *cluster.Pod) time.Time {
	d, h := c.Memory.doubts.classes[p.Hash], &c.Options.Health
	if d.purchases == 0 {
		return time.Time{}
	}
	return d.bought.Add(min(h.InitialBackoff<<min(d.purchases-1, 10), h.MaxBackoff))
}
