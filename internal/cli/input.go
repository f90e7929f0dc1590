package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

// readInput reads the dumps or, if there are none, the live cluster. The Store that it returns has the groups too. The
// settings gain the flags of any autoscaler that is installed there, and a warning says so.
func readInput(ctx context.Context, s *flags.Settings, paths []string, stdin io.Reader) (*dump.Dump, error) {
	in, adopted, err := gather(ctx, s, paths, stdin, nil)
	if err != nil {
		return nil, err
	}
	in.Warnings = append(in.Warnings, adopted...)
	return in, nil
}

// gather is readInput with the notes on adopted flags kept apart, and with each object shown to any tap.
func gather(
	ctx context.Context, s *flags.Settings, paths []string, stdin io.Reader, tap func(cluster.Delta),
) (in *dump.Dump, adopted []string, err error) {
	if len(paths) == 0 {
		in, adopted, err = readLive(ctx, s, tap)
	} else {
		in, adopted, err = readDumps(ctx, s, paths, stdin, tap)
	}
	if err != nil {
		return nil, nil, err
	}
	err = checkSizes(in.Fleet)
	if err != nil {
		return nil, nil, err
	}
	if in.Time.IsZero() {
		in.Time = time.Now().Truncate(time.Second)
	}
	in.Store.Apply(cluster.FleetSeen{Fleet: in.Fleet})
	return in, adopted, nil
}

func readDumps(
	ctx context.Context, s *flags.Settings, paths []string, stdin io.Reader, tap func(cluster.Delta),
) (*dump.Dump, []string, error) {
	progress, done := showProgress(os.Stderr)
	in, err := dump.Options{Namespace: s.Control.Namespace, Progress: progress, Tap: tap}.Read(paths, stdin)
	done()
	if err != nil {
		return nil, nil, err
	}
	in.Autoscaler = dumpedAutoscaler(in)
	adopted := configure(s, in)
	if in.Home != "" && !s.Given("namespace") {
		s.Control.Namespace = in.Home
	}
	in.Rehome(s.Control.Namespace)
	flavour := machines.Flavour(s.Provider.Name)
	if in.Fleet != nil {
		return in, adopted, addMachineGroups(s, in, flavour)
	}
	switch flavour {
	case machines.Served, machines.ClusterAPI, machines.OpenShift:
		in.Fleet, err = machines.FleetOf(in.Machines,
			machines.ConfigFromEnv(flavour, s.Provider.Discovery, environmentOf(in.Autoscaler)))
	default:
		in.Fleet, err = readFleet(ctx, s, nil, in)
	}
	if err != nil {
		return nil, nil, err
	}
	if len(in.Machines) == 0 && s.Provider.Name == "" {
		in.Fleet.Unmatched = nil // nothing suggests a machine API, so no node is blamed for lacking a Machine
	}
	inferGroups(s, in, func() string { return in.Status })
	in.LendTemplates()
	return in, adopted, nil
}

// addMachineGroups gives a snapshot the groups of the machine objects that were named beside it. One that the snapshot
// has already stays as it is, since only the snapshot knows its machines.
func addMachineGroups(s *flags.Settings, in *dump.Dump, flavour machines.Flavour) error {
	if len(in.Machines) == 0 {
		return nil
	}
	if flavour != machines.ClusterAPI && flavour != machines.OpenShift {
		flavour = machines.Served
	}
	added, err := machines.FleetOf(in.Machines,
		machines.ConfigFromEnv(flavour, s.Provider.Discovery, environmentOf(in.Autoscaler)))
	if err != nil {
		return err
	}
	if len(added.Groups) == 0 {
		in.Warnings = append(in.Warnings,
			"the machine objects beside the snapshot add no node group: none has size limits and is discovered")
	}
	for _, g := range added.Groups {
		if slices.ContainsFunc(in.Fleet.Groups, func(had *cluster.Group) bool { return had.ID == g.ID }) {
			in.Warnings = append(in.Warnings, "the snapshot has "+g.ID+" already, so its manifest is not used")
		} else {
			in.Fleet.Groups = append(in.Fleet.Groups, g)
		}
	}
	in.Fleet.Warnings = append(in.Fleet.Warnings, added.Warnings...)
	return nil
}

