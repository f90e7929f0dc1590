package fit

import (
	"math"
	"math/bits"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// This file measures how well running pods meet the rules that they were scheduled under.

// Likely returns every node that the scheduler may choose: all that tie for the best score. As with Best, the seed
// picks the sample of a large cluster.
func (e *Engine) Likely(p *cluster.Pod, among Set, seed uint64) []NodeID {
	q := e.query(p)
	nodes := e.sample(&q, among, mix(seed), math.MaxInt)
	if len(nodes) == 0 {
		return nil
	}
	totals := e.score(&q, nodes)
	top := slices.Max(totals)
	likely := nodes[:0]
	for i, id := range nodes {
		if totals[i] == top {
			likely = append(likely, id)
		}
	}
	return slices.Clone(likely)
}

// Feasible returns nodes of the set that can take the pod, up to a number.
func (e *Engine) Feasible(p *cluster.Pod, among Set, most int) (nodes []NodeID) {
	q := e.query(p)
	for i := 0; i < min(len(among), len(e.live)) && len(nodes) < most; i++ {
		for word := e.candidates(&q, among, i); word != 0 && len(nodes) < most; word &= word - 1 {
			if id := NodeID(i<<6 + bits.TrailingZeros64(word)); e.accepts(&q, id) {
				nodes = append(nodes, id)
			}
		}
	}
	return nodes
}

// Selects reports whether a node meets the class's node selector and required node affinity.
func (e *Engine) Selects(c *cluster.Class, id NodeID) bool { return e.rules(c).selected.has(id) }

// Liking sums the weights of the class's preferred node affinity terms that a node meets.
func (e *Engine) Liking(c *cluster.Class, id NodeID) (sum int) {
	for _, l := range e.tastes(e.rules(c)).likes {
		if l.nodes.has(id) {
			sum += int(l.weight)
		}
	}
	return sum
}

// Clashes counts the pods in a node's domains that a pod of the class must keep away from or, if preferred is set,
// sums the weights of those that it would rather keep away from. A pod that is present on the node counts neither
// itself nor pods that are terminating, since such a clash ends by itself.
func (e *Engine) Clashes(c *cluster.Class, id NodeID, preferred, present bool) (sum int) {
	r := e.rules(c)
	if r.aversions == nil {
		eachTerm(c, func(t *corev1.PodAffinityTerm, kind termKind, weight int32) {
			if kind == repels || weight < 0 {
				s := e.selector(e.ownClause(t, r.class))
				by := e.topology(t.TopologyKey)
				r.aversions = append(r.aversions, aversion{
					all: e.tally(s, by, nil), lasting: e.tally(s, by, e.scope(scopeKey{topology: by})),
					weight: max(1, -weight), preferred: kind == prefers, self: e.picks(s, c),
				})
			}
		})
	}
	for _, a := range r.aversions {
		counted := a.all
		if present {
			counted = a.lasting
		}
		if n := counted.at(id); n > 0 && a.preferred == preferred {
			if present && a.self {
				n--
			}
			sum += int(n * a.weight)
		}
	}
	return sum
}

// aversion is one anti-affinity term of a class.
type aversion struct {
	all, lasting    *tally
	weight          int32
	preferred, self bool
}

// Shunned sums the weights with which the pods in a node's domains would rather keep away from a pod of the class.
func (e *Engine) Shunned(c *cluster.Class, id NodeID) (sum int) {
	for _, t := range e.termsOn(e.rules(c).class, prefers) {
		sum += max(0, -int(t.tally.at(id)))
	}
	return sum
}

// Skew follows one spread constraint through every what-if. Equal constraints share one.
type Skew struct {
	Key    string
	spread spread
}

// Skews returns those of the class's own constraints that have this action and count its pods.
func (e *Engine) Skews(of *cluster.Class, action corev1.UnsatisfiableConstraintAction) (list []*Skew) {
	if len(of.Spread) == 0 {
		return nil
	}
	r := e.rules(of)
	spreads, _ := e.spreads(r, action)
	for _, s := range spreads {
		if s.self == 0 || len(s.pods) == 0 {
			continue
		}
		counted := e.selector(clause{namespaces: []string{of.Namespace}, labels: s.pods})
		if s.topology.key == eachNode {
			// Scoring takes any node for a host. One that the pods may not use, or that is going, is no empty domain.
			s.tally = e.tally(counted, s.label, e.scope(scopeKey{
				topology: s.label, selected: r.selected, tolerated: r.tolerated,
			}))
		}
		i := slices.IndexFunc(e.skews[counted], func(k *Skew) bool {
			return k.spread.tally == s.tally && k.spread.maxSkew == s.maxSkew && k.spread.minDomains == s.minDomains
		})
		if i < 0 {
			i = len(e.skews[counted])
			e.skews[counted] = append(e.skews[counted], &Skew{s.label.key, s})
		}
		list = append(list, e.skews[counted][i])
	}
	return list
}

// SkewsOver returns those of the Skews handed out so far that count the pods of a class, whoever declares them.
func (e *Engine) SkewsOver(c *cluster.Class) (list []*Skew) {
	for _, s := range e.pickers(e.class(c)) {
		list = append(list, e.skews[s]...)
	}
	return list
}

// Counts returns how many pods a node's domain has, how many the emptiest has, and the difference that is allowed.
// A node that the constraint does not cover has none.
func (k *Skew) Counts(id NodeID) (here, least, allowed int) {
	s := &k.spread
	if s.scope.members.Has(id) {
		here = int(s.at(id))
	}
	return here, int(s.least(s.minDomains)), int(s.maxSkew)
}

// Excess sums, over the domains, the pods that are beyond the allowed skew.
func (k *Skew) Excess() (sum int) {
	s := &k.spread
	most := int(s.least(s.minDomains) + s.maxSkew)
	for n := max(1, most+1); n < len(s.levels); n++ {
		sum += (n - most) * int(s.levels[n])
	}
	return sum
}

// ExcessWith is Excess with one more pod on a node.
func (k *Skew) ExcessWith(id NodeID) int {
	k.spread.add(spot{node: int32(id), delta: +1}, 1)
	defer k.spread.add(spot{node: int32(id), delta: -1}, 1)
	return k.Excess()
}

// Covers reports whether the constraint counts the pods of a node.
func (k *Skew) Covers(id NodeID) bool { return k.spread.scope.members.Has(id) }
