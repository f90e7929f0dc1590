package api

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

// Rules returns the roles of an operand: the table's rows for a setup, with those of its descheduling if it has any.
// A Secret that a policy names is left for the cluster's administrator to grant.
func Rules(setup rbac.Setup, d *Descheduling) (clusterRole, role []rbacv1.PolicyRule) {
	if d == nil {
		return rbac.Rules(rbac.Needs(setup))
	}
	metricsServer, queries := d.Policy.Measures()
	setup.Policy = &rbac.Policy{
		Alone: !setup.ClusterAPI && !setup.MachineAPI, PriorityClasses: true, MetricsServer: metricsServer,
		Migrations: d.Policy.MigrationWindow() > 0, SoftTaints: d.TaintsNodes(),
	}
	clusterRole, role = rbac.Rules(rbac.Needs(setup))
	if len(queries) > 0 {
		clusterRole = append(clusterRole, prometheusAccess.Rule())
	}
	return clusterRole, role
}

// prometheusAccess is what the proxy before OpenShift's Prometheus asks of a token.
var prometheusAccess = rbac.Permission{
	Group: "monitoring.coreos.com", Resource: "prometheuses/api", Name: "k8s", Verbs: []string{"get"},
}
