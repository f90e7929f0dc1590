package scaleup

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup/similar"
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
			similar.Nodes(settings, chosen.Group.NewNode, o.Group.NewNode) && !slices.ContainsFunc(sets, excluded) &&
			fitsNewNode(pk.sim, sets[0].Pods[0], o) {
			best = o
		}
	}
	return best
}
