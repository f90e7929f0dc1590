package cli

import (
	"context"
	"fmt"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/gce"
)

// openGCE lets the provider read the workload cluster's nodes, which is how it tells that cluster's groups from others.
func openGCE(ctx context.Context, s flags.Provider, workload *rest.Config, fence *kube.Fence) (provider.Provider, error) {
	p, err := gce.New(ctx, gce.Config{
		Nodes: s.Nodes, Discovery: s.Discovery, Regional: s.Regional, CloudConfig: s.Config, UserAgent: s.UserAgent, MayWrite: fence.Check,
	})
	if err != nil {
		return nil, err
	}
	if workload != nil {
		client, err := corev1client.NewForConfig(workload)
		if err != nil {
			return nil, fmt.Errorf("setting up the API client: %w", err)
		}
		p.Nodes = gce.LiveNodes(client.Nodes())
	}
	return p, nil
}
