package machines

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const (
	pageSize       = 250
	requestTimeout = 30 * time.Second
)

var errNotServed = errors.New("the server does not serve it")

// client calls the management cluster.
type client struct {
	rest    rest.Interface    // for discovery and access reviews
	objects dynamic.Interface // for reads and writes
	watches dynamic.Interface // without a timeout, which would cut a watch short
}

func newClient(config *rest.Config) (client, error) {
	config = dynamic.ConfigFor(config)
	config.ContentType = runtime.ContentTypeJSON
	config.AcceptContentTypes = runtime.ContentTypeJSON
	config.Timeout = 0
	base, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return client{}, err
	}
	return client{rest: bounded{base}, objects: dynamic.New(bounded{base}), watches: dynamic.New(base)}, nil
}

// bounded gives each request a timeout, and sends a write only once. client-go would repeat a write after a reply with
// Retry-After. If the first had taken effect, the second would end in a conflict, which reads as "had no effect".
type bounded struct{ rest.Interface }

func (b bounded) Get() *rest.Request  { return b.Interface.Get().Timeout(requestTimeout) }
func (b bounded) Post() *rest.Request { return b.Interface.Post().Timeout(requestTimeout) }
func (b bounded) Put() *rest.Request  { return b.Interface.Put().Timeout(requestTimeout).MaxRetries(0) }

func (b bounded) Patch(kind types.PatchType) *rest.Request {
	return b.Interface.Patch(kind).Timeout(requestTimeout).MaxRetries(0)
}

// collection is where the objects of a kind are served.
type collection struct {
	api, version, kind, plural string
	namespace                  string // empty for all
	scalable                   bool   // it has the scale subresource
}

func (c collection) through(client dynamic.Interface) dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: c.api, Version: c.version, Resource: c.plural}
	return client.Resource(resource).Namespace(c.namespace)
}

func (c collection) in(namespace string) collection {
	c.namespace = namespace
	return c
}

func (c collection) String() string {
	return fmt.Sprintf("%s.%s in %s", cmp.Or(c.plural, c.kind), c.api, cmp.Or(c.namespace, "all namespaces"))
}

func doInto(ctx context.Context, r *rest.Request, into any) error {
	result := r.Do(ctx)
	if result.Error() != nil {
		return result.Error()
	}
	raw, _ := result.Raw()
	return json.Unmarshal(raw, into)
}

// discover finds each kind in the given version of an API or, given none, in the first that serves it. Kinds that
// are not served are left out, but the first must be.
func (c client) discover(ctx context.Context, api, version string, kinds ...string) ([]collection, error) {
	var group metav1.APIGroup
	if err := doInto(ctx, c.rest.Get().AbsPath("/apis", api), &group); apierrors.IsNotFound(err) {
		return nil, errNotServed
	} else if err != nil {
		return nil, err
	}
	found := map[string]collection{}
	for _, v := range group.Versions { // the preferred one comes first
		if version != "" && v.Version != version || len(found) == len(kinds) {
			continue
		}
		var served metav1.APIResourceList
		if err := doInto(ctx, c.rest.Get().AbsPath("/apis", api, v.Version), &served); err != nil {
			return nil, err
		}
		for _, r := range served.APIResources {
			if _, ok := found[r.Kind]; !ok && slices.Contains(kinds, r.Kind) && !strings.Contains(r.Name, "/") {
				found[r.Kind] = collection{api: api, version: v.Version, kind: r.Kind, plural: r.Name,
					scalable: slices.ContainsFunc(served.APIResources, func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/scale" })}
			}
		}
	}
	if _, ok := found[kinds[0]]; !ok {
		return nil, errNotServed
	}
	var collections []collection
	for _, kind := range kinds {
		if col, ok := found[kind]; ok {
			collections = append(collections, col)
		}
	}
	return collections, nil
}

// list reads a collection consistently, and returns its resourceVersion too. Only one page of whole objects is in
// memory at a time.
func (c client) list(ctx context.Context, col collection, labels, fields string) ([]entry, string, error) {
	var entries []entry
	options := metav1.ListOptions{LabelSelector: labels, FieldSelector: fields, Limit: pageSize}
	for {
		page, err := col.through(c.objects).List(ctx, options)
		if err != nil {
			return nil, "", err
		}
		for i := range page.Items {
			entries = append(entries, entryOf(col.api, col.kind, &page.Items[i]))
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			return entries, page.GetResourceVersion(), nil
		}
	}
}

func (c client) get(ctx context.Context, col collection, name string) (*unstructured.Unstructured, error) {
	return col.through(c.objects).Get(ctx, name, metav1.GetOptions{})
}

// update writes an object, on condition that it has not changed since it was read.
func (c client) update(ctx context.Context, col collection, u *unstructured.Unstructured) (entry, error) {
	u.SetManagedFields(nil) // the server keeps them
	u, err := col.through(c.objects).Update(ctx, u, metav1.UpdateOptions{})
	if err != nil {
		return entry{}, err
	}
	return entryOf(col.api, col.kind, u), nil
}

// apiFailure types the error of a call. Only an update can be Unclear.
//
// An API server that is starting says Forbidden, Unauthorized and NotFound to sound requests, and that is no fault of a
// group's. So those are Retry. A permission that is really missing shows in the Fleet, and so does a missing group.
func apiFailure(err error, verb string, col collection) *cluster.Failure {
	f := &cluster.Failure{Kind: cluster.Retry, Code: string(apierrors.ReasonForError(err)), Message: fmt.Sprintf("cannot %s %s: %v", verb, col, err)}
	switch {
	case apierrors.IsConflict(err), apierrors.IsTooManyRequests(err), apierrors.IsNotFound(err):
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), refusedByAdmission(err):
		f.Kind = cluster.Configuration
	case apierrors.IsForbidden(err):
		f.Fix = grant(col, verb)
	case apierrors.IsUnauthorized(err):
		f.Fix = "renew the credentials for the management cluster"
	case verb == "update":
		f.Kind = cluster.Unclear
	}
	return f
}

// refusedByAdmission knows the words of webhooks and of admission policies.
func refusedByAdmission(err error) bool {
	return mentions(err.Error(), "deniedtherequest", "deniedrequest")
}

// unauthorized reports whether a call was forbidden for who made it.
func unauthorized(err error) bool { return apierrors.IsForbidden(err) && !refusedByAdmission(err) }

func grant(col collection, verbs string) string {
	return fmt.Sprintf("add this rule to the autoscaler's role: {apiGroups: [%s], resources: [%s], verbs: [%s]}", col.api, col.plural, verbs)
}
