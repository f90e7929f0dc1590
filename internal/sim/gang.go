package sim

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan/gang"
)

// gangsOf gives each pending pod of a gang that has yet to reach its minimum that gang.
func gangsOf(snapshot *cluster.Snapshot) map[*cluster.Pod]*gang.Gang {
	gangs := map[*cluster.Pod]*gang.Gang{}
	for _, g := range gang.Waiting(snapshot) {
		for i := 0; i < len(g.Pending) && g.Needs() > 0; i++ {
			gangs[g.Pending[i]] = g
		}
	}
	return gangs
}

// scheduleGang binds a gang's pods if enough of them fit. Otherwise all are unschedulable, even those that fit.
func (s *Simulation) scheduleGang(e *fit.Engine, snapshot *cluster.Snapshot, g *gang.Gang, among fit.Set) {
	mark := e.Mark()
	chosen := map[*cluster.Pod]fit.NodeID{}
	for _, p := range g.Pending {
		if id, ok := s.choose(e, snapshot, p, among); ok && !p.Gated {
			e.Place(p, id)
			chosen[p] = id
		}
	}
	if len(chosen) < g.Needs() {
		e.Undo(mark)
		clear(chosen)
	}
	for _, p := range g.Pending {
		if id, ok := chosen[p]; ok {
			s.bind(s.pods[p.Key], s.machines[snapshot.Nodes[id].Name])
		} else if !p.Gated {
			s.markUnschedulable(s.pods[p.Key])
		}
	}
}
