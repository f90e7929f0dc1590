package cli

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc"
)

// openExternalGRPC needs the workload cluster only for writes, so a dump can do without.
func openExternalGRPC(ctx context.Context, s *flags.Settings, workload *rest.Config, fence *kube.Fence) (provider.Provider, error) {
	p, err := grpc.New(ctx, grpc.Config{
		File: s.Provider.Config, Interval: s.Control.ScanInterval, Defaults: &s.Control.Plan, MayWrite: fence.Check,
		EachNode: func(ctx context.Context, visit func(*corev1.Node)) error {
			if workload == nil {
				return kube.ErrFenced
			}
			client, err := corev1client.NewForConfig(workload)
			if err != nil {
				return err
			}
			return eachNode(ctx, client, visit)
		},
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// eachNode holds one page of nodes at a time.
func eachNode(ctx context.Context, client corev1client.NodesGetter, visit func(*corev1.Node)) error {
	pages := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		return client.Nodes().List(ctx, o)
	})
	pages.PageBufferSize = 0
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(o runtime.Object) error {
		visit(o.(*corev1.Node))
		return nil
	})
}
