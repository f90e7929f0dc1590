package cli

import (
	"context"
	"fmt"
	"os"

	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines"
)

// openProvider connects to the provider that the settings name or, if they name none, to whichever machine APIs
// the cluster serves. The provider lasts as long as the context. Its requests to a cluster pass the fence, so a
// command that only reads gives one that is shut: new(kube.Fence).
func openProvider(ctx context.Context, s *flags.Settings, workload *rest.Config, fence *kube.Fence) (provider.Provider, error) {
	return openProviderIn(ctx, os.Getenv, s, workload, fence)
}

// openProviderIn is openProvider with the machine APIs' variables read from a given environment.
func openProviderIn(
	ctx context.Context, getenv func(string) string, s *flags.Settings, workload *rest.Config, fence *kube.Fence,
) (provider.Provider, error) {
	switch flavour := machines.Flavour(s.Provider.Name); flavour {
	case "externalgrpc":
		return openExternalGRPC(ctx, s, workload, fence)
	case "hetzner":
		return openHetzner(ctx, s.Provider, workload, fence)
	case machines.Served, machines.ClusterAPI, machines.OpenShift:
		management, err := managementConfig(ctx, s, workload)
		if err != nil {
			return nil, err
		}
		config := machines.ConfigFromEnv(flavour, s.Provider.Discovery, getenv)
		config.Remote = workload == nil || management.Host != workload.Host
		p, err := machines.New(ctx, fence.Guard(management), config)
		if err != nil {
			return nil, err
		}
		return p, nil
	case "gce":
		return openGCE(ctx, s.Provider, workload, fence)
	}
	return nil, fmt.Errorf("cloud provider %q is not supported: give --cloud-provider=clusterapi, openshift, hetzner, gce or externalgrpc", s.Provider.Name)
}

// managementConfig finds the cluster that holds the machine objects.
func managementConfig(ctx context.Context, s *flags.Settings, workload *rest.Config) (cfg *rest.Config, err error) {
	switch {
	case s.Provider.Config != "":
		cfg, err = kube.UserConfig(s.Provider.Config, "")
	case s.Provider.Authoritative:
		cfg, err = rest.InClusterConfig()
	default:
		return workload, nil
	}
	if err == nil {
		_, err = kube.ServerVersion(ctx, tune(cfg, s.Client))
	}
	if err != nil {
		return nil, fmt.Errorf("the management cluster (--cloud-config): %w", err)
	}
	return cfg, nil
}

// clusterConfig finds the workload cluster.
func clusterConfig(c flags.Client) (cfg *rest.Config, err error) {
	if c.Context != "" {
		cfg, err = kube.UserConfig(c.Kubeconfig, c.Context)
	} else {
		cfg, err = kube.Config(c.Kubeconfig, c.Server)
	}
	if err != nil {
		return nil, err
	}
	return tune(cfg, c), nil
}

func tune(cfg *rest.Config, c flags.Client) *rest.Config {
	cfg.QPS, cfg.Burst, cfg.ContentType = float32(c.QPS), c.Burst, c.ContentType
	cfg.UserAgent = "bellows/" + version()
	cfg.WarningHandler = rest.NoWarnings{} // they repeat with every call, and concern whoever wrote the object
	return cfg
}
