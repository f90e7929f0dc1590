package scaleup

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// balance returns the smallest of the groups that are like the chosen one and could take every pod that it could.
func (k *packer) balance(chosen *Option, needs []*PodSet) *Option {
	b := &k.state.Options.ScaleUp.Balance
	offers := k.request.catalog.Options
	if !b.Enabled {
		return chosen
	}
	size := func(o *Option) int { return o.Group.Target + k.request.Counts[o.Index] }
	best := chosen
	for _, o := range offers {
		differs := func(n *PodSet) bool {
			return len(n.Pods) > 0 && n.FitsOption(chosen, len(offers)) && !n.FitsOption(o, len(offers))
		}
		if size(o) < size(best) && !o.Group.Atomic && k.request.Allows(o) && similar(b, chosen, o) &&
			!slices.ContainsFunc(needs, differs) && fitsNew(k.sim, needs[0].Pods[0], o) {
			best = o
		}
	}
	return best
}

func similar(b *plan.Balance, x, y *Option) bool {
	p, q := x.Group.NewNode, y.Group.NewNode
	if len(b.Labels) > 0 {
		return !slices.ContainsFunc(b.Labels, func(key string) bool {
			return !p.Labels.Has(key) || !q.Labels.Has(key) || p.Labels[key] != q.Labels[key]
		})
	}
	exact := func(r cluster.Resources) cluster.Resources { r.Memory = 0; return r }
	return within(exact(p.Capacity), exact(q.Capacity), 0) &&
		within(cluster.Resources{Memory: p.Capacity.Memory}, cluster.Resources{Memory: q.Capacity.Memory}, b.MemoryRatio) &&
		within(p.Allocatable, q.Allocatable, b.AllocatableRatio) && within(x.Free, y.Free, b.FreeRatio) &&
		maps.Equal(compared(b, p), compared(b, q))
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
func compared(b *plan.Balance, n *cluster.Node) map[string]string {
	kept := maps.Clone(n.Labels)
	for key := range state.DriverLabels(n.Labels) {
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
