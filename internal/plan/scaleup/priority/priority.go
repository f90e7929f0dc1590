// Package priority reads the priority expander's ConfigMap with [Parse], and scores node groups by it with [Of].
package priority

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"
)

// Rule is one pattern of the priority expander's ConfigMap, with its priority.
type Rule struct {
	value   int
	pattern *regexp.Regexp
}

// Of scores a group by the first pattern that it matches. Lower is better, and no match is worst.
func Of(group string, priorities []Rule) float64 {
	for _, p := range priorities {
		if p.pattern.MatchString(group) {
			return -float64(p.value)
		}
	}
	return math.MaxInt32
}

// Parse reads the priority expander's ConfigMap. The highest priority comes first.
func Parse(text string) ([]Rule, error) {
	var byValue map[int][]string
	if err := yaml.Unmarshal([]byte(text), &byValue); err != nil {
		return nil, fmt.Errorf("it must map whole numbers to lists of patterns: %w", err)
	}
	var all []Rule
	for value, patterns := range byValue {
		for _, p := range patterns {
			re, err := regexp.Compile(p)
			if err != nil {
				return nil, fmt.Errorf("priority %d: %w", value, err)
			}
			all = append(all, Rule{value, re})
		}
	}
	if len(all) == 0 {
		return nil, errors.New("it is missing, or has nothing under the key priorities")
	}
	slices.SortFunc(all, func(a, b Rule) int { return cmp.Compare(b.value, a.value) })
	return all, nil
}
