package machines

import (
	"context"
	"path"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/provider/machines/management"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

// inUse lists the collections that are watched, and those to which the present groups call for writes.
func (p *Provider) inUse() (watched, written []management.Collection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.current()
	for _, f := range p.feeds {
		if f.template || f.API == ClusterAPIGroup && !w.needsClusterAPI() {
			continue
		}
		watched = append(watched, f.Collection)
		for _, g := range w.groups {
			if g.key.api == f.API && (f.Kind == kindMachine || f.Kind == g.key.kind) &&
				(f.Namespace == "" || f.Namespace == g.key.namespace) {
				written = append(written, f.Collection)
				break
			}
		}
	}
	return watched, written
}

// Needs lists the permissions that Missing asks about, for a caller that asks on another's behalf. Each entry holds
// alternatives, of which the first is the one to grant. Unless it acts, a controller only watches.
func (p *Provider) Needs(acts bool) [][]rbac.Permission {
	watched, written := p.inUse()
	var needs [][]rbac.Permission
	add := func(col management.Collection, ways ...rbac.Permission) {
		for i := range ways {
			ways[i].Namespace = col.Namespace
		}
		needs = append(needs, ways)
	}
	for _, col := range watched {
		add(col, rbac.FindGroups(col.API, col.Plural))
	}
	if !acts {
		return needs
	}
	for _, col := range written {
		if col.Kind == kindMachine {
			add(col, rbac.MarkMachines(col.API))
			continue
		}
		ways := []rbac.Permission{rbac.ResizeGroups(col.API, col.Plural)}
		for _, r := range management.Routes {
			if r.Subresource == "" || col.Scalable {
				ways = append(ways, rbac.Permission{
					Group: col.API, Resource: path.Join(col.Plural, r.Subresource), Verbs: []string{r.Verb},
				})
			}
		}
		add(col, ways...)
	}
	return needs
}

// Missing asks the management cluster which permissions we lack, among those that its present groups call for.
func (p *Provider) Missing(ctx context.Context) []rbac.Permission {
	watched, written := p.inUse()
	var missing []rbac.Permission
	check := func(col management.Collection, need rbac.Permission) {
		need.Namespace = col.Namespace
		need.Verbs = slices.DeleteFunc(need.Verbs, func(verb string) bool { return !p.client.Denied(ctx, col, verb, "") })
		if len(need.Verbs) > 0 {
			missing = append(missing, need)
		}
	}
	for _, col := range watched {
		check(col, rbac.FindGroups(col.API, col.Plural))
	}
	for _, col := range written {
		if col.Kind == kindMachine {
			check(col, rbac.MarkMachines(col.API))
		} else if open, _ := p.client.OpenRoutes(ctx, col); len(open) == 0 {
			need := rbac.ResizeGroups(col.API, col.Plural)
			need.Namespace = col.Namespace
			missing = append(missing, need)
		}
	}
	return missing
}
