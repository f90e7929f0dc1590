package operator

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bellows-autoscaler/bellows/internal/operator/api"
)

// Kinds that a cluster may lack.
var (
	infrastructures  = api.NewKind("config.openshift.io", "Infrastructure", "infrastructures")
	featureGates     = api.NewKind("config.openshift.io", "FeatureGate", "featuregates")
	schedulers       = api.NewKind("config.openshift.io", "Scheduler", "schedulers")
	apiServers       = api.NewKind("config.openshift.io", "APIServer", "apiservers")
	clusterOperators = api.NewKind("config.openshift.io", "ClusterOperator", "clusteroperators")
	serviceMonitors  = api.NewKind("monitoring.coreos.com", "ServiceMonitor", "servicemonitors")
	prometheusRules  = api.NewKind("monitoring.coreos.com", "PrometheusRule", "prometheusrules")
)

const clusterAPINamespace = "openshift-cluster-api"

// site is what sort of cluster this is.
type site struct {
	// openShift is set where there is an Infrastructure.
	openShift bool
	platform  string
	gates     []string
	scheduler string
	tls       *api.TLS // nil without an APIServer
	provider  string
	// machineAPI is set if the groups are the Machine API's.
	machineAPI bool
}

// clusterConfig is as much of OpenShift's Infrastructure, FeatureGate, Scheduler and APIServer as matters here.
type clusterConfig struct {
	Spec struct {
		Profile string         `json:"profile"`
		TLS     api.TLSProfile `json:"tlsSecurityProfile"`
	} `json:"spec"`
	Status struct {
		PlatformStatus struct {
			Type string `json:"type"`
		} `json:"platformStatus"`
		FeatureGates []struct {
			Version string `json:"version"`
			Enabled []struct {
				Name string `json:"name"`
			} `json:"enabled"`
		} `json:"featureGates"`
	} `json:"status"`
}

// learn takes what one of those four says. The gates are those of a release, or of all if none is named.
func (s *site) learn(u *unstructured.Unstructured, version string) error {
	if u.GetName() != "cluster" {
		return nil
	}
	c, err := api.Decode[clusterConfig](u)
	if err != nil {
		return err
	}
	s.openShift = s.openShift || u.GetKind() == infrastructures.Kind
	s.platform, s.scheduler = cmp.Or(s.platform, c.Status.PlatformStatus.Type), cmp.Or(s.scheduler, c.Spec.Profile)
	if u.GetKind() == apiServers.Kind {
		s.tls = c.Spec.TLS.TLS()
	}
	for _, release := range c.Status.FeatureGates {
		for _, gate := range release.Enabled {
			if version == "" || release.Version == version {
				s.gates = append(s.gates, gate.Name)
			}
		}
	}
	return nil
}

func (p *pass) site(ctx context.Context) (s site, _ error) {
	for _, kind := range []api.Kind{infrastructures, featureGates, schedulers, apiServers} {
		found, err := p.list(ctx, kind, "")
		if err != nil {
			return s, err
		}
		for i := range found {
			if err := s.learn(&found[i], p.operator.Version); err != nil {
				return s, err
			}
		}
	}
	machineAPI, err1 := p.served(ctx, api.MachineAPISets)
	clusterAPI, err2 := p.served(ctx, api.ClusterAPISets)
	s.provider = cmp.Or(p.operator.Provider, "clusterapi")
	if s.openShift && p.operator.Provider == "" {
		s.provider = "openshift"
	}
	s.machineAPI = s.openShift || s.provider == "openshift" || clusterAPI.Empty() && !machineAPI.Empty()
	return s, cmp.Or(err1, err2)
}

// clusterAPI reports whether any groups are Cluster API's.
func (s site) clusterAPI() bool {
	return !s.machineAPI || s.provider == "openshift" && slices.ContainsFunc(s.gates, func(gate string) bool {
		return strings.EqualFold(gate, "ClusterAPIMachineManagement"+s.platform)
	})
}

// scales reports whether the autoscaler reads the limits on the groups of an API in a namespace.
func (s site) scales(group, namespace string) bool {
	if s.provider != "clusterapi" && s.provider != "openshift" {
		return false
	}
	if group == api.MachineAPISets.Group {
		return s.machineAPI && (s.provider != "openshift" || namespace == api.DefaultNamespace)
	}
	return s.clusterAPI() && (s.provider != "openshift" || namespace == clusterAPINamespace)
}

// prometheusURL is empty if there is no route to OpenShift's Prometheus.
func (p *pass) prometheusURL(ctx context.Context) (string, error) {
	u, err := p.operator.get(ctx, schema.GroupVersionKind{Group: "route.openshift.io", Version: "v1", Kind: "Route"},
		"openshift-monitoring", "prometheus-k8s")
	if meta.IsNoMatchError(err) {
		return "", nil
	} else if u == nil {
		return "", err
	}
	ingress, _, err := unstructured.NestedSlice(u.Object, "status", "ingress")
	if len(ingress) == 0 {
		return "", err
	}
	first, _ := ingress[0].(fields)
	if host, _ := first["host"].(string); host != "" {
		return "https://" + host, nil
	}
	return "", nil
}
