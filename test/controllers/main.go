// Command controllers runs the real controllers of Cluster API or of OpenShift's Machine API, for the end-to-end tests.
// Their own commands listen on every address, and this one only where it is told to.
//
// It is a module of its own, so that Bellows depends on neither project. Its Kubernetes libraries are at the versions
// that Bellows uses, so that the two share most of a build.
package main

import (
	"context"
	"flag"
	"fmt"
	"net/netip"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// options are the command's flags.
type options struct {
	provider, kubeconfig string
	reconcile            bool

	// For Cluster API:
	webhookAddress netip.AddrPort
	certDir        string

	// For OpenShift:
	migration bool
}

func main() {
	var o options
	flags := flag.NewFlagSet("controllers", flag.ExitOnError)
	flags.StringVar(&o.provider, "provider", "", "clusterapi or openshift")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "the cluster that holds the machines")
	flags.BoolVar(&o.reconcile, "reconcile", true, "run the controllers, and not only the webhooks")
	flags.TextVar(&o.webhookAddress, "webhook-address", netip.MustParseAddrPort("127.0.0.1:9443"), "where Cluster API's webhooks listen")
	flags.StringVar(&o.certDir, "cert-dir", "", "the folder of the webhooks' tls.crt and tls.key")
	flags.BoolVar(&o.migration, "migration", false, "turn on OpenShift's feature gate MachineAPIMigration")
	_ = flags.Parse(os.Args[1:]) // it exits on an error

	ctrl.SetLogger(klog.Background())
	if err := run(ctrl.SetupSignalHandler(), o); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// noMetrics keeps a manager from opening its default port.
var noMetrics = metrics.Options{BindAddress: "0"}

func run(ctx context.Context, o options) error {
	kubeconfig, err := clientcmd.LoadFromFile(o.kubeconfig)
	if err != nil {
		return fmt.Errorf("reading -kubeconfig: %w", err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*kubeconfig, nil).ClientConfig()
	if err != nil {
		return fmt.Errorf("reading -kubeconfig: %w", err)
	}
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}

	switch o.provider {
	case "clusterapi":
		return runClusterAPI(ctx, config, o)
	case "openshift":
		return runMachineAPI(ctx, config, o)
	}
	return fmt.Errorf("-provider is %q, want clusterapi or openshift", o.provider)
}
