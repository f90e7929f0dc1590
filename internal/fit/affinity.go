package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// term is an affinity term as the pods that it picks meet it: all the pods that carry it, counted by domain.
type term struct {
	kind     termKind
	key      string
	carriers []*class
	tally    *tally // nil until a pod that it picks is judged
}

type termKind uint8

const (
	repels   termKind = iota // required anti-affinity
	requires                 // required affinity
	prefers                  // preferred affinity or anti-affinity; the tally sums their weights
)

// carried is one term of one class.
type carried struct {
	term   *term
	weight int32
}

// eachTerm visits a class's terms. Preferred anti-affinity has a negative weight.
func eachTerm(c *cluster.Class, visit func(t *corev1.PodAffinityTerm, kind termKind, weight int32)) {
	each := func(required []corev1.PodAffinityTerm, kind termKind,
		preferred []corev1.WeightedPodAffinityTerm, sign int32) {
		for i := range required {
			visit(&required[i], kind, 1)
		}
		for i := range preferred {
			visit(&preferred[i].PodAffinityTerm, prefers, sign*preferred[i].Weight)
		}
	}
	if c.Affinity == nil {
		return
	}
	if a := c.Affinity.PodAffinity; a != nil {
		each(a.RequiredDuringSchedulingIgnoredDuringExecution, requires,
			a.PreferredDuringSchedulingIgnoredDuringExecution, +1)
	}
	if a := c.Affinity.PodAntiAffinity; a != nil {
		each(a.RequiredDuringSchedulingIgnoredDuringExecution, repels,
			a.PreferredDuringSchedulingIgnoredDuringExecution, -1)
	}
}

// registerTerms makes a new class's terms known to the pods that they pick.
func (e *Engine) registerTerms(c *class) {
	eachTerm(c.Class, func(t *corev1.PodAffinityTerm, kind termKind, weight int32) {
		s := e.selector(clauseOf(t, c.Namespace))
		i := slices.IndexFunc(s.terms, func(known *term) bool { return known.kind == kind && known.key == t.TopologyKey })
		if i < 0 {
			i = len(s.terms)
			s.terms = append(s.terms, &term{kind: kind, key: t.TopologyKey})
			e.selectors.terms++
		}
		if k := slices.IndexFunc(c.carries, func(k carried) bool { return k.term == s.terms[i] }); k >= 0 {
			c.carries[k].weight += weight
			return
		}
		c.carries = append(c.carries, carried{s.terms[i], weight})
		s.terms[i].carriers = append(s.terms[i].carriers, c)
	})
}

// termsOn returns the terms of one kind that pick the class, each with its tally.
func (e *Engine) termsOn(c *class, kind termKind) (found []*term) {
	if !c.minded {
		c.minded = true
		e.survey(c.minders)
	}
	for _, s := range e.pickers(c) {
		for _, t := range s.terms {
			if t.kind != kind {
				continue
			}
			if t.tally == nil {
				t.tally = &tally{topology: e.topology(t.key)}
				for _, carrier := range t.carriers {
					k := slices.IndexFunc(carrier.carries, func(k carried) bool { return k.term == t })
					e.enter(t.tally, carrier, carrier.carries[k].weight)
				}
			}
			found = append(found, t)
		}
	}
	return found
}

// ownClause reads a term of the pod being scheduled. From 1.30 to 1.34 the scheduler also tries its namespace
// selector on an empty set of labels, so one that only excludes covers every namespace.
func (e *Engine) ownClause(t *corev1.PodAffinityTerm, c *class) clause {
	cl := clauseOf(t, c.Namespace)
	if e.version >= 30 && e.version <= 34 && cl.wide && cl.namespaceLabels.match(nil) {
		cl.namespaceLabels = nil
	}
	return cl
}

// company is a class's rules about the other pods in a node's domains.
type company struct {
	spreads []spread

	friends  *selector // picks the pods that match every required affinity term
	near     []*tally  // of friends, by each term's key
	founder  bool      // the pod is a friend itself, so it may be the first
	avoids   []avoided
	repelled []*term
	// termsSeen is how many terms existed when repelled was worked out.
	termsSeen int
}

type avoided struct {
	*tally
	pods *selector
}

func (e *Engine) company(r *rules) *company {
	k := r.company
	if k == nil {
		k = &company{termsSeen: -1}
		r.company = k
		k.spreads, _ = e.spreads(r, corev1.DoNotSchedule)
		var clauses []clause
		var keys []string
		eachTerm(r.class.Class, func(t *corev1.PodAffinityTerm, kind termKind, _ int32) {
			switch kind {
			case requires:
				clauses = append(clauses, e.ownClause(t, r.class))
				keys = append(keys, t.TopologyKey)
			case repels:
				s := e.selector(e.ownClause(t, r.class))
				k.avoids = append(k.avoids, avoided{e.tally(s, e.topology(t.TopologyKey), nil), s})
			}
		})
		if len(clauses) > 0 {
			k.friends = e.selector(clauses...)
			k.founder = e.picks(k.friends, r.class.Class)
			for _, key := range keys {
				k.near = append(k.near, e.tally(k.friends, e.topology(key), nil))
			}
		}
	}
	if k.termsSeen != e.selectors.terms {
		k.repelled = e.termsOn(r.class, repels)
		k.termsSeen = e.selectors.terms
	}
	return k
}

// lonely returns the required affinity term that the node fails, or nil.
func (k *company) lonely(id NodeID) *tally {
	var unmet *tally
	first := k.founder
	for _, t := range k.near {
		if t.topology.of[id] == noDomain {
			return t
		}
		if unmet == nil && !t.anyAt(id) {
			unmet = t
		}
		first = first && t.total == 0
	}
	if first {
		return nil
	}
	return unmet
}

// indifferent reports whether no required term bears on the pod anywhere in the cluster.
func (k *company) indifferent() bool {
	return len(k.near)+len(k.avoids) == 0 && !slices.ContainsFunc(k.repelled, func(t *term) bool {
		return t.tally.total > 0
	})
}

// pull is a tally that adds to a node's affinity score.
type pull struct {
	*tally
	weight int64
}

func (e *Engine) pulls(r *rules) (list []pull) {
	eachTerm(r.class.Class, func(t *corev1.PodAffinityTerm, kind termKind, weight int32) {
		if kind == prefers {
			list = append(list,
				pull{e.tally(e.selector(e.ownClause(t, r.class)), e.topology(t.TopologyKey), nil), int64(weight)})
		}
	})
	if len(list) == 0 && r.profile.ownPreferencesOnly {
		return nil
	}
	for _, t := range e.termsOn(r.class, prefers) {
		list = append(list, pull{t.tally, 1})
	}
	for _, t := range e.termsOn(r.class, requires) {
		list = append(list, pull{t.tally, r.profile.hardAffinityWeight})
	}
	return list
}

func scorePulls(pulls []pull, nodes []NodeID, raw []int64) bool {
	if len(pulls) == 0 {
		return false
	}
	clear(raw)
	for _, p := range pulls {
		for i, id := range nodes {
			raw[i] += p.weight * int64(p.at(id))
		}
	}
	lowest, highest := slices.Min(raw), slices.Max(raw)
	if lowest == highest {
		return false
	}
	for i := range raw {
		raw[i] = int64(maxScore * (float64(raw[i]-lowest) / float64(highest-lowest)))
	}
	return true
}
