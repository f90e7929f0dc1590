package kube

import (
	"context"
	"slices"

	authv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	authclient "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

// Account is a service account. The zero value is whoever makes the call.
type Account struct{ Namespace, Name string }

// User is the name by which the API server knows the account.
func (a Account) User() string { return "system:serviceaccount:" + a.Namespace + ":" + a.Name }

// Lacking asks once which of some permissions an account lacks, each with only the verbs that are lacking. Those of
// the model's kinds are left out if the server has no such API.
func Lacking(
	ctx context.Context, client kubernetes.Interface, who Account, needs []rbac.Permission,
) ([]rbac.Permission, error) {
	var questions []authv1.ResourceAttributes
	for _, p := range needs {
		for _, verb := range p.Verbs {
			questions = append(questions, attributes(p, verb))
		}
	}
	denied, err := ask(ctx, client.AuthorizationV1(), who, questions)
	if err != nil {
		return nil, err
	}
	var lacking []rbac.Permission
	for _, p := range needs {
		p.Verbs = slices.DeleteFunc(slices.Clone(p.Verbs), func(verb string) bool {
			return !denied.Has(attributes(p, verb))
		})
		api := source{permission: p, client: client.CoreV1().RESTClient()}
		if len(p.Verbs) > 0 && (p.Kind == "" || api.served(ctx)) {
			lacking = append(lacking, p)
		}
	}
	return lacking, nil
}

func (a Account) allowed(
	ctx context.Context, client authclient.AuthorizationV1Interface, q *authv1.ResourceAttributes,
) (bool, error) {
	if a == (Account{}) {
		answer, err := client.SelfSubjectAccessReviews().Create(ctx,
			&authv1.SelfSubjectAccessReview{Spec: authv1.SelfSubjectAccessReviewSpec{ResourceAttributes: q}}, metav1.CreateOptions{})
		return err == nil && answer.Status.Allowed, err
	}
	answer, err := client.SubjectAccessReviews().Create(ctx,
		&authv1.SubjectAccessReview{Spec: authv1.SubjectAccessReviewSpec{
			ResourceAttributes: q, User: a.User(),
			Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + a.Namespace, "system:authenticated"},
		}}, metav1.CreateOptions{})
	return err == nil && answer.Status.Allowed, err
}
