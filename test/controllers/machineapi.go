package main

import (
	"context"
	"errors"

	"github.com/openshift/api/features"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/openshift/machine-api-operator/pkg/controller/machine"
	"github.com/openshift/machine-api-operator/pkg/controller/machinehealthcheck"
	"github.com/openshift/machine-api-operator/pkg/controller/machineset"
	"github.com/openshift/machine-api-operator/pkg/controller/nodelink"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/featuregate"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/controller"
)

// runMachineAPI runs OpenShift's MachineSet, Machine, drain, node link and MachineHealthCheck controllers.
func runMachineAPI(ctx context.Context, config *rest.Config, o options) error {
	gates := featuregate.NewFeatureGate()
	migration := map[featuregate.Feature]featuregate.FeatureSpec{
		featuregate.Feature(features.FeatureGateMachineAPIMigration): {Default: o.migration},
	}
	if err := errors.Join(gates.Add(migration), machinev1.Install(scheme.Scheme)); err != nil {
		return err
	}
	options := ctrl.Options{Metrics: noMetrics}
	options.Cache.DefaultNamespaces = map[string]cache.Config{"openshift-machine-api": {}}
	mgr, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	if o.reconcile {
		err := errors.Join(
			machineset.Add(mgr, options, gates),
			machine.AddWithActuatorOpts(mgr, actuator{mgr.GetClient()}, controller.Options{MaxConcurrentReconciles: 10}, gates),
			nodelink.Add(mgr, options),
			machinehealthcheck.Add(mgr, options),
		)
		if err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}
