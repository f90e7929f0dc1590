package machines

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const (
	pageSize       = "250"
	requestTimeout = 30 * time.Second
)

var errNotServed = errors.New("the server does not serve it")

// client exchanges JSON with the management cluster, so that objects go straight into their compact form.
type client struct{ rest *rest.RESTClient }

func newClient(config *rest.Config) (client, error) {
	config = dynamic.ConfigFor(config)
	config.ContentType, config.AcceptContentTypes = "application/json", "application/json"
	config.Timeout = 0 // it would cut watches short
	c, err := rest.UnversionedRESTClientFor(config)
	return client{c}, err
}

// collection is where the objects of a kind are served.
type collection struct {
	api, version, kind, plural string
	namespace                  string // empty for all
	scalable                   bool   // it has the scale subresource
}

func (c collection) path(name string) string {
	if c.namespace == "" {
		return path.Join("/apis", c.api, c.version, c.plural, name)
	}
	return path.Join("/apis", c.api, c.version, "namespaces", c.namespace, c.plural, name)
}

func (c collection) in(namespace string) collection {
	c.namespace = namespace
	return c
}

func (c collection) String() string {
	return fmt.Sprintf("%s.%s in %s", cmp.Or(c.plural, c.kind), c.api, cmp.Or(c.namespace, "all namespaces"))
}

func do(ctx context.Context, r *rest.Request) ([]byte, error) {
	result := r.Timeout(requestTimeout).Do(ctx)
	raw, _ := result.Raw()
	return raw, result.Error()
}

func doInto(ctx context.Context, r *rest.Request, into any) error {
	raw, err := do(ctx, r)
	if err != nil {
		return err
	}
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

func withJSON(r *rest.Request, body []byte) *rest.Request {
	return r.SetHeader("Content-Type", "application/json").Body(body)
}

// list reads a collection consistently, a page at a time, and returns its resourceVersion too.
func (c client) list(ctx context.Context, col collection, labels, fields string) (entries []entry, version string, err error) {
	for next := ""; ; {
		var page struct {
			Metadata metav1.ListMeta
			Items    []json.RawMessage
		}
		r := c.rest.Get().AbsPath(col.path("")).Param("limit", pageSize).Param("continue", next).
			Param("labelSelector", labels).Param("fieldSelector", fields)
		if err := doInto(ctx, r, &page); err != nil {
			return nil, "", err
		}
		for _, raw := range page.Items {
			entries = append(entries, decode(col.api, col.kind, raw))
		}
		if next = page.Metadata.Continue; next == "" {
			return entries, page.Metadata.ResourceVersion, nil
		}
	}
}

func (c client) get(ctx context.Context, col collection, name string) ([]byte, error) {
	return do(ctx, c.rest.Get().AbsPath(col.path(name)))
}

// update writes an edited copy of an object, on condition that the object has not changed since raw was read.
func (c client) update(ctx context.Context, col collection, raw []byte, edit func(*unstructured.Unstructured) error) (entry, error) {
	u := &unstructured.Unstructured{}
	if err := u.UnmarshalJSON(raw); err != nil {
		return entry{}, err
	}
	if err := edit(u); err != nil {
		return entry{}, err
	}
	u.SetManagedFields(nil) // the server keeps them
	body, err := u.MarshalJSON()
	if err != nil {
		return entry{}, err
	}
	if raw, err = do(ctx, withJSON(c.rest.Put().AbsPath(col.path(u.GetName())), body).MaxRetries(0)); err != nil {
		return entry{}, err
	}
	return decode(col.api, col.kind, raw), nil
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
