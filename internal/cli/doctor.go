package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/doctor"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/terminal"
)

// errFaults ends doctor with a status of its own and no further word, since the report has said it all.
var errFaults = errors.New("doctor found a fault")

func newDoctorCommand() *cobra.Command {
	var kubeconfig, kubeContext, format string
	c := doctor.Config{
		Workload: clusterConfig,
		OpenProvider: func(ctx context.Context, s *flags.Settings, workload *rest.Config) (provider.Provider, error) {
			return openProvider(ctx, s, workload, new(kube.Fence))
		},
	}
	cmd := &cobra.Command{
		Use:   "doctor [-- ARGUMENT...]",
		Short: "Find what is wrong with an installation, and how to fix it",
		Long: `Doctor checks an installed Bellows, cluster-autoscaler or descheduler: its pod,
arguments, permissions, Lease, credentials, groups and nodes. It changes nothing,
and ends with status 2 if it finds a fault.

Arguments after -- stand in for those of a service account that nothing runs as.`,
		Example: `  bellows doctor
  bellows doctor -n kube-system -o json
  bellows doctor --service-account ops/autoscaler -- --cloud-provider=clusterapi
  kubectl -n kube-system exec deploy/cluster-autoscaler -- bellows doctor`,
	}
	cmd.Flags().StringVarP(&c.Namespace, "namespace", "n", "", "Look only in this namespace")
	cmd.Flags().StringVar(&c.ServiceAccount, "service-account", "", "Check only what runs as this `[NAMESPACE/]NAME`")
	cmd.Flags().StringVarP(&format, "output", "o", "text", "The `FORMAT`: text or json")
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "The kubeconfig file (default: as kubectl)")
	cmd.Flags().StringVar(&kubeContext, "context", "", "The kubeconfig's context")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
			return fmt.Errorf("unexpected argument %q: name an installation with --namespace or --service-account", args[0])
		}
		if format != "text" && format != "json" {
			return fmt.Errorf("invalid --output %q: want text or json", format)
		}
		c.Namespace, c.ServiceAccount, err = splitAccount(c.Namespace, c.ServiceAccount)
		if err != nil {
			return err
		}
		c.Cluster, err = kube.UserConfig(kubeconfig, kubeContext)
		if err != nil {
			return err
		}
		c.Args = args
		c.InCluster = os.Getenv("KUBERNETES_SERVICE_HOST") != ""
		for _, name := range []string{"kubeconfig", "context"} {
			if f := cmd.Flags().Lookup(name); f.Changed {
				c.Kubectl = append(c.Kubectl, "--"+name+"="+f.Value.String())
			}
		}
		checkup, err := doctor.Examine(cmd.Context(), c)
		if err != nil {
			return err
		}
		if out := cmd.OutOrStdout(); format == "json" {
			err = explain.WriteJSON(out, checkup)
		} else {
			err = terminal.WriteCheckup(out, checkup, layout(out, false))
		}
		if err == nil && checkup.Counts[report.Fault] > 0 {
			return errFaults
		}
		return err
	}
	return cmd
}

// splitAccount takes an account as NAME, NAMESPACE/NAME, NAMESPACE:NAME or the user name in an API server's refusal.
func splitAccount(namespace, account string) (_, name string, _ error) {
	name = strings.TrimPrefix(account, "system:serviceaccount:")
	if i := strings.IndexAny(name, "/:"); i >= 0 {
		if namespace != "" && namespace != name[:i] {
			return "", "", fmt.Errorf("--service-account %q is not in --namespace %q", account, namespace)
		}
		namespace, name = name[:i], name[i+1:]
	}
	if namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		return "", "", fmt.Errorf("%q is not the name of a namespace", namespace)
	}
	if account != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", "", fmt.Errorf("invalid --service-account %q: want NAME or NAMESPACE/NAME", account)
	}
	return namespace, name, nil
}
