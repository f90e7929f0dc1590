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

const (
	// moveRounds is how often the rules are gone through, since one move can make room for another.
	moveRounds = 4
	// cycleWork is the work that a cycle may take, in nodes looked at. Each rule that names a pod has an equal
	// claim on it.
	cycleWork = 12_000_000
	// roundWork is the least that makes it worth going through every suspect again.
	roundWork = cycleWork / 8
)

// cycle works out one cycle of descheduling. Each move is made on its board, so no room is promised twice.
type cycle struct {
	plan.Descheduling

	state    *state.Cluster
	sim      *place.Simulation
	rules    *disrupt.Rules
	scaleUps []plan.ScaleUp

	judge *policy.Judge
	// among is where the scheduler may put a pod, and doomed the nodes that must not be given one.
	among, dueToGo fit.Set

	suspects map[*policy.Rule][]policy.Placed
	// named counts the rules that name a pod. One that several name is the best to move for any of them.
	named map[*cluster.Pod]int
	moved map[*cluster.Pod]bool
	quota quota
	// unlimited sets the quota aside, for moves that are only tried out.
	unlimited  bool
	lost       map[*cluster.PDB]int // healthy pods that are evicted and not replaced
	scaling    map[cluster.Owner]bool
	waiting    map[cluster.Owner][]*cluster.Pod // the pending pods
	wide       *wideTerms                       // nil until needed
	workLeft   int
	rejections map[suspect]rejection
	// otherwise, unless nil, is tried for a pod that has no destination.
	otherwise func(*policy.Rule, policy.Placed, rejection) *rejection
}

type suspect struct {
	rule *policy.Rule
	pod  *cluster.Pod
}

// rejection is why a pod does not move.
type rejection struct {
	cluster.Finding

	// placed says that the pod may be evicted, and only its destination is at fault. Roomless adds that no node
	// would do, whatever the scheduler chose.
	placed, roomless bool
}

// newCycle has a board of its own, as expendable pods are in the scheduler's way and may be in breach.
func newCycle(c *state.Cluster) *cycle {
	everyone, options := *c, *c.Options
	options.ExpendableBelow, everyone.Options = math.MinInt, &options
	return cycleOn(disrupt.NewRules(place.New(&everyone)))
}

func cycleOn(in *disrupt.Rules) *cycle {
	m := &cycle{
		state: in.State, sim: in.Sim, rules: in,
		moved: map[*cluster.Pod]bool{}, named: map[*cluster.Pod]int{},
		scaling: map[cluster.Owner]bool{}, waiting: map[cluster.Owner][]*cluster.Pod{}, rejections: map[suspect]rejection{},
		suspects: map[*policy.Rule][]policy.Placed{}, lost: map[*cluster.PDB]int{},
	}
	for _, p := range in.State.Snapshot.Pending {
		m.waiting[p.Owner] = append(m.waiting[p.Owner], p)
	}
	m.among = slices.Clone(m.sim.Ready)
	return m
}

// sceneOf is the board as a policy sees it. Its Targets lack the given nodes.
func sceneOf(b *place.Simulation, but fit.Set) policy.Scene {
	s := policy.Scene{Snapshot: b.State.Snapshot, Engine: b.Engine, Usage: b.State.Usage, Now: b.State.Now}
	for id := range b.Ready.All {
		if policy.Draining(b.Node(id)) == nil {
			s.Sources.Add(id)
			if !but.Has(id) {
				s.Targets.Add(id)
			}
		}
	}
	return s
}

// reserve gives room to the pods that are about to need it: pending ones, and those of nodes that are leaving.
func (m *cycle) reserve(among fit.Set) {
	m.sim.ReserveForDemand(among)
	for _, n := range m.state.Nodes {
		if n.State == plan.NodeLeaving {
			m.sim.Requeue(n.ID, m.rules.Inspect(n.Pods).Movable, among)
		}
	}
}

// without takes nodes that are expected to go out of the scheduler's choice. The others lose their soft taints.
// An earlier Judge of the Snapshot, unless nil, saves work.
func (m *cycle) without(going fit.Set, earlier *policy.Judge) {
	for id := range m.sim.Ready.All {
		if going.Has(id) {
			m.among.Delete(id)
		}
		m.sim.LiftSoftTaint(id)
	}
	m.reserve(m.among)
	if earlier == nil {
		m.judge = policy.NewJudge(m.state.Policy, sceneOf(m.sim, going))
	} else {
		m.judge = earlier.Again(sceneOf(m.sim, going))
	}
	m.quota = m.newQuota()
}

