package place

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// ScheduleAfterEnding places pods in the room of those on ready nodes whose grace periods end between now and a limit.
// It also returns the last of those ends. If no pod is placed, it changes nothing.
func (s *Simulation) ScheduleAfterEnding(pods []*cluster.Pod, limit time.Time) (placed []Placement, by time.Time) {
	if len(pods) == 0 {
		return nil, by
	}
	mark := s.Mark()
	var freed fit.Set
	for id := range s.Ready.All {
		for _, p := range s.State.Nodes[id].Pods {
			// A DaemonSet pod is replaced where it is, and an expendable one is out of the way already.
			if p.Terminating() && !p.Deadline.After(limit) && plan.IsWorkload(p) && !s.State.Expendable(p.Class) &&
				s.State.Before(p.Deadline) {
				s.Evict(p, id)
				freed.Add(id)
				by = state.Later(by, p.Deadline)
			}
		}
	}
	if len(freed) > 0 {
		placed, _ = s.ScheduleFirstFit(pods, freed)
	}
	if len(placed) == 0 {
		s.Undo(mark)
	}
	return placed, by
}
