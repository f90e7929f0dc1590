package control

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// phases sorts the removals, so that a Step of a large scale-down need not visit the hundreds that wait. Each list is
// in their order, and stays as it is when they move on.
type phases struct {
	of     [state.Ended + 1][]*removal
	moving []*removal // all but the chosen and the queued
	batch  int        // the largest Batch of any; zero if none is part of one
	// reviewed is the Store's Membership when all were last reviewed, or zero.
	reviewed int
}

func (c *Controller) byPhase() *phases {
	if c.phases != nil {
		return c.phases
	}
	x := &phases{}
	for _, r := range c.removals {
		x.of[r.Phase], x.batch = append(x.of[r.Phase], r), max(x.batch, r.Batch)
		if !r.waits() {
			x.moving = append(x.moving, r)
		}
	}
	c.phases = x
	return x
}

// waits reports whether only a change to its node or machine can matter to a removal just now.
func (r *removal) waits() bool { return r.Phase == state.Chosen || r.Phase == state.Queued }

func (c *Controller) inPhase(p state.Phase) []*removal { return c.byPhase().of[p] }

// anyBefore reports whether a removal has yet to reach a phase.
func (c *Controller) anyBefore(p state.Phase) bool {
	return slices.ContainsFunc(c.byPhase().of[:p], func(list []*removal) bool { return len(list) > 0 })
}

func (c *Controller) count(p state.Phase, match func(*removal) bool) (n int) {
	for _, r := range c.inPhase(p) {
		if match(r) {
			n++
		}
	}
	return n
}

// toReview leaves out the removals that wait, unless all are asked for or a node or a machine may have changed.
func (c *Controller) toReview(all bool) []*removal {
	x := c.byPhase()
	if !all && x.reviewed == c.store.Membership() {
		return x.moving
	}
	x.reviewed = c.store.Membership()
	return c.removals
}
