package machines

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// stallTime is how long a controller may take to begin a deletion before it is taken to have stopped.
const stallTime = 30 * time.Second

// restrain adds to a new world what only a running provider knows of its groups. The caller holds p.mu.
func (p *Provider) restrain(w *world) {
	leavingSince := map[key]time.Time{}
	for _, g := range w.groups {
		g.undoer = p.undoer(g)
		why := cmp.Or(g.undoer, p.unwritable(p.servedAt(g.key, g.key.kind)), p.stalled(g, leavingSince))
		g.stopGrowing(why)
		g.stopShrinking(cmp.Or(why, p.unwritable(p.servedAt(g.key, kindMachine))))
	}
	p.leavingSince = leavingSince
	maps.DeleteFunc(p.histories, func(k key, _ *history) bool { return w.scalables[k] == nil })
}

// stalled is set if a group's controller is long in beginning a deletion. Until it does, a scale-up would keep the
// drained machine and a removal would wait, so other groups should be used. It notes since when each has been leaving.
func (p *Provider) stalled(g *group, leavingSince map[key]time.Time) (why *cluster.Finding) {
	if len(g.leaving) == 0 || g.uncertainRollout() != nil { // a rollout's surplus may last
		return nil
	}
	for _, m := range g.machines {
		if _, ok := g.leaving[m.name]; !ok {
			continue
		}
		leavingSince[m.key] = cmp.Or(p.leavingSince[m.key], time.Now())
		if !p.before(leavingSince[m.key].Add(stallTime)) {
			why = g.awaited(m)
		}
	}
	return why
}

// before reports whether a time is still to come, and if so has the Fleet made again then. The caller holds p.mu.
func (p *Provider) before(t time.Time) bool {
	now := time.Now()
	if !now.Before(t) {
		return false
	}
	if !p.alarm.After(now) || t.Before(p.alarm) {
		p.alarm = t
		p.timer.Reset(t.Sub(now))
	}
	return true
}

// tend does what no event prompts, until the context ends.
func (p *Provider) tend(ctx context.Context) {
	reviews := time.NewTicker(reviewInterval)
	defer reviews.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-reviews.C:
			p.reviewGroups(ctx)
		case <-p.timer.C:
			p.change(func() bool { return true })
		}
	}
}

func (g *group) stopGrowing(why *cluster.Finding) { g.public.NoGrow = cmp.Or(why, g.public.NoGrow) }

// stopShrinking covers the machines that would be removed without a drain too. In a rollout one of those may be the
// surge Machine, which replicas does not count.
func (g *group) stopShrinking(why *cluster.Finding) {
	if why == nil {
		return
	}
	g.public.NoShrink = why
	for i := range g.public.Instances {
		in := &g.public.Instances[i]
		if in.State != cluster.Deleting && (in.State != cluster.Running || g.key.kind == kindPool) {
			in.Keep = why
		}
	}
}
