package fit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// requirements is a label selector. The library's form validates each key and value, which would cost more than
// all the rest of a decision about one pod.
type requirements []metav1.LabelSelectorRequirement

func requirementsOf(s *metav1.LabelSelector) requirements {
	return requirements(slices.Clip(s.MatchExpressions)).with(s.MatchLabels)
}

// with adds equalities and sorts by key.
func (rs requirements) with(equal map[string]string) requirements {
	rs = append(make(requirements, 0, len(rs)+len(equal)), rs...)
	for key, value := range equal {
		rs = append(rs, metav1.LabelSelectorRequirement{
			Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value},
		})
	}
	slices.SortStableFunc(rs, func(a, b metav1.LabelSelectorRequirement) int { return cmp.Compare(a.Key, b.Key) })
	return rs
}

func (rs requirements) match(set labels.Set) bool {
	for i := range rs {
		r := &rs[i]
		value, found := set[r.Key]
		if r.Operator == metav1.LabelSelectorOpIn || r.Operator == metav1.LabelSelectorOpNotIn {
			found = found && slices.Contains(r.Values, value)
		}
		if found != (r.Operator == metav1.LabelSelectorOpIn || r.Operator == metav1.LabelSelectorOpExists) {
			return false
		}
	}
	return true
}

func (rs requirements) appendKey(key []byte) []byte {
	for _, r := range rs {
		key = appendKey(appendKey(key, r.Key, string(r.Operator)), r.Values...)
	}
	return appendKey(key)
}

func (rs requirements) String() string {
	if len(rs) == 0 {
		return "any labels"
	}
	return metav1.FormatLabelSelector(&metav1.LabelSelector{MatchExpressions: rs})
}

// clause picks pods by namespace and labels. The zero value picks none.
type clause struct {
	namespaces []string
	// If wide is set, the namespaces whose labels meet namespaceLabels are covered too.
	wide            bool
	namespaceLabels requirements
	labels          requirements
}

// clauseOf reads an affinity term of a pod in the given namespace.
func clauseOf(t *corev1.PodAffinityTerm, namespace string) clause {
	if t.LabelSelector == nil {
		return clause{}
	}
	c := clause{namespaces: t.Namespaces, labels: requirementsOf(t.LabelSelector)}
	if t.NamespaceSelector != nil {
		c.wide, c.namespaceLabels = true, requirementsOf(t.NamespaceSelector)
	} else if len(t.Namespaces) == 0 {
		c.namespaces = []string{namespace}
	}
	return c
}

// selector picks the pods that meet all its clauses. Equal selectors are one object.
type selector struct {
	id      int
	clauses []clause
	tallies []*tally // of the pods that it picks
	terms   []*term  // the affinity terms that use it
}

func (e *Engine) picks(s *selector, c *cluster.Class) bool {
	for i := range s.clauses {
		cl := &s.clauses[i]
		covered := slices.Contains(cl.namespaces, c.Namespace) ||
			cl.wide && cl.namespaceLabels.match(e.snap.Namespaces[c.Namespace])
		if !covered || !cl.labels.match(c.Labels) {
			return false
		}
	}
	return true
}

// anchor is a namespace and a label that a pod must have. Either may be empty, for any.
type anchor struct{ namespace, key, value string }

// anchors lists the anchors of a class's pods.
func anchors(c *cluster.Class) func(yield func(anchor) bool) {
	return func(yield func(anchor) bool) {
		if !yield(anchor{}) || c.Namespace != "" && !yield(anchor{namespace: c.Namespace}) {
			return
		}
		for key, value := range c.Labels {
			if !yield(anchor{"", key, value}) || c.Namespace != "" && !yield(anchor{c.Namespace, key, value}) {
				return
			}
		}
	}
}

// anchoredNamespaces bounds the product of a selector's namespaces and values.
const anchoredNamespaces = 16

// anchors returns anchors of which each pod that the selector picks has exactly one: of all such lists, the one with
// the least load.
func (s *selector) anchors(load func(anchor) int) []anchor {
	cl := &s.clauses[0]
	namespaces := distinct(cl.namespaces)
	if cl.wide || len(namespaces) > anchoredNamespaces {
		namespaces = []string{""}
	}
	var best []anchor
	least := -1
	for _, r := range cl.labels {
		if r.Operator != metav1.LabelSelectorOpIn {
			continue
		}
		var list []anchor
		sum := 0
		for _, namespace := range namespaces {
			for _, value := range distinct(r.Values) {
				list = append(list, anchor{namespace, r.Key, value})
				sum += load(list[len(list)-1])
			}
		}
		if least < 0 || sum < least {
			best, least = list, sum
		}
	}
	if least < 0 {
		for _, namespace := range namespaces {
			best = append(best, anchor{namespace: namespace})
		}
	}
	return best
}

func distinct(list []string) []string {
	if len(list) < 2 {
		return list
	}
	return slices.Compact(slices.Sorted(slices.Values(list)))
}

// selectors indexes every selector in use, so that a pod is tested only against those that might pick it.
type selectors struct {
	byKey    map[string]*selector
	byAnchor map[anchor][]*selector
	terms    int // how many there are in all selectors
}

func (e *Engine) selector(clauses ...clause) *selector {
	key := make([]byte, 0, 256)
	for _, cl := range clauses {
		key = cl.labels.appendKey(appendKey(key, cl.namespaces...))
		if cl.wide {
			key = cl.namespaceLabels.appendKey(append(key, 2))
		}
		key = append(key, 3)
	}
	x := &e.selectors
	s := x.byKey[string(key)]
	if s == nil {
		s = &selector{id: len(x.byKey), clauses: clauses}
		x.byKey[string(key)] = s
		for _, a := range s.anchors(func(a anchor) int { return len(x.byAnchor[a]) }) {
			x.byAnchor[a] = append(x.byAnchor[a], s)
		}
	}
	return s
}

// pickers returns the selectors that pick the class, oldest first.
func (e *Engine) pickers(c *class) []*selector {
	x := &e.selectors
	if c.selectorsSeen == len(x.byKey) {
		return c.pickers
	}
	known := len(c.pickers)
	for a := range anchors(c.Class) {
		list := x.byAnchor[a]
		for i := len(list) - 1; i >= 0 && list[i].id >= c.selectorsSeen; i-- {
			if e.picks(list[i], c.Class) {
				c.pickers = append(c.pickers, list[i])
			}
		}
	}
	slices.SortFunc(c.pickers[known:], func(a, b *selector) int { return a.id - b.id })
	c.selectorsSeen = len(x.byKey)
	return c.pickers
}
