package deschedule

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// This file finds the pods whose placement cannot be predicted without reading namespaces.

// dependsOnNamespaceLabels reports whether a required affinity term that selects namespaces by label applies to the
// class: one of its own, or another pod's anti-affinity.
func (cy *cycle) dependsOnNamespaceLabels(class *cluster.Class) bool {
	if cy.antiAffinity == nil {
		cy.antiAffinity = antiAffinityByNamespaceLabel(cy.state.Nodes)
	}
	if a := class.Affinity; a != nil {
		if a.PodAffinity != nil &&
			slices.ContainsFunc(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, selectsNamespaces) {
			return true
		}
		if a.PodAntiAffinity != nil &&
			slices.ContainsFunc(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, selectsNamespaces) {
			return true
		}
	}
	return slices.ContainsFunc(cy.antiAffinity, func(s labels.Selector) bool { return s.Matches(class.Labels) })
}

// antiAffinityByNamespaceLabel returns the pod selectors of the required anti-affinity terms, of any pod on the nodes,
// that select namespaces by label. The result is never nil.
func antiAffinityByNamespaceLabel(nodes []*state.Node) []labels.Selector {
	selectors := []labels.Selector{}
	seen := map[*cluster.Class]bool{}
	for _, n := range nodes {
		for _, p := range n.Pods {
			if p.Affinity == nil || p.Affinity.PodAntiAffinity == nil || seen[p.Class] {
				continue
			}
			seen[p.Class] = true
			for _, term := range p.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
				if !selectsNamespaces(term) {
					continue
				}
				if s, err := metav1.LabelSelectorAsSelector(term.LabelSelector); err == nil {
					selectors = append(selectors, s)
				}
			}
		}
	}
	return selectors
}

func selectsNamespaces(term corev1.PodAffinityTerm) bool {
	s := term.NamespaceSelector
	return s != nil && len(s.MatchLabels)+len(s.MatchExpressions) > 0
}
