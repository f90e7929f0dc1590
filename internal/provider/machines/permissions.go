package machines

import (
	"context"
	"path"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

// inUse lists the collections that are watched, and those to which the present groups call for writes.
func (p *Provider) inUse() (watched, written []collection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.current()
	for _, f := range p.feeds {
		if f.template || f.api == ClusterAPIGroup && !w.needsClusterAPI() {
			continue
		}
		watched = append(watched, f.collection)
		for _, g := range w.groups {
			if g.api == f.api && (f.kind == kindMachine || f.kind == g.kind) && (f.namespace == "" || f.namespace == g.namespace) {
				written = append(written, f.collection)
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
	add := func(col collection, ways ...rbac.Permission) {
		for i := range ways {
			ways[i].Namespace = col.namespace
		}
		needs = append(needs, ways)
	}
	for _, col := range watched {
		add(col, rbac.FindGroups(col.api, col.plural))
	}
	if !acts {
		return needs
	}
	for _, col := range written {
		if col.kind == kindMachine {
			add(col, rbac.MarkMachines(col.api))
			continue
		}
		ways := []rbac.Permission{rbac.ResizeGroups(col.api, col.plural)}
		for _, r := range routes {
			if r.subresource == "" || col.scalable {
				ways = append(ways, rbac.Permission{Group: col.api, Resource: path.Join(col.plural, r.subresource), Verbs: []string{r.verb}})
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
	check := func(col collection, need rbac.Permission) {
		need.Namespace = col.namespace
		need.Verbs = slices.DeleteFunc(need.Verbs, func(verb string) bool { return !p.client.denied(ctx, col, verb, "") })
		if len(need.Verbs) > 0 {
			missing = append(missing, need)
		}
	}
	for _, col := range watched {
		check(col, rbac.FindGroups(col.api, col.plural))
	}
	for _, col := range written {
		if col.kind == kindMachine {
			check(col, rbac.MarkMachines(col.api))
		} else if open, _ := p.client.openRoutes(ctx, col); len(open) == 0 {
			need := rbac.ResizeGroups(col.api, col.plural)
			need.Namespace = col.namespace
			missing = append(missing, need)
		}
	}
	return missing
}
