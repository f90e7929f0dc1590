package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/provider/gce"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [DUMP...]",
		Short: "Show what would happen to a cluster or a dump, and why",
		Long: `Show which nodes Bellows would add and remove, and why every other node stays
and every pending pod waits. It changes nothing.

A DUMP is the output of kubectl get -o yaml or -o json: a file, a folder, or -
for standard input. With none, plan reads the current kubeconfig's cluster.`,
		Example: `  bellows plan
  bellows plan dump.yaml --scale-down-utilization-threshold=0.7
  bellows plan -o json | jq .remove`,
	}
	formats := []string{"text", "wide", "json"}
	format := cmd.Flags().StringP("output", "o", "text", "The `FORMAT`: text, wide (a line for every object) or json")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	set := flags.Register(cmd, flags.Offline)

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if !slices.Contains(formats, *format) {
			return fmt.Errorf("invalid --output %q: want text, wide or json", *format)
		}
		s, err := set.Settings()
		if err != nil {
			return err
		}
		if _, err := s.Logging.Start(); err != nil {
			return err
		}
		in, err := readInput(cmd.Context(), s, paths, cmd.InOrStdin())
		if err != nil {
			return err
		}
		view := &report.View{Time: in.Time, Snapshot: in.Store.Snapshot(), Options: &s.Control.Plan}
		input := plan.Input{Snapshot: view.Snapshot, Memory: new(plan.Memory), Options: view.Options, Now: view.Time, Policy: s.Control.Policy, Eventually: true}
		if input.Policy != nil && len(paths) == 0 {
			if input.Usage, err = measure(cmd.Context(), s); err != nil {
				return err
			}
		}
		view.Plan = plan.Make(input)
		in.Warnings = append(in.Warnings, s.Policy.Warnings...)
		if s.Notice != "" {
			in.Warnings = append(in.Warnings, s.Notice)
		}
		out := cmd.OutOrStdout()
		if *format == "json" {
			return report.JSON(out, view, in.Warnings)
		}
		return report.Text(out, view, in.Warnings, layout(out, *format == "wide"))
	}
	return cmd
}

// readInput reads the dumps or, if there are none, the live cluster. The Store that it returns has the groups too.
func readInput(ctx context.Context, s *flags.Settings, paths []string, stdin io.Reader) (*dump.Dump, error) {
	if len(paths) == 0 {
		return readLive(ctx, s)
	}
	in, err := dump.Read(paths, stdin, s.Control.Namespace)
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

// measure asks the policy's metrics sources about the live cluster, once.
func measure(ctx context.Context, s *flags.Settings) (*policy.Usage, error) {
	cfg, err := clusterConfig(s.Client)
	if err != nil {
		return nil, err
	}
	meter, err := kube.NewMeter(cfg)
	if err != nil {
		return nil, err
	}
	return meter.Measure(ctx, s.Control.Policy, time.Now()), nil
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

// layout fits text to a terminal. Anything else gets 80 columns and no colour.
func layout(out io.Writer, wide bool) report.Layout {
	l := report.Layout{Width: 80, Wide: wide}
	if f, ok := out.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		l.Color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if width, _, err := term.GetSize(int(f.Fd())); err == nil && width >= 60 {
			l.Width = min(width, 120)
		}
	}
	return l
}
