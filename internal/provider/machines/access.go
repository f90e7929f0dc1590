package machines

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// reviewInterval is how often we ask again about a permission that is missing or unknown.
const reviewInterval = 10 * time.Second

// allowed asks whether a call may be made, which keeps refusals out of the audit log. An error is no answer either
// way: an API server that is starting forbids even the question.
func (c client) allowed(ctx context.Context, col collection, verb, subresource string) (bool, error) {
	review := authorizationv1.SelfSubjectAccessReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "authorization.k8s.io/v1", Kind: "SelfSubjectAccessReview"},
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: verb, Group: col.api, Resource: col.plural, Subresource: subresource, Namespace: col.namespace}},
	}
	body, err := json.Marshal(review)
	if err != nil {
		return false, err
	}
	request := c.rest.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews")
	err = doInto(ctx, request.SetHeader("Content-Type", "application/json").Body(body), &review)
	return review.Status.Allowed, err
}

// denied reports whether the server says that a call would be forbidden.
func (c client) denied(ctx context.Context, col collection, verb, subresource string) bool {
	allowed, err := c.allowed(ctx, col, verb, subresource)
	return err == nil && !allowed
}

// route is a way to write an object. The roles made for cluster-autoscaler have none in common for replicas.
type route struct{ verb, subresource string }

var routes = []route{{"patch", "scale"}, {"update", "scale"}, {"update", ""}}

// openRoutes returns the first route that is allowed or, if there is none, those about which the server gave no answer.
func (c client) openRoutes(ctx context.Context, col collection) (open []route, sure bool) {
	for _, r := range routes {
		if r.subresource != "" && !col.scalable {
			continue
		}
		allowed, err := c.allowed(ctx, col, r.verb, r.subresource)
		if err != nil {
			open = append(open, r)
		} else if allowed {
			return []route{r}, true
		}
	}
	return open, len(open) == 0
}

// review returns the routes that are worth trying, and remembers them if the server gave an answer.
func (p *Provider) review(ctx context.Context, col collection) []route {
	open, sure := p.client.openRoutes(ctx, col)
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
	doubtful := map[collection]bool{}
	p.mu.Lock()
	for _, g := range p.current().groups {
		for _, kind := range []string{g.kind, kindMachine} {
			if col := p.servedAt(g.key, kind); len(p.routes[col]) == 0 {
				doubtful[col] = true
			}
		}
	}
	p.mu.Unlock()
	byName := func(a, b collection) int { return strings.Compare(a.String(), b.String()) }
	for _, col := range slices.SortedFunc(maps.Keys(doubtful), byName) {
		p.review(ctx, col)
	}
}

// unwritable is set if the server has said that a collection may not be written. The caller holds p.mu.
func (p *Provider) unwritable(col collection) *cluster.Finding {
	if open, known := p.routes[col]; !known || len(open) > 0 {
		return nil
	}
	return finding(ReasonWriteForbidden, grant(col, "update"), "the autoscaler may not update %s", col)
}
