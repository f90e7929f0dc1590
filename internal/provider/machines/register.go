package machines

import (
	"context"

	"github.com/bellows-autoscaler/bellows/internal/provider"
)

func init() {
	clusterAPI := registration(ClusterAPI)
	openShift := registration(OpenShift)
	clusterAPI.Order, openShift.Order = 1, 2
	clusterAPI.DiscoveryForm = "clusterapi:clusterName=C,namespace=N,LABEL=VALUE"
	provider.Register(clusterAPI)
	provider.Register(openShift)
	provider.Register(registration(Served))
}

func registration(flavour Flavour) provider.Registration {
	return provider.Registration{
		Name: string(flavour), MachineAPI: true, ReadsDiscovery: true, ReadsCloudConfig: true,
		Open: func(ctx context.Context, env provider.Env) (provider.Provider, error) {
			management, err := env.Management(ctx)
			if err != nil {
				return nil, err
			}
			config := ConfigFromEnv(flavour, env.Discovery, management.Getenv)
			config.Remote = management.Remote
			config.Repair = env.Options != nil && env.Options.Replace.Repair
			return New(ctx, management.Config, config)
		},
	}
}
