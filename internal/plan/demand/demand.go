// Package demand provides for the demands that have a Subject, such as gangs and headroom, and gives each its verdict.
// [Plan] is the scale-up half of a plan with them.
//
// They get room in turn, after the pending pods and with spare room last. Like demands share one search, so that they
// share nodes. If that leaves an all-or-nothing demand short, it is undone, and each gets a search of its own.
package demand

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup/pending"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// Separate takes the pending pods that a named demand lists or covers out of the demands that have no name.
func Separate(demands []plan.Demand) {
	claimed := map[*cluster.Pod]bool{}
	for _, d := range demands {
		if !d.Named() {
			continue
		}
		for _, p := range slices.Concat(d.Pods, d.Covers) {
			if !plan.IsPlaceholder(p) {
				claimed[p] = true
			}
		}
	}
	for i, d := range demands {
		if len(claimed) > 0 && !d.Named() {
			demands[i].Pods = slices.DeleteFunc(slices.Clone(d.Pods), func(p *cluster.Pod) bool { return claimed[p] })
		}
	}
}

// claim is a named demand while room is sought for it.
type claim struct {
	*plan.Demand

	seeking   []*cluster.Pod
	nominated int // pods that the scheduler is making room for
	// rooms is from the last round that it was in. It holds other claims' pods too.
	rooms map[*cluster.Pod]scaleup.Room
}

// Plan is [scaleup.Plan] with the named demands.
func Plan(c *state.Cluster) plan.ScaleUpPlan {
	var verdicts []plan.DemandVerdict
	made := scaleup.Plan(c, func(r *scaleup.Rounds) {
		claims := claimsOf(c, r)
		active := slices.DeleteFunc(slices.Clone(claims), func(cl *claim) bool { return cl.Idle != nil })
		for len(active) > 0 {
			n := 1
			for n < len(active) && active[n].Spare == active[0].Spare && active[n].ReadyOnly == active[0].ReadyOnly {
				n++
			}
			provide(r, active[:n])
			active = active[n:]
		}
		j, yielded := newJudge(c), r.Yielded()
		for _, cl := range claims {
			v := j.verdict(cl)
			if cl.Spare {
				v.Yields = yielded
			}
			verdicts = append(verdicts, v)
			cl.tellPods(r, v)
		}
	})
	slices.SortStableFunc(verdicts, func(a, b plan.DemandVerdict) int { return plan.CompareSubjects(a.Of, b.Of) })
	made.Demands = verdicts
	return made
}

// claimsOf returns the named demands in the order of their turns, without the pods that must trigger no scale-up. A
// demand that is then below its minimum is idle.
func claimsOf(c *state.Cluster, r *scaleup.Rounds) (claims []*claim) {
	var active []plan.Demand
	for _, d := range c.Demands {
		if !d.Named() {
			continue
		}
		c.Before(d.Changes)
		claims = append(claims, &claim{Demand: &d})
		if d.Idle == nil && len(d.Pods) > 0 {
			active = append(active, d)
		}
	}
	ignored := map[*cluster.Pod]plan.PodVerdict{}
	if len(active) > 0 {
		_, verdicts := pending.InNeed(r.Sim, active)
		for _, v := range verdicts {
			ignored[v.Pod] = v
			r.Verdict(v)
		}
	}
	for _, cl := range claims {
		cl.leaveOut(ignored)
	}
	slices.SortStableFunc(claims, func(a, b *claim) int { return plan.TrueFirst(!a.Spare, !b.Spare) })
	return claims
}

func (cl *claim) leaveOut(ignored map[*cluster.Pod]plan.PodVerdict) {
	var waits *cluster.Finding
	for _, p := range cl.Pods {
		switch v, found := ignored[p]; {
		case !found:
			cl.seeking = append(cl.seeking, p)
		case v.Outcome == plan.Fits:
			cl.nominated++
		case waits == nil:
			waits = new(v.AboutPod(p))
			waits.Message = "it waits for " + p.Key + ": " + v.Message
		}
	}
	if cl.Idle == nil && len(cl.seeking)+cl.nominated < cl.Min {
		cl.Idle = waits
	}
}

// provide finds room for like demands: together if each then reaches its minimum, and otherwise one by one.
func provide(r *scaleup.Rounds, claims []*claim) {
	var pods []*cluster.Pod
	demands := map[*cluster.Pod]*plan.Demand{}
	for _, cl := range claims {
		pods = append(pods, cl.seeking...)
		for _, p := range cl.seeking {
			demands[p] = cl.Demand
		}
	}
	accepted := r.Try(scaleup.Round{
		Pods:      pods,
		ReadyOnly: claims[0].ReadyOnly,
		Spare:     claims[0].Spare,
		DemandOf:  func(p *cluster.Pod) *plan.Demand { return demands[p] },
		Accept: func(rooms map[*cluster.Pod]scaleup.Room) bool {
			for _, cl := range claims {
				cl.rooms = rooms
			}
			return !slices.ContainsFunc(claims, (*claim).refused)
		},
	})
	for i := 0; !accepted && len(claims) > 1 && i < len(claims); i++ {
		provide(r, claims[i:i+1])
	}
}

// without returns the pods that have found no room.
func (cl *claim) without() []*cluster.Pod {
	return slices.DeleteFunc(slices.Clone(cl.seeking), func(p *cluster.Pod) bool {
		outcome := cl.rooms[p].Outcome
		return outcome == plan.Fits || outcome == plan.NeedsNode
	})
}

// possible counts the pods that have room, or could have.
func (cl *claim) possible() int { return cl.nominated + len(cl.seeking) - len(cl.without()) }

// refused reports whether the demand is all-or-nothing, and gets nothing.
func (cl *claim) refused() bool { return cl.Min > 0 && cl.possible() < cl.Min }

// tellPods gives the demand's real pods their verdicts. Those that hold no room of their own share the demand's.
func (cl *claim) tellPods(r *scaleup.Rounds, v plan.DemandVerdict) {
	shared := plan.PodVerdict{Finding: v.Finding, Outcome: plan.Fits, Rejections: v.Rejections}
	shared.Message = "it is part of " + v.Of.String() + ": " + v.Message
	shared.Subject = v.Of
	switch v.State {
	case plan.DemandIdle:
		shared.Outcome = plan.Ignored
	case plan.DemandShort:
		shared.Outcome = plan.Stuck
	case plan.DemandMet, plan.DemandArriving:
	}
	refused := cl.refused()
	for _, p := range slices.Concat(cl.seeking, cl.Covers) {
		if plan.IsPlaceholder(p) {
			continue
		}
		if room, found := cl.rooms[p]; found && !refused {
			r.Verdict(room.PodVerdict)
		} else {
			shared.Pod = p
			r.Verdict(shared)
		}
	}
}
