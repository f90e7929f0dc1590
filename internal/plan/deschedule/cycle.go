package deschedule

import (
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// cycle works out one cycle of descheduling. Each move is made in its simulation, so no room is promised twice.
type cycle struct {
	plan.Descheduling

	scaleUps []plan.ScaleUp // that the moves need

	state *state.Cluster
	sim   *place.Simulation
	rules *disrupt.Rules
	judge *policy.Judge

	among   fit.Set // where the scheduler may put a pod
	dueToGo fit.Set // the nodes that must not get one; only Recheck sets them

	violators  map[*policy.Rule][]policy.Placed // the pods that each rule objects to
	objections map[*cluster.Pod]int             // how many rules object to a pod; the more, the better to move it
	moved      map[*cluster.Pod]bool
	rejections map[violator]rejection
	// fallback, unless nil, gets a second try at a move that failed for want of a destination.
	fallback func(*policy.Rule, policy.Placed, rejection) *rejection

	quota       quota
	ignoreQuota bool // set while moves are only tried out
	workLeft    int  // of the rule whose turn it is

	unreplaced map[*cluster.PDB]int // how many healthy pods are evicted and get no replacement
	pending    map[cluster.Owner][]*cluster.Pod
	waiting    []*cluster.Pod         // the cache of waitingPods
	scaling    map[cluster.Owner]bool // the cache of isScaling
}

// violator is a pod and one rule that objects to it.
type violator struct {
	rule *policy.Rule
	pod  *cluster.Pod
}

// rejection is why a pod does not move.
type rejection struct {
	cluster.Finding

	// badDestination says that the pod may be evicted, but its replacement may not get a node that helps.
	badDestination bool
	// noRoom adds that no node would help, whichever the scheduler chose.
	noRoom bool
	// useless, unless nil, is a node that the scheduler may choose although another would help.
	useless *fit.NodeID
}

// newCycle makes a simulation of its own, which keeps the expendable pods. They affect the scheduler's choice, and may
// violate the policy themselves.
func newCycle(c *state.Cluster) *cycle {
	options := *c.Options
	options.ExpendableBelow = math.MinInt
	withAllPods := *c
	withAllPods.Options = &options
	return cycleOn(disrupt.NewRules(place.New(&withAllPods)))
}

func cycleOn(rules *disrupt.Rules) *cycle {
	cy := &cycle{
		state:      rules.State,
		sim:        rules.Sim,
		rules:      rules,
		among:      slices.Clone(rules.Sim.Ready),
		violators:  map[*policy.Rule][]policy.Placed{},
		objections: map[*cluster.Pod]int{},
		moved:      map[*cluster.Pod]bool{},
		rejections: map[violator]rejection{},
		unreplaced: map[*cluster.PDB]int{},
		pending:    map[cluster.Owner][]*cluster.Pod{},
		scaling:    map[cluster.Owner]bool{},
	}
	for _, p := range cy.state.Snapshot.Pending {
		cy.pending[p.Owner] = append(cy.pending[p.Owner], p)
	}
	return cy
}

// applyDisruptions drains and removes, in the simulation, the nodes that are due. It returns all the nodes, due or not.
func (cy *cycle) applyDisruptions(disruptions []plan.Disruption) (going fit.Set) {
	snapshot := cy.state.Snapshot
	for _, d := range disruptions {
		i, _ := snapshot.NodeIndex(d.Node)
		from := fit.NodeID(i)
		going.Add(from)
		if !d.Due {
			continue
		}
		for _, move := range d.Moves {
			if to, ok := snapshot.NodeIndex(move.To); ok {
				replacement := cy.sim.Evict(move.Pod, from)
				cy.sim.Place(replacement, fit.NodeID(to))
			}
		}
		cy.sim.Drop(from)
		cy.sim.Ready.Delete(from)
		cy.among.Delete(from)
	}
	return going
}

// begin gets the cycle ready for its first move. The nodes that are expected to go will get no pod, and the others lose
// their soft taints. An earlier Judge of the same Snapshot, unless nil, saves work.
func (cy *cycle) begin(going fit.Set, earlier *policy.Judge) {
	for id := range cy.sim.Ready.All {
		if going.Has(id) {
			cy.among.Delete(id)
		}
		cy.sim.LiftSoftTaint(id)
		cy.setMoveTaint(id, false)
	}
	cy.reserveRoom()
	scene := sceneOf(cy.sim, going)
	if earlier == nil {
		cy.judge = policy.NewJudge(cy.state.Policy, scene)
	} else {
		cy.judge = earlier.Again(scene)
	}
	cy.quota = newQuota(cy.state)
}

// reserveRoom places the pods that are about to need room: pending ones, and those of nodes that are leaving.
func (cy *cycle) reserveRoom() {
	cy.sim.ReserveForDemand(cy.among)
	for _, n := range cy.state.Nodes {
		if n.State == plan.NodeLeaving {
			cy.sim.Requeue(n.ID, cy.rules.Inspect(n.Pods).Movable, cy.among)
		}
	}
}

// tooFewNodes reports whether the policy sees fewer than two nodes. The upstream descheduler then evicts nothing.
func (cy *cycle) tooFewNodes() bool {
	seen := 0
	for id := range cy.judge.Sources.All {
		if cy.judge.Sees(id) {
			seen++
		}
	}
	return seen < 2
}

// sceneOf is a simulation as a policy sees it. Pods may leave the nodes that are going, but not move to them.
func sceneOf(sim *place.Simulation, going fit.Set) policy.Scene {
	c := sim.State
	scene := policy.Scene{Snapshot: c.Snapshot, Engine: sim.Engine, Usage: c.Usage, Now: c.Now}
	for id := range sim.Ready.All {
		if policy.Draining(sim.Node(id)) == nil {
			scene.Sources.Add(id)
			if !going.Has(id) {
				scene.Targets.Add(id)
			}
		}
	}
	return scene
}

// rulesUpTo returns the rules whose aim is at least as binding as this one.
func rulesUpTo(j *policy.Judge, aim policy.Aim) []*policy.Rule {
	return slices.DeleteFunc(slices.Clone(j.Rules), func(r *policy.Rule) bool { return r.Aim > aim })
}
