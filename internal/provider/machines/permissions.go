package machines

import (
	"context"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

// Missing asks the management cluster which permissions we lack, among those that its present groups call for.
func (p *Provider) Missing(ctx context.Context) []rbac.Permission {
	var watched, written []collection
	p.mu.Lock()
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
	p.mu.Unlock()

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
		} else if p.client.route(ctx, col) == nil {
			need := rbac.ResizeGroups(col.api, col.plural)
			need.Namespace = col.namespace
			missing = append(missing, need)
		}
	}
	return missing
}
