package plan

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// balance returns the smallest of the groups that are like the chosen one and could take every pod that it could.
func (k *packer) balance(chosen *offer, needs []*need) *offer {
	b, offers := &k.Options.Grow.Balance, k.cart.offers
	if !b.Enabled {
		return chosen
	}
	size := func(o *offer) int { return o.Target + k.cart.counts[o.index] }
	best := chosen
	for _, o := range offers {
		differs := func(n *need) bool {
			return len(n.pods) > 0 && n.takenBy(chosen, len(offers)) && !n.takenBy(o, len(offers))
		}
		if size(o) < size(best) && !o.Atomic && k.cart.allows(o) && b.similar(chosen, o) &&
			!slices.ContainsFunc(needs, differs) && k.fitsNew(needs[0].pods[0], o) {
			best = o
		}
	}
	return best
}

func (b *Balance) similar(x, y *offer) bool {
	p, q := x.template, y.template
	if len(b.Labels) > 0 {
		return !slices.ContainsFunc(b.Labels, func(key string) bool {
			return !p.Labels.Has(key) || !q.Labels.Has(key) || p.Labels[key] != q.Labels[key]
		})
	}
	exact := func(r cluster.Resources) cluster.Resources { r.Memory = 0; return r }
	return within(exact(p.Capacity), exact(q.Capacity), 0) &&
		within(cluster.Resources{Memory: p.Capacity.Memory}, cluster.Resources{Memory: q.Capacity.Memory}, b.MemoryRatio) &&
		within(p.Allocatable, q.Allocatable, b.AllocatableRatio) && within(x.free, y.free, b.FreeRatio) &&
		maps.Equal(b.compared(p), b.compared(q))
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

// compared leaves out the labels that differ between like groups by their nature.
func (b *Balance) compared(n *cluster.Node) map[string]string {
	kept := maps.Clone(n.Labels)
	for key := range driverLabels(n.Labels) {
		delete(kept, key)
	}
	for _, key := range append([]string{
		corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyRegion,
		corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion,
		"beta.kubernetes.io/fluentd-ds-ready", "kops.k8s.io/instancegroup", "topology.gke.io/zone",
	}, b.IgnoredLabels...) {
		delete(kept, key)
	}
	return kept
}
