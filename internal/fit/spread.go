package fit

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// spread is one topology spread constraint of one class.
type spread struct {
	*tally
	label      *topology // the tally's own, except that a soft constraint on host names counts by node
	pods       requirements
	maxSkew    int32
	minDomains int
	self       int32 // 1 if the pod matches its own selector
	empty      bool  // its selector is empty
}

// systemSpread is what the scheduler applies to a pod without constraints of its own.
var systemSpread = []corev1.TopologySpreadConstraint{
	{TopologyKey: corev1.LabelHostname, MaxSkew: 3, WhenUnsatisfiable: corev1.ScheduleAnyway},
	{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 5, WhenUnsatisfiable: corev1.ScheduleAnyway},
}

// spreads compiles the class's hard or soft constraints. Unless they are the system's defaults, a node must have
// the keys of all of them to count for any.
func (e *Engine) spreads(r *rules, action corev1.UnsatisfiableConstraintAction) (list []spread, system bool) {
	constraints := r.class.Spread
	if len(constraints) == 0 {
		constraints = r.profile.spread
		system = !r.profile.ownSpread
		if system {
			constraints = systemSpread
		}
	}
	var keys []string
	for _, c := range constraints {
		if c.WhenUnsatisfiable == action {
			keys = append(keys, c.TopologyKey)
		}
	}
	if len(keys) == 0 {
		return nil, false
	}
	var siblings *metav1.LabelSelector
	if len(r.class.Spread) == 0 {
		siblings = e.siblings(r.class)
		if siblings == nil {
			return nil, false
		}
	}
	if system {
		keys = nil
	}
	for _, c := range constraints {
		if siblings != nil {
			c.LabelSelector = siblings
		}
		if c.WhenUnsatisfiable == action {
			list = append(list, e.spread(r, &c, strings.Join(keys, ",")))
		}
	}
	return list, system
}

func (e *Engine) spread(r *rules, c *corev1.TopologySpreadConstraint, keys string) spread {
	s := spread{label: e.topology(c.TopologyKey), maxSkew: c.MaxSkew}
	if c.MinDomains != nil {
		s.minDomains = int(*c.MinDomains)
	}
	var counted clause
	if c.LabelSelector != nil {
		own := map[string]string{}
		for _, key := range c.MatchLabelKeys {
			if value, ok := r.class.Labels[key]; ok {
				own[key] = value
			}
		}
		s.pods = requirementsOf(c.LabelSelector).with(own)
		if s.pods.match(r.class.Labels) {
			s.self = 1
		}
		s.empty = len(s.pods) == 0
		if !s.empty { // the scheduler counts no bound pod for an empty selector
			counted = clause{namespaces: []string{r.class.Namespace}, labels: s.pods}
		}
	}
	key := scopeKey{topology: s.label, labels: keys}
	if c.NodeAffinityPolicy == nil || *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor {
		key.selected = r.selected
	}
	if c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor {
		key.tolerated = r.tolerated
	}
	if c.WhenUnsatisfiable == corev1.ScheduleAnyway && c.TopologyKey == corev1.LabelHostname {
		key = scopeKey{topology: e.topology(eachNode)}
	}
	s.tally = e.tally(e.selector(counted), key.topology, e.scope(key))
	return s
}

// siblings returns the selector of the default constraints: that of the pod's Services and controller together.
// It is nil if there is none.
func (e *Engine) siblings(c *class) *metav1.LabelSelector {
	s := &metav1.LabelSelector{MatchLabels: e.snap.ServicesOf(c.Class)}
	// A controller that may not be read selects some of its pods' labels, and all of a ReplicaSet's pods have the same.
	if kind := c.Owner.Listed; (kind == cluster.ReplicaSets || kind == cluster.ReplicationControllers) &&
		e.snap.Access[kind].Blind() {
		s.MatchLabels = labels.Merge(s.MatchLabels, c.Labels)
	}
	if owner := e.snap.Workloads.Get(c.Owner).Selector; owner != nil {
		list, _ := owner.Requirements()
		for _, r := range list {
			op := metav1.LabelSelectorOpIn
			switch r.Operator() {
			case selection.NotIn, selection.NotEquals:
				op = metav1.LabelSelectorOpNotIn
			case selection.Exists:
				op = metav1.LabelSelectorOpExists
			case selection.DoesNotExist:
				op = metav1.LabelSelectorOpDoesNotExist
			}
			s.MatchExpressions = append(s.MatchExpressions, metav1.LabelSelectorRequirement{
				Key: r.Key(), Operator: op, Values: r.ValuesUnsorted(),
			})
		}
	}
	if len(s.MatchLabels)+len(s.MatchExpressions) == 0 {
		return nil
	}
	return s
}

