package grpc

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

func init() {
	provider.Register(provider.Registration{Name: "externalgrpc", Order: 5, Open: connect, ReadsCloudConfig: true})
}

// connect needs the cluster only for writes, so a dump can do without.
func connect(ctx context.Context, env provider.Env) (provider.Provider, error) {
	config := Config{
		File: env.CloudConfig, Interval: env.ScanInterval, Defaults: env.Options, MayWrite: env.MayWrite,
		EachNode: func(context.Context, func(*corev1.Node)) error { return errors.New("there is only a dump") },
	}
	if env.Client != nil {
		config.EachNode = kit.ClusterOf(env.Client).EachNode
	}
	return New(ctx, config)
}
