package cli

import (
	"context"
	"os"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/hetzner"
)

// openHetzner lets the provider read the workload cluster, which is how it tells that cluster's servers from others.
func openHetzner(ctx context.Context, s flags.Provider, workload *rest.Config, fence *kube.Fence) (provider.Provider, error) {
	config, err := hetzner.ReadConfig(s.Nodes, os.Getenv)
	if err != nil {
		return nil, err
	}
	if workload != nil {
		client, err := corev1client.NewForConfig(workload)
		if err != nil {
			return nil, err
		}
		config.Cluster = hetznerCluster{client}
	}
	return hetzner.New(ctx, config, version(), fence.Check)
}

type hetznerCluster struct{ client corev1client.CoreV1Interface }

// ID is the UID of the Namespace kube-system, which cannot be deleted. It lists, since not every role may get.
func (c hetznerCluster) ID(ctx context.Context) (string, error) {
	list, err := c.client.Namespaces().List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + metav1.NamespaceSystem})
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

func (c hetznerCluster) EachNode(ctx context.Context, visit func(*corev1.Node)) error {
	return eachNode(ctx, c.client, visit)
}