// allows reports whether one more pod on the node keeps within a hard constraint.
func (s *spread) allows(id NodeID) bool {
	d := s.topology.of[id]
	if d == noDomain {
		return false
	}
	most := s.most()
	if most == 0 {
		return !s.occupied.Has(NodeID(d))
	}
	return int64(s.in(d)) <= most
}

// most is how many pods a domain may have before it takes this one.
func (s *spread) most() int64 { return int64(s.maxSkew) + int64(s.least(s.minDomains)-s.self) }

// word is allows for nodes 64i to 64i+63, where the topology has few domains.
func (s *spread) word(i int) (word uint64) {
	most := s.most()
	for d, nodes := range s.topology.nodes[:len(s.topology.domains)] {
		if int64(s.dense[d]) <= most && i < len(nodes) {
			word |= nodes[i]
		}
	}
	return word
}

// countNominee adds a nominated pod to the constraints whose selector is empty, until the next Undo. These count no
// bound pod, but the scheduler does count a nominated one.
func (e *Engine) countNominee(k *company, p *cluster.Pod, id NodeID) {
	for _, s := range k.spreads {
		if s.empty {
			s.add(spotOf(id, p, +1), 1)
			e.onUndo(func() { s.add(spotOf(id, p, -1), 1) })
		}
	}
}

// scoreSpread prefers the domains with the fewest matching pods.
func (e *Engine) scoreSpread(t *tastes, nodes []NodeID, raw []int64) bool {
	if len(t.spreads) == 0 {
		return false
	}
	const ignored = -1
	clear(raw)
	counted := len(nodes)
	for k := 0; k < len(t.spreads) && !t.systemSpread; k++ {
		of := t.spreads[k].label.of
		for i, id := range nodes {
			if of[id] == noDomain && raw[i] != ignored {
				raw[i] = ignored
				counted--
			}
		}
	}
	sums := grown(e.scratch.sums[:0], len(nodes)-1)
	e.scratch.sums = sums
	for k := range t.spreads {
		s := &t.spreads[k]
		labelled, of := s.label.of, s.topology.of
		// The more domains there are, the more a pod weighs. Nodes without the key make up one more domain.
		domains := counted
		if s.topology.key != eachNode {
			seen := grown(e.scratch.seen[:0], len(s.topology.domains))
			e.scratch.seen = seen
			domains = 0
			for i, id := range nodes {
				if d := of[id] + 1; !seen[d] && raw[i] != ignored {
					seen[d] = true
					domains++
				}
			}
		}
		weight, base := math.Log(float64(domains+2)), float64(s.maxSkew-1)
		for i, id := range nodes {
			if labelled[id] != noDomain {
				sums[i] += float64(s.in(of[id]))*weight + base
			}
		}
	}
	lowest, highest := int64(math.MaxInt64), int64(0)
	for i := range nodes {
		if raw[i] != ignored {
			raw[i] = int64(sums[i] + 0.5)
			lowest = min(lowest, raw[i])
			highest = max(highest, raw[i])
		}
	}
	for i, score := range raw {
		switch score {
		case ignored:
			raw[i] = 0
		case lowest:
			raw[i] = maxScore
		default:
			raw[i] = maxScore * (highest + lowest - score) / highest
		}
	}
	return true
}
