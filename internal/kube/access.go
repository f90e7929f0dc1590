package kube

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	authv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	authclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

const (
	reviewEvery = 20 * time.Second
	// reviewSoon is the pace while something is missing, and the least time between two checks of everything.
	reviewSoon = 10 * time.Second
)

// Access knows which of our permissions are missing, without making calls that would be refused.
//
// Only an access review is exact, and it takes one call for each verb. So all are asked at the start, and again
// when a call is refused or the list of our rules, which takes one call, has changed.
type Access struct {
	// Provider, if set, asks which of its own permissions a provider lacks. Its cluster may be another, in which no
	// change shows, so it is asked at every Review while it lacks any.
	Provider func(context.Context) []rbac.Permission

	client    authclient.AuthorizationV1Interface
	namespace string
	changed   func()
	rules     sets.Set[string] // as of the last full check

	mu       sync.Mutex
	needs    []rbac.Permission
	doubt    bool
	verdicts sets.Set[authv1.ResourceAttributes] // those that were denied
	refused  map[cluster.Kind][]string           // verbs, as the watchers report them
	provider []rbac.Permission
	reviewed chan struct{}
}

// NewAccess returns an Access that, until its first Review, knows only what the watches run into. It calls changed
// whenever Missing may differ.
func NewAccess(
	client authclient.AuthorizationV1Interface, namespace string, needs []rbac.Permission, changed func(),
) *Access {
	return &Access{
		client: client, namespace: namespace, needs: needs, changed: changed,
		refused: map[cluster.Kind][]string{}, reviewed: make(chan struct{}),
	}
}

// Missing lists the permissions that we lack, each with only the verbs that are lacking.
func (a *Access) Missing() []rbac.Permission {
	var missing []rbac.Permission
	for _, p := range a.wanted() {
		if p.Kind == "" {
			p.Verbs = a.denied(p)
		} else {
			// The watcher has the last word, since it knows whether the API is served at all.
			a.mu.Lock()
			p.Verbs = a.refused[p.Kind]
			a.mu.Unlock()
		}
		if len(p.Verbs) > 0 && !p.Optional {
			missing = append(missing, p)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return append(missing, a.provider...)
}

// Lacking returns the first row of a feature that the last review denied, optional or not, or nil.
func (a *Access) Lacking(f rbac.Feature) *rbac.Permission {
	for _, p := range a.wanted() {
		if p.Verbs = a.denied(p); p.Feature == f && len(p.Verbs) > 0 {
			return &p
		}
	}
	return nil
}

// SetNeeds replaces the permissions that are checked. It starts and stops no watch.
func (a *Access) SetNeeds(needs []rbac.Permission) {
	a.mu.Lock()
	a.needs, a.doubt = needs, true
	a.mu.Unlock()
	a.changed()
}

func (a *Access) wanted() []rbac.Permission {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.needs
}

// Recheck makes the next Review check everything. It is for a call that was refused.
func (a *Access) Recheck() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.doubt = true
}

// Run reviews until the context ends.
func (a *Access) Run(ctx context.Context) {
	for sleep(ctx, reviewSoon) {
		a.Review(ctx)
		if len(a.Missing()) == 0 {
			sleep(ctx, reviewEvery-reviewSoon)
		}
	}
}

// Review brings the verdicts up to date, and belongs to one goroutine at a time. If reviews are forbidden,
// nothing counts as denied, and calls find out for themselves.
func (a *Access) Review(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	verdicts, all, err := a.review(ctx)
	if err != nil {
		a.rules = nil
		klog.FromContext(ctx).V(2).Info("Cannot review our permissions", "err", err)
		if !apierrors.IsForbidden(err) {
			return
		}
	}
	provider := a.provider // only Review writes it
	if a.Provider != nil && (all || len(provider) > 0) {
		provider = a.Provider(ctx)
	}
	a.mu.Lock()
	same := a.verdicts.Equal(verdicts) && reflect.DeepEqual(a.provider, provider)
	if !same {
		a.verdicts, a.provider = verdicts, provider
		close(a.reviewed)
		a.reviewed = make(chan struct{})
	}
	a.mu.Unlock()
	if !same {
		a.changed()
	}
}

// review returns what is denied, and whether it saw cause to check everything.
func (a *Access) review(ctx context.Context) (denied sets.Set[authv1.ResourceAttributes], all bool, err error) {
	answer, err := a.client.SelfSubjectRulesReviews().Create(ctx,
		&authv1.SelfSubjectRulesReview{Spec: authv1.SelfSubjectRulesReviewSpec{Namespace: a.namespace}}, metav1.CreateOptions{})
	if err != nil {
		return nil, false, err
	}
	rules := sets.New[string]()
	for _, r := range answer.Status.ResourceRules {
		rules.Insert(r.String())
	}
	a.mu.Lock()
	denied = a.verdicts
	all = a.doubt || a.rules == nil || !a.rules.Equal(rules)
	a.doubt, a.rules = false, rules
	a.mu.Unlock()
	switch {
	case all:
		var questions []authv1.ResourceAttributes
		for _, p := range a.wanted() {
			for _, verb := range p.Verbs {
				questions = append(questions, attributes(p, verb))
			}
		}
		denied, err = ask(ctx, a.client, Account{}, questions)
	case answer.Status.Incomplete:
		// An authorizer that cannot list its rules, such as a cloud's IAM, may have granted what was missing.
		denied, err = ask(ctx, a.client, Account{}, denied.UnsortedList())
	}
	return denied, all, err
}

// ask returns those that are denied.
func ask(
	ctx context.Context, client authclient.AuthorizationV1Interface, who Account, questions []authv1.ResourceAttributes,
) (sets.Set[authv1.ResourceAttributes], error) {
	var mu sync.Mutex
	denied := sets.New[authv1.ResourceAttributes]()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, q := range questions {
		group.Go(func() error {
			allowed, err := who.allowed(ctx, client, &q)
			if err != nil {
				return fmt.Errorf("reviewing %s %s: %w", q.Verb, q.Resource, err)
			}
			if !allowed {
				mu.Lock()
				defer mu.Unlock()
				denied.Insert(q)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return denied, nil
}

func attributes(p rbac.Permission, verb string) authv1.ResourceAttributes {
	resource, sub, _ := strings.Cut(p.Resource, "/")
	return authv1.ResourceAttributes{
		Verb: verb, Group: p.Group, Resource: resource, Subresource: sub, Namespace: p.Namespace, Name: p.Name,
	}
}

// denied lists the verbs of a permission that the last review denied.
func (a *Access) denied(p rbac.Permission) []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.Verbs), func(verb string) bool {
		return !a.verdicts.Has(attributes(p, verb))
	})
}

// lacks reports whether the last review denied a verb on a resource.
func (a *Access) lacks(verb, resource string) bool {
	return slices.ContainsFunc(a.wanted(), func(p rbac.Permission) bool {
		return p.Resource == resource && slices.Contains(a.denied(p), verb)
	})
}

// nextReview is closed once a review changes any verdict.
func (a *Access) nextReview() <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.reviewed
}

func (a *Access) setRefused(kind cluster.Kind, verbs []string) {
	a.mu.Lock()
	same := slices.Equal(a.refused[kind], verbs)
	a.refused[kind] = verbs
	a.mu.Unlock()
	if !same {
		a.changed()
	}
}
