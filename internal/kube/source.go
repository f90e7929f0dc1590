package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	resourcev1beta2 "k8s.io/api/resource/v1beta2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

const (
	// pageSize bounds how many whole objects of a kind are in memory at once.
	pageSize    = 500
	pageTimeout = time.Minute
)

// source reads one kind, and keeps none of its objects.
type source struct {
	permission rbac.Permission

	client rest.Interface
	// untyped reads the kinds that client-go has no type for.
	untyped rest.Interface
	emit    func(cluster.Delta)
	// emitted is set once the receiver may hold objects that a further list has to rule out.
	emitted bool
	// apiVersion is the position in versions of the one that is read.
	apiVersion int
}

func sources(cfg *rest.Config, needs []rbac.Permission, emit func(cluster.Delta)) ([]*source, error) {
	cfg = rest.CopyConfig(cfg)
	if cfg.ContentType == "" {
		cfg.ContentType = runtime.ContentTypeProtobuf
	}
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return nil, fmt.Errorf("setting up the API client: %w", err)
	}
	untyped, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(cfg))
	if err != nil {
		return nil, fmt.Errorf("setting up the API client: %w", err)
	}
	var all []*source
	for _, p := range needs {
		if p.Kind != "" {
			all = append(all, &source{permission: p, client: client.CoreV1().RESTClient(), untyped: untyped, emit: emit})
		}
	}
	return all, nil
}

// versions lists those in which a supported server may offer the kind, the preferred one first.
func (s *source) versions() []string {
	if t := custom.ByID(s.permission.Kind); t != nil {
		return t.Versions
	}
	if s.permission.Kind == cluster.DeviceTaintRules { // 1.36 has no v1 of it
		return []string{"v1", "v1beta2"}
	}
	return []string{"v1"}
}

// api is the path of the kind's API.
func (s *source) api() string {
	if s.permission.Group == "" {
		return "/api/v1"
	}
	return "/apis/" + s.permission.Group + "/" + s.versions()[s.apiVersion]
}

func (s *source) request(o metav1.ListOptions) *rest.Request {
	switch {
	case s.permission.Name != "":
		o.FieldSelector = "metadata.name=" + s.permission.Name
	case s.permission.Kind == cluster.Pods && !s.permission.Finished:
		o.FieldSelector = "status.phase!=Succeeded,status.phase!=Failed"
	}
	client := s.client
	if custom.ByID(s.permission.Kind) != nil {
		client = s.untyped
	}
	return client.Get().AbsPath(s.api()).NamespaceIfScoped(s.permission.Namespace,
		s.permission.Namespace != "").Resource(s.permission.Resource).
		SpecificallyVersionedParams(&o, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// list hands on every object, page by page, and returns the resource version to watch from. It names no resource
// version, since older servers answer "0" with everything at once.
func (s *source) list(ctx context.Context) (string, error) {
	if optional := len(s.versions()) > 1 || custom.ByID(s.permission.Kind) != nil; optional && !s.served(ctx) {
		return "", apierrors.NewNotFound(schema.GroupResource{Group: s.permission.Group,
			Resource: s.permission.Resource}, "")
	}
	var keys sets.Set[string]
	if s.emitted {
		keys = sets.New[string]()
	}
	for next := ""; ; {
		page, err := s.request(metav1.ListOptions{Limit: pageSize, Continue: next}).Timeout(pageTimeout).Do(ctx).Get()
		if err != nil {
			return "", err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return "", err
		}
		// Each item is copied out, so that whatever the model keeps of one does not pin the whole page.
		err = meta.EachListItemWithAlloc(page, func(o runtime.Object) error {
			if keys != nil {
				key, err := cache.MetaNamespaceKeyFunc(o)
				if err != nil {
					return err
				}
				keys.Insert(key)
			}
			return s.put(o)
		})
		if err != nil {
			return "", err
		}
		next = position.GetContinue()
		if next == "" {
			s.emit(cluster.Listed{Kind: s.permission.Kind, Keys: keys})
			return position.GetResourceVersion(), nil
		}
	}
}

func (s *source) put(o runtime.Object) error {
	switch read := o.(type) {
	case *resourcev1beta2.DeviceTaintRule:
		o = stableTaintRule(read)
	case *unstructured.Unstructured:
		text, err := read.MarshalJSON()
		if err == nil {
			o, err = custom.ByID(s.permission.Kind).Decode(text)
		}
		if err != nil {
			return fmt.Errorf("reading %s %s: %w", read.GetKind(), cache.MetaObjectToName(read), err)
		}
	}
	s.emitted = true
	s.emit(cluster.Put{Object: o})
	return nil
}

func stableTaintRule(o *resourcev1beta2.DeviceTaintRule) *resourcev1.DeviceTaintRule {
	t := o.Spec.Taint
	return &resourcev1.DeviceTaintRule{ObjectMeta: o.ObjectMeta, Spec: resourcev1.DeviceTaintRuleSpec{
		DeviceSelector: (*resourcev1.DeviceTaintSelector)(o.Spec.DeviceSelector),
		Taint: resourcev1.DeviceTaint{
			Key: t.Key, Value: t.Value, Effect: resourcev1.DeviceTaintEffect(t.Effect), TimeAdded: t.TimeAdded,
		},
	}}
}

// served tells a refusal from an API that is not there: the server checks permissions first, so both are 403.
// In doubt it is served. It also settles which version is read.
func (s *source) served(ctx context.Context) bool {
	for s.apiVersion = range s.versions() {
		if s.discovered(ctx) {
			return true
		}
	}
	return false
}

func (s *source) discovered(ctx context.Context) bool {
	var api metav1.APIResourceList
	if err := s.client.Get().AbsPath(s.api()).Timeout(callTimeout).Do(ctx).Into(&api); err != nil {
		return !apierrors.IsNotFound(err)
	}
	return slices.ContainsFunc(api.APIResources, func(r metav1.APIResource) bool {
		return r.Name == s.permission.Resource
	})
}

// expired reports whether the server no longer has the history that a watch or a continue token refers to.
func expired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}
