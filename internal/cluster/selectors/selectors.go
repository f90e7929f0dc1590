// Package selectors reads label selectors, and finds which of many match a pod without trying each.
package selectors

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Parse reads a selector as the controllers do: one that does not parse matches nothing.
func Parse(s *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// Index files each selector under a label that a pod must have to match it. It never changes once it is made.
type Index struct {
	selectors []labels.Selector
	byLabel   map[label][]int
	keys      []string // of byLabel
	others    []int    // those that require no particular label
}

type label struct{ key, value string }

// New indexes the selectors of a list of objects. Of the labels that a selector requires it takes the least used so
// far, so that a label which they all share, such as that of a Helm release, does not bring them all together.
func New[T any](objects []T, selectorOf func(T) labels.Selector) *Index {
	x := &Index{byLabel: map[label][]int{}}
	keys := sets.New[string]()
	for i, o := range objects {
		selector := selectorOf(o)
		x.selectors = append(x.selectors, selector)
		anchors := x.leastUsed(selector)
		for _, l := range anchors {
			x.byLabel[l] = append(x.byLabel[l], i)
			keys.Insert(l.key)
		}
		if len(anchors) == 0 {
			x.others = append(x.others, i)
		}
	}
	x.keys = keys.UnsortedList()
	return x
}

// ByNamespace makes an Index of each namespace's objects.
func ByNamespace[T any](objects map[string][]T, selectorOf func(T) labels.Selector) map[string]*Index {
	all := make(map[string]*Index, len(objects))
	for namespace, list := range objects {
		all[namespace] = New(list, selectorOf)
	}
	return all
}

// leastUsed returns labels of which a matching pod has exactly one, or nil.
func (x *Index) leastUsed(selector labels.Selector) (best []label) {
	requirements, _ := selector.Requirements()
	least := 0
	for _, r := range requirements {
		if op := r.Operator(); op != selection.In && op != selection.Equals && op != selection.DoubleEquals {
			continue
		}
		var anchors []label
		uses := 0
		for value := range r.Values() {
			anchors = append(anchors, label{r.Key(), value})
			uses += len(x.byLabel[label{r.Key(), value}])
		}
		if best == nil || uses < least {
			best, least = anchors, uses
		}
	}
	return best
}

// Matching returns the positions of the selectors that match, in rising order. A nil Index has none.
func (x *Index) Matching(set labels.Set) []int {
	if x == nil {
		return nil
	}
	found := slices.Clone(x.others)
	keys := x.keys // as a rule only a few, such as app
	if len(keys) > 2*len(set) {
		keys = slices.Collect(maps.Keys(set))
	}
	for _, key := range keys {
		if value, ok := set[key]; ok {
			found = append(found, x.byLabel[label{key, value}]...)
		}
	}
	found = slices.DeleteFunc(found, func(i int) bool { return !x.selectors[i].Matches(set) })
	slices.Sort(found)
	return found
}