// alone reports whether there is one node at most, which upstream leaves in peace.
func (m *cycle) alone() bool {
	seen := 0
	for id := range m.judge.Sources.All {
		if m.judge.Sees(id) {
			seen++
		}
	}
	return seen < 2
}

// cases returns what is left of a rule's suspects.
func (m *cycle) cases(r *policy.Rule) [][]policy.Placed {
	m.suspects[r] = slices.DeleteFunc(m.suspects[r], func(p policy.Placed) bool { return m.moved[p.Pod] || r.Gravity(p) == 0 })
	return r.Cases(m.suspects[r], func(p policy.Placed) int { return m.named[p.Pod] })
}

// fix goes through the rules until none has a move left, or the work that is left runs out.
func (m *cycle) fix(rules []*policy.Rule, left int) {
	for _, r := range rules {
		if _, known := m.suspects[r]; !known {
			m.suspects[r] = slices.Collect(r.Named)
			for _, p := range m.suspects[r] {
				m.named[p.Pod]++
			}
		}
	}
	for round, before := 0, -1; round < moveRounds && len(m.Moves) > before && left >= roundWork; round++ {
		before = len(m.Moves)
		rules = slices.DeleteFunc(slices.Clone(rules), func(r *policy.Rule) bool { return len(m.suspects[r]) == 0 })
		m.judge.Refresh()
		for i, r := range rules {
			m.workLeft = left / (len(rules) - i)
			left -= m.workLeft
			for _, pods := range m.cases(r) {
				switch {
				case r.Aim == policy.Pack:
					m.empty(r, pods)
				case r.Needless != nil:
					m.relieve(r, pods)
				default:
					m.fixCase(r, pods)
				}
			}
			left += m.workLeft
		}
	}
}

// fixCase moves the gravest pods first. Take zones with 4, 2 and 0 pods and a maxSkew of 1: two moves from the first
// zone mend it, while starting with the second takes three.
func (m *cycle) fixCase(r *policy.Rule, pods []policy.Placed) {
	type like struct {
		plan.Equivalence
		at fit.NodeID
	}
	refused := map[like]*rejection{}
	for level := math.MaxInt; level > 0; {
		next := 0
		pods = slices.DeleteFunc(pods, func(p policy.Placed) bool {
			if gravity := r.Gravity(p); gravity < level {
				next = max(next, gravity)
				return false
			}
			why := m.forbidden(r, p)
			if why == nil {
				key := like{plan.EquivalenceOf(p.Pod), p.At}
				why = refused[key]
				if why == nil {
					why = m.try(r, p)
					if why != nil && why.placed && m.otherwise != nil {
						why = m.otherwise(r, p, *why)
					}
					// Pods of a kind differ in their measured usage, and words that name this one do not fit the next.
					if why != nil && !r.Measured && !why.IsAboutPod(p.Pod.Key) {
						refused[key] = why
					}
				}
			}
			m.note(r, p, why)
			return true
		})
		level = next
	}
}

// note keeps a refusal. Want of time does not replace a reason that an earlier round has found.
func (m *cycle) note(r *policy.Rule, p policy.Placed, why *rejection) {
	if _, known := m.rejections[suspect{r, p.Pod}]; why != nil && (!known || why.Reason != plan.ReasonDeferred) {
		m.rejections[suspect{r, p.Pod}] = *why
	}
}

// try makes a move on the board if it helps.
func (m *cycle) try(r *policy.Rule, p policy.Placed) *rejection {
	if m.workLeft <= 0 && (!p.Pod.Finished() || r.Evictor.NodeFit) {
		return &rejection{Finding: outOfTime()}
	}
	move := plan.Move{Pod: p.Pod, From: p.Pod.Node, Reason: r.Name, Profile: r.Profile, Message: r.Describe(p), Rule: r.ID}
	likely, why := m.relocate(r, p)
	if why != nil {
		return why
	}
	if len(likely) > 0 {
		move.To = m.sim.Node(likely[0]).Name
	}
	m.Moves = append(m.Moves, move)
	m.moved[p.Pod] = true
	m.quota.spend(r, p.Pod, 1)
	return nil
}

func outOfTime() cluster.Finding {
	return cluster.Findingf(plan.ReasonDeferred, "the cycle had no time left to look for a destination")
}
