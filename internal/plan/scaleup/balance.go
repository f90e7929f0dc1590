package scaleup

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// balance applies --balance-similar-node-groups. It returns the smallest of the groups that are similar to the chosen
// one and could take every pod that it could.
func (pk *packer) balance(chosen *Option, sets []*PodSet) *Option {
	settings := &pk.state.Options.ScaleUp.Balance
	if !settings.Enabled {
		return chosen
	}
	size := func(o *Option) int { return o.Group.Target + pk.request.Counts[o.Index] }
	best := chosen
	for _, o := range pk.request.catalog.Options {
		excluded := func(set *PodSet) bool { return len(set.Pods) > 0 && set.FitsOption(chosen) && !set.FitsOption(o) }
		if size(o) < size(best) && !o.Group.Atomic && o.ration == 0 && pk.request.Allows(o) &&
			similar(settings, chosen, o) && !slices.ContainsFunc(sets, excluded) && fitsNewNode(pk.sim, sets[0].Pods[0], o) {
			best = o
		}
	}
	return best
}

// similar reports whether two groups' new nodes agree on the user's balancing labels or, without any, on their
// resources and labels.
func similar(settings *plan.Balance, a, b *Option) bool {
	x, y := a.Group.NewNode, b.Group.NewNode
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
		within(a.Free, b.Free, settings.FreeRatio) &&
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
