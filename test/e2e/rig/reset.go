package rig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// stored is an object of any kind.
type stored struct {
	metav1.ObjectMeta

	resource schema.GroupVersionResource
}

// list returns every object that can be deleted.
func (p *plane) list(ctx context.Context) ([]stored, error) {
	// A group whose definitions are being deleted fails discovery, and the others are still returned.
	lists, err := discovery.NewDiscoveryClientForConfigOrDie(p.admin).ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists))
	if err != nil {
		return nil, err
	}
	api := metadata.NewForConfigOrDie(p.admin)
	var all []stored
	for resource := range resources {
		list, err := api.Resource(resource).List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource.Resource, err)
		}
		for _, item := range list.Items {
			all = append(all, stored{item.ObjectMeta, resource})
		}
	}
	return all, nil
}

func (p *plane) everything(ctx context.Context) (sets.Set[types.UID], error) {
	all, err := p.list(ctx)
	uids := sets.New[types.UID]()
	for _, o := range all {
		uids.Insert(o.UID)
	}
	return uids, err
}

// reset deletes all that a test made. Controllers replace pods until they hear that the owner has gone, so it goes
// round until a pass finds nothing.
func (p *plane) reset(ctx context.Context) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		all, err := p.list(ctx)
		if err != nil {
			last = err
			return false, p.health()
		}
		left := slices.DeleteFunc(all, func(o stored) bool { return p.builtIn.Has(o.UID) || madeByServer(o) })
		slices.SortStableFunc(left, func(a, b stored) int { return deletionStage(a) - deletionStage(b) })
		for _, o := range left {
			last = fmt.Errorf("%s %s/%s remains", o.resource.Resource, o.Namespace, o.Name)
			if err := client.IgnoreNotFound(p.erase(ctx, o)); err != nil {
				last = fmt.Errorf("%w: %w", last, err)
			}
		}
		return len(left) == 0, p.health()
	})
	if err != nil {
		return errors.Join(err, last)
	}
	return nil
}

// madeByServer reports whether the API server keeps the object for itself. It makes some only after it is ready.
func madeByServer(o stored) bool {
	return len(o.ManagedFields) > 0 &&
		!slices.ContainsFunc(o.ManagedFields, func(f metav1.ManagedFieldsEntry) bool { return f.Manager != "kube-apiserver" })
}

// deletionStage puts webhooks first, since a dead one refuses the other deletions, owners before their pods, and
// containers of objects last.
func deletionStage(o stored) int {
	switch {
	case o.resource.Group == "admissionregistration.k8s.io":
		return 0
	case o.resource.Resource == "namespaces", o.resource.Resource == "customresourcedefinitions":
		return 3
	case len(o.OwnerReferences) > 0:
		return 2
	}
	return 1
}

func (p *plane) erase(ctx context.Context, o stored) error {
	api := metadata.NewForConfigOrDie(p.admin).Resource(o.resource).Namespace(o.Namespace)
	// A definition's finalizer is the server's own, and clears out its objects.
	if len(o.Finalizers) > 0 && o.resource.Resource != "customresourcedefinitions" {
		if _, err := api.Patch(ctx, o.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}
	if err := api.Delete(ctx, o.Name, now); err != nil || o.resource.Resource != "namespaces" {
		return err
	}
	// No namespace controller runs to do this.
	_, err := kubernetes.NewForConfigOrDie(p.admin).CoreV1().Namespaces().
		Finalize(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: o.Name}}, metav1.UpdateOptions{})
	return err
}
