package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Unpinned drops the required node affinity that the DaemonSet controller writes: one term that names one node.
func Unpinned(a *corev1.Affinity) *corev1.Affinity {
	if a == nil || a.NodeAffinity == nil || a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return a
	}
	terms := a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	if len(terms) != 1 || len(terms[0].MatchExpressions) != 0 || len(terms[0].MatchFields) != 1 {
		return a
	}
	rest := corev1.Affinity{PodAffinity: a.PodAffinity, PodAntiAffinity: a.PodAntiAffinity}
	if preferred := a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution; len(preferred) > 0 {
		rest.NodeAffinity = &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: preferred}
	}
	if rest == (corev1.Affinity{}) {
		return nil
	}
	return &rest
}

// MergedSpread moves matchLabelKeys into the selectors, as the scheduler does whatever the API server has done.
func MergedSpread(spread []corev1.TopologySpreadConstraint, own map[string]string) []corev1.TopologySpreadConstraint {
	if !slices.ContainsFunc(spread, func(c corev1.TopologySpreadConstraint) bool { return len(c.MatchLabelKeys) > 0 }) {
		return spread
	}
	spread = CloneEach(spread)
	for i := range spread {
		c := &spread[i]
		for _, key := range c.MatchLabelKeys {
			if value, ok := own[key]; ok && c.LabelSelector != nil {
				require(c.LabelSelector, key, metav1.LabelSelectorOpIn, value)
			}
		}
		c.MatchLabelKeys = nil
	}
	return spread
}

// MergedAffinity moves matchLabelKeys and mismatchLabelKeys into the selectors, unless the API server has. It does so
// once, at creation, and the scheduler takes no notice of labels that change later.
func MergedAffinity(a *corev1.Affinity, own map[string]string) *corev1.Affinity {
	if !slices.ContainsFunc(AffinityTerms(a),
		func(t *corev1.PodAffinityTerm) bool { return len(t.MatchLabelKeys)+len(t.MismatchLabelKeys) > 0 }) {
		return a
	}
	a = a.DeepCopy()
	for _, t := range AffinityTerms(a) {
		merge := func(keys []string, op metav1.LabelSelectorOperator) {
			for _, key := range keys {
				merged := func(r metav1.LabelSelectorRequirement) bool { return r.Key == key && r.Operator == op }
				if value, ok := own[key]; ok && t.LabelSelector != nil &&
					!slices.ContainsFunc(t.LabelSelector.MatchExpressions, merged) {
					require(t.LabelSelector, key, op, value)
				}
			}
		}
		merge(t.MatchLabelKeys, metav1.LabelSelectorOpIn)
		merge(t.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
		t.MatchLabelKeys, t.MismatchLabelKeys = nil, nil
	}
	return a
}

// AffinityTerms returns every term of pod affinity and anti-affinity, required or preferred.
func AffinityTerms(a *corev1.Affinity) []*corev1.PodAffinityTerm {
	var terms []*corev1.PodAffinityTerm
	add := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		for i := range required {
			terms = append(terms, &required[i])
		}
		for i := range preferred {
			terms = append(terms, &preferred[i].PodAffinityTerm)
		}
	}
	if a != nil && a.PodAffinity != nil {
		add(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
			a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a != nil && a.PodAntiAffinity != nil {
		add(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
			a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return terms
}

// require adds an expression to a selector that lacks it.
func require(s *metav1.LabelSelector, key string, op metav1.LabelSelectorOperator, value string) {
	if !slices.ContainsFunc(s.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
		return r.Key == key && r.Operator == op && slices.Equal(r.Values, []string{value})
	}) {
		s.MatchExpressions = append(s.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: key, Operator: op, Values: []string{value}})
	}
}
