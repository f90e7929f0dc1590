package gce

import (
	"context"

	"github.com/bellows-autoscaler/bellows/internal/provider"
)

func init() {
	provider.Register(provider.Registration{
		Name: "gce", Order: 4, Default: true, Open: connect, GPULabel: gpuLabel, Doctor: checks, Inference: inference,
		ReadsNodes: true, ReadsDiscovery: true, ReadsCloudConfig: true, DiscoveryForm: "mig:namePrefix=P,min=N,max=M",
		Flags: []provider.Flag{{Name: "regional", Help: "On gce, find groups in every zone of the region"}},
	})
}

// connect lets the provider read the cluster's nodes, which is how it tells that cluster's groups from others.
func connect(ctx context.Context, env provider.Env) (provider.Provider, error) {
	p, err := New(ctx, Config{
		Nodes: env.Nodes, Discovery: env.Discovery, Regional: env.Flags["regional"] == "true",
		CloudConfig: env.CloudConfig, UserAgent: env.UserAgent, MayWrite: env.MayWrite,
	})
	if err != nil {
		return nil, err
	}
	if env.Snapshot != nil {
		p.Nodes = NodesOf(env.Snapshot.Nodes)
	} else if env.Client != nil {
		p.Nodes = LiveNodes(env.Client.Nodes())
	}
	return p, nil
}