func readLive(ctx context.Context, s *flags.Settings, tap func(cluster.Delta)) (*dump.Dump, []string, error) {
	cfg, err := clusterConfig(s.Client)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; to plan without a cluster, name a dump", err)
	}
	// A server that does not answer is reported before anything waits on it.
	if _, err := kube.ServerVersion(ctx, cfg); err != nil {
		return nil, nil, err
	}
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return nil, nil, fmt.Errorf("setting up the API client: %w", err)
	}
	in := &dump.Dump{Autoscaler: liveAutoscaler(ctx, client)}
	if err := fetchResources(ctx, cfg, client, in); err != nil {
		return nil, nil, fmt.Errorf("setting up the API client: %w", err)
	}
	adopted := configure(s, in)
	in.Store, err = kube.Read(ctx, cfg, readSetup(s, tap != nil), tap)
	if err != nil {
		return nil, nil, err
	}
	in.Fleet, err = readFleet(ctx, s, cfg, in)
	if err != nil && s.Provider.Name != "" {
		return nil, nil, err
	}
	// No provider was asked for, so the nodes and pods are worth a plan even without one.
	if err != nil {
		in.Warnings = append(in.Warnings, err.Error())
		in.Fleet = &cluster.Fleet{}
	}
	inferGroups(s, in, func() string { return liveStatus(ctx, client, s) })
	return in, adopted, nil
}

// readSetup says which kinds to read. A snapshot takes all, since it may be planned with any flags later.
func readSetup(s *flags.Settings, snapshot bool) rbac.Setup {
	setup := rbac.Setup{Namespace: s.Control.Namespace, PriorityExpander: true, Capacity: s.Control.Plan.Capacity.Kinds}
	if s.Control.Policy != nil || snapshot {
		setup.Policy = &rbac.Policy{}
	}
	if snapshot {
		setup.Capacity = rbac.Capacity{Requests: true, BufferStatus: true, BufferRoom: true, Quotas: true}
	}
	return setup
}

// inferGroups stands in for a cloud that the user has not named, where no machine API gave any groups.
func inferGroups(s *flags.Settings, in *dump.Dump, status func() string) {
	if s.Provider.Name != "" {
		return
	}
	if len(in.Fleet.Groups)+len(in.Fleet.Strays) > 0 {
		if s.Given("nodes") {
			in.Warnings = append(in.Warnings, "--nodes has no effect here: the groups are those of the machine objects")
		}
		return
	}
	if inferred := dump.InferFleet(in.Store.Snapshot().Nodes, s.Provider.Nodes, status()); len(inferred.Groups) > 0 {
		in.Fleet, in.Inferred = inferred, true
	} else {
		in.Fleet.Warnings = append(in.Fleet.Warnings, inferred.Warnings...)
		in.Fleet.Unmatched = cmp.Or(in.Fleet.Unmatched, inferred.Unmatched)
	}
}

// readFleet asks the provider for its groups, once. The workload cluster is nil for a dump.
func readFleet(ctx context.Context, s *flags.Settings, workload *rest.Config, in *dump.Dump) (*cluster.Fleet, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	p, err := openProviderIn(ctx, in, s, workload, new(kube.Fence))
	if err != nil {
		return nil, err
	}
	fleet, err := p.Fleet(ctx)
	if f, ok := errors.AsType[*cluster.Failure](err); ok && f.Fix != "" {
		return nil, fmt.Errorf("reading the groups: %w; fix: %s", err, f.Fix)
	} else if err != nil {
		return nil, fmt.Errorf("reading the groups: %w", err)
	}
	return fleet, nil
}
