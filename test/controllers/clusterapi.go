package main

import (
	"context"
	"errors"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/core/reconcilers/cluster"
	"sigs.k8s.io/cluster-api/core/reconcilers/clusterclass"
	"sigs.k8s.io/cluster-api/core/reconcilers/machine"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinehealthcheck"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinepool"
	"sigs.k8s.io/cluster-api/core/reconcilers/machineset"
	topologycluster "sigs.k8s.io/cluster-api/core/reconcilers/topology/cluster"
	topologydeployment "sigs.k8s.io/cluster-api/core/reconcilers/topology/machinedeployment"
	topologyset "sigs.k8s.io/cluster-api/core/reconcilers/topology/machineset"
	"sigs.k8s.io/cluster-api/core/setup"
	"sigs.k8s.io/cluster-api/core/webhooks/admission"
	"sigs.k8s.io/cluster-api/core/webhooks/conversion"
	"sigs.k8s.io/cluster-api/feature"
	"sigs.k8s.io/cluster-api/util/index"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

const managerName = "cluster-api-controller-manager"

// runClusterAPI runs what Cluster API's manager does for the group cluster.x-k8s.io, with the manager's default periods.
func runClusterAPI(ctx context.Context, config *rest.Config, o options) error {
	err := errors.Join(
		feature.MutableGates.Set("ClusterTopology=true,MachineTaintPropagation=true"),
		apiextensionsv1.AddToScheme(scheme.Scheme),
		clusterv1beta1.AddToScheme(scheme.Scheme),
		clusterv1.AddToScheme(scheme.Scheme),
		runtimev1.AddToScheme(scheme.Scheme),
	)
	if err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Metrics: noMetrics,
		Cache:   setup.ManagerCacheOptions(scheme.Scheme, managerName, "", 10*time.Minute),
		Client:  setup.ManagerClientOptions(),
		WebhookServer: webhook.NewServer(webhook.Options{
			Host: o.webhookAddress.Addr().String(), Port: int(o.webhookAddress.Port()), CertDir: o.certDir,
		}),
	})
	if err != nil {
		return err
	}
	secrets, err := setup.CreateSecretCachingClient(mgr)
	if err != nil {
		return err
	}
	clusters, err := clustercache.SetupWithManager(ctx, mgr, clustercache.Options{
		SecretClient: secrets,
		Cache:        setup.ClusterCacheCacheOptions(),
		Client:       setup.ClusterCacheClientOptions(managerName, 100, 200),
	}, controller.Options{})
	if err != nil {
		return err
	}
	if err := errors.Join(index.AddDefaultIndexes(ctx, mgr), addWebhooks(mgr, clusters)); err != nil {
		return err
	}
	if o.reconcile {
		if err := addReconcilers(ctx, mgr, clusters); err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}

func addReconcilers(ctx context.Context, mgr ctrl.Manager, clusters clustercache.ClusterCache) error {
	type reconciler interface {
		SetupWithManager(context.Context, ctrl.Manager, controller.Options) error
	}
	cached, live := mgr.GetClient(), mgr.GetAPIReader()
	for _, r := range []reconciler{
		&cluster.Reconciler{Client: cached, APIReader: live, ClusterCache: clusters, RemoteConnectionGracePeriod: 50 * time.Second},
		&machine.Reconciler{Client: cached, APIReader: live, ClusterCache: clusters, RemoteConditionsGracePeriod: 5 * time.Minute},
		&machineset.Reconciler{Client: cached, APIReader: live, ClusterCache: clusters,
			PreflightChecks: sets.New(clusterv1.MachineSetPreflightCheckAll)},
		&machinedeployment.Reconciler{Client: cached, APIReader: live},
		&machinepool.Reconciler{Client: cached, APIReader: live, ClusterCache: clusters},
		&machinehealthcheck.Reconciler{Client: cached, ClusterCache: clusters},
		&clusterclass.Reconciler{Client: cached},
		&topologycluster.Reconciler{Client: cached, APIReader: live, ClusterCache: clusters},
		&topologydeployment.Reconciler{Client: cached, APIReader: live},
		&topologyset.Reconciler{Client: cached, APIReader: live},
	} {
		if err := r.SetupWithManager(ctx, mgr, controller.Options{MaxConcurrentReconciles: 10}); err != nil {
			return err
		}
	}
	return nil
}

func addWebhooks(mgr ctrl.Manager, clusters clustercache.ClusterCache) error {
	// The manager looks this up with an internal package. The rig's providers have the one version.
	conversion.SetAPIVersionGetter(func(_ context.Context, kind schema.GroupKind) (string, error) {
		return kind.Group + "/v1beta2", nil
	})
	for _, w := range []interface{ SetupWebhookWithManager(ctrl.Manager) error }{
		&admission.Cluster{Client: mgr.GetClient(), ClusterCacheReader: clusters},
		&admission.ClusterClass{Client: mgr.GetClient()},
		&admission.Machine{},
		&admission.MachineSet{},
		&admission.MachineDeployment{},
		&admission.MachinePool{},
		&admission.MachineHealthCheck{},
		&admission.MachineDrainRule{},
	} {
		if err := w.SetupWebhookWithManager(mgr); err != nil {
			return err
		}
	}
	return nil
}
