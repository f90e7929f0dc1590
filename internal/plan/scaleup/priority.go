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

type GroupPriority struct {
	value   int
	pattern *regexp.Regexp
}

// PriorityOf is lower for the group that ranks higher.
func PriorityOf(group string, priorities []GroupPriority) float64 {
	for _, p := range priorities {
		if p.pattern.MatchString(group) {
			return -float64(p.value)
		}
	}
	return math.MaxInt32
}

// ParsePriorities reads the priority expander's ConfigMap. The result is in falling order.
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
