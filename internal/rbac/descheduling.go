package rbac

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// The features of descheduling. Every strategy needs the first, and only LowNodeUtilization may need more.
const (
	Descheduling      Feature = "descheduling"
	PriorityThreshold Feature = "priority threshold"
	MeasuredUsage     Feature = "LowNodeUtilization on measured usage"
	VirtualMachines   Feature = "migration of virtual machines"
	LoadTaints        Feature = "soft taints by load"
)

// EventsAPI is the group through which descheduling alone records events.
const EventsAPI = "events.k8s.io"

// Policy is what a descheduling policy asks for.
type Policy struct {
	// Alone is bellows deschedule, which scales nothing.
	Alone bool
	// PriorityClasses is set if a priority threshold names one.
	PriorityClasses bool
	MetricsServer   bool
	// Migrations is set by KubevirtMigrationAware, and SoftTaints by the argument of that name.
	Migrations, SoftTaints bool
	// SecretNamespace and SecretName hold Prometheus' token, unless they are empty.
	SecretNamespace, SecretName string
}

// watches adapts the rows of the model's watches, and adds the policy's own reads.
func (p *Policy) watches(needs []Permission) []Permission {
	if p.Alone {
		needs = movesOnly(needs)
	}
	for i := range needs {
		needs[i].Finished = needs[i].Kind == cluster.Pods
	}
	classes := watch("scheduling.k8s.io", cluster.PriorityClasses, PriorityThreshold,
		"profiles whose priorityThreshold has a name are skipped")
	classes.Optional = !p.PriorityClasses
	needs = append(needs, classes)
	if p.MetricsServer {
		const without = "LowNodeUtilization on KubernetesMetrics is skipped"
		needs = append(needs, row("metrics.k8s.io", "nodes", "list", MeasuredUsage, without),
			row("metrics.k8s.io", "pods", "list", MeasuredUsage, without))
	}
	if p.Migrations {
		needs = append(needs, row("kubevirt.io", "virtualmachineinstances", "list", VirtualMachines,
			"profiles with KubevirtMigrationAware move no virtual machine"))
	}
	if p.SecretName != "" {
		secret := row("", "secrets", "get", MeasuredUsage, "LowNodeUtilization on Prometheus is skipped")
		secret.Namespace, secret.Name = p.SecretNamespace, p.SecretName
		needs = append(needs, secret)
	}
	return needs
}

// movesOnly drops the watches that only scaling reads, and says what the lack of each other means for moves.
func movesOnly(needs []Permission) []Permission {
	needs = slices.DeleteFunc(needs, func(p Permission) bool {
		return p.Kind == cluster.VolumeAttachments || p.Kind == cluster.DaemonSets || p.Kind == cluster.Jobs
	})
	for i := range needs {
		switch p := &needs[i]; {
		case p.Kind == cluster.Nodes, p.Kind == cluster.Pods:
			p.Feature, p.Without = Descheduling, "nothing is moved"
		case p.Kind == cluster.Namespaces:
			p.Feature, p.Without = Descheduling, "a pause cannot be seen, so nothing is moved"
		case p.Kind == cluster.PDBs:
			p.Feature = Descheduling
			p.Without = "only the API server holds evictions to their PodDisruptionBudgets, " +
				"and PodsWithoutPDB protects every pod"
		case p.Feature == Volumes:
			p.Without = "pods with volume claims may not be moved"
		case p.Feature == Devices:
			p.Without = "pods with resource claims are not moved"
		default:
			p.Without = "moves go on, but the scheduler's default spreading is predicted less well"
		}
	}
	return needs
}

func (p *Policy) movesOnlyWrites() []Permission {
	needs := []Permission{
		row("", "pods/eviction", "create", Descheduling, "nothing is moved"),
		row(EventsAPI, "events", "create", Events, "no events are recorded"),
	}
	if p.SoftTaints {
		needs = append(needs, row("", "nodes", "get update", LoadTaints, "pods are not steered away from loaded nodes"))
	}
	return needs
}
