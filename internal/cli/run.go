package cli

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/expander"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report/logs"
	"github.com/bellows-autoscaler/bellows/internal/run"
)

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "run",
		Short:   "Grow and shrink a cluster",
		Long:    "Run is the controller. It takes cluster-autoscaler's flags.",
		Example: "  bellows run --cloud-provider=clusterapi\n  bellows run --cloud-provider=openshift --dry-run",
	}
	return controller(cmd, flags.Live)
}

func newDescheduleCommand() *cobra.Command {
	return controller(&cobra.Command{
		Use:   "deschedule",
		Short: "Move pods as a descheduler policy asks, and scale nothing",
		Long: "Deschedule evicts a pod only if it knows where the replacement will land, and\n" +
			"that this helps. It takes the descheduler's flags and policies. To see the moves\n" +
			"beforehand, give the same policy to plan.",
		Example: "  bellows deschedule --policy-config-file=policy.yaml --dry-run\n" +
			"  bellows deschedule --policy-config-file=policy.yaml --descheduling-interval=5m",
	}, flags.Descheduler)
}

// controller makes a command act on a live cluster.
func controller(cmd *cobra.Command, mode flags.Mode) *cobra.Command {
	set := flags.Register(cmd, mode)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := set.Settings()
		if err != nil {
			return err
		}
		log, err := s.Logging.Start()
		if err != nil {
			return err
		}
		log = logs.Escape(log)
		if _, err := memlimit.Set(); err != nil {
			log.V(2).Info("No memory limit was taken from the cgroup", "err", err)
		}
		cfg, err := clusterConfig(s.Client)
		if err != nil {
			return err
		}
		// The first signal hands the Lease over, and a second kills the process.
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop)
		if slices.Contains(s.Control.Plan.ScaleUp.Expanders, plan.GRPC) {
			client, err := expander.Dial(ctx, s.Expander.URL, s.Expander.Cert)
			if err != nil {
				return err
			}
			s.Control.Expander = client.Choose
		}
		return run.Run(klog.NewContext(ctx, log), run.Config{
			Settings: s, Cluster: cfg, Version: version(),
			OpenProvider: func(ctx context.Context, fence *kube.Fence) (provider.Provider, error) {
				return openProvider(ctx, s, cfg, fence)
			},
		})
	}
	return cmd
}
