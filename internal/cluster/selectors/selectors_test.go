package selectors_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster/selectors"
)

func TestIndexAgreesWithTryingEverySelector(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	forms := []string{"k%d=v%d", "k%d==v%d", "k%d!=v%d", "k%d in (v0,v%d)", "k%d notin (v%d)", "k%d,!k%d"}
	all := []labels.Selector{labels.Nothing(), labels.Everything(), labels.ValidatedSetSelector{"k1": "v1", "k2": "v0"}}
	for range 200 {
		var terms []string
		for range 1 + rng.IntN(3) {
			terms = append(terms, fmt.Sprintf(forms[rng.IntN(len(forms))], rng.IntN(4), rng.IntN(3)))
		}
		selector, err := labels.Parse(strings.Join(terms, ","))
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, selector)
	}
	index := selectors.New(all, func(s labels.Selector) labels.Selector { return s })
	for range 300 {
		set := labels.Set{}
		for range rng.IntN(5) {
			set[fmt.Sprint("k", rng.IntN(4))] = fmt.Sprint("v", rng.IntN(3))
		}
		var want []int
		for i, s := range all {
			if s.Matches(set) {
				want = append(want, i)
			}
		}
		if got := index.Matching(set); !slices.Equal(got, want) {
			t.Fatalf("%v matches %v, want %v", set, got, want)
		}
	}
}
