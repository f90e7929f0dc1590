package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podstatus"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// Scene is a cluster to be judged.
type Scene struct {
	Snapshot *cluster.Snapshot
	Engine   *fit.Engine
	Usage    *Usage // may be nil
	Now      time.Time
	// Sources are the nodes whose pods may be named, and Targets those that may be given pods.
	Sources, Targets fit.Set
	// Underway is set to judge a move that was planned earlier, when the moves before it may have changed which
	// nodes count as underutilized.
	Underway bool
	// Only, unless nil, holds the namespaces of all the pods that will be asked about. It spares work on the others.
	Only map[string]bool
}

// Judge is a Policy applied to a Scene. It follows the Engine's what-ifs, and belongs to one goroutine.
type Judge struct {
	Scene

	// Rules are in the order in which upstream runs strategies.
	Rules []*Rule
	// Skipped says why a profile or strategy has no Rule.
	Skipped []string

	policy *Policy
	*index

	enforced map[*fit.Skew]*Rule
	// For RemoveDuplicates.
	countsDuplicates bool
	called           *roll
	shares           map[*cluster.Class]share
	among            fit.Set // scratch
}

// index is what no what-if changes.
type index struct {
	selected fit.Set // by the policy's nodeSelector
	classes  [][]Placed
	families map[cluster.Owner][]Placed
}

// Placed is a pod and its node.
type Placed struct {
	Pod *cluster.Pod

	At fit.NodeID
}

// Aim is what a Rule is for. The lower it is, the more may be done for it.
type Aim int

// The aims.
const (
	Required   Aim = iota // the scheduler would not put the pod where it is
	HardSpread            // nor would it, but only because of how many are there
	SoftSpread
	Preference // the pod would rather be elsewhere
	Balance    // the nodes are unevenly utilized
	Pack       // a node is to be emptied
	Restart    // the eviction is the aim
)

// Rule is one thing that a strategy of a profile enforces.
type Rule struct {
	Evictor evictor

	// ID is the same in every Judge of one Policy.
	ID      int
	Name    Name
	Profile string
	Aim     Aim
	// PerNode, unless nil, caps the rule's evictions from one node in one cycle.
	PerNode *int
	// Measured says that it goes by a metrics source, which lags behind moves.
	Measured bool
	// Gravity is above zero while the rule objects to a pod where it is. Graver pods go first, which makes the
	// fewest moves.
	Gravity func(Placed) int
	// Describe says what is wrong with such a pod.
	Describe func(Placed) string
	// Overload, unless nil, says what is wrong with a node as a whole, or returns "".
	Overload func(fit.NodeID) string
	// Needless, unless nil, is given the pods that a what-if has moved off one node, and returns those that may as
	// well stay.
	Needless func(moved []Placed) []Placed
	// Idle, unless empty, says why the strategy would act on no harm, as the cluster stands.
	Idle string

	strategy *Strategy
	// concerns is a quick test of whether the rule can ever object to a pod of the class.
	concerns func(*cluster.Class) bool
	// harm is how far a pod that is on no node would break the rule on one. It is nil if the place is no matter, and
	// for spread, which is measured over all domains.
	harm func(p *cluster.Pod, on fit.NodeID) float64
	// wants, unless nil, narrows the destinations beyond those with less harm.
	wants func(p *cluster.Pod, on fit.NodeID) bool
	// needsOne, unless nil, is a test that some other node must pass while it can take the pod.
	needsOne func(fit.NodeID) bool
	// shared, unless nil, is equal for pods that make up one violation between them.
	shared func(Placed) caseKey
	// order, unless nil, outranks the usual one.
	order func(a, b Placed) int
	skews func(*cluster.Class) []*fit.Skew
	load  func(fit.NodeID) Load // nil without softTaints
	// floating says that the harm is measured against figures that the loss of a node changes.
	floating bool
	// perFleet says that it only shares pods out over whichever nodes there are, and so keeps no node.
	perFleet bool
	finished bool // it may name finished pods
}

type caseKey struct {
	skew  *fit.Skew
	owner cluster.Owner
	node  fit.NodeID
}

// NewJudge applies a policy. It costs one walk over the pods.
func NewJudge(p *Policy, s Scene) *Judge { return newJudge(p, s, newIndex(p, s)) }

// Again is NewJudge for another Scene of the same Snapshot, without the walk.
func (j *Judge) Again(s Scene) *Judge { return newJudge(j.policy, s, j.index) }

