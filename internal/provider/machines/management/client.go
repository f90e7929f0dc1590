// Package management calls the cluster that holds the machine objects: discovery, access reviews, and reads, watches and
// conditional writes through client-go's dynamic client. It keeps no state. The way in is [NewClient].
package management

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
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/diagnose"
)

const (
	// PageSize is how many whole objects of a list are in memory at once.
	PageSize = 250
	// RequestTimeout is when both we and the API server give up on a request.
	RequestTimeout = 30 * time.Second
)

// ErrNotServed is the error of Discover for an API or kind that the server lacks.
var ErrNotServed = errors.New("the server does not serve it")

// Client calls the management cluster.
type Client struct {
	rest    rest.Interface    // for discovery and access reviews
	objects dynamic.Interface // for reads and writes
	watches dynamic.Interface // without a timeout, which would cut a watch short
}

// NewClient makes no call.
func NewClient(config *rest.Config) (Client, error) {
	config = dynamic.ConfigFor(config)
	config.ContentType = runtime.ContentTypeJSON
	config.AcceptContentTypes = runtime.ContentTypeJSON
	config.Timeout = 0
	base, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return Client{}, err
	}
	return Client{rest: bounded{base}, objects: dynamic.New(bounded{base}), watches: dynamic.New(base)}, nil
}

// bounded gives each request a timeout, and sends a write only once. client-go would repeat a write after a reply with
// Retry-After. If the first had taken effect, the second would end in a conflict, which reads as "had no effect".
type bounded struct{ rest.Interface }

func (b bounded) Get() *rest.Request { return b.Interface.Get().Timeout(RequestTimeout) }

func (b bounded) Post() *rest.Request { return b.Interface.Post().Timeout(RequestTimeout) }

func (b bounded) Put() *rest.Request { return b.Interface.Put().Timeout(RequestTimeout).MaxRetries(0) }

func (b bounded) Patch(kind types.PatchType) *rest.Request {
	return b.Interface.Patch(kind).Timeout(RequestTimeout).MaxRetries(0)
}

// Collection is where the objects of a kind are served.
type Collection struct {
	API, Kind, Plural string
	version           string // as Discover found it
	Namespace         string // empty for all
	Scalable          bool   // it has the scale subresource
}

func (c Collection) through(client dynamic.Interface) dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: c.API, Version: c.version, Resource: c.Plural}
	return client.Resource(resource).Namespace(c.Namespace)
}

// In returns the collection within one namespace.
func (c Collection) In(namespace string) Collection {
	c.Namespace = namespace
	return c
}

func (c Collection) String() string {
	return fmt.Sprintf("%s.%s in %s", cmp.Or(c.Plural, c.Kind), c.API, cmp.Or(c.Namespace, "all namespaces"))
}

func doInto(ctx context.Context, r *rest.Request, into any) error {
	result := r.Do(ctx)
	if result.Error() != nil {
		return result.Error()
	}
	raw, _ := result.Raw()
	return json.Unmarshal(raw, into)
}

// Discover finds each kind in the given version of an API or, given none, in the first that serves it. Kinds that
// are not served are left out, but the first must be.
func (c Client) Discover(ctx context.Context, api, version string, kinds ...string) ([]Collection, error) {
	var group metav1.APIGroup
	err := doInto(ctx, c.rest.Get().AbsPath("/apis", api), &group)
	if apierrors.IsNotFound(err) {
		return nil, ErrNotServed
	}
	if err != nil {
		return nil, err
	}
	found := map[string]Collection{}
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
				isScale := func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/scale" }
				found[r.Kind] = Collection{
					API: api, version: v.Version, Kind: r.Kind, Plural: r.Name,
					Scalable: slices.ContainsFunc(served.APIResources, isScale),
				}
			}
		}
	}
	if _, ok := found[kinds[0]]; !ok {
		return nil, ErrNotServed
	}
	var collections []Collection
	for _, kind := range kinds {
		if col, ok := found[kind]; ok {
			collections = append(collections, col)
		}
	}
	return collections, nil
}

// List reads a collection consistently, shows each object to visit, and returns the list's resourceVersion. Only one
// page of objects is in memory at a time.
func (c Client) List(
	ctx context.Context, col Collection, labels, fields string, visit func(*unstructured.Unstructured),
) (string, error) {
	options := metav1.ListOptions{LabelSelector: labels, FieldSelector: fields, Limit: PageSize}
	for {
		page, err := col.through(c.objects).List(ctx, options)
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			return page.GetResourceVersion(), nil
		}
	}
}

// Watch opens a watch from a resourceVersion. The server ends it once its life is over.
func (c Client) Watch(ctx context.Context, col Collection, version string, life time.Duration) (watch.Interface, error) {
	return col.through(c.watches).Watch(ctx, metav1.ListOptions{
		ResourceVersion:     version,
		AllowWatchBookmarks: true,
		TimeoutSeconds:      new(int64(life.Seconds())),
	})
}

// Get reads one object.
func (c Client) Get(ctx context.Context, col Collection, name string) (*unstructured.Unstructured, error) {
	return col.through(c.objects).Get(ctx, name, metav1.GetOptions{})
}

// Update writes an object, on condition that it has not changed since it was read.
func (c Client) Update(
	ctx context.Context, col Collection, u *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	u.SetManagedFields(nil) // the server keeps them
	return col.through(c.objects).Update(ctx, u, metav1.UpdateOptions{})
}

// Failure types the error of a call. Only an update can be Unclear.
//
// An API server that is starting says Forbidden, Unauthorized and NotFound to sound requests, and that is no fault of a
// group's. So those are Retry. A permission that is really missing shows in the Fleet, and so does a missing group.
func Failure(err error, verb string, col Collection) *cluster.Failure {
	f := &cluster.Failure{
		Kind: cluster.Retry, Code: string(apierrors.ReasonForError(err)),
		Message: fmt.Sprintf("cannot %s %s: %v", verb, col, err),
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsTooManyRequests(err), apierrors.IsNotFound(err):
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), refusedByAdmission(err):
		f.Kind = cluster.Configuration
	case apierrors.IsForbidden(err):
		f.Fix = Grant(col, verb)
	case apierrors.IsUnauthorized(err):
		f.Fix = "renew the credentials for the management cluster"
	case verb == "update":
		f.Kind = cluster.Unclear
	}
	return f
}

// refusedByAdmission knows the words of webhooks and of admission policies.
func refusedByAdmission(err error) bool {
	return diagnose.Mentions(err.Error(), "deniedtherequest", "deniedrequest")
}

// Unauthorized reports whether a call was forbidden for who made it.
func Unauthorized(err error) bool { return apierrors.IsForbidden(err) && !refusedByAdmission(err) }

// Grant is the fix for verbs that are forbidden on a collection.
func Grant(col Collection, verbs string) string {
	return fmt.Sprintf("add this rule to the autoscaler's role: {apiGroups: [%s], resources: [%s], verbs: [%s]}",
		col.API, col.Plural, verbs)
}
