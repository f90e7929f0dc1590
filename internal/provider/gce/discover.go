package gce

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// locate finds the zones in which prefixes are looked for.
func (p *Provider) locate(ctx context.Context) (home []place, err error) {
	project := p.config.Global.ProjectID
	location := p.config.Global.LocalZone
	if project == "" {
		project, err = fromMetadata(ctx, "project/project-id")
	}
	if location == "" && err == nil {
		location, err = fromMetadata(ctx, "instance/zone")
	}
	if err != nil {
		return nil, &cluster.Failure{
			Kind: cluster.Retry, Message: "the metadata server gave no project or zone: " + clause(err.Error()),
			Fix: "outside Compute Engine, set project-id and local-zone in --cloud-config",
		}
	}
	location = lastSegment(location)
	if !p.selection.regional {
		return []place{{project, location}}, nil
	}
	if !validRegion.MatchString(location) {
		location = regionOf(location)
	}
	zones, err := p.api.zones(ctx, project, location)
	for _, zone := range zones {
		home = append(home, place{project, lastSegment(zone)})
	}
	return home, err
}

// discover returns the groups that the flags select, by ID. A zone that cannot be listed keeps the groups it had.
func (r *refresh) discover(ctx context.Context) (selected []*mig, err error) {
	if len(r.home) == 0 && len(r.selection.prefixes) > 0 {
		r.home, err = r.locate(ctx)
		if err != nil {
			return nil, err
		}
	}
	failed, err := r.listZones(ctx)
	if err != nil {
		return nil, err
	}
	for group, m := range r.listed {
		if l, ok := r.limitsOf(group); ok {
			selected = append(selected, &mig{ref: group, limits: l, manager: m})
		}
	}
	for group, last := range r.seen {
		if err := failed[group.place]; err != nil {
			selected = append(selected, &mig{
				ref: group, limits: last.limits, manager: last.manager, unlisted: true, fault: unreadable(err),
			})
		}
	}
	slices.SortFunc(selected, func(a, b *mig) int { return byID(a.ref, b.ref) })
	for _, group := range slices.SortedFunc(maps.Keys(r.selection.named), byID) {
		if r.listed[group] == nil && failed[group.place] == nil {
			r.warn(kit.Fault(ReasonGroupNotFound,
				"correct or remove that --nodes; GKE renames a pool's groups in a blue-green upgrade",
				"--nodes names %s, but %s has no such managed instance group in %s", group.name, group.project, group.zone))
		}
	}
	if len(failed) == 0 {
		r.checkPrefixes()
	}
	return selected, nil
}

func byID(a, b ref) int {
	return cmp.Or(cmp.Compare(a.project, b.project), cmp.Compare(a.zone, b.zone), cmp.Compare(a.name, b.name))
}

// listZones fills listed, and returns an error only if no zone could be read.
func (r *refresh) listZones(ctx context.Context) (failed map[place]error, _ error) {
	places := slices.Clone(r.home)
	for _, group := range slices.SortedFunc(maps.Keys(r.selection.named), byID) {
		if !slices.Contains(places, group.place) {
			places = append(places, group.place)
		}
	}
	if len(places) == 0 {
		return nil, misconfigured("check local-zone in --cloud-config", "the region has no zones")
	}
	var mu sync.Mutex
	r.listed, failed = map[ref]*manager{}, map[place]error{}
	kit.InParallel(places, func(p place) {
		groups, err := r.api.groupsIn(ctx, p)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			failed[p] = err
			return
		}
		for _, m := range groups {
			r.listed[ref{p, m.Name}] = m
		}
	})
	for _, p := range places {
		if failed[p] == nil {
			continue
		}
		if f := kit.FailureOf(failed[p]); f.Kind == cluster.Configuration {
			f.Fix = "check the project and zone in --nodes or --cloud-config"
		}
		r.warn(unreadable(failed[p]))
	}
	if len(failed) == len(places) {
		return nil, failed[places[0]]
	}
	// Those who need the survey look at its error.
	_, _ = r.survey.Get(r.pace.survey, func() ([]*manager, error) { return r.api.allGroups(ctx, r.project()) })
	return failed, nil
}

// project is the one that is surveyed: that of the prefixes, or else of the first group in --nodes.
func (p *Provider) project() string {
	if len(p.home) > 0 {
		return p.home[0].project
	}
	return slices.MinFunc(slices.Collect(maps.Keys(p.selection.named)), byID).project
}

// limitsOf lets --nodes outrank any prefix, and an earlier prefix a later one.
func (p *Provider) limitsOf(group ref) (limits, bool) {
	if l, ok := p.selection.named[group]; ok {
		return l, true
	}
	for _, prefix := range p.selection.prefixes {
		if slices.Contains(p.home, group.place) && prefix.pattern.MatchString(group.name) {
			return prefix.limits, true
		}
	}
	return limits{}, false
}

// checkPrefixes warns of each prefix that matches nothing, or matches groups that are not looked at.
func (r *refresh) checkPrefixes() {
	for _, p := range r.selection.prefixes {
		where := r.home[0].zone
		if r.selection.regional {
			where = regionOf(where)
		}
		matched := false
		for group := range r.listed {
			matched = matched || slices.Contains(r.home, group.place) && p.pattern.MatchString(group.name)
		}
		if !matched {
			f := kit.Fault(ReasonPrefixMatchesNothing,
				"take the prefix from gcloud compute instance-groups managed list: GKE cuts long cluster and pool "+
					"names short, and a whole name does not match",
				"namePrefix=%s matches no managed instance group of %s in %s", p.text, r.home[0].project, where)
			r.warn(new(f.About(cluster.SubjectSetting, "namePrefix="+p.text)))
		}
		r.checkElsewhere(p, where)
	}
}

func (r *refresh) checkElsewhere(p prefix, where string) {
	var zonal, regional []string
	region := regionOf(r.home[0].zone)
	for _, m := range r.survey.Value {
		group := ref{place{r.home[0].project, lastSegment(m.Zone)}, m.Name}
		switch _, named := r.selection.named[group]; {
		case named || !p.pattern.MatchString(m.Name):
		case m.Zone == "" && lastSegment(m.Region) == region:
			regional = append(regional, m.Name)
		case regionOf(group.zone) == region && !slices.Contains(r.home, group.place):
			zonal = append(zonal, m.Name+" in "+group.zone)
		}
	}
	slices.Sort(zonal)
	if len(zonal) > 0 {
		r.warn(kit.Finding(ReasonGroupsOutOfView, "give --regional", "only %s is searched, but namePrefix=%s also matches %s",
			where, p.text, some(zonal)))
	}
	slices.Sort(regional)
	if len(regional) > 0 {
		r.warn(kit.Finding(ReasonGroupsOutOfView, "make one group in each zone",
			"regional instance groups are not supported, and namePrefix=%s matches %s", p.text, some(regional)))
	}
}