func newJudge(p *Policy, s Scene, x *index) *Judge {
	j := &Judge{Scene: s, policy: p, index: x, enforced: map[*fit.Skew]*Rule{}, shares: map[*cluster.Class]share{}}
	for i := range p.Profiles {
		profile := &p.Profiles[i]
		e, err := j.evictor(&profile.Evictor)
		if err == nil {
			err = j.measurable(profile)
		}
		if err != nil {
			j.Skipped = append(j.Skipped, fmt.Sprintf("descheduling profile %s is skipped: %v", profile.Name, err))
			continue
		}
		for k := range profile.Strategies {
			strategy := &profile.Strategies[k]
			for part, r := range j.rulesOf(strategy.Args) {
				if r != nil {
					r.ID = i<<16 | k<<1 | part
					r.Evictor = e
					r.strategy = strategy
					r.Name = strategy.Args.Name()
					r.Profile = profile.Name
					j.Rules = append(j.Rules, r)
					j.enforceSkews(r)
				}
			}
		}
	}
	slices.SortStableFunc(j.Rules, func(a, b *Rule) int { return cmp.Compare(a.stage(), b.stage()) })
	return j
}

// stage puts upstream's deschedule plugins before its balance plugins.
func (r *Rule) stage() int {
	if r.shared != nil {
		return 1
	}
	return 0
}

// rulesOf returns a strategy's binding part and its preferred part, either of which may be nil.
func (j *Judge) rulesOf(args Args) (rules [2]*Rule) {
	both := func(first, second bool, part func(soft bool) *Rule) {
		for i, wanted := range []bool{first, second} {
			if wanted {
				rules[i] = part(i == 1)
			}
		}
	}
	switch a := args.(type) {
	case NodeTaints:
		both(true, a.PreferNoSchedule, func(soft bool) *Rule { return j.taints(a, soft) })
	case NodeAffinity:
		both(a.Required, a.Preferred, j.nodeAffinity)
	case AntiAffinity:
		both(true, a.Preferred, j.antiAffinity)
	case TopologySpread:
		both(a.Hard, a.Soft, j.spread)
	case Duplicates:
		rules[0] = j.duplicates(a)
	case LowUtilization:
		rules[0] = j.lowUtilization(a)
	case HighUtilization:
		rules[0] = j.highUtilization(a)
	case Restarts:
		rules[0] = restarts(a)
	case FailedPods:
		rules[0] = failedPods(a, j.Now)
	case LifeTime:
		rules[0] = lifeTime(a, j.Now)
	}
	return rules
}

func newIndex(p *Policy, s Scene) *index {
	x := &index{families: map[cluster.Owner][]Placed{}}
	position := map[*cluster.Class]int{}
	add := func(pod *cluster.Pod, id int) {
		if s.Only != nil && !s.Only[pod.Namespace] {
			return
		}
		i, ok := position[pod.Class]
		if !ok {
			i = len(x.classes)
			x.classes = append(x.classes, nil)
			position[pod.Class] = i
		}
		x.classes[i] = append(x.classes[i], Placed{pod, fit.NodeID(id)})
	}
	for id, n := range s.Snapshot.Nodes {
		if matches(p.NodeSelector, n.Labels) {
			x.selected.Add(fit.NodeID(id))
		}
		for _, pod := range n.Pods {
			add(pod, id)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.Snapshot.Finished)) {
		if id, ok := s.Snapshot.NodeIndex(s.Snapshot.Finished[key].Node); ok {
			add(s.Snapshot.Finished[key], id)
		}
	}
	for _, pods := range x.classes {
		if owner := pods[0].Pod.Owner; owner.Kind != "" {
			if known := x.families[owner]; known != nil {
				x.families[owner] = append(known, pods...)
			} else {
				x.families[owner] = slices.Clip(pods)
			}
		}
	}
	return x
}

// Family returns an owner's bound pods, in any phase, as the Snapshot has them.
func (j *Judge) Family(o cluster.Owner) []Placed { return j.families[o] }

// Sees reports whether the pods of a node may be named.
func (j *Judge) Sees(id fit.NodeID) bool { return j.Sources.Has(id) && j.selected.Has(id) }

// Going reports whether a node is expected to be removed, so that it may lose pods and gain none.
func (j *Judge) Going(id fit.NodeID) bool { return j.Sources.Has(id) && !j.Targets.Has(id) }

// selects applies the policy's nodeSelector, also to a node that only a what-if has added.
func (j *Judge) selects(id fit.NodeID) bool {
	return j.selected.Has(id) ||
		int(id) >= len(j.Snapshot.Nodes) && matches(j.policy.NodeSelector, j.Engine.Node(id).Labels)
}

