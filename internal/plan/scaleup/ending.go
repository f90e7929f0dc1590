package scaleup

import (
	"cmp"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// onEndingPods lets pods wait for the room of terminating pods, as in a rollout, if those must end before any new node
// could come. It returns the others. No pod waits so for longer than a boot, since others may keep taking that room.
func (d *decision) onEndingPods(pods []*cluster.Pod) []*cluster.Pod {
	var boot time.Duration
	for _, o := range d.catalog.Options {
		if t := o.Group.BootTime(); t > 0 && (boot == 0 || t < boot) {
			boot = t
		}
	}
	boot = cmp.Or(boot, time.Minute)
	young := slices.DeleteFunc(slices.Clone(pods), func(p *cluster.Pod) bool {
		return d.disputed[p] || d.state.Now.Sub(p.Created) >= boot
	})
	placed, by := d.sim.ScheduleAfterEnding(young, d.state.Now.Add(boot))
	for _, at := range placed {
		d.state.Before(at.Pod.Created.Add(boot)) // asks for another decision by then
		d.verdict(at.Pod, plan.Fits, "", cluster.Findingf(plan.ReasonFitsExisting,
			"it fits on %s once terminating pods have ended, by %s", d.sim.Node(at.Node).Name, text.Clock(by)))
	}
	return place.Without(pods, placed)
}
