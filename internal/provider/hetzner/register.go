package hetzner

import (
	"context"
	"os"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const gpuLabel = "hcloud/gpu-node"

func init() {
	provider.Register(provider.Registration{
		Name: "hetzner", Order: 3, Open: connect, GPULabel: gpuLabel, Inference: inference,
		ReadsNodes: true, NodesForm: "MIN:MAX:TYPE:LOCATION:NAME",
		// A server that failed half way is billed, and nothing tries it again, so it must not fill a pool's minimum.
		Defaults: func(o *plan.Options) { o.Health.ForceDeleteFailed = true },
		Doctor: provider.Checks{
			TokenVariable: "HCLOUD_TOKEN",
		},
	})
}

// connect lets the provider read the cluster, which is how it tells that cluster's servers from others.
func connect(ctx context.Context, env provider.Env) (provider.Provider, error) {
	config, err := ReadConfig(env.Nodes, os.Getenv)
	if err != nil {
		return nil, err
	}
	config.Cluster = kit.ClusterOf(env.Client)
	return New(ctx, config, env.Version, env.MayWrite)
}
