// Package planner decides which nodes to add and remove and which pods to move, and gives a verdict on every node,
// pending pod and group. It is pure: no I/O, no clock, and the same Plan for the same Input.
//
// It holds only the order of things. The work is done by the packages under plan, and [Default] lists the demands, the
// causes of disruption and the gates. Start with [Planner.Make].
package planner

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/capacity"
	"github.com/bellows-autoscaler/bellows/internal/plan/consolidate"
	"github.com/bellows-autoscaler/bellows/internal/plan/demand"
	"github.com/bellows-autoscaler/bellows/internal/plan/deschedule"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/gang"
	"github.com/bellows-autoscaler/bellows/internal/plan/headroom"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/replace"
	"github.com/bellows-autoscaler/bellows/internal/plan/reserve"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup/pending"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/plan/steer"
	"github.com/bellows-autoscaler/bellows/internal/plan/surplus"
)

// Planner is the lists that a decision goes through, each in order.
type Planner struct {
	// Demands that have a Subject get room in this order, after those that have none. Spare room comes last.
	Demands []func(*state.Input) []plan.Demand
	// Sources are asked before those of a descheduling policy and of consolidation, which join a decision only if the
	// user has turned them on.
	Sources []disrupt.Source
	Gates   []disrupt.Gate
}

// Default is the planner that Bellows runs. A new demand, cause of disruption or gate is one more line here.
func Default() Planner {
	return Planner{
		Demands: []func(*state.Input) []plan.Demand{
			pending.Pods,
			pending.UncreatedReplicas,
			replace.InterruptedPods,
			capacity.Requests,
			gang.Demands,
			headroom.Demands,
			capacity.Buffers,
		},
		Sources: []disrupt.Source{
			replace.Drained,
			replace.Failed,
			replace.Source,
			disrupt.Unneeded,
		},
		Gates: []disrupt.Gate{
			disrupt.Stopped,
			replace.Gate,
			disrupt.ProviderAllows,
			disrupt.InWindow,
		},
	}
}

// withDemands completes an Input.
func (p Planner) withDemands(in state.Input) state.Input {
	in.Demands = nil
	for _, list := range p.Demands {
		in.Demands = append(in.Demands, list(&in)...)
	}
	demand.Separate(in.Demands)
	return in
}

func (p Planner) cluster(in state.Input) *state.Cluster {
	return in.Cache.Cluster(in, func(in state.Input) *state.Cluster { return state.New(p.withDemands(in)) })
}

// Make works out both halves of a Plan for a cluster that is seen once. It updates the Input's Memory.
func (p Planner) Make(in state.Input) *plan.Plan {
	c := p.observed(in)
	made := &plan.Plan{ScaleUpPlan: scaleUp(c)}
	in.Promised = made.Promised
	in.Verdicts = made.Demands
	made.ScaleDownPlan = p.ScaleDown(in)
	if len(made.ForRunningPods) > 0 {
		made.ScaleUps = scaleup.Merge(c, made.ScaleUps, made.ForRunningPods)
	}
	return made
}

// Observe has the Input's Memory learn from its Snapshot, and returns the cluster state that it learned from. It must
// come before ScaleDown.
func (Planner) Observe(in state.Input) *state.Cluster {
	c, _ := observe(in)
	return c
}

// observed is Observe, and then the cluster state. That is worked out a second time only if something was learned.
func (p Planner) observed(in state.Input) *state.Cluster {
	in = p.withDemands(in)
	if c, current := observe(in); current {
		return c
	}
	return state.New(in)
}

func observe(in state.Input) (c *state.Cluster, current bool) {
	c, current = in.Memory.Observe(in)
	c.ObserveScheduler(func(pods []*cluster.Pod) (fitting []*cluster.Pod) {
		sim := place.New(c)
		placed, _ := sim.ScheduleFirstFit(pods, sim.Ready)
		for _, at := range placed {
			fitting = append(fitting, at.Pod)
		}
		return fitting
	})
	return c, current
}

// ScaleUp is the urgent half of a Plan: which nodes to add, and which machines to give up on. It begins with Observe.
func (p Planner) ScaleUp(in state.Input) plan.ScaleUpPlan { return scaleUp(p.observed(in)) }

func scaleUp(c *state.Cluster) plan.ScaleUpPlan {
	made := demand.Plan(c)
	capacity.Complete(c, &made)
	reserve.Add(c, &made)
	return made
}

// Steer gives each pod of a burst its node. It may take tens of milliseconds.
func (p Planner) Steer(in state.Input) steer.Assignment {
	sim := place.New(p.cluster(in))
	pods, _ := pending.InNeed(sim, slices.DeleteFunc(slices.Clone(sim.State.Demands), plan.Demand.Named))
	return steer.Assign(sim, pods)
}

// ScaleDown is the slow half: which nodes can go and which pods move. It may take seconds on the largest clusters.
func (p Planner) ScaleDown(in state.Input) plan.ScaleDownPlan {
	round, policy := p.chooseNodes(in)
	if policy != nil {
		policy.PlanMoves()
	}
	if !consolidate.HoldsStill(&round.Plan) {
		surplus.Find(round)
	}
	round.Sim.Release()
	round.Plan.NextScaleDown = round.State.Wake
	return round.Plan
}

// chooseNodes gives every node its verdict. The Descheduler is nil without a policy.
func (p Planner) chooseNodes(in state.Input) (*disrupt.Round, *deschedule.Descheduler) {
	round := disrupt.NewRound(p.cluster(in), p.Gates)
	sources := slices.Concat(capacity.Release(round.State), p.Sources)
	var policy *deschedule.Descheduler
	if in.Policy != nil {
		policy = deschedule.New(round)
	}
	if in.EnforcesPolicy() {
		sources = append(sources, policy.Underused)
		round.Check = policy.Uphold
	}
	consolidating := in.Consolidating()
	if consolidating {
		sources = append(sources, consolidate.Source)
	}

	candidates := round.Examine(sources)
	if in.EnforcesPolicy() {
		candidates = policy.KeepNeeded(candidates)
	}
	replacing, candidates := replace.Choose(round, candidates)
	candidates = round.ChooseRequired(candidates)
	switch {
	case len(candidates) == 0:
		round.Plan.TargetFleet = in.Memory.TargetFleet
	case consolidating:
		consolidate.Choose(round, candidates)
	default:
		round.AnnounceAll(round.Choose(slices.Clone(candidates)))
		consolidate.Suggest(round, candidates)
	}
	round.Plan.UsesNewNodes = consolidating
	replacing.Finish()
	round.WaitTogether()
	round.KeepZonesLevel()
	round.CloseForJobs()
	return round, policy
}
