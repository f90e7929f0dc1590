package kit

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/pager"
)

// Cluster is the Kubernetes cluster that is being scaled.
type Cluster interface {
	// ID tells it from every other cluster, and is a valid label value. Any error but the API server's Forbidden
	// or NotFound is taken to be temporary.
	ID(ctx context.Context) (string, error)
	EachNode(ctx context.Context, visit func(*corev1.Node)) error
}

// ClusterOf reads a cluster through a client. It returns nil if there is no client, as for a dump.
func ClusterOf(client corev1client.CoreV1Interface) Cluster {
	if client == nil {
		return nil
	}
	return liveCluster{client}
}

type liveCluster struct{ client corev1client.CoreV1Interface }

// ID is the UID of the Namespace kube-system, which cannot be deleted. It lists, since not every role may get.
func (c liveCluster) ID(ctx context.Context) (string, error) {
	byName := metav1.ListOptions{FieldSelector: "metadata.name=" + metav1.NamespaceSystem}
	list, err := c.client.Namespaces().List(ctx, byName)
	if err != nil {
		return "", err
	}
	for i := range list.Items {
		if n := &list.Items[i]; n.Name == metav1.NamespaceSystem && n.UID != "" {
			return string(n.UID), nil
		}
	}
	return "", apierrors.NewNotFound(corev1.Resource("namespaces"), metav1.NamespaceSystem)
}

// EachNode holds one page of nodes at a time.
func (c liveCluster) EachNode(ctx context.Context, visit func(*corev1.Node)) error {
	pages := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		return c.client.Nodes().List(ctx, o)
	})
	pages.PageBufferSize = 0
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(o runtime.Object) error {
		visit(o.(*corev1.Node))
		return nil
	})
}
