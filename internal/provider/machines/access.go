package machines

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/management"
)

// reviewInterval is how often we ask again about a permission that is missing or unknown.
const reviewInterval = 10 * time.Second

// review returns the routes that are worth trying, and remembers them if the server gave an answer.
func (p *Provider) review(ctx context.Context, col management.Collection) []management.Route {
	open, sure := p.client.OpenRoutes(ctx, col)
	p.change(func() bool {
		before := p.unwritable(col) != nil
		delete(p.routes, col)
		if sure {
			p.routes[col] = open
		}
		return before != (p.unwritable(col) != nil)
	})
	return open
}

// reviewGroups asks about each write that the groups call for and that is not known to be allowed. So no node is
// drained for a removal that would be forbidden.
func (p *Provider) reviewGroups(ctx context.Context) {
	doubtful := map[management.Collection]bool{}
	p.mu.Lock()
	for _, g := range p.current().groups {
		for _, kind := range []string{g.key.kind, kindMachine} {
			if col := p.servedAt(g.key, kind); len(p.routes[col]) == 0 {
				doubtful[col] = true
			}
		}
	}
	p.mu.Unlock()
	byName := func(a, b management.Collection) int { return strings.Compare(a.String(), b.String()) }
	for _, col := range slices.SortedFunc(maps.Keys(doubtful), byName) {
		p.review(ctx, col)
	}
}

// unwritable is set if the server has said that a collection may not be written. The caller holds p.mu.
func (p *Provider) unwritable(col management.Collection) *cluster.Finding {
	if open, known := p.routes[col]; !known || len(open) > 0 {
		return nil
	}
	return finding(ReasonWriteForbidden, management.Grant(col, "update"), "the autoscaler may not update %s", col)
}
