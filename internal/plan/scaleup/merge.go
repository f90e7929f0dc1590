package scaleup

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// Merge adds the scale-ups for running pods to those for demand, as far as the limits allow both.
func Merge(c *state.Cluster, forDemand, forRunningPods []plan.ScaleUp) []plan.ScaleUp {
	catalog := newCatalog(c)
	optionOf := func(up plan.ScaleUp) *Option {
		i := slices.IndexFunc(catalog.Options, func(o *Option) bool { return o.Group.ID == up.Group })
		return catalog.Options[i]
	}
	counts := catalog.noNodes()
	for _, up := range forDemand {
		counts[optionOf(up).Index] = up.To - up.From
	}
	request := catalog.newRequest(counts)
	merged := forDemand
	for _, extra := range forRunningPods {
		o := optionOf(extra)
		for n := extra.To - extra.From; n > 0 && request.Allows(o); n-- {
			request.Add(o)
		}
		extra.To = o.Group.Target + request.Counts[o.Index]
		if i := slices.IndexFunc(merged, func(up plan.ScaleUp) bool { return up.Group == extra.Group }); i >= 0 {
			merged[i].To = extra.To
			merged[i].Message += "; and " + extra.Message
		} else if extra.To > extra.From {
			merged = append(merged, extra)
		}
	}
	slices.SortFunc(merged, func(a, b plan.ScaleUp) int { return cmp.Compare(a.Group, b.Group) })
	return merged
}
