package management

import (
	"context"
	"encoding/json"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// allowed asks whether a call may be made, which keeps refusals out of the audit log. An error is no answer either
// way: an API server that is starting forbids even the question.
func (c Client) allowed(ctx context.Context, col Collection, verb, subresource string) (bool, error) {
	review := authorizationv1.SelfSubjectAccessReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "authorization.k8s.io/v1", Kind: "SelfSubjectAccessReview"},
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: verb, Group: col.API, Resource: col.Plural, Subresource: subresource, Namespace: col.Namespace}},
	}
	body, err := json.Marshal(review)
	if err != nil {
		return false, err
	}
	request := c.rest.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews")
	err = doInto(ctx, request.SetHeader("Content-Type", "application/json").Body(body), &review)
	return review.Status.Allowed, err
}

// Denied reports whether the server says that a call would be forbidden.
func (c Client) Denied(ctx context.Context, col Collection, verb, subresource string) bool {
	allowed, err := c.allowed(ctx, col, verb, subresource)
	return err == nil && !allowed
}

// Route is a way to write an object. The roles made for cluster-autoscaler have none in common for replicas.
type Route struct{ Verb, Subresource string }

// Routes are in the order in which they are tried.
var Routes = []Route{{"patch", "scale"}, {"update", "scale"}, {"update", ""}}

// OpenRoutes returns the first route that is allowed or, if there is none, those about which the server gave no answer.
func (c Client) OpenRoutes(ctx context.Context, col Collection) (open []Route, sure bool) {
	for _, r := range Routes {
		if r.Subresource != "" && !col.Scalable {
			continue
		}
		allowed, err := c.allowed(ctx, col, r.Verb, r.Subresource)
		if err != nil {
			open = append(open, r)
		} else if allowed {
			return []Route{r}, true
		}
	}
	return open, len(open) == 0
}
