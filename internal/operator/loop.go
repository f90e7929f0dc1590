package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/bellows-autoscaler/bellows/internal/operator/api"
)

const (
	// resync bounds the life of drift in objects that are not watched, such as roles.
	resync     = time.Minute
	retryAfter = 100 * time.Millisecond
)

var definitionKind = schema.GroupVersionKind{
	Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition",
}

// loop is a controller with one key.
type loop struct {
	operator *operator

	controller controller.Controller
	watching   map[watched]bool
	// said is when each event or status was last written, for those that the latest whole pass stood by.
	said map[string]time.Time
}

type watched struct {
	in   cache.Cache
	kind schema.GroupVersionKind
}

// pass is one run of a loop.
type pass struct {
	*loop

	saying map[string]time.Time
	// setbacks are the errors that do not hold up the rest of the pass. They have it run again.
	setbacks []error
}

func (p *pass) carryOn(err error) { p.setbacks = append(p.setbacks, err) }

func (o *operator) addLoop(
	mgr manager.Manager, name string, period time.Duration, keep func(context.Context, *pass) error,
) (err error) {
	l := &loop{operator: o, watching: map[watched]bool{}, said: map[string]time.Time{}}
	l.controller, err = controller.New(name, mgr, controller.Options{
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](retryAfter, 15*time.Second),
		Reconciler: reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			p := &pass{loop: l, saying: map[string]time.Time{}}
			p.carryOn(keep(ctx, p))
			// Others write these objects too, which is no fault.
			if err := errors.Join(p.setbacks...); apierrors.IsConflict(err) {
				return reconcile.Result{RequeueAfter: retryAfter}, nil
			} else if err != nil {
				return reconcile.Result{}, err
			}
			l.said = p.saying
			return reconcile.Result{RequeueAfter: period}, nil
		}),
	})
	if err != nil {
		return err
	}
	if err := l.watch(o.wide, definitionKind); err != nil {
		return err
	}
	return l.controller.Watch(
		source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			queue.Add(reconcile.Request{})
			return nil
		}))
}

func metadata(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	m := new(metav1.PartialObjectMetadata)
	m.SetGroupVersionKind(kind)
	return m
}

// watch has changes to a kind wake the loop from now on.
func (l *loop) watch(in cache.Cache, kind schema.GroupVersionKind, only ...predicate.Predicate) error {
	if l.watching[watched{in, kind}] {
		return nil
	}
	l.watching[watched{in, kind}] = true
	wake := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{}}
	})
	return l.controller.Watch(source.Kind[client.Object](in, metadata(kind), wake, only...))
}

// served returns the preferred version of a custom kind, which is empty if the cluster does not define the kind.
func (p *pass) served(ctx context.Context, kind api.Kind) (schema.GroupVersionKind, error) {
	if err := p.operator.wide.Get(ctx, client.ObjectKey{Name: kind.Definition()}, metadata(definitionKind)); err != nil {
		return schema.GroupVersionKind{}, client.IgnoreNotFound(err)
	}
	mapping, err := p.operator.client.RESTMapper().RESTMapping(kind.GroupKind)
	if err != nil {
		return schema.GroupVersionKind{}, err
	}
	return mapping.GroupVersionKind, nil
}

func named(names ...string) predicate.Predicate {
	return predicate.NewPredicateFuncs(func(o client.Object) bool { return slices.Contains(names, o.GetName()) })
}

// edited passes all but changes of status.
var edited = predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})

// list returns the objects of a custom kind, and watches it from now on.
func (p *pass) list(ctx context.Context, kind api.Kind, namespace string) ([]unstructured.Unstructured, error) {
	version, err := p.served(ctx, kind)
	if err != nil || version.Empty() {
		return nil, err
	}
	if err := p.watch(p.operator.wide, version, edited); err != nil {
		return nil, err
	}
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(version.GroupVersion().WithKind(version.Kind + "List"))
	if err := p.operator.client.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("listing %s: %w", kind.Definition(), err)
	}
	return list.Items, nil
}

// get returns nil if there is no such object.
func (o *operator) get(
	ctx context.Context, kind schema.GroupVersionKind, namespace, name string,
) (*unstructured.Unstructured, error) {
	u := new(unstructured.Unstructured)
	u.SetGroupVersionKind(kind)
	if err := o.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, u); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return u, nil
}
