package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	_ "github.com/bellows-autoscaler/bellows/internal/provider/all" // registers every provider
)

// openProvider connects to the provider that the settings name or, if they name none, to whichever machine APIs
// the cluster serves. The provider lasts as long as the context. Its requests to a cluster pass the fence, so a
// command that only reads gives one that is shut: new(kube.Fence).
func openProvider(
	ctx context.Context, s *flags.Settings, workload *rest.Config, fence *kube.Fence,
) (provider.Provider, error) {
	return openProviderIn(ctx, nil, s, workload, fence)
}

// openProviderIn is openProvider for a command that has read the cluster or a dump already, unless that is nil.
func openProviderIn(
	ctx context.Context, in *dump.Dump, s *flags.Settings, workload *rest.Config, fence *kube.Fence,
) (provider.Provider, error) {
	r := provider.Lookup(s.Provider.Name)
	if r.Open == nil {
		return nil, fmt.Errorf("cloud provider %q is not supported: give --cloud-provider as one of %s",
			s.Provider.Name, strings.Join(provider.Names(), ", "))
	}
	env := provider.Env{
		Nodes: s.Provider.Nodes, Discovery: s.Provider.Discovery, CloudConfig: s.Provider.Config,
		UserAgent: s.Provider.UserAgent, Flags: s.Provider.Flags, GPULabel: r.GPULabel,
		Version: version(), ScanInterval: s.Control.ScanInterval, Options: &s.Control.Plan, MayWrite: fence.Check,
	}
	getenv := os.Getenv
	if in != nil {
		env.Snapshot = in.Store.Snapshot()
		getenv = environmentOf(in.Autoscaler)
	}
	env.Management = func(ctx context.Context) (provider.Management, error) {
		cfg, err := managementConfig(ctx, s, workload)
		if err != nil {
			return provider.Management{}, err
		}
		remote := workload == nil || cfg.Host != workload.Host
		return provider.Management{Config: fence.Guard(cfg), Remote: remote, Getenv: getenv}, nil
	}
	if workload != nil {
		client, err := corev1client.NewForConfig(workload)
		if err != nil {
			return nil, fmt.Errorf("setting up the API client: %w", err)
		}
		env.Client = client
	}
	p, err := r.Open(ctx, env)
	if err != nil {
		return nil, err // and not p, which may hold a nil pointer
	}
	return p, nil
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
	cfg.QPS = float32(c.QPS)
	cfg.Burst = c.Burst
	cfg.ContentType = c.ContentType
	cfg.UserAgent = "bellows/" + version()
	cfg.WarningHandler = rest.NoWarnings{} // they repeat with every call, and concern whoever wrote the object
	return cfg
}
