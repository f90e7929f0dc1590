package plan

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// What a plan's evictions would cost a workload.
const (
	ReasonOnlyReplica cluster.Reason = "OnlyReplica"
	ReasonAllReplicas cluster.Reason = "AllReplicas"
	ReasonJobRestarts cluster.Reason = "JobRestarts"
)

// Advice is what a person wants to know beside a Plan. No decision depends on it.
type Advice struct {
	Risks []Risk // by workload, and then by pod
	// Added is what the groups of --add-group change, if there are any.
	Added *Alternative
	// Suggested are the machine types that save most, the best first. It is nil unless they were asked for.
	Suggested []Alternative
	// Compared counts the groups whose machine type was weighed against others.
	Compared int
}

// Risk is an eviction that does harm. Its fix prevents that.
type Risk struct {
	cluster.Finding

	Workload cluster.Owner
	Move     Move
}

// Alternative is what further groups do to the cost of the consolidated cluster.
type Alternative struct {
	Name  string   // of the machine type, or of the groups
	Flags []string // that add a suggested type's groups
	// Hourly is the saving. It is below zero if the new nodes take pods that would otherwise be stuck.
	Hourly    float64
	Estimated bool
	Nodes     int // that the groups get
	Unstuck   int // pending pods that now get a node
	Partial   bool
}

// NewGroup is a node group that does not exist, to be tried in a plan or a simulation.
type NewGroup struct {
	Name string
	// Like, if set, is the group whose labels and taints it has, and its limit on pods and disk unless it has its own.
	Like        string
	Allocatable cluster.Resources
	Hourly      float64
	Max         int
	Spot        bool
	Labels      map[string]string
	Taints      []corev1.Taint
}

// MachineType is an entry of a cloud's catalogue.
type MachineType struct {
	Name, Arch string
	// Size is nominal. Its Pods are zero unless the type limits them.
	Size   cluster.Resources
	Hourly float64 // at list price
	// Special types are never suggested, nor is a stand-in for them: those with accelerators, shared cores or no stock.
	Special bool
}
