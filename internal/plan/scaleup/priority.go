package scaleup

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"
)

// GroupPriority is one pattern of the priority expander's ConfigMap, with its priority.
type GroupPriority struct {
	value   int
	pattern *regexp.Regexp
}

// PriorityOf scores a group by the first pattern that it matches. Lower is better, and no match is worst.
func PriorityOf(group string, priorities []GroupPriority) float64 {
	for _, p := range priorities {
		if p.pattern.MatchString(group) {
			return -float64(p.value)
		}
	}
	return math.MaxInt32
}

// ParsePriorities reads the priority expander's ConfigMap. The highest priority comes first.
func ParsePriorities(text string) ([]GroupPriority, error) {
	var byValue map[int][]string
	if err := yaml.Unmarshal([]byte(text), &byValue); err != nil {
		return nil, fmt.Errorf("it must map whole numbers to lists of patterns: %w", err)
	}
	var all []GroupPriority
	for value, patterns := range byValue {
		for _, p := range patterns {
			re, err := regexp.Compile(p)
			if err != nil {
				return nil, fmt.Errorf("priority %d: %w", value, err)
			}
			all = append(all, GroupPriority{value, re})
		}
	}
	if len(all) == 0 {
		return nil, errors.New("it is missing, or has nothing under the key priorities")
	}
	slices.SortFunc(all, func(a, b GroupPriority) int { return cmp.Compare(b.value, a.value) })
	return all, nil
}
