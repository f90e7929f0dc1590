package aws

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// reading is the work on one group during a refresh. Those of different groups run in parallel.
type reading struct {
	*view
	*kit.Reader

	p *Provider
}

// read is one refresh. Only the listing of the groups can make it fail.
func (p *Provider) read(ctx context.Context, began time.Time) (*cluster.Fleet, time.Duration, error) {
	selected, err := p.api.selectedGroups(ctx, p.selection)
	if err != nil {
		return nil, 0, err
	}
	groups := slices.SortedFunc(maps.Values(selected), func(a, b *asg) int { return strings.Compare(a.name, b.name) })
	fleet, life := kit.ReadGroups(p.Base, "Auto Scaling group", groups, func(g *asg, r *kit.Reader) {
		(&reading{view: p.view(g), Reader: r, p: p}).describe(ctx)
	})
	p.lastRead.Store(&began)
	fleet.GPULabel = gpuLabel
	fleet.Warnings = append(p.selection.warnings(selected, p.api.config.Region), fleet.Warnings...)
	return fleet, life, nil
}

// interval is how soon the group may have news.
func (r *reading) interval() time.Duration {
	switch changing := kit.Count(r.Group.Instances, cluster.Running) < len(r.Group.Instances); {
	case r.fault != nil:
		return r.p.Idle
	case r.missing() > 0 && r.failure == nil && time.Since(r.gapSince) < kit.ChangeLife:
		return r.p.Eager
	case changing, r.missing() > 0, r.targetUnclear, len(r.live) > r.target():
		return r.p.Busy
	}
	return r.p.Idle
}

func (r *reading) describe(ctx context.Context) {
	if r.fault == nil {
		r.readActivities(ctx)
	}
	r.Group = &cluster.Group{
		ID: r.name, Min: r.min, Max: r.max, Target: r.target(), Instances: r.instances(), Owner: r.owner(),
		Fault: r.fault, NoGrow: r.noGrow(), NoShrink: r.noShrink(), OnePerZone: r.rebalances(),
		ResourceTag: resourceTag,
	}
	r.Strays = r.strays()
	r.ReadAgain(r.interval())
	// AWS enforces its own limits, whatever --nodes says.
	if named, ok := r.p.selection.named[r.name]; ok {
		r.Group.Min, r.Group.Max = min(max(named.Min, r.min), r.max), max(min(named.Max, r.max), r.min)
		if named.Min != r.Group.Min || named.Max != r.Group.Max {
			r.Warn(kit.Finding(kit.ReasonSettingIgnored, "widen the Auto Scaling group's limits, or narrow those of --nodes",
				"--nodes allows %s %d to %d instances, and AWS only %d to %d", r.name, named.Min, named.Max, r.min, r.max))
		}
	}
	if len(r.zones) > 1 {
		r.Group.NextZone = r.nextZone()
	}
	if r.rebalances() {
		r.Warn(kit.Finding(ReasonZonesRebalanced, "use one group for each zone, or suspend AZRebalance unless EKS manages it",
			"AWS keeps the zones of %s level, so it shrinks only in its fullest zones", r.name))
	}
	if r.fault == nil {
		r.define(ctx)
	}
}

// readActivities finds out why instances are missing. While none is, it asks once a day, so that a missing permission
// shows before it matters.
func (r *reading) readActivities(ctx context.Context) {
	l := kit.Lookup{
		Permission: "autoscaling:DescribeScalingActivities",
		Without:    "a launch that fails is noticed only when its node is overdue",
	}
	life := kit.FixedLife
	if r.missing() > 0 {
		l.Key, life = r.name+r.gapSince.String(), 0
	}
	failure, err := kit.Read(ctx, r.Reader, l, func(ctx context.Context) (*cluster.Failure, time.Duration, error) {
		failure, err := r.p.api.launchFailure(ctx, r.asg, r.gapSince)
		return failure, life, err
	})
	if err == nil && r.missing() > 0 {
		r.failure = failure
		r.p.Update(r.name, func(l *ledger) {
			if l.gapSince.Equal(r.gapSince) { // or it has been written to meanwhile
				l.failure = failure
			}
		})
	}
}

// warnings names the flags that select nothing.
func (s selection) warnings(selected map[string]*asg, region string) (warnings []cluster.Finding) {
	for _, name := range slices.Sorted(maps.Keys(s.named)) {
		if selected[name] == nil {
			warnings = append(warnings, *kit.Fault(kit.ReasonGroupNotFound, "check its name, the region and the account",
				"--nodes names the Auto Scaling group %s, which is not in %s", name, region))
		}
	}
	discovered := slices.ContainsFunc(slices.Collect(maps.Values(selected)), func(g *asg) bool { return s.discovers(g.tags) })
	if len(s.tags) > 0 && !discovered {
		var terms []string
		for _, key := range slices.Sorted(maps.Keys(s.tags)) {
			terms = append(terms, key+text.Either(s.tags[key] == "", "", "="+s.tags[key]))
		}
		warnings = append(warnings, *kit.Fault(kit.ReasonTagsMatchNothing,
			"put every one of them on the Auto Scaling groups; repeated flags must all match",
			"no Auto Scaling group in %s has the tags %s", region, strings.Join(terms, " and ")))
	}
	return warnings
}
