package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/operator"
	"github.com/bellows-autoscaler/bellows/internal/report/logs"
)

func newOperatorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "operator",
		Short: "Serve ClusterAutoscaler, MachineAutoscaler and KubeDescheduler",
		Long: "Operator runs Bellows as OpenShift's three resources ask, on OpenShift or with\n" +
			"Cluster API. It takes the environment variables of OpenShift's operator, such as\n" +
			"WATCH_NAMESPACE. The chart installs it with --set operator.enabled=true.",
		Args: cobra.NoArgs,
	}
	var c operator.Config
	f := cmd.Flags()
	kubeconfig := f.String("kubeconfig", "", "The cluster's kubeconfig, a `FILE`")
	verbosity := f.UintP("v", "v", 0, "How much the operator itself logs")
	f.StringVar(&c.Host, "bind-address", "", "The `IP` on which to listen; unset is all")
	f.IntVar(&c.HealthPort, "health-port", 8081, "The `PORT` of /healthz and /readyz; 0 turns them off")
	f.IntVar(&c.ServicePort, "webhook-service-port", 443,
		"The `PORT` of the Service through which the API server calls the webhooks")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := c.ReadEnvironment(os.Getenv); err != nil {
			return err
		}
		s, err := flags.Parse([]string{"--kubeconfig=" + *kubeconfig, fmt.Sprint("--v=", *verbosity),
			"--kube-api-content-type=application/json"})
		if err != nil {
			return err
		}
		log, err := s.Logging.Start()
		if err != nil {
			return err
		}
		cfg, err := clusterConfig(s.Client)
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(klog.NewContext(cmd.Context(), logs.Escape(log)), os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop)
		if _, err := kube.ServerVersion(ctx, cfg); err != nil {
			return err
		}
		return operator.Run(ctx, cfg, c, version())
	}
	return cmd
}
