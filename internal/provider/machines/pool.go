package machines

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const infrastructureGroup = "infrastructure." + ClusterAPIGroup

// poolsThatReadMarks are the infrastructure kinds whose source shows that they delete a marked Machine first.
//
// Cluster API only mirrors a pool's members as Machines, and leaves the choice of which to delete to the infrastructure
// provider. AWS's and Oracle's hand the new size to the cloud, which chooses for itself. Deleting the Machine is no way
// round that: the pool replaces it, unless replicas is lowered too, and then the cloud may end a second machine.
var poolsThatReadMarks = []string{"AzureMachinePool", "DockerMachinePool", "DevMachinePool"}

// ignoresMarks is set for a pool in which lowering replicas may remove any node.
func (g *group) ignoresMarks() *cluster.Finding {
	if g.key.kind != kindPool || g.infra.api == infrastructureGroup && slices.Contains(poolsThatReadMarks, g.infra.kind) {
		return nil
	}
	return finding(ReasonPoolIgnoresMarks, "use a MachineDeployment for nodes that are to be scaled down",
		"the infrastructure kind %.80q of %s is not known to delete a marked Machine first, "+
			"so lowering replicas could remove any of its nodes", g.infra.kind, g.key)
}

// unnamed is the finding on a pool's members that have no Machine.
func (g *group) unnamed() *cluster.Finding {
	return finding(ReasonPoolWithoutMachines,
		"use a MachineDeployment, or an infrastructure provider that makes Machines for its pools and reads their marks",
		"%s has members with no Machine to mark, so lowering replicas could remove any of its nodes", g.key)
}

// wentAtTheMark reports whether a pool began to delete a machine that we marked before replicas was lowered for it, as
// Azure's does. The pool replaces that machine unless replicas follows.
func (g *group) wentAtTheMark(m *machine) bool {
	return g.key.kind == kindPool && m.instance.State == cluster.Deleting && m.markedAt != 0 && m.markedAt == g.generation
}
