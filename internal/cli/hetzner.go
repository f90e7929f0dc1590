package cli

import (
	"context"
	"os"

	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/hetzner"
)

func openHetzner(ctx context.Context, s flags.Provider, _ *rest.Config, fence *kube.Fence) (provider.Provider, error) {
	config, err := hetzner.ReadConfig(s.Nodes, os.Getenv)
	if err != nil {
		return nil, err
	}
	return hetzner.New(ctx, config, version(), fence.Check)
}