// Rule returns the rule with this ID, or nil.
func (j *Judge) Rule(id int) *Rule {
	if i := slices.IndexFunc(j.Rules, func(r *Rule) bool { return r.ID == id }); i >= 0 {
		return j.Rules[i]
	}
	return nil
}

// Concerns reports whether the rule has anything to do with pods of the class, whatever the policy's selectors say.
func (r *Rule) Concerns(c *cluster.Class) bool { return r.concerns == nil || r.concerns(c) }

// Covers reports whether the rule applies to pods of the class.
func (r *Rule) Covers(c *cluster.Class) bool {
	return r.Concerns(c) && r.strategy.Namespaces.Has(c.Namespace) && matches(r.strategy.Labels, c.Labels) &&
		r.Evictor.covers(c)
}

// NodeFit is a demand that some node other than a pod's own passes Test and can take the pod. It holds whether or not
// the pod is replaced, and wherever a replacement would be scheduled.
type NodeFit struct {
	// By names the setting that makes the demand.
	By   string
	Test func(fit.NodeID) bool
}

// NodeFits returns the demands of the rule's evictor and of its strategy.
func (r *Rule) NodeFits() (demands []NodeFit) {
	if r.Evictor.NodeFit {
		allowed := func(id fit.NodeID) bool {
			return matches(r.Evictor.Destinations, r.Evictor.judge.Engine.Node(id).Labels)
		}
		demands = append(demands, NodeFit{"nodeFit", allowed})
	}
	if r.needsOne != nil {
		demands = append(demands, NodeFit{string(r.Name), r.needsOne})
	}
	return demands
}

// Shared reports whether the pods of each of the rule's Cases make up one violation between them.
func (r *Rule) Shared() bool { return r.shared != nil }

// Named yields the pods that the rule objects to. It knows nothing of pods that a what-if has taken away.
func (r *Rule) Named(yield func(Placed) bool) {
	for _, pods := range r.Evictor.judge.classes {
		if pods[0].Pod.Finished() && !r.finished || !r.Covers(pods[0].Pod.Class) {
			continue
		}
		for _, p := range pods {
			if !p.Pod.Terminating() && r.Evictor.judge.Sees(p.At) && r.Gravity(p) > 0 && !yield(p) {
				return
			}
		}
	}
}

// Cases sorts some of the Named pods into cases, those that should go first in front. Of equals, the one with the
// higher merit goes first. Unless the rule is Shared there is one case at most.
func (r *Rule) Cases(named []Placed, merit func(Placed) int) (cases [][]Placed) {
	position := map[caseKey]int{}
	for _, p := range named {
		var key caseKey
		if r.shared != nil {
			key = r.shared(p)
		}
		i, ok := position[key]
		if !ok {
			i = len(cases)
			cases = append(cases, nil)
			position[key] = i
		}
		cases[i] = append(cases[i], p)
	}
	var ranks []rank
	for _, pods := range cases {
		ranks = ranks[:0]
		for _, p := range pods {
			ranks = append(ranks, rank{p, merit(p)})
		}
		slices.SortFunc(ranks, r.compare)
		for i := range ranks {
			pods[i] = ranks[i].Placed
		}
	}
	slices.SortStableFunc(cases, func(a, b []Placed) int { return leastMissed(a[0], b[0]) })
	return cases
}

type rank struct {
	Placed

	merit int
}

func (r *Rule) compare(a, b rank) int {
	if r.order != nil {
		if c := r.order(a.Placed, b.Placed); c != 0 {
			return c
		}
	}
	if c := cmp.Or(leastMissed(a.Placed, b.Placed), b.merit-a.merit, cmp.Compare(a.Pod.Status.QoS, b.Pod.Status.QoS),
		b.Pod.Created.Compare(a.Pod.Created)); c != 0 {
		return c
	}
	return strings.Compare(a.Pod.Key, b.Pod.Key)
}

// leastMissed orders pods by whether anything replaces them, by priority, and then by whether they ask to stay.
func leastMissed(a, b Placed) int {
	return cmp.Or(one(a.Pod.Owner.Kind == "")-one(b.Pod.Owner.Kind == ""),
		cmp.Compare(a.Pod.Priority, b.Pod.Priority), cmp.Compare(a.Pod.Marks&podstatus.PrefersToStay,
			b.Pod.Marks&podstatus.PrefersToStay))
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}
