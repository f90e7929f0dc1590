package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider/gce"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines"
)

// readInput reads the dumps or, if there are none, the live cluster. The Store that it returns has the groups too.
func readInput(ctx context.Context, s *flags.Settings, paths []string, stdin io.Reader) (*dump.Dump, error) {
	if len(paths) == 0 {
		return readLive(ctx, s)
	}
	progress, done := showProgress(os.Stderr)
	in, err := dump.Options{Namespace: s.Control.Namespace, Progress: progress}.Read(paths, stdin)
	done()
	if err != nil {
		return nil, err
	}
	if in.Time.IsZero() {
		in.Time = time.Now().Truncate(time.Second)
	}
	var fleet *cluster.Fleet
	switch flavour := machines.Flavour(s.Provider.Name); flavour {
	case machines.Served, machines.ClusterAPI, machines.OpenShift:
		fleet, err = machines.FleetOf(in.Machines, machines.ConfigFromEnv(flavour, s.Provider.Discovery, os.Getenv))
	default:
		fleet, err = readFleet(ctx, s, nil, in.Store)
	}
	if err != nil {
		return nil, err
	}
	in.Store.Apply(cluster.FleetSeen{Fleet: fleet})
	return in, nil
}

func readLive(ctx context.Context, s *flags.Settings) (*dump.Dump, error) {
	cfg, err := clusterConfig(s.Client)
	if err != nil {
		return nil, fmt.Errorf("%w; to plan without a cluster, name a dump", err)
	}
	store, err := kube.Read(ctx, cfg, s.Control.Namespace, s.Control.Policy != nil)
	if err != nil {
		return nil, err
	}
	in := &dump.Dump{Store: store}
	fleet, err := readFleet(ctx, s, cfg, store)
	if err != nil && s.Provider.Name != "" {
		return nil, err
	}
	// No provider was asked for, so the nodes and pods are worth a plan even without one.
	if err != nil {
		in.Warnings, fleet = []string{err.Error()}, &cluster.Fleet{}
	}
	store.Apply(cluster.FleetSeen{Fleet: fleet})
	in.Time = time.Now().Truncate(time.Second)
	return in, nil
}

// readFleet asks the provider for its groups, once. The workload cluster is nil for a dump.
func readFleet(ctx context.Context, s *flags.Settings, workload *rest.Config, store *cluster.Store) (*cluster.Fleet, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	p, err := openProvider(ctx, s, workload, new(kube.Fence))
	if err != nil {
		return nil, err
	}
	if p, ok := p.(*gce.Provider); ok {
		p.Nodes = gce.NodesOf(store.Snapshot().Nodes)
	}
	fleet, err := p.Fleet(ctx)
	if f, ok := errors.AsType[*cluster.Failure](err); ok && f.Fix != "" {
		return nil, fmt.Errorf("reading the groups: %w; fix: %s", err, f.Fix)
	} else if err != nil {
		return nil, fmt.Errorf("reading the groups: %w", err)
	}
	return fleet, nil
}
