// Package similar says, with [Nodes], which node groups --balance-similar-node-groups keeps at the same size.
package similar

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// Nodes reports whether two groups' new nodes agree on the user's balancing labels or, without any, on their
// resources and labels.
func Nodes(settings *plan.Balance, x, y *cluster.Node) bool {
	if len(settings.Labels) > 0 {
		return !slices.ContainsFunc(settings.Labels, func(key string) bool {
			return !x.Labels.Has(key) || !y.Labels.Has(key) || x.Labels[key] != y.Labels[key]
		})
	}
	onlyMemory := func(r cluster.Resources) cluster.Resources { return cluster.Resources{Memory: r.Memory} }
	withoutMemory := func(r cluster.Resources) cluster.Resources {
		r.Memory = 0
		return r
	}
	return within(withoutMemory(x.Capacity), withoutMemory(y.Capacity), 0) &&
		within(onlyMemory(x.Capacity), onlyMemory(y.Capacity), settings.MemoryRatio) &&
		within(x.Allocatable, y.Allocatable, settings.AllocatableRatio) &&
		within(x.Allocatable.Plus(x.Requested, -1), y.Allocatable.Plus(y.Requested, -1), settings.FreeRatio) &&
		maps.Equal(comparedLabels(settings, x), comparedLabels(settings, y))
}

// within reports whether each resource differs by at most this share of the larger amount.
func within(a, b cluster.Resources, ratio float64) bool {
	for name, gap := range a.Plus(b, -1).All {
		if float64(max(gap, -gap)) > ratio*float64(max(a.Get(name), b.Get(name))) {
			return false
		}
	}
	return true
}

// comparedLabels leaves out the labels that are expected to differ between similar groups, such as the zone.
func comparedLabels(settings *plan.Balance, n *cluster.Node) map[string]string {
	kept := maps.Clone(n.Labels)
	for key := range state.DriverLabels(n.Labels) {
		delete(kept, key)
	}
	for _, key := range append([]string{
		corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyRegion,
		corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion,
		"beta.kubernetes.io/fluentd-ds-ready", "kops.k8s.io/instancegroup", "topology.gke.io/zone",
	}, settings.IgnoredLabels...) {
		delete(kept, key)
	}
	return kept
}
